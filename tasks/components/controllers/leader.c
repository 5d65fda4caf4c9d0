#include "tasks/components/controllers/leader.h"

#include "tasks/base/text.h"
#include "tasks/credentials/access.h"
#include "tasks/workload/check.h"

#include <stdlib.h>

/* A new pod first lets its predecessor's Lease of 15 seconds run out. A leader renews every two. */
#define ELECTION_TIME (25 * FLOW_SECOND)
#define RENEWAL_TIME (4 * FLOW_SECOND)
#define POLL_PERIOD (250 * FLOW_MILLISECOND)

const cJSON *leader_ready_pod(const cJSON *pods)
{
    JSON_EACH (pod, pods)
        if (kube_pod_is_ready(pod))
            return pod;
    return NULL;
}

/* A list is empty where a get would fail. */
bool leader_read_lease(flow_attempt *at, const char *name, const cJSON **lease, flow_error *err)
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

flow_time leader_renewal(const cJSON *lease)
{
    return text_time(JSON_TEXT(lease, "spec", "renewTime"));
}

flow_time leader_acquisition(const cJSON *lease)
{
    return text_time(JSON_TEXT(lease, "spec", "acquireTime"));
}

/* The earliest time at which the pod's process can have started. Its status may lag. */
static flow_time start_of(const cJSON *pod)
{
    const cJSON *container = json_first(JSON_AT(pod, "status", "containerStatuses"));
    const char *started = JSON_TEXT(container, "state", "running", "startedAt");
    return text_time(text_or(started, JSON_TEXT(pod, "metadata", "creationTimestamp")));
}

bool leader_may_be_among(const cJSON *pods, const cJSON *lease)
{
    JSON_EACH (pod, pods)
        if (!kube_pod_has_ended(pod) && start_of(pod) <= leader_acquisition(lease))
            return true;
    return false;
}

flow_time leader_election_time_left(const cJSON *pod, flow_time now)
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
        if (!flow_sleep(at, POLL_PERIOD, err) || !leader_read_lease(at, name, &lease, err))
            return false;
        *renewed = leader_renewal(lease) > last;
    }
    return true;
}

bool leader_await(flow_attempt *at, const char *name, const char *role, flow_error *err)
{
    const shoot *s = shoot_of(at);
    const cJSON *pods = kube_list(at, s->seed, workload_pods(at, role), err), *pod = leader_ready_pod(pods),
                *lease = NULL;
    if (!pod || leader_election_time_left(pod, kube_cluster_now(s->seed_cluster)) <= 0)
        return pods != NULL;
    if (!leader_read_lease(at, name, &lease, err))
        return false;
    if (leader_may_be_among(pods, lease))
        return true;

    flow_waiting(at, "%s does not lead yet", name);
    flow_time patience = leader_election_time_left(pod, kube_cluster_now(s->seed_cluster));
    bool leads = false;
    if (!await_renewal(at, name, leader_renewal(lease), patience, &leads, err))
        return false;
    if (!leads)
        flow_note(at, "warning: %s runs, but has not won its leader election; `flowrun status` says why", name);
    return true;
}

bool leader_is_writing(flow_attempt *at, const char *name)
{
    const cJSON *lease = NULL;
    return leader_read_lease(at, name, &lease, &(flow_error){0}) &&
           llabs(kube_cluster_now(shoot_of(at)->seed_cluster) - leader_renewal(lease)) < RENEWAL_TIME;
}

bool leader_check(flow_attempt *at, health_report *report, const char *name, const char *role, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    const cJSON *pods = kube_list(at, s->seed, workload_pods(at, role), err);
    const cJSON *pod = leader_ready_pod(pods), *lease = NULL;
    if (!pod)
        return pods != NULL; /* the check of the workload has named that */
    if (!leader_read_lease(at, name, &lease, err))
        return false;
    flow_time renewed = leader_renewal(lease), now = health_now(report);
    flow_time expires = renewed + JSON_INTEGER(lease, "spec", "leaseDurationSeconds") * FLOW_SECOND;
    bool leads = renewed > start_of(pod) && expires > now;
    if (!leads && !await_renewal(at, name, renewed, leader_election_time_left(pod, now), &leads, err))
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
