#include "tasks/fleet/waves/survey.h"

#include "tasks/base/arena.h"
#include "tasks/base/index.h"
#include "tasks/base/list.h"
#include "tasks/base/text.h"
#include "tasks/fleet/members.h"
#include "tasks/fleet/plan.h"
#include "tasks/fleet/waves/causes.h"
#include "tasks/operations/reconcile/reconcile.h"
#include "tasks/operations/status/status.h"
#include "tasks/state/configuration.h"

#include <pthread.h>

/* A receipt shares a Secret with the rest of the stored state. */
enum { MOST_KEPT_CHANGES = 500, MOST_KEPT_CAUSES = 30 };

typedef struct {
    const char *input; /* a digest of what it would store */
    const cJSON *tasks;
    const cJSON *addons; /* the names of those that its plan changes */
    bool reconfigures;   /* a rollback would take back something that this command brings */
    bool has_previous;
    cJSON *plan;
    const char *plan_error;
    flow_error_kind plan_error_kind;
} planned_shoot;

typedef struct {
    shoot_fleet *fleet;
    const flow_graph *graph;
    fleet_describe *planner;
    fleet_survey result;
    planned_shoot *planned;

    /* Known once all are planned. */
    const char *command; /* a digest that a repetition of the command has too */
    text_index *due;     /* the changes of all plans */
    text_index *varying; /* the fields in which a shoot gets a value of its own */
    text_index *members; /* by label, without the refused ones */

    pthread_mutex_t lock; /* guards the arena */
    flow_arena *arena;
} survey_work;

/* `plan` is NULL if it failed. New shoots are one kind of change, and so are those without a plan. */
static const cJSON *changes_of(const shoot_session *session, const cJSON *plan, const cJSON *tasks, wave_reach *reach)
{
    flow_arena *arena = session->arena;
    const shoot_state *before = &session->loaded, *after = &session->state;
    *reach = REACH_OBJECTS;
    if (!before->shoot)
        return JSON_ARRAY(arena, TEXT("new"));
    const cJSON *input =
        changes_of_input(arena, session->label, configuration_input(arena, before), configuration_input(arena, after));
    const cJSON *objects =
        plan ? changes_of_objects(arena, JSON_AT(plan, "changes")) : JSON_ARRAY(arena, TEXT("unknown"));
    const cJSON *new_tasks = list_without(arena, tasks, JSON_AT(before->last_wave, "tasks"));
    bool other_backups = session->shoot.settings->backup.to &&
                         !json_equal(JSON_AT(before->settings, "backup"), JSON_AT(after->settings, "backup"));
    *reach = json_first(objects)                      ? REACH_OBJECTS
             : json_first(new_tasks) || other_backups ? REACH_TASKS
             : json_first(input)                      ? REACH_INPUT
             : json_first(JSON_AT(plan, "changes"))   ? REACH_STORED
                                                      : REACH_NONE;
    return JSON_ARRAY(arena, SPLICE(input), SPLICE(new_tasks), SPLICE(objects));
}

static bool plan_member(void *user, const fleet_member *member, shoot_session *session, flow_error *err)
{
    survey_work *work = user;
    flow_arena *scratch = session->arena;
    const cJSON *plan =
        work->planner ? work->planner(work->graph, session, err) : plan_shoot(session, work->graph, err);
    bool paused = session->state.pause.by != NULL; /* a run then stores nothing of what it brings */
    const shoot_state *before = &session->loaded, *after = paused ? before : &session->state;

    wave_shoot *one = &work->result.shoots[member->index];
    *one = (wave_shoot){.paused = paused,
        .asleep = after->sleep.asleep,
        .production = state_is_production(before) || state_is_production(after)};
    const cJSON *tasks = paused ? NULL : changes_of_tasks(scratch, work->graph, session->run.facts);
    const cJSON *changes = paused ? NULL : changes_of(session, plan, tasks, &one->planned_reach);
    const cJSON *addons = before->shoot ? changes_addon_names(scratch, JSON_AT(plan, "changes")) : NULL;
    const char *id = configuration_id_of(scratch, after),
               *input = json_print(scratch, configuration_input(scratch, after));
    bool reconfigures = !text_equal(configuration_id_of(scratch, before), id);

    pthread_mutex_lock(&work->lock);
    flow_arena *arena = work->arena;
    one->planned = JSON_ARRAY(arena, SPLICE(changes));
    work->result.details[member->index].configuration = id ? flow_format(arena, "%s", id) : NULL;
    work->planned[member->index] = (planned_shoot){text_sha256(arena, input, strlen(input)),
        JSON_ARRAY(arena, SPLICE(tasks)), JSON_ARRAY(arena, SPLICE(addons)), reconfigures,
        .has_previous = after->previous != NULL, .plan = plan && work->planner ? json_copy(arena, plan) : NULL,
        .plan_error = plan ? NULL : flow_format(arena, "%s", err->message), .plan_error_kind = plan ? 0 : err->kind};
    pthread_mutex_unlock(&work->lock);
    return true;
}

/* A shoot that could not be opened for a plan, and was not refused, is left to its run. */
static void plan_members(survey_work *work)
{
    shoot_fleet planning = *work->fleet;
    planning.operation = &operation_plan;
    fleet_each(&planning, (fleet_visitor){.visit = plan_member, .user = work});

    for (size_t i = 0; i < planning.count; i++) {
        fleet_member *member = &planning.members[i];
        work->result.shoots[i].refused = member->error && member->error_kind == FLOW_INVALID;
        if (!member->error || work->result.shoots[i].refused)
            continue;
        work->result.shoots[i] = (wave_shoot){JSON_ARRAY(work->arena, TEXT("unknown")), .planned_reach = REACH_OBJECTS};
        work->planned[i] = (planned_shoot){.plan_error = member->error, .plan_error_kind = member->error_kind};
        member->error = NULL;
    }
}

static void sum_up_plans(survey_work *work)
{
    flow_arena *arena = work->arena;
    flow_buffer command = {.arena = arena};
    text_index *shared = index_new(arena); /* the changes that two shoots get */
    flow_appendf(&command, FLOWRUN_VERSION);
    for (size_t i = 0; flow_graph_file(work->graph, i); i++)
        flow_append(&command, flow_graph_file(work->graph, i)->text, flow_graph_file(work->graph, i)->size);
    for (size_t i = 0; i < work->fleet->count; i++) {
        const wave_shoot *one = &work->result.shoots[i];
        flow_appendf(&command, "%s", text_or(work->planned[i].input, ""));
        if (!one->refused)
            index_set(work->members, work->fleet->members[i].label, &work->fleet->members[i]);
        JSON_EACH (change, one->planned) {
            if (index_get(work->due, json_text(change)))
                index_set(shared, json_text(change), change);
            else if (strchr(json_text(change), '/')) /* being new, or without a plan, is nothing to hold */
                index_set(work->due, json_text(change), change);
        }
    }
    for (size_t i = 0; i < work->fleet->count; i++)
        JSON_EACH (change, work->result.shoots[i].planned)
            if (index_get(work->due, json_text(change)) && !index_get(shared, json_text(change)))
                index_set(work->varying, changes_field_of(arena, json_text(change)), change);
    work->command = text_sha256(arena, command.text, command.size);
}

static bool has_due_change(const survey_work *work, const cJSON *changes)
{
    JSON_EACH (change, changes)
        if (index_get(work->due, json_text(change)))
            return true;
    return false;
}

static bool has_varying_field(flow_arena *arena, const survey_work *work, const cJSON *changes)
{
    JSON_EACH (change, changes)
        if (index_get(work->varying, changes_field_of(arena, text_or(json_text(change), ""))))
            return true;
    return false;
}

/* The receipt of the shoot's last wave, unless another configuration has replaced what that wave gave it. */
static const cJSON *standing_receipt(const shoot_session *session)
{
    const cJSON *receipt = session->loaded.last_wave;
    return text_equal(JSON_TEXT(receipt, "configuration"), configuration_id_of(session->arena, &session->loaded))
               ? receipt
               : NULL;
}

/* Whether a command without waves has brought the shoot the change, since its last configuration that was ready. */
static bool has_stored_change(const survey_work *work, const shoot_session *session)
{
    flow_arena *arena = session->arena;
    const shoot_state *state = &session->loaded;
    if (!state->previous && configuration_is_proven(arena, state, session->history->ready))
        return false;
    return has_due_change(
        work, changes_of_input(arena, session->label, state->previous, configuration_of(arena, state)));
}

static cJSON *first_of(flow_arena *arena, const cJSON *list, size_t most)
{
    cJSON *kept = JSON_ARRAY(arena, NOTHING);
    for (const cJSON *item = json_first(list); item && most; item = item->next, most--)
        json_add(arena, kept, ELEMENT(item));
    return kept;
}

/* `earlier` is the receipt that the shoot has for this change, or NULL. */
static void write_receipt(survey_work *work, size_t index, const cJSON *earlier)
{
    flow_arena *arena = work->arena;
    wave_shoot *one = &work->result.shoots[index];
    surveyed_shoot *details = &work->result.details[index];
    const planned_shoot *planned = &work->planned[index];
    bool reconfigured = planned->reconfigures || (earlier ? JSON_TRUE(earlier, "reconfigured") : one->holds);
    details->undoable = planned->has_previous && reconfigured;
    details->addons = list_union(arena, planned->addons, JSON_AT(earlier, "addons"));

    /* An empty plan hides a change only in a task that it leaves out. */
    if (!wave_is_due(one) && (one->holds || !json_first(planned->tasks)))
        return;
    details->receipt = JSON(arena, STR("command", work->command), STR("configuration", details->configuration),
        NODE("changes", first_of(arena, list_union(arena, one->planned, one->received), MOST_KEPT_CHANGES)),
        INT("reach", one->planned_reach > one->received_reach ? one->planned_reach : one->received_reach),
        BOOL("reconfigured", reconfigured), NODE("tasks", planned->tasks),
        WHEN(json_first(details->addons), NODE("addons", details->addons)),
        NODE("unhealthy", first_of(arena, details->causes, MOST_KEPT_CAUSES)));
}

static bool examine_stored(void *user, const fleet_member *stored, shoot_session *session, flow_error *err)
{
    survey_work *work = user;
    flow_arena *scratch = session->arena;
    const fleet_member *member = index_get(work->members, stored->label);
    if (!session->stored || session->loaded.deleting)
        return true;
    const cJSON *last = standing_receipt(session), *last_changes = JSON_AT(last, "changes");
    bool same = text_equal(JSON_TEXT(last, "command"), work->command) || has_due_change(work, last_changes);
    bool alike = has_varying_field(scratch, work, last_changes);
    bool holds = same || has_stored_change(work, session);
    if (!member && !holds && !alike)
        return true;

    const cJSON *report = shoot_health(session, scratch, work->fleet->list_timeout, err);
    if (!report)
        return false;
    const cJSON *causes = causes_of(scratch, report);
    /* Another value in the same field may be from an earlier rollout. So it can stop this one, but proves nothing. */
    const cJSON *receipt =
        same || (alike && causes_first_new(scratch, causes, JSON_AT(last, "unhealthy"))) ? last : NULL;
    holds |= receipt != NULL;
    const cJSON *before = holds ? JSON_AT(receipt, "unhealthy") : causes;
    const char *failure = causes_first_new(scratch, causes, before);

    pthread_mutex_lock(&work->lock);
    flow_arena *arena = work->arena;
    if (member) {
        wave_shoot *one = &work->result.shoots[member->index];
        one->holds = holds;
        one->failing = failure != NULL;
        one->unhealthy = json_first(before) && json_first(causes);
        one->received = JSON_ARRAY(arena, SPLICE(JSON_AT(receipt, "changes")));
        one->received_reach = (wave_reach)JSON_INTEGER(receipt, "reach");
        work->result.details[member->index].causes = JSON_ARRAY(arena, SPLICE(before));
        write_receipt(work, member->index, receipt);
        one->lacks_nodes = json_first(work->result.details[member->index].addons) && !JSON_INTEGER(report, "nodes");
    } else if (failure) {
        json_add(arena, work->result.failing_outside, ITEM(STR("shoot", stored->label), STR("cause", failure)));
    }
    pthread_mutex_unlock(&work->lock);
    return true;
}

shoot_fleet survey_reader_of(const shoot_fleet *fleet)
{
    shoot_fleet reader = *fleet;
    reader.operation = &operation_health;
    return reader;
}

/* Examines every shoot that the seed stores, since a retry may leave out the canary that failed. */
static bool examine_seed(survey_work *work, flow_error *err)
{
    shoot_fleet seed = survey_reader_of(work->fleet);
    seed.choice = (fleet_choice){.all = true};
    fleet_members_clear(&seed);
    if (!seed.command.seed) /* every manifest was refused */
        return true;
    if (!fleet_members_complete(&seed, err))
        return false;
    fleet_each(&seed, (fleet_visitor){.visit = examine_stored, .user = work});
    for (size_t i = 0; i < seed.count; i++) {
        const fleet_member *member = &seed.members[i];
        if (member->error && member->error_kind != FLOW_INVALID)
            return flow_fail(err, member->error_kind, "%s: %s", member->label, member->error);
    }
    return true;
}

static const cJSON *hand_over_plans(const survey_work *work)
{
    cJSON *plans = JSON_ARRAY(work->fleet->arena, NOTHING);
    for (size_t i = 0; i < work->fleet->count; i++) {
        const planned_shoot *planned = &work->planned[i];
        if (planned->plan)
            json_append(work->fleet->arena, plans, NULL, planned->plan);
        if (planned->plan_error) {
            work->fleet->members[i].error = planned->plan_error;
            work->fleet->members[i].error_kind = planned->plan_error_kind;
        }
    }
    return plans;
}

fleet_survey *survey_fleet(
    shoot_fleet *fleet, const flow_graph *graph, fleet_describe *planner, const cJSON **plans, flow_error *err)
{
    flow_arena *arena = arena_adopt(fleet->arena, flow_arena_new());
    survey_work *work = FLOW_NEW(arena, survey_work, 1);
    *work = (survey_work){fleet, graph, planner,
        {FLOW_NEW(arena, wave_shoot, fleet->count + 1), FLOW_NEW(arena, surveyed_shoot, fleet->count + 1),
            JSON_ARRAY(arena, NOTHING)},
        FLOW_NEW(arena, planned_shoot, fleet->count + 1), .due = index_new(arena), .varying = index_new(arena),
        .members = index_new(arena), .lock = PTHREAD_MUTEX_INITIALIZER, .arena = arena};
    plan_members(work);
    sum_up_plans(work);
    if (!examine_seed(work, err)) {
        flow_wrap(err, "no wave was started");
        return NULL;
    }
    for (size_t i = 0; i < fleet->count; i++)
        if (!work->result.details[i].causes) /* it is not stored yet */
            write_receipt(work, i, NULL);
    if (plans)
        *plans = hand_over_plans(work);
    return &work->result;
}
