/* Which shoots a seed has. Results belong to the attempt. */
#ifndef TASKS_STATE_LISTING_H
#define TASKS_STATE_LISTING_H

#include "tasks/state/store.h"

typedef struct {
    shoot_id id;
    /* Of its state only the sleep, the pause, the `backup` settings, and the manifest's metadata and maintenance
     * window. NULL if the state is gone or cannot be read. */
    const shoot_state *outline;
} shoot_listed;

typedef struct {
    shoot_listed *shoots; /* sorted */
    size_t count;
    bool is_public; /* it is from shoot_stored_public */
} shoot_list;

/* The shoots that are stored or have a control plane: all, or only those of one namespace, or of one name, or both. */
bool shoot_stored(
    flow_attempt *at, kube_cluster *seed, const char *namespace, const char *name, shoot_list *list, flow_error *err);

/* The same from the public states, for a user who may read no Secret. */
bool shoot_stored_public(
    flow_attempt *at, kube_cluster *seed, const char *namespace, const char *name, shoot_list *list, flow_error *err);

/* NULL if the list lacks it. */
const shoot_listed *shoot_list_find(const shoot_list *list, shoot_id id);

/* For qsort and bsearch over structs that begin with a shoot_id: by namespace, then by name. */
int shoot_id_compare(const void *left, const void *right);

#endif
