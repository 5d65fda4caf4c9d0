/* Passes a leader's Lease on without waiting for it to run out, once it is certain that the leader has ended. */
#ifndef TASKS_COMPONENTS_CONTROLLERS_HANDOVER_H
#define TASKS_COMPONENTS_CONTROLLERS_HANDOVER_H

#include "tasks/shoot/shoot.h"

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

#endif
