/* The backups in a store, known from their names alone:
 *
 *     NAMESPACE/NAME/ID/20260102T030405.678Z-REASON.tar.zst.age    a backup
 *     NAMESPACE/NAME/ID/20260102T030405.678Z.deleted-TIME          empty: the shoot was deleted after that backup
 *     NAMESPACE/NAME/ID/20260102T030405.678Z.keep-TIME             empty: retention leaves that backup until then
 *
 * Other names are ignored. Results belong to the attempt unless an arena is given. */
#ifndef TASKS_ARCHIVE_CATALOG_H
#define TASKS_ARCHIVE_CATALOG_H

#include "tasks/archive/archive.h"
#include "tasks/archive/store.h"

typedef struct {
    archive_label label;
    const char *key;
    int64_t size;
    flow_time deleted;    /* when the shoot was deleted with this as its last backup; or 0 */
    flow_time kept_until; /* retention leaves it at least until then; 0 unless it is manual or marked */
    flow_time id_created; /* at most the backup's time; 0 for an id of release 0.2.0, which tells none */
} archive_entry;

/* Sorted by namespace, name and time, so a shoot's last entry is its newest, of whatever id. */
typedef struct {
    archive_entry *entries;
    size_t count;
} archive_catalog;

/* ISO 8601 without colons, which some file systems and tools refuse. It sorts as text. */
const char *archive_time_text(flow_arena *arena, flow_time time);
/* The time that `t` starts with in that form; or 0. */
flow_time archive_time_at(const char *t);

/* An id that tells when it was made, such as "20260102t030405678-k3xq9w". */
const char *archive_new_id(flow_arena *arena, flow_time now);

const char *archive_key(flow_arena *arena, const archive_label *label);
/* The folder that holds all backups of the label's id, with its last slash. */
const char *archive_folder(flow_arena *arena, const archive_label *label);

/* What these objects are to flowrun. */
archive_catalog archive_catalog_of(flow_arena *arena, const store_object *objects, size_t count);

/* Lists the backups that have the namespace, name and id of `filter`, where NULL matches any. */
bool archive_list(
    flow_attempt *at, archive_store *store, archive_label filter, archive_catalog *catalog, flow_error *err);

/* The entries of the shoot that begins at entry `first`. The next shoot begins at first + count. */
archive_catalog archive_shoot_at(archive_catalog catalog, size_t first);

/* Fetches a backup and reads it whole, as archive_verify does. It must be the one that its name says. */
const archive *archive_verify_entry(flow_attempt *at, flow_arena *arena, archive_store *store,
    const archive_entry *entry, age_keys identities, flow_error *err);

/* Records that the shoot whose last backup was `last` is deleted. The label's reason does not count. */
bool archive_mark_deleted(
    flow_attempt *at, archive_store *store, const archive_label *last, flow_time now, flow_error *err);

/* Records that retention is to leave a manual backup for this long, in the place of 30 days. */
bool archive_mark_kept(
    flow_attempt *at, archive_store *store, const archive_label *label, flow_time duration, flow_error *err);

/* Removes a backup with its marks. */
bool archive_remove(flow_attempt *at, archive_store *store, const archive_entry *entry, flow_error *err);

#endif
