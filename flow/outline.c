#include "flow/outline.h"

#include "flow/load/model.h"

#include <stdlib.h>

/* The search for implied edges takes this many steps for each task, so its cost is linear. What it misses is drawn. */
enum { SEARCH_STEPS = 2000 };
/* Edges that lead past skipped tasks can number the square of the tasks. The search for them gets so many steps. */
enum { DETOUR_STEPS = 1000000, DETOUR_STEPS_PER_EDGE = 10 };

typedef struct {
    uint32_t top;          /* the task or subgraph at depth 0 that holds the node */
    uint32_t shown;        /* of a task or subgraph: how many of its tasks would run */
    uint32_t stage, level; /* the longest path to it, counted in rows at depth 0 and in tasks */
    uint32_t met, implied; /* the latest search that reached it, for each of the two kinds */
    uint32_t last_edge;    /* of a row: where the latest edge from it is among all edges, plus one */
} node_notes;

/* A task or subgraph that would run. */
typedef struct {
    uint32_t named, scope, order, first_task;
} member;

typedef struct {
    const flow_graph *graph;
    bool expand;
    node_notes *notes;
    uint32_t *queue, *found; /* each with room for every node */
    member *members;         /* sorted by scope, and in each by the order of the work */
    uint32_t *first_member;  /* for each scope, and one past the last */
    flow_outline_row *rows;
    size_t row_count;
    flow_buffer edges; /* of all rows */
    int64_t detour_steps_left;
} outliner;

static void count_shown(outliner *out, const uint64_t *facts)
{
    const flow_graph *graph = out->graph;
    for (uint32_t node = 0; node < flow_node_count(graph); node++) {
        bool runs = node < graph->task_count && (!facts || flow_graph_applies(graph, node, *facts));
        uint32_t top = flow_named_of(graph, node);
        out->notes[top].shown += runs;
        for (flow_scope scope; (scope = flow_statement_of(graph, top)->scope);) {
            top = flow_scope_end(graph, scope);
            out->notes[top].shown += runs;
        }
        out->notes[node].top = top;
    }
}

static void find_stages(outliner *out)
{
    const flow_graph *graph = out->graph;
    flow_sort_nodes(graph, out->found, out->queue);
    for (const uint32_t *node = out->queue; node < out->queue + flow_node_count(graph); node++) {
        node_notes *own = &out->notes[*node];
        for (uint32_t i = graph->after.first[*node]; i < graph->after.first[*node + 1]; i++) {
            const node_notes *earlier = &out->notes[graph->after.nodes[i]];
            uint32_t stage = earlier->stage + (earlier->top != own->top && out->notes[earlier->top].shown);
            uint32_t level = earlier->level + (graph->after.nodes[i] < graph->task_count && earlier->shown);
            own->stage = stage > own->stage ? stage : own->stage;
            own->level = level > own->level ? level : own->level;
        }
    }
}

static int by_scope_and_order(const void *a, const void *b)
{
    const member *x = a, *y = b;
    if (x->scope != y->scope)
        return x->scope < y->scope ? -1 : 1;
    if (x->order != y->order)
        return x->order < y->order ? -1 : 1;
    return x->first_task < y->first_task ? -1 : 1;
}

static void sort_members(outliner *out)
{
    const flow_graph *graph = out->graph;
    size_t count = 0;
    for (uint32_t named = 0; named < flow_named_count(graph); named++) {
        if (!out->notes[named].shown)
            continue;
        const node_notes *start = &out->notes[flow_start_of(graph, named)];
        flow_scope scope = flow_statement_of(graph, named)->scope;
        out->members[count++] = (member){named, scope, scope ? start->level : start->stage,
            named < graph->task_count ? named : graph->subgraphs[named - graph->task_count].first_task};
        out->first_member[scope + 1]++;
    }
    qsort(out->members, count, sizeof *out->members, by_scope_and_order);
    for (flow_scope scope = 0; scope <= graph->subgraph_count; scope++)
        out->first_member[scope + 1] += out->first_member[scope];
}

static bool is_end(const flow_graph *graph, uint32_t node)
{
    return node >= graph->task_count && node < flow_named_count(graph);
}

static bool is_shown_end(const outliner *out, uint32_t node)
{
    return is_end(out->graph, node) && out->notes[node].shown;
}

static bool hides_tasks(const outliner *out, uint32_t node)
{
    const flow_graph *graph = out->graph;
    return is_end(graph, node) && out->notes[node].shown < graph->subgraphs[node - graph->task_count].task_count;
}

/* Lists in `found` the nearest tasks and subgraphs that `named` waits for and that are shown. The search goes on
 * through the skipped tasks of a shown subgraph, as a `before` from outside can hold those back. */
static size_t find_awaited(outliner *out, uint32_t named, uint32_t enclosing_start)
{
    const flow_graph *graph = out->graph;
    size_t queued = 0, count = 0;
    out->queue[queued++] = flow_start_of(graph, named);
    for (size_t next = 0; next < queued && out->detour_steps_left >= 0; next++) {
        uint32_t later = out->queue[next];
        out->detour_steps_left -= graph->after.first[later + 1] - graph->after.first[later];
        for (uint32_t i = graph->after.first[later]; i < graph->after.first[later + 1]; i++) {
            uint32_t node = graph->after.nodes[i], owner = flow_named_of(graph, node);
            bool known =
                out->notes[node].met == named + 1 || (out->notes[owner].met == named + 1 && out->notes[owner].shown);
            if (known || node == enclosing_start)
                continue;
            out->notes[node].met = named + 1;
            if (out->notes[node].shown && !is_shown_end(out, later))
                out->found[count++] = node;
            if (!out->notes[node].shown || hides_tasks(out, node))
                out->queue[queued++] = node;
        }
    }
    return count;
}

/* A handler keeps the order, but lets what follows it run after a failure. */
static bool passes_failures(const outliner *out, uint32_t node)
{
    const flow_graph *graph = out->graph;
    return is_end(graph, node) || flow_statement_of(graph, node)->on == FLOW_ON_SUCCESS ||
           !out->notes[flow_named_of(graph, node)].shown;
}

/* Marks the nodes that the first `count` in `found` wait for, directly or not. */
static void mark_implied(outliner *out, uint32_t named, size_t count)
{
    const flow_graph *graph = out->graph;
    bool only_order = flow_statement_of(graph, named)->on == FLOW_ON_FINISH;
    uint32_t lowest = UINT32_MAX;
    for (size_t i = 0; i < count; i++)
        lowest = out->notes[out->found[i]].level < lowest ? out->notes[out->found[i]].level : lowest;

    size_t queued = 0, steps = 0;
    for (size_t next = 0; next < count + queued; next++) {
        uint32_t later = next < count ? out->found[next] : out->queue[next - count];
        if (!only_order && !passes_failures(out, later))
            continue;
        for (uint32_t i = graph->after.first[later]; i < graph->after.first[later + 1] && steps++ < SEARCH_STEPS; i++) {
            node_notes *earlier = &out->notes[graph->after.nodes[i]];
            if (!earlier->shown && is_shown_end(out, later))
                continue; /* the picture has no path through a skipped task of a shown subgraph */
            if (earlier->implied != named + 1 && earlier->level >= lowest)
                out->queue[queued++] = graph->after.nodes[i];
            earlier->implied = named + 1;
        }
    }
}

/* Joins the edges from one folded subgraph. Those that hold back a whole row come first, and win. */
static void add_edge(outliner *out, flow_outline_row *row, flow_outline_edge edge)
{
    size_t count = out->edges.size / sizeof edge;
    uint32_t *last = &out->notes[edge.from].last_edge;
    if (*last <= count - row->edge_count) {
        flow_append(&out->edges, &edge, sizeof edge);
        row->edge_count++;
        *last = (uint32_t)count + 1;
        return;
    }
    flow_outline_edge *known = (flow_outline_edge *)(void *)out->edges.text + *last - 1;
    if (known->holds_part != edge.holds_part || known->inner == known->from || known->inner == edge.inner)
        return;
    if (edge.inner == edge.from)
        *known = edge;
    else
        known->several = true;
}

/* Gives the row the edges into `named`, which is its task or is folded into it. */
static void add_edges(outliner *out, flow_outline_row *row, uint32_t named)
{
    const flow_graph *graph = out->graph;
    flow_scope scope = flow_statement_of(graph, named)->scope;
    uint32_t enclosing_start = scope ? flow_start_of(graph, flow_scope_end(graph, scope)) : UINT32_MAX;
    size_t count = find_awaited(out, named, enclosing_start), sources = count;
    if (scope)
        out->found[sources++] = enclosing_start;
    if (sources > 1)
        mark_implied(out, named, sources);
    for (const uint32_t *node = out->found; node < out->found + count; node++) {
        uint32_t from = out->expand ? *node : out->notes[*node].top;
        if (out->notes[*node].implied != named + 1 && from != row->task)
            add_edge(out, row, (flow_outline_edge){from, *node, .holds_part = named != row->task});
    }
}

static void add_rows(outliner *out, flow_scope scope, uint32_t depth)
{
    const flow_graph *graph = out->graph;
    for (uint32_t i = out->first_member[scope]; i < out->first_member[scope + 1]; i++) {
        uint32_t named = out->members[i].named;
        if (out->expand || depth == 0)
            out->rows[out->row_count++] = (flow_outline_row){
                named, depth, out->notes[flow_start_of(graph, named)].stage + 1, .task_count = out->notes[named].shown};
        size_t rows_so_far = out->row_count;
        flow_outline_row *row = &out->rows[rows_so_far - 1];
        add_edges(out, row, named);
        if (named >= graph->task_count)
            add_rows(out, named - graph->task_count + 1, depth + 1);
        row->inner_rows = (uint32_t)(out->row_count - rows_so_far);
    }
}

flow_outline flow_graph_outline(flow_arena *arena, const flow_graph *graph, bool expand, const uint64_t *facts)
{
    int64_t edge_count = graph->after.first[flow_node_count(graph)];
    outliner out = {.graph = graph,
        .expand = expand,
        .notes = FLOW_NEW(arena, node_notes, flow_node_count(graph)),
        .queue = FLOW_NEW(arena, uint32_t, flow_node_count(graph)),
        .found = FLOW_NEW(arena, uint32_t, flow_node_count(graph)),
        .members = FLOW_NEW(arena, member, flow_named_count(graph)),
        .first_member = FLOW_NEW(arena, uint32_t, graph->subgraph_count + 2),
        .rows = FLOW_NEW(arena, flow_outline_row, flow_named_count(graph)),
        .edges = {.arena = arena},
        .detour_steps_left = facts ? DETOUR_STEPS + DETOUR_STEPS_PER_EDGE * edge_count : INT64_MAX};
    count_shown(&out, facts);
    find_stages(&out);
    sort_members(&out);
    flow_reserve(&out.edges, 0);
    add_rows(&out, 0, 0);
    if (out.detour_steps_left < 0)
        return (flow_outline){.too_tangled = true};

    const flow_outline_edge *edges = (const void *)out.edges.text; /* only now has the buffer stopped moving */
    flow_outline outline = {
        out.rows, out.row_count, .row_of = FLOW_NEW(arena, const flow_outline_row *, flow_named_count(graph))};
    for (flow_outline_row *row = out.rows; row < out.rows + out.row_count; row++) {
        row->edges = edges;
        edges += row->edge_count;
        outline.row_of[row->task] = row;
    }
    return outline;
}
