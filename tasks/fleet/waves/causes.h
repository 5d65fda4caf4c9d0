/* Tells whether a shoot is unhealthy for the same causes as before. Pure; results belong to the arena. */
#ifndef TASKS_FLEET_WAVES_CAUSES_H
#define TASKS_FLEET_WAVES_CAUSES_H

#include "tasks/base/json.h"

/* An array of sentences on why a report of shoot_health is not healthy; empty if it is. */
cJSON *causes_of(flow_arena *arena, const cJSON *report);

/* The first of the causes that is not among the earlier ones, or NULL. Ages, counts and pods' names may differ. */
const char *causes_first_new(flow_arena *arena, const cJSON *causes, const cJSON *earlier);

#endif
