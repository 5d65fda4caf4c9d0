#include "tasks/operations/nodes/drain.h"

#include "tasks/base/text.h"
#include "tasks/components/workers/nodes.h"
#include "tasks/credentials/access.h"
#include "tasks/kube/pods/evict.h"
#include "tasks/operations/nodes/poll.h"

#define CORDONED_ANNOTATION "flowrun/cordoned"
/* Charts set the autoscaler's annotations to say that a pod's files are only scratch. */
#define SAFE_TO_EVICT "cluster-autoscaler.kubernetes.io/safe-to-evict"

static bool is_in_comma_list(const char *name, const char *list)
{
    for (size_t length = 0; list && *list; list += length + strspn(list + length, ", ")) {
        length = strcspn(list, ", ");
        if (text_starts(list, name) && strlen(name) == length)
            return true;
    }
    return false;
}

static bool keeps_files_on_node(const cJSON *pod)
{
    JSON_EACH (volume, JSON_AT(pod, "spec", "volumes"))
        if (JSON_AT(volume, "emptyDir") && !JSON_AT(volume, "emptyDir", "medium") &&
            !is_in_comma_list(JSON_TEXT(volume, "name"), kube_annotation(pod, SAFE_TO_EVICT "-local-volumes")))
            return !text_equal(kube_annotation(pod, SAFE_TO_EVICT), "true");
    return false;
}

pod_fate drain_fate_of(const cJSON *pod)
{
    const char *controller = NULL;
    JSON_EACH (owner, JSON_AT(pod, "metadata", "ownerReferences"))
        controller = JSON_TRUE(owner, "controller") ? JSON_TEXT(owner, "kind") : controller;
    if (text_equal(controller, "DaemonSet") || kube_annotation(pod, "kubernetes.io/config.mirror") ||
        kube_label(pod, NODE_UPGRADE_LABEL) || kube_pod_has_ended(pod))
        return POD_STAYS;
    if (JSON_AT(pod, "metadata", "deletionTimestamp"))
        return POD_MOVES;
    return !controller ? POD_IS_LOST : keeps_files_on_node(pod) ? POD_LOSES_FILES : POD_MOVES;
}

static bool meets(const cJSON *node, const cJSON *expression)
{
    const char *value = kube_label(node, text_or(JSON_TEXT(expression, "key"), ""));
    const char *relation = JSON_TEXT(expression, "operator");
    if (text_among(relation, TEXTS("In", "NotIn")))
        return json_contains(JSON_AT(expression, "values"), value) == text_equal(relation, "In");
    return (value == NULL) == text_equal(relation, "DoesNotExist");
}

bool drain_pod_fits(const cJSON *pod, const cJSON *node)
{
    JSON_EACH (label, JSON_AT(pod, "spec", "nodeSelector"))
        if (!text_equal(kube_label(node, label->string), json_text(label)))
            return false;
    const cJSON *terms = JSON_AT(
        pod, "spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms");
    JSON_EACH (term, terms) {
        bool all = true;
        JSON_EACH (expression, JSON_AT(term, "matchExpressions"))
            all &= meets(node, expression);
        if (all)
            return true;
    }
    return !json_first(terms);
}

static bool refuse_losses(flow_attempt *at, const cJSON *node, const cJSON *pods, flow_error *err)
{
    JSON_EACH (pod, shoot_of(at)->forced ? NULL : pods) {
        pod_fate fate = drain_fate_of(pod);
        const char *name = kube_describe(flow_arena_of(at), kube_ref_of(pod));
        if (fate == POD_IS_LOST)
            return flow_fail(err, FLOW_PERMANENT,
                "no controller would replace %s on the Node %s; delete it, or give --force", name, kube_name(node));
        if (fate == POD_LOSES_FILES)
            return flow_fail(err, FLOW_PERMANENT,
                "%s on the Node %s would lose the files in its emptyDir; annotate it " SAFE_TO_EVICT
                "=true, or give --force",
                name, kube_name(node));
    }
    return true;
}

static bool evict_pods(flow_attempt *at, const cJSON *node, const char **pending, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    kube_client *client = shoot_client(at, err);
    const cJSON *pods = client ? kube_pods_on(at, client, kube_name(node), err) : NULL;
    if (!pods || !refuse_losses(at, node, pods, err))
        return false;
    JSON_EACH (pod, pods) {
        const char *name = kube_describe(arena, kube_ref_of(pod)), *obstacle = NULL;
        if (drain_fate_of(pod) == POD_STAYS)
            continue;
        if (!JSON_AT(pod, "metadata", "deletionTimestamp") && !kube_evict(at, client, pod, &obstacle, err))
            return false;
        if (obstacle || !*pending)
            *pending = obstacle ? flow_format(arena, "%s may not go: %s", name, obstacle)
                                : flow_format(arena, "%s has not ended", name);
    }
    return true;
}

static cJSON *cordon(flow_arena *arena, const cJSON *node, const void *user)
{
    (void)user;
    if (JSON_TRUE(node, "spec", "unschedulable"))
        return NULL;
    return KUBE_OBJECT(arena, kube_ref_of(node), ANNOTATIONS(STR(CORDONED_ANNOTATION, "true")),
        OBJ("spec", BOOL("unschedulable", true)));
}

static cJSON *uncordon(flow_arena *arena, const cJSON *node, const void *user)
{
    (void)user;
    if (!kube_annotation(node, CORDONED_ANNOTATION))
        return NULL;
    cJSON *patch = node_patch(arena, kube_name(node), NULL, JSON(arena, NODE(CORDONED_ANNOTATION, json_null(arena))));
    json_add(arena, patch, OBJ("spec", BOOL("unschedulable", false)));
    return patch;
}

bool drain_nodes(flow_attempt *at, const cJSON *nodes, flow_error *err)
{
    JSON_EACH (node, nodes) {
        kube_client *client = shoot_client(at, err);
        const cJSON *pods = client ? kube_pods_on(at, client, kube_name(node), err) : NULL;
        if (!pods || !refuse_losses(at, node, pods, err))
            return false;
    }
    return nodes_patch(at, nodes, cordon, NULL, err) && poll_nodes(at, nodes, evict_pods, err);
}

bool drain_undo(flow_attempt *at, const cJSON *nodes, flow_error *err)
{
    return nodes_patch(at, nodes, uncordon, NULL, err);
}
