/* What taking a Lease and holding it share. */
#ifndef TASKS_KUBE_INTERNAL_LEASE_H
#define TASKS_KUBE_INTERNAL_LEASE_H

#include "tasks/kube/internal/client.h"
#include "tasks/kube/lease.h"

enum { KUBE_LEASE_SECONDS = 15 };

/* Unlike flow_now, this goes on while the machine is suspended. */
flow_time kube_lease_clock(void);

/* Starts renewing `object`, a Lease that a request sent at `sent` made ours. `arena` owns the result. */
kube_lease *kube_lease_hold(flow_arena *arena, kube_cluster *cluster, const cJSON *object, flow_time sent,
    flow_cancel *cancel, flow_error *err);

#endif
