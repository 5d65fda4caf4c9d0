#include "tasks/operations/nodes/upgrade.h"

#include "tasks/base/list.h"
#include "tasks/base/text.h"
#include "tasks/base/yaml.h"
#include "tasks/components/proxy/objects.h"
#include "tasks/components/workers/certificates.h"
#include "tasks/components/workers/kubelet.h"
#include "tasks/components/workers/nodes.h"
#include "tasks/components/workers/scripts.h"
#include "tasks/credentials/access.h"
#include "tasks/kube/pods/evict.h"
#include "tasks/operations/guards/guards.h"
#include "tasks/operations/nodes/drain.h"
#include "tasks/operations/nodes/pod.h"
#include "tasks/operations/nodes/poll.h"
#include "tasks/operations/nodes/round.h"
#include "tasks/operations/pause/pause.h"

#define RECOVERY_TIME FLOW_MINUTE /* for a kubelet that was put back to report */

static const shoot_pool *pool_of(flow_attempt *at, const cJSON *node)
{
    return node_pool(shoot_of(at)->spec, node);
}

/* An array of the Nodes of this round. */
static cJSON *read_marked(flow_attempt *at, flow_error *err)
{
    const nodes_request *request = nodes_request_of(at, &operation_upgrade_nodes, err);
    kube_client *client = request ? shoot_client(at, err) : NULL;
    const cJSON *all =
        client ? kube_list(at, client, kube_fresh(KUBE_ALL(KUBE_NODE, NULL, NODE_UPGRADE_LABEL)), err) : NULL;
    cJSON *nodes = all ? JSON_ARRAY(flow_arena_of(at), NOTHING) : NULL;
    JSON_EACH (node, all)
        if (pool_of(at, node) && (!request->pool || text_equal(request->pool, pool_of(at, node)->name)))
            json_borrow(flow_arena_of(at), nodes, node);
    return nodes;
}

static cJSON *read_again(flow_attempt *at, const cJSON *node, flow_error *err)
{
    kube_client *client = shoot_client(at, err);
    cJSON *live = NULL;
    if (client && kube_get(at, client, kube_fresh(kube_ref_of(node)), &live, err) && !live)
        flow_fail(err, FLOW_TRANSIENT, "the Node %s is gone", kube_name(node));
    return live;
}

static bool choose(flow_attempt *at, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const nodes_request *request = nodes_request_of(at, &operation_upgrade_nodes, err);
    const cJSON *names = request ? round_take(at, request->pool, request->queue, err) : NULL;
    if (!names)
        return false;
    cJSON *patches = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (name, names)
        json_append(arena, patches, NULL,
            node_patch(arena, json_text(name), JSON(arena, STR(NODE_UPGRADE_LABEL, "true")), NULL));
    if (json_first(names))
        flow_note(at, "upgrading %s", list_abridged(arena, names));
    return nodes_patch(at, patches, NULL, NULL, err);
}

static cJSON *read_proxy(flow_attempt *at, const cJSON *node, flow_error *err)
{
    kube_ref ref = proxy_daemon_set_ref(flow_arena_of(at), pool_of(at, node));
    kube_client *client = shoot_client(at, err);
    cJSON *daemon_set = NULL;
    if (client && kube_get(at, client, ref, &daemon_set, err) && !daemon_set)
        flow_fail(err, FLOW_PERMANENT, "the shoot lacks %s; reconcile it first", kube_describe(flow_arena_of(at), ref));
    return daemon_set;
}

static bool check_proxies(flow_attempt *at, flow_error *err)
{
    const cJSON *nodes = read_marked(at, err);
    JSON_EACH (node, nodes)
        if (!read_proxy(at, node, err))
            return false;
    return nodes != NULL;
}

/* The new kubelet no longer signs a certificate for itself, so without one it would serve no logs. */
static bool check_certificates(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    const cJSON *nodes = read_marked(at, err);
    cJSON *uncertified = JSON_ARRAY(flow_arena_of(at), NOTHING);
    JSON_EACH (node, s->forced || s->settings->verify_kubelets == VERIFY_NEVER ? NULL : nodes)
        if (!node_has_own_kubelet(node) && !kube_label(node, NODE_CERTIFIED_LABEL))
            json_borrow(flow_arena_of(at), uncertified, node);
    return nodes && (certificates_foresee(at, uncertified, err) ||
                        flow_wrap(err, "stopped before the upgrade, which --force would go on with"));
}

/* The labels of a Node whose kubelet flowrun has just brought up to date. */
static cJSON *state_labels(flow_arena *arena, const node_target *target)
{
    return JSON(arena, STR(NODE_CONFIGURATION_LABEL, target->configuration), SPLICE(target->ca_labels));
}

static const char *switch_script(
    flow_arena *arena, const node_target *target, const kubelet_trust *trust, const cJSON *node, unsigned differences)
{
    const shoot_pool *pool = node_pool(target->s->spec, node);
    const cJSON *labels = JSON(arena, SPLICE(kubelet_pool_labels(arena, pool)), SPLICE(state_labels(arena, target)));
    bool renews = differences & (DIFFERS_IN_CAS | DIFFERS_IN_CERTIFICATE);
    return machine_script(arena, "switch.sh",
        JSON(arena, STR("node", kube_name(node)),
            STR("configuration", yaml_print(arena, kubelet_configuration(arena, target->s, pool))),
            STR("client_ca", trust->client_ca), STR("labels", kubelet_labels_flag(arena, labels)),
            STR("unit", machine_file("kubelet.service")),
            STR("new_cas", renews ? text_base64(arena, trust->endpoint.ca, strlen(trust->endpoint.ca)) : "")));
}

/* Also for a Node that differs no longer: after a kill, it may report a new kubelet that its machine is about to take
 * back. */
static bool run_on_machines(flow_attempt *at, bool switches, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const cJSON *nodes = read_marked(at, err);
    node_target target;
    kubelet_trust trust;
    if (!nodes || !node_target_read(at, &target, err) || !kubelet_trust_read(at, &trust, err))
        return false;
    cJSON *scripts = JSON(arena, NOTHING);
    JSON_EACH (node, nodes) {
        unsigned differences = node_differences(arena, &target, node);
        if (node_has_own_kubelet(node))
            continue;
        if (node_is_unreachable(node))
            return flow_fail(err, FLOW_PERMANENT,
                "the Node %s is unreachable; mend its machine, or remove it with --remove", kube_name(node));
        const cJSON *values = JSON(arena, SPLICE(kubelet_download(arena, target.s->settings)),
            STR("version", version_text(arena, pool_of(at, node)->version)),
            STR("switch", switches ? switch_script(arena, &target, &trust, node, differences) : ""));
        json_add(arena, scripts, STR(kube_name(node), machine_script(arena, "upgrade.sh", values)));
    }
    return machine_pods_run(at, scripts, err);
}

static bool download(flow_attempt *at, flow_error *err)
{
    return run_on_machines(at, false, err);
}

static bool switch_kubelets(flow_attempt *at, flow_error *err)
{
    return run_on_machines(at, true, err);
}

static bool drain(flow_attempt *at, flow_error *err)
{
    const cJSON *nodes = read_marked(at, err);
    cJSON *needy = JSON_ARRAY(flow_arena_of(at), NOTHING);
    JSON_EACH (node, nodes) {
        const cJSON *pods = kube_pods_on(at, shoot_client(at, err), kube_name(node), err);
        if (!pods)
            return false;
        bool is_needed = node_needs_drain(pool_of(at, node), node);
        JSON_EACH (pod, pods)
            is_needed |= drain_fate_of(pod) != POD_STAYS && !drain_pod_fits(pod, node);
        if (is_needed && !node_has_own_kubelet(node))
            json_borrow(flow_arena_of(at), needy, node);
    }
    return nodes && drain_nodes(at, needy, err);
}

static bool probe_readiness(flow_attempt *at, const cJSON *node, const char **pending, flow_error *err)
{
    const cJSON *live = read_again(at, node, err);
    *pending = live ? node_why_unready(live) : NULL;
    return live != NULL;
}

static bool probe_kubelet(flow_attempt *at, const cJSON *node, const char **pending, flow_error *err)
{
    node_target target;
    const cJSON *live = read_again(at, node, err);
    if (!live || !node_target_read(at, &target, err))
        return false;
    bool is_old = node_differences(flow_arena_of(at), &target, live) & DIFFERS_IN_VERSION;
    *pending = is_old ? "it does not report its pool's version" : node_why_unready(live);
    return true;
}

static bool await_each(flow_attempt *at, node_probe *probe, flow_error *err)
{
    const cJSON *nodes = read_marked(at, err);
    return nodes && poll_nodes(at, nodes, probe, err);
}

static bool await_kubelets(flow_attempt *at, flow_error *err)
{
    return await_each(at, probe_kubelet, err);
}

static bool relabel(flow_attempt *at, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const cJSON *nodes = read_marked(at, err);
    node_target target;
    if (!nodes || !node_target_read(at, &target, err))
        return false;
    cJSON *patches = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (node, nodes) {
        /* A label of a later generation, as a clone's Node may have, must go. */
        const cJSON *state = JSON(arena, NODE(NODE_CA_LABEL, json_null(arena)), SPLICE(state_labels(arena, &target)));
        const cJSON *labels = JSON(arena, STR(NODE_VERSION_LABEL, version_text(arena, pool_of(at, node)->version)),
            WHEN(!node_has_own_kubelet(node), SPLICE(state)));
        json_append(arena, patches, NULL, node_patch(arena, kube_name(node), labels, NULL));
    }
    return nodes_patch(at, patches, NULL, NULL, err);
}

/* A request that the rules refuse is no fault of the upgrade, and `status` goes on naming it. */
static bool probe_certificate(flow_attempt *at, const cJSON *node, const char **pending, flow_error *err)
{
    if (node_has_own_kubelet(node) || shoot_of(at)->settings->verify_kubelets == VERIFY_NEVER)
        return true;
    const cJSON *live = read_again(at, node, err);
    if (!live || kube_label(live, NODE_CERTIFIED_LABEL))
        return live != NULL;
    const cJSON *refused = certificates_approve(at, err), *own = json_find(refused, "node", kube_name(node));
    live = refused ? read_again(at, node, err) : NULL;
    if (own)
        flow_note(at, "warning: the request %s of %s waits: %s", JSON_TEXT(own, "name"), kube_name(node),
            JSON_TEXT(own, "reason"));
    else if (live && !kube_label(live, NODE_CERTIFIED_LABEL))
        *pending = "its kubelet has not asked for a serving certificate";
    return live != NULL;
}

static bool await_certificates(flow_attempt *at, flow_error *err)
{
    return certificates_approve(at, err) && await_each(at, probe_certificate, err);
}

static bool probe_proxy(flow_attempt *at, const cJSON *node, const char **pending, flow_error *err)
{
    const cJSON *daemon_set = read_proxy(at, node, err);
    const cJSON *pods = daemon_set ? kube_pods_on(at, shoot_client(at, err), kube_name(node), err) : NULL;
    JSON_EACH (pod, pods)
        if (kube_names(kube_pods_of(flow_arena_of(at), daemon_set), pod) && kube_pod_is_ready(pod))
            return true;
    *pending = "its new kube-proxy is not ready";
    return pods != NULL;
}

static bool await_proxies(flow_attempt *at, flow_error *err)
{
    return await_each(at, probe_proxy, err);
}

/* The label goes last, as it is what brings the next run back here. */
static bool release(flow_attempt *at, const cJSON *nodes, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    cJSON *patches = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (node, nodes)
        json_append(arena, patches, NULL,
            node_patch(arena, kube_name(node), JSON(arena, NODE(NODE_UPGRADE_LABEL, json_null(arena))), NULL));
    return machine_pods_remove(at, err) && drain_undo(at, nodes, err) && nodes_patch(at, patches, NULL, NULL, err);
}

static bool finish(flow_attempt *at, flow_error *err)
{
    const cJSON *nodes = read_marked(at, err);
    return nodes && release(at, nodes, err);
}

static bool give_up(flow_attempt *at, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    flow_error unready;
    await_each(flow_attempt_within(at, arena, RECOVERY_TIME), probe_readiness, &unready);
    const cJSON *nodes = read_marked(at, err);
    cJSON *ready = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (node, nodes) {
        if (node_why_unready(node))
            flow_note(at, "warning: the Node %s is not ready, and stays as it is: %s", kube_name(node),
                node_why_unready(node));
        else
            json_borrow(arena, ready, node);
    }
    return nodes && release(at, ready, err);
}

#define IN_SHOOT .tags = (TASK_NEEDS_SHOOT | TASK_NEEDS_SEED)

static const flow_function functions[] = {
    {"ChooseNodesToUpgrade", "Marks the Nodes for one round of `nodes --upgrade`, unless some are marked already.",
        choose, IN_SHOOT, .defaults = {WITHIN_MINUTES(5)}},
    {"CheckNewKubeProxy", "Fails unless the shoot has a kube-proxy for the new version of the marked Nodes.",
        check_proxies, IN_SHOOT, .defaults = {BRIEF}},
    {"CheckKubeletsCanBeCertified", "Fails if a marked Node's addresses would get it no serving certificate.",
        check_certificates, IN_SHOOT, .defaults = {WITHIN_MINUTES(5)}},
    {"DownloadKubelets", "Has each marked Node's machine download and check its new kubelet.", download, IN_SHOOT,
        .defaults = {WITHIN_MINUTES(10)}},
    {"DrainNodesToUpgrade", "Cordons the marked Nodes that need a drain, and evicts their pods.", drain, IN_SHOOT,
        .defaults = {WITHIN_MINUTES(15)}},
    {"SwitchKubelets", "Has each marked Node's machine start its new kubelet, or else the old one again.",
        switch_kubelets, IN_SHOOT, .defaults = {WITHIN_MINUTES(10)}},
    {"WaitUntilKubeletsAreUpgraded", "Waits until each marked Node is ready, with its pool's version.", await_kubelets,
        IN_SHOOT, .defaults = {WITHIN_MINUTES(5)}},
    {"LabelUpgradedNodes", "Labels the marked Nodes with their new version, configuration and CAs.", relabel, IN_SHOOT,
        .defaults = {BRIEF}},
    {"WaitUntilKubeletsAreCertified", "Approves the serving certificates of the marked Nodes, once they ask.",
        await_certificates, IN_SHOOT, .defaults = {WITHIN_MINUTES(5)}},
    {"WaitUntilNewKubeProxyIsReady", "Waits until each marked Node has the kube-proxy of its new version.",
        await_proxies, IN_SHOOT, .defaults = {WITHIN_MINUTES(5)}},
    {"FinishNodeUpgrade", "Uncordons the marked Nodes that flowrun has cordoned, and removes the marks.", finish,
        IN_SHOOT, .defaults = {BRIEF}},
    {"GiveUpNodeUpgrade", "The same after a failure, for the marked Nodes that are ready.", give_up, IN_SHOOT,
        .defaults = {WITHIN_MINUTES(5)}},
    {0},
};

static const default_image *const images[] = {&machine_pod_image, NULL};

const component node_upgrade_procedure = {.functions = functions, .images = images};

/* No kubelet may be newer than its API server. */
static bool guard_control_plane(flow_attempt *at, shoot_session *session, flow_error *err)
{
    const char *wanted = version_text(flow_arena_of(at), session->shoot.spec->version), *ran = NULL;
    return shoot_version_that_ran(at, &ran, err) &&
           (text_equal(ran, wanted) || flow_fail(err, FLOW_INVALID,
                                           "the control plane does not run %s yet; reconcile the shoot first", wanted));
}

static bool conclude(flow_attempt *at, shoot_session *session, bool succeeded, flow_error *err)
{
    const nodes_request *request = session->command->arguments;
    *request->again = succeeded && json_first(request->queue->rounds);
    if (*request->again)
        return true;
    upgrade_round round;
    if (!succeeded || !round_read(at, request->pool, request->queue, &round, err))
        return false;
    *request->again = json_first(round_choice(&round)) != NULL;
    if (*request->again)
        return true;
    if (json_first(round.own))
        session_warn(session, "these Nodes have kubelets of your own, which are yours to upgrade: %s",
            list_abridged(round.arena, round.own));
    return !json_first(round.unready) ||
           flow_fail(err, FLOW_PERMANENT, "these Nodes are not ready, and were not upgraded: %s",
               list_abridged(round.arena, round.unready));
}

const shoot_operation operation_upgrade_nodes = {"upgrade-nodes.graph", OPERATION_WRITES,
    .steps = STEPS(pause_refuse, session_read_ahead, session_resolve, guard_shoot, nodes_guard, guard_control_plane),
    .conclude = conclude};
