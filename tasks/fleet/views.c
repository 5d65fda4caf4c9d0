#include "tasks/fleet/views.h"

#include "tasks/fleet/members.h"
#include "tasks/kube/read/snapshot.h"

#include <stdlib.h>

enum { FEWEST_SHOOTS = 12 }; /* a snapshot takes some twenty lists, however few its shoots are */

static bool is_chosen(const fleet_member *member, views_choice choice)
{
    const shoot_state *stored = member->stored;
    return !member->error && stored && !stored->pause.by && (stored->sleep.asleep || choice == VIEWS_OF_ALL);
}

static int in_snapshot_order(const void *left, const void *right)
{
    return kube_snapshot_order(
        (*(fleet_member *const *)left)->id.technical_id, (*(fleet_member *const *)right)->id.technical_id);
}

/* The others keep their order. */
static void move_to_front(fleet_member **members, size_t count, views_choice choice)
{
    for (size_t i = count, end = count; i-- > 0;) {
        fleet_member *member = members[i];
        if (!is_chosen(member, choice)) {
            members[i] = members[--end];
            members[end] = member;
        }
    }
}

void views_prepare(shoot_fleet *fleet, fleet_member **members, size_t count, views_choice choice)
{
    const shoot_command *command = &fleet->command;
    flow_error ignored; /* each shoot's own session will meet the cause, and name it */
    if (count < FEWEST_SHOOTS || !command->seed || !fleet_members_load_stored(fleet, &ignored))
        return;
    size_t chosen = 0;
    for (size_t i = 0; i < count; i++)
        chosen += is_chosen(members[i], choice);
    kube_client *seed = kube_client_new(fleet->arena, command->seed, (kube_client_options){0});
    if (chosen < FEWEST_SHOOTS ||
        !(fleet->seed_version = kube_read_path(fleet_attempt(fleet), seed, "/version", &ignored)))
        return;

    move_to_front(members, count, choice);
    qsort((void *)members, chosen, sizeof *members, in_snapshot_order);
    kube_snapshot *snapshot =
        kube_snapshot_new(fleet->arena, command->seed, SHOOT_STATE_NAMESPACE, command->run.cancel, fleet->list_timeout);
    for (size_t i = 0; i < chosen; i++)
        members[i]->view = kube_view_new(snapshot, members[i]->id.technical_id);
}
