/* What the seed shows of a shoot's backups and of the data that they are to hold. Results belong to the attempt. */
#ifndef TASKS_OPERATIONS_BACKUP_LAST_H
#define TASKS_OPERATIONS_BACKUP_LAST_H

#include "tasks/shoot/notes.h"

/* All that the decisions of due.h depend on. */
typedef struct {
    last_backup last;
    const char *version_that_ran; /* NULL while the shoot has no data */
    const char *version_started;  /* of the API server's Deployment, unless that is stopped */
    deployment_revision api_server;
    bool api_server_stopped;
    flow_time api_server_down_since; /* if it should run and has no ready pod; else 0 */
    bool etcd_exists, etcd_stopped;
    const char *etcd_version; /* the last that ran; or NULL */
    flow_time now;            /* by the seed's clock, which dates backups */
} backup_situation;

bool backup_situation_read(flow_attempt *at, backup_situation *situation, flow_error *err);

/* For noting a failure: an attempt that works even if the failed one has timed out, and a cause that fits a note. */
flow_attempt *backup_late_attempt(flow_attempt *failed);
const char *backup_short_cause(flow_arena *arena, const flow_error *err);

/* These note the error as `failure` or as `store_error`, also if the attempt has timed out, and return false. */
bool last_backup_note_failure(flow_attempt *at, const flow_error *err);
bool last_backup_note_store_error(flow_attempt *at, const flow_error *err);

#endif
