#include "tasks/components/workers/workers.h"

#include "tasks/base/list.h"
#include "tasks/base/text.h"
#include "tasks/components/workers/access.h"
#include "tasks/components/workers/certificates.h"
#include "tasks/components/workers/forget.h"
#include "tasks/components/workers/marks.h"
#include "tasks/components/workers/nodes.h"
#include "tasks/components/workers/tokens.h"
#include "tasks/components/workers/verification.h"
#include "tasks/credentials/access.h"
#include "tasks/deliver/deliver.h"
#include "tasks/shoot/health.h"
#include "tasks/shoot/notes.h"
#include "tasks/shoot/shoot.h"
#include "tasks/workload/workload.h"

/* A kubelet renews its Lease every 10 seconds, and pauses for up to 7 after a failure. */
#define HEARTBEAT_PATIENCE (20 * FLOW_SECOND)
#define POLL_PERIOD (2 * FLOW_SECOND)
#define ANSWER_PATIENCE (5 * FLOW_SECOND)

/* From each Node's name to its Lease. */
static text_index *read_heartbeats(flow_attempt *at, flow_error *err)
{
    kube_client *client = shoot_client(at, err);
    const cJSON *leases =
        client ? kube_list(at, client, kube_fresh(KUBE_ALL(KUBE_LEASE, "kube-node-lease", NULL)), err) : NULL;
    text_index *by_node = leases ? index_new(flow_arena_of(at)) : NULL;
    JSON_EACH (lease, leases)
        index_set(by_node, kube_name(lease), JSON_TEXT(lease, "spec", "renewTime"));
    return by_node;
}

/* The names of the Nodes whose Leases stand still. Only a renewal counts, as the machines' clocks may be off. */
static cJSON *find_silent(flow_attempt *at, flow_error *err)
{
    cJSON *silent = nodes_names(at, err);
    const text_index *first = silent ? read_heartbeats(at, err) : NULL;
    if (!first)
        return NULL;
    for (flow_time give_up = flow_now() + HEARTBEAT_PATIENCE; json_first(silent) && flow_now() < give_up;) {
        const text_index *latest = flow_sleep(at, POLL_PERIOD, err) ? read_heartbeats(at, err) : NULL;
        if (!latest)
            return NULL;
        const cJSON *candidates = silent;
        silent = JSON_ARRAY(flow_arena_of(at), NOTHING);
        JSON_EACH (name, candidates) {
            const char *renewed = index_get(latest, json_text(name));
            if (!renewed || text_equal(renewed, index_get(first, json_text(name))))
                json_add(flow_arena_of(at), silent, ELEMENT(name));
        }
    }
    return silent;
}

/* A name leads machines to another host, but not to another port. */
static bool follows_by_name(const shoot *s, const shoot_notes *notes)
{
    return shoot_is_dialled_by_name(s) && notes->address &&
           text_equal(strrchr(notes->former_address, ':'), strrchr(notes->address, ':'));
}

/* `*finding` stays NULL unless Nodes are left at the former address. */
static bool find_left_behind(flow_attempt *at, const shoot_notes *notes, const char **finding, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const shoot *s = shoot_of(at);
    const cJSON *silent = find_silent(at, err);
    if (!json_first(silent))
        return silent != NULL;
    const char *by_name = flow_format(arena,
        "they follow once api.%s resolves to the new one for them; if they joined before domains.resolve was set, ",
        s->spec->internal_domain);
    *finding = flow_format(arena,
        "the address has changed from %s to %s, and these Nodes still use the old one: %s; %srun `install` from "
        "`flowrun join --dir` on each, or delete those that are gone",
        notes->former_address, notes->address, list_abridged(arena, silent), follows_by_name(s, notes) ? by_name : "");
    return true;
}

/* A task. After a change of the address, it fails until every Node has been heard at the new one. */
static bool move_confirm(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    const char *finding = NULL;
    shoot_notes notes;
    if (!SHOOT_NOTE(at, no_nodes, false, err) || !shoot_notes_read(at, &notes, err))
        return false;
    if (!notes.former_address)
        return true;

    /* Until the old API servers end, kubelets go on using the connections that they made at the old address. */
    if (!kube_wait(at, s->seed, kube_fresh(workload_pods(at, ROLE_API_SERVER)), KUBE_UNTIL(kube_pods_settled), err))
        return false;
    flow_waiting(at, "listening for the Nodes that had the address %s", notes.former_address);
    if (!find_left_behind(at, &notes, &finding, err))
        return false;
    if (!finding)
        return SHOOT_NOTE(at, former_address, NULL, err);
    /* No machine can move before a restore has brought the shoot back. */
    if (!s->forced && !s->restore)
        return flow_fail(err, follows_by_name(s, &notes) ? FLOW_TRANSIENT : FLOW_PERMANENT, "%s", finding);
    flow_note(at, "warning: %s", finding);
    return true;
}

/* For `status`: names the Nodes that are left at the former address. */
static bool move_check(flow_attempt *at, health_report *report, flow_error *err)
{
    const char *finding = NULL;
    shoot_notes notes;
    if (!shoot_notes_read(at, &notes, err) || (notes.former_address && !find_left_behind(at, &notes, &finding, err)))
        return false;
    if (finding)
        health_add_problem(report, "%s", finding);
    return true;
}

/* A task for a shoot that is going to sleep, and cannot be asked then: notes what the guards need to know. */
static bool move_record_nodes(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    cJSON *api_server = NULL;
    if (!kube_get(at, s->seed, apiserver_ref(s), &api_server, err))
        return false;
    if (!JSON_INTEGER(api_server, "spec", "replicas") || !kube_is_available(api_server))
        return true;

    /* A shoot that does not answer goes to sleep all the same, and counts as one with Nodes. */
    flow_attempt *brief = flow_attempt_within(at, flow_arena_of(at), ANSWER_PATIENCE);
    flow_error ignored;
    bool any = true;
    shoot_notes notes = {.no_nodes = nodes_any(brief, &any, &ignored) && !any};
    oldest_kubelet oldest;
    if (any && nodes_find_oldest(brief, &oldest, &ignored) && oldest.node)
        notes.oldest_kubelet = version_text(flow_arena_of(at), oldest.release);
    return shoot_notes_write(at, &notes, NOTES(NOTE(no_nodes), NOTE(oldest_kubelet)), err);
}

static bool deploy_access(flow_attempt *at, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const cJSON *objects = access_objects(arena, shoot_of(at));
    cJSON *bundles = JSON_ARRAY(arena, NOTHING);
    json_append(
        arena, bundles, NULL, deliver_bundle(arena, "shoot-core-worker-access", "worker-access", NULL, objects));
    return deliver(at, bundles, err);
}

static const flow_function functions[] = {
    {.name = "DeployWorkerAccess",
        .help =
            "Lets machines join with a bootstrap token and renew their certificates, and the API server reach them.",
        .run = deploy_access,
        .tags = TASK_ON_SHOOT,
        .defaults = {BRIEF}},
    {.name = "ApproveKubeletCertificates",
        .help = "Approves kubelets' requests for serving certificates, and those of machines with a lasting token.",
        .run = certificates_approve_task,
        .rerun = true,
        .tags = TASK_LOOKS_AFTER,
        .defaults = {WITHIN_MINUTES(5)}},
    {.name = "ApplyPoolsToNodes",
        .help = "Gives each Node its pool's labels and taints, and removes those that the pool has dropped.",
        .run = marks_reconcile,
        .tags = TASK_ON_SHOOT,
        .defaults = {WITHIN_MINUTES(5)}},
    {.name = "ForgetUnreachableNodes",
        .help = "Deletes the Nodes that have been unreachable for forgetNodesAfter, unless most are unreachable.",
        .run = forget_nodes,
        .tags = TASK_LOOKS_AFTER,
        .defaults = {WITHIN_MINUTES(5)}},
    {.name = "StartVerifyingKubelets",
        .help = "If every Node has a serving certificate, restarts the API server so that it verifies them.",
        .run = verification_start,
        .tags = TASK_ON_SHOOT,
        .defaults = {WITHIN_MINUTES(15)}},
    {.name = "CheckNodesHaveAddress",
        .help = "After a change of the shoot's address, fails while a Node still uses the old one.",
        .run = move_confirm,
        .rerun = true,
        .tags = TASK_LOOKS_AFTER | TASK_CHECKED,
        .defaults = {.timeout = 5 * FLOW_MINUTE, .retries = 5}},
    {.name = "RecordNodes",
        .help = "Notes on the namespace whether a shoot goes to sleep with Nodes, and their oldest kubelet.",
        .run = move_record_nodes,
        .tags = TASK_ON_SHOOT,
        .defaults = {WITHIN_MINUTES(5)}},
    {.name = "ReleaseManagedResources",
        .help = "Deletes the shoot's ManagedResources without waiting for a resource manager.",
        .run = deliver_release,
        .tags = TASK_ON_SHOOT,
        .defaults = {WITHIN_MINUTES(10)}},
    {0},
};

static bool is_workerless(const shoot *s)
{
    return s->spec->workerless;
}

static bool manages_pools(const shoot *s)
{
    return !s->spec->workerless && s->settings->manages_pools;
}

static const component_fact facts[] = {
    {"workerless", "The Shoot has no worker pool.", .holds = is_workerless},
    {"pools-managed",
        "The Shoot has worker pools, and was last given its manifest or settings by release 0.3.0 or later.",
        .holds = manages_pools},
    {"kubelets-unverified", "The API server is to verify kubelets once every Node has a serving certificate.",
        .observe = verification_is_pending},
    {0},
};

static bool uses_managed_resources(const shoot *s)
{
    return s->settings->delivery == DELIVERY_MANAGED_RESOURCE;
}

static bool uses_direct_delivery(const shoot *s)
{
    return s->settings->delivery == DELIVERY_DIRECT;
}

static const component_feature features[] = {
    {FEATURE_MANAGED_RESOURCES, uses_managed_resources},
    {FEATURE_DIRECT_DELIVERY, uses_direct_delivery},
    {0},
};

static const component_right rights[] = {
    {"resources.gardener.cloud", "managedresources", .verbs = TEXTS(VERBS_TO_APPLY, "delete")},
    {"", "secrets", .verbs = TEXTS(VERBS_TO_APPLY, "delete")},
    {0},
};

static bool check_machines(flow_attempt *at, health_report *report, flow_error *err)
{
    if (!move_check(at, report, err))
        return false;
    return shoot_of(at)->spec->workerless ||
           (nodes_check(at, report, err) && certificates_check(at, report, err) &&
               verification_check(at, report, err) && join_tokens_check(at, report, err));
}

const component workers_component = {
    .functions = functions,
    .facts = facts,
    .features = features,
    .rights = rights,
    .check_in_seed = deliver_check,
    .check_in_shoot = check_machines,
};
