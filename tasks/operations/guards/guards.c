#include "tasks/operations/guards/guards.h"

#include "tasks/base/list.h"
#include "tasks/base/text.h"
#include "tasks/components/exposure/address.h"
#include "tasks/components/exposure/objects.h"
#include "tasks/components/workers/nodes.h"
#include "tasks/credentials/access.h"
#include "tasks/session/session.h"
#include "tasks/shoot/names.h"
#include "tasks/tasks.h"

/* Sets `session->cuts_off` if the command brings such a change, and refuses it, as FLOW_INVALID, while the shoot has
 * Nodes. A forced command goes on, and so does a dry one, with a message. It only reads. */
operation_step cut_off_guard;

#define ANSWER_PATIENCE (20 * FLOW_SECOND)
#define NEW_ADDRESS "the API server's address changes"
#define NEW_POD_RANGE "the pod range changes"

/* The shoot as it is stored, which is how its Nodes know it. NULL if this flowrun would not accept that. */
static shoot *stored_shoot(flow_arena *arena, const shoot_session *session)
{
    const shoot_state *state = &session->loaded;
    flow_error ignored;
    shoot *stored = FLOW_NEW(arena, shoot, 1);
    *stored = session->shoot;
    const shoot_manifest *manifest = shoot_manifest_restore(arena, state->shoot, state->references, &ignored);
    stored->settings = manifest ? shoot_settings_new(arena, state->settings, NULL, &ignored) : NULL;
    stored->spec = stored->settings ? shoot_spec_new(arena, manifest, stored->settings, state->pins, &ignored) : NULL;
    stored->settings = stored->spec ? shoot_settings_for(arena, stored->settings, stored->spec, &ignored) : NULL;
    return stored->settings ? stored : NULL;
}

/* The name that kubelets dial or send to Istio; "" if they use the address alone. */
static const char *server_name(const shoot *s)
{
    return shoot_is_dialled_by_name(s) || s->settings->exposure == EXPOSURE_SNI ? s->spec->internal_domain : "";
}

/* The settings from which the address follows. */
static const cJSON *way_in(flow_arena *arena, const shoot *s)
{
    const shoot_settings *settings = s->settings;
    bool sni = settings->exposure == EXPOSURE_SNI;
    return JSON(arena, INT("exposure", settings->exposure), STR("address", settings->address),
        INT("port", expose_port(s)), INT("nodePort", settings->service.node_port),
        WHEN(sni && !settings->address, STRS("istio", TEXTS(settings->istio.namespace, settings->istio.service))));
}

static bool find_new_address(
    flow_attempt *at, const shoot *stored, const char *recorded, bool *changes, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    bool enters_sni = s->settings->exposure == EXPOSURE_SNI && stored->settings->exposure != EXPOSURE_SNI;
    *changes = enters_sni || (*server_name(stored) && !text_equal(server_name(stored), s->spec->internal_domain));
    if (*changes || json_equal(way_in(arena, stored), way_in(arena, s)))
        return true;
    cJSON *service = NULL;
    if (!kube_get(at, s->seed, KUBE_REF(KUBE_SERVICE, s->ns, API_SERVER), &service, err))
        return false;
    *changes = !expose_keeps_address(arena, s, service, recorded);
    return true;
}

/* Asks at the old address, with a client of its own: the run's would go on using that address. */
static flow_attempt *attempt_on_stored(flow_arena *arena, const shoot_session *session, shoot *stored)
{
    stored->access = shoot_access_new(arena, session->command->io, (kube_client_options){0}, false);
    return flow_attempt_new(arena, session->run.cancel, ANSWER_PATIENCE, stored);
}

/* `*victims` names the Nodes that the change would cut off, and stays NULL if there are none. */
static bool find_victims(
    flow_attempt *at, const shoot_session *session, shoot *stored, const char **victims, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    cJSON *api_server = NULL;
    if (stored->spec->workerless || !session->notes.cluster_id)
        return true;
    if (!kube_get(at, stored->seed, apiserver_ref(stored), &api_server, err))
        return false;
    if (!kube_is_available(api_server)) {
        if (!session->notes.no_nodes)
            *victims = "any Nodes that the shoot has (its API server is not running, and cannot be asked)";
        return true;
    }

    /* An address that does not answer must be free to change. The run then names the Nodes that do not follow. */
    flow_error cause;
    const cJSON *names = nodes_names(attempt_on_stored(arena, session, stored), &cause);
    if (json_first(names))
        *victims = flow_format(arena, "these Nodes: %s", list_abridged(arena, names));
    else if (!names && json_contains(session->cuts_off, NEW_POD_RANGE))
        *victims = flow_format(arena, "any Nodes that the shoot has (%s)", cause.message);
    return flow_alive(at, err);
}

/* A plan goes on, to show the rest. */
static bool refuse(shoot_session *session, const char *refusal, flow_error *err)
{
    if (!operation_is_dry(session->operation))
        return flow_fail(err, FLOW_INVALID, "%s", refusal);
    session_say(session, "a reconcile would be refused: %s", refusal);
    return true;
}

bool cut_off_guard(flow_attempt *at, shoot_session *session, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    const char *recorded = session->notes.address, *victims = NULL;
    bool brings_change = !json_equal(session->loaded.settings, session->state.settings) ||
                         !json_equal(session->loaded.shoot, session->state.shoot) ||
                         !json_equal(session->loaded.pins, session->state.pins);
    shoot *stored = session->stored && recorded && brings_change ? stored_shoot(arena, session) : NULL;
    bool new_address = false;
    if (!stored)
        return true;
    if (!find_new_address(at, stored, recorded, &new_address, err))
        return false;
    bool new_range = !stored->spec->workerless && stored->spec->pods && !text_equal(stored->spec->pods, s->spec->pods);
    if (!new_address && !new_range)
        return true;

    session->cuts_off =
        JSON_ARRAY(session->arena, WHEN(new_address, TEXT(NEW_ADDRESS)), WHEN(new_range, TEXT(NEW_POD_RANGE)));
    if (session->command->forced)
        return true;
    if (!find_victims(at, session, stored, &victims, err))
        return false;
    if (!victims)
        return true;

    const char *refusal =
        new_range ? flow_format(arena,
                        NEW_POD_RANGE " from %s to %s, which cuts off %s; delete the Nodes first and let them join "
                                      "again afterwards, or give --force",
                        stored->spec->pods, text_or(s->spec->pods, "none"), victims)
                  : flow_format(arena,
                        NEW_ADDRESS " from %s, which cuts off %s; give --force, and then run `install` from `flowrun "
                                    "join --dir` on each machine",
                        recorded, victims);
    return refuse(session, refusal, err);
}

/* A shoot whose API server does not run has only the note from when it went to sleep. */
static bool find_oldest_kubelet(
    flow_attempt *at, const shoot_session *session, shoot *stored, oldest_kubelet *oldest, flow_error *err)
{
    const char *noted = session->notes.oldest_kubelet;
    cJSON *api_server = NULL;
    if (!kube_get(at, stored->seed, apiserver_ref(stored), &api_server, err))
        return false;
    if (kube_is_available(api_server))
        return nodes_find_oldest(attempt_on_stored(flow_arena_of(at), session, stored), oldest, err) ||
               flow_wrap(err, "check the kubelets' versions, which --force leaves out");
    *oldest = (oldest_kubelet){.node = noted ? "a Node" : NULL};
    return !noted || version_parse(noted, &oldest->release, err);
}

/* Refuses a command that brings a minor version which would leave a kubelet too far behind. */
static bool skew_guard(flow_attempt *at, shoot_session *session, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    version wanted = session->shoot.spec->version;
    bool brings_change = session->stored && !json_equal(session->loaded.pins, session->state.pins);
    shoot *stored = brings_change && !session->command->forced ? stored_shoot(arena, session) : NULL;
    oldest_kubelet oldest = {0};
    if (!stored || stored->spec->workerless || wanted.minor <= stored->spec->version.minor)
        return true;
    if (!find_oldest_kubelet(at, session, stored, &oldest, err))
        return false;
    return !oldest.node || version_skew_is_supported(wanted, oldest.release) ||
           refuse(session,
               flow_format(arena,
                   "Kubernetes %s would be too far ahead of the kubelet %s of %s; raise its pool's version and run "
                   "`flowrun nodes --upgrade` first, or give --force",
                   version_text(arena, wanted), version_text(arena, oldest.release), oldest.node),
               err);
}

const char *guard_restore_command(const shoot_session *session)
{
    return flow_format(session->arena, "flowrun restore %s --from %s --identity FILE", session->label,
        text_or(session->shoot.settings->backup.to, "PLACE"));
}

const char *guard_restore_advice(const shoot_session *session)
{
    const unfinished_restore *restore = &session->state.restoring;
    flow_buffer text = {.arena = session->arena};
    flow_appendf(&text,
        "the restore of %s is unfinished; `flowrun restore %s%s%s --from %s --identity FILE` finishes it",
        restore->backup, text_or(restore->clone_of, ""), restore->clone_of ? " --as " : "", session->label,
        text_or(restore->from, "PLACE"));
    if (restore->old_data_intact)
        flow_appendf(&text, " (give any --config and --shoot again), and `flowrun restore %s --abort` gives it up",
            session->label);
    return text.text;
}

bool guard_not_deleting(flow_attempt *at, shoot_session *session, flow_error *err)
{
    (void)at;
    return !session->state.deleting ||
           flow_fail(
               err, FLOW_INVALID, "the shoot is being deleted; `flowrun delete %s` finishes that", session->label);
}

bool guard_address(flow_attempt *at, shoot_session *session, flow_error *err)
{
    return shoot_guard_address(at, &session->notes, session->loaded.settings, err);
}

bool guard_namespace_is_lost(const shoot_session *session)
{
    return !session->notes.namespace_uid || (session->history->ready && !session->notes.kubernetes_version);
}

bool guard_data(flow_attempt *at, shoot_session *session, flow_error *err)
{
    const char *ns = session->shoot.ns;
    if (!session->may_create && guard_namespace_is_lost(session))
        return flow_fail(err, FLOW_INVALID,
            "the namespace %s is gone with the shoot's data; `%s` brings it back from a backup, and a reconcile with "
            "the manifest and --new creates it anew, empty",
            ns, guard_restore_command(session));
    if (session->notes.terminating)
        return flow_fail(err, FLOW_INVALID, "the namespace %s is being deleted", ns);
    EACH_COMPONENT (each) {
        if (session->notes.namespace_uid && (*each)->guard && !(*each)->guard(at, err) && !kube_is_withheld(err))
            return false;
    }
    return true;
}

bool guard_continuity(flow_attempt *at, shoot_session *session, flow_error *err)
{
    return guard_address(at, session, err) && guard_data(at, session, err) && cut_off_guard(at, session, err) &&
           skew_guard(at, session, err);
}

bool guard_shoot(flow_attempt *at, shoot_session *session, flow_error *err)
{
    if (!guard_not_deleting(at, session, err))
        return false;
    if (session->state.restoring.backup)
        return flow_fail(err, FLOW_INVALID, "%s", guard_restore_advice(session));
    return guard_continuity(at, session, err);
}

bool guard_graph(const shoot_operation *operation, const flow_graph *graph, const char *name, flow_error *err)
{
    for (size_t i = 0; i < flow_graph_size(graph); i++) {
        const flow_function *function = flow_graph_task(graph, i).function;
        unsigned reserved = function->tags & (TASK_DESTRUCTIVE | TASK_RESTORING) & ~operation->reserved_tags;
        if (reserved)
            return flow_fail(err, FLOW_INVALID, "only \"flowrun %s\" runs %s, which uses %s",
                reserved & TASK_DESTRUCTIVE ? "delete" : "restore", name, function->name);
    }
    return true;
}
