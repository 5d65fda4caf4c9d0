#include "tasks/components/workers/tokens.h"

#include "tasks/base/list.h"
#include "tasks/base/text.h"
#include "tasks/credentials/access.h"

#define SECRET_PREFIX "bootstrap-token-"
#define USER_PREFIX "system:bootstrap:"
#define DESCRIPTION_PREFIX "flowrun join --pool "
#define LONGEST_NOTICE (30 * 24 * FLOW_HOUR)

static kube_ref secret_ref(flow_arena *arena, const char *id)
{
    return KUBE_REF(KUBE_SECRET, "kube-system", id ? flow_format(arena, SECRET_PREFIX "%s", id) : NULL);
}

const char *join_token_make(
    flow_attempt *at, const shoot_pool *pool, flow_time validity, bool for_kubeadm, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const char *id = text_lower(arena, text_random(arena, 6));
    const char *secret = text_lower(arena, text_random(arena, 16));
    const cJSON *groups = JSON_ARRAY(arena, TEXT(join_token_is_lasting(validity) ? JOIN_LASTING_GROUP : JOIN_GROUP),
        WHEN(for_kubeadm, TEXT(JOIN_KUBEADM_GROUP)));
    const cJSON *data = JSON(arena, STR("token-id", id), STR("token-secret", secret),
        STR("description", flow_format(arena, DESCRIPTION_PREFIX "%s", pool->name)),
        STR("expiration", text_timestamp(arena, kube_cluster_now(shoot_of(at)->seed_cluster) + validity, 0)),
        STR("usage-bootstrap-authentication", "true"), STR("auth-extra-groups", list_join(arena, groups)));
    const cJSON *token = KUBE_OBJECT(arena, secret_ref(arena, id), STR("type", "bootstrap.kubernetes.io/token"),
        NODE("data", kube_secret_data(arena, data)));

    kube_client *client = shoot_client(at, err);
    return client && kube_apply(at, client, token, err) ? flow_format(arena, "%s.%s", id, secret) : NULL;
}

kube_ref join_token_of_user(flow_arena *arena, const char *user)
{
    return secret_ref(arena, text_starts(user, USER_PREFIX) ? user + strlen(USER_PREFIX) : NULL);
}

const char *join_token_warning(flow_arena *arena, const cJSON *secret, flow_time now)
{
    const char *expiration = kube_secret_text(arena, secret, "expiration");
    flow_time left = text_time(expiration) - now;
    flow_time life = text_time(expiration) - text_time(JSON_TEXT(secret, "metadata", "creationTimestamp"));
    /* Earlier releases made no difference. The minute allows for the two clocks that dated the token. */
    if (!text_starts(kube_secret_text(arena, secret, "auth-extra-groups"), JOIN_LASTING_GROUP))
        return join_token_is_lasting(left - FLOW_MINUTE)
                   ? flow_format(arena,
                         "a join token can take any Node's name until %s; make a new one, and delete the Secret %s",
                         expiration, kube_name(secret))
                   : NULL;
    return left < life / 5 && left < LONGEST_NOTICE
               ? flow_format(arena, "a join token expires at %s; give its machines a new one, and delete the Secret %s",
                     expiration, kube_name(secret))
               : NULL;
}

bool join_tokens_check(flow_attempt *at, health_report *report, flow_error *err)
{
    flow_arena *arena = report->arena;
    kube_client *client = shoot_client(at, err);
    const cJSON *secrets =
        client ? kube_list(at, client, KUBE_ALL(KUBE_SECRET, "kube-system", KUBE_MANAGED), err) : NULL;
    cJSON *tokens = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (secret, secrets) {
        const char *description = kube_secret_text(arena, secret, "description");
        const char *expiration = kube_secret_text(arena, secret, "expiration");
        if (!text_starts(kube_name(secret), SECRET_PREFIX) || !text_starts(description, DESCRIPTION_PREFIX) ||
            text_time(expiration) < health_now(report))
            continue;
        json_add(arena, tokens,
            ITEM(STR("id", kube_name(secret) + strlen(SECRET_PREFIX)),
                STR("pool", description + strlen(DESCRIPTION_PREFIX)), STR("expires", expiration)));
        const char *warning = join_token_warning(arena, secret, health_now(report));
        if (warning)
            health_add_warning(report, warning);
    }
    json_add(arena, report->details, NODE("joinTokens", tokens));
    return secrets != NULL;
}
