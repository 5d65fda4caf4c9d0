/* Pictures of a graph. The graph's grammar allows no quote, backslash or bracket in a name or a condition. */
#include "cli/commands/fleet.h"
#include "cli/output/print.h"
#include "flow/outline.h"
#include "tasks/base/text.h"
#include "tasks/operations/reconcile/reconcile.h"

enum { GAP = 2, NARROWEST_LAST_COLUMN = 24 };

enum { STAGE, TASK, FUNCTION, AFTER, LOCK, WHEN, COLUMN_COUNT };

/* A cell that is wider than its column may be is broken at spaces. */
static const struct {
    const char *heading;
    cli_style style;
    size_t widest;
} columns[COLUMN_COUNT] = {{"", STYLE_DIM, 10}, {"TASK", STYLE_CYAN, 48}, {"FUNCTION", STYLE_DIM, 48},
    {"AFTER", STYLE_PLAIN, 32}, {"LOCK", STYLE_PLAIN, 20}, {"WHEN", STYLE_YELLOW, 100}};

typedef struct {
    const char *cells[COLUMN_COUNT]; /* NULL for an empty one */
} table_row;

typedef struct {
    flow_arena *arena;
    const flow_graph *graph;
    flow_outline outline;
    bool expanded;
    bool for_shoot; /* every condition that is left holds, so none is shown */
} picture;

static flow_task_info task_in(const picture *view, const flow_outline_row *row)
{
    flow_task_info task = flow_graph_task(view->graph, row->task);
    task.when = view->for_shoot ? NULL : task.when;
    return task;
}

static const char *name_of(const picture *view, size_t task)
{
    return flow_graph_task(view->graph, task).name;
}

static bool is_handler(const flow_task_info *task)
{
    return !text_equal(task->on, "success");
}

static const char *work_of(const picture *view, const flow_outline_row *row)
{
    const flow_function *function = flow_graph_task(view->graph, row->task).function;
    return function ? function->name : cli_count(view->arena, row->task_count, "task");
}

/* Inside an opened subgraph, its own tasks go without its name: ".etcd". */
static const char *name_beside(const picture *view, const flow_task_info *task, size_t other)
{
    const char *name = name_of(view, other),
               *prefix = task->parent == FLOW_NO_SUBGRAPH ? "" : name_of(view, task->parent);
    return *prefix && text_starts(name, prefix) && name[strlen(prefix)] == '.' ? name + strlen(prefix) : name;
}

static const char *describe_awaited(const picture *view, const flow_outline_row *row, const flow_task_info *task)
{
    flow_buffer text = {.arena = view->arena};
    for (const flow_outline_edge *edge = row->edges; edge < row->edges + row->edge_count; edge++)
        flow_appendf(&text, "%s%s%s%s", text.size ? ", " : "", edge->several ? "part of " : "",
            name_beside(view, task, edge->several ? edge->from : edge->inner), edge->holds_part ? " (in part)" : "");
    if (is_handler(task))
        flow_appendf(&text, "%son %s", text.size ? "; " : "", task->on);
    return text.text;
}

/* A folded picture is an overview, and has no room for functions and locks. */
static table_row describe_row(const picture *view, const flow_outline_row *row)
{
    flow_task_info task = task_in(view, row);
    bool folded = !view->expanded && flow_graph_subgraph_count(view->graph);
    const char *size = folded && !task.function ? flow_format(view->arena, " (%s)", work_of(view, row)) : "";
    return (table_row){{
        [TASK] =
            flow_format(view->arena, "%*s%s%s", GAP * (int)row->depth, "", name_beside(view, &task, row->task), size),
        [FUNCTION] = task.function && !folded ? task.function->name : NULL,
        [AFTER] = describe_awaited(view, row, &task),
        [LOCK] = folded ? NULL : task.policy.lock,
        [WHEN] = task.when,
    }};
}

/* The size of a cell's first line, which ends after a comma or a semicolon if it can, and else after a word. */
static size_t first_line_size(const char *cell, size_t width)
{
    size_t size = strnlen(cell, width + 1);
    if (size <= width)
        return size;
    for (size = width; size > 0; size--)
        if (cell[size] == ' ' && strchr(",;", cell[size - 1]))
            return size;
    for (size = width; size > 0; size--)
        if (cell[size] == ' ' && cell[size - 1] != ' ')
            return size;
    size = strspn(cell, " ");
    return size + strcspn(cell + size, " ");
}

static const char *after_line(const char *cell, size_t size)
{
    cell += size + strspn(cell + size, " ");
    return *cell ? cell : NULL;
}

static void add_row(flow_buffer *text, table_row row, const size_t *widths, bool is_heading)
{
    for (bool more = true; more;) {
        size_t used = 0, start = 0;
        more = false;
        for (size_t i = 0; i < COLUMN_COUNT; start += widths[i] ? widths[i] + GAP : 0, i++) {
            if (!row.cells[i] || !widths[i])
                continue;
            size_t size = first_line_size(row.cells[i], widths[i]), blanks = start > used ? start - used : used > 0;
            flow_appendf(text, "%*s", (int)blanks, "");
            cli_append(
                text, stdout, is_heading ? STYLE_BOLD : columns[i].style, flow_copy(text->arena, row.cells[i], size));
            used += blanks + size;
            row.cells[i] = after_line(row.cells[i], size);
            more |= row.cells[i] != NULL;
        }
        flow_append(text, "\n", 1);
    }
}

/* A column with no cell has no width. The last one gets what the terminal has left. */
static void measure_columns(const table_row *rows, size_t count, size_t *widths)
{
    size_t start = 0, screen = cli_is_terminal(stdout) ? cli_terminal_size(stdout).columns - 1 : SIZE_MAX;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        size_t widest = columns[i].widest;
        if (i == WHEN && screen < start + widest)
            widest = screen > start + NARROWEST_LAST_COLUMN ? screen - start : NARROWEST_LAST_COLUMN;
        for (const table_row *row = rows; row < rows + count; row++) {
            for (const char *cell = row->cells[i]; cell;) {
                size_t size = first_line_size(cell, widest), wanted = size < widest ? size : widest;
                wanted = wanted > strlen(columns[i].heading) ? wanted : strlen(columns[i].heading);
                widths[i] = wanted > widths[i] ? wanted : widths[i];
                cell = after_line(cell, size);
            }
        }
        start += widths[i] ? widths[i] + GAP : 0;
    }
}

static void print_table(const picture *view)
{
    table_row *rows = FLOW_NEW(view->arena, table_row, view->outline.count), heading;
    uint32_t stage = 0, stages = 0;
    for (size_t i = 0; i < view->outline.count; i++) {
        const flow_outline_row *row = &view->outline.rows[i];
        rows[i] = describe_row(view, row);
        if (row->depth == 0 && row->stage != stage) {
            stage = row->stage;
            rows[i].cells[STAGE] = flow_format(view->arena, "%2u", ++stages);
        }
    }
    size_t widths[COLUMN_COUNT] = {0};
    measure_columns(rows, view->outline.count, widths);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        heading.cells[i] = columns[i].heading;

    flow_buffer text = {.arena = view->arena};
    add_row(&text, heading, widths, true);
    for (size_t i = 0; i < view->outline.count; i++)
        add_row(&text, rows[i], widths, false);
    cli_put(text.text);
}

/* How Graphviz or Mermaid spells each part of a picture. */
typedef struct {
    const char *opening, *subgraph_end, *closing;
    void (*node)(flow_buffer *text, const picture *view, const flow_outline_row *row);
    void (*subgraph)(flow_buffer *text, const picture *view, const flow_outline_row *row);
    /* `label` is NULL for a plain edge. */
    void (*edge)(flow_buffer *text, const picture *view, uint32_t from, uint32_t to, bool dashed, const char *label);
} notation;

static void dot_node(flow_buffer *text, const picture *view, const flow_outline_row *row)
{
    flow_task_info task = task_in(view, row);
    flow_appendf(text, "\"%s\" [label=<<b>%s</b><br/><font point-size=\"10\" color=\"#444444\">%s", task.name,
        task.name, work_of(view, row));
    if (task.when)
        flow_appendf(text, "<br/><i>when %s</i>", task.when);
    flow_appendf(
        text, "</font>>%s%s];\n", task.when ? ", fillcolor=\"#fdf6e3\"" : "", task.function ? "" : ", peripheries=2");
}

static void dot_cluster(flow_buffer *text, const picture *view, const flow_outline_row *row)
{
    flow_task_info task = task_in(view, row);
    flow_appendf(text, "subgraph \"cluster %s\" { label=<<b>%s</b>", task.name, task.name);
    if (task.when)
        flow_appendf(text, " <font point-size=\"10\"><i>when %s</i></font>", task.when);
    flow_appendf(text, ">;\n");
}

/* Graphviz joins only nodes. An edge of a cluster leads from its last task or to its first, and is cut at its border.
 */
static const char *dot_end(flow_buffer *style, const picture *view, uint32_t task, bool is_tail)
{
    if (!view->expanded || task < flow_graph_size(view->graph))
        return name_of(view, task);
    flow_appendf(style, ", %s=\"cluster %s\"", is_tail ? "ltail" : "lhead", name_of(view, task));
    const flow_outline_row *row = view->outline.row_of[task];
    if (is_tail)
        row += row->inner_rows;
    while (row->inner_rows)
        row++;
    return name_of(view, row->task);
}

static void dot_edge(flow_buffer *text, const picture *view, uint32_t from, uint32_t to, bool dashed, const char *label)
{
    flow_buffer style = {.arena = view->arena};
    if (dashed)
        flow_appendf(&style, ", style=dashed");
    if (label)
        flow_appendf(&style, ", label=\" %s\"", label);
    const char *tail = dot_end(&style, view, from, true), *head = dot_end(&style, view, to, false);
    flow_appendf(text, "  \"%s\" -> \"%s\"", tail, head);
    if (style.size)
        flow_appendf(text, " [%s]", style.text + strlen(", "));
    flow_appendf(text, ";\n");
}

static const notation dot = {
    "digraph {\n  graph [ranksep=0.35, nodesep=0.25, compound=true, style=rounded, color=\"#98a2b3\", labeljust=l, "
    "fontname=Helvetica, fontsize=12];\n"
    "  node [shape=box, style=\"rounded,filled\", fillcolor=\"#e8f0fe\", color=\"#667085\", "
    "fontname=Helvetica, fontsize=12, margin=\"0.18,0.07\"];\n"
    "  edge [color=\"#667085\", arrowsize=0.7, fontname=Helvetica, fontsize=10];\n",
    "}", "}\n", dot_node, dot_cluster, dot_edge};

/* Labels are Markdown, where underscores would be emphasis. */
static void append_mermaid_label(flow_buffer *text, const char *label)
{
    for (; *label; label++)
        flow_append(text, *label == '_' ? "#95;" : label, *label == '_' ? 4 : 1);
}

/* Nodes go by number, as a task may be called "end" or hold "--". */
static void mermaid_node(flow_buffer *text, const picture *view, const flow_outline_row *row)
{
    flow_task_info task = task_in(view, row);
    flow_appendf(text, "t%u%s\"", row->task, task.function ? "(" : "[[");
    append_mermaid_label(text, flow_format(view->arena, "<b>%s</b><br/>%s", task.name, work_of(view, row)));
    if (task.when)
        flow_appendf(text, "<br/><i>when %s</i>", task.when);
    flow_appendf(text, "\"%s\n", task.function ? ")" : "]]");
}

static void mermaid_subgraph(flow_buffer *text, const picture *view, const flow_outline_row *row)
{
    flow_task_info task = task_in(view, row);
    flow_appendf(text, "subgraph t%u [\"", row->task);
    append_mermaid_label(text, flow_format(view->arena, "<b>%s</b>", task.name));
    if (task.when)
        flow_appendf(text, " <i>when %s</i>", task.when);
    flow_appendf(text, "\"]\n");
}

static void mermaid_edge(
    flow_buffer *text, const picture *view, uint32_t from, uint32_t to, bool dashed, const char *label)
{
    flow_appendf(text, "  t%u %s%s t%u\n", from, dashed ? "-.->" : "-->",
        label ? flow_format(view->arena, "|%s|", label) : "", to);
}

static const notation mermaid = {"flowchart TD\n", "end", "", mermaid_node, mermaid_subgraph, mermaid_edge};

static void draw_edges(flow_buffer *text, const picture *view, const notation *how, const flow_outline_row *row)
{
    flow_task_info task = task_in(view, row);
    for (const flow_outline_edge *edge = row->edges; edge < row->edges + row->edge_count; edge++) {
        bool handles = is_handler(&task) && !edge->holds_part, partly = edge->holds_part || edge->inner != edge->from;
        const char *on = handles ? flow_format(view->arena, "%son %s", partly ? "partly, " : "", task.on) : NULL;
        how->edge(text, view, edge->from, row->task, handles, on || !partly ? on : "partly");
    }
}

/* An edge would pull its ends into the subgraph that it is written in, so the edges wait until none is open. */
static void draw(const picture *view, const notation *how)
{
    flow_buffer text = {.arena = view->arena};
    flow_appendf(&text, "%s", how->opening);
    const flow_outline_row *end = view->outline.rows + view->outline.count, *without_edges = view->outline.rows;
    for (const flow_outline_row *row = view->outline.rows; row < end; row++) {
        flow_appendf(&text, "%*s", GAP * (int)(row->depth + 1), "");
        (row->inner_rows ? how->subgraph : how->node)(&text, view, row);
        uint32_t next_depth = row + 1 < end ? row[1].depth : 0;
        for (uint32_t depth = row->depth; depth > next_depth; depth--)
            flow_appendf(&text, "%*s%s\n", GAP * (int)depth, "", how->subgraph_end);
        while (next_depth == 0 && without_edges <= row)
            draw_edges(&text, view, how, without_edges++);
    }
    flow_appendf(&text, "%s", how->closing);
    cli_put(text.text);
}

static bool keep_facts(void *facts, const fleet_member *member, shoot_session *session, flow_error *err)
{
    (void)member, (void)err;
    *(uint64_t *)facts = session->run.facts;
    return true;
}

/* The facts of the shoot's first reconcile, as `render` has them. */
static bool find_facts(cli_context *cli, uint64_t *facts, flow_error *err)
{
    shoot_fleet *fleet = cli_fleet_find(cli, &operation_render, err);
    if (!fleet)
        return false;
    if (fleet->count != 1)
        return flow_fail(err, FLOW_INVALID, "a picture is of one shoot, and --shoot has %zu", fleet->count);
    fleet_each(fleet, (fleet_visitor){.visit = keep_facts, .user = facts});
    return cli_fleet_verdict(cli, fleet, err);
}

bool cli_graph(cli_context *cli, flow_error *err)
{
    picture view = {cli->arena, cli_load_graph(cli, err), .expanded = cli_given(cli, FLAG_EXPAND),
        .for_shoot = cli_given(cli, FLAG_SHOOT)};
    uint64_t facts = 0;
    if (!view.graph || (view.for_shoot && !find_facts(cli, &facts, err)))
        return false;
    view.outline = flow_graph_outline(cli->arena, view.graph, view.expanded, view.for_shoot ? &facts : NULL);
    if (view.outline.too_tangled)
        return flow_fail(err, FLOW_INVALID,
            "%s has too many paths through tasks that this shoot skips; leave out --shoot", cli->options.graph);

    const char *format = cli_text(cli, FLAG_OUTPUT_PICTURE);
    if (!text_equal(format, "text"))
        draw(&view, text_equal(format, "dot") ? &dot : &mermaid);
    else if (view.outline.count)
        print_table(&view);
    else
        cli_put("No task would run for this shoot.\n");
    return true;
}
