/* A leaf's Secret carries its dates and a checksum of the pair and of all that it was made from, so that judging one
 * takes a hash and none of libcrypto's slow decoders. */
#include "tasks/credentials/leaf.h"

#include "tasks/base/text.h"

#include <string.h>

#define ANNOTATION_ISSUED "flowrun/issued"
#define ANNOTATION_RENEWAL "flowrun/renew-after"
#define ANNOTATION_ORIGIN "checksum/certificate"

static cJSON *leaf_secret(flow_arena *arena, kube_ref ref, const pki_request *request, const pki_pair *ca,
    const cJSON *data, const cJSON *dates)
{
    const char *origin =
        json_print(arena, JSON(arena, STR("name", request->common_name), STR("organization", request->organization),
                              INT("usage", request->usage), NODE("hosts", request->hosts),
                              INT("algorithm", request->algorithm), INT("validity", request->validity / FLOW_SECOND),
                              STR("ca", ca->certificate), NODE("dates", dates), NODE("data", data)));
    return KUBE_OBJECT(arena, ref,
        ANNOTATIONS(SPLICE(dates), STR(ANNOTATION_ORIGIN, text_sha256(arena, origin, strlen(origin)))),
        STR("type", "kubernetes.io/tls"), NODE("data", data));
}

cJSON *leaf_new(flow_arena *arena, kube_ref ref, const pki_request *request, const pki_pair *ca, flow_error *err)
{
    flow_time now = request->now;
    pki_pair pair;
    if (!pki_issue(arena, request, ca, &pair, err))
        return NULL;
    cJSON *data = kube_secret_data(arena, JSON(arena, STR("tls.crt", pair.certificate), STR("tls.key", pair.key)));
    cJSON *dates = JSON(arena, STR(ANNOTATION_ISSUED, text_timestamp(arena, now, 0)),
        STR(ANNOTATION_RENEWAL, text_timestamp(arena, now + request->validity / 5 * 4, 0)));
    return leaf_secret(arena, ref, request, ca, data, dates);
}

bool leaf_due(const cJSON *secret, flow_time now)
{
    flow_time issued, renewal;
    return text_parse_timestamp(kube_annotation(secret, ANNOTATION_ISSUED), &issued) &&
           text_parse_timestamp(kube_annotation(secret, ANNOTATION_RENEWAL), &renewal) &&
           (now >= renewal || now + PKI_BACKDATE < issued);
}

static cJSON *pick(flow_arena *arena, const cJSON *object, const char *first, const char *second)
{
    return JSON(arena, STR(first, JSON_TEXT(object, first)), STR(second, JSON_TEXT(object, second)));
}

static cJSON *dates_of(flow_arena *arena, const cJSON *secret)
{
    return pick(arena, JSON_AT(secret, "metadata", "annotations"), ANNOTATION_ISSUED, ANNOTATION_RENEWAL);
}

static bool is_earlier(const cJSON *left, const cJSON *right, const char *annotation)
{
    return strcmp(kube_annotation(left, annotation), kube_annotation(right, annotation)) < 0;
}

static cJSON *name_and_dates(flow_arena *arena, const cJSON *leaf)
{
    return JSON(arena, OBJ("metadata", STR("name", kube_name(leaf)), NODE("annotations", dates_of(arena, leaf))));
}

cJSON *leaves_first_due(flow_arena *arena, const cJSON *secrets)
{
    const cJSON *first_to_renew = NULL, *last_issued = NULL;
    JSON_EACH (secret, secrets) {
        if (!kube_annotation(secret, ANNOTATION_ISSUED) || !kube_annotation(secret, ANNOTATION_RENEWAL))
            continue;
        if (!first_to_renew || is_earlier(secret, first_to_renew, ANNOTATION_RENEWAL))
            first_to_renew = secret;
        if (!last_issued || is_earlier(last_issued, secret, ANNOTATION_ISSUED))
            last_issued = secret;
    }
    return JSON_ARRAY(arena, WHEN(first_to_renew, ELEMENT(name_and_dates(arena, first_to_renew))),
        WHEN(last_issued != first_to_renew, ELEMENT(name_and_dates(arena, last_issued))));
}

cJSON *leaf_reuse(flow_arena *arena, const cJSON *live, const pki_request *request, const pki_pair *ca, flow_time now)
{
    if (!live || leaf_due(live, now))
        return NULL;
    cJSON *secret = leaf_secret(arena, kube_ref_of(live), request, ca,
        pick(arena, JSON_AT(live, "data"), "tls.crt", "tls.key"), dates_of(arena, live));
    bool same = text_equal(kube_annotation(secret, ANNOTATION_ORIGIN), kube_annotation(live, ANNOTATION_ORIGIN));
    return same ? secret : NULL;
}

cJSON *shoot_leaf(flow_attempt *at, const char *name, const char *ca, pki_request request, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const shoot *s = shoot_of(at);
    kube_ref ref = KUBE_REF(KUBE_SECRET, s->ns, name);
    const cJSON *signer = shoot_ca_signer(at, ca, request.usage, err);
    cJSON *live = NULL;
    if (!signer || !kube_get(at, s->seed, ref, &live, err))
        return NULL;

    pki_pair issuer = {.certificate = kube_secret_text(arena, signer, "ca.crt")};
    request.algorithm = shoot_algorithm(s);
    request.attempt = at;
    request.now = kube_cluster_now(s->seed_cluster);
    request.validity = s->settings->certificates.validity;
    request.throwaway = kube_is_dry(s->seed);
    cJSON *leaf = leaf_reuse(arena, live, &request, &issuer, request.now);
    if (leaf)
        return leaf;
    issuer = shoot_ca_pair(arena, signer);
    leaf = leaf_new(arena, ref, &request, &issuer, err);
    if (!leaf)
        flow_wrap(err, "issue the certificate %s from the CA %s", name, ca);
    return leaf;
}

const char *shoot_renewal_due(flow_arena *arena, const cJSON *secrets, flow_time now)
{
    JSON_EACH (secret, secrets) {
        if (leaf_due(secret, now))
            return flow_format(arena, "%s", kube_name(secret));
    }
    return NULL;
}
