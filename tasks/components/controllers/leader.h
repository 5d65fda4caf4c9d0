/* Whether a controller leads. One that cannot write its Lease stays ready, and does nothing. */
#ifndef TASKS_COMPONENTS_CONTROLLERS_LEADER_H
#define TASKS_COMPONENTS_CONTROLLERS_LEADER_H

#include "tasks/shoot/health.h"
#include "tasks/shoot/shoot.h"

/* For a check_in_shoot. `name` is that of the Deployment and of its Lease in the shoot. It waits for the election of a
 * pod that has only just started, for at most 25 seconds. */
bool leader_check(flow_attempt *at, health_report *report, const char *name, const char *role, flow_error *err);

/* Whether the Lease shows a renewal of a moment ago, which also shows that etcd takes writes. */
bool leader_is_writing(flow_attempt *at, const char *name);

/* Whether the holder of the Lease, which may be NULL, can be one of these pods. A holder's own clock gives both its
 * start and the time at which it took the Lease. */
bool leader_may_be_among(const cJSON *pods, const cJSON *lease);

/* For a task. Waits as leader_check does. It only warns if nobody wins, as the cause lies inside the shoot. */
bool leader_await(flow_attempt *at, const char *name, const char *role, flow_error *err);

/* The rest is for handover.c. */

/* `*lease` is NULL unless somebody holds it. */
bool leader_read_lease(flow_attempt *at, const char *name, const cJSON **lease, flow_error *err);
flow_time leader_acquisition(const cJSON *lease);
flow_time leader_renewal(const cJSON *lease);
/* One of these pods, or NULL. */
const cJSON *leader_ready_pod(const cJSON *pods);
/* Negative once the pod has had time enough to win its election. `now` is by the seed's clock. */
flow_time leader_election_time_left(const cJSON *pod, flow_time now);

#endif
