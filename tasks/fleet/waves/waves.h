/* Divides a fleet into waves, by what would change in each shoot. Pure; results belong to the arena. */
#ifndef TASKS_FLEET_WAVES_WAVES_H
#define TASKS_FLEET_WAVES_WAVES_H

#include "flow/error.h"
#include "flow/time.h"
#include "tasks/base/json.h"

typedef struct {
    size_t number; /* 0 ends a list */
    bool percent;
} wave_size;

/* Reads "1,10%,100%". Each size includes the waves before it. */
const wave_size *wave_sizes_parse(flow_arena *arena, const char *text, flow_error *err);

/* How far a change goes into a shoot. Shoots store these numbers. */
typedef enum {
    REACH_NONE,
    REACH_STORED,  /* it only stores something that is for other shoots */
    REACH_INPUT,   /* its own manifest or settings change, with no effect now */
    REACH_TASKS,   /* it also runs a task that is new to it, and that no plan can show */
    REACH_OBJECTS, /* its plan changes objects */
} wave_reach;

typedef struct {
    /* Arrays of changes, as in plan.h; NULL is an empty one. */
    const cJSON *planned;  /* those that this command would give it */
    const cJSON *received; /* those that an earlier command with waves gave it, if it holds the change */
    wave_reach planned_reach, received_reach;

    bool holds;       /* it has a part of the change already */
    bool failing;     /* it holds the change, and has become unhealthy since it got that */
    bool unhealthy;   /* it was so before the change */
    bool lacks_nodes; /* an add-on changes, and the shoot has no Node to start its pods */
    bool refused, paused, asleep, production;

    /* Set by waves_divide. */
    size_t wave; /* from 1; 0 if no run would change it, or the sizes end before it */
} wave_shoot;

/* Whether a run would give it anything. */
static inline bool wave_is_due(const wave_shoot *one)
{
    return one->planned_reach != REACH_NONE;
}

typedef struct wave_place wave_place;

typedef struct {
    size_t count;            /* of waves; none is empty */
    bool has_change;         /* some shoot is due */
    wave_shoot *const *line; /* all the shoots, in the order in which they get their turn */
    const wave_place *places;
    size_t shoot_count;
} wave_division;

/* Changes are of one kind as far as they are alike: with a value that two shoots get, the value makes the kind. With a
 * value for each shoot, the field does. Until a kind has passed a wave, no wave gives it to more shoots than the first
 * size. Shoots of equal rank keep their order, so the same input gives the same waves. */
wave_division waves_divide(flow_arena *arena, const wave_size *sizes, wave_shoot *shoots, size_t count);

/* `passed` says for each shoot whether it has its changes and was found healthy and awake. Sets `unproven` for those
 * that have or await a kind of change which no awake shoot has proven. Returns whether the change as a whole is proven.
 */
bool waves_prove(const wave_division *division, const bool *passed, bool *unproven);

typedef enum { WAVE_RUNNING, WAVE_SOAKING, WAVE_CHECKING, WAVE_PASSED, WAVE_FAILED, WAVE_CANCELLED } wave_state;
extern const char *const wave_state_names[];

/* A wave enters a state. */
typedef struct {
    size_t number, of;
    const cJSON *shoots; /* an array of their labels */
    bool up_to_date;     /* their plans are empty */
    wave_state state;
    flow_time started, soak_ends; /* on flow_now's clock */
    size_t failures;              /* so far, in all waves */
} wave_event;

#endif
