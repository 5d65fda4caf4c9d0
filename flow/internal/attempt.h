/* Attempts and cancellation, as the scheduler sees them. */
#ifndef FLOW_INTERNAL_ATTEMPT_H
#define FLOW_INTERNAL_ATTEMPT_H

#include "flow/run.h"

/* Readable once the token has fired. The token owns it. -1 if the process is out of descriptors. */
int flow_cancel_descriptor(flow_cancel *cancel);

/* A parameter's value, in a task's list of them. */
typedef struct flow_argument {
    const struct flow_argument *next;
    const flow_param *param;
    const char *text;
    const flow_source *file;
} flow_argument;

/* When time is up, and what to say then: `phrase`, then `length`. */
typedef struct {
    flow_time end;
    flow_time length;
    const char *phrase;
} flow_limit;

struct flow_attempt {
    flow_arena *arena; /* NULL until it is asked for */
    flow_cancel *cancel;
    flow_limit limit;
    void *context;

    /* The rest is zero outside a run. */
    const char *task;
    const flow_argument *arguments;
    void (*report)(flow_attempt *at, flow_event_kind kind, const char *message);
};

/* Sets the FLOW_TRANSIENT error of a limit that has passed. Returns false. */
bool flow_fail_limit(flow_error *err, flow_limit limit);

/* Adds a duration, which may be FLOW_NEVER, to a time. */
static inline flow_time flow_later(flow_time time, flow_time duration)
{
    return duration > FLOW_NEVER - time ? FLOW_NEVER : time + duration;
}

#endif
