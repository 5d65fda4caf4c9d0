/* Whether a run continues the one in the record, and if not, why. */
#include "flow/internal/journal.h"

#include <inttypes.h>
#include <sodium.h>

static void add_print(flow_buffer *prints, const char *name, const char *value)
{
    flow_print print = {.name = name};
    value = value ? value : "";
    crypto_generichash(print.digest, sizeof print.digest, (const unsigned char *)value, strlen(value), NULL, 0);
    flow_append(prints, &print, sizeof print);
}

static const char *describe_facts(flow_arena *arena, const flow_fact *names, uint64_t facts)
{
    flow_buffer text = {.arena = arena};
    for (unsigned bit = 0; names && bit < 64 && names[bit].name; bit++)
        if (facts >> bit & 1)
            flow_appendf(&text, "%s,", names[bit].name);
    return text.text;
}

static const char *describe_selection(flow_arena *arena, const flow_run_options *options)
{
    flow_buffer text = {.arena = arena};
    flow_appendf(&text, "%u", options->skip_unless);
    for (const char *const *name = options->only; name && *name; name++)
        flow_appendf(&text, ",%s", *name);
    return text.text;
}

/* The causes come before what follows from them, as the first difference is the one that the user is told. */
static flow_saved begin_afresh(flow_arena *arena, const flow_graph *graph, const flow_run_options *options)
{
    flow_buffer prints = {.arena = arena};
    flow_print print = {.name = "the graph"};
    flow_graph_digest(graph, print.digest);
    flow_append(&prints, &print, sizeof print);
    for (const flow_input *input = options->inputs; input && input->name; input++)
        add_print(&prints, input->name, input->value);
    add_print(&prints, "the facts", describe_facts(arena, graph->catalog.facts, options->facts));
    add_print(&prints, "the selection of tasks", describe_selection(arena, options));

    flow_record summary = {.graph = basename(graph->files[0].source->name), .started = flow_wall_clock()};
    return (flow_saved){summary, (const void *)prints.text, prints.size / sizeof print};
}

static const char *first_missing(const flow_saved *from, const flow_saved *in)
{
    for (size_t i = 0; i < from->print_count; i++) {
        const flow_print *print = &from->prints[i];
        bool found = false;
        for (size_t j = 0; j < in->print_count && !found; j++)
            found = strcmp(print->name, in->prints[j].name) == 0 &&
                    memcmp(print->digest, in->prints[j].digest, sizeof print->digest) == 0;
        if (!found)
            return print->name;
    }
    return NULL;
}

static const char *reason_against(
    flow_arena *arena, const flow_run_options *options, const flow_saved *old, const flow_saved *now)
{
    const char *changed = first_missing(now, old);
    changed = changed ? changed : first_missing(old, now);
    flow_time age = now->summary.started - old->summary.started;
    if (options->fresh)
        return options->fresh;
    if (changed == now->prints[0].name && strcmp(old->summary.graph, now->summary.graph) != 0)
        return flow_format(arena, "the unfinished run was of %s", old->summary.graph);
    if (changed)
        return flow_format(arena, "%s changed", changed);
    if (options->resume_within && age > options->resume_within)
        return flow_format(
            arena, "the unfinished run began more than %s ago", flow_duration_text(arena, options->resume_within));
    if (options->resume_within && -age > options->resume_within)
        return "the unfinished run began in the future, by this machine's clock";
    return NULL;
}

static const char *take_over(
    flow_arena *arena, const flow_graph *graph, const flow_record *old, flow_record *now, bool *done)
{
    for (size_t i = 0; i < old->done_count; i++) {
        uint32_t task;
        if (flow_lookup(graph, span_of(old->done[i]), &task) && !graph->tasks[task].rerun)
            done[task] = true;
    }
    const char *age = flow_duration_text(arena, now->started - old->started);
    now->started = old->started;
    return flow_format(arena, "resuming the run that began %s ago: %zu of %" PRIu32 " tasks are done", age,
        old->done_count, graph->task_count);
}

static const char *decide(flow_arena *arena, const flow_graph *graph, const flow_run_options *options,
    const flow_saved *old, flow_saved *now, bool *done)
{
    now->summary.last_success = old->summary.last_success;
    if (!old->summary.graph || flow_record_is_finished(&old->summary))
        return NULL;
    const char *reason = reason_against(arena, options, old, now);
    return reason ? flow_format(arena, "starting afresh: %s", reason)
                  : take_over(arena, graph, &old->summary, &now->summary, done);
}

bool flow_resume(flow_arena *arena, const flow_graph *graph, const flow_run_options *options, flow_saved *beginning,
    bool *done, const char **note, flow_error *err)
{
    *beginning = begin_afresh(arena, graph, options);
    flow_arena *scratch = flow_arena_new(); /* the old record may be large */
    const char *bytes = NULL;
    size_t size = 0;
    flow_saved old;
    bool ok = options->store->read(options->store, scratch, &bytes, &size, err);
    if (ok && flow_record_decode(scratch, bytes, size, &old, err))
        *note = decide(arena, graph, options, &old, beginning, done);
    else if (ok)
        *note = flow_format(arena, "starting afresh: %s", err->message);
    flow_arena_free(scratch);
    return ok || flow_wrap(err, "read the record");
}
