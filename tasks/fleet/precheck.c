#include "tasks/fleet/precheck.h"

#include "tasks/base/arena.h"
#include "tasks/base/text.h"
#include "tasks/components/etcd/members.h"
#include "tasks/credentials/access.h"
#include "tasks/fleet/views.h"
#include "tasks/operations/changes/changes.h"
#include "tasks/operations/jobs/cron_jobs.h"
#include "tasks/operations/reconcile/reconcile.h"

#define COLLECTED_LATELY (3 * FLOW_MINUTE) /* a collection runs every minute */

static bool is_at_rest(shoot_session *session, flow_error *err)
{
    flow_record record;
    flow_attempt *at = session_attempt(session, session_setup_timeout(session->command));
    cJSON *lease = NULL;
    return !session->state.pause.by && !session->state.created && !json_first(session->history->failures) &&
           !session->history->refusal && flow_record_read(session->arena, session->run.store, &record, err) &&
           text_equal(record.state, "succeeded") &&
           kube_get(
               at, session->store.seed, KUBE_REF(KUBE_LEASE, SHOOT_STATE_NAMESPACE, session->shoot.ns), &lease, err) &&
           !*text_or(JSON_TEXT(lease, "spec", "holderIdentity"), "");
}

/* A precheck stores nothing, so `status` learns of it only from the success of a CronJob. */
static bool needs_a_record(const shoot_session *session)
{
    return cron_jobs_fail_to_vouch(
        session->arena, session->command->cron_jobs, session->state.shoot, session_now(session));
}

static bool can_be_prechecked(const flow_graph *graph, uint64_t facts)
{
    for (size_t i = 0; i < flow_graph_size(graph); i++)
        if (!(flow_graph_task(graph, i).function->tags & (TASK_PLANNABLE | TASK_PRECHECKED)) &&
            flow_graph_applies(graph, i, facts))
            return false;
    return true;
}

static bool changes_can_wait(flow_attempt *at, const shoot_session *session, flow_error *err)
{
    flow_time stored_until = 0;
    return !session->shoot.settings->backup.changes ||
           (changes_stored_until(at, &stored_until, err) && session_now(session) - stored_until < COLLECTED_LATELY);
}

/* What the graph leaves out of a precheck must be able to wait. Listening for Nodes after a move takes seconds. */
static bool upkeep_can_wait(shoot_session *session, flow_error *err)
{
    flow_attempt *at = session_attempt(session, session_setup_timeout(session->command));
    return !session->notes.former_address && etcd_members_are_settled(at) && changes_can_wait(at, session, err);
}

typedef struct {
    flow_cancel *cancel;
    flow_buffer events;
} event_log;

static void keep_event(void *user, const flow_event *event)
{
    event_log *log = user;
    flow_event kept = *event;
    kept.message = event->message ? flow_format(log->events.arena, "%s", event->message) : NULL;
    flow_append(&log->events, &kept, sizeof kept);
    if (event->kind == FLOW_EVENT_CHANGED || event->state == FLOW_STATE_FAILED || event->state == FLOW_STATE_RETRYING)
        flow_cancel_fire(log->cancel, "the shoot needs a run under its Lease");
}

static bool needs_the_cluster(const shoot_session *session)
{
    const shoot *s = &session->shoot;
    const kube_client *clients[] = {session->store.seed, s->seed, s->garden, shoot_access_client(s->access)};
    for (size_t i = 0; i < sizeof clients / sizeof(const kube_client *); i++)
        if (clients[i] && kube_has_written(clients[i]))
            return true;
    return kube_view_has_refused(session->target.view);
}

static bool finds_nothing_to_do(
    shoot_fleet *fleet, const fleet_visitor *visitor, const fleet_member *member, flow_arena *arena, flow_error *err)
{
    shoot_session *session = fleet_open(arena, fleet, &operation_precheck, member, err);
    if (!session || session->skipped || !is_at_rest(session, err) || needs_a_record(session) ||
        !can_be_prechecked(visitor->graph, session->run.facts) || !session_store(session, err) ||
        needs_the_cluster(session) || !(session->shoot.hibernated || upkeep_can_wait(session, err)))
        return false;

    event_log log = {session->run.cancel, {.arena = arena_adopt(arena, flow_arena_new())}};
    session->run.store = NULL;
    session->run.skip_unless = 0;
    session->run.observe = keep_event;
    session->run.observer = &log;
    session->run.parallel = 1; /* no task waits */
    if (!session_conclude(session, session_run(session, visitor->graph, err), err) || needs_the_cluster(session))
        return false;
    visitor->show_unchanged(
        visitor->user, member, session, (const void *)log.events.text, log.events.size / sizeof(flow_event));
    fleet_note_contents(fleet, session);
    fleet_notices_gather(fleet->notices, session);
    return true;
}

void precheck_prepare(shoot_fleet *fleet, fleet_member **members, size_t count, fleet_visitor *visitor)
{
    if (!visitor->graph || fleet->operation != &operation_reconcile || fleet->command.state_dir)
        return;
    views_prepare(fleet, members, count, VIEWS_OF_ALL);
    if (fleet->seed_version) /* which is read only for views */
        fleet->command.cron_jobs = cron_jobs_list(fleet_attempt(fleet), fleet->command.seed, &(flow_error){0});
    visitor->settles = finds_nothing_to_do;
}
