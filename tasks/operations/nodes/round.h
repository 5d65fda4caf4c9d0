/* An upgrade goes in rounds, each of which is one run of its graph. This chooses the Nodes for the next. Results belong
 * to the arena or the attempt. */
#ifndef TASKS_OPERATIONS_NODES_ROUND_H
#define TASKS_OPERATIONS_NODES_ROUND_H

#include "tasks/operations/nodes/differences.h"

typedef struct {
    size_t size;
    cJSON *outdated; /* an array of the names of its Nodes that can be upgraded */
} round_pool;

typedef struct {
    flow_arena *arena;
    node_target target;
    const char *only;     /* the one pool to look at; or NULL */
    const cJSON *refused; /* from certificates_approve; no new kubelet would help those Nodes */
    text_index *seen;
    round_pool *pools; /* in the Shoot's order */
    /* Arrays of names. */
    cJSON *unfinished; /* an earlier round has begun with them */
    cJSON *unready;    /* they are outdated, and can run no pod */
    cJSON *own;        /* they are outdated, and not flowrun's to upgrade */
} upgrade_round;

/* The Nodes for the coming rounds, so that not each round has to list all Nodes. It only says where to look: a round
 * reads and judges its Nodes afresh. Start with zeros, and free the arena at the end. */
typedef struct {
    flow_arena *arena;
    cJSON *rounds; /* an array of arrays of names; or NULL */
} round_queue;

/* Approves what waits, looks at every Node, and fills the queue anew. */
bool round_read(flow_attempt *at, const char *only, round_queue *queue, upgrade_round *round, flow_error *err);
/* The round_choice for the next round, which leaves the queue. */
const cJSON *round_take(flow_attempt *at, const char *only, round_queue *queue, flow_error *err);

/* The rest is pure. */
upgrade_round round_new(flow_arena *arena, node_target target, const char *only, const cJSON *refused);
void round_add_node(upgrade_round *round, const cJSON *node);
/* An array of names: the unfinished Nodes, or else as many of the first outdated pool as may be unavailable. */
const cJSON *round_choice(const upgrade_round *round);
/* An array of the choices for the outdated Nodes, round by round. It ends before a pool whose maxUnavailable is a
 * percentage: that needs the pool's present size, and makes for few rounds. */
cJSON *round_forecast(flow_arena *arena, const upgrade_round *round);

#endif
