/* Runs a graph. */
#ifndef FLOW_RUN_H
#define FLOW_RUN_H

#include "flow/graph.h"
#include "flow/store.h"

/* A request to stop, which also reaches every token below it. Safe from any thread; the arena owns it. */
typedef struct flow_cancel flow_cancel;

flow_cancel *flow_cancel_new(flow_arena *arena, flow_cancel *parent);
/* The first reason is kept, as a copy. */
void flow_cancel_fire(flow_cancel *cancel, const char *reason);
/* NULL until this token or one above it has fired. */
const char *flow_cancel_reason(const flow_cancel *cancel);

/* An attempt outside any run, for work that needs a deadline. It allocates in, and is owned by, `arena`; its reports go
 * nowhere. `cancel` may be NULL and `timeout` FLOW_NEVER. */
flow_attempt *flow_attempt_new(flow_arena *arena, flow_cancel *cancel, flow_time timeout, void *context);

typedef enum {
    FLOW_STATE_RUNNING,
    FLOW_STATE_RETRYING,
    FLOW_STATE_SUCCEEDED,
    FLOW_STATE_FAILED,
    FLOW_STATE_SKIPPED,
    FLOW_STATE_RESUMED,
    FLOW_STATE_BLOCKED,
    FLOW_STATE_CANCELLED,
} flow_state;

const char *flow_state_name(flow_state state);

typedef enum {
    FLOW_EVENT_TASK,    /* a task entered `state`; `message` is the cause of a failure or a retry */
    FLOW_EVENT_CHANGED, /* flow_changed */
    FLOW_EVENT_WAITING, /* flow_waiting */
    FLOW_EVENT_NOTE,    /* flow_note, or without a task the engine's own: why it resumes or starts afresh */
} flow_event_kind;

/* Valid during the call only. */
typedef struct {
    flow_event_kind kind;
    const char *task; /* or NULL */
    size_t index;     /* the task's number in the graph */
    flow_state state;
    unsigned attempt;   /* from 1; 0 if the task never started */
    flow_time time;     /* on the clock of flow_now */
    flow_time duration; /* since the task first started */
    flow_time pause;    /* before the next attempt, when retrying */
    const char *message;
} flow_event;

/* Something beside the graph and the facts that the results depend on. The name tells the user what changed. */
typedef struct {
    const char *name;
    const char *value;
} flow_input;

/* Zero is the default for every member. */
typedef struct {
    void *context;     /* for flow_context */
    uint64_t facts;    /* bit N: the catalog's fact N holds */
    unsigned parallel; /* tasks at once; 0 for 16 */
    flow_time timeout; /* for the whole run; when it passes, the run fails */
    flow_cancel *cancel;
    const char *const
        *only;            /* NULL-ended: run just these tasks and their ancestors, which never counts as a full run */
    unsigned skip_unless; /* tasks whose function lacks one of these tags are skipped */

    flow_store *store;        /* NULL records nothing */
    const flow_input *inputs; /* ended by an entry without a name; only their hashes are stored */
    const char *fresh;        /* a reason to ignore the record */
    flow_time resume_within;  /* of the first start */

    /* Called from any of the run's threads, one call at a time. */
    void (*observe)(void *observer, const flow_event *event);
    void *observer;
} flow_run_options;

/* Returns once no task is running: true if none failed. Otherwise the error is FLOW_CANCELLED, or the first failure. */
bool flow_run(const flow_graph *graph, const flow_run_options *options, flow_error *err);

#endif
