/* The change files in a store, and the times that they can restore, known from their names alone:
 *
 *     _changes/NAMESPACE/NAME/ID/TIME-after-TIME-on-TIME-FIRST-LAST.zst.age
 *
 * Each names the file that it continues and a backup to apply it to. So two collections at once, or a seed that was
 * itself put back, only make a branch, and no restore mixes two histories. Results belong to the arena or the attempt.
 */
#ifndef TASKS_ARCHIVE_CHANGES_CHAIN_H
#define TASKS_ARCHIVE_CHANGES_CHAIN_H

#include "tasks/archive/catalog.h"
#include "tasks/archive/changes/file.h"

/* How far before the wanted time a restore may end. */
#define CHANGES_PRECISION (2 * FLOW_SECOND)

/* A file this long before a backup may hold its revision, as the two are dated by different runs. */
#define CHANGES_CLOCK_SLACK FLOW_MINUTE

typedef struct changes_entry {
    changes_label label;
    const char *key;
    int64_t size;
    const struct changes_entry *previous; /* NULL if it continues a backup, or a file that is gone */
    flow_time unbroken_since;             /* the `after` of the first file that `previous` leads to */
} changes_entry;

/* Those of one backup id, sorted by time. */
typedef struct {
    changes_entry *entries;
    size_t count;
} changes_catalog;

const char *changes_key(flow_arena *arena, const changes_label *label);
/* With its last slash. */
const char *changes_folder(flow_arena *arena, const archive_label *backup);

/* Other names, and the files of other ids than the backup's, are ignored. */
changes_catalog changes_catalog_of(
    flow_arena *arena, const archive_label *backup, const store_object *objects, size_t count);
bool changes_list(
    flow_attempt *at, archive_store *store, const archive_label *backup, changes_catalog *catalog, flow_error *err);

/* A backup, and the change file in which a restore ends. */
typedef struct {
    const archive_entry *backup;
    const changes_entry *end; /* NULL for the backup alone */
} changes_choice;

/* What restores the time `until`, given the backup that archive_choose finds for it among a shoot's `backups`. Refuses,
 * as FLOW_INVALID, a time in a gap. A time before all changes, or after all that is stored by `now`, is in none. */
bool changes_choose(flow_arena *arena, archive_catalog backups, changes_catalog changes, const archive_entry *newest,
    flow_time until, flow_time now, changes_choice *choice, flow_error *err);

/* The latest time that can be restored from this backup on without a gap; 0 if no changes follow it. */
flow_time changes_reach(changes_catalog changes, const archive_label *backup);

/* A file, and those that its `previous` leads to, as far as `first`. */
typedef struct {
    const changes_entry *first, *last;
} changes_span;

/* Files that hold every write from one backup's snapshot to that of the backup at the time `newer`. Both members are
 * NULL if there is a gap, or if the two are of different histories. */
changes_span changes_between(changes_catalog changes, const archive_label *older, flow_time newer);

/* The time of the oldest backup that a restore to `time` or later needs; `time` itself if no changes need an older. */
flow_time changes_horizon(changes_catalog changes, flow_time time);

/* Removes the files from before a time, beginning with the oldest. */
bool changes_remove(
    flow_attempt *at, archive_store *store, changes_catalog changes, flow_time before, size_t *count, flow_error *err);

#endif
