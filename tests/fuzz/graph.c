#include "flow/graph.h"
#include "tests/fuzz/fuzz.h"

static const flow_param params[] = {{.name = "command", .required = true},
    {.name = "duration", .type = FLOW_PARAM_DURATION, .fallback = "1s"}, {.name = "file", .type = FLOW_PARAM_FILE},
    {0}};
static const flow_function functions[] = {{.name = "Noop"}, {.name = "Exec", .params = params}, {0}};
static const flow_fact facts[] = {{.name = "hibernated"}, {.name = "workerless"}, {0}};

static void check_graph(const flow_graph *graph)
{
    for (size_t i = 0, found; i < flow_graph_size(graph); i++) {
        flow_task_info task = flow_graph_task(graph, i);
        flow_error err;
        REQUIRE(flow_graph_find(graph, task.name, &found, &err) && found == i);
        for (size_t j = 0; j < task.after_count; j++)
            REQUIRE(task.after[j] < flow_graph_size(graph) && task.after[j] != i);
    }
}

/* The input is a built-in graph, which can name other built-in ones but no file on the disk. */
static void fuzz_one(flow_arena *arena, char *text, size_t size)
{
    flow_error err;
    const flow_source *source = flow_source_new(arena, "input", text, size, &err);
    if (!source)
        return;
    const char *base = "include input\ndefaults\n retries = 1\ntask base: Noop\n";
    const flow_source builtins[] = {*source, {"base", base, strlen(base)}, {0}};
    const flow_graph *graph = flow_graph_parse(arena, builtins, &(flow_catalog){functions, facts, builtins}, &err);
    if (graph)
        check_graph(graph);
    else
        REQUIRE(err.kind == FLOW_INVALID && (strstr(err.message, "input:") || strstr(err.message, "base:")));
}
