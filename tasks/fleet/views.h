/* Reading many shoots through one snapshot of the seed, instead of with some thirty requests for each. */
#ifndef TASKS_FLEET_VIEWS_H
#define TASKS_FLEET_VIEWS_H

#include "tasks/fleet/fleet.h"

typedef enum { VIEWS_OF_SLEEPING, VIEWS_OF_ALL } views_choice;

/* If enough of the members are stored and not paused, gives each of those a view. It moves them to the front, in the
 * order in which the snapshot is soonest freed. If the seed does not answer, nothing changes. */
void views_prepare(shoot_fleet *fleet, fleet_member **members, size_t count, views_choice choice);

#endif
