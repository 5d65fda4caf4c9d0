/* Waiting for a goal, and saying why it was not met. */
#ifndef TASKS_KUBE_READ_WAIT_H
#define TASKS_KUBE_READ_WAIT_H

#include "tasks/kube/read/client.h"
#include "tasks/kube/read/goals.h"

typedef struct {
    kube_pending *pending;
    const void *user;
    /* Optional. If the wait lasts a few seconds, this is asked once for advice, which becomes a note; it may return
     * NULL. */
    const char *(*hint)(flow_attempt *at, kube_client *client);
    /* Optional. Asked every few seconds while the wait lasts; a failure that is not transient ends the wait. */
    bool (*is_attainable)(flow_attempt *at, flow_error *err);
    /* Optional. A recent resourceVersion of the kind. Any state since then meets the goal, also of objects now gone. */
    const char *since;
} kube_goal;
#define KUBE_UNTIL(...) ((kube_goal){.pending = __VA_ARGS__})

/* Watches until the goal is met: kube_wait(at, seed, ref, KUBE_UNTIL(kube_gone), err). A timeout names the objects and
 * their last state and, for workloads, what their pods say (image pull, crash log, unbound volume).
 *
 * An impatient task's wait gives up after 20 seconds, and not as a transient failure. One that lasts lends its task's
 * slot, if that is allowed (flow/lending.h).
 *
 * Once the client has written anything or has had to wait, the cluster is changing, and every wait starts from a fresh
 * read. Until then the cache serves, so a run that finds all in place pays no request for its waits. */
bool kube_wait(flow_attempt *at, kube_client *client, kube_ref ref, kube_goal goal, flow_error *err);

/* Whether the client's options name the attempt's task as impatient, and how a message says so. */
bool kube_is_impatient(const flow_attempt *at, const kube_client *client);
#define KUBE_IMPATIENCE "as in the last run (a run on this shoot alone waits longer)"

#endif
