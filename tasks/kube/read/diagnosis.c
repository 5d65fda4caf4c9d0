#include "tasks/kube/read/diagnosis.h"

#include "tasks/base/text.h"
#include "tasks/kube/read/goals.h"

#include <inttypes.h>
#include <string.h>

enum { LOG_LINES = 8, LOG_BYTES = 2000 };

static const kube_reply *ask(kube_caller caller, kube_ref ref, const char *suffix, bool plain)
{
    flow_error ignored;
    const char *path = kube_path(caller, ref, &ignored);
    kube_request *request = FLOW_NEW(caller.arena, kube_request, 1);
    *request = (kube_request){
        .path = flow_format(caller.arena, "%s%s", text_or(path, ""), suffix), .plain = plain, .once = true};
    return path && kube_send(caller, request, &ignored) ? &request->reply : NULL;
}

static const char *latest_warning(kube_caller caller, const cJSON *object, const char *since)
{
    const char *query = flow_format(caller.arena, "?fieldSelector=type%%3DWarning,involvedObject.uid%%3D%s",
        http_escape(caller.arena, text_or(JSON_TEXT(object, "metadata", "uid"), "")));
    const kube_reply *reply = ask(caller, KUBE_ALL(KUBE_EVENT, kube_ref_of(object).namespace, NULL), query, false);
    const char *message = NULL, *latest = since;
    JSON_EACH (event, reply ? JSON_AT(reply->json, "items") : NULL) {
        const char *time = text_or(JSON_TEXT(event, "lastTimestamp"), text_or(JSON_TEXT(event, "eventTime"), ""));
        if (strcmp(time, latest) >= 0) {
            latest = time;
            message = JSON_TEXT(event, "message");
        }
    }
    return message;
}

static void append_log(kube_caller caller, flow_buffer *text, const cJSON *pod, const cJSON *container)
{
    bool restarted = !JSON_AT(container, "state", "terminated");
    const char *query = flow_format(caller.arena, "/log?container=%s&tailLines=%d&limitBytes=%d%s",
        http_escape(caller.arena, text_or(JSON_TEXT(container, "name"), "")), LOG_LINES, LOG_BYTES,
        restarted ? "&previous=true" : "");
    const kube_reply *reply = ask(caller, kube_ref_of(pod), query, true);
    size_t size = reply ? strlen(reply->text) : 0;
    if (size)
        flow_appendf(text, "\n%.*s", (int)size - (reply->text[size - 1] == '\n'), reply->text);
}

static const char *diagnose_container(kube_caller caller, const cJSON *pod, const cJSON *container, bool logs)
{
    const cJSON *waiting = JSON_AT(container, "state", "waiting"), *exit = JSON_AT(container, "state", "terminated");
    const char *reason = JSON_TEXT(waiting, "reason"), *message = JSON_TEXT(waiting, "message");
    if (!exit)
        exit = JSON_AT(container, "lastState", "terminated");
    bool crashed = JSON_INTEGER(exit, "exitCode") != 0;
    bool stuck = reason && !text_among(reason, TEXTS("ContainerCreating", "PodInitializing"));
    if (JSON_TRUE(container, "ready") || (!crashed && !stuck))
        return NULL;

    flow_buffer text = {.arena = caller.arena};
    flow_appendf(&text, "container %s", text_or(JSON_TEXT(container, "name"), ""));
    if (stuck)
        flow_appendf(&text, ": %s", reason);
    if (crashed)
        flow_appendf(&text, ": exited with code %" PRId64 " (%s)", JSON_INTEGER(exit, "exitCode"),
            text_or(JSON_TEXT(exit, "reason"), "Error"));
    else if (message)
        flow_appendf(&text, ": %s", message);
    if (crashed && logs)
        append_log(caller, &text, pod, container);
    return text.text;
}

static const char *diagnose_pod(kube_caller caller, const cJSON *pod, bool logs)
{
    const cJSON *status = JSON_AT(pod, "status"), *scheduled = kube_condition(pod, "PodScheduled");
    if (text_equal(JSON_TEXT(scheduled, "status"), "False"))
        return text_or(JSON_TEXT(scheduled, "message"), "not scheduled");
    const cJSON *containers = JSON_ARRAY(
        caller.arena, SPLICE(JSON_AT(status, "initContainerStatuses")), SPLICE(JSON_AT(status, "containerStatuses")));
    JSON_EACH (container, containers) {
        const char *cause = diagnose_container(caller, pod, container, logs);
        if (cause)
            return cause;
    }
    const char *unready = flow_format(caller.arena, "%s but not ready", text_or(JSON_TEXT(status, "phase"), "Pending"));
    return text_or(latest_warning(caller, pod, ""), unready);
}

static bool is_troubled(const cJSON *pod)
{
    return !JSON_AT(pod, "metadata", "deletionTimestamp") && !kube_pod_has_ended(pod) &&
           !text_equal(JSON_TEXT(kube_condition(pod, "Ready"), "status"), "True");
}

static const char *last_creation(const cJSON *pods)
{
    const char *last = "";
    JSON_EACH (pod, pods) {
        const char *time = text_or(JSON_TEXT(pod, "metadata", "creationTimestamp"), "");
        if (strcmp(time, last) > 0)
            last = time;
    }
    return last;
}

static const char *diagnose_workload(kube_caller caller, const cJSON *workload, bool logs)
{
    kube_ref selected = kube_pods_of(caller.arena, workload);
    const cJSON *pods = selected.selector ? kube_fetch_all(caller, selected, NULL, &(flow_error){0}) : NULL;
    JSON_EACH (pod, pods) {
        if (is_troubled(pod))
            return flow_format(caller.arena, "pod %s: %s", kube_name(pod), diagnose_pod(caller, pod, logs));
    }
    const char *refusal = JSON_TEXT(kube_condition(workload, "ReplicaFailure"), "message");
    /* Events stay for an hour, but a warning is over once the workload has made another pod. */
    return refusal ? refusal : latest_warning(caller, workload, last_creation(pods));
}

const char *kube_diagnose(kube_caller caller, const cJSON *objects, bool logs)
{
    JSON_EACH (object, objects) {
        const char *kind = JSON_TEXT(object, "kind");
        if (text_equal(kind, "Pod") && is_troubled(object))
            return diagnose_pod(caller, object, logs);
        if (text_among(kind, TEXTS("Service", "PersistentVolumeClaim")))
            return latest_warning(caller, object, "");
        if (JSON_AT(object, "spec", "template") &&
            kube_rolled_out(caller.arena, kube_as_array(caller.arena, object), NULL))
            return diagnose_workload(caller, object, logs);
    }
    return NULL;
}
