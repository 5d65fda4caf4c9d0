#include "tasks/operations/status/status.h"

#include "tasks/base/text.h"
#include "tasks/credentials/access.h"
#include "tasks/credentials/leaf.h"
#include "tasks/credentials/summary.h"
#include "tasks/operations/backup/last.h"
#include "tasks/operations/backup/operation.h"
#include "tasks/operations/changes/changes.h"
#include "tasks/operations/guards/guards.h"
#include "tasks/operations/jobs/cron_jobs.h"
#include "tasks/operations/status/notices.h"
#include "tasks/session/session.h"
#include "tasks/shoot/health.h"
#include "tasks/shoot/names.h"
#include "tasks/state/configuration.h"
#include "tasks/tasks.h"

/* A shoot that does not answer is a finding, and must not hold up the report for long. */
static const flow_time SHOOT_PATIENCE = 5 * FLOW_SECOND;
/* Once it answers, a check may have to wait for a leader election. */
static const flow_time CHECKS_PATIENCE = 45 * FLOW_SECOND;
static const flow_time CA_EXPIRY_WARNING = FLOW_HOUR * 24 * 365;

#define NOTHING_RUNS "nothing is running flowrun for this shoot"

const shoot_operation operation_inspect = {.steps = STEPS(session_resolve)};
const shoot_operation operation_health = {
    .record = RECORD_MAIN, .steps = STEPS(session_accept_unstored, session_resolve)};
const shoot_operation operation_status = {
    .record = RECORD_MAIN, .needs_no_secrets = true, .steps = STEPS(session_accept_unstored, session_resolve)};

static bool stop_after_loading(flow_attempt *at, shoot_session *session, flow_error *err)
{
    session->skipped = true;
    return flow_alive(at, err);
}

const shoot_operation operation_history = {.needs_no_secrets = true, .steps = STEPS(stop_after_loading)};

static const char *timestamp(flow_arena *arena, flow_time time)
{
    return time ? text_timestamp(arena, time, 0) : NULL;
}

static cJSON *resumable_tasks(flow_arena *arena, const flow_record *record, flow_time window)
{
    cJSON *tasks = JSON_ARRAY(arena, NOTHING);
    if (text_equal(record->state, "succeeded") || (window && flow_wall_clock() - record->started > window))
        return tasks;
    for (size_t i = 0; i < record->done_count; i++)
        json_add(arena, tasks, TEXT(record->done[i]));
    return tasks;
}

/* A CronJob's success vouches for each shoot that it selects, whether or not the run has left a record. */
static flow_time last_run_time(const shoot_session *session, const flow_record *record)
{
    flow_time recorded = record->ended ? record->ended : record->started;
    flow_time vouched =
        session->state.pause.by ? 0 : cron_jobs_last_success(session->command->cron_jobs, session->state.shoot);
    return vouched > recorded ? vouched : recorded;
}

static void report_last_run(const shoot_session *session, health_report *report)
{
    flow_arena *arena = report->arena;
    flow_record record;
    flow_error err;
    if (!flow_record_read(arena, session->run.store, &record, &err)) {
        health_add_problem(report, "the last run's record: %s", err.message);
        return;
    }
    if (!record.graph)
        return;

    cJSON *failures = JSON_ARRAY(arena, NOTHING);
    for (const flow_record_failure *f = record.failures; json_count(failures) < record.failure_count; f++)
        json_add(arena, failures,
            ITEM(STR("task", f->task), STR("cause", f->cause), STR("time", timestamp(arena, f->time))));
    json_add(arena, report->details,
        OBJ("lastRun", STR("graph", record.graph), STR("state", record.state),
            STR("started", timestamp(arena, record.started)), STR("ended", timestamp(arena, record.ended)),
            NODE("failures", failures),
            NODE("resumeSkips", resumable_tasks(arena, &record, session->run.resume_within))));
    json_add(arena, report->details,
        STR("lastSuccess", timestamp(arena, history_last_success(session->history, record.last_success))));
    json_add(arena, report->details,
        INT("lastRunAgeSeconds", (health_now(report) - last_run_time(session, &record)) / FLOW_SECOND));
    if (text_equal(record.state, "failed"))
        health_add_problem(report, "the last run failed");
}

static void report_history(const shoot_history *history, health_report *report)
{
    const cJSON *last_run = JSON_AT(report->details, "lastRun");
    bool last_run_failed = text_equal(JSON_TEXT(last_run, "state"), "failed");
    JSON_EACH (failure, history->failures) {
        const char *task = JSON_TEXT(failure, "task"), *graph = text_or(JSON_TEXT(failure, "graph"), "a graph");
        bool told = task ? json_find(JSON_AT(last_run, "failures"), "task", task) != NULL
                         : text_equal(JSON_TEXT(last_run, "graph"), graph);
        if (!(last_run_failed && told))
            health_add_problem(report, "%s failed, and has not succeeded since: %s",
                task ? flow_format(report->arena, "task %s of %s", task, graph) : graph, JSON_TEXT(failure, "cause"));
    }

    /* A guard that still refuses has been named already. */
    const char *refusal = JSON_TEXT(history->refusal, "cause");
    bool named = false;
    JSON_EACH (problem, report->problems)
        named |= refusal && strstr(json_text(problem), refusal);
    if (refusal && !named)
        health_add_problem(report, "the last run was refused: %s", refusal);

    json_add(report->arena, report->details, NODE("failures", history->failures));
    json_add(report->arena, report->details, NODE("refusal", history->refusal));
    json_add(report->arena, report->details, NODE("runs", history->runs));
}

static void report_configuration(const shoot_session *session, health_report *report)
{
    flow_arena *arena = report->arena;
    const cJSON *current = configuration_of(arena, &session->state), *previous = session->state.previous;
    json_add(arena, report->details,
        OBJ("configuration", STR("id", configuration_id(arena, current)),
            BOOL("proven", configuration_is_proven(arena, &session->state, session->history->ready)),
            STR("previous", configuration_id(arena, previous)),
            STR("changes", previous ? configuration_difference(arena, previous, current) : NULL)));
}

static void shoot_report_runs(const shoot_session *session, health_report *report)
{
    flow_arena *arena = report->arena;
    report_last_run(session, report);
    report_history(session->history, report);
    if (!session->without_secrets)
        report_configuration(session, report);

    const shoot_pause *pause = &session->state.pause;
    if (pause->by)
        json_add(arena, report->details,
            OBJ("pause", STR("by", pause->by), STR("since", timestamp(arena, pause->since)),
                STR("reason", pause->reason)));

    if (session->command->cron_jobs && !session->state.deleting)
        JSON_EACH (warning, cron_jobs_warnings(arena, session->command->cron_jobs, session->state.shoot))
            health_add_warning(report, json_text(warning));
}

/* Each check has its own time, so that a program that hangs does not use up the others'. */
static bool check_seed(shoot_session *session, flow_time timeout, health_report *report, flow_error *err)
{
    EACH_COMPONENT (each) {
        report->kind = text_or((*each)->problem_kind, HEALTH_CONTROL_PLANE);
        if ((*each)->check_in_seed && !(*each)->check_in_seed(session_attempt(session, timeout), report, err) &&
            !kube_is_withheld(err))
            return false;
    }
    return true;
}

/* What came due before this time should have been done by now. Only a CronJob can be expected to come by itself. */
static flow_time overdue_before(const shoot_session *session, const health_report *report)
{
    const cJSON *cron_jobs = session->command->cron_jobs;
    bool run_expected = !cron_jobs || cron_jobs_attend(cron_jobs, session->state.shoot);
    return health_now(report) - (run_expected ? CRON_JOB_PATIENCE : 0);
}

static void check_schedules(const shoot_session *session, health_report *report)
{
    const shoot_state *state = &session->state;
    if (!state->pause.by && !state->deleting && shoot_sleep_is_due(&state->sleep, health_now(report)) &&
        shoot_sleep_is_due(&state->sleep, overdue_before(session, report)))
        health_add_problem(
            report, "its schedule should have %s; " NOTHING_RUNS, state->sleep.asleep ? "woken it" : "put it to sleep");
}

static const char *overdue_certificate(const shoot_session *session, const health_report *report, const cJSON *leaves)
{
    JSON_EACH (leaf, leaves)
        if (leaf_due(leaf, health_now(report)) && leaf_due(leaf, overdue_before(session, report)))
            return kube_name(leaf);
    return NULL;
}

static flow_time first_expiry(const cJSON *certificates)
{
    return text_time(JSON_TEXT(certificates, "expiries", "earliest", "expires"));
}

static void check_leaves(const shoot_session *session, const cJSON *certificates, health_report *report)
{
    flow_arena *arena = report->arena;
    bool paused = session->state.pause.by != NULL, asleep = session->shoot.hibernated;
    const cJSON *earliest = JSON_AT(certificates, "expiries", "earliest"), *leaves = JSON_AT(certificates, "leaves");
    json_add(arena, report->details, NODE("earliestCertificate", earliest));
    /* Waking renews what expired during sleep. */
    if (earliest && first_expiry(certificates) < health_now(report) && !asleep)
        health_add_problem(
            report, "the certificate in Secret %s has expired", text_or(JSON_TEXT(earliest, "secret"), ""));
    const char *overdue = asleep || paused ? NULL : overdue_certificate(session, report, leaves);
    if (overdue)
        health_add_problem(report, "the certificate in Secret %s is past its renewal; " NOTHING_RUNS, overdue);
    const char *due = paused ? shoot_renewal_due(arena, leaves, health_now(report)) : NULL;
    if (due)
        health_add_warning(report,
            flow_format(arena, "a certificate is expiring (Secret %s), and none is renewed during a pause", due));
}

static void check_authorities(const shoot_session *session, const cJSON *certificates, health_report *report)
{
    /* Its Secret goes only once nothing trusts a CA any more. While the shoot sleeps, nothing does. */
    const char *retired = JSON_TEXT(certificates, "retiredCA"), *expires = JSON_TEXT(certificates, "expiries", "ca");
    if (retired && !session->shoot.hibernated)
        health_add_problem(report,
            "a revocation or rotation is unfinished, so the retired CA in Secret %s may still be trusted; `flowrun "
            "reconcile %s` finishes it",
            retired, session->label);
    flow_time expiry;
    if (text_parse_timestamp(expires, &expiry) && expiry < health_now(report) + CA_EXPIRY_WARNING)
        health_add_warning(
            report, flow_format(report->arena,
                        "the CAs expire at %s; rotate them with rotate-ca-start and rotate-ca-complete", expires));
}

static bool check_certificates(flow_attempt *at, const shoot_session *session, health_report *report, flow_error *err)
{
    const cJSON *secrets = shoot_secrets(at, err), *certificates = session->history->certificates;
    if (secrets)
        certificates = certificates_summarize(report->arena, secrets, certificates);
    else if (kube_is_withheld(err))
        health_add_unchecked(report,
            certificates ? "its keys, and its certificates since the last run" : "its keys and certificates",
            err->message);
    else
        return false;
    check_leaves(session, certificates, report);
    check_authorities(session, certificates, report);
    return true;
}

/* Tells of a refusal before any run has met it. */
static bool check_guards(flow_attempt *at, shoot_session *session, health_report *report, flow_error *err)
{
    if (session->state.deleting || guard_data(at, session, err))
        return true;
    health_add_problem(report, "a reconcile is refused: %s", err->message);
    return err->kind == FLOW_INVALID;
}

static bool check_shoot(shoot_session *session, health_report *report, flow_error *err)
{
    flow_attempt *at = session_attempt(session, SHOOT_PATIENCE);
    kube_client *client = shoot_connect(at, err);
    if (!client && kube_is_withheld(err)) {
        health_add_unchecked(
            report, "the API server's answer, its leaders, Nodes, add-ons and kubeconfigs", err->message);
        return true;
    }
    if (!client || !kube_read_path(at, client, "/readyz", err))
        return flow_wrap(err, "no answer from the shoot");

    at = session_attempt(session, CHECKS_PATIENCE);
    if (!shoot_client(at, err))
        return false;
    EACH_COMPONENT (each) {
        if ((*each)->check_in_shoot && !(*each)->check_in_shoot(at, report, err))
            return flow_wrap(err, "no answer from the shoot");
    }
    return true;
}

static const char *state_of(const shoot *s)
{
    if (s->deleting)
        return "deleting";
    return s->hibernated ? "asleep" : "awake";
}

cJSON *shoot_health_unknown(flow_arena *arena, const char *label, const char *control_plane, const char *cause)
{
    return JSON(arena, STR("shoot", label), STR("controlPlane", control_plane), STR("state", "unknown"),
        BOOL("healthy", false), LIST("problems", TEXT(cause)), OBJ("problemKinds", INT(HEALTH_UNKNOWN, 1)),
        LIST("unchecked", NOTHING), LIST("components", NOTHING), LIST("oldPools", NOTHING));
}

/* Without the stored state, nothing says what the control plane should be. */
static cJSON *report_lost_state(shoot_session *session, flow_arena *arena, flow_time timeout, flow_error *err)
{
    bool has_history = session->history->stored != NULL;
    if (!has_history && !session_explain_absence(session_attempt(session, timeout), session, err))
        return NULL;
    return shoot_health_unknown(arena, session->label, session->shoot.ns,
        session->without_secrets ? "cannot tell without the right to read Secrets: no run of this release has noted "
                                   "its state yet, or that state is gone"
                                 : err->message);
}

cJSON *shoot_health(shoot_session *session, flow_arena *arena, flow_time timeout, flow_error *err)
{
    if (!session->stored)
        return report_lost_state(session, arena, timeout, err);

    const shoot *s = &session->shoot;
    health_report report = health_report_new(arena, session_now(session));
    report.state_since = session->state.sleep.since;
    report.kind = HEALTH_UNFINISHED;
    if (s->deleting)
        health_add_problem(&report, "its deletion has begun and is not finished");
    if (session->state.restoring.backup)
        health_add_problem(&report, "%s", guard_restore_advice(session));
    report.kind = HEALTH_BACKUP;
    if (backup_is_undecided(&session->state) && !s->deleting)
        health_add_problem(&report, BACKUP_UNDECIDED);
    if (!check_seed(session, timeout, &report, err))
        return NULL;
    flow_attempt *at = session_attempt(session, timeout);
    report.kind = HEALTH_CERTIFICATES;
    if (!check_certificates(at, session, &report, err))
        return NULL;
    report.kind = HEALTH_RUN;
    if (!check_guards(at, session, &report, err))
        return NULL;
    const cJSON *notices = notices_of_session(arena, session);
    report.kind = HEALTH_SCHEDULE;
    check_schedules(session, &report);
    report.kind = HEALTH_RUN;
    shoot_report_runs(session, &report);

    flow_error finding;
    bool serving = !s->hibernated && JSON_INTEGER(json_find(report.workloads, "name", API_SERVER), "ready") > 0;
    report.kind = HEALTH_CLUSTER;
    if (serving && !check_shoot(session, &report, &finding))
        health_add_problem(&report, "%s", finding.message);

    return JSON(arena, STR("shoot", session->label), STR("controlPlane", s->ns), STR("state", state_of(s)),
        STR("stateCause", session->state.sleep.cause), STR("stateSince", timestamp(arena, session->state.sleep.since)),
        NODE("labels", s->spec->labels), BOOL("healthy", json_count(report.problems) == 0),
        NODE("problems", report.problems), NODE("problemKinds", report.problem_kinds),
        NODE("unchecked", report.unchecked), NODE("components", report.workloads), LIST("oldPools", NOTHING),
        NODE("notices", notices), SPLICE(report.details));
}

bool shoot_times_read(flow_attempt *at, const shoot_session *session, shoot_times *times, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    times->certificate_expiry = first_expiry(session->history->certificates);
    last_backup backup;
    if (!session->skipped && last_backup_read(at, &backup, err))
        times->last_backup = backup.label.time;
    if (!session->skipped && !session->shoot.hibernated && !changes_stored_until(at, &times->newest_stored_write, err))
        return false;
    flow_record record = {0};
    if (session->run.store && !flow_record_read(arena, session->run.store, &record, err))
        return false;
    times->last_success = history_last_success(session->history, record.last_success);
    return true;
}
