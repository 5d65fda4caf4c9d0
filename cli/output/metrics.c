/* The metrics of the latest run. */
#include "cli/output/outcome.h"
#include "cli/output/prometheus.h"

typedef struct {
    flow_buffer *text;
    const char *metric;
    const char *labels; /* those of the run */
} series;

/* Task names and results need no escaping. */
static void sample(const series *to, const char *task, const char *result, double value)
{
    flow_appendf(to->text, "%s{%s", to->metric, to->labels);
    if (task)
        flow_appendf(to->text, ",task=\"%s\"", task);
    if (result)
        flow_appendf(to->text, ",result=\"%s\"", result);
    flow_appendf(to->text, "} %.15g\n", value);
}

static void run_result(const series *to, const cli_tally *run)
{
    for (cli_result result = 0; result < RESULT_COUNT; result++)
        sample(to, NULL, cli_result_names[result], run->result == result);
}

static void run_duration(const series *to, const cli_tally *run)
{
    sample(to, NULL, NULL, prometheus_seconds(run->ended - run->started));
}

static void run_end(const series *to, const cli_tally *run)
{
    sample(to, NULL, NULL, prometheus_seconds(flow_wall_clock() - flow_now() + run->ended));
}

static void run_changes(const series *to, const cli_tally *run)
{
    sample(to, NULL, NULL, (double)run->changes);
}

static void last_success(const series *to, const cli_tally *run)
{
    if (run->last_success)
        sample(to, NULL, NULL, prometheus_seconds(run->last_success));
}

static void certificate_expiry(const series *to, const cli_tally *run)
{
    if (run->certificate_expiry)
        sample(to, NULL, NULL, prometheus_seconds(run->certificate_expiry));
}

static void last_backup_time(const series *to, const cli_tally *run)
{
    if (run->last_backup)
        sample(to, NULL, NULL, prometheus_seconds(run->last_backup));
}

static void newest_stored_write(const series *to, const cli_tally *run)
{
    if (run->newest_stored_write)
        sample(to, NULL, NULL, prometheus_seconds(run->newest_stored_write));
}

static void task_results(const series *to, const cli_tally *run)
{
    for (size_t i = 0; i < flow_graph_size(run->graph); i++)
        if (run->tasks[i].ended)
            sample(to, flow_graph_task(run->graph, i).name, flow_state_name(run->tasks[i].state), 1);
}

static void task_durations(const series *to, const cli_tally *run)
{
    for (size_t i = 0; i < flow_graph_size(run->graph); i++)
        if (run->tasks[i].attempts)
            sample(to, flow_graph_task(run->graph, i).name, NULL,
                prometheus_seconds(run->tasks[i].ended - run->tasks[i].started));
}

static void task_retries(const series *to, const cli_tally *run)
{
    for (size_t i = 0; i < flow_graph_size(run->graph); i++)
        if (run->tasks[i].attempts)
            sample(to, flow_graph_task(run->graph, i).name, NULL, run->tasks[i].attempts - 1);
}

typedef struct {
    const char *name, *help;
    void (*write)(const series *to, const cli_tally *run);
} metric;

static const metric of_runs[] = {
    {"flowrun_run_result", "1 for the result of the run, 0 for the others.", run_result},
    {"flowrun_run_duration_seconds", "How long the run took, with the wait for its lock.", run_duration},
    {"flowrun_run_timestamp_seconds", "When the run ended.", run_end},
    {"flowrun_run_changes", "How many changes the run made.", run_changes},
    {"flowrun_last_success_timestamp_seconds", "When a full run last succeeded.", last_success},
    {"flowrun_certificate_expiry_timestamp_seconds", "When the first certificate expires.", certificate_expiry},
    {"flowrun_last_backup_timestamp_seconds", "When the last backup was taken.", last_backup_time},
    {"flowrun_newest_stored_write_timestamp_seconds", "Up to when the store holds every write of an awake shoot.",
        newest_stored_write},
    {0},
};

static const metric of_tasks[] = {
    {"flowrun_task_result", "1, with the state that the task ended in.", task_results},
    {"flowrun_task_duration_seconds", "How long the task took, with its retries.", task_durations},
    {"flowrun_task_retries", "How many attempts followed the first.", task_retries},
    {0},
};

static void format(flow_buffer *text, const metric *metrics, const char *graph, const cli_tally *runs, size_t count)
{
    flow_arena *arena = text->arena;
    const char **labels = FLOW_NEW(arena, const char *, count), *common = prometheus_label(arena, "graph", graph);
    for (size_t i = 0; i < count; i++)
        labels[i] = runs[i].shoot ? flow_format(arena, "%s,%s", common, prometheus_label(arena, "shoot", runs[i].shoot))
                                  : common;
    for (const metric *m = metrics; m->name; m++) {
        prometheus_heading(text, m->name, m->help);
        for (size_t i = 0; i < count; i++)
            m->write(&(series){text, m->name, labels[i]}, &runs[i]);
    }
}

void cli_format_run_metrics(flow_buffer *text, const char *graph, const cli_tally *runs, size_t count)
{
    format(text, of_runs, graph, runs, count);
}

void cli_format_metrics(flow_buffer *text, const char *graph, const cli_tally *runs, size_t count)
{
    format(text, of_runs, graph, runs, count);
    format(text, of_tasks, graph, runs, count);
}
