/* Talking to a cluster. Every call may come from any thread, is bounded by its attempt, and returns its results in the
 * attempt's arena. Calls that take arrays overlap their requests and collect the errors. */
#ifndef TASKS_KUBE_CLIENT_H
#define TASKS_KUBE_CLIENT_H

#include "flow/run.h"
#include "tasks/kube/config.h"
#include "tasks/kube/object.h"

/* The I/O thread, one for the process. It stops when the arena is freed, which must be after every user is gone. */
typedef struct kube_io kube_io;
kube_io *kube_io_new(flow_arena *arena, flow_error *err);
/* Calls trace(user, line) for each finished request, from any thread, with no secret in it. Set it before any request.
 */
void kube_io_trace(kube_io *io, void (*trace)(void *user, const char *line), void *user);

/* One cluster's address, credentials and API discovery. A fleet's runs share the seed's. `name` ("seed", "shoot") is
 * used in messages. It copies the configuration, and sends nothing yet. */
typedef struct kube_cluster kube_cluster;
kube_cluster *kube_cluster_new(flow_arena *arena, kube_io *io, const char *name, const kube_config *config);
const kube_config *kube_cluster_config(const kube_cluster *cluster);

typedef struct kube_lease kube_lease;

typedef struct {
    /* Reads in this namespace are answered from one list for each kind. What was read, here or elsewhere, is trusted
     * for a second, but not past the client's own write, wait or failed request. */
    const char *home;
    /* The cluster holds much that is not ours: those lists hold only what has KUBE_MANAGED, and serve cluster-scoped
     * kinds too. Other objects, and selectors without KUBE_MANAGED, cost a request each. */
    bool shared;
    /* Collect writes, read them back over the cluster, and end waits at once. */
    bool dry;
    /* Every write first checks that this Lease is still held. */
    kube_lease *fence;
} kube_client_options;

/* One run's use of a cluster. A dry client may have a NULL cluster, which is an empty one. */
typedef struct kube_client kube_client;
kube_client *kube_client_new(flow_arena *arena, kube_cluster *cluster, kube_client_options options);
/* Makes the next reads ask the cluster: something else may have changed it. */
void kube_forget(kube_client *client);

/* Whether objects of the ref's kind live in a namespace. An unknown kind is a transient error, as its definition may be
 * on its way; a dry client takes it for namespaced. */
bool kube_namespaced(flow_attempt *at, kube_client *client, kube_ref ref, bool *namespaced, flow_error *err);

/* Reads side by side what is about to be read one by one. A failure shows in those later reads, unless it used up
 * the attempt: only then does this fail, so that the cause is named. */
bool kube_prefetch(flow_attempt *at, kube_client *client, const kube_ref *refs, size_t count, flow_error *err);

/* `*object` is NULL if it, or its kind, does not exist. Like kube_list, this leaves out managedFields. */
bool kube_get(flow_attempt *at, kube_client *client, kube_ref ref, cJSON **object, flow_error *err);
/* A complete array, never a partial one; empty if the kind does not exist. Items have apiVersion and kind. */
cJSON *kube_list(flow_attempt *at, kube_client *client, kube_ref ref, flow_error *err);
/* The same a page at a time, for lists too long to hold. Each page is freed after its objects were visited. If the list
 * expires it starts over, so an object can be visited twice. */
bool kube_each(flow_attempt *at, kube_client *client, kube_ref ref,
    bool (*visit)(flow_attempt *at, void *user, const cJSON *page, flow_error *err), void *user, flow_error *err);
/* The body of a GET for a path such as "/version" or "/readyz". An empty cluster gives "". */
const char *kube_read_path(flow_attempt *at, kube_client *client, const char *path, flow_error *err);

/* Server-side apply of an object or an array of them, where the live one differs. One that is being deleted is awaited,
 * then created again; an immutable one that differs is replaced. A metadata.resourceVersion is a precondition, not part
 * of the intent: set it when the object repeats live values such as replicas. Reports through flow_changed, as all
 * writes do. */
bool kube_apply(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err);
/* Creates an object that must never be replaced. Returns it or, if one of that name exists, that one. */
cJSON *kube_create(flow_attempt *at, kube_client *client, const cJSON *object, flow_error *err);
/* JSON merge patches, one or an array, each naming its object by apiVersion, kind and metadata. A missing object is a
 * transient error, as is a metadata.resourceVersion or uid that no longer holds. A patch that would change nothing is
 * not sent. */
bool kube_patch(flow_attempt *at, kube_client *client, const cJSON *patches, flow_error *err);
/* Sets the replicas where they differ. A missing object is an error. */
bool kube_scale(flow_attempt *at, kube_client *client, kube_ref ref, int64_t replicas, flow_error *err);
/* Has the server store live objects again, as after a change of its encryption key. That is not reported as a change.
 */
bool kube_touch(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err);

/* Deletes live objects, one or an array, by uid. What is already gone counts as done. */
bool kube_delete(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err);
/* Looks up what `ref` names and deletes it. */
bool kube_remove(flow_attempt *at, kube_client *client, kube_ref ref, flow_error *err);

/* Judges the array of objects that a wait's ref names now (empty if none). Returns NULL when the wait is over, else
 * their state in a few words ("0 of 1 replicas available"). */
typedef const char *kube_pending(flow_arena *arena, const cJSON *objects, const void *user);

typedef struct {
    kube_pending *pending;
    const void *user;
    /* Optional. If the wait lasts a few seconds, this is asked once for advice, which becomes a note; it may return
     * NULL. */
    const char *(*hint)(flow_attempt *at, kube_client *client);
} kube_goal;
#define KUBE_UNTIL(...) ((kube_goal){.pending = __VA_ARGS__})

/* Watches until the goal is met: kube_wait(at, seed, ref, KUBE_UNTIL(kube_gone), err). A timeout names the objects and
 * their last state and, for workloads, the complaint of their pods (image pull, crash log, unbound volume). */
bool kube_wait(flow_attempt *at, kube_client *client, kube_ref ref, kube_goal goal, flow_error *err);

kube_pending kube_exists;     /* there is at least one */
kube_pending kube_gone;       /* nothing is left */
kube_pending kube_rolled_out; /* Deployments, StatefulSets and DaemonSets: at least one, each with all replicas current
                                 and ready */
kube_pending kube_pods_ended; /* no pod is left but Succeeded and Failed ones */
kube_pending kube_pods_settled; /* no pod that still runs is being deleted */

/* What a dry client has collected, in a stable order: an array of {"before": live object or absent, "after": the intent
 * laid over it, or absent for a deletion}. Bookkeeping (status, managedFields, versions, the intent hash) is left out
 * of both. */
cJSON *kube_dry_changes(flow_arena *arena, kube_client *client);
/* Lets a dry client read an object as if the cluster held it; it is no change. A Service that a dry client writes
 * reads back with stand-ins for what a cluster allocates: address 192.0.2.1 and node port 30000. */
void kube_dry_assume(kube_client *client, const cJSON *object);

#endif
