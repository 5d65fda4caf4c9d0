#include "tasks/operations/reconcile/reconcile.h"

#include "tasks/base/text.h"
#include "tasks/credentials/access.h"
#include "tasks/operations/backup/operation.h"
#include "tasks/operations/guards/guards.h"
#include "tasks/operations/pause/pause.h"
#include "tasks/operations/sleep/fall_back.h"
#include "tasks/operations/sleep/operation.h"
#include "tasks/shoot/patches.h"

/* Only a manifest creates a shoot, and one that is stored only with --new. */
static bool allow_creation(flow_attempt *at, shoot_session *session, flow_error *err)
{
    session->may_create = session_new_manifest(session) && (!session->stored || session->command->anew);
    bool starts_empty = session->stored ? guard_namespace_is_lost(session) : !session->notes.kubernetes_version;
    session->state.created |= session->may_create && starts_empty;
    session->shoot.created = session->state.created;
    return flow_alive(at, err);
}

/* Nobody must take the cluster that --new creates for the old one. */
static bool report_lost_namespace(flow_attempt *at, shoot_session *session, flow_error *err)
{
    if (!session->stored || !session->may_create || !guard_namespace_is_lost(session))
        return true;
    const char *message = flow_format(session->arena,
        "the namespace %s is gone with the shoot's data; the shoot is created anew, empty and with new keys",
        session->shoot.ns);
    session_say(session, "warning: %s", message);
    session->history->ready = NULL;
    if (session->lease)
        session_report(session, SESSION_CHANGED, message);
    return flow_alive(at, err);
}

/* Gives the empty cluster what exposure expects of a seed: a Node, and Istio's ingress gateway. */
static bool assume_seed(flow_attempt *at, shoot_session *session, flow_error *err)
{
    flow_arena *arena = session->arena;
    const shoot *s = &session->shoot;
    kube_dry_assume(
        s->seed, KUBE_OBJECT(arena, KUBE_REF(KUBE_NODE, NULL, "seed"),
                     OBJ("status", LIST("addresses", ITEM(STR("type", "InternalIP"), STR("address", SHOOT_STAND_IN))),
                         LIST("conditions", ITEM(STR("type", "Ready"), STR("status", "True"))))));
    kube_dry_assume(
        s->seed, KUBE_OBJECT(arena, KUBE_REF(KUBE_SERVICE, s->settings->istio.namespace, s->settings->istio.service),
                     OBJ("status", OBJ("loadBalancer", LIST("ingress", ITEM(STR("ip", SHOOT_STAND_IN)))))));
    return flow_alive(at, err);
}

/* Only a run in which every task did its work shows that a patch matches nothing. Patches for objects inside the shoot
 * cannot match during sleep, so a sleeping shoot warns only when settings arrive. */
static void review_patches(shoot_session *session)
{
    const shoot *s = &session->shoot;
    if (session->resumed || (s->hibernated && !session->command->settings))
        return;
    JSON_EACH (line, patches_unmatched(session->arena, s->patches))
        session_warn(session, "%s%s", json_text(line), s->hibernated ? " while the shoot sleeps" : "");
}

static bool conclude(flow_attempt *at, shoot_session *session, bool succeeded, flow_error *err)
{
    if (!succeeded)
        return false;
    review_patches(session);
    if (!session->state.created || !session->lease)
        return true;
    session->state.created = false;
    return session_store_state(at, session, &session->state, err) != NULL;
}

const shoot_operation operation_reconcile = {"shoot.graph", OPERATION_WRITES, TAKES_MANIFEST_AND_SETTINGS, RECORD_MAIN,
    .routine = true,
    .steps = STEPS(pause_heed, session_read_ahead, session_resolve, sleep_follow, allow_creation, backup_guard_settings,
        guard_shoot, backup_guard_creation, session_observe_facts, fall_back_if_waking, report_lost_namespace),
    .when_paused = &operation_due_backup, .conclude = conclude};

static operation_step *const planning[] = {pause_heed, session_resolve, sleep_follow, allow_creation,
    backup_guard_settings, guard_shoot, backup_guard_creation, session_observe_facts, report_lost_namespace, NULL};

const shoot_operation operation_plan = {
    "shoot.graph", OPERATION_PLANS, TAKES_MANIFEST_AND_SETTINGS, .steps = planning, .conclude = conclude};

const shoot_operation operation_precheck = {"shoot.graph", OPERATION_PRECHECKS, TAKES_MANIFEST_AND_SETTINGS,
    RECORD_MAIN, .steps = planning, .conclude = conclude};

const shoot_operation operation_render = {"shoot.graph", OPERATION_RENDERS, TAKES_MANIFEST_AND_SETTINGS,
    .steps = STEPS(session_resolve, sleep_follow, allow_creation, backup_guard_settings, guard_continuity,
        session_observe_facts, assume_seed),
    .conclude = conclude};

const shoot_operation *reconcile_operation_of_graph(const char *path)
{
    if (text_equal(basename(path), operation_wake.graph))
        return &operation_wake;
    return text_equal(basename(path), operation_hibernate.graph) ? &operation_hibernate : &operation_reconcile;
}

static bool is_created(const shoot *s)
{
    return s->created;
}

static bool is_production(const shoot *s)
{
    return text_equal(s->spec->purpose, "production");
}

static bool is_precheck(const shoot *s)
{
    return s->session && s->session->operation->effect == OPERATION_PRECHECKS;
}

static const component_fact facts[] = {
    {"is-precheck", "The run is a fleet's check without the lock, in which a write or a wait calls for a real run.",
        .holds = is_precheck},
    {"created", "The run reconciles a new shoot, and no reconcile of it has succeeded in full yet.",
        .holds = is_created},
    {"production", "The Shoot's spec.purpose is production.", .holds = is_production},
    {0},
};

const component reconcile_procedure = {.facts = facts};
