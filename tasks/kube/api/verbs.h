/* Gets, paged lists and writes of whole objects, straight at the cluster. Results are in the caller's arena. Pruning
 * rests on the reads, so nothing but the API server's own word counts as "there is none". */
#ifndef TASKS_KUBE_API_VERBS_H
#define TASKS_KUBE_API_VERBS_H

#include "tasks/kube/api/resource.h"

/* `*object` is NULL if there is none. */
bool kube_fetch(kube_caller caller, kube_ref ref, cJSON **object, flow_error *err);
/* A complete array of what `ref` names. `version`, unless NULL, is set to the list's, or to NULL for an unknown kind.
 */
cJSON *kube_fetch_all(kube_caller caller, kube_ref ref, const char **version, flow_error *err);

/* Reads refs of kinds that are served side by side. Each answer becomes the array of what its ref names, or stays NULL
 * if the read failed or takes more than one page. The call itself fails only if the attempt ended. */
bool kube_fetch_ahead(kube_caller caller, const kube_ref *refs, size_t count, const cJSON **answers, flow_error *err);

/* This many requests overlap in one round trip, so a list in their place saves no time. */
enum { KUBE_FEW_REQUESTS = 16 };

/* The one rule for choosing between a list and gets: whether listing so many objects costs less than the requests that
 * the list saves. A request costs about as much as four listed objects. */
static inline bool kube_list_pays(size_t objects, size_t requests_saved)
{
    return objects < 4 * requests_saved;
}

/* A list in progress: start with `ref` and `arena`. */
typedef struct {
    kube_ref ref;
    flow_arena *arena;   /* keeps `next` and `version` from page to page */
    const char *next;    /* NULL after the last page; "" if the list starts over */
    const char *version; /* NULL for an unknown kind */
    const char *fields;  /* a field selector for a ref without a name; or NULL */
    bool metadata_only;
    bool may_mix_versions; /* later pages may show a later state than earlier ones */
    unsigned page_size;    /* 0 for the default; shrinks when a page is too large */
    unsigned restarts;
    kube_call *asked; /* see kube_ask_for_page */
} kube_pager;

cJSON *kube_fetch_page(kube_caller caller, kube_pager *pager, flow_error *err);
/* For a list that has a next page: lets the server prepare that meanwhile. The arena must be the one with which the
 * page is then fetched, which any thread may do. */
void kube_ask_for_page(kube_caller caller, kube_pager *pager);

/* The path for a write in the name of our field manager. */
const char *kube_write_path(kube_caller caller, kube_ref ref, flow_error *err);
/* Sends a whole object: it replaces the version that it names, or is created if it names none. */
bool kube_put(kube_caller caller, const cJSON *object, kube_reply *reply, flow_error *err);
/* A DELETE that holds only for the object's uid and, unless it is NULL, that version. On failure it has no path. */
kube_request kube_deletion(kube_caller caller, const cJSON *live, const char *version, flow_error *err);

#endif
