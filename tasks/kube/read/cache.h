/* What a client has read in the last second. Tasks that run together ask for the same things, so they share one
 * request. Safe from any thread; results are in the attempt's arena. */
#ifndef TASKS_KUBE_READ_CACHE_H
#define TASKS_KUBE_READ_CACHE_H

#include "tasks/kube/api/cluster.h"
#include "tasks/kube/object/object.h"

/* The arena owns it. */
typedef struct kube_cache kube_cache;
kube_cache *kube_cache_new(flow_arena *arena, kube_cluster *cluster);

/* managedFields are half of an object, and only a write needs them. */
typedef enum { KUBE_CONTENT, KUBE_WITH_MANAGERS } kube_detail;

/* Reads `source`, unless it is cached, and returns the array of its objects that `wanted` names. If `source` has
 * proved to be long, it may ask for only those. */
cJSON *kube_cache_read(
    flow_attempt *at, kube_cache *cache, kube_ref source, kube_ref wanted, kube_detail detail, flow_error *err);
/* Loads side by side what kube_cache_read would for each of these pairs. Fails only if the attempt ended. */
bool kube_cache_fill(flow_attempt *at, kube_cache *cache, const kube_ref *sources, const kube_ref *wanted, size_t count,
    flow_error *err);

/* Drops the entries of a kind, or with NULL all. Reads that are under way are not kept either. */
void kube_cache_drop(kube_cache *cache, const char *kind);

#endif
