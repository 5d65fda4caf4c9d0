/* The API server compacts etcd's history, which frees pages inside the database file. Only defragmenting shrinks the
 * file, and the quota counts the file. A member that reaches its quota raises the alarm NOSPACE, and then the whole
 * cluster refuses writes until somebody disarms it. */
#include "tasks/components/etcd/space.h"

#include "tasks/base/quantity.h"
#include "tasks/base/text.h"
#include "tasks/components/etcd/objects.h"
#include "tasks/components/etcd/pods.h"
#include "tasks/components/etcd/respite.h"
#include "tasks/components/etcd/volumes.h"
#include "tasks/shoot/notes.h"

#include <sys/param.h>

#define WORTHWHILE_WASTE (INT64_C(100) << 20)
enum { WASTEFUL_PERCENT = 45, RELIEF_PERCENT = 10, CURED_PERCENT = 95 };

bool etcd_defragmenting_pays(const etcd_status *status, int64_t quota, int64_t wanted_quota)
{
    int64_t waste = status->size - status->size_in_use;
    if (status->size >= etcd_percent_of(quota, ETCD_TIGHT_PERCENT) && waste >= etcd_percent_of(quota, RELIEF_PERCENT))
        return true;
    /* A lower quota waits for a file that fits it. */
    if (status->size >= etcd_percent_of(wanted_quota, ETCD_TIGHT_PERCENT) &&
        status->size_in_use < etcd_percent_of(wanted_quota, ETCD_TIGHT_PERCENT - RELIEF_PERCENT))
        return true;
    return waste >= WORTHWHILE_WASTE && waste >= etcd_percent_of(status->size, WASTEFUL_PERCENT);
}

bool etcd_has_room_to_defragment(const etcd_status *status, int64_t capacity)
{
    return !capacity || status->size + status->size_in_use + ETCD_LOG_ALLOWANCE <= capacity;
}

/* Also renews the member's status. Fails, as FLOW_PERMANENT, if its volume has no room for the copy. */
static bool defragment_member(flow_attempt *at, etcd_voter *member, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const char *before = text_size(arena, member->status.size);
    int64_t capacity = 0;
    if (!etcd_volume_capacity(at, member->pod, &capacity, err))
        return false;
    if (!etcd_has_room_to_defragment(&member->status, capacity))
        return flow_fail(err, FLOW_PERMANENT,
            "the volume of %s (%s) has no room to defragment its database of %s; raise the setting etcd.size",
            member->pod, text_size(arena, capacity), before);

    flow_waiting(at, "defragmenting %s", member->pod);
    if (!etcd_defragment(at, member->client, err))
        return false;
    /* This linearizable read returns once the member has caught up, so the next one may pause. */
    if (!etcd_members(at, member->client, err) || !etcd_read_status(at, member->client, &member->status, err))
        return false;
    flow_changed(at, "defragmented %s from %s to %s", member->pod, before, text_size(arena, member->status.size));
    return true;
}

/* For a member that was defragmented after a compaction through the first of `members`: fails if its file still takes
 * more than that part of its quota. */
static bool require_below(
    flow_attempt *at, const etcd_statuses *members, const etcd_voter *member, int percent, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    if (member->status.size <= etcd_percent_of(member->quota, percent))
        return true;
    /* Only the first member has confirmed the compaction. Another may just be late with it. */
    return flow_fail(err, member == members->voters ? FLOW_PERMANENT : FLOW_TRANSIENT,
        "without its history, %s still holds %s, and its quota is %s; raise the setting etcd.quota", member->pod,
        text_size(arena, member->status.size), text_size(arena, member->quota));
}

static const char *not_current(flow_arena *arena, const cJSON *sets, const void *user)
{
    return etcd_is_current(json_first(sets)) && etcd_has_quorum(json_first(sets)) ? NULL
                                                                                  : kube_rolled_out(arena, sets, user);
}

/* A rollout may be bringing a larger quota, and a member that still has the old one would raise the alarm again. While
 * members are being added, though, the rollout waits for them, and they for this task. */
static bool await_rollout(flow_attempt *at, etcd_statuses *members, flow_error *err)
{
    const shoot *s = shoot_of(at);
    shoot_notes notes;
    if (!shoot_notes_read(at, &notes, err))
        return false;
    if (!notes.etcd_growing && !kube_wait(at, s->seed, kube_fresh(etcd_ref(s)), KUBE_UNTIL(not_current), err))
        return false;
    return etcd_read_statuses(at, members, err) &&
           (members->count || flow_fail(err, FLOW_TRANSIENT, "no member of etcd is ready"));
}

static bool disarm_nospace(flow_attempt *at, etcd_client *client, flow_error *err)
{
    const cJSON *alarms = etcd_alarms(at, client, err);
    if (!json_find(alarms, "alarm", "NOSPACE"))
        return alarms != NULL;
    JSON_EACH (alarm, alarms)
        if (text_equal(JSON_TEXT(alarm, "alarm"), "NOSPACE") && !etcd_disarm(at, client, alarm, err))
            return false;
    flow_changed(at, "disarmed etcd's alarm NOSPACE");
    return true;
}

/* If etcd has the alarm NOSPACE: drops the history, defragments each member, and disarms it. */
static bool cure_if_full(flow_attempt *at, etcd_statuses *members, flow_error *err)
{
    if (!members->alarmed || !members->count)
        return true;
    const cJSON *alarms = etcd_alarms(at, members->voters->client, err);
    if (!json_find(alarms, "alarm", "NOSPACE"))
        return alarms != NULL;
    if (!await_rollout(at, members, err))
        return false;

    /* Nothing else can compact now: the API server must write to do so. */
    etcd_voter *first = members->voters;
    if (!etcd_compact(at, first->client, first->status.revision, err))
        return false;
    for (etcd_voter *m = first; m < first + members->count; m++) {
        if (!etcd_read_status(at, m->client, &m->status, err) || !defragment_member(at, m, err) ||
            !require_below(at, members, m, CURED_PERCENT, err))
            return flow_wrap(err, "etcd is full (alarm NOSPACE)");
    }
    return disarm_nospace(at, first->client, err);
}

/* Whether a member may stand still now. With another one missing or about to restart, that would cost the quorum. */
static bool may_pause_member(flow_attempt *at, const etcd_statuses *members, bool *may, flow_error *err)
{
    const shoot *s = shoot_of(at);
    cJSON *set = NULL;
    if (!kube_get(at, s->seed, kube_fresh(etcd_ref(s)), &set, err))
        return false;
    *may = etcd_is_complete(members, s->spec) && etcd_is_current(set) &&
           JSON_INTEGER(set, "status", "readyReplicas") >= (int64_t)members->count;
    return true;
}

static bool defragment_where_it_pays(flow_attempt *at, etcd_statuses *members, flow_error *err)
{
    int64_t wanted_quota = quantity_bytes(shoot_of(at)->settings->etcd.quota);
    for (etcd_voter *m = members->voters; m < members->voters + members->count; m++) {
        bool may_pause = false;
        if (!etcd_defragmenting_pays(&m->status, m->quota, wanted_quota))
            continue;
        if (!may_pause_member(at, members, &may_pause, err))
            return false;
        if (!may_pause)
            return true;
        if (!defragment_member(at, m, err))
            return false;
    }
    return true;
}

bool etcd_reclaim_space(flow_attempt *at, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    etcd_statuses members;
    if (etcd_has_respite(at))
        return true;
    if (kube_is_dry(shoot_of(at)->seed))
        return flow_fail(err, FLOW_PERMANENT, "only a real run can ask etcd");
    if (!etcd_read_statuses(at, &members, err))
        return etcd_warn_and_skip(at, "the check of etcd's space", err);
    if (!cure_if_full(at, &members, err))
        return false;
    if (!defragment_where_it_pays(at, &members, err))
        return etcd_warn_and_skip(at, "defragmenting etcd", err);
    etcd_note_room(at, &members);

    const etcd_voter *m = members.voters;
    if (members.count && m->status.size_in_use >= etcd_percent_of(m->quota, ETCD_TIGHT_PERCENT))
        flow_note(at, "warning: etcd uses %s of its quota of %s; raise the setting etcd.quota",
            text_size(arena, m->status.size_in_use), text_size(arena, m->quota));
    return true;
}

#define LARGEST_OBJECT (INT64_C(1536) << 10) /* etcd's limit for a request */
enum {
    AMPLE_PERCENT = 50, /* below this, nothing is compacted, since that can make watchers list again */
    HISTORY_SHARE = 3,  /* history may take one part in this many of the room between the data and "nearly full" */
    BATCH_SHARE = 4,    /* and one batch of writes such a part of what the file may still grow by */
};

/* New writes reuse the pages that a compaction frees, so the file seldom grows until it needs the pause of a
 * defragmentation. */
etcd_need etcd_need_of(etcd_usage usage)
{
    int64_t limit = etcd_percent_of(usage.quota, ETCD_NEARLY_FULL_PERCENT), history = usage.size_in_use - usage.data;
    if (usage.size >= limit)
        return ETCD_MUST_DEFRAGMENT;
    bool ample = usage.size_in_use < etcd_percent_of(usage.quota, AMPLE_PERCENT);
    return ample || history < (limit - usage.data) / HISTORY_SHARE ? ETCD_HAS_ROOM : ETCD_MUST_COMPACT;
}

size_t etcd_safe_writes(etcd_usage usage)
{
    return (size_t)MAX((usage.quota - usage.size) / BATCH_SHARE / LARGEST_OBJECT, 1);
}

bool etcd_room_open(flow_attempt *at, etcd_room *room, flow_error *err)
{
    *room = (etcd_room){.usage.data = INT64_MAX};
    if (!etcd_read_statuses(at, &room->members, err)) {
        room->members.count = 0;
        return etcd_warn_and_skip(at, "making room in etcd", err);
    }
    if (!room->members.count && !kube_is_dry(shoot_of(at)->seed))
        return flow_fail(err, FLOW_TRANSIENT, "no member of etcd is ready");
    return cure_if_full(at, &room->members, err);
}

/* etcd counts the pages that a compaction has freed only some commits later. So `data` is a minimum over time. */
static bool measure(flow_attempt *at, etcd_room *room, flow_error *err)
{
    etcd_usage usage = {.quota = INT64_MAX};
    for (etcd_voter *m = room->members.voters; m < room->members.voters + room->members.count; m++) {
        if (m->client && !etcd_read_status(at, m->client, &m->status, err))
            return false;
        usage.quota = MIN(usage.quota, m->quota);
        usage.size = MAX(usage.size, m->status.size);
        usage.size_in_use = MAX(usage.size_in_use, m->status.size_in_use);
    }
    usage.data = MIN(room->usage.data, usage.size_in_use);
    room->usage = usage;
    return true;
}

static bool require_pausable(flow_attempt *at, const etcd_statuses *members, flow_error *err)
{
    bool may_pause = false;
    return may_pause_member(at, members, &may_pause, err) &&
           (may_pause || flow_fail(err, FLOW_TRANSIENT,
                             "it cannot be defragmented while a member is missing or about to restart"));
}

static bool defragment_all(flow_attempt *at, etcd_statuses *members, flow_error *err)
{
    for (etcd_voter *m = members->voters; m < members->voters + members->count; m++)
        if (!require_pausable(at, members, err) || !defragment_member(at, m, err))
            return false;
    return true;
}

/* A compaction copies each page that it takes a value from, so it can itself fill the file and raise the alarm. That
 * is disarmed even if the data is too much for the rewrite, as the shoot took writes before. */
static bool shrink_after_compaction(flow_attempt *at, etcd_statuses *members, flow_error *err)
{
    if (!defragment_all(at, members, err) || !disarm_nospace(at, members->voters->client, err))
        return false;
    for (const etcd_voter *m = members->voters; m < members->voters + members->count; m++)
        if (!require_below(at, members, m, ETCD_MOST_DATA_PERCENT, err))
            return false;
    return true;
}

static bool drop_history(flow_attempt *at, etcd_room *room, flow_error *err)
{
    const etcd_voter *first = room->members.voters;
    if (etcd_need_of(room->usage) == ETCD_MUST_DEFRAGMENT && !require_pausable(at, &room->members, err))
        return flow_wrap(err, "etcd is nearly full");
    room->usage.data = INT64_MAX;
    if (!etcd_compact(at, first->client, first->status.revision, err) || !measure(at, room, err))
        return false;
    if (etcd_need_of(room->usage) != ETCD_MUST_DEFRAGMENT)
        return true;
    if (!shrink_after_compaction(at, &room->members, err))
        return flow_wrap(err, "etcd is nearly full");
    return measure(at, room, err);
}

bool etcd_make_room(flow_attempt *at, etcd_room *room, size_t *writes, flow_error *err)
{
    if (!measure(at, room, err) || (etcd_need_of(room->usage) != ETCD_HAS_ROOM && !drop_history(at, room, err)))
        return false;
    *writes = etcd_safe_writes(room->usage);
    return true;
}
