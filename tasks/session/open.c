/* The first half of a session: lock, load, decide, store. */
#include "tasks/session/session.h"

#include "tasks/base/text.h"
#include "tasks/credentials/access.h"
#include "tasks/kube/lease/lease.h"
#include "tasks/shoot/patches.h"
#include "tasks/state/addon_contents.h"
#include "tasks/state/configuration.h"
#include "tasks/tasks.h"

/* A run that times out says what it waited for, so even the shortest --timeout lets it begin. */
#define SHORTEST_SETUP (2 * FLOW_SECOND)

flow_time session_setup_timeout(const shoot_command *command)
{
    flow_time given = command->run.timeout;
    return !given ? FLOW_MINUTE : given < SHORTEST_SETUP ? SHORTEST_SETUP : given;
}

static void unlock(void *user)
{
    shoot_session *session = user;
    kube_lease_release(session->lease, !session->stored);
}

static bool lock(shoot_session *session, flow_error *err)
{
    const shoot_command *command = session->command;
    session->lease = kube_lease_acquire(session_attempt(session, command->lock_wait + session_setup_timeout(command)),
        session->arena, command->seed, SHOOT_STATE_NAMESPACE, session->shoot.ns, command->lock_wait,
        session->run.cancel, err);
    if (session->lease)
        flow_defer(session->arena, unlock, session);
    return session->lease != NULL;
}

static kube_client_options client_options(const shoot_session *session, const char *home)
{
    return (kube_client_options){.home = home,
        .dry = operation_is_dry(session->operation),
        .checks_waits = session->operation->effect == OPERATION_PRECHECKS,
        .fence = kube_lease_fence(session->lease),
        .view = session->target.view,
        .impatient = session->impatient,
        .withholds_secrets = session->without_secrets};
}

static kube_client *patching_client(const shoot_session *session, kube_cluster *cluster, const char *home)
{
    kube_client_options options = client_options(session, home);
    options.amend = patches_amend;
    return kube_client_new(session->arena, cluster, options);
}

static void connect_clients(shoot_session *session)
{
    const shoot_command *command = session->command;
    kube_cluster *seed = session->operation->effect == OPERATION_RENDERS ? NULL : command->seed;
    session->store = (state_store){session->arena, kube_client_new(session->arena, seed, client_options(session, NULL)),
        session->target.id, command->state_dir, session->run.cancel};
    session->shoot.seed_cluster = seed;
    session->shoot.seed = patching_client(session, seed, session->shoot.ns);
    if (command->garden)
        session->shoot.garden = patching_client(session, command->garden, NULL);
}

/* A run that was killed never saved its history, and an interrupted one had only a moment for that. Its record names no
 * functions, but a graph of the user's has the built-in ones under the names that a reconcile gives them. */
static void adopt_failures(shoot_history *history, const flow_record *record)
{
    flow_arena *scratch = flow_arena_new();
    flow_error ignored;
    const flow_graph *own = tasks_builtin_graph(scratch, record->graph, &ignored);
    const flow_graph *graph = own ? own : tasks_builtin_graph(scratch, "shoot.graph", &ignored);
    for (size_t i = 0, index; i < record->failure_count; i++) {
        flow_record_failure failure = record->failures[i];
        bool checked = graph && flow_graph_find(graph, failure.task, &index, &ignored) &&
                       flow_graph_task(graph, index).function->tags & TASK_CHECKED;
        if (!checked && !json_find(history->failures, "task", failure.task))
            history_add_failure(history, (history_subject){failure.task, NULL, own != NULL, record->graph},
                failure.cause, failure.time);
    }
    flow_arena_free(scratch);
}

static bool load_what_is_allowed(flow_attempt *at, shoot_session *session, flow_record *record, flow_error *err)
{
    if (!session->command->without_secrets) {
        if (state_load_all(at, &session->store, &session->loaded, session->history, record, err))
            return true;
        if (!session->operation->needs_no_secrets || !kube_is_forbidden(err))
            return false;
    }
    session->without_secrets = true;
    connect_clients(session);
    return state_load_public(at, &session->store, &session->loaded, session->history, record, err);
}

/* The history catches up with the main record, before a run replaces that. */
static bool load(flow_attempt *at, shoot_session *session, flow_error *err)
{
    shoot_history *history = session->history;
    flow_record record = {0};
    flow_record *wanted = session->operation->record == RECORD_MAIN ? &record : NULL;
    if (!load_what_is_allowed(at, session, wanted, err))
        return false;
    session->state = session->loaded;
    session->stored = session->loaded.shoot != NULL;
    history->last_success = history_last_success(history, record.last_success);
    if (record.failure_count && text_among(record.state, TEXTS("unfinished", "cancelled")))
        adopt_failures(history, &record);
    return session->stored || !session->lease || state_withdraw_public(at, &session->store, err);
}

bool session_read_ahead(flow_attempt *at, shoot_session *session, flow_error *err)
{
    return !session->stored || tasks_read_ahead(at, err);
}

bool session_observe_facts(flow_attempt *at, shoot_session *session, flow_error *err)
{
    return tasks_observe_facts(at, &session->run.facts, err);
}

static bool take_steps(flow_attempt *at, shoot_session *session, flow_error *err)
{
    const shoot_operation *operation = session->operation;
    for (operation_step *const *step = operation->steps; *step && !session->skipped; step++) {
        if (!(*step)(at, session, err))
            return false;
        if (session->operation != operation)
            return take_steps(at, session, err);
    }
    return true;
}

/* A dry run connects to the shoot now. Later its own collected writes could change the address or the CA that it reads
 * from the seed. */
static bool prepare_access(flow_attempt *at, shoot_session *session, flow_error *err)
{
    shoot *s = &session->shoot;
    kube_client_options options = client_options(session, "kube-system");
    options.shared = true;

    cJSON *api_server = NULL;
    if (options.dry && !kube_get(at, s->seed, apiserver_ref(s), &api_server, err))
        return false;
    bool serving = kube_is_available(api_server);
    s->access = shoot_access_new(session->arena, session->command->io, options, options.dry && !serving);
    if (api_server && !serving && !s->hibernated)
        session_say(session, "the shoot's API server is not running, so all that belongs inside counts as new");
    return !serving || shoot_connect(at, err);
}

/* The rule that keeps broken shoots from starving others: in a run on a whole fleet that changes nothing of this shoot,
 * the tasks that have failed before wait only briefly. */
static void expect_failures(shoot_session *session)
{
    flow_arena *arena = session->arena;
    const shoot_state *before = &session->loaded, *after = &session->state;
    if (!json_first(session->history->failures) || !session->operation->routine || !session->command->whole_fleet ||
        before->sleep.asleep != after->sleep.asleep ||
        !json_equal(configuration_input(arena, before), configuration_input(arena, after)))
        return;
    JSON_EACH (failure, session->history->failures)
        json_add(arena, session->impatient, TEXT(JSON_TEXT(failure, "task")));
}

static bool decide(flow_attempt *at, shoot_session *session, flow_error *err)
{
    if (!take_steps(at, session, err))
        return false;
    const shoot_operation *operation = session->operation;
    bool writes = operation->effect == OPERATION_WRITES;
    if (operation->record && !(session->run.store = state_open_record(&session->store, operation->record, writes, err)))
        return false;
    if (session->skipped)
        return true;
    if (!prepare_access(at, session, err))
        return false;
    session->run.facts |= tasks_facts(session->arena, &session->shoot);
    if (!session->stored && !session->notes.namespace_uid && !session->may_create)
        session_say(session, "the seed holds no such shoot");
    if (writes && operation->record == RECORD_MAIN) {
        history_accept_run(session->history, session->run.fresh != NULL);
        expect_failures(session);
    }
    return true;
}

const char *session_store_state(
    flow_attempt *at, const shoot_session *session, const shoot_state *state, flow_error *err)
{
    if (!state_save_public(at, &session->store, session->history, state, err))
        return NULL;
    return addon_contents_save_with_state(
        at, &session->store, state, &session->loaded, session->command->addon_contents, err);
}

static const char *as_input(flow_arena *arena, const cJSON *value)
{
    return value ? json_print(arena, value) : "";
}

bool session_store(shoot_session *session, flow_error *err)
{
    /* The history goes first: a migrated one cannot be made again once the state has the new format. For a new shoot
     * this replaces what an earlier one of its name may have left. */
    flow_arena *arena = session->arena;
    flow_attempt *at = session_attempt(session, session_setup_timeout(session->command));
    const shoot_state *state = &session->state, *first = session->interim ? session->interim : state;
    /* The guards have just read the Secrets. This also catches up on a run that was killed before its report. */
    if (!session->skipped)
        session_note_certificates(session);
    if (!state_save_history(at, &session->store, session->history, first, err))
        return false;
    session->stored = true;
    const char *revision = session_store_state(at, session, first, err);

    /* What a record must agree with to be resumed. The revision is among them because a run that kept its record
     * elsewhere may have changed the shoot since. */
    const flow_input inputs[] = {
        {"the Shoot", as_input(arena, state->shoot)},
        {"what the Shoot refers to", as_input(arena, state->references)},
        {"the settings", as_input(arena, state->settings)},
        {"the shoot's namespace", text_or(session->notes.namespace_uid, "")},
        {"flowrun's version", FLOWRUN_VERSION},
        {"the shoot's stored state", revision},
        {0},
    };
    session->run.inputs = memcpy(flow_alloc(arena, sizeof inputs), inputs, sizeof inputs);
    return revision != NULL;
}

/* The namespace exists before the run, so that its uid can tell a resumed run whether it is still the same one. */
static bool claim_namespace(flow_attempt *at, shoot_session *session, flow_error *err)
{
    const cJSON *stamped = KUBE_OBJECT(session->arena, KUBE_REF(KUBE_NAMESPACE, NULL, session->shoot.ns),
        ANNOTATIONS(STR(NOTES_OWNER_ANNOTATION, session->label)));
    const cJSON *namespace = kube_create(at, session->shoot.seed, stamped, err);
    session->notes = notes_of(namespace);
    return namespace && notes_check_owner(&session->notes, session->shoot.ns, session->label, err);
}

/* Nothing of the shoot was written up to here. */
static bool store_decision(flow_attempt *at, shoot_session *session, flow_error *err)
{
    bool writes = session->operation->effect == OPERATION_WRITES;
    if (session->may_create && !session->notes.namespace_uid) {
        /* A stored shoot's intent goes first, or the next run could take the new namespace for the old one. */
        if ((writes && session->stored && !session_store(session, err)) || !claim_namespace(at, session, err))
            return false;
    }
    return !writes || (session->skipped && !session->stored) || session_store(session, err);
}

/* If the stored shoot itself was refused, every later run is too, so that stands until one is accepted. A pause, or
 * the refusal of what a command brought, says nothing of the shoot's health. */
static void report_refusal(shoot_session *session, const flow_error *err)
{
    const shoot_command *command = session->command;
    shoot_history *history = session->history;
    if (session->operation->routine && !session->state.pause.by && !session_new_manifest(session) &&
        !command->settings && !command->overrides)
        history->refusal = JSON(history->arena, STR("command", command->name),
            STR("cause", history_line(history->arena, err->message)),
            STR("time", text_timestamp(history->arena, session_now(session), 0)));
    session_report(session, SESSION_REFUSED, err->message);
}

shoot_session *session_open(flow_arena *arena, const shoot_command *command, const shoot_operation *operation,
    session_target target, flow_error *err)
{
    shoot_session *session = FLOW_NEW(arena, shoot_session, 1);
    *session = (shoot_session){arena, command, operation, target, shoot_label(arena, target.id), target.lease,
        .stored = true, .history = history_new(arena),
        .shoot = {.ns = target.id.technical_id,
            .forced = command->forced,
            .backup = command->backup,
            .addon_contents = command->addon_contents,
            .session = session},
        .run = command->run, .impatient = JSON_ARRAY(arena, NOTHING), .messages = JSON_ARRAY(arena, NOTHING),
        .warnings = JSON_ARRAY(arena, NOTHING)};
    session->run.context = &session->shoot;
    session->run.cancel = flow_cancel_new(arena, command->run.cancel);
    session->run.skip_unless = operation_is_dry(operation) ? TASK_PLANNABLE : 0;

    bool locks = operation->effect == OPERATION_WRITES && !target.lease;
    if (locks && !lock(session, err))
        return NULL;
    connect_clients(session);
    flow_attempt *at = session_attempt(session, session_setup_timeout(command));
    if (!load(at, session, err)) {
        /* The history beside a state that cannot be read may be a newer flowrun's, so it is left alone. */
        if (locks && err->kind == FLOW_INVALID)
            session_post_event(session, SESSION_REFUSED, err->message);
        return NULL;
    }
    if (decide(at, session, err) && store_decision(at, session, err))
        return session;
    /* The seed's refusal, as for a missing right, comes back in every run just as a guard's does. */
    if (locks && session->stored && (err->kind == FLOW_INVALID || err->kind == FLOW_PERMANENT))
        report_refusal(session, err);
    return NULL;
}
