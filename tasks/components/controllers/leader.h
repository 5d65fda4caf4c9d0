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

/* A goal for the pods, with the Lease as `user`: a kubelet reports the end of the process that held it. */
kube_pending leader_has_ended;

/* For a task that is about to end controllers without a rollout, so that leader_free can look up how they ended. */
void leader_expect_end(flow_attempt *at);

/* For a task. Releases a Lease whose holder has ended, so that its successor need not wait for it to run out. A failure
 * only makes the election slower. Returns false if the shoot did not answer. */
bool leader_free(flow_attempt *at, const char *name, const char *role);

/* Once its API server is gone, a leader that has outlived its pod ends within this time. */
#define LEADER_GIVES_UP (12 * FLOW_SECOND)
/* For a task, once the controller is stopped: whether the holder of its Lease may have outlived its pod. */
bool leader_may_be_left(flow_attempt *at, const char *name, const char *role);

/* For a task. Waits as leader_check does. It only warns if nobody wins, as the cause lies inside the shoot. */
bool leader_await(flow_attempt *at, const char *name, const char *role, flow_error *err);

#endif
