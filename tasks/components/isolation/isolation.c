#include "tasks/components/isolation/isolation.h"

#include "tasks/base/text.h"
#include "tasks/components/apiserver/deploy.h"
#include "tasks/components/isolation/cutoffs.h"
#include "tasks/input/defaults.h"
#include "tasks/shoot/shoot.h"
#include "tasks/workload/network.h"
#include "tasks/workload/workload.h"

#define FEATURE_ISOLATION "isolation"
#define ISOLATION_LABEL "flowrun/isolation"
#define DENY_ALL "isolation" /* Gardener's seeds have a `deny-all` of their own */

static cJSON *policy(flow_arena *arena, const shoot *s, const char *name, const cJSON *spec)
{
    return KUBE_OBJECT(arena, KUBE_REF(KUBE_NETWORK_POLICY, s->ns, name), LABELS(STR(ISOLATION_LABEL, "true")),
        OBJ("spec", STRS("policyTypes", TEXTS("Ingress", "Egress")), SPLICE(spec)));
}

/* A policy closes the pods that it selects. So each holds all that its pods need, and none depends on another.
 * `expressions` narrows the role's pods down, or is NULL. */
static cJSON *role_policy(flow_arena *arena, const shoot *s, const char *role, const cJSON *expressions)
{
    const cJSON *spec = JSON(arena,
        OBJ("podSelector", NODE("matchLabels", workload_labels(arena, role)), NODE("matchExpressions", expressions)),
        NODE("ingress", workload_ingress(arena, s, role)), NODE("egress", workload_egress(arena, s, role)));
    return policy(arena, s, flow_format(arena, "isolation-%s", role), spec);
}

/* The trial covers only the API servers that a closing is going to start. If they cannot work under it, they never
 * become ready, and the old ones go on serving. */
static cJSON *trial_policy(flow_arena *arena, const shoot *s)
{
    return role_policy(arena, s, ROLE_API_SERVER,
        JSON_ARRAY(arena, ITEM(STR("key", OPEN_POD_LABEL), STR("operator", "DoesNotExist"))));
}

static cJSON *unwanted_policies(flow_attempt *at, kube_client *seed, const void *wanted, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const cJSON *live =
        kube_list(at, seed, KUBE_ALL(KUBE_NETWORK_POLICY, shoot_of(at)->ns, KUBE_MANAGED "," ISOLATION_LABEL), err);
    cJSON *unwanted = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (object, live) {
        if (!kube_named(wanted, kube_name(object)))
            json_add(arena, unwanted, ELEMENT(object));
    }
    return live ? unwanted : NULL;
}

/* The denial comes last, and in open_namespace goes first, so that a running shoot is never cut off. */
static bool close_namespace(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    cJSON *allowed = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (role, workload_connected_roles(arena, s))
        json_add(arena, allowed, ELEMENT(role_policy(arena, s, json_text(role), NULL)));
    const cJSON *denial = policy(arena, s, DENY_ALL, JSON(arena, OBJ("podSelector", NOTHING)));
    bool calls_workers = !s->spec->workerless && json_find(s->connections, "to", PEER_OUTSIDE);
    if (calls_workers && !shoot_has_tunnel(s) && !JSON_AT(s->settings->egress, "allow"))
        flow_note(at, "warning: under isolation, logs, exec and webhooks fail for workers and pods with private "
                      "addresses; turn the tunnel on, or list their ranges in egress.allow");
    if (!kube_apply(at, s->seed, allowed, err))
        return false;
    if (!kube_apply(at, s->seed, denial, err))
        return false;
    return kube_prune(at, s->seed, unwanted_policies, JSON_ARRAY(arena, SPLICE(allowed), ELEMENT(denial)), err);
}

static bool open_namespace(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    if (s->settings->egress && !s->settings->isolation)
        flow_note(at, "the setting egress has no effect without isolation");
    if (!kube_remove(at, s->seed, KUBE_REF(KUBE_NETWORK_POLICY, s->ns, DENY_ALL), err))
        return false;
    return kube_prune(at, s->seed, unwanted_policies, NULL, err);
}

typedef struct {
    const cJSON *api_server; /* the Deployment, or NULL */
    shoot_confinement live;
    bool lacks_denial;
    bool grows;    /* the API server is not yet as confined as it should be */
    bool underway; /* that, or it runs while the denial, which comes last, is not there */
} closing;

static bool read_closing(flow_attempt *at, closing *state, flow_error *err)
{
    const shoot *s = shoot_of(at);
    shoot_confinement wanted = confinement_wanted(s), live;
    cJSON *denial = NULL, *api_server = NULL;
    if ((wanted.isolated && !kube_get(at, s->seed, KUBE_REF(KUBE_NETWORK_POLICY, s->ns, DENY_ALL), &denial, err)) ||
        !kube_get(at, s->seed, apiserver_ref(s), &api_server, err) || !apiserver_read_confinement(at, &live, err))
        return false;
    *state = (closing){api_server, live, wanted.isolated && !denial, .grows = confinement_grows(wanted, live)};
    bool runs = kube_is_available(api_server) && !s->hibernated && !s->restore;
    state->underway = state->grows || (state->lacks_denial && runs);
    return true;
}

static bool deploy_policies(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    closing state;
    if (!s->settings->isolation)
        return open_namespace(at, err);
    if (!read_closing(at, &state, err))
        return false;
    return state.underway && state.lacks_denial ? kube_apply(at, s->seed, trial_policy(flow_arena_of(at), s), err)
                                                : close_namespace(at, err);
}

/* A restore learns only with the backup's keys that the shoot was still open, and by then has closed the namespace. */
static bool reopen_restored(flow_attempt *at, flow_error *err)
{
    closing state;
    return read_closing(at, &state, err) && (!state.grows || state.live.isolated || open_namespace(at, err));
}

static bool check_closing(flow_attempt *at, flow_error *err)
{
    closing state;
    if (!read_closing(at, &state, err))
        return false;
    const cJSON *cutoffs = state.grows ? cutoffs_find(at, state.live, err) : NULL;
    if (!json_first(cutoffs))
        return cutoffs || !state.grows;

    flow_buffer others = {.arena = flow_arena_of(at)};
    JSON_EACH (cutoff, cutoffs) {
        if (shoot_of(at)->forced)
            flow_note(at, "warning: %s", json_text(cutoff));
        else if (cutoff != json_first(cutoffs))
            flow_appendf(&others, "\n%s", json_text(cutoff));
    }
    return shoot_of(at)->forced ||
           flow_fail(err, FLOW_PERMANENT, "the shoot is left open, as %s; --force closes it all the same%s",
               json_text(json_first(cutoffs)), text_or(others.text, ""));
}

/* An old API server still dials directly while it shuts down. */
static bool wait_for_old_api_servers(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    return kube_wait(at, s->seed, kube_fresh(workload_pods(at, ROLE_API_SERVER)), KUBE_UNTIL(kube_pods_settled), err);
}

static bool complete_closing(flow_attempt *at, flow_error *err)
{
    return !shoot_of(at)->settings->isolation || close_namespace(at, err);
}

static const flow_function functions[] = {
    {"DeployNetworkPolicies",
        "Closes the namespace to all that no component needs, or opens it. A running shoot's closing only begins.",
        deploy_policies, .tags = TASK_ON_SHOOT, .defaults = {BRIEF}},
    {"ReopenRestoredNamespace", "Removes the policies again if the backup is of a shoot whose closing was unfinished.",
        reopen_restored, .tags = TASK_ON_SHOOT, .defaults = {BRIEF}},
    {"CheckClosing", "Fails if the tunnel or isolation would cut off a webhook, an API, an issuer or a Node.",
        check_closing, .rerun = true, .tags = TASK_ON_SHOOT, .defaults = {WITHIN_MINUTES(5)}},
    {"WaitUntilOldKubeAPIServersHaveEnded", "Waits until no API server is shutting down.", wait_for_old_api_servers,
        .rerun = true, .tags = TASK_ON_SHOOT, .defaults = {WITHIN_MINUTES(5)}},
    {"CompleteClosing", "Applies the policies that a running shoot's closing has held back.", complete_closing,
        .tags = TASK_ON_SHOOT, .defaults = {WITHIN_MINUTES(5)}},
    {0},
};

static bool is_asked_for(const shoot *s)
{
    return s->settings->isolation || s->settings->egress;
}

static const component_feature features[] = {{FEATURE_ISOLATION, is_asked_for}, {0}};

static bool has_had_isolation(const shoot *s)
{
    return shoot_has_used(s, FEATURE_ISOLATION);
}

static bool is_closing(flow_attempt *at, bool *holds, flow_error *err)
{
    closing state = {0};
    bool known = read_closing(at, &state, err);
    *holds = state.underway;
    return known;
}

static const component_fact facts[] = {
    {"isolation-ever-enabled", "The shoot has isolation, or once had it.", .holds = has_had_isolation},
    {"closing", "The shoot has run, and still lacks the tunnel or isolation that it should have.",
        .observe = is_closing},
    {0},
};

static const component_kind reads[] = {{KUBE_NETWORK_POLICY}, {KUBE_DEPLOYMENT}, {0}};

static const component_right rights[] = {
    {"networking.k8s.io", "networkpolicies", .verbs = TEXTS(VERBS_TO_APPLY, "delete")},
    {0},
};

/* Whether the defaults of a new shoot would close it further. */
static bool has_open_defaults(flow_arena *arena, const shoot *s)
{
    shoot renewed = *s;
    renewed.settings = defaults_apply(arena, s->settings, defaults_renewed(arena, s->settings->defaults));
    return confinement_grows(confinement_wanted(&renewed), confinement_wanted(s));
}

/* An open namespace shows no symptom. */
static bool check(flow_attempt *at, health_report *report, flow_error *err)
{
    closing state;
    if (!read_closing(at, &state, err))
        return false;
    if (!state.api_server)
        return true;
    if (has_open_defaults(report->arena, shoot_of(at)))
        health_add_warning(report, "the shoot is open: its administrators can reach the seed's network; `flowrun "
                                   "reconcile --shoot FILE` with its manifest closes it");
    else if (state.grows)
        health_add_warning(report, "the shoot is still open: a reconcile or a wake-up finishes closing it");
    else if (state.lacks_denial)
        health_add_problem(report, "the namespace is not isolated: the NetworkPolicy " DENY_ALL " is missing");
    return true;
}

const component isolation_component = {
    .functions = functions,
    .facts = facts,
    .features = features,
    .reads = reads,
    .rights = rights,
    .check_in_seed = check,
};
