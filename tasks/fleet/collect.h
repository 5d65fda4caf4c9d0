/* Gathering a description of each shoot of a fleet. */
#ifndef TASKS_FLEET_COLLECT_H
#define TASKS_FLEET_COLLECT_H

#include "tasks/fleet/fleet.h"

/* Describes one shoot, in the session's arena. Called from several threads at once. If the fleet's operation writes
 * nothing, it may first be called with a view, and again without if that did not do. */
typedef cJSON *fleet_describe(const void *user, shoot_session *session, flow_error *err);

/* An array of the descriptions, in the fleet's order. A member with an error has none. */
cJSON *fleet_collect(shoot_fleet *fleet, fleet_describe *describe, const void *user);

#endif
