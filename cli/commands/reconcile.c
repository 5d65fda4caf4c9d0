#include "cli/commands/reconcile.h"

#include "cli/arguments/signals.h"
#include "cli/output/outcome.h"
#include "cli/output/print.h"
#include "cli/output/progress.h"
#include "tasks/base/text.h"
#include "tasks/credentials/access.h"
#include "tasks/fleet/order.h"
#include "tasks/operations/guards/guards.h"
#include "tasks/operations/jobs/cron_jobs.h"
#include "tasks/operations/reconcile/reconcile.h"
#include "tasks/operations/status/status.h"

#include <stdlib.h>

#define AFTER_RUN_TIMEOUT (5 * FLOW_SECOND) /* short, as the run may have failed on a silent seed */

typedef struct {
    const cli_context *cli;
    const flow_graph *graph;
    const flow_graph *graph_when_paused; /* or NULL */
    cli_progress *progress;
} fleet_work;

static void read_metrics(const fleet_work *work, const fleet_member *member, shoot_session *session)
{
    if (flow_cancel_reason(session->run.cancel) || !cli_wants_metrics(work->cli))
        return;
    cli_tally *run = cli_progress_tally(work->progress, member->index);
    shoot_times times = {0};
    flow_error err;
    if (!shoot_times_read(session_attempt(session, AFTER_RUN_TIMEOUT), session, &times, &err))
        cli_warn("%s: some metrics are missing: %s", run->shoot, err.message);
    run->certificate_expiry = times.certificate_expiry;
    run->last_backup = times.last_backup;
    run->newest_stored_write = times.newest_stored_write;
    run->last_success = times.last_success;
}

static void show_new_shoot(const fleet_work *work, const fleet_member *member, shoot_session *session)
{
    const shoot *s = &session->shoot;
    flow_attempt *at = session_attempt(session, AFTER_RUN_TIMEOUT);
    shoot_address address;
    kube_config endpoint = {0};
    flow_error err;
    if (!shoot_address_read(at, &address, &err) ||
        (address.exposed && !shoot_endpoint(at, SHOOT_FOR_USERS, &endpoint, &err)))
        cli_warn("%s: its address could not be read: %s", session->label, err.message);
    cli_progress_created(work->progress, member->index,
        (cli_new_shoot){endpoint.server, s->spec->pool_count ? s->spec->pools[0].name : NULL, s->hibernated});
}

static bool run_member(void *user, const fleet_member *member, shoot_session *session, flow_error *err)
{
    const fleet_work *work = user;
    if (session->paused)
        cli_progress_pause(work->progress, member->index, session->skipped ? NULL : work->graph_when_paused);
    bool creates = session->shoot.created && !session->paused;
    if (creates)
        cli_progress_creating(work->progress, member->index);
    cli_progress_observe(work->progress, member->index, &session->run);
    bool done = session_run(session, session->paused ? work->graph_when_paused : work->graph, err);
    if (!done)
        cli_progress_explain(work->progress, member->index, err);
    read_metrics(work, member, session);
    done = session_conclude(session, done, err);
    if (done && creates && session->confirmed)
        show_new_shoot(work, member, session);
    cli_show_warnings(session);
    return done;
}

static void show_unchanged(
    void *user, const fleet_member *member, shoot_session *session, const flow_event *events, size_t count)
{
    const fleet_work *work = user;
    cli_progress_observe(work->progress, member->index, &session->run);
    for (size_t i = 0; i < count; i++)
        session->run.observe(session->run.observer, &events[i]);
    read_metrics(work, member, session);
    cli_tally *run = cli_progress_tally(work->progress, member->index);
    run->last_success = session->run.only ? session->history->last_success : flow_wall_clock(); /* it has no record */
    cli_show_warnings(session);
}

static void show_begin(void *user, const fleet_member *member)
{
    cli_progress_begin(((const fleet_work *)user)->progress, member->index, member->label);
}

static void show_end(void *user, const fleet_member *member)
{
    cli_progress_end(((const fleet_work *)user)->progress, member->index, member->error, member->error_kind);
}

static bool has_changed(void *user, const fleet_member *member)
{
    return cli_progress_tally(((const fleet_work *)user)->progress, member->index)->changes > 0;
}

static void show_wave(void *user, const wave_event *event)
{
    cli_progress_wave(((const fleet_work *)user)->progress, event);
}

static void run_in_waves(wave_run *run, fleet_work *work)
{
    wave_run_perform(run, (wave_visitor){{.visit = run_member, work, show_begin, show_end}, has_changed, show_wave});
    for (size_t i = 0; i < run->fleet->count; i++) {
        const fleet_member *member = &run->fleet->members[i];
        if (!run->outcomes[i].begun)
            cli_progress_hold_back(work->progress, i, member->label);
        else if (run->outcomes[i].unhealthy)
            cli_progress_mark_unhealthy(work->progress, i, member->error);
    }
}

/* An advised rollback names the seed and the graph as this command did. */
static const char *rollback_flags(const cli_context *cli)
{
    flow_buffer line = {.arena = cli->arena};
    flow_appendf(&line, "%s",
        cli_flags_as_given(cli, FLAG_BIT(FLAG_KUBECONFIG) | FLAG_BIT(FLAG_CONTEXT) | FLAG_BIT(FLAG_STATE_DIR)));
    if (cli->options.graph_given && !text_equal(cli->options.graph, "-"))
        flow_appendf(&line, " --graph %s", text_shell_word(cli->arena, cli->options.graph));
    return text_or(line.text, "");
}

/* A CronJob would undo what a changed graph has just done. The check is skipped if the seed was unreachable, as it
 * would time out too, and in a Job, which runs that graph itself. */
static void warn_of_other_graphs(const cli_context *cli, shoot_fleet *fleet, const flow_graph *graph)
{
    bool reached = false;
    for (size_t i = 0; i < fleet->count; i++)
        reached |= !fleet->members[i].error || fleet->members[i].error_kind == FLOW_PERMANENT;
    if (!flow_graph_file(graph, 0) || !reached || flow_cancel_reason(cli->cancel) || getenv(SHOOT_JOB_VARIABLE))
        return;
    cli_find_cron_jobs(cli, fleet, AFTER_RUN_TIMEOUT);
    flow_attempt *at = flow_attempt_new(cli->arena, cli->cancel, AFTER_RUN_TIMEOUT, NULL);
    JSON_EACH (cron_job, fleet->command.cron_jobs) {
        bool concerned = false;
        for (size_t i = 0; i < fleet->count; i++)
            concerned |= cron_job_covers(cron_job, fleet->members[i].id.namespace);
        if (concerned && cron_job_has_other_version(at, fleet->command.seed, cron_job, graph))
            cli_warn("the CronJob %s holds another version of %s, and may undo this run; print it again with \"flowrun "
                     "jobs\", and apply that",
                kube_name(cron_job), cli->options.graph);
    }
}

bool cli_run_on_shoots(
    cli_context *cli, const flow_graph *graph, const shoot_operation *operation, cli_prepare *prepare, flow_error *err)
{
    wave_rules rules;
    if (!guard_graph(operation, graph, cli->options.graph, err) || !cli_read_waves(cli, &rules, err))
        return false;
    if (rules.sizes && operation != &operation_reconcile)
        return flow_fail(err, FLOW_INVALID, "--waves is for a reconcile, and %s is the graph of another command",
            cli->options.graph);
    shoot_fleet *fleet = cli_check_outcome_files(cli, err) ? cli_fleet_find(cli, operation, err) : NULL;
    if (!fleet || (prepare && !prepare(cli, fleet, err)))
        return false;
    fleet_work work = {cli, .graph = graph};
    if (operation->when_paused &&
        !(work.graph_when_paused = flow_graph_builtin(cli->arena, operation->when_paused->graph, cli->catalog, err)))
        return false;
    cli_signals_watch(cli);
    const fleet_survey *survey = rules.sizes ? survey_fleet(fleet, graph, NULL, NULL, err) : NULL;
    wave_run *run = survey ? wave_run_new(fleet, rules, survey) : NULL;
    if (rules.sizes && !(run && wave_run_may_start(run, err)))
        return false;
    fleet->single &= !run;
    work.progress = cli_progress_start(cli, graph, fleet->count, fleet->single);
    if (run)
        run_in_waves(run, &work);
    else
        fleet_each_in_order(fleet, NULL, fleet->count,
            (fleet_visitor){.visit = run_member, &work, show_begin, show_end, .graph = graph, show_unchanged});
    if (!fleet_clean_up(fleet, err) && err->kind != FLOW_CANCELLED)
        cli_warn("the files of unused add-ons were not removed from the seed: %s", err->message);
    cli_progress_finish(work.progress);

    const cli_tally *runs = cli_progress_tally(work.progress, 0);
    cli_write_outcome_files(cli, runs, fleet->count);
    if (fleet->single)
        cli_summarize_run(cli, runs);
    else
        cli_summarize_fleet(cli, runs, fleet->count, cli_fleet_unlisted(fleet),
            run ? wave_run_outcome(run, rollback_flags(cli)) : NULL);
    cli_push_metrics(cli, fleet->choice.shard, runs, fleet->count);
    warn_of_other_graphs(cli, fleet, graph);
    if (!cli_fleet_verdict(cli, fleet, err))
        return false;
    /* A signal during a soak is no shoot's error. */
    const char *interruption = run && run->passed < run->waves.count ? flow_cancel_reason(cli->cancel) : NULL;
    return !interruption || flow_fail(err, FLOW_CANCELLED, "%s", interruption);
}

bool cli_reconcile(cli_context *cli, flow_error *err)
{
    const flow_graph *graph = cli_load_graph(cli, err);
    return graph && cli_run_on_shoots(cli, graph, reconcile_operation_of_graph(cli->options.graph), NULL, err);
}

/* For a command that is nothing but its operation. */
bool cli_operate(cli_context *cli, flow_error *err)
{
    const flow_graph *graph = cli_load_graph(cli, err);
    return graph && cli_run_on_shoots(cli, graph, cli->options.command->operation, NULL, err);
}
