#include "flow/load/read.h"

#include "flow/load/files.h"
#include "flow/load/keys.h"
#include "flow/memory.h"

#include <stdlib.h>

typedef struct {
    flow_statement statement;
    const char *next; /* the line to read next */
    bool open;        /* indented lines may follow */
    bool begun, has_defaults;
    uint32_t *tuned; /* the tasks that set a part of their policy, and take the rest from the file's defaults */
    size_t tuned_count;
} reader;

/* A reader for each file in the chain of includes; the last one is being read. */
typedef struct {
    reader readers[FLOW_MAX_INCLUDE_DEPTH + 1];
    size_t count;
} reader_stack;

static void push_file(flow_loader *loader, reader_stack *stack, size_t file)
{
    stack->readers[stack->count++] = (reader){
        .statement = {.file = file, .defaults = flow_policy_new(loader->arena)},
        .next = loader->graph->files[file].source->text,
    };
}

/* `defaults` may stand anywhere in a file, so they apply once all of it has been read. */
static void pop_file(flow_loader *loader, reader_stack *stack)
{
    reader *in = &stack->readers[--stack->count];
    for (size_t i = 0; i < in->tuned_count; i++)
        flow_policy_inherit(loader->graph->tasks[in->tuned[i]].policy, in->statement.defaults);
    free(in->tuned);
}

static bool close_statement(flow_loader *loader, reader *in)
{
    flow_task *task = in->statement.task;
    in->open = false;
    in->statement.task = NULL;
    in->statement.given = 0;
    if (task && task->policy != in->statement.defaults) {
        in->tuned = flow_grow(in->tuned, in->tuned_count, sizeof *in->tuned);
        in->tuned[in->tuned_count++] = (uint32_t)(task - loader->graph->tasks);
    }
    return !task || flow_complete_arguments(loader, task);
}

static bool expect_end(flow_loader *loader, const char *c, flow_span line)
{
    c = skip_blanks(c);
    if (c >= line.end)
        return true;
    return FLOW_REFUSE(loader, c, *c == '#' ? FLOW_STRAY_COMMENT : "expected the end of the line");
}

static const flow_function *find_function(flow_loader *loader, flow_span name)
{
    const flow_graph *graph = loader->graph;
    const flow_function *functions = graph->catalog.functions;
    /* A large graph is generated, and repeats itself. */
    const flow_function *last = graph->task_count ? graph->tasks[graph->task_count - 1].function : NULL;
    if (last && span_is(name, last->name))
        return last;
    for (const flow_function *function = functions; function && function->name; function++)
        if (span_is(name, function->name))
            return function;

    flow_near_miss miss = {.word = span_quote(loader->arena, name)};
    for (const flow_function *function = functions; function && function->name; function++)
        flow_near_miss_offer(&miss, function->name);
    flow_refuse_unknown(loader, name.start, "function", &miss);
    return NULL;
}

static bool add_task(flow_loader *loader, reader *in, flow_span name, const flow_function *function)
{
    flow_graph *graph = loader->graph;
    if (span_size(name) > FLOW_MAX_NAME)
        return FLOW_REFUSE(loader, name.start, "the name is longer than the limit of %d characters", FLOW_MAX_NAME);
    if (graph->task_count == FLOW_MAX_TASKS)
        return FLOW_REFUSE(loader, name.start, "more than the limit of %d tasks", FLOW_MAX_TASKS);
    graph->tasks = flow_grow(graph->tasks, graph->task_count, sizeof *graph->tasks);
    in->statement.task = &graph->tasks[graph->task_count++];
    *in->statement.task = (flow_task){.name = span_copy(loader->arena, name),
        .place = name.start,
        .function = function,
        .policy = in->statement.defaults,
        .rerun = function->rerun};
    in->open = true;
    return true;
}

static bool read_task(flow_loader *loader, reader *in, flow_span rest)
{
    flow_span name = word_at(rest.start);
    const char *colon = skip_blanks(name.end);
    if (colon < rest.end && *colon != ':' && colon == name.end)
        return FLOW_REFUSE(loader, colon, "a task's name is made of letters, digits, \"-\", \"_\" and \".\"");
    if (!span_size(name) || *colon != ':')
        return FLOW_REFUSE(loader, name.end, "expected \"task NAME: FUNCTION\"");

    flow_span word = word_at(skip_blanks(colon + 1));
    if (!span_size(word))
        return FLOW_REFUSE(loader, word.start, "expected the name of a function");
    const flow_function *function = find_function(loader, word);
    return function && expect_end(loader, word.end, rest) && add_task(loader, in, name, function);
}

static bool read_defaults(flow_loader *loader, reader *in, flow_span word, flow_span rest)
{
    if (in->has_defaults)
        return FLOW_REFUSE(loader, word.start, "this file already has its defaults");
    in->has_defaults = in->open = true;
    return expect_end(loader, rest.start, rest);
}

static bool read_include(flow_loader *loader, reader_stack *stack, flow_span path)
{
    if (!span_size(path))
        return FLOW_REFUSE(loader, path.start, "expected \"include FILE\" or \"include <BUILT-IN>\"");
    size_t known = loader->graph->file_count, file;
    if (!flow_add_file(loader, stack->readers[stack->count - 1].statement.file, path, true, &file))
        return false;
    if (file < known)
        return true;
    if (stack->count > FLOW_MAX_INCLUDE_DEPTH)
        return FLOW_REFUSE(loader, path.start, "includes nest deeper than the limit of %d", FLOW_MAX_INCLUDE_DEPTH);
    push_file(loader, stack, file);
    return true;
}

static bool read_version(flow_loader *loader, bool first, flow_span word, flow_span rest)
{
    flow_span version = word_at(rest.start);
    if (!first)
        return FLOW_REFUSE(loader, word.start, "\"flowrun 1\" must be the file's first statement");
    if (!span_is(version, "1"))
        return FLOW_REFUSE(loader, version.start, "unknown format \"%s\"; this flowrun reads \"flowrun 1\"",
            span_quote(loader->arena, version));
    return expect_end(loader, version.end, rest);
}

static bool refuse_statement(flow_loader *loader, flow_span word, flow_span rest)
{
    if (span_size(word) && *rest.start == '=')
        return FLOW_REFUSE(loader, word.start, "a \"key = value\" line must be indented");
    flow_near_miss miss = {.word = span_quote(loader->arena, word)};
    static const char *const statements[] = {"task", "defaults", "include", "flowrun"};
    for (size_t i = 0; i < sizeof statements / sizeof *statements; i++)
        flow_near_miss_offer(&miss, statements[i]);
    return miss.best ? flow_refuse_unknown(loader, word.start, "statement", &miss)
                     : FLOW_REFUSE(loader, word.start, "expected \"task\", \"defaults\" or \"include\"");
}

/* What follows `c` on the line, without blanks around it. */
static flow_span rest_of(flow_span line, const char *c)
{
    return (flow_span){c < line.end ? skip_blanks(c) : line.end, line.end};
}

static bool read_statement(flow_loader *loader, reader_stack *stack, flow_span line)
{
    reader *in = &stack->readers[stack->count - 1];
    flow_span word = word_at(line.start), rest = rest_of(line, word.end);
    bool first = !in->begun;
    in->begun = true;
    if (span_is(word, "task"))
        return close_statement(loader, in) && read_task(loader, in, rest);
    if (span_is(word, "defaults"))
        return close_statement(loader, in) && read_defaults(loader, in, word, rest);
    if (span_is(word, "include"))
        return close_statement(loader, in) && read_include(loader, stack, rest);
    if (span_is(word, "flowrun"))
        return read_version(loader, first, word, rest);
    return refuse_statement(loader, word, rest);
}

static bool read_indented(flow_loader *loader, reader *in, flow_span line)
{
    flow_span key = word_at(line.start);
    const char *equals = skip_blanks(key.end);
    if (*equals != '=' && (span_is(key, "task") || span_is(key, "defaults") || span_is(key, "include")))
        return FLOW_REFUSE(loader, key.start, "a statement starts in column one");
    if (!in->open)
        return FLOW_REFUSE(loader, key.start, "an indented line needs \"task\" or \"defaults\" above it");
    if (!span_size(key) || *equals != '=')
        return FLOW_REFUSE(loader, key.end, "expected \"key = value\"");
    return flow_read_key(loader, &in->statement, key, rest_of(line, equals + 1));
}

static bool read_line(flow_loader *loader, reader_stack *stack)
{
    reader *in = &stack->readers[stack->count - 1];
    bool indented = is_blank(*in->next);
    flow_span line = {skip_blanks(in->next), strchrnul(in->next, '\n')};
    in->next = *line.end ? line.end + 1 : line.end;
    while (line.end > line.start && is_blank(line.end[-1]))
        line.end--;
    if (!span_size(line) || *line.start == '#')
        return true;
    return indented ? read_indented(loader, in, line) : read_statement(loader, stack, line);
}

bool flow_read_statements(flow_loader *loader)
{
    reader_stack stack = {.count = 0};
    push_file(loader, &stack, 0);
    bool ok = true;
    while (stack.count > 0) {
        reader *in = &stack.readers[stack.count - 1];
        if (ok && *in->next) {
            ok = read_line(loader, &stack);
        } else {
            ok = ok && close_statement(loader, in);
            pop_file(loader, &stack);
        }
    }
    return ok;
}
