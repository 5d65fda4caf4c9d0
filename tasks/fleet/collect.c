#include "tasks/fleet/collect.h"

#include "tasks/base/arena.h"
#include "tasks/fleet/views.h"

#include <pthread.h>

typedef struct {
    fleet_describe *describe;
    const void *user;
    pthread_mutex_t lock; /* guards the arena */
    flow_arena *arena;
    cJSON **results;
} collection;

static bool collect_one(void *user, const fleet_member *member, shoot_session *session, flow_error *err)
{
    collection *all = user;
    const cJSON *description = all->describe(all->user, session, err);
    if (!description || (member->view && kube_view_has_refused(member->view)))
        return false;
    pthread_mutex_lock(&all->lock);
    all->results[member->index] = json_copy(all->arena, description);
    pthread_mutex_unlock(&all->lock);
    return true;
}

static bool collect_from_view(
    shoot_fleet *fleet, const fleet_visitor *visitor, const fleet_member *member, flow_arena *arena, flow_error *err)
{
    shoot_session *session = fleet_open(arena, fleet, fleet->operation, member, err);
    if (!session || !collect_one(visitor->user, member, session, err))
        return false;
    fleet_notices_gather(fleet->notices, session);
    return true;
}

/* An awake shoot is read live, as what it answers is held against its pods. */
cJSON *fleet_collect(shoot_fleet *fleet, fleet_describe *describe, const void *user)
{
    collection all = {describe, user, PTHREAD_MUTEX_INITIALIZER, .arena = flow_arena_new()};
    arena_adopt(fleet->arena, all.arena);
    all.results = FLOW_NEW(all.arena, cJSON *, fleet->count + 1);
    fleet_member **members = fleet_list_members(fleet);
    if (fleet->operation->effect == OPERATION_READS || fleet->operation->effect == OPERATION_PLANS)
        views_prepare(fleet, members, fleet->count, VIEWS_OF_SLEEPING);
    fleet_each_of(fleet, members, fleet->count,
        (fleet_visitor){.visit = collect_one, .user = &all, .settles = collect_from_view});

    cJSON *results = JSON_ARRAY(fleet->arena, NOTHING);
    for (size_t i = 0; i < fleet->count; i++)
        if (all.results[i])
            json_append(fleet->arena, results, NULL, all.results[i]);
    return results;
}
