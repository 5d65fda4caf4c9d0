/* Leaf certificates as Secrets. Results belong to the arena; safe from any thread. */
#ifndef TASKS_PKI_LEAF_H
#define TASKS_PKI_LEAF_H

#include "tasks/kube/object.h"
#include "tasks/pki/certificate.h"

/* A Secret with a new `tls.crt` and `tls.key`. */
cJSON *pki_leaf_new(flow_arena *arena, kube_ref ref, const pki_request *request, const pki_pair *ca, flow_error *err);

/* The same Secret again, from its live form. NULL if that is NULL or damaged, was made for another request or by
 * another CA, or is at the time `now` not yet valid or past 80% of its life. */
cJSON *pki_leaf_reuse(
    flow_arena *arena, const cJSON *live, const pki_request *request, const pki_pair *ca, flow_time now);

#endif
