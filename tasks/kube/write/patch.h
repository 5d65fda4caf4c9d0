/* Merge patches. */
#ifndef TASKS_KUBE_WRITE_PATCH_H
#define TASKS_KUBE_WRITE_PATCH_H

#include "tasks/kube/read/client.h"

/* JSON merge patches, one or an array, each naming its object by apiVersion, kind and metadata. A missing object is a
 * transient error, as is a metadata.resourceVersion or uid that no longer holds. A patch that would change nothing is
 * not sent. */
bool kube_patch(flow_attempt *at, kube_client *client, const cJSON *patches, flow_error *err);
/* The same for a caller that has just read the objects, and knows that they differ. A missing one counts as done. */
bool kube_patch_unread(flow_attempt *at, kube_client *client, const cJSON *patches, flow_error *err);
/* Patches an array of objects that the caller has read, at least their metadata. `revise` makes the patch for one, or
 * NULL. A patch holds only for the version that it was made from; an object that has changed is read and revised again.
 * A missing one counts as done. */
typedef cJSON *kube_reviser(flow_arena *arena, const cJSON *live, const void *user);
bool kube_revise(flow_attempt *at, kube_client *client, const cJSON *objects, kube_reviser *revise, const void *user,
    flow_error *err);
/* Sets the replicas where they differ. A missing object is an error. */
bool kube_scale(flow_attempt *at, kube_client *client, kube_ref ref, int64_t replicas, flow_error *err);
/* Approves an array of certificate signing requests, each only in the version that was read. */
bool kube_approve(flow_attempt *at, kube_client *client, const cJSON *requests, flow_error *err);
/* Has the server store live objects again, as after a change of its encryption key. That is not reported as a change.
 */
bool kube_touch(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err);

#endif
