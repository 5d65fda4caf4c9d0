/* A pool's labels and taints on its Nodes. A Node's annotation records which of them flowrun has put there, so that
 * these alone go when the pool drops them. Results belong to the arena. */
#ifndef TASKS_COMPONENTS_WORKERS_MARKS_H
#define TASKS_COMPONENTS_WORKERS_MARKS_H

#include "tasks/shoot/shoot.h"

/* Whether the Node has other labels, or other taints, than the pool asks for. Pure. */
bool marks_labels_differ(flow_arena *arena, const shoot_pool *pool, const cJSON *node);
bool marks_taints_differ(flow_arena *arena, const shoot_pool *pool, const cJSON *node);

/* The merge patch that brings them to the Node; NULL if there is nothing to do. It replaces the whole list of taints,
 * so it holds only for this version of the Node. Pure. */
cJSON *marks_patch(flow_arena *arena, const shoot_pool *pool, const cJSON *node);

/* A task, for every Node of a pool. */
bool marks_reconcile(flow_attempt *at, flow_error *err);

#endif
