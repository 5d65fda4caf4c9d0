/* The StatefulSet always has three pods. One that is no member, or whose volume is empty, cannot found a cluster, and
 * crashes until it is admitted. So a new member and a replaced one take the same way in: as a learner, which has no
 * vote and so cannot cost the quorum, until it has caught up. */
#include "tasks/components/etcd/members.h"

#include "tasks/base/text.h"
#include "tasks/components/etcd/client.h"
#include "tasks/components/etcd/data.h"
#include "tasks/components/etcd/objects.h"
#include "tasks/components/etcd/pods.h"
#include "tasks/shoot/notes.h"
#include "tasks/workload/check.h"

/* etcd refuses a change while a member has only just connected, or lags. It is asked again for this long; after that
 * the task's next attempt starts over, perhaps with another member. */
#define PATIENCE (30 * FLOW_SECOND)
#define PAUSE (250 * FLOW_MILLISECOND)

static const cJSON *find_member(flow_attempt *at, const cJSON *members, int number)
{
    const char *url = etcd_peer_url(flow_arena_of(at), shoot_of(at), number);
    JSON_EACH (member, members)
        if (json_contains(JSON_AT(member, "peerURLs"), url))
            return member;
    return NULL;
}

static bool read_pod(flow_attempt *at, int number, cJSON **pod, flow_error *err)
{
    const shoot *s = shoot_of(at);
    return kube_get(
        at, s->seed, kube_fresh(KUBE_REF(KUBE_POD, s->ns, etcd_member_name(flow_arena_of(at), number))), pod, err);
}

static const char *still_starting(flow_arena *arena, const cJSON *pods, const void *spec)
{
    for (int number = 0; number < workload_etcd_members(spec); number++) {
        const char *name = etcd_member_name(arena, number);
        const cJSON *pod = kube_named(pods, name);
        if (!kube_pod_is_ready(pod) && (!etcd_pod_is_down(pod) || JSON_AT(pod, "metadata", "deletionTimestamp")))
            return flow_format(arena, "%s is not ready", name);
    }
    return NULL;
}

/* Only etcd's own word that it has no data counts. A member that is merely away comes back with its volume. */
static bool remove_if_lost(flow_attempt *at, int number, flow_error *err)
{
    cJSON *pod = NULL;
    if (!read_pod(at, number, &pod, err))
        return false;
    if (!etcd_log_shows_no_data(workload_crash_log(pod)))
        return true;

    etcd_client *etcd = etcd_connect_to_any(at, err);
    const cJSON *members = etcd ? etcd_members(at, etcd, err) : NULL;
    if (!members)
        return false;
    const cJSON *member = find_member(at, members, number);
    if (!JSON_TEXT(member, "name")) /* it is no member, or one that has yet to start */
        return true;
    /* The log may be older than a start that went well. */
    if (!etcd_pod_is_down(pod) || etcd_ask(at, kube_name(pod), &(etcd_status){0}, &(flow_error){0}))
        return flow_fail(err, FLOW_TRANSIENT, "%s found its volume empty, and is starting again", kube_name(pod));
    if (!etcd_remove_member(at, etcd, JSON_TEXT(member, "ID"), err))
        return false;
    flow_changed(at, "removed the etcd member %s, whose volume is empty", kube_name(pod));
    return true;
}

static bool are_all_ready(flow_attempt *at, bool *ready, flow_error *err)
{
    const shoot *s = shoot_of(at);
    cJSON *set = NULL;
    bool read = kube_get(at, s->seed, etcd_ref(s), &set, err);
    *ready = JSON_INTEGER(set, "status", "readyReplicas") >= workload_etcd_members(s->spec);
    return read;
}

bool etcd_remove_lost_members(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    bool ready = false;
    if (!are_all_ready(at, &ready, err) || ready)
        return ready;
    if (!kube_wait(at, s->seed, workload_pods(at, ROLE_ETCD), KUBE_UNTIL(still_starting, s->spec), err))
        return false;
    for (int number = 0; number < workload_etcd_members(s->spec); number++)
        if (!remove_if_lost(at, number, err))
            return false;
    return true;
}

/* After a refusal in `err`: pauses, and tells whether to ask again. */
static bool is_worth_asking_again(flow_attempt *at, flow_time since, flow_error *err)
{
    if (err->kind != FLOW_TRANSIENT || flow_now() - since > PATIENCE)
        return false;
    flow_error refusal = *err;
    return flow_sleep(at, PAUSE, err) || flow_wrap(err, "%s", refusal.message);
}

static bool add_learner(flow_attempt *at, etcd_client *etcd, int number, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    flow_waiting(at, "adding %s as a learner", etcd_member_name(arena, number));
    for (flow_time since = flow_now(); !etcd_add_learner(at, etcd, etcd_peer_url(arena, shoot_of(at), number), err);)
        if (!is_worth_asking_again(at, since, err))
            return false;
    flow_changed(at, "added the etcd member %s as a learner", etcd_member_name(arena, number));
    return true;
}

/* An empty member starts only if it is told exactly who the members are, itself among them. So the true list stands
 * while a member has yet to start, and the closed one otherwise. */
static bool publish_members(flow_attempt *at, const cJSON *members, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    unsigned present = 0;
    bool awaited = false;
    for (int number = 0; number < workload_etcd_members(s->spec); number++) {
        const cJSON *member = find_member(at, members, number);
        present |= member ? 1U << number : 0;
        awaited = awaited || (member && !JSON_TEXT(member, "name"));
    }
    const char *list = awaited ? etcd_partial_member_list(arena, s, present) : etcd_closed_member_list(arena, s);
    return kube_apply(at, s->seed, etcd_bootstrap(arena, s, list, true), err);
}

static bool promote_learner(flow_attempt *at, etcd_client *etcd, int number, const cJSON *learner, flow_error *err)
{
    const char *name = etcd_member_name(flow_arena_of(at), number);
    flow_waiting(at, "the learner %s has not caught up", name);
    bool restarted = false;
    for (flow_time since = flow_now(); !etcd_promote(at, etcd, JSON_TEXT(learner, "ID"), err);) {
        cJSON *pod = NULL;
        if (!is_worth_asking_again(at, since, err))
            return flow_wrap(err, "promote %s", name);
        if (!restarted && !read_pod(at, number, &pod, err))
            return false;
        if (!etcd_pod_is_down(pod))
            continue;
        restarted = true; /* the kubelet would start it again too, but only after minutes */
        if (!kube_delete(at, shoot_of(at)->seed, pod, err))
            return false;
    }
    flow_changed(at, "promoted the etcd member %s", name);
    return true;
}

/* The learner if there is one, as etcd allows only one; else the first that is missing; else -1. */
static int next_to_admit(flow_attempt *at, const cJSON *members)
{
    int missing = -1;
    for (int number = workload_etcd_members(shoot_of(at)->spec) - 1; number >= 0; number--) {
        const cJSON *member = find_member(at, members, number);
        if (JSON_TRUE(member, "isLearner"))
            return number;
        missing = member ? missing : number;
    }
    return missing;
}

static bool admit_all(flow_attempt *at, etcd_client *etcd, flow_error *err)
{
    for (const cJSON *members; (members = etcd_members(at, etcd, err));) {
        int number = next_to_admit(at, members);
        if (number < 0)
            return publish_members(at, members, err) && SHOOT_NOTE(at, etcd_growing, false, err);
        const cJSON *learner = find_member(at, members, number);
        if (!learner && !add_learner(at, etcd, number, err))
            return false;
        if (learner && !(publish_members(at, members, err) && promote_learner(at, etcd, number, learner, err)))
            return false;
    }
    return false;
}

bool etcd_members_are_settled(flow_attempt *at)
{
    const shoot *s = shoot_of(at);
    flow_error unknown;
    shoot_notes notes;
    const cJSON *bootstrap = etcd_current_bootstrap(at, true, &unknown);
    const char *closed = etcd_closed_member_list(flow_arena_of(at), s);
    return shoot_notes_read(at, &notes, &unknown) && !notes.etcd_growing &&
           (!s->spec->highly_available || text_equal(JSON_TEXT(bootstrap, "data", ETCD_MEMBERS), closed));
}

/* A learner's pod is ready too, so only etcd can tell that nothing is left to do. */
bool etcd_add_members(flow_attempt *at, flow_error *err)
{
    shoot_notes notes;
    bool ready = false;
    if (!are_all_ready(at, &ready, err) || !shoot_notes_read(at, &notes, err))
        return false;
    etcd_client *etcd = etcd_connect_to_any(at, err);
    if (!etcd && ready && !notes.etcd_growing)
        return etcd_warn_and_skip(at, "the check of etcd's members", err);
    return etcd && admit_all(at, etcd, err);
}

bool etcd_await_all_members(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    if (!s->spec->highly_available)
        return true;
    etcd_statuses members;
    if (!kube_wait(at, s->seed, kube_fresh(etcd_ref(s)), KUBE_UNTIL(kube_rolled_out), err))
        return false;
    if (!etcd_read_statuses(at, &members, err))
        return etcd_warn_and_skip(at, "the check of etcd's members", err);
    return !members.has_learner || flow_fail(err, FLOW_TRANSIENT, "a member is still a learner, and has no vote");
}
