/* Lists the backups in a place, reads each shoot's newest one whole, or removes a deleted shoot's. Only the place's
 * name and credentials come from the seed. For one thread. */
#ifndef TASKS_OPERATIONS_BACKUP_SEARCH_H
#define TASKS_OPERATIONS_BACKUP_SEARCH_H

#include "tasks/archive/catalog.h"
#include "tasks/base/index.h"
#include "tasks/session/session.h"

typedef struct {
    flow_arena *arena;
    flow_attempt *at;
    shoot_command command; /* for its settings, its I/O thread and, if that is needed, its seed */
    const char *from;      /* a place or one backup, instead of the place that the settings name; or NULL */
    archive_label filter;
    const text_index *selected; /* narrows the search to the shoots with these labels; or NULL */
    bool verifies;
    age_keys identities;

    void (*warn)(const char *format, ...) FLOW_PRINTF(1, 2);
    /* Takes each result, as `backups --output json` prints it. Both arguments last until this returns. */
    void (*show_row)(void *user, flow_arena *scratch, const cJSON *row);
    /* One bad backup does not keep the other shoots' from being read. */
    void (*report_bad_backup)(void *user, const flow_error *err);
    /* If it is set, the backups of a deleted shoot are removed once this has agreed to their files. */
    bool (*confirm_pruning)(void *user, const cJSON *files, flow_error *err);
    void *user;

    size_t rows; /* how many were shown */
} backup_search;

/* False if both the place and its credentials can be had without the seed. */
bool backup_search_needs_seed(const backup_search *search);

bool backup_search_run(backup_search *search, flow_error *err);

#endif
