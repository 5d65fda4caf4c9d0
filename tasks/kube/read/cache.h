/* What a client has read in the last second. Tasks that run together ask for the same things, so they share one
 * request. Safe from any thread; results are in the attempt's arena. */
#ifndef TASKS_KUBE_READ_CACHE_H
#define TASKS_KUBE_READ_CACHE_H

#include "tasks/kube/api/cluster.h"
#include "tasks/kube/object/object.h"

/* The arena owns it. For `home` and `shared`, see kube_client_options. */
typedef struct kube_cache kube_cache;
kube_cache *kube_cache_new(flow_arena *arena, kube_cluster *cluster, const char *home, bool shared);

typedef enum {
    KUBE_CONTENT,       /* a copy without managedFields, which are half of an object, and which only a write needs */
    KUBE_WITH_MANAGERS, /* a whole copy */
    KUBE_BORROWED,      /* no copy, so nothing in it may be changed */
} kube_detail;

/* The array of what `ref` names, which is of a kind that the cluster serves. */
cJSON *kube_cache_read(
    flow_attempt *at, kube_cache *cache, kube_ref ref, bool namespaced, kube_detail detail, flow_error *err);
/* Loads side by side what kube_cache_read would for each of the refs. Fails only if the attempt ended. */
bool kube_cache_fill(flow_attempt *at, kube_cache *cache, const kube_ref *refs, size_t count, flow_error *err);

/* Drops the entries of a kind, or with NULL all. Reads that are under way are not kept either. */
void kube_cache_drop(kube_cache *cache, const char *kind);

#endif
