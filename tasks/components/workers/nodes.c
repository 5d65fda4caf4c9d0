#include "tasks/components/workers/nodes.h"

#include "tasks/base/list.h"
#include "tasks/base/text.h"
#include "tasks/credentials/access.h"
#include "tasks/deliver/conditions.h"
#include "tasks/kube/object/size.h"

#define SETTLING_TIME (15 * FLOW_MINUTE)
enum { PATCHES_AT_ONCE = 64 };

static const shoot_pool *pool_named(const shoot_spec *spec, const char *name)
{
    for (const shoot_pool *pool = spec->pools; name && pool < spec->pools + spec->pool_count; pool++)
        if (text_equal(pool->name, name))
            return pool;
    return NULL;
}

const shoot_pool *node_pool(const shoot_spec *spec, const cJSON *node)
{
    const shoot_pool *kept = pool_named(spec, kube_label(node, NODE_KEPT_POOL_LABEL));
    return kept ? kept : pool_named(spec, kube_label(node, NODE_POOL_LABEL));
}

bool node_kubelet_version(const cJSON *node, version *release)
{
    flow_error unreadable;
    return version_parse(text_or(JSON_TEXT(node, "status", "nodeInfo", "kubeletVersion"), ""), release, &unreadable);
}

const char *node_why_unready(const cJSON *node)
{
    const cJSON *ready = kube_condition(node, "Ready");
    if (text_equal(JSON_TEXT(ready, "status"), "True"))
        return NULL;
    return text_or(JSON_TEXT(ready, "message"), text_or(JSON_TEXT(ready, "reason"), "its kubelet has not reported"));
}

bool node_is_unreachable(const cJSON *node)
{
    return text_equal(JSON_TEXT(kube_condition(node, "Ready"), "status"), "Unknown");
}

/* Since when a condition has had this status; `now` if it has another. */
static flow_time holds_since(const cJSON *condition, const char *status, flow_time now)
{
    flow_time since = 0;
    bool known = text_equal(JSON_TEXT(condition, "status"), status) &&
                 text_parse_timestamp(text_or(JSON_TEXT(condition, "lastTransitionTime"), ""), &since);
    return known ? since : now;
}

bool node_clock_read(flow_attempt *at, node_clock *clock, flow_error *err)
{
    const shoot *s = shoot_of(at);
    cJSON *api_server = NULL;
    if (!kube_get(at, s->seed, apiserver_ref(s), &api_server, err))
        return false;
    clock->now = kube_cluster_now(s->seed_cluster);
    clock->serving_since = holds_since(kube_condition(api_server, "Available"), "True", clock->now);
    return true;
}

flow_time node_unreachable_for(const cJSON *node, node_clock clock)
{
    flow_time since = holds_since(kube_condition(node, "Ready"), "Unknown", clock.now);
    if (clock.now - clock.serving_since < SETTLING_TIME)
        return 0;
    return clock.now - (since > clock.serving_since ? since : clock.serving_since);
}

bool nodes_each(flow_attempt *at, nodes_detail detail, kube_page_visitor *visit, void *user, flow_error *err)
{
    kube_client *client = shoot_client(at, err);
    kube_ref all = KUBE_ALL(KUBE_NODE, NULL, NULL);
    return client && (detail == NODES_WHOLE ? kube_each(at, client, all, visit, user, err)
                                            : kube_each_metadata(at, client, all, 0, visit, user, err));
}

/* LABELS and ANNOTATIONS would drop the nulls. */
cJSON *node_patch(flow_arena *arena, const char *name, const cJSON *labels, const cJSON *annotations)
{
    cJSON *patch = KUBE_OBJECT(arena, KUBE_REF(KUBE_NODE, NULL, name), NOTHING);
    json_add(arena, JSON_AT(patch, "metadata"), WHEN(json_first(labels), NODE("labels", labels)));
    json_add(arena, JSON_AT(patch, "metadata"), WHEN(json_first(annotations), NODE("annotations", annotations)));
    return patch;
}

static bool patch_some(flow_attempt *at, const cJSON *some, kube_reviser *revise, const void *user, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    kube_client *client = shoot_client(at, err);
    if (!client || !revise)
        return client && kube_patch_unread(at, client, some, err);
    const text_index *found = kube_get_each(at, client, some, err);
    cJSON *nodes = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (each, found ? some : NULL) {
        const cJSON *node = index_get(found, kube_identity(arena, kube_ref_of(each)));
        if (node)
            json_borrow(arena, nodes, node);
    }
    return found && kube_revise(at, client, nodes, revise, user, err);
}

bool nodes_patch(flow_attempt *at, const cJSON *nodes, kube_reviser *revise, const void *user, flow_error *err)
{
    bool done = true;
    for (const cJSON *next = json_first(nodes); next && done;) {
        flow_arena *lasting = flow_swap_arena(at, flow_arena_new());
        done = patch_some(at, kube_portion(flow_arena_of(at), &next, PATCHES_AT_ONCE), revise, user, err);
        flow_arena_free(flow_swap_arena(at, lasting));
    }
    return done;
}

static bool find_oldest(flow_attempt *at, void *user, const cJSON *nodes, flow_error *err)
{
    oldest_kubelet *oldest = user;
    JSON_EACH (node, nodes) {
        version release;
        if (node_kubelet_version(node, &release) && (!oldest->node || version_compare(release, oldest->release) < 0))
            *oldest = (oldest_kubelet){text_copy(flow_arena_of(at), kube_name(node)), release};
    }
    return flow_alive(at, err);
}

bool nodes_find_oldest(flow_attempt *at, oldest_kubelet *oldest, flow_error *err)
{
    *oldest = (oldest_kubelet){0};
    return nodes_each(at, NODES_WHOLE, find_oldest, oldest, err);
}

typedef struct {
    flow_arena *arena;
    text_index *seen; /* a list that starts over brings a Node twice */
    cJSON *names;
    cJSON *unready;                 /* an array of {"name", "reason"} */
    cJSON *uncertified, *upgrading; /* arrays of names */
} census;

static bool count_page(flow_attempt *at, void *user, const cJSON *nodes, flow_error *err)
{
    census *c = user;
    JSON_EACH (node, nodes) {
        const char *name = flow_format(c->arena, "%s", kube_name(node)), *reason = node_why_unready(node);
        if (index_get(c->seen, name))
            continue;
        index_set(c->seen, name, c);
        json_add(c->arena, c->names, TEXT(name));
        json_add(c->arena, c->unready, WHEN(reason, ITEM(STR("name", name), STR("reason", reason))));
        json_add(c->arena, c->uncertified, WHEN(!kube_label(node, NODE_CERTIFIED_LABEL), TEXT(name)));
        json_add(c->arena, c->upgrading, WHEN(kube_label(node, NODE_UPGRADE_LABEL), TEXT(name)));
    }
    return flow_alive(at, err);
}

static bool take_census(flow_attempt *at, flow_arena *arena, census *c, flow_error *err)
{
    *c = (census){arena, index_new(arena), JSON_ARRAY(arena, NOTHING), JSON_ARRAY(arena, NOTHING),
        JSON_ARRAY(arena, NOTHING), JSON_ARRAY(arena, NOTHING)};
    return nodes_each(at, NODES_WHOLE, count_page, c, err);
}

bool nodes_any(flow_attempt *at, bool *any, flow_error *err)
{
    kube_client *client = shoot_client(at, err);
    *any = false;
    return client && kube_any(at, client, KUBE_ALL(KUBE_NODE, NULL, NULL), any, err);
}

cJSON *nodes_names(flow_attempt *at, flow_error *err)
{
    census c;
    return take_census(at, flow_arena_of(at), &c, err) ? c.names : NULL;
}

bool nodes_check(flow_attempt *at, health_report *report, flow_error *err)
{
    flow_arena *arena = report->arena;
    census c;
    if (!take_census(at, arena, &c, err))
        return false;
    json_add(arena, report->details, INT("nodes", (int64_t)json_count(c.names)));
    json_add(arena, report->details, NODE("uncertifiedNodes", c.uncertified));
    if (json_first(c.upgrading))
        health_add_warning(
            report, flow_format(arena, "the upgrade of %s has not ended; `flowrun nodes --upgrade` goes on with it",
                        list_abridged(arena, c.upgrading)));
    const cJSON *first = json_first(c.unready);
    if (!first)
        return true;

    cJSON *names = JSON_ARRAY(arena, NOTHING);
    report->unready_nodes = index_new(arena);
    JSON_EACH (node, c.unready) {
        index_set(report->unready_nodes, JSON_TEXT(node, "name"), node);
        json_add(arena, names, TEXT(JSON_TEXT(node, "name")));
    }
    json_add(arena, report->details, NODE("unreadyNodes", c.unready));

    size_t unready = json_count(names), all = json_count(c.names);
    const char *example = flow_format(arena, "%s: %s", JSON_TEXT(first, "name"), JSON_TEXT(first, "reason"));
    const char *detail = unready > 1 ? flow_format(arena, "%s; %s", list_abridged(arena, names), example) : example;
    if (unready == all)
        health_add_problem(report, "no Node is ready: %s", detail);
    else
        health_add_warning(report,
            flow_format(arena, "%zu of %zu Nodes %s not ready: %s", unready, all, unready > 1 ? "are" : "is", detail));
    return true;
}

/* Until a DaemonSet's pod is scheduled, only its affinity names its Node. */
static const char *node_of(const cJSON *pod)
{
    const cJSON *term = json_first(JSON_AT(pod, "spec", "affinity", "nodeAffinity",
        "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"));
    const cJSON *by_name = json_find(JSON_AT(term, "matchFields"), "key", "metadata.name");
    return text_or(JSON_TEXT(pod, "spec", "nodeName"), json_text(json_first(JSON_AT(by_name, "values"))));
}

typedef struct {
    const health_report *report;
    const cJSON *workload;
    int64_t count;
} stranded_pods;

static bool count_stranded(flow_attempt *at, void *user, const cJSON *pods, flow_error *err)
{
    stranded_pods *found = user;
    JSON_EACH (pod, pods) {
        /* A Deployment has replaced a pod that is being deleted, and counts it no longer. */
        bool replaced = kube_is(found->workload, KUBE_DEPLOYMENT) && JSON_AT(pod, "metadata", "deletionTimestamp");
        bool ready = text_equal(JSON_TEXT(kube_condition(pod, "Ready"), "status"), "True");
        found->count += !replaced && !ready && health_node_is_unready(found->report, node_of(pod));
    }
    return flow_alive(at, err);
}

bool nodes_count_stranded_pods(
    flow_attempt *at, const health_report *report, const cJSON *workload, int64_t *count, flow_error *err)
{
    stranded_pods found = {report, workload, 0};
    kube_client *client = shoot_client(at, err);
    if (!client || (report->unready_nodes &&
                       !kube_each(at, client, kube_pods_of(flow_arena_of(at), workload), count_stranded, &found, err)))
        return false;
    *count = found.count;
    return true;
}

static bool judge_workload(
    flow_attempt *at, const health_report *report, const cJSON *workload, bool *serves, flow_error *err)
{
    bool daemons = kube_is(workload, KUBE_DAEMON_SET);
    int64_t ready = JSON_INTEGER(workload, "status", daemons ? "numberReady" : "readyReplicas"), stranded = 0;
    int64_t wanted = daemons ? JSON_INTEGER(workload, "status", "desiredNumberScheduled")
                             : JSON_INTEGER(workload, "spec", "replicas");
    *serves = !condition_judge(flow_arena_of(at), workload, "rolled-out").pending;
    if (*serves)
        return true;
    if (!nodes_count_stranded_pods(at, report, workload, &stranded, err))
        return false;
    *serves = (ready > 0 || daemons) && stranded > 0 && ready + stranded >= wanted;
    return true;
}

bool nodes_excuse_bundle(flow_attempt *at, const health_report *report, cJSON *bundle, flow_error *err)
{
    bool excused = report->unready_nodes && JSON_AT(bundle, "unready");
    for (const cJSON *entry = json_first(JSON_AT(bundle, "objects")); entry && excused; entry = entry->next) {
        if (!kube_is_workload(entry) && !kube_is(entry, KUBE_JOB))
            continue;
        cJSON *live = NULL;
        kube_client *client = shoot_client(at, err);
        if (!client || !kube_get(at, client, kube_ref_of(entry), &live, err))
            return false;
        if (live && kube_is(live, KUBE_JOB))
            excused = !condition_judge(flow_arena_of(at), live, "Complete").pending;
        else if (live && !judge_workload(at, report, live, &excused, err))
            return false;
    }
    if (excused)
        json_remove(bundle, "unready");
    return true;
}
