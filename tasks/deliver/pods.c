#include "tasks/deliver/pods.h"

#include "flow/lending.h"
#include "tasks/base/text.h"
#include "tasks/kube/object/amend.h"

enum { DEFAULT_GRACE_SECONDS = 30, SPARE_SECONDS = 30, LONGEST_GRACE_SECONDS = 3600 };

static bool is_role(const cJSON *object)
{
    return kube_is(object, KUBE_ROLE) || kube_is(object, KUBE_CLUSTER_ROLE);
}

static bool is_binding(const cJSON *object)
{
    return kube_is(object, KUBE_ROLE_BINDING) || kube_is(object, KUBE_CLUSTER_ROLE_BINDING);
}

/* NULL unless the object makes pods. */
static const cJSON *pod_spec_of(const cJSON *object)
{
    return kube_is_custom(object) ? NULL : kube_pod_spec(object);
}

/* A Deployment's ReplicaSets and a CronJob's Jobs bear its name and one more word. */
static bool is_made_by(const cJSON *pod, const cJSON *workload)
{
    const char *kind = JSON_TEXT(workload, "kind"), *name = kube_name(workload);
    const char *between = text_equal(kind, "Deployment") ? "ReplicaSet" : text_equal(kind, "CronJob") ? "Job" : NULL;
    const cJSON *owner = json_find(JSON_AT(pod, "metadata", "ownerReferences"), "kind", text_or(between, kind));
    const char *owner_name = JSON_TEXT(owner, "name");
    return between ? text_starts(owner_name, name) && strrchr(owner_name, '-') == owner_name + strlen(name)
                   : text_equal(owner_name, name);
}

static bool is_bound_by(const cJSON *binding, const char *namespace, const char *account)
{
    JSON_EACH (subject, JSON_AT(binding, "subjects"))
        if (text_equal(JSON_TEXT(subject, "kind"), "ServiceAccount") &&
            text_equal(JSON_TEXT(subject, "name"), account) &&
            text_equal(text_or(JSON_TEXT(subject, "namespace"), kube_ref_of(binding).namespace), namespace))
            return true;
    return false;
}

/* An earlier run may have deleted the workload, so the pod's account counts too. */
bool pod_holds_up(const cJSON *pod, const cJSON *doomed)
{
    const char *namespace = kube_ref_of(pod).namespace, *account = JSON_TEXT(pod, "spec", "serviceAccountName");
    bool stopping = JSON_AT(pod, "metadata", "deletionTimestamp");
    if (!stopping && kube_pod_has_ended(pod))
        return false;
    JSON_EACH (object, doomed) {
        bool beside = text_equal(kube_ref_of(object).namespace, namespace);
        bool is_account = beside && kube_is(object, KUBE_SERVICE_ACCOUNT) && text_equal(kube_name(object), account);
        if ((beside && pod_spec_of(object) && is_made_by(pod, object)) ||
            (is_account && (stopping || JSON_AT(pod, "spec", "nodeName"))) ||
            (stopping && is_binding(object) && is_bound_by(object, namespace, account)))
            return true;
    }
    return false;
}

static const char *still_running(flow_arena *arena, const cJSON *pods, const void *doomed)
{
    JSON_EACH (pod, pods)
        if (pod_holds_up(pod, doomed))
            return flow_format(arena, "%s has not ended", kube_name(pod));
    return NULL;
}

/* An object with a member for each namespace in which such pods can be. It is empty if no right is at stake. */
static const cJSON *namespaces_at_stake(flow_arena *arena, const cJSON *doomed)
{
    cJSON *namespaces = JSON(arena, NOTHING);
    bool takes_rights = false;
    JSON_EACH (object, doomed) {
        bool is_account = kube_is(object, KUBE_SERVICE_ACCOUNT);
        takes_rights |= is_account || is_role(object) || is_binding(object);
        const char *namespace = kube_ref_of(object).namespace;
        if (namespace && (is_account || is_binding(object) || pod_spec_of(object)))
            json_add(arena, namespaces, BOOL(namespace, true));
        JSON_EACH (subject, is_binding(object) ? JSON_AT(object, "subjects") : NULL)
            if (JSON_TEXT(subject, "namespace"))
                json_add(arena, namespaces, BOOL(JSON_TEXT(subject, "namespace"), true));
    }
    return takes_rights ? namespaces : JSON(arena, NOTHING);
}

/* The longest grace period and a little more, but half of the attempt's time is left for the deletions. */
static flow_time patience_for(flow_attempt *at, const cJSON *doomed)
{
    int64_t longest = DEFAULT_GRACE_SECONDS;
    JSON_EACH (object, doomed) {
        int64_t grace = JSON_INTEGER(pod_spec_of(object), "terminationGracePeriodSeconds");
        if (grace > longest)
            longest = grace < LONGEST_GRACE_SECONDS ? grace : LONGEST_GRACE_SECONDS;
    }
    flow_time patience = (longest + SPARE_SECONDS) * FLOW_SECOND, half = (flow_deadline(at) - flow_now()) / 2;
    return patience < half ? patience : half;
}

bool pods_await_end(flow_attempt *at, kube_client *client, const cJSON *doomed, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    flow_attempt *bounded = flow_attempt_within(at, arena, patience_for(at, doomed));
    JSON_EACH (namespace, namespaces_at_stake(arena, doomed)) {
        kube_ref pods = kube_fresh(KUBE_ALL(KUBE_POD, namespace->string, NULL));
        if (kube_wait(bounded, client, pods, KUBE_UNTIL(still_running, .user = doomed), err))
            continue;
        if (err->kind != FLOW_TRANSIENT || flow_now() < flow_deadline(bounded))
            return false;
        flow_note(at, "accounts and rights are deleted although pods still use them: %.*s",
            (int)strcspn(err->message, "\n"), err->message);
        return flow_reclaim_slot(at, err);
    }
    return true;
}
