/* libflow alone: runs a graph of one function, and keeps a record so that a failed run resumes. */
#include <flow/run.h>

#include <stdio.h>
#include <unistd.h>

static bool require_file(flow_attempt *at, flow_error *err)
{
    const char *path = flow_param_text(at, "path");
    return access(path, R_OK) == 0 || flow_fail(err, FLOW_TRANSIENT, "%s is not there yet", path);
}

static void print_event(void *stream, const flow_event *event)
{
    if (event->kind == FLOW_EVENT_TASK)
        fprintf(stream, "%s %s\n", event->task, flow_state_name(event->state));
}

static const flow_param params[] = {{.name = "path", .help = "The file.", .required = true}, {0}};
static const flow_function functions[] = {{.name = "RequireFile", .run = require_file, .params = params}, {0}};
static const flow_catalog catalog = {.functions = functions};

int main(void)
{
    flow_arena *arena = flow_arena_new();
    flow_error err;
    const flow_graph *graph = flow_graph_load(arena, "pipeline.graph", &catalog, &err);
    flow_store *store = graph ? flow_file_store(arena, "pipeline.record", &err) : NULL;
    flow_run_options options = {.store = store, .observe = print_event, .observer = stdout};

    bool ok = store && flow_run(graph, &options, &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    flow_arena_free(arena);
    return ok ? 0 : 1;
}
