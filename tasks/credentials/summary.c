#include "tasks/credentials/summary.h"

#include "tasks/base/text.h"
#include "tasks/credentials/leaf.h"
#include "tasks/credentials/secrets.h"

static const char *digest_of(flow_arena *arena, const cJSON *secrets, const cJSON *signer)
{
    flow_buffer all = {.arena = arena};
    flow_appendf(&all, "%s\n", text_or(kube_name(signer), ""));
    JSON_EACH (secret, secrets) {
        const char *certificate = text_or(JSON_TEXT(secret, "data", "tls.crt"), JSON_TEXT(secret, "data", "ca.crt"));
        for (const char *const *part = TEXTS(kube_name(secret), " ", certificate, "\n"); certificate && *part; part++)
            flow_append(&all, *part, strlen(*part));
    }
    return flow_copy(arena, text_sha256(arena, all.text, all.size), 16);
}

static cJSON *read_expiries(flow_arena *arena, const cJSON *secrets, const cJSON *signer, const char *digest)
{
    const char *name = NULL, *ca = kube_secret_text(arena, signer, "ca.crt");
    flow_time earliest = shoot_earliest_expiry(arena, secrets, &name), of_ca = ca ? pki_expiry(ca) : 0;
    return JSON(arena, STR("digest", digest),
        WHEN(earliest, OBJ("earliest", STR("secret", name), STR("expires", text_timestamp(arena, earliest, 0)))),
        WHEN(of_ca, STR("ca", text_timestamp(arena, of_ca, 0))));
}

cJSON *certificates_summarize(flow_arena *arena, const cJSON *secrets, const cJSON *earlier)
{
    ca_state state = ca_state_of(secrets);
    /* No CA in use is older than the one that signs the API server's certificate. */
    const cJSON *signer = ca_signer(&state, CA_CLUSTER, PKI_SERVER), *expiries = JSON_AT(earlier, "expiries");
    const char *digest = digest_of(arena, secrets, signer);
    if (!text_equal(JSON_TEXT(expiries, "digest"), digest))
        expiries = read_expiries(arena, secrets, signer, digest);
    return JSON(arena, NODE("expiries", expiries), NODE("leaves", leaves_first_due(arena, secrets)),
        STR("retiredCA", kube_name(json_first(ca_retired(arena, &state)))));
}
