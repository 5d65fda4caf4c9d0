#include "tasks/components/controllers/leader.h"

#include "tasks/base/text.h"
#include "tasks/credentials/access.h"
#include "tasks/shoot/notes.h"
#include "tasks/workload/check.h"

#include <stdlib.h>

/* A new pod first lets its predecessor's Lease of 15 seconds run out. A leader renews every two. */
#define ELECTION_TIME (25 * FLOW_SECOND)
#define RENEWAL_TIME (4 * FLOW_SECOND)
#define CLEARLY_OLD (30 * FLOW_SECOND) /* even by a Node's clock that is somewhat behind */
#define ENDING_TIME (10 * FLOW_SECOND) /* of a pod that is shutting down */
#define RECALL_TIME (3 * FLOW_SECOND)  /* for the seed to repeat what has happened to its pods */
#define ANSWER_TIME (4 * FLOW_SECOND)  /* the shoot may be out of flowrun's reach */
#define POLL_PERIOD (250 * FLOW_MILLISECOND)

static const cJSON *ready_pod(const cJSON *pods)
{
    JSON_EACH (pod, pods)
        if (kube_pod_is_ready(pod))
            return pod;
    return NULL;
}

/* `*lease` is NULL unless somebody holds it. A list is empty where a get would fail. */
static bool read_held_lease(flow_attempt *at, const char *name, const cJSON **lease, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    kube_client *client = shoot_client(at, err);
    const char *path = flow_format(
        arena, "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases?fieldSelector=metadata.name%%3D%s", name);
    const char *body = client ? kube_read_path(at, client, path, err) : NULL;
    if (!body)
        return false;
    const cJSON *found = json_first(JSON_AT(json_parse(arena, body, strlen(body)), "items"));
    *lease = *text_or(JSON_TEXT(found, "spec", "holderIdentity"), "") ? found : NULL;
    return true;
}

static flow_time renewal_of(const cJSON *lease)
{
    return text_time(JSON_TEXT(lease, "spec", "renewTime"));
}

static flow_time acquisition_of(const cJSON *lease)
{
    return text_time(JSON_TEXT(lease, "spec", "acquireTime"));
}

static const cJSON *container_of(const cJSON *pod)
{
    return json_first(JSON_AT(pod, "status", "containerStatuses"));
}

/* The earliest time at which the pod's process can have started. Its status may lag. */
static flow_time start_of(const cJSON *pod)
{
    const char *started = JSON_TEXT(container_of(pod), "state", "running", "startedAt");
    return text_time(text_or(started, JSON_TEXT(pod, "metadata", "creationTimestamp")));
}

bool leader_may_be_among(const cJSON *pods, const cJSON *lease)
{
    JSON_EACH (pod, pods)
        if (!kube_pod_has_ended(pod) && start_of(pod) <= acquisition_of(lease))
            return true;
    return false;
}

/* A kubelet gives its times in whole seconds. */
static bool spans_tenure(const cJSON *ended, const cJSON *lease)
{
    return JSON_TEXT(ended, "startedAt") && text_time(JSON_TEXT(ended, "startedAt")) <= acquisition_of(lease) &&
           renewal_of(lease) < text_time(JSON_TEXT(ended, "finishedAt")) + FLOW_SECOND;
}

/* A holder is named after its host, which is its pod unless that uses the Node's network. */
static bool names_another_pod(const cJSON *lease, const cJSON *pod)
{
    const char *holder = JSON_TEXT(lease, "spec", "holderIdentity");
    return text_starts(holder, kube_name(lease)) && !text_starts(holder, kube_name(pod));
}

const char *leader_has_ended(flow_arena *arena, const cJSON *pods, const void *lease)
{
    (void)arena;
    JSON_EACH (pod, pods) {
        const cJSON *container = container_of(pod);
        if (!names_another_pod(lease, pod) && (spans_tenure(JSON_AT(container, "state", "terminated"), lease) ||
                                                  spans_tenure(JSON_AT(container, "lastState", "terminated"), lease)))
            return NULL;
    }
    return "no kubelet has reported the leader's end";
}

/* Negative once the pod has had time enough to win its election. `now` is by the seed's clock. */
static flow_time election_time_left(const cJSON *pod, flow_time now)
{
    flow_time ready_for = now - text_time(JSON_TEXT(kube_condition(pod, "Ready"), "lastTransitionTime"));
    return ELECTION_TIME - (ready_for > 0 ? ready_for : 0);
}

/* A Node's clock may be off, so only the lack of a renewal proves that nobody leads. */
static bool await_renewal(
    flow_attempt *at, const char *name, flow_time last, flow_time patience, bool *renewed, flow_error *err)
{
    flow_time give_up = flow_now() + (patience > RENEWAL_TIME ? patience : RENEWAL_TIME);
    for (*renewed = false; !*renewed && flow_now() < give_up;) {
        const cJSON *lease = NULL;
        if (!flow_sleep(at, POLL_PERIOD, err) || !read_held_lease(at, name, &lease, err))
            return false;
        *renewed = renewal_of(lease) > last;
    }
    return true;
}

static bool is_clearly_old(const shoot *s, const cJSON *lease)
{
    return kube_cluster_now(s->seed_cluster) - renewal_of(lease) >= CLEARLY_OLD;
}

static bool is_restored(flow_attempt *at, const cJSON *lease)
{
    shoot_notes notes;
    return shoot_of(at)->restore && shoot_notes_read(at, &notes, &(flow_error){0}) &&
           acquisition_of(lease) < notes.restored;
}

void leader_expect_end(flow_attempt *at)
{
    shoot *s = flow_context(at);
    cJSON *list = NULL;
    flow_error ignored;
    const char *path = flow_format(flow_arena_of(at), "/api/v1/namespaces/%s/pods?limit=1", s->ns);
    if (!s->pods_before_stop && !kube_is_dry(s->seed) &&
        json_first(kube_look(at, s->seed, workload_pods(at, ROLE_CONTROLLER_MANAGER), &ignored)) &&
        kube_read_document(at, s->seed, path, &list, &ignored))
        s->pods_before_stop = strtoull(text_or(JSON_TEXT(list, "metadata", "resourceVersion"), ""), NULL, 10);
}

/* A pod that was deleted by force may still run, so a pod's absence proves nothing. A rollout ends the old pod only
 * once its `successor` is ready. */
static bool saw_holder_end(flow_attempt *at, kube_ref pods, const cJSON *successor, const cJSON *lease)
{
    flow_arena *arena = flow_arena_of(at);
    const shoot *s = shoot_of(at);
    const char *since = s->pods_before_stop ? flow_format(arena, "%llu", s->pods_before_stop)
                                            : JSON_TEXT(successor, "metadata", "resourceVersion");
    flow_error ignored;
    if (!since)
        return !leader_has_ended(arena, kube_list(at, s->seed, pods, &ignored), lease);
    kube_goal goal = KUBE_UNTIL(leader_has_ended, lease, .since = since);
    return kube_wait(flow_attempt_within(at, arena, RECALL_TIME), s->seed, pods, goal, &ignored);
}

/* The resourceVersion makes the write fail if the Lease has been renewed, or if another holder has come. */
static bool release_lease(flow_attempt *at, const char *name, const cJSON *lease, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const cJSON *patch = KUBE_OBJECT(arena, KUBE_REF(KUBE_LEASE, "kube-system", name),
        OBJ("metadata", STR("resourceVersion", JSON_TEXT(lease, "metadata", "resourceVersion"))),
        OBJ("spec", STR("holderIdentity", "")));
    return kube_patch_unread(flow_attempt_within(at, arena, ANSWER_TIME), shoot_connect(at, err), patch, err);
}

bool leader_free(flow_attempt *at, const char *name, const char *role)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    flow_error ignored;
    kube_ref ref = workload_pods(at, role);
    const cJSON *pod = ready_pod(kube_list(at, s->seed, ref, &ignored)), *lease = NULL;
    if (pod && election_time_left(pod, kube_cluster_now(s->seed_cluster)) <= 0)
        return true;

    /* The pod's predecessor leads until it ends, and leaves its Lease behind. */
    if (!kube_wait(flow_attempt_within(at, arena, ENDING_TIME), s->seed, ref, KUBE_UNTIL(kube_pods_settled), &ignored))
        return true;
    if (!read_held_lease(flow_attempt_within(at, arena, ANSWER_TIME), name, &lease, &ignored))
        return false;
    const cJSON *pods = lease ? kube_list(at, s->seed, kube_fresh(ref), &ignored) : NULL;
    if (pods && !leader_may_be_among(pods, lease) &&
        (is_clearly_old(s, lease) || is_restored(at, lease) || saw_holder_end(at, ref, pod, lease)))
        release_lease(at, name, lease, &ignored);
    return true;
}

bool leader_may_be_left(flow_attempt *at, const char *name, const char *role)
{
    const cJSON *lease = NULL;
    if (!read_held_lease(shoot_attempt_apart(at, ANSWER_TIME), name, &lease, &(flow_error){0}))
        return true;
    return lease && !is_clearly_old(shoot_of(at), lease) && !saw_holder_end(at, workload_pods(at, role), NULL, lease);
}

bool leader_await(flow_attempt *at, const char *name, const char *role, flow_error *err)
{
    const shoot *s = shoot_of(at);
    const cJSON *pods = kube_list(at, s->seed, workload_pods(at, role), err), *pod = ready_pod(pods), *lease = NULL;
    if (!pod || election_time_left(pod, kube_cluster_now(s->seed_cluster)) <= 0)
        return pods != NULL;
    if (!read_held_lease(at, name, &lease, err))
        return false;
    if (leader_may_be_among(pods, lease))
        return true;

    flow_waiting(at, "%s does not lead yet", name);
    flow_time patience = election_time_left(pod, kube_cluster_now(s->seed_cluster));
    bool leads = false;
    if (!await_renewal(at, name, renewal_of(lease), patience, &leads, err))
        return false;
    if (!leads)
        flow_note(at, "warning: %s runs, but has not won its leader election; `flowrun status` says why", name);
    return true;
}

bool leader_is_writing(flow_attempt *at, const char *name)
{
    const cJSON *lease = NULL;
    return read_held_lease(at, name, &lease, &(flow_error){0}) &&
           llabs(kube_cluster_now(shoot_of(at)->seed_cluster) - renewal_of(lease)) < RENEWAL_TIME;
}

bool leader_check(flow_attempt *at, health_report *report, const char *name, const char *role, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    const cJSON *pods = kube_list(at, s->seed, workload_pods(at, role), err);
    const cJSON *pod = ready_pod(pods), *lease = NULL;
    if (!pod)
        return pods != NULL; /* the check of the workload has named that */
    if (!read_held_lease(at, name, &lease, err))
        return false;
    flow_time renewed = renewal_of(lease), now = health_now(report);
    flow_time expires = renewed + JSON_INTEGER(lease, "spec", "leaseDurationSeconds") * FLOW_SECOND;
    bool leads = renewed > start_of(pod) && expires > now;
    if (!leads && !await_renewal(at, name, renewed, election_time_left(pod, now), &leads, err))
        return false;
    if (leads)
        return true;

    flow_error ignored;
    const char *path = flow_format(arena, "/api/v1/namespaces/%s/pods/%s/log?tailLines=50", s->ns, kube_name(pod));
    const char *line = workload_decisive_line(arena, kube_read_path(at, s->seed, path, &ignored));
    health_fail_workload(
        report, name, flow_format(arena, "it holds no fresh leader Lease%s%s", line ? ": " : "", text_or(line, "")));
    return true;
}
