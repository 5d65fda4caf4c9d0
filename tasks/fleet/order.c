#include "tasks/fleet/order.h"

#include "tasks/fleet/members.h"
#include "tasks/fleet/precheck.h"

typedef enum { TURN_FIRST, TURN_USUAL, TURN_LAST, TURN_COUNT } turn;

static turn turn_of(const fleet_member *member, const text_index *failing, flow_time now)
{
    const shoot_state *stored = member->stored;
    if (member->error || !stored || stored->pause.by)
        return TURN_USUAL;
    if (shoot_sleep_is_due(&stored->sleep, now))
        return TURN_FIRST;
    return failing && index_get(failing, member->id.technical_id) ? TURN_LAST : TURN_USUAL;
}

static void put_in_order(shoot_fleet *fleet, fleet_member **members, size_t count, size_t sizes[TURN_COUNT])
{
    const shoot_command *command = &fleet->command;
    flow_arena *arena = flow_arena_new();
    flow_error ignored;
    const text_index *failing = state_list_failing(
        flow_attempt_new(arena, command->run.cancel, fleet->list_timeout, NULL), command->seed, &ignored);

    struct {
        fleet_member *member;
        turn turn;
    } *given = flow_alloc(arena, count * sizeof *given);
    for (size_t i = 0; i < count; i++) {
        given[i].member = members[i];
        given[i].turn = turn_of(members[i], failing, kube_cluster_now(command->seed));
        sizes[given[i].turn]++;
    }
    for (turn each = TURN_FIRST; each < TURN_COUNT; each++)
        for (size_t i = 0; i < count; i++)
            if (given[i].turn == each)
                *members++ = given[i].member;
    flow_arena_free(arena);
}

void fleet_each_in_order(shoot_fleet *fleet, fleet_member *const *members, size_t count, fleet_visitor visitor)
{
    fleet_member **ordered = FLOW_NEW(fleet->arena, fleet_member *, count);
    for (size_t i = 0; i < count; i++)
        ordered[i] = members ? members[i] : &fleet->members[i];
    size_t sizes[TURN_COUNT] = {0};
    flow_error ignored; /* each shoot's run will meet the cause, and name it */
    if (count > fleet->max_shoots && fleet->operation->routine && fleet->command.seed &&
        fleet_members_load_stored(fleet, &ignored))
        put_in_order(fleet, ordered, count, sizes);
    else
        sizes[TURN_USUAL] = count;
    precheck_prepare(fleet, ordered + sizes[TURN_FIRST], sizes[TURN_USUAL], &visitor);
    fleet_each_of(fleet, ordered, count, visitor);
}
