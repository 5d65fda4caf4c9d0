#include "tasks/components/apiserver/apiserver.h"

#include "tasks/base/text.h"
#include "tasks/components/apiserver/deploy.h"
#include "tasks/components/apiserver/key_guard.h"
#include "tasks/components/apiserver/power.h"
#include "tasks/components/apiserver/sizing.h"
#include "tasks/components/apiserver/tokens.h"
#include "tasks/components/apiserver/vpn.h"
#include "tasks/shoot/notes.h"
#include "tasks/workload/check.h"

/* A wrong flag ends an API server at once. Without etcd, it gives up only after 20 seconds. */
static bool gave_up_late(const cJSON *pod)
{
    const cJSON *status = json_find(JSON_AT(pod, "status", "containerStatuses"), "name", API_SERVER);
    const cJSON *run = JSON_AT(status, "lastState", "terminated");
    flow_time start = 0, end = 0;
    return JSON_INTEGER(run, "exitCode") == 1 && text_parse_timestamp(JSON_TEXT(run, "startedAt"), &start) &&
           text_parse_timestamp(JSON_TEXT(run, "finishedAt"), &end) && end - start >= 15 * FLOW_SECOND;
}

/* An API server that may not ask the seed's DNS never finds etcd, and does not say so. */
static bool explain_crashes(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    if (err->kind == FLOW_CANCELLED || !s->settings->isolation)
        return false;
    flow_attempt *afterwards = flow_attempt_new(arena, NULL, FLOW_SECOND, NULL);
    flow_error unknown;
    JSON_EACH (pod, kube_list(afterwards, s->seed, kube_fresh(workload_pods(at, ROLE_API_SERVER)), &unknown))
        if (gave_up_late(pod))
            return flow_wrap(err, "the API server may not find etcd, unless the setting egress.dns names the seed's "
                                  "DNS (by default kube-dns in kube-system)");
    return false;
}

bool apiserver_wait_until_ready(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    cJSON *deployment = NULL;
    if (!kube_wait(at, s->seed, apiserver_ref(s), KUBE_UNTIL(kube_rolled_out), err))
        return explain_crashes(at, err);
    if (!kube_get(at, s->seed, apiserver_ref(s), &deployment, err))
        return false;
    const char *running = kube_annotation(deployment, NOTES_VERSION_ANNOTATION);
    bool ran = running && JSON_INTEGER(deployment, "spec", "replicas") > 0;
    return !ran || SHOOT_NOTE(at, kubernetes_version, running, err);
}

static bool scale_to_one(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    return kube_scale(at, s->seed, apiserver_ref(s), 1, err);
}

static bool remove_replica_scalers(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    return kube_remove(at, s->seed, sizing_hpa_ref(s), err) &&
           (!shoot_has_used(s, FEATURE_HVPA) || kube_remove(at, s->seed, sizing_hvpa_ref(s), err));
}

static bool hibernate(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    cJSON *deployment = NULL;
    if (!kube_get(at, s->seed, apiserver_ref(s), &deployment, err))
        return false;
    /* A stopped Deployment no longer shows which version has run. */
    const char *serving = notes_serving_version(flow_arena_of(at), deployment);
    if (serving && !SHOOT_NOTE(at, kubernetes_version, serving, err))
        return false;
    /* An autoscaler would start the pods again. */
    if (!remove_replica_scalers(at, err))
        return false;
    return apiserver_stop(at, err);
}

static bool delete_api_server(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    if (!tokens_withdraw(at, err))
        return false;
    if (!remove_replica_scalers(at, err))
        return false;
    if (shoot_has_used(s, FEATURE_VPA) && !kube_remove(at, s->seed, sizing_vpa_ref(s), err))
        return false;
    if (!kube_remove(at, s->seed, KUBE_REF(KUBE_PDB, s->ns, API_SERVER), err))
        return false;
    if (!kube_remove(at, s->seed, kube_fresh(apiserver_ref(s)), err))
        return false;
    if (!vpn_remove_access(at, err))
        return false;
    return kube_wait(at, s->seed, apiserver_ref(s), KUBE_UNTIL(kube_gone), err);
}

static const flow_function functions[] = {
    {"DeployKubeAPIServer", "Deploys kube-apiserver with its certificates, configuration and autoscalers.",
        apiserver_deploy, .tags = TASK_ON_SHOOT, .defaults = {BRIEF}},
    {"StartKubeAPIServerEarly", "Starts a stopped kube-apiserver beside etcd, and stops it again if etcd is slow.",
        apiserver_start_early, .tags = TASK_LOOKS_AFTER, .defaults = {BRIEF}},
    {"ConfineKubeAPIServer", "Deploys a running kube-apiserver anew, with the tunnel or isolation that it still lacks.",
        apiserver_confine, .tags = TASK_ON_SHOOT, .defaults = {WITHIN_MINUTES(5)}},
    {"WaitUntilKubeAPIServerIsReady", "Waits until every API server is current and ready.", apiserver_wait_until_ready,
        .rerun = true, .tags = TASK_ON_SHOOT, .defaults = {WITHIN_MINUTES(5)}},
    {"ScaleKubeAPIServerToOne", "Scales the API server to one replica.", scale_to_one, .tags = TASK_ON_SHOOT,
        .defaults = {BRIEF}},
    {"HibernateKubeAPIServer", "Removes the API server's autoscalers, stops it, and waits until its pods have ended.",
        hibernate, .tags = TASK_ON_SHOOT, .defaults = {WITHIN_MINUTES(10)}},
    {"DeleteKubeAPIServer", "Deletes the API server, its autoscalers and the static kubeconfig.", delete_api_server,
        .tags = TASK_ON_SHOOT, .defaults = {WITHIN_MINUTES(10)}},
    {0},
};

static bool uses_vpa(const shoot *s)
{
    return s->settings->vpa || s->spec->vertical_pod_autoscaler;
}

static bool uses_hvpa(const shoot *s)
{
    return s->settings->feature_gates.hvpa || s->settings->feature_gates.hvpa_for_shooted_seed;
}

static bool uses_vpn(const shoot *s)
{
    return s->settings->vpn;
}

static bool uses_static_token(const shoot *s)
{
    return s->spec->static_token_kubeconfig;
}

static const component_feature features[] = {
    {FEATURE_VPA, uses_vpa},
    {FEATURE_HVPA, uses_hvpa},
    {FEATURE_VPN, uses_vpn},
    {FEATURE_STATIC_TOKEN, uses_static_token},
    {0},
};

static const default_image *const images[] = {&apiserver_image, &vpn_client_image, NULL};

static const component_kind reads[] = {
    {KUBE_DEPLOYMENT}, {KUBE_SECRET}, {KUBE_CONFIG_MAP}, {KUBE_SERVICE}, {KUBE_PDB}, {KUBE_HPA}, {0}};

static const component_right rights[] = {
    {"apps", "deployments", .verbs = TEXTS(VERBS_TO_APPLY)},
    {"", "pods", .verbs = TEXTS("list", "watch", "patch", "delete")},
    {"", "pods/portforward", .verbs = TEXTS("get", "create")},
    {"", "secrets", .verbs = TEXTS(VERBS_TO_APPLY, "delete")},
    {"", "configmaps", .verbs = TEXTS(VERBS_TO_APPLY)},
    {"policy", "poddisruptionbudgets", .verbs = TEXTS(VERBS_TO_APPLY)},
    {"autoscaling", "horizontalpodautoscalers", .verbs = TEXTS(VERBS_TO_APPLY, "delete")},
    {"autoscaling.k8s.io", "hvpas", .verbs = TEXTS(VERBS_TO_APPLY, "delete")},
    {"autoscaling.k8s.io", "verticalpodautoscalers", .verbs = TEXTS(VERBS_TO_APPLY, "delete")},
    /* The highly available VPN has a Role, which can grant only what its maker holds. */
    {"", "serviceaccounts", .verbs = TEXTS(VERBS_TO_APPLY, "delete")},
    {"rbac.authorization.k8s.io", "roles", .verbs = TEXTS(VERBS_TO_APPLY, "delete")},
    {"rbac.authorization.k8s.io", "rolebindings", .verbs = TEXTS(VERBS_TO_APPLY, "delete")},
    {"", "pods", .verbs = TEXTS("get", "patch", "update")},
    {0},
};

/* The API server dials out for OpenID issuers and webhooks and, without a tunnel, for kubelets. */
static const component_connection connections[] = {
    {PEER_ANYONE, ROLE_API_SERVER, .port = API_SERVER_PORT},
    {ROLE_API_SERVER, PEER_OUTSIDE, .port = 0},
    {0},
};

static bool check(flow_attempt *at, health_report *report, flow_error *err)
{
    const shoot *s = shoot_of(at);
    const char *ran = NULL;
    if (!shoot_version_that_ran(at, &ran, err))
        return false;
    json_add(report->arena, report->details, STR("version", ran));
    if (!key_guard_data(at, err) && !kube_is_withheld(err)) {
        health_add_problem(report, "%s", err->message);
        if (err->kind != FLOW_INVALID)
            return false;
    }
    return workload_check(at, report, apiserver_ref(s), ROLE_API_SERVER, err);
}

const component apiserver_component = {
    .functions = functions,
    .images = images,
    .features = features,
    .reads = reads,
    .rights = rights,
    .connections = connections,
    .guard = key_guard,
    .check_in_seed = check,
};
