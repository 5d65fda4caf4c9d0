#include "tasks/fleet/waves/wave_run.h"

#include "tasks/base/text.h"
#include "tasks/fleet/order.h"
#include "tasks/fleet/waves/causes.h"
#include "tasks/operations/status/status.h"
#include "tasks/state/configuration.h"

#include <stdatomic.h>

typedef struct {
    wave_run *run;
    wave_visitor visitor;
    atomic_size_t failures;
    fleet_member **members; /* room for all of them */
} wave_work;

wave_run *wave_run_new(shoot_fleet *fleet, wave_rules rules, const fleet_survey *survey)
{
    wave_run *run = FLOW_NEW(fleet->arena, wave_run, 1);
    *run = (wave_run){fleet, rules, survey, waves_divide(fleet->arena, rules.sizes, survey->shoots, fleet->count),
        .outcomes = FLOW_NEW(fleet->arena, wave_outcome, fleet->count)};
    return run;
}

bool wave_run_may_start(const wave_run *run, flow_error *err)
{
    const cJSON *failing = run->survey->failing_outside;
    if (json_count(failing) <= run->rules.max_failures)
        return true;
    flow_buffer lines = {.arena = run->fleet->arena};
    JSON_EACH (entry, failing)
        flow_appendf(&lines, "\n  %s: %s", JSON_TEXT(entry, "shoot"), JSON_TEXT(entry, "cause"));
    return flow_fail(err, FLOW_PERMANENT,
        "no wave was started, as these shoots hold the change and are failing; mend them, take it back from them, or "
        "raise --max-failures:%s",
        lines.text);
}

/* Fails if the shoot is unhealthy for a cause that it did not have before the change. */
static bool check_health(void *user, const fleet_member *member, shoot_session *session, flow_error *err)
{
    const wave_run *run = user;
    flow_arena *arena = session->arena;
    const surveyed_shoot *surveyed = &run->survey->details[member->index];
    wave_outcome *outcome = &run->outcomes[member->index];
    outcome->excused = outcome->proves = false;

    /* A canary that somebody has rolled back meanwhile is healthy too. */
    const char *configuration = configuration_id_of(arena, &session->loaded);
    if (surveyed->configuration && !text_equal(configuration, surveyed->configuration))
        return flow_fail(err, FLOW_PERMANENT, "another command has replaced its manifest or settings");
    const cJSON *report = shoot_health(session, arena, run->fleet->list_timeout, err);
    if (!report)
        return false;
    const cJSON *causes = causes_of(arena, report);
    const char *cause = causes_first_new(arena, causes, surveyed->causes);
    if (cause)
        return flow_fail(err, FLOW_PERMANENT, "%s", cause);
    outcome->excused = json_first(causes) != NULL;
    outcome->proves = !outcome->excused && !session->shoot.hibernated;
    JSON_EACH (addon, surveyed->addons)
        outcome->proves &= !JSON_TRUE(json_find(JSON_AT(report, "addons"), "name", json_text(addon)), "idle");
    return true;
}

static void begin_run(void *user, const fleet_member *member)
{
    const wave_work *work = user;
    work->run->outcomes[member->index].begun = true;
    work->visitor.runs.begin(work->visitor.runs.user, member);
}

static bool run_member(void *user, const fleet_member *member, shoot_session *session, flow_error *err)
{
    const wave_work *work = user;
    const cJSON *receipt = work->run->survey->details[member->index].receipt;
    work->run->outcomes[member->index].stored = !session->paused;
    if (receipt && !session->paused && !json_equal(receipt, session->state.last_wave)) {
        session->state.last_wave = receipt;
        if (!session_store(session, err))
            return false;
    }
    return work->visitor.runs.visit(work->visitor.runs.user, member, session, err);
}

static bool fails_as_before(wave_run *run, const fleet_member *member)
{
    if (!run->outcomes[member->index].stored || !json_first(run->survey->details[member->index].causes))
        return false;
    flow_arena *arena = flow_arena_new();
    flow_error err;
    shoot_session *session =
        session_open(arena, &run->fleet->command, &operation_health, (session_target){.id = member->id}, &err);
    bool same = session && check_health(run, member, session, &err) && run->outcomes[member->index].excused;
    flow_arena_free(arena);
    return same;
}

static void end_run(void *user, const fleet_member *member)
{
    wave_work *work = user;
    if (member->error && work->run->survey->shoots[member->index].wave && !fails_as_before(work->run, member))
        work->failures++;
    work->visitor.runs.end(work->visitor.runs.user, member);
}

static bool has_failed(void *user)
{
    const wave_work *work = user;
    return work->failures > work->run->rules.max_failures;
}

/* Paused and refused shoots run with wave 1, so that the former get their backups and the latter are reported. */
static void run_wave(wave_work *work, size_t number)
{
    shoot_fleet *fleet = work->run->fleet;
    size_t count = 0;
    for (size_t i = 0; i < fleet->count; i++) {
        const wave_shoot *one = work->run->waves.line[i];
        if (one->wave ? one->wave == number : number == 1 && (one->paused || one->refused))
            work->members[count++] = &fleet->members[one - work->run->survey->shoots];
    }
    fleet_each_in_order(
        fleet, work->members, count, (fleet_visitor){run_member, work, begin_run, end_run, .has_enough = has_failed});
}

/* The earlier waves are judged again, as they would be by a command that continues from here. */
static void check_waves(wave_work *work, size_t number)
{
    wave_run *run = work->run;
    const wave_shoot *shoots = run->survey->shoots;
    shoot_fleet reading = survey_reader_of(run->fleet);
    size_t count = 0;
    for (size_t i = 0; i < reading.count; i++)
        if (shoots[i].wave && shoots[i].wave <= number && !reading.members[i].error)
            work->members[count++] = &reading.members[i];
    fleet_each_of(&reading, work->members, count, (fleet_visitor){.visit = check_health, .user = run});

    for (size_t i = 0; i < count; i++) {
        fleet_member *member = work->members[i];
        if (!member->error || flow_cancel_reason(reading.command.run.cancel))
            continue;
        member->error = flow_format(reading.arena, "not healthy after wave %zu: %s", number, member->error);
        member->error_kind = FLOW_PERMANENT;
        run->outcomes[member->index].unhealthy = true;
        work->failures++;
    }
}

/* A wave that holds nothing of the change and has repaired nothing has nothing to wait for. */
static bool needs_soak(const wave_work *work, size_t number)
{
    const wave_run *run = work->run;
    for (size_t i = 0; i < run->fleet->count && run->rules.soak; i++) {
        const wave_shoot *one = &run->survey->shoots[i];
        if (one->wave == number && (json_first(one->planned) || (one->holds && run->waves.has_change) ||
                                       work->visitor.has_changed(work->visitor.runs.user, &run->fleet->members[i])))
            return true;
    }
    return false;
}

static wave_event wave_of(const wave_run *run, size_t number)
{
    flow_arena *arena = run->fleet->arena;
    cJSON *labels = JSON_ARRAY(arena, NOTHING);
    bool up_to_date = run->waves.has_change;
    for (size_t i = 0; i < run->fleet->count; i++) {
        if (run->survey->shoots[i].wave != number)
            continue;
        json_add(arena, labels, TEXT(run->fleet->members[i].label));
        up_to_date &= !wave_is_due(&run->survey->shoots[i]);
    }
    return (wave_event){number, run->waves.count, labels, up_to_date, .started = flow_now()};
}

static void enter(const wave_work *work, wave_event *wave, wave_state state)
{
    wave->state = state;
    wave->failures = work->failures;
    work->visitor.report(work->visitor.runs.user, wave);
}

static bool may_go_on(wave_work *work)
{
    return !has_failed(work) && !flow_cancel_reason(work->run->fleet->command.run.cancel);
}

static bool pass_wave(wave_work *work, size_t number)
{
    const wave_run *run = work->run;
    flow_cancel *cancel = run->fleet->command.run.cancel;
    wave_event wave = wave_of(run, number);
    enter(work, &wave, WAVE_RUNNING);
    run_wave(work, number);

    if (may_go_on(work) && needs_soak(work, number)) {
        flow_error interrupted;
        wave.soak_ends = flow_now() + run->rules.soak;
        enter(work, &wave, WAVE_SOAKING);
        flow_sleep(flow_attempt_new(run->fleet->arena, cancel, FLOW_NEVER, NULL), run->rules.soak, &interrupted);
    }
    if (may_go_on(work)) {
        enter(work, &wave, WAVE_CHECKING);
        check_waves(work, number);
    }
    enter(work, &wave, flow_cancel_reason(cancel) ? WAVE_CANCELLED : has_failed(work) ? WAVE_FAILED : WAVE_PASSED);
    return wave.state == WAVE_PASSED;
}

void wave_run_perform(wave_run *run, wave_visitor visitor)
{
    wave_work work = {run, visitor, json_count(run->survey->failing_outside),
        .members = FLOW_NEW(run->fleet->arena, fleet_member *, run->fleet->count)};
    if (run->waves.count == 0)
        run_wave(&work, 1);
    while (run->passed < run->waves.count && pass_wave(&work, run->passed + 1))
        run->passed++;
}

/* Whether each kind of change was found healthy in an awake shoot. Adds to the array `unproven` the labels of the
 * shoots that have or await one that was not. */
static bool is_proven(const wave_run *run, cJSON *unproven)
{
    const shoot_fleet *fleet = run->fleet;
    bool *passed = FLOW_NEW(fleet->arena, bool, fleet->count + 1),
         *lacks = FLOW_NEW(fleet->arena, bool, fleet->count + 1);
    for (size_t i = 0; i < fleet->count; i++)
        passed[i] = run->outcomes[i].proves && !fleet->members[i].error;
    bool proven = waves_prove(&run->waves, passed, lacks);
    for (size_t i = 0; i < fleet->count; i++)
        json_add(fleet->arena, unproven, WHEN(lacks[i], TEXT(fleet->members[i].label)));
    return proven;
}

cJSON *wave_run_outcome(const wave_run *run, const char *rollback_flags)
{
    flow_arena *arena = run->fleet->arena;
    bool unfinished = run->passed < run->waves.count;
    bool failed = unfinished && !flow_cancel_reason(run->fleet->command.run.cancel);
    flow_buffer undoable = {.arena = arena};
    cJSON *not_started = JSON_ARRAY(arena, NOTHING), *unproven = JSON_ARRAY(arena, NOTHING);
    cJSON *without_way_back = JSON_ARRAY(arena, NOTHING), *unhealthy_before = JSON_ARRAY(arena, NOTHING);
    for (size_t i = 0; i < run->fleet->count; i++) {
        const wave_shoot *one = &run->survey->shoots[i];
        const surveyed_shoot *details = &run->survey->details[i];
        const fleet_member *member = &run->fleet->members[i];
        if (!run->outcomes[i].begun)
            json_add(arena, not_started, TEXT(member->label));
        if (run->outcomes[i].excused)
            json_add(
                arena, unhealthy_before, ITEM(STR("shoot", member->label), NODE("cause", json_first(details->causes))));
        if (!failed || !(one->holds || (wave_is_due(one) && run->outcomes[i].stored)))
            continue;
        if (details->undoable)
            flow_appendf(&undoable, " %s", member->label);
        else if (wave_is_due(one) ||
                 member->error) /* one that has held the change for long, and is well, needs no mention */
            json_add(arena, without_way_back, TEXT(member->label));
    }
    bool proven = is_proven(run, unproven);
    const char *rollback =
        undoable.size ? flow_format(arena, "flowrun rollback%s%s", undoable.text, rollback_flags) : NULL;
    return JSON(arena,
        STR("state", failed       ? "failed"
                     : unfinished ? "cancelled"
                                  : "passed"),
        INT("waves", (int64_t)run->waves.count), INT("passed", (int64_t)run->passed), BOOL("proven", proven),
        NODE("unproven", unproven), NODE("unhealthyBefore", unhealthy_before), NODE("notStarted", not_started),
        STR("rollback", rollback), NODE("noRollback", without_way_back));
}
