/* Takes a change through a fleet wave by wave, and stops at a wave that does not pass. Each shoot stores a receipt for
 * what its wave gave it, which tells a later command how far this one came. For the fleet's thread, and in its arena.
 */
#ifndef TASKS_FLEET_WAVES_WAVE_RUN_H
#define TASKS_FLEET_WAVES_WAVE_RUN_H

#include "tasks/fleet/waves/survey.h"

typedef struct {
    const wave_size *sizes;
    flow_time soak;
    size_t max_failures; /* in all waves together */
} wave_rules;

typedef struct {
    bool begun;
    bool stored;    /* its run came far enough to store the change */
    bool unhealthy; /* its run succeeded, and the member's error is what was found afterwards */
    bool excused;   /* it was last found unhealthy, but only for causes that it had before the change */
    bool proves;    /* it was last found healthy and awake, and with Nodes for the pods of a changed add-on */
} wave_outcome;

typedef struct {
    shoot_fleet *fleet;
    wave_rules rules;
    const fleet_survey *survey;
    wave_division waves;

    /* Set by wave_run_perform. */
    wave_outcome *outcomes; /* one for each member */
    size_t passed;          /* waves */
} wave_run;

/* Divides a surveyed fleet. */
wave_run *wave_run_new(shoot_fleet *fleet, wave_rules rules, const fleet_survey *survey);

/* Fails if more shoots outside the fleet hold the change and are failing than the rules allow. */
bool wave_run_may_start(const wave_run *run, flow_error *err);

typedef struct {
    fleet_visitor runs; /* with `begin` and `end`; its `user` is passed to the rest too */
    /* Called on the fleet's thread. */
    bool (*has_changed)(void *user, const fleet_member *member); /* whether its run changed anything */
    void (*report)(void *user, const wave_event *event);
} wave_visitor;

/* Failures stay with their members. One that was never begun has no error. */
void wave_run_perform(wave_run *run, wave_visitor visitor);

/* What the run has come to: the member `rollout` of the event `fleet`. `rollback_flags` ends the command that it
 * advises after a failure. */
cJSON *wave_run_outcome(const wave_run *run, const char *rollback_flags);

#endif
