#include "tasks/components/proxy/proxy.h"

#include "tasks/base/text.h"
#include "tasks/components/proxy/objects.h"
#include "tasks/components/proxy/pools.h"
#include "tasks/components/workers/nodes.h"
#include "tasks/credentials/access.h"
#include "tasks/deliver/deliver.h"

static bool deploy(flow_attempt *at, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const shoot *s = shoot_of(at);
    kube_config endpoint = {0};
    const cJSON *pools = shoot_endpoint(at, SHOOT_FOR_NODES, &endpoint, err) ? proxy_pools(at, err) : NULL;
    int64_t asked = JSON_INTEGER(s->settings->document, "kubeProxy", "logLevel");
    JSON_EACH (pool, pools)
        if (proxy_log_level(pool, asked) < asked)
            flow_note(at, "kubeProxy.logLevel has no effect on the pool %s: kube-proxy %s would flood its log",
                JSON_TEXT(pool, "name"), JSON_TEXT(pool, "version"));

    const cJSON *bundles = pools ? proxy_bundles(arena, s, proxy_kubeconfig(arena, s, endpoint), pools, err) : NULL;
    return bundles && deliver(at, bundles, err);
}

static bool wait_ready(flow_attempt *at, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const cJSON *pools = proxy_pools(at, err);
    const cJSON *names =
        JSON_ARRAY(arena, TEXT(PROXY_CENTRAL_BUNDLE), SPLICE(proxy_bundle_names(arena, shoot_of(at), pools)));
    return pools && deliver_wait(at, names, err);
}

/* Nodes can only keep a pool, so they are listed only when the manifest alone would drop one. */
static cJSON *stale_bundles(flow_attempt *at, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const shoot *s = shoot_of(at);
    const cJSON *delivered = deliver_names(at, PROXY_POOL_BUNDLES, err);
    if (!delivered)
        return NULL;

    cJSON *undeclared = proxy_stale_bundles(arena, s, delivered, proxy_census_of(arena, s->spec).pools);
    if (json_count(undeclared) == 0)
        return undeclared;
    const cJSON *pools = proxy_pools(at, err);
    return pools ? proxy_stale_bundles(arena, s, undeclared, pools) : NULL;
}

static bool delete_stale(flow_attempt *at, flow_error *err)
{
    const cJSON *names = stale_bundles(at, err);
    return names && deliver_remove(at, names, err);
}

static bool wait_stale_gone(flow_attempt *at, flow_error *err)
{
    const cJSON *names = stale_bundles(at, err);
    return names && deliver_wait_removed(at, names, err);
}

static bool destroy(flow_attempt *at, flow_error *err)
{
    const cJSON *names = deliver_names(at, PROXY_BUNDLES, err);
    return names && deliver_remove(at, names, err);
}

static bool wait_gone(flow_attempt *at, flow_error *err)
{
    const cJSON *names = deliver_names(at, PROXY_BUNDLES, err);
    return names && deliver_wait_removed(at, names, err);
}

static const flow_function functions[] = {
    {.name = "DeployKubeProxy",
        .help = "Delivers kube-proxy: a DaemonSet for each pool and version in the manifest or on a Node.",
        .run = deploy,
        .tags = TASK_ON_SHOOT,
        .defaults = {BRIEF}},
    {.name = "WaitUntilKubeProxyIsReady",
        .help = "Waits until kube-proxy is ready on every Node of every pool.",
        .run = wait_ready,
        .rerun = true,
        .tags = TASK_ON_SHOOT,
        .defaults = {WITHIN_MINUTES(5)}},
    {.name = "DeleteStaleResources",
        .help = "Removes the kube-proxy of each pool that neither the manifest nor a Node has.",
        .run = delete_stale,
        .tags = TASK_ON_SHOOT,
        .defaults = {BRIEF}},
    {.name = "WaitCleanupStaleResources",
        .help = "Waits until the kube-proxy of stale pools is gone.",
        .run = wait_stale_gone,
        .rerun = true,
        .tags = TASK_ON_SHOOT,
        .defaults = {WITHIN_MINUTES(2)}},
    {.name = "DestroyKubeProxy",
        .help = "Removes all of kube-proxy.",
        .run = destroy,
        .tags = TASK_ON_SHOOT,
        .defaults = {BRIEF}},
    {.name = "WaitCleanupKubeProxy",
        .help = "Waits until all of kube-proxy is gone.",
        .run = wait_gone,
        .rerun = true,
        .tags = TASK_ON_SHOOT,
        .defaults = {WITHIN_MINUTES(2)}},
    {0},
};

static bool is_enabled(const shoot *s)
{
    return s->spec->kube_proxy_enabled && !s->spec->workerless;
}

static const component_fact facts[] = {
    {"kube-proxy-enabled", "The Shoot has worker pools and does not turn kube-proxy off.", .holds = is_enabled},
    {0},
};

static const default_image *const images[] = {&proxy_image, &proxy_conntrack_image, NULL};

typedef struct {
    health_report *report;
    text_index *seen; /* a list that starts over brings a DaemonSet twice */
} review;

static bool check_sets(flow_attempt *at, void *user, const cJSON *sets, flow_error *err)
{
    const review *r = user;
    flow_arena *arena = r->report->arena;
    JSON_EACH (set, sets) {
        int64_t ready = JSON_INTEGER(set, "status", "numberReady");
        int64_t wanted = JSON_INTEGER(set, "status", "desiredNumberScheduled");
        int64_t stranded = 0;
        const char *name = text_copy(arena, kube_name(set));
        if (!text_starts(name, "kube-proxy-") || index_get(r->seen, name))
            continue;
        index_set(r->seen, name, name);
        if (ready < wanted && !nodes_count_stranded_pods(at, r->report, set, &stranded, err))
            return false;
        health_add_workload(r->report, name, ready, wanted, health_shortfall(arena, ready, wanted - stranded));
    }
    return true;
}

/* Also lists the pools that the manifest has dropped and Nodes still hold. */
static bool check(flow_attempt *at, health_report *report, flow_error *err)
{
    if (shoot_of(at)->spec->workerless)
        return true;
    kube_client *client = shoot_client(at, err);
    review r = {report, index_new(flow_arena_of(at))};
    if (!client || !kube_each(at, client, KUBE_ALL(KUBE_DAEMON_SET, "kube-system", KUBE_MANAGED), check_sets, &r, err))
        return false;

    const cJSON *pools = proxy_pools(at, err);
    cJSON *old_pools = JSON_ARRAY(report->arena, NOTHING);
    JSON_EACH (pool, pools) {
        if (!JSON_TRUE(pool, "declared"))
            json_add(report->arena, old_pools,
                ITEM(STR("name", JSON_TEXT(pool, "name")), STR("version", JSON_TEXT(pool, "version")),
                    NODE("nodes", JSON_AT(pool, "nodes"))));
    }
    json_add(report->arena, report->details, NODE("oldPools", old_pools));
    return pools != NULL;
}

const component proxy_component = {.functions = functions, .images = images, .facts = facts, .check_in_shoot = check};
