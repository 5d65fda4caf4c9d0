/* A client: one run's use of a cluster. It reads from a source, which is the live cluster through a cache, or a view of
 * a snapshot. It writes to a sink, which is the live cluster, or for a dry client an overlay that its reads see. Safe
 * from any thread. */
#ifndef TASKS_KUBE_READ_CLIENT_H
#define TASKS_KUBE_READ_CLIENT_H

#include "tasks/kube/api/request.h"
#include "tasks/kube/read/cache.h"
#include "tasks/kube/read/snapshot.h"

#include <stdatomic.h>

typedef struct {
    /* Reads in this namespace are answered from one list for each kind. */
    const char *home;
    /* The cluster holds much that is not ours: those lists hold only what has KUBE_MANAGED, and serve cluster-scoped
     * kinds too. Other objects, and selectors without KUBE_MANAGED, cost a request each. */
    bool shared;
    /* Collect writes, and read them back over the source. Waits end at once. */
    bool dry;
    /* For a dry client with a view: a wait fails if its goal is not met. */
    bool checks_waits;
    /* Every write must pass it; see kube_lease_fence. */
    http_guard fence;
    /* The source, if it is of the client's cluster; or NULL. A snapshot may be old, so the client refuses to write to a
     * cluster, and to watch it. */
    kube_view *view;
    /* Has the last word on each object that is applied, unless a user wrote it; or NULL. See kube_amended. */
    const cJSON *(*amend)(flow_attempt *at, const cJSON *object);
    /* An array of the names of the tasks whose waits give up early; or NULL. */
    const cJSON *impatient;
    /* The user has no right to read Secrets. Getting or listing them fails without a request; see kube_is_withheld. */
    bool withholds_secrets;
} kube_client_options;

/* Codes of an error. */
enum { KUBE_CODE_FORBIDDEN = 403, KUBE_CODE_WITHHELD = -403 };

static inline bool kube_is_forbidden(const flow_error *err)
{
    return err->code == KUBE_CODE_FORBIDDEN;
}

static inline bool kube_is_withheld(const flow_error *err)
{
    return err->code == KUBE_CODE_WITHHELD;
}

typedef struct kube_overlay kube_overlay;

/* Its members are for tasks/kube/ alone. */
typedef struct {
    kube_cluster *cluster;
    kube_client_options options;
    kube_cache *cache;
    kube_overlay *overlay;  /* NULL unless it is dry */
    atomic_bool saw_change; /* it has written something, or has had to wait */
} kube_client;

/* The arena owns it. A dry client may have a NULL cluster, which is an empty one. */
kube_client *kube_client_new(flow_arena *arena, kube_cluster *cluster, kube_client_options options);

/* For a write that reaches a pod by another way than the client. */
http_guard kube_client_fence(const kube_client *client);

bool kube_is_dry(const kube_client *client);
/* Whether it has sent a write, or has had to wait. */
bool kube_saw_change(const kube_client *client);

/* Whether a dry client has collected any write, also one that changes only bookkeeping. */
bool kube_has_written(const kube_client *client);
/* What a dry client has collected, in a stable order: an array of {"before": live object or absent, "after": the intent
 * laid over it, or absent for a deletion, "replaced": true if it is deleted and created again}. Bookkeeping (status,
 * managedFields, versions, the intent hash) is left out of both. */
cJSON *kube_dry_changes(flow_arena *arena, kube_client *client);
/* Lets a dry client read an object as if the cluster held it; it is no change. A Service that a dry client writes
 * reads back with stand-ins for what a cluster allocates: address 192.0.2.1 and node port 30000. */
void kube_dry_assume(kube_client *client, const cJSON *object);

/* The rest is for tasks/kube/. */

/* A caller whose replies go to the attempt's arena. */
kube_caller kube_caller_of(flow_attempt *at, const kube_client *client);
/* Objects of that kind, or with NULL of any, have changed or may have. */
void kube_note_change(kube_client *client, const char *kind);

typedef cJSON *kube_edit(flow_arena *arena, const cJSON *current, const cJSON *change);
/* Collects that the object that `change` names becomes edit(current, change); a NULL edit deletes it. */
void kube_dry_write(kube_client *client, const cJSON *live, kube_edit *edit, const cJSON *change);
/* Collects that the last write to the object takes a deletion and a creation. */
void kube_dry_mark_replaced(kube_client *client, const cJSON *object);
/* The source's array of the objects of `ref` (or NULL), as a dry client's writes have left it. */
cJSON *kube_with_own_writes(flow_arena *arena, kube_client *client, kube_ref ref, cJSON *live);
/* The same array without the objects that a dry client has written. */
cJSON *kube_without_own_writes(flow_arena *arena, kube_client *client, cJSON *live);

#endif
