#include "tasks/components/controllers/handover.h"

#include "tasks/base/text.h"
#include "tasks/components/controllers/leader.h"
#include "tasks/credentials/access.h"
#include "tasks/shoot/notes.h"
#include "tasks/workload/workload.h"

#include <stdlib.h>

#define CLEARLY_OLD (30 * FLOW_SECOND) /* even by a Node's clock that is somewhat behind */
#define ENDING_TIME (10 * FLOW_SECOND) /* of a pod that is shutting down */
#define RECALL_TIME (3 * FLOW_SECOND)  /* for the seed to repeat what has happened to its pods */
#define ANSWER_TIME (4 * FLOW_SECOND)  /* the shoot may be out of flowrun's reach */

/* A kubelet gives its times in whole seconds. */
static bool spans_tenure(const cJSON *ended, const cJSON *lease)
{
    return JSON_TEXT(ended, "startedAt") && text_time(JSON_TEXT(ended, "startedAt")) <= leader_acquisition(lease) &&
           leader_renewal(lease) < text_time(JSON_TEXT(ended, "finishedAt")) + FLOW_SECOND;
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
        const cJSON *container = json_first(JSON_AT(pod, "status", "containerStatuses"));
        if (!names_another_pod(lease, pod) && (spans_tenure(JSON_AT(container, "state", "terminated"), lease) ||
                                                  spans_tenure(JSON_AT(container, "lastState", "terminated"), lease)))
            return NULL;
    }
    return "no kubelet has reported the leader's end";
}

static bool is_clearly_old(const shoot *s, const cJSON *lease)
{
    return kube_cluster_now(s->seed_cluster) - leader_renewal(lease) >= CLEARLY_OLD;
}

static bool is_restored(flow_attempt *at, const cJSON *lease)
{
    shoot_notes notes;
    return shoot_of(at)->restore && shoot_notes_read(at, &notes, &(flow_error){0}) &&
           leader_acquisition(lease) < notes.restored;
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
    const cJSON *pod = leader_ready_pod(kube_list(at, s->seed, ref, &ignored)), *lease = NULL;
    if (pod && leader_election_time_left(pod, kube_cluster_now(s->seed_cluster)) <= 0)
        return true;

    /* The pod's predecessor leads until it ends, and leaves its Lease behind. */
    if (!kube_wait(flow_attempt_within(at, arena, ENDING_TIME), s->seed, ref, KUBE_UNTIL(kube_pods_settled), &ignored))
        return true;
    if (!leader_read_lease(flow_attempt_within(at, arena, ANSWER_TIME), name, &lease, &ignored))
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
    if (!leader_read_lease(shoot_attempt_apart(at, ANSWER_TIME), name, &lease, &(flow_error){0}))
        return true;
    return lease && !is_clearly_old(shoot_of(at), lease) && !saw_holder_end(at, workload_pods(at, role), NULL, lease);
}
