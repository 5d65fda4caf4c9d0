/* The cluster store: a run's record in a ConfigMap. */
#ifndef TASKS_KUBE_LEASE_STORE_H
#define TASKS_KUBE_LEASE_STORE_H

#include "flow/run.h"
#include "tasks/kube/read/client.h"

/* Appends are kept in memory until `sync`. Writes go through the client's fence, are guarded by resourceVersion, and
 * have deadlines of their own, which become short once `cancel` fires, so that an interrupted run still saves. The
 * arena owns it. */
flow_store *kube_store(
    flow_arena *arena, kube_client *client, const char *namespace, const char *name, flow_cancel *cancel);

#endif
