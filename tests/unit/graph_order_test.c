/* What must hold of the built-in graphs. The engine runs them here with functions that do nothing, or fail on request.
 */
#include "flow/run.h"
#include "tasks/base/list.h"
#include "tasks/base/text.h"
#include "tasks/tasks.h"
#include "tests/unit/fixtures.h"

typedef enum {
    NEEDS,    /* the task waits for the other, and does not run if that fails */
    OUTLASTS, /* it waits for the other, and runs even if that fails */
    IGNORES,  /* it does not wait for the other */
} relation;

/* Both sides are comma lists of tasks. A rule holds for every pair, under all facts with which both tasks run. */
typedef struct {
    const char *tasks;
    relation relation;
    const char *others;
} rule;

#define ETCD_UPKEEP "etcd-upkeep.space,etcd-upkeep.lost-members,etcd-upkeep.new-members"
#define FOR_WORKERS "kube-proxy,in-cluster.endpoints,in-cluster.worker-access,in-cluster.tunnel"

static const rule stopping[] = {
    {"stop.apiserver", NEEDS, "stop.controllers,stop.record-nodes"},
    {"stop.backup.start-etcd,stop.backup.take,stop.backup.stop-etcd,stop.etcd,stop.address", NEEDS, "stop.apiserver"},
    /* A failed backup does not keep a shoot awake. */
    {"stop.etcd", OUTLASTS, "stop.backup.start-etcd,stop.backup.take"},
    {"stop.etcd", IGNORES, "stop.backup.retention"},
    {0},
};

static const rule reconciling[] = {
    {"apiserver.deploy", NEEDS, "apiserver.was-asleep"},
    /* No change restarts a pod on its way out, and a failed backup holds up none. */
    {"namespace", NEEDS, "stop.apiserver,stop.etcd,stop.address-gone"},
    {"namespace", OUTLASTS, "stop.backup.take"},
    {"stop.leases", NEEDS, "stop.controllers"},
    {"stop.apiserver", NEEDS, "stop.leases"},

    /* An API server that slept starts beside etcd. */
    {"apiserver.head-start", NEEDS, "certificates,etcd,etcd-ready.begun,address.ready"},
    {"apiserver.deploy", NEEDS, "apiserver.head-start"},
    {"apiserver.head-start", IGNORES, "etcd-ready.quorum"},

    /* A load balancer is slow, so it is asked for early. */
    {"address.service", IGNORES, "safeguards.network-policies,certificates"},

    /* No upgrade starts without its backup. */
    {"certificates,etcd", NEEDS, "safeguards.upgrade-backup"},
    {"safeguards.start-old-etcd,safeguards.upgrade-backup,etcd", NEEDS, "safeguards.etcd-image"},
    {"safeguards.stop-old-etcd", OUTLASTS, "safeguards.start-old-etcd,safeguards.upgrade-backup"},
    {"apiserver.deploy", NEEDS, "apiserver.upgrade-backup"},
    {"controllers.manager", IGNORES, "apiserver.still-asleep"},
    {"apiserver.still-asleep", OUTLASTS, "apiserver.deploy"},

    /* A full etcd is cured whatever has failed. Members change only in an etcd that serves and is not defragmenting. */
    {"etcd-upkeep.space", OUTLASTS, "safeguards.upgrade-backup,etcd,etcd-ready.quorum,apiserver.upgrade-backup"},
    {"etcd-upkeep.lost-members", NEEDS, "etcd-ready.quorum,etcd-upkeep.space"},
    {"etcd-upkeep.lost-members", OUTLASTS, "apiserver.upgrade-backup"},
    {"etcd-upkeep.new-members", NEEDS, "etcd-upkeep.lost-members"},

    /* The changes are stored whatever has failed, and before etcd drops them. The control plane does not wait. */
    {"etcd-upkeep.changes", OUTLASTS, "etcd,etcd-ready.quorum,apiserver.upgrade-backup"},
    {"etcd-upkeep.space", NEEDS, "etcd-upkeep.changes"},
    {"rotation.keys.rewrite,backup.take", OUTLASTS, "etcd-upkeep.changes"},
    {"apiserver.deploy,controllers.manager-ready,addons", IGNORES, "etcd-upkeep.changes"},

    /* The scheduled backup holds a finished rotation, and does not depend on the rest. */
    {"backup.take", OUTLASTS,
        "etcd,apiserver-ready," ETCD_UPKEEP ",rotation.keys.delete,rotation.delete-cas,control-plane"},
    {"backup.take", IGNORES, "addons,etcd-upkeep.members-ready"},
    {"backup.retention", NEEDS, "backup.take"},

    /* A machine that is gone frees its address first. No two tasks deploy the API server at once. */
    {"in-cluster.nodes.certificates", OUTLASTS, "in-cluster.nodes.forget"},
    {"in-cluster.closing.apiserver,rotation.keys.start,wrap-up.unused-configuration", NEEDS, "in-cluster.verification"},
    {"rotation.cas.sign-servers", NEEDS, "in-cluster.nodes.certificates"},

    /* An add-on may be what the tunnel's agents need to connect. */
    {"addons", IGNORES, "in-cluster.closing.check"},
    {"in-cluster.closing.check", NEEDS, "in-cluster.tunnel"},
    {"in-cluster.closing.apiserver", NEEDS, "in-cluster.closing.check,in-cluster.closing.agents"},
    {"in-cluster.closing.policies", NEEDS, "in-cluster.closing.old-apiservers-gone,in-cluster.closing.tunnel"},
    {"rotation.keys.start,wrap-up.unused-configuration,control-plane", NEEDS, "in-cluster.closing.policies"},
    {0},
};

static const rule starting[] = {
    {"certificates,address.service", NEEDS, "namespace"},
    {"etcd", NEEDS, "certificates"},
    {"apiserver.deploy", NEEDS, "certificates,etcd,etcd-ready.quorum,etcd-ready.stuck-pods,address.sni,address.ready"},
    {"apiserver-ready,controllers.manager,controllers.scheduler", NEEDS, "apiserver.deploy"},
    {"shoot-reachable,controllers.manager,controllers.scheduler", NEEDS, "apiserver-ready"},
    {FOR_WORKERS ",in-cluster.kubeconfigs,in-cluster.no-kube-proxy,in-cluster.no-tunnel", NEEDS, "shoot-reachable"},
    {"in-cluster.exposure", NEEDS, "in-cluster.tunnel"},
    {"in-cluster.stale-proxies", NEEDS, "kube-proxy"},
    {"addons", NEEDS, FOR_WORKERS ",controllers.manager-ready"},
    {"control-plane", NEEDS,
        FOR_WORKERS ",in-cluster.exposure,in-cluster.stale-proxies-gone,in-cluster.no-kube-proxy-gone,"
                    "controllers.scheduler-ready,wrap-up.leaders,wrap-up.unused-configuration"},

    {"controllers.hand-over", NEEDS, "controllers.manager-ready,controllers.scheduler-ready"},

    /* What runs side by side on the way to a working shoot. */
    {"controllers.manager,controllers.scheduler", IGNORES, "controllers.old-leases"},
    {"etcd,etcd-ready.quorum", IGNORES, "address.service"},
    {"etcd-ready.stuck-pods", IGNORES, "etcd-ready.quorum"},
    {"controllers.manager,controllers.scheduler", IGNORES, "shoot-reachable"},
    {FOR_WORKERS, IGNORES, FOR_WORKERS ",controllers.manager"},
    {"addons", IGNORES, "controllers.scheduler,in-cluster.stale-proxies,in-cluster.exposure,rotation.keys.start"},
    /* A user who was revoked during sleep has rights until this has run. */
    {"in-cluster.kubeconfigs", IGNORES, FOR_WORKERS ",controllers.manager"},

    /* A shoot that has lost a member still wakes, and its control plane is complete without workers and add-ons. */
    {"apiserver.deploy,controllers.manager-ready,in-cluster.exposure,addons", IGNORES, ETCD_UPKEEP},
    {"control-plane", OUTLASTS, ETCD_UPKEEP},
    {"control-plane", IGNORES, "etcd-upkeep.members-ready,addons,wrap-up.nodes,wrap-up.monitoring-credential"},
    {"wrap-up.nodes", NEEDS, "in-cluster.exposure,wrap-up.leaders"},

    /* Rotations compact and restart etcd, so they come after its upkeep, and before all that follows the pods. */
    {"rotation.keys.rewrite,rotation.cas.up-to-date.etcd,rotation.restored-objects", OUTLASTS, ETCD_UPKEEP},
    {"rotation.keys.start", NEEDS, "shoot-reachable,controllers.manager-ready"},
    {"rotation.keys.delete", IGNORES, "kube-proxy,in-cluster.endpoints,in-cluster.exposure"},
    {"rotation.cas.start", NEEDS, "kube-proxy,in-cluster.tunnel,controllers.scheduler-ready"},
    {"rotation.cas.kube-proxy", NEEDS, "in-cluster.stale-proxies-gone"},
    {"wrap-up.monitoring-credential", NEEDS, "certificates,rotation.delete-cas"},
    {"wrap-up.leaders,wrap-up.unused-configuration,control-plane", NEEDS,
        "rotation.keys.delete,rotation.cas.prepared,rotation.delete-cas,rotation.old-kubeconfigs,"
        "rotation.restored-keys,in-cluster.kubeconfigs"},
    {0},
};

static const rule rotating[] = {
    {"cas.up-to-date.etcd,restored-objects", NEEDS, "keys.delete"},
    {"without-retired-cas", NEEDS, "cas.completed,cas.kube-proxy,cas.tunnel"},
    {"delete-cas", NEEDS, "without-retired-cas"},
    {"old-kubeconfigs,restored-objects", NEEDS, "delete-cas"},
    {"restored-keys", NEEDS, "restored-objects"},
    {0},
};

/* In both rotations, a step is stored only once every pod runs with the one before. */
static const rule rotating_keys[] = {
    {"reading,apiserver", NEEDS, "start"},
    {"encryption-key", NEEDS, "reading"},
    {"writing", NEEDS, "encryption-key"},
    {"rewrite", NEEDS, "writing"},
    {"apiserver,retire", NEEDS, "rewrite"},
    {"controller-manager", NEEDS, "apiserver"},
    {"service-account-key", NEEDS, "controller-manager"},
    {"retire", NEEDS, "service-account-key"},
    {"without-old-keys", NEEDS, "retire"},
    {"delete", NEEDS, "without-old-keys"},
    {0},
};

#define EVERY_POD(step) step ".etcd," step ".apiserver," step ".controller-manager," step ".scheduler"

static const rule rotating_cas[] = {
    {"start,sign-servers", NEEDS, EVERY_POD("up-to-date")},
    {"trusting-new.etcd", NEEDS, "start"},
    {"sign-clients", NEEDS, EVERY_POD("trusting-new")},
    {"signing-clients.etcd", NEEDS, "sign-clients"},
    {"prepared", NEEDS, EVERY_POD("signing-clients")},
    {"addons,kube-proxy,tunnel", NEEDS, "prepared"},
    {"sign-servers", NEEDS, "addons"},
    {"signing-servers.etcd", NEEDS, "sign-servers"},
    {"distrust-old", NEEDS, EVERY_POD("signing-servers")},
    {"distrusting-old.etcd", NEEDS, "distrust-old"},
    {"completed", NEEDS, EVERY_POD("distrusting-old")},
    {"kube-proxy,tunnel", NEEDS, "completed"},
    {0},
};

static const rule rolling_out[] = {
    {"apiserver", NEEDS, "etcd"},
    {"controller-manager,scheduler", NEEDS, "apiserver"},
    {0},
};

static const rule backing_up[] = {
    {"take", NEEDS, "start-etcd"},
    {"stop-etcd", OUTLASTS, "start-etcd,take"},
    {"retention", NEEDS, "take"},
    {0},
};

static const rule restoring[] = {
    /* Nothing stops before the checks and a backup, and no data is replaced before a last backup. */
    {"check-pods-gone", OUTLASTS, "check"},
    {"begin", NEEDS, "check,check-pods-gone,first-backup"},
    {"stop-serving.controllers", NEEDS, "begin"},
    {"last-backup", NEEDS, "stop-serving.apiserver"},
    {"stop-etcd", NEEDS, "stop-serving.apiserver,last-backup"},
    {"namespace,restore-pods", NEEDS, "stop-etcd"},
    {"saved-keys", NEEDS, "restore-pods,snapshot,new-data"},
    {"replace-data,address.service", NEEDS, "saved-keys"},
    {"certificates,etcd,still-open", NEEDS, "replace-data,restore-pods-gone"},
    {"start-etcd", NEEDS, "etcd"},
    {"alarms", NEEDS, "etcd-ready.quorum,start-etcd"},
    {"etcd-upkeep.space", OUTLASTS, "alarms"},
    {"bootstrap-tokens", NEEDS, "changes"},
    {"apiserver.deploy", NEEDS, "alarms,changes,bootstrap-tokens,still-open"},
    {"new-backup", NEEDS, "control-plane"},
    {"etcd-asleep", OUTLASTS, "apiserver.deploy,control-plane,new-backup"},
    {0},
};

static const rule drilling[] = {
    {"check,namespace", NEEDS, "leftover,leftover-gone"},
    {"restore-pods", NEEDS, "check,begin,pull-secrets,network-policies"},
    {"saved-keys", NEEDS, "restore-pods,snapshot,new-data"},
    {"certificates,etcd", NEEDS, "saved-keys,replace-data,restore-pods-gone"},
    {"apiserver", NEEDS, "etcd-ready,alarms,changes"},
    {"read", NEEDS, "apiserver-ready"},
    {"throwaway,throwaway-gone", OUTLASTS, "namespace,restore-pods,snapshot,etcd,changes,apiserver-ready,read"},
    {0},
};

static const rule aborting[] = {
    {"given-up", NEEDS, "restored-data-gone"},
    {"stop.controllers,namespace", NEEDS, "given-up"},
    {0},
};

static const rule upgrading_nodes[] = {
    /* No pod is evicted for a kubelet that cannot be had. */
    {"drain", NEEDS, "choose,check-kube-proxy,check-certificates,download"},
    {"switch", NEEDS, "drain"},
    {"labels", NEEDS, "switch,ready"},
    {"finish", NEEDS, "labels,certificates,kube-proxy"},
    {0},
};

static const rule removing_node[] = {
    {"delete", NEEDS, "drain"},
    {0},
};

static const rule revoking[] = {
    {"apiserver.deploy", NEEDS, "revoke,stop-apiserver,apiserver.upgrade-backup"},
    {"old-ca", NEEDS, "apiserver.deploy,without-old-ca"},
    {"bindings", NEEDS, "old-ca"},
    {0},
};

static const rule undeleting[] = {
    {"write", NEEDS, "collector"},
    {"event,leaders,check", NEEDS, "write"},
    {"bindings", OUTLASTS, "write"},
    {0},
};

static const rule deleting[] = {
    {"tombstone", NEEDS, "backup.start-etcd,backup.take,backup.stop-etcd"},
    {"managed-resources", NEEDS, "tombstone"},
    {"stop-serving.controllers", NEEDS, "managed-resources"},
    {"last-backup", NEEDS, "stop-serving.apiserver,start-etcd"},
    {"apiserver,etcd,mark-deleted", NEEDS, "last-backup"},
    {"namespace", NEEDS, "mark-deleted,etcd,apiserver,service-gone"},
    {0},
};

static const struct {
    const char *graph;
    const char *facts; /* those that always hold in its runs */
    const rule *rules[4];
} specification[] = {
    {"shoot.graph", "", {stopping, reconciling, starting}},
    {"wake-up.graph", "is-wake-up", {starting}},
    {"hibernate.graph", "", {stopping}},
    {"backup.graph", "", {backing_up}},
    {"rotation.graph", "", {rotating}},
    {"rotate-keys.graph", "", {rotating_keys}},
    {"rotate-cas.graph", "", {rotating_cas}},
    {"roll-out.graph", "", {rolling_out}},
    {"restore.graph", "is-restore", {restoring, starting}},
    {"drill.graph", "is-restore", {drilling}},
    {"abort-restore.graph", "", {aborting}},
    {"upgrade-nodes.graph", "", {upgrading_nodes}},
    {"remove-node.graph", "", {removing_node}},
    {"revoke.graph", "", {revoking}},
    {"delete.graph", "", {deleting}},
    {"undelete.graph", "", {undeleting}},
};

/* Every combination of these groups of facts is tried. The facts of a group are never in one task's condition with
 * opposite signs, so they can come and go together. */
static const char *const fact_groups[] = {
    "hibernated",
    "backup-due,restore-backup-due,old-data-intact,clone",
    "upgrade-backup-due,etcd-upgrade-backup-due,etcd-image-untried",
    "highly-available,kube-proxy-enabled,tunnel-enabled,closing,addons-ever-enabled,isolation-ever-enabled,"
    "monitoring-ever-enabled,pools-managed,kubelets-unverified,changes-enabled",
    "encryption-key-preparing,service-account-key-preparing,keys-completing,ca-preparing,ca-completing,"
    "team-kubeconfigs,keys-outdated",
    "address-released,tunnel-dropped,workerless",
};

/* All that runs, in the order of the statements. */
static const struct {
    const char *graph, *facts, *tasks;
} plain_runs[] = {
    {"shoot.graph", "workerless",
        "namespace,address.service,address.sni,address.ready,certificates,etcd,etcd-ready.begun,"
        "etcd-ready.stuck-pods,etcd-ready.quorum,"
        "apiserver.head-start,apiserver.deploy,etcd-upkeep.space,etcd-upkeep.ended,apiserver-ready,"
        "controllers.old-leases,controllers.manager,controllers.manager-ready,controllers.scheduler,"
        "controllers.hand-over,shoot-reachable,in-cluster.endpoints,in-cluster.exposure,"
        "in-cluster.no-kube-proxy,in-cluster.no-kube-proxy-gone,wrap-up.unused-configuration,wrap-up.leaders,"
        "control-plane"},
    {"shoot.graph", "workerless,hibernated,keys-outdated,changes-enabled",
        "stop.controllers,stop.apiserver,stop.leases,stop.etcd,namespace,address.service,address.sni,address.ready,"
        "certificates,"
        "etcd,apiserver.was-asleep,apiserver.deploy,apiserver.still-asleep,controllers.manager,controllers.scheduler,"
        "wrap-up.unused-configuration,control-plane"},
    /* A second try of a restore leaves the data alone, and takes no backup but that of the restored shoot. */
    {"restore.graph", "workerless,hibernated,is-restore,data-in-place,backup-due",
        "namespace,address.service,address.sni,address.ready,certificates,etcd,apiserver.was-asleep,apiserver.deploy,"
        "apiserver.still-asleep,"
        "controllers.manager,controllers.scheduler,wrap-up.unused-configuration,control-plane,restore-pods-gone,"
        "start-etcd,alarms,changes,new-backup,etcd-asleep"},
    {"wake-up.graph", "workerless,is-wake-up,backup-due,changes-enabled",
        "namespace,address.service,address.sni,address.ready,certificates,etcd,etcd-ready.begun,"
        "etcd-ready.stuck-pods,etcd-ready.quorum,"
        "apiserver.head-start,apiserver.deploy,etcd-upkeep.space,etcd-upkeep.ended,apiserver-ready,"
        "controllers.old-leases,controllers.manager,controllers.manager-ready,controllers.scheduler,"
        "controllers.hand-over,shoot-reachable,in-cluster.endpoints,in-cluster.exposure,"
        "in-cluster.no-kube-proxy,in-cluster.no-kube-proxy-gone,wrap-up.unused-configuration,wrap-up.leaders,"
        "control-plane"},
    {"rotate-cas.graph", "kube-proxy-enabled,tunnel-enabled,addons-ever-enabled", ""},
    {"backup.graph", "backup-due", "take,retention"},
    {"backup.graph", "hibernated", ""},
    {"hibernate.graph", "backup-due", ""},
    {"rotation.graph", "team-kubeconfigs,kube-proxy-enabled,tunnel-enabled,addons-ever-enabled", ""},
};

/* These functions start, stop or restart members, change who they are, take a snapshot, compact or defragment. */
static const char *const disturb_etcd[] = {"DeployEtcd", "ReplaceStuckEtcdPods", "ReclaimEtcdSpace",
    "RemoveLostEtcdMembers", "AddEtcdMembers", "HibernateEtcd", "DeleteEtcd", "RollOutEtcd", "StartEtcdForBackup",
    "TakeBackup", "TakeUpgradeBackup", "TakeBackupForChanges", "TakeBackupBeforeRestore", "StartRestoredEtcd",
    "ReplaceEtcdData", "ReplayChanges", "DiscardRestoredData", "RewriteEncryptedObjects", "RenewRestoredObjects", NULL};

/* These functions start pods in the seed. CheckRestorePods and DiscardRestoredData do too, but only in a shoot that
 * has run, under the policies that it has, and their pods read no backup. */
static const char *const start_pods[] = {"DeployEtcd", "ReplaceStuckEtcdPods", "AddEtcdMembers", "StartEtcdForBackup",
    "StartRestorePods", "StartRestoredEtcd", "DeployKubeAPIServer", "StartKubeAPIServerEarly", "ConfineKubeAPIServer",
    "StartVerifyingKubelets", "DeployKubeControllerManager", "DeployKubeScheduler", "RollOutEtcd",
    "RollOutKubeAPIServer", "RollOutKubeControllerManager", "RollOutKubeScheduler", "RewriteEncryptedObjects",
    "DeleteRestoredKeys", NULL};

static const char *const graphs_that_deploy[] = {
    "shoot.graph", "wake-up.graph", "restore.graph", "abort-restore.graph", NULL};

/* The run's context is the name of the task that is to fail. */
static bool pretend(flow_attempt *at, flow_error *err)
{
    return !text_equal(flow_task_name(at), flow_context(at)) || flow_fail(err, FLOW_PERMANENT, "as asked");
}

static const flow_catalog *pretending_catalog(flow_arena *arena)
{
    flow_error err;
    flow_catalog *catalog = FLOW_NEW(arena, flow_catalog, 1);
    *catalog = *(const flow_catalog *)fixture_checked(tasks_catalog(arena, NULL, &err), &err);
    size_t count = 0;
    while (catalog->functions[count].name)
        count++;
    flow_function *functions = FLOW_NEW(arena, flow_function, count + 1);
    for (size_t i = 0; i < count; i++) {
        functions[i] = catalog->functions[i];
        functions[i].run = pretend;
    }
    catalog->functions = functions;
    return catalog;
}

static const flow_graph *load(flow_arena *arena, const char *name)
{
    flow_error err;
    return fixture_checked(flow_graph_builtin(arena, name, pretending_catalog(arena), &err), &err);
}

static size_t find(const flow_graph *graph, const char *name)
{
    flow_error err;
    size_t index = 0;
    if (!flow_graph_find(graph, name, &index, &err))
        fail_msg("%s", err.message);
    return index;
}

static uint64_t facts_named(flow_arena *arena, const char *names)
{
    const flow_fact *all = pretending_catalog(arena)->facts;
    uint64_t facts = 0;
    JSON_EACH (name, list_split(arena, names)) {
        unsigned bit = 0;
        while (all[bit].name && !text_equal(all[bit].name, json_text(name)))
            bit++;
        if (!all[bit].name)
            fail_msg("there is no fact %s", json_text(name));
        facts |= (uint64_t)1 << bit;
    }
    return facts;
}

static void mark_ancestors(flow_arena *arena, const flow_graph *graph, size_t index, bool *marks)
{
    size_t count = 0;
    const uint32_t *awaited = flow_graph_awaited(arena, graph, index, &count);
    for (size_t i = 0; i < count; i++) {
        if (!marks[awaited[i]])
            mark_ancestors(arena, graph, awaited[i], marks);
        marks[awaited[i]] = true;
    }
}

/* A skipped task keeps the order of the others, so the answer is the same under all facts. */
static bool waits_for(flow_arena *arena, const flow_graph *graph, size_t later, size_t earlier)
{
    bool *ancestors = FLOW_NEW(arena, bool, flow_graph_size(graph));
    mark_ancestors(arena, graph, later, ancestors);
    return ancestors[earlier];
}

static void note_start(void *started, const flow_event *event)
{
    if (event->kind == FLOW_EVENT_TASK && event->state == FLOW_STATE_RUNNING)
        ((bool *)started)[event->index] = true;
}

/* Says for each task whether it starts in a run in which the task `failing` fails, or none if that is NULL. */
static const bool *run(flow_arena *arena, const flow_graph *graph, uint64_t facts, const char *failing)
{
    bool *started = FLOW_NEW(arena, bool, flow_graph_size(graph));
    flow_run_options options = {
        .context = (void *)failing, .facts = facts, .parallel = 1, .observe = note_start, .observer = started};
    assert_int_equal(flow_run(graph, &options, &(flow_error){0}), !failing);
    return started;
}

enum { GROUP_COUNT = sizeof fact_groups / sizeof *fact_groups, FACT_SETS = 1 << GROUP_COUNT };

static const uint64_t *all_fact_sets(flow_arena *arena, const char *always)
{
    uint64_t *sets = FLOW_NEW(arena, uint64_t, FACT_SETS);
    sets[0] = facts_named(arena, always);
    for (size_t group = 0, known = 1; group < GROUP_COUNT; group++, known *= 2) {
        uint64_t facts = facts_named(arena, fact_groups[group]);
        for (size_t i = 0; i < known; i++)
            sets[known + i] = sets[i] | facts;
    }
    return sets;
}

/* What is wrong between two tasks, or NULL. */
static const char *fault_of(flow_arena *arena, const flow_graph *graph, const uint64_t *fact_sets, const char *task,
    relation wanted, const char *other)
{
    size_t later = find(graph, task), earlier = find(graph, other);
    bool waits = waits_for(arena, graph, later, earlier), tried = false;
    if (wanted == IGNORES)
        return waits ? "waits for" : NULL;
    if (!waits)
        return "does not wait for";
    for (const uint64_t *facts = fact_sets; facts < fact_sets + FACT_SETS; facts++) {
        if (!flow_graph_applies(graph, later, *facts) || !flow_graph_applies(graph, earlier, *facts))
            continue;
        tried = true;
        if (run(arena, graph, *facts, other)[later] != (wanted == OUTLASTS))
            return wanted == OUTLASTS ? "is blocked by a failure of" : "runs after a failure of";
    }
    return tried ? NULL : "never runs together with";
}

static int count_faults(flow_arena *arena, const flow_graph *graph, const uint64_t *fact_sets, const rule *rules)
{
    int faults = 0;
    for (const rule *each = rules; each->tasks; each++) {
        JSON_EACH (task, list_split(arena, each->tasks)) {
            JSON_EACH (other, list_split(arena, each->others)) {
                const char *fault =
                    fault_of(arena, graph, fact_sets, json_text(task), each->relation, json_text(other));
                if (fault)
                    print_error("%s %s %s\n", json_text(task), fault, json_text(other));
                faults += fault != NULL;
            }
        }
    }
    return faults;
}

static void every_rule_holds(void **state)
{
    flow_arena *arena = *state;
    for (size_t i = 0; i < sizeof specification / sizeof *specification; i++) {
        const flow_graph *graph = load(arena, specification[i].graph);
        const uint64_t *fact_sets = all_fact_sets(arena, specification[i].facts);
        int faults = 0;
        for (const rule *const *rules = specification[i].rules; *rules; rules++)
            faults += count_faults(arena, graph, fact_sets, *rules);
        if (faults)
            fail_msg("%s breaks the rules above", specification[i].graph);
    }
}

static void a_plain_run_does_nothing_more(void **state)
{
    flow_arena *arena = *state;
    for (size_t i = 0; i < sizeof plain_runs / sizeof *plain_runs; i++) {
        const flow_graph *graph = load(arena, plain_runs[i].graph);
        const bool *started = run(arena, graph, facts_named(arena, plain_runs[i].facts), NULL);
        cJSON *names = JSON_ARRAY(arena, NOTHING);
        for (size_t task = 0; task < flow_graph_size(graph); task++)
            json_add(arena, names, WHEN(started[task], TEXT(flow_graph_task(graph, task).name)));
        assert_string_equal(text_or(list_join(arena, names), ""), plain_runs[i].tasks);
    }
}

static void every_graph_loads_alone_with_its_locks_and_limits(void **state)
{
    for (const flow_source *file = pretending_catalog(*state)->builtins; file->name; file++) {
        const flow_graph *graph = load(*state, file->name);
        for (size_t i = 0; i < flow_graph_size(graph); i++) {
            flow_task_info task = flow_graph_task(graph, i);
            const char *function = task.function->name;
            if (text_among(function, disturb_etcd) != text_equal(task.policy.lock, "etcd"))
                fail_msg("%s: %s must hold the lock etcd if, and only if, it disturbs etcd", file->name, task.name);
            if (text_starts(function, "Take") && task.policy.limit != 2)
                fail_msg("%s: %s lacks the limit of backups", file->name, task.name);
            /* Each add-on has a timeout of its own. */
            if (!text_among(function, TEXTS("Noop", "DeployAddons")) && !(task.policy.timeout && task.policy.retries))
                fail_msg("%s: %s lacks a timeout or retries", file->name, task.name);
        }
    }
}

static void pods_start_after_the_network_policies(void **state)
{
    for (const char *const *name = graphs_that_deploy; *name; name++) {
        const flow_graph *graph = load(*state, *name);
        size_t policies = find(graph, "safeguards.network-policies");
        for (size_t i = 0; i < flow_graph_size(graph); i++) {
            flow_task_info task = flow_graph_task(graph, i);
            /* Hibernation ends before anything is deployed. It starts etcd as an earlier run left it. */
            if (text_among(task.function->name, start_pods) && !text_equal(task.name, "stop.backup.start-etcd") &&
                !waits_for(*state, graph, i, policies))
                fail_msg("%s: %s can start a pod before the network policies", *name, task.name);
        }
    }
}

static void users_graphs_find_the_names_that_stay(void **state)
{
    const char *const *names = TEXTS("namespace", "certificates", "etcd", "etcd-ready", "apiserver", "apiserver-ready",
        "shoot-reachable", "kube-proxy", "control-plane");
    for (const char *const *graph = graphs_that_deploy; *graph; graph++) {
        flow_error err;
        for (const char *const *name = names; *name; name++)
            if (!flow_graph_find_any(load(*state, *graph), *name, &(size_t){0}, &err))
                fail_msg("%s: %s", *graph, err.message);
    }
}

/* A function that is renamed must not drop out of the checks unseen. */
static void the_listed_functions_exist(void **state)
{
    const char *const *lists[] = {disturb_etcd, start_pods};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        for (const char *const *name = lists[i]; *name; name++) {
            const flow_function *function = pretending_catalog(*state)->functions;
            while (function->name && !text_equal(function->name, *name))
                function++;
            if (!function->name)
                fail_msg("there is no function %s", *name);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_rule_holds),
        ARENA_TEST(a_plain_run_does_nothing_more),
        ARENA_TEST(every_graph_loads_alone_with_its_locks_and_limits),
        ARENA_TEST(pods_start_after_the_network_policies),
        ARENA_TEST(users_graphs_find_the_names_that_stay),
        ARENA_TEST(the_listed_functions_exist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
