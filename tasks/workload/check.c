#include "tasks/workload/check.h"

#include "tasks/base/text.h"
#include "tasks/kube/read/diagnosis.h"

#include <ctype.h>

/* Time enough to pull an image and to start. */
#define START_PATIENCE (5 * FLOW_MINUTE)

/* As klog, cobra, Go's runtime and etcd write them. */
static bool is_error(const char *line)
{
    return (strchr("EF", line[0]) && isdigit((unsigned char)line[1])) || text_starts(line, "Error: ") ||
           text_starts(line, "panic: ") || text_starts(line, "{\"level\":\"fatal\"") ||
           text_starts(line, "{\"level\":\"panic\"");
}

const char *workload_decisive_line(flow_arena *arena, const char *log)
{
    const char *last = NULL, *error = NULL;
    char *rest = NULL;
    char *lines = flow_format(arena, "%s", text_or(log, ""));
    for (const char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        last = line;
        error = is_error(line) ? line : error;
    }
    const char *line = text_or(error, last);

    /* etcd's lines are JSON, and most of a fatal one is its stack. */
    const cJSON *entry = line ? json_parse(arena, line, strlen(line)) : NULL;
    const char *message = JSON_TEXT(entry, "msg"), *cause = JSON_TEXT(entry, "error");
    return message && cause ? flow_format(arena, "%s: %s", message, cause) : text_or(message, line);
}

const char *workload_crash_log(const cJSON *pod)
{
    for (const char *const *key = TEXTS("initContainerStatuses", "containerStatuses"); *key; key++) {
        JSON_EACH (container, JSON_AT(pod, "status", *key)) {
            const cJSON *exit = JSON_AT(container, "state", "terminated");
            if (!exit)
                exit = JSON_AT(container, "lastState", "terminated");
            if (!JSON_TRUE(container, "ready") && JSON_INTEGER(exit, "exitCode") != 0)
                return text_or(JSON_TEXT(exit, "message"), "");
        }
    }
    return NULL;
}

static bool is_failing(flow_arena *arena, const cJSON *pod)
{
    const cJSON *containers = JSON_ARRAY(arena, SPLICE(JSON_AT(pod, "status", "initContainerStatuses")),
        SPLICE(JSON_AT(pod, "status", "containerStatuses")));
    JSON_EACH (container, containers) {
        const char *reason = JSON_TEXT(container, "state", "waiting", "reason");
        if (reason && !text_among(reason, TEXTS("ContainerCreating", "PodInitializing")))
            return true;
    }
    return workload_crash_log(pod) || text_equal(JSON_TEXT(kube_condition(pod, "PodScheduled"), "status"), "False");
}

/* A rollout moves while a young pod is starting or an old one is shutting down, and no pod fails. */
bool workload_is_stuck(flow_arena *arena, const cJSON *pods, flow_time now)
{
    bool moving = false;
    JSON_EACH (pod, pods) {
        bool ended = kube_pod_has_ended(pod);
        bool ready = kube_pod_is_ready(pod);
        const char *deleted = JSON_TEXT(pod, "metadata", "deletionTimestamp");
        if (ended || (ready && !deleted))
            continue;
        if (!deleted && is_failing(arena, pod))
            return true;
        flow_time since = 0;
        text_parse_timestamp(text_or(deleted, JSON_TEXT(pod, "metadata", "creationTimestamp")), &since);
        moving = moving || now - since < START_PATIENCE;
    }
    return !moving;
}

/* Adds what the pods say to the state of a workload. */
static const char *with_cause(flow_attempt *at, const char *state, const cJSON *workload, const cJSON *pods)
{
    flow_arena *arena = flow_arena_of(at);
    flow_buffer text = {.arena = arena};
    const char *complaint =
        kube_diagnose(kube_caller_of(at, shoot_of(at)->seed), kube_as_array(arena, workload), false);
    flow_appendf(&text, "%s%s%s", state, complaint ? "; " : "", text_or(complaint, ""));
    JSON_EACH (pod, pods) {
        const char *line = workload_decisive_line(arena, workload_crash_log(pod));
        if (line && !JSON_AT(pod, "metadata", "deletionTimestamp"))
            return flow_format(arena, "%s: %s", text.text, line);
    }
    return text.text;
}

bool workload_is_growing(flow_arena *arena, const cJSON *workload, const cJSON *pods, flow_time now)
{
    if (!kube_is(workload, KUBE_DEPLOYMENT) || JSON_INTEGER(workload, "status", "readyReplicas") == 0 ||
        kube_condition(workload, "ReplicaFailure"))
        return false;
    /* With no unready pod, the missing ones are about to be created or counted. */
    JSON_EACH (pod, pods)
        if (!kube_pod_is_ready(pod))
            return !workload_is_stuck(arena, pods, now);
    return true;
}

static const char *problem_while_awake(flow_attempt *at, const cJSON *workload, const cJSON *pods, flow_time now)
{
    flow_arena *arena = flow_arena_of(at);
    int64_t wanted = JSON_INTEGER(workload, "spec", "replicas");
    if (!workload)
        return "missing";
    if (!wanted)
        return "scaled to zero";
    const char *shortfall = health_shortfall(arena, JSON_INTEGER(workload, "status", "readyReplicas"), wanted);
    if (shortfall)
        return workload_is_growing(arena, workload, pods, now) ? NULL : with_cause(at, shortfall, workload, pods);
    const char *unfinished = kube_rolled_out(arena, kube_as_array(arena, workload), NULL);
    if (unfinished && workload_is_stuck(arena, pods, now))
        return with_cause(at, flow_format(arena, "its rollout is stuck (%s)", unfinished), workload, pods);
    return NULL;
}

bool workload_check(flow_attempt *at, health_report *report, kube_ref ref, const char *role, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    cJSON *workload = NULL;
    if (!kube_get(at, s->seed, ref, &workload, err))
        return false;
    const cJSON *pods = kube_list(at, s->seed, workload_pods(at, role), err);
    if (!pods)
        return false;

    int64_t wanted = JSON_INTEGER(workload, "spec", "replicas");
    const char *problem = NULL;
    if (!s->hibernated)
        problem = problem_while_awake(at, workload, pods, health_now(report));
    else if (wanted || kube_pods_ended(arena, pods, NULL)) /* the workload's own count includes pods that have ended */
        problem = "still running";
    health_add_workload(report, ref.name, JSON_INTEGER(workload, "status", "readyReplicas"), wanted, problem);
    return true;
}
