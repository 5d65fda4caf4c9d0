#include "tasks/kube/read/goals.h"

#include "tasks/base/text.h"

#include <inttypes.h>

const char *kube_exists(flow_arena *arena, const cJSON *objects, const void *user)
{
    (void)arena, (void)user;
    return json_first(objects) ? NULL : "not found";
}

/* A namespace says in its conditions what keeps it. */
static void append_blockers(flow_buffer *state, const cJSON *object)
{
    const char *separator = ", held by finalizer ";
    JSON_EACH (finalizer, JSON_AT(object, "metadata", "finalizers")) {
        flow_appendf(state, "%s%s", separator, text_or(json_text(finalizer), ""));
        separator = ", ";
    }
    JSON_EACH (condition, JSON_AT(object, "status", "conditions"))
        if (text_starts(JSON_TEXT(condition, "type"), "Namespace") &&
            text_equal(JSON_TEXT(condition, "status"), "True"))
            flow_appendf(state, "; %s", text_or(JSON_TEXT(condition, "message"), "blocked"));
}

const char *kube_gone(flow_arena *arena, const cJSON *objects, const void *user)
{
    (void)user;
    const cJSON *first = json_first(objects);
    if (!first)
        return NULL;
    flow_buffer state = {.arena = arena};
    bool going = JSON_AT(first, "metadata", "deletionTimestamp");
    if (first->next)
        flow_appendf(&state, "%zu left; ", json_count(objects));
    flow_appendf(&state, "%s %s", kube_name(first), going ? "is being deleted" : "still exists");
    if (going)
        append_blockers(&state, first);
    return state.text;
}

/* The controllers leave pods that have ended out of these counts, so a dead pod holds nothing up. */
typedef struct {
    int64_t wanted;
    int64_t updated; /* with those that a partition holds back */
    int64_t available, old;
} rollout;

static rollout rollout_of(const cJSON *workload)
{
    const cJSON *status = JSON_AT(workload, "status"), *replicas = JSON_AT(workload, "spec", "replicas");
    const char *kind = JSON_TEXT(workload, "kind");
    if (text_equal(kind, "DaemonSet"))
        return (rollout){JSON_INTEGER(status, "desiredNumberScheduled"), JSON_INTEGER(status, "updatedNumberScheduled"),
            JSON_INTEGER(status, "numberAvailable"), .old = 0};

    rollout r = {replicas ? json_integer(replicas) : 1, .updated = JSON_INTEGER(status, "updatedReplicas")};
    if (text_equal(kind, "StatefulSet")) {
        r.available = JSON_INTEGER(status, "readyReplicas");
        r.updated += JSON_INTEGER(workload, "spec", "updateStrategy", "rollingUpdate", "partition");
    } else {
        r.available = JSON_INTEGER(status, "availableReplicas");
        r.old = JSON_INTEGER(status, "replicas") - r.updated;
        r.wanted = r.updated > r.wanted ? r.updated : r.wanted;
    }
    return r;
}

/* NULL once the rollout is over, by the rules of `kubectl rollout status`. */
static const char *rollout_state(flow_arena *arena, const cJSON *workload)
{
    rollout r = rollout_of(workload);
    if (JSON_INTEGER(workload, "status", "observedGeneration") < JSON_INTEGER(workload, "metadata", "generation"))
        return "its controller has not seen the latest change";
    if (r.available < r.wanted)
        return flow_format(arena, "%" PRId64 " of %" PRId64 " replicas available", r.available, r.wanted);
    if (r.updated < r.wanted)
        return flow_format(arena, "%" PRId64 " of %" PRId64 " replicas updated", r.updated, r.wanted);
    if (r.old > 0)
        return flow_format(arena, "%" PRId64 " replicas left where %" PRId64 " are wanted", r.wanted + r.old, r.wanted);
    return NULL;
}

const char *kube_rolled_out(flow_arena *arena, const cJSON *objects, const void *user)
{
    JSON_EACH (workload, objects) {
        const char *state = rollout_state(arena, workload);
        if (state)
            return objects->child->next ? flow_format(arena, "%s: %s", kube_name(workload), state) : state;
    }
    return kube_exists(arena, objects, user);
}

const char *kube_pods_ended(flow_arena *arena, const cJSON *objects, const void *user)
{
    (void)user;
    JSON_EACH (pod, objects)
        if (!kube_pod_has_ended(pod))
            return flow_format(arena, "%s has not ended", kube_name(pod));
    return NULL;
}

const char *kube_pods_settled(flow_arena *arena, const cJSON *objects, const void *user)
{
    (void)user;
    JSON_EACH (pod, objects)
        if (!kube_pod_has_ended(pod) && JSON_AT(pod, "metadata", "deletionTimestamp"))
            return flow_format(arena, "%s is shutting down", kube_name(pod));
    return NULL;
}
