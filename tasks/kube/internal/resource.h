/* Where kinds are served, and reading them straight from the cluster. Results are in the caller's arena. */
#ifndef TASKS_KUBE_INTERNAL_RESOURCE_H
#define TASKS_KUBE_INTERNAL_RESOURCE_H

#include "tasks/kube/internal/request.h"

typedef struct {
    const char *plural; /* NULL if the cluster does not serve the kind */
    bool namespaced;
    bool optional; /* a cluster may lack it, so that a 404 for its list means that there are none */
} kube_resource;

kube_resource kube_built_in(kube_ref ref);
/* Asks the cluster, which may be NULL, only about a kind that is not built in. */
bool kube_resource_find(kube_caller caller, kube_ref ref, kube_resource *resource, flow_error *err);
/* A transient error, as the kind's definition may be on its way. Returns false. */
bool kube_unknown_kind(kube_caller caller, kube_ref ref, flow_error *err);

/* The path of the object that `ref` names or, without a name, of its collection. Fails if the kind is not served. */
const char *kube_path(kube_caller caller, kube_ref ref, flow_error *err);
/* The collection's path with a query that selects what `ref` names. It ends in "?" or "&", for more to follow. */
const char *kube_query(kube_caller caller, kube_ref ref, flow_error *err);
/* Percent-encodes all but letters, digits and "-._~". */
const char *kube_escape(flow_arena *arena, const char *text);

/* `*object` is NULL if there is none. */
bool kube_fetch(kube_caller caller, kube_ref ref, cJSON **object, flow_error *err);
/* A complete array of what `ref` names. `version`, unless NULL, is set to the list's, or to NULL for an unknown kind.
 */
cJSON *kube_fetch_all(kube_caller caller, kube_ref ref, const char **version, flow_error *err);

/* For each of some refs of built-in kinds, side by side, sets its answer to the array of what it names, unless that
 * failed or takes more than one page. Fails as kube_prefetch does. */
bool kube_fetch_ahead(kube_caller caller, const kube_ref *refs, size_t count, const cJSON **answers, flow_error *err);

/* A list in progress: start with `ref` and `arena`. */
typedef struct {
    kube_ref ref;
    flow_arena *arena;   /* keeps `next` and `version` from page to page */
    const char *next;    /* NULL after the last page; "" if the list starts over */
    const char *version; /* NULL for an unknown kind */
    unsigned restarts, shrinks;
} kube_pager;

cJSON *kube_fetch_page(kube_caller caller, kube_pager *pager, flow_error *err);

/* Whether a label selector matches. NULL matches all. */
bool kube_selects(const char *selector, const cJSON *object);
/* Whether an object of the ref's kind is among those that the ref names. */
bool kube_names(kube_ref ref, const cJSON *object);

#endif
