/* Deleting by uid, so that an object that has since taken the name is left alone. */
#ifndef TASKS_KUBE_WRITE_DELETE_H
#define TASKS_KUBE_WRITE_DELETE_H

#include "tasks/kube/read/client.h"

/* Deletes live objects, one or an array. What is already gone counts as done. */
bool kube_delete(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err);
/* The same for pods, which are killed after a second. The kubelet heeds only the grace period of the first deletion.
 * That is no change, for a report or a dry client. */
bool kube_cut_off(flow_attempt *at, kube_client *client, const cJSON *pods, flow_error *err);

/* Deletes the array of live objects that `choose` returns; NULL from it is a failure. Usually there are none, which the
 * cache can tell. If there are, `choose` is asked again, and all that it then reads through this client is fresh. */
typedef cJSON *kube_chooser(flow_attempt *at, kube_client *client, const void *user, flow_error *err);
bool kube_prune(flow_attempt *at, kube_client *client, kube_chooser *choose, const void *user, flow_error *err);

/* Deletes what a fresh read of `ref` finds. Only "there is none" may come from the cache, and with kube_fresh not that.
 */
bool kube_remove(flow_attempt *at, kube_client *client, kube_ref ref, flow_error *err);

#endif
