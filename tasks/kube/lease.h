/* A lock in the cluster, renewed in the background until it is released. */
#ifndef TASKS_KUBE_LEASE_H
#define TASKS_KUBE_LEASE_H

#include "tasks/kube/client.h"

/* Takes the Lease, creating it and its namespace if need be. A holder on this machine whose process is gone is replaced
 * at once; any other that stopped renewing, after its duration. A live holder is awaited for `patience`, and then the
 * error is FLOW_BUSY. Losing the Lease fires `cancel`. `arena` owns the result, and freeing it releases the Lease. */
kube_lease *kube_lease_acquire(flow_attempt *at, flow_arena *arena, kube_cluster *cluster, const char *namespace,
    const char *name, flow_time patience, flow_cancel *cancel, flow_error *err);

/* Fails, and fires the token, if the last renewal is too old to rely on. Safe from any thread. */
bool kube_lease_check(kube_lease *lease, flow_error *err);

/* Clears the holder, or with `remove` deletes the Lease. Takes under a second once `cancel` has fired,
 * and does nothing to a lost one. */
void kube_lease_release(kube_lease *lease, bool remove);

#endif
