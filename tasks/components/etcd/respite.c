#include "tasks/components/etcd/respite.h"

#include "tasks/base/quantity.h"
#include "tasks/components/controllers/leader.h"
#include "tasks/components/etcd/objects.h"
#include "tasks/shoot/names.h"
#include "tasks/shoot/notes.h"

#include <stdlib.h>

#define RESPITE FLOW_HOUR
#define MUCH_ROOM (INT64_C(1) << 30)
#define ANSWER_TIME (2 * FLOW_SECOND)

static bool lasts(const shoot *s, const shoot_notes *notes)
{
    return llabs(kube_cluster_now(s->seed_cluster) - notes->etcd_had_room) < RESPITE;
}

/* A lower quota may be waiting for a smaller file. */
static bool has_its_large_quota(const shoot *s, const cJSON *set)
{
    int64_t deployed = etcd_deployed_quota(set);
    return deployed > MUCH_ROOM && (!s->settings->etcd.quota || quantity_bytes(s->settings->etcd.quota) == deployed);
}

bool etcd_has_respite(flow_attempt *at)
{
    const shoot *s = shoot_of(at);
    shoot_notes notes;
    cJSON *set = NULL, *api_server = NULL;
    flow_error unknown;
    if (kube_saw_change(s->seed) || !shoot_notes_read(at, &notes, &unknown) || !lasts(s, &notes) ||
        !kube_get(at, s->seed, etcd_ref(s), &set, &unknown) || !has_its_large_quota(s, set) ||
        !kube_get(at, s->seed, apiserver_ref(s), &api_server, &unknown) || !kube_is_available(api_server))
        return false;
    return leader_is_writing(flow_attempt_within(at, flow_arena_of(at), ANSWER_TIME), CONTROLLER_MANAGER);
}

void etcd_note_room(flow_attempt *at, const etcd_statuses *members)
{
    const shoot *s = shoot_of(at);
    bool roomy = !members->alarmed && etcd_is_complete(members, s->spec);
    for (const etcd_voter *m = members->voters; m < members->voters + members->count; m++)
        roomy &= m->status.size + MUCH_ROOM < etcd_percent_of(m->quota, ETCD_TIGHT_PERCENT);

    flow_attempt *quiet = flow_attempt_new(flow_arena_of(at), NULL, ANSWER_TIME, flow_context(at));
    shoot_notes notes;
    flow_error ignored;
    if (shoot_notes_read(quiet, &notes, &ignored) && roomy != lasts(s, &notes))
        SHOOT_NOTE(quiet, etcd_had_room, roomy ? kube_cluster_now(s->seed_cluster) : 0, &ignored);
}
