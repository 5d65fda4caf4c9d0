/* The order in which a fleet's shoots get their turn, so that broken ones starve no other. */
#ifndef TASKS_FLEET_ORDER_H
#define TASKS_FLEET_ORDER_H

#include "tasks/fleet/fleet.h"

/* As fleet_each_of; with NULL for `members`, the first `count` of the fleet's. Shoots that a schedule is to wake or put
 * to sleep come first, and those with a standing failure last. The others keep their order, as all do
 * if the seed does not answer. This costs two lists at most, and none if all can start at once. */
void fleet_each_in_order(shoot_fleet *fleet, fleet_member *const *members, size_t count, fleet_visitor visitor);

#endif
