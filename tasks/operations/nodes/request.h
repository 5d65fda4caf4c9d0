/* What `flowrun nodes` asks of its operations, as shoot_command.arguments. */
#ifndef TASKS_OPERATIONS_NODES_REQUEST_H
#define TASKS_OPERATIONS_NODES_REQUEST_H

#include "tasks/operations/nodes/round.h"
#include "tasks/session/session.h"

typedef struct {
    const char *pool;   /* the only one to upgrade; or NULL */
    const char *node;   /* to remove */
    bool *again;        /* after a round of an upgrade has succeeded: whether there are Nodes for another */
    round_queue *queue; /* lasts from round to round */
} nodes_request;

/* Refuses, as FLOW_INVALID, a shoot that is asleep, or lacks the pool. `pool` may be NULL. */
bool nodes_check_shoot(flow_arena *arena, const shoot *s, const char *pool, flow_error *err);

/* The same as a step, for the pool of the request. */
operation_step nodes_guard;

/* The request, if the attempt's run is that operation. Otherwise it fails. */
const nodes_request *nodes_request_of(flow_attempt *at, const shoot_operation *operation, flow_error *err);

#endif
