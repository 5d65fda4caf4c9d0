/* The changes that lead from a backup to a later time. They are read whole and checked first, and wait in a file
 * without a name, encrypted again. A replay does not change, so any thread may use it. It holds each changed key in
 * memory. */
#ifndef TASKS_ARCHIVE_CHANGES_REPLAY_H
#define TASKS_ARCHIVE_CHANGES_REPLAY_H

#include "tasks/archive/changes/chain.h"
#include "tasks/base/index.h"

struct changes_replay {
    flow_time until;  /* as it was asked for, or the end of its last file; that chooses the same again */
    flow_time time;   /* up to which it holds every write */
    int64_t revision; /* the last one */
    int64_t size;     /* of what changes_replay_each visits */

    changes_label label;
    age_file file;
    const text_index *last_writes; /* by the key in base64 */
};

/* The time up to which a backup, with its changes, holds every write. */
static inline flow_time archive_restores_until(const archive *backup)
{
    return backup->changes ? backup->changes->time : backup->contents.label.time;
}

typedef struct {
    flow_attempt *at;
    archive_store *store;
    age_keys identities;
} changes_source;

/* Does what changes_read does for each file, the oldest first. The next ones are fetched meanwhile. */
bool changes_read_span(const changes_source *from, changes_span span, change_visit *visit, void *user, flow_error *err);

/* Chooses what restores the time `until`, as changes_choose does, and reads the backup and its changes whole. The
 * result is in `arena`, and does not need the catalog of changes. A missing, cut or swapped file is FLOW_INVALID. */
typedef struct {
    archive_catalog backups;
    const archive_entry *newest;
    flow_time until, now;
    changes_catalog changes; /* of the id of `newest` */
} changes_request;
const archive *changes_verify(const changes_source *from, flow_arena *arena, changes_request request, flow_error *err);

/* Visits the last event of each key. To apply those twice changes nothing. */
bool changes_replay_each(
    flow_attempt *at, const changes_replay *replay, change_visit *visit, void *user, flow_error *err);

#endif
