/* A leaf's Secret carries a checksum of the pair and of all that it was made from, so that judging one takes a hash
 * and none of libcrypto's slow decoders. */
#include "tasks/pki/leaf.h"

#include "tasks/base/text.h"

#include <string.h>

#define ANNOTATION_ISSUED "flowrun/issued"
#define ANNOTATION_CHECKSUM "flowrun/certificate-checksum"

static cJSON *leaf_secret(flow_arena *arena, kube_ref ref, const pki_request *request, const pki_pair *ca,
    const cJSON *data, const char *issued)
{
    const char *origin =
        json_print(arena, JSON(arena, STR("name", request->common_name), STR("organization", request->organization),
                              INT("usage", request->usage), NODE("hosts", request->hosts),
                              INT("algorithm", request->algorithm), INT("validity", request->validity / FLOW_SECOND),
                              STR("ca", ca->certificate), STR("issued", issued), NODE("data", data)));
    return KUBE_OBJECT(arena, ref,
        ANNOTATIONS(
            STR(ANNOTATION_ISSUED, issued), STR(ANNOTATION_CHECKSUM, text_sha256(arena, origin, strlen(origin)))),
        STR("type", "kubernetes.io/tls"), NODE("data", data));
}

cJSON *pki_leaf_new(flow_arena *arena, kube_ref ref, const pki_request *request, const pki_pair *ca, flow_error *err)
{
    const char *issued = text_timestamp(arena, flow_wall_clock(), 0);
    pki_pair pair;
    if (!pki_issue(arena, request, ca, &pair, err))
        return NULL;
    cJSON *data = kube_secret_data(arena, JSON(arena, STR("tls.crt", pair.certificate), STR("tls.key", pair.key)));
    return leaf_secret(arena, ref, request, ca, data, issued);
}

static bool is_fresh(const char *issued, flow_time validity, flow_time now)
{
    flow_time start;
    return issued && text_parse_timestamp(issued, &start) && start <= now + PKI_BACKDATE &&
           start > now - validity / 5 * 4;
}

cJSON *pki_leaf_reuse(
    flow_arena *arena, const cJSON *live, const pki_request *request, const pki_pair *ca, flow_time now)
{
    const char *issued = kube_annotation(live, ANNOTATION_ISSUED);
    if (!is_fresh(issued, request->validity, now))
        return NULL;
    cJSON *data = JSON(
        arena, STR("tls.crt", JSON_TEXT(live, "data", "tls.crt")), STR("tls.key", JSON_TEXT(live, "data", "tls.key")));
    cJSON *secret = leaf_secret(arena, kube_ref_of(live), request, ca, data, issued);
    bool same = text_equal(kube_annotation(secret, ANNOTATION_CHECKSUM), kube_annotation(live, ANNOTATION_CHECKSUM));
    return same ? secret : NULL;
}
