#include "tasks/components/addons/addons.h"

#include "flow/lending.h"
#include "flow/task.h"
#include "tasks/base/text.h"
#include "tasks/components/addons/builtin.h"
#include "tasks/components/addons/bundle.h"
#include "tasks/components/addons/claims.h"
#include "tasks/components/workers/nodes.h"
#include "tasks/credentials/access.h"
#include "tasks/deliver/deliver.h"
#include "tasks/shoot/health.h"

#define ADDON_TIMEOUT_PARAMETER "addon-timeout"

/* DeployAddons removes and delivers add-ons, one after another. A graph cannot have a task for each, as the settings
 * differ from shoot to shoot. So each add-on gets an attempt of its own here, and a failure holds up only those that
 * depend on it. */
typedef struct {
    flow_attempt *at;
    const cJSON *entries; /* the selected ones, in order */
    addon_claims *claims;
    cJSON *failed;      /* an array of the names of those that failed, or are held up by one that did */
    cJSON *deferred;    /* likewise for those that cannot arrive before the first worker does */
    flow_buffer causes; /* the first line of each failure */
    const char *detail; /* the further lines of the first one */
    bool any_transient, any_timed_out;
} progress;

typedef bool addon_step(flow_attempt *at, const progress *p, const cJSON *entry, flow_error *err);

static cJSON *own_bundle(flow_arena *arena, const cJSON *entry)
{
    return JSON_ARRAY(arena, TEXT(addon_bundle_name(arena, JSON_TEXT(entry, "name"))));
}

static bool remove_addon(flow_attempt *at, const progress *p, const cJSON *entry, flow_error *err)
{
    const cJSON *bundles = own_bundle(flow_arena_of(at), entry);
    return addon_give_up(at, p->claims, json_text(json_first(bundles)), err) && deliver_remove(at, bundles, err) &&
           deliver_wait_removed(at, bundles, err);
}

/* Only an add-on that is new or has changed waits. Otherwise one dead Node, whose pods are not ready, would hold up
 * every run. */
static bool await_predecessors(flow_attempt *at, const progress *p, const cJSON *entry, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    cJSON *bundles = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (name, JSON_AT(entry, "after")) {
        const cJSON *earlier = json_find(p->entries, "name", json_text(name));
        if (earlier && !JSON_TRUE(earlier, "remove"))
            json_add(arena, bundles, SPLICE(own_bundle(arena, earlier)));
    }
    if (!json_first(bundles))
        return true;

    const char *revision = flow_format(arena, ADDON_REVISION_LABEL "=%s", addon_revision(arena, entry));
    const cJSON *current = deliver_names(at, revision, err);
    bool have_nodes = false;
    if (!current || (!json_first(current) && !nodes_any(at, &have_nodes, err)))
        return false;
    if (!have_nodes)
        return true;

    flow_lend_slot(at); /* at once, as the add-on's files are not loaded yet */
    JSON_EACH (bundle, bundles)
        if (!deliver_wait(at, JSON_ARRAY(arena, ELEMENT(bundle)), err))
            return flow_wrap(err, "wait for %s", addon_of_bundle(json_text(bundle)));
    return true;
}

static bool deliver_addon(flow_attempt *at, const progress *p, const cJSON *entry, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const char *rival = NULL;
    if (!addon_find_rival(at, entry, &rival, err) || rival)
        return rival != NULL;
    cJSON *bundle = addon_bundle(at, entry, err);
    flow_arena *scratch = flow_arena_new();
    bool claimed = bundle && addon_claim(flow_attempt_within(at, scratch, FLOW_NEVER), p->claims, bundle, err);
    flow_arena_free(scratch);
    if (!claimed)
        return false;
    cJSON *bundles = JSON_ARRAY(arena, NOTHING);
    json_append(arena, bundles, NULL, bundle);
    return deliver(at, bundles, err);
}

/* A webhook's pod cannot run before a Node has joined. Only the wording tells that a call to one has failed: the API
 * server answers with its general InternalError, whose cause has neither a reason nor a field. */
static bool lacks_only_workers(flow_attempt *at, const flow_error *failure)
{
    bool have_nodes = true;
    flow_error unknown;
    return strstr(failure->message, "failed calling webhook") && nodes_any(at, &have_nodes, &unknown) && !have_nodes;
}

static void note_failure(progress *p, const char *name, const flow_error *failure, bool timed_out)
{
    flow_arena *arena = flow_arena_of(p->at);
    int line = (int)strcspn(failure->message, "\n");
    if (!JSON_TRUE(json_find(p->entries, "name", name), "remove") && lacks_only_workers(p->at, failure)) {
        flow_note(p->at, "add-on %s has to wait for the first worker: %.*s", name, line, failure->message);
        json_add(arena, p->deferred, TEXT(name));
        return;
    }
    json_add(arena, p->failed, TEXT(name));
    flow_appendf(&p->causes, "%sadd-on %s: %.*s", p->causes.size ? "; " : "", name, line, failure->message);
    p->detail = text_or(p->detail, flow_format(arena, "%s", failure->message + line));
    p->any_transient |= failure->kind == FLOW_TRANSIENT;
    p->any_timed_out |= timed_out;
}

/* A slot that the last step lent comes back first, so that the wait for it is not charged to this one. */
static bool run_step(progress *p, addon_step *step, const cJSON *entry)
{
    flow_error failure;
    if (!flow_reclaim_slot(p->at, &failure))
        return false;
    flow_arena *arena = flow_arena_new();
    flow_attempt *at = flow_attempt_within(p->at, arena, flow_param_duration(p->at, ADDON_TIMEOUT_PARAMETER));
    bool done = step(at, p, entry, &failure);
    if (!done)
        note_failure(p, JSON_TEXT(entry, "name"), &failure, flow_now() >= flow_deadline(at));
    flow_arena_free(arena);
    return done;
}

/* Last first, so that an operator outlives the objects whose finalizers it has to clear. */
static void remove_all(progress *p, const cJSON *delivered)
{
    flow_arena *arena = flow_arena_of(p->at);
    for (size_t i = json_count(p->entries); i-- > 0;) {
        const cJSON *entry = cJSON_GetArrayItem(p->entries, (int)i);
        const char *name = JSON_TEXT(entry, "name"), *blocker = NULL;
        if (!JSON_TRUE(entry, "remove") || !json_contains(delivered, addon_bundle_name(arena, name)))
            continue;
        JSON_EACH (failed, p->failed)
            if (json_contains(JSON_AT(json_find(p->entries, "name", json_text(failed)), "after"), name))
                blocker = json_text(failed);
        if (blocker) {
            flow_note(p->at, "add-on %s is not removed before %s is", name, blocker);
            json_add(arena, p->failed, TEXT(name));
        } else {
            run_step(p, remove_addon, entry);
        }
    }
}

static const char *first_among(const cJSON *names, const cJSON *list)
{
    JSON_EACH (name, names)
        if (json_contains(list, json_text(name)))
            return json_text(name);
    return NULL;
}

static void deliver_all(progress *p)
{
    flow_arena *arena = flow_arena_of(p->at);
    flow_error ended;
    JSON_EACH (entry, p->entries) {
        if (JSON_TRUE(entry, "remove") || !flow_alive(p->at, &ended))
            continue;
        const char *name = JSON_TEXT(entry, "name");
        const char *failed = first_among(JSON_AT(entry, "after"), p->failed);
        const char *blocker = text_or(failed, first_among(JSON_AT(entry, "after"), p->deferred));
        if (blocker) {
            flow_note(p->at, "add-on %s is held up by %s", name, blocker);
            json_add(arena, failed ? p->failed : p->deferred, TEXT(name));
        } else if (run_step(p, await_predecessors, entry)) {
            run_step(p, deliver_addon, entry);
        }
    }
}

/* An add-on that the shoot has but should not have stays, so that one slip cannot uninstall a pod network. */
static void name_unselected(flow_attempt *at, const addon_claims *claims, const cJSON *delivered)
{
    const cJSON *entries = claims->entries;
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    JSON_EACH (bundle, delivered) {
        const char *name = addon_of_bundle(json_text(bundle));
        if (!json_find(entries, "name", name) && !json_contains(claims->renamed, json_text(bundle)))
            flow_note(at, "add-on %s stays as it is, although %s; an entry with remove: true removes it", name,
                addon_why_not_selected(s, name));
    }
    /* A selector that does not match is what the user asked for, and needs no mention. */
    JSON_EACH (entry, s->settings->addons) {
        const char *name = JSON_TEXT(entry, "name");
        bool surprising = !JSON_AT(entry, "selector") || !s->spec->labels;
        if (surprising && entry == json_find(s->settings->addons, "name", name) && !json_find(entries, "name", name) &&
            !json_contains(delivered, addon_bundle_name(arena, name)))
            flow_note(at, "add-on %s is left out: %s", name, addon_why_not_selected(s, name));
    }
}

/* The task function DeployAddons. */
static bool addons_deploy(flow_attempt *at, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const cJSON *delivered = deliver_names(at, ADDON_BUNDLES, err);
    if (!delivered)
        return false;
    addon_claims claims = {arena, .entries = addons_selected(arena, shoot_of(at)), JSON_ARRAY(arena, NOTHING)};
    progress p = {at, claims.entries, &claims, JSON_ARRAY(arena, NOTHING), JSON_ARRAY(arena, NOTHING),
        .causes = {.arena = arena}};
    flow_allow_lending(at);
    remove_all(&p, delivered); /* first, as a successor may need a removed add-on's addresses and ports */
    deliver_all(&p);
    name_unselected(at, &claims, delivered);

    if (!flow_alive(at, err) && (err->kind == FLOW_CANCELLED || !p.causes.size))
        return false;
    /* Another attempt may mend a transient failure, but after a timeout it would spend all that time again. */
    flow_error_kind kind = p.any_transient && !p.any_timed_out ? FLOW_TRANSIENT : FLOW_PERMANENT;
    return !p.causes.size || flow_fail(err, kind, "%s%s", p.causes.text, p.detail);
}

static bool wait_until_ready(flow_attempt *at, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    cJSON *bundles = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (entry, addons_selected(arena, shoot_of(at))) {
        const char *rival = NULL;
        if (!addon_find_rival(at, entry, &rival, err))
            return false;
        if (!JSON_TRUE(entry, "remove") && !rival)
            json_add(arena, bundles, TEXT(addon_bundle_name(arena, JSON_TEXT(entry, "name"))));
    }
    bool have_nodes = false;
    return nodes_any(at, &have_nodes, err) && (!have_nodes || deliver_wait(at, bundles, err));
}

static const flow_param deploy_params[] = {
    {.name = ADDON_TIMEOUT_PARAMETER,
        .help = "The limit for one add-on, and again for its wait for those before it",
        .type = FLOW_PARAM_DURATION,
        .fallback = "5m"},
    {0},
};

static const flow_function functions[] = {
    /* Each add-on has a timeout of its own. Large ones take much memory, so few shoots work on them at once. */
    {.name = "DeployAddons",
        .help = "Delivers the add-ons of the settings in their order, and removes those with remove: true.",
        .run = addons_deploy,
        .params = deploy_params,
        .tags = TASK_ON_SHOOT | TASK_DEPLOYS_ADDONS,
        .defaults = {.retries = 5, .limit = 3}},
    {.name = "WaitUntilAddonsAreReady",
        .help = "Waits until the add-ons' workloads have rolled out, if the shoot has a Node.",
        .run = wait_until_ready,
        .rerun = true,
        .tags = TASK_ON_SHOOT,
        .defaults = {WITHIN_MINUTES(5)}},
    {0},
};

static bool wants_addons(const shoot *s)
{
    return s->settings->addons || (JSON_TRUE(s->settings->defaults, "addons") && !s->spec->workerless);
}

static bool has_had_addons(const shoot *s)
{
    return shoot_has_used(s, FEATURE_ADDONS);
}

static const component_feature features[] = {{FEATURE_ADDONS, wants_addons}, {0}};

static const component_fact facts[] = {
    {"addons-ever-enabled", "The shoot gets add-ons, by default or from the settings, or once did.",
        .holds = has_had_addons},
    {0},
};

static bool has_workload(const cJSON *bundle)
{
    JSON_EACH (entry, JSON_AT(bundle, "objects"))
        if (kube_is_workload(entry) || kube_is(entry, KUBE_JOB))
            return true;
    return false;
}

/* `problems` is an array, or NULL. */
static cJSON *add_row(health_report *report, cJSON *rows, const char *name, const char *state, const cJSON *problems)
{
    const char *first = json_text(json_first(problems));
    cJSON *row =
        JSON(report->arena, STR("name", name), STR("state", state), BOOL("healthy", !first), STR("problem", first));
    json_append(report->arena, rows, NULL, row);
    JSON_EACH (problem, problems)
        health_add_problem(report, "add-on %s: %s", name, json_text(problem));
    return row;
}

static const cJSON *problems_of(flow_arena *arena, const cJSON *bundle, bool have_nodes)
{
    return JSON_ARRAY(arena, SPLICE(JSON_AT(bundle, "failed")), SPLICE(have_nodes ? JSON_AT(bundle, "unready") : NULL));
}

/* `bundle` is an item of deliver_health, or NULL. */
static void add_selected(health_report *report, cJSON *rows, const cJSON *entry, const cJSON *bundle, bool have_nodes)
{
    flow_arena *arena = report->arena;
    const char *name = JSON_TEXT(entry, "name");
    const char *revision = JSON_TEXT(bundle, "labels", ADDON_REVISION_LABEL);
    if (JSON_TRUE(entry, "remove")) {
        if (bundle)
            add_row(report, rows, name, "pending", JSON_ARRAY(arena, TEXT("it is not removed yet")));
    } else if (!text_equal(revision, addon_revision(arena, entry))) {
        add_row(report, rows, name, "pending",
            JSON_ARRAY(arena, TEXT(bundle ? "its change is not delivered yet" : "it is not delivered yet")));
    } else {
        const char *waiting = have_nodes ? "unready" : "no workers";
        const char *state = JSON_AT(bundle, "failed") ? "failed" : JSON_AT(bundle, "unready") ? waiting : "ready";
        cJSON *row = add_row(report, rows, name, state, problems_of(arena, bundle, have_nodes));
        json_add(arena, row, WHEN(!have_nodes && has_workload(bundle), BOOL("idle", true)));
    }
}

static bool check_addons(flow_attempt *at, health_report *report, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = report->arena;
    if (!has_had_addons(s))
        return true;
    bool have_nodes = false;
    const cJSON *bundles = deliver_health(at, ADDON_BUNDLES, err);
    if (!bundles || !nodes_any(at, &have_nodes, err))
        return false;

    JSON_EACH (bundle, bundles)
        if (!nodes_excuse_bundle(at, report, bundle, err))
            return false;

    const cJSON *entries = addons_selected(arena, s);
    cJSON *rows = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (entry, entries) {
        const cJSON *bundle = json_find(bundles, "name", addon_bundle_name(arena, JSON_TEXT(entry, "name")));
        const char *rival = NULL;
        if (!addon_find_rival(at, entry, &rival, err))
            return false;
        if (rival)
            add_row(report, rows, JSON_TEXT(entry, "name"), flow_format(arena, "yields to %s", rival), NULL);
        else
            add_selected(report, rows, entry, bundle, have_nodes);
    }
    JSON_EACH (bundle, bundles) {
        const char *name = addon_of_bundle(JSON_TEXT(bundle, "name"));
        if (!json_find(entries, "name", name))
            add_row(report, rows, name, "not selected", problems_of(arena, bundle, have_nodes));
    }
    json_add(arena, report->details, NODE("addons", rows));
    return true;
}

static bool check_webhook_configuration(
    flow_attempt *at, kube_client *client, const cJSON *configuration, health_report *report, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    JSON_EACH (webhook, JSON_AT(configuration, "webhooks")) {
        const cJSON *target = JSON_AT(webhook, "clientConfig", "service");
        if (!target || !json_first(JSON_AT(webhook, "rules")) ||
            text_equal(JSON_TEXT(webhook, "failurePolicy"), "Ignore"))
            continue;
        kube_ref ref = KUBE_REF(KUBE_SERVICE, JSON_TEXT(target, "namespace"), JSON_TEXT(target, "name"));
        cJSON *service = NULL;
        if (!kube_get(at, client, ref, &service, err))
            return false;
        if (!service) {
            health_add_problem(report,
                "%s refuses writes, as its %s does not exist; bring that back, or delete the configuration",
                kube_describe(arena, kube_ref_of(configuration)), kube_describe(arena, ref));
            break;
        }
    }
    return true;
}

/* Controllers often register their webhooks themselves, so these can outlive the add-on that served them. Adds a
 * problem for each configuration with a webhook that fails closed, and whose Service is missing. */
static bool check_webhooks(flow_attempt *at, health_report *report, flow_error *err)
{
    kube_client *client = shoot_client(at, err);
    for (const char *const *kind = TEXTS("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"); *kind;
         kind++) {
        kube_ref all = {"admissionregistration.k8s.io/v1", .kind = *kind};
        const cJSON *configurations = client ? kube_list(at, client, all, err) : NULL;
        if (!configurations)
            return false;
        JSON_EACH (configuration, configurations)
            if (!check_webhook_configuration(at, client, configuration, report, err))
                return false;
    }
    return true;
}

static bool check(flow_attempt *at, health_report *report, flow_error *err)
{
    return check_addons(at, report, err) && check_webhooks(at, report, err);
}

static const default_image *const images[] = {&coredns_image, &flannel_image, &flannel_plugin_image, NULL};

/* For the Secrets that hold the add-ons' files. */
static const component_right rights[] = {
    {"", "secrets", TEXTS("get", "list", "create", "delete"), .state_namespace_only = true},
    {0},
};

const component addons_component = {.functions = functions,
    .images = images,
    .facts = facts,
    .features = features,
    .rights = rights,
    .check_in_shoot = check};
