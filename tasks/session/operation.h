/* An operation is one thing that a command does to a shoot. Each is a constant in its own folder of tasks/operations/,
 * and all that a session knows of it. */
#ifndef TASKS_SESSION_OPERATION_H
#define TASKS_SESSION_OPERATION_H

#include "flow/graph.h"
#include "tasks/shoot/shoot.h"
#include "tasks/state/store.h"

typedef struct shoot_operation shoot_operation;

typedef enum {
    OPERATION_READS,     /* it only looks at the stored shoot */
    OPERATION_WRITES,    /* it holds the Lease, and stores the state before its graph runs */
    OPERATION_PLANS,     /* its clients collect their writes instead of sending them */
    OPERATION_RENDERS,   /* likewise, over an empty cluster instead of the seed */
    OPERATION_PRECHECKS, /* as a plan, but a wait fails unless its goal is met */
} operation_effect;

/* What of a command replaces what is stored. A manifest that is not taken only names the shoot. */
typedef enum { TAKES_NOTHING, TAKES_SETTINGS, TAKES_MANIFEST_AND_SETTINGS } operation_input;

/* One part of deciding. It may change the session's state and shoot, and refuses with FLOW_INVALID. */
typedef bool operation_step(flow_attempt *at, shoot_session *session, flow_error *err);
#define STEPS(...) ((operation_step *const[]){__VA_ARGS__, NULL})

struct shoot_operation {
    const char *graph; /* the default; NULL if it runs none */
    operation_effect effect;
    operation_input takes;
    /* RECORD_MAIN lets a run resume and its failures stand, but replaces an interrupted reconcile's record. */
    state_record record;
    bool routine;           /* CronJobs repeat it on whole fleets */
    bool needs_no_secrets;  /* for a user who may read none, it goes on with the public state */
    unsigned reserved_tags; /* which of TASK_DESTRUCTIVE and TASK_RESTORING its graph's functions may have */

    /* What is done between loading the state and storing it. session_resolve is always among them: the steps before it
     * write the intent into the state, and those after it see the spec that follows from that. */
    operation_step *const *steps;

    /* Optional: what a fleet does with a paused shoot, in place of skipping it. */
    const shoot_operation *when_paused;
    /* Optional. What must succeed before this graph may start. */
    bool (*before_run)(shoot_session *session, const flow_graph *graph, flow_error *err);
    /* Optional. Follows a run of the whole graph, while the Lease is still held, and gives the final result. `err`
     * holds the run's error unless that `succeeded`. */
    bool (*conclude)(flow_attempt *at, shoot_session *session, bool succeeded, flow_error *err);
};

static inline bool operation_is_dry(const shoot_operation *operation)
{
    return operation->effect != OPERATION_READS && operation->effect != OPERATION_WRITES;
}

#endif
