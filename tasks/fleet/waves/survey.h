/* Finds out, by reading only, what a reconcile would change in each shoot of a fleet, which shoots hold that change
 * already, and how they are. For the fleet's thread; results belong to the fleet's arena. */
#ifndef TASKS_FLEET_WAVES_SURVEY_H
#define TASKS_FLEET_WAVES_SURVEY_H

#include "tasks/fleet/collect.h"
#include "tasks/fleet/fleet.h"
#include "tasks/fleet/waves/waves.h"

typedef struct {
    const char *configuration; /* the ID of the one that it has after its run */
    const cJSON *causes;       /* why it was unhealthy before the change; see causes.h */
    const cJSON *addons;       /* the names of those that the change reaches in it */
    const cJSON *receipt;      /* for shoot_state.last_wave, before its run; NULL leaves that as it is */
    bool undoable;             /* once it has the change, a rollback takes that back */
} surveyed_shoot;

typedef struct {
    wave_shoot *shoots; /* one for each member, as are the details */
    surveyed_shoot *details;
    /* An array of {"shoot", "cause"}: the seed's shoots that hold the change and are failing, and that are no members,
     * or refused ones. */
    cJSON *failing_outside;
} fleet_survey;

/* A refusal becomes that member's error. A shoot that cannot be read fails the survey, as it may be the canary of an
 * earlier attempt.
 *
 * To keep the plans, pass a function that calls plan_shoot with the graph. `*plans` is then as from fleet_collect, and
 * a plan's failure is its member's error too. Otherwise both are NULL, and the shoot's run is left to meet the cause.
 */
fleet_survey *survey_fleet(
    shoot_fleet *fleet, const flow_graph *graph, fleet_describe *planner, const cJSON **plans, flow_error *err);

/* The fleet, for sessions that only read what is stored. */
shoot_fleet survey_reader_of(const shoot_fleet *fleet);

#endif
