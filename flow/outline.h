/* What a picture of a graph shows: its tasks in the order of the work, and only the edges that no others imply.
 * Not installed. */
#ifndef FLOW_OUTLINE_H
#define FLOW_OUTLINE_H

#include "flow/graph.h"

/* Numbers are those of flow_graph_task. */
typedef struct {
    uint32_t from;   /* the task or subgraph of another row */
    uint32_t inner;  /* what is waited for: `from` itself, or one of the tasks that are folded into it */
    bool several;    /* other tasks in `from` are waited for too */
    bool holds_part; /* only a part of the folded subgraph waits */
} flow_outline_edge;

typedef struct {
    uint32_t task;
    uint32_t depth;      /* the count of subgraphs around it */
    uint32_t stage;      /* at depth 0: from 1, and higher than that of any row that it waits for */
    uint32_t task_count; /* of a subgraph: its tasks that would run */
    uint32_t inner_rows; /* of an expanded subgraph: they follow its own */
    const flow_outline_edge *edges;
    size_t edge_count;
} flow_outline_row;

typedef struct {
    const flow_outline_row *rows;
    size_t count;
    const flow_outline_row **row_of; /* by the number of a task or subgraph; NULL if it has none */
    bool too_tangled;                /* too many paths lead past skipped tasks, so there are no rows */
} flow_outline;

/* Given `facts`, the tasks that they skip are left out, and edges lead past them. */
flow_outline flow_graph_outline(flow_arena *arena, const flow_graph *graph, bool expand, const uint64_t *facts);

#endif
