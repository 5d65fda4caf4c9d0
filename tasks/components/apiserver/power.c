#include "tasks/components/apiserver/power.h"

#include "tasks/base/text.h"
#include "tasks/components/apiserver/deploy.h"
#include "tasks/components/apiserver/key_guard.h"
#include "tasks/components/controllers/handover.h"
#include "tasks/components/etcd/objects.h"
#include "tasks/credentials/access.h"
#include "tasks/credentials/authorities.h"
#include "tasks/kube/pods/forward.h"
#include "tasks/shoot/notes.h"
#include "tasks/workload/workload.h"

/* An API server dials etcd ever more rarely, and crashes after 20 seconds. So if etcd takes longer than this, as when a
 * cloud attaches its volume, a new pod is the quicker one. */
#define ETCD_PATIENCE (8 * FLOW_SECOND)
/* For a start that takes longer, a probe's second matters little. */
#define START_PATIENCE (8 * FLOW_SECOND)
#define POLL_PERIOD (50 * FLOW_MILLISECOND)

/* The shutdown delay lets clients move to another API server, and there is none. A write is acknowledged only once etcd
 * has it. The deletion must come before the ReplicaSet's, which may so make a pod that goes before it has started. */
static bool skip_shutdown_delay(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    if (!s->settings->api_server.shutdown_delay)
        return true;
    const cJSON *pods = kube_list(at, s->seed, workload_pods(at, ROLE_API_SERVER), err);
    return pods && kube_cut_off(at, s->seed, pods, err);
}

static bool may_serve_a_leader(flow_attempt *at)
{
    const shoot *s = shoot_of(at);
    return kube_is_available(json_first(kube_look(at, s->seed, apiserver_ref(s), &(flow_error){0}))) &&
           (leader_may_be_left(at, CONTROLLER_MANAGER, ROLE_CONTROLLER_MANAGER) ||
               (!s->spec->workerless && leader_may_be_left(at, SCHEDULER, ROLE_SCHEDULER)));
}

static bool outlast_leader(flow_attempt *at, flow_error *err)
{
    shoot_notes notes;
    if (!shoot_notes_read(at, &notes, err))
        return false;
    if (!notes.leader_left)
        return true;
    flow_note(at, "a controller may have outlived its pod; waiting until it has given up");
    return flow_sleep(at, LEADER_GIVES_UP, err) && SHOOT_NOTE(at, leader_left, false, err);
}

/* A restore replaces the Leases, so they no longer keep a controller that has outlived its pod from its successor. */
bool apiserver_stop(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    if (s->restore && may_serve_a_leader(at) && !SHOOT_NOTE(at, leader_left, true, err))
        return false;
    return skip_shutdown_delay(at, err) && workload_stop(at, apiserver_ref(s), ROLE_API_SERVER, err) &&
           (!s->restore || outlast_leader(at, err));
}

static const char *without_quorum(flow_arena *arena, const cJSON *sets, const void *user)
{
    (void)arena, (void)user;
    return etcd_has_quorum(json_first(sets)) ? NULL : "too few members are ready";
}

/* One that has never run must not write to etcd until flowrun has noted that etcd has data. */
static bool sleeps_after_running(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    cJSON *deployment = NULL;
    const char *ran = NULL;
    return kube_get(at, s->seed, apiserver_ref(s), &deployment, err) && deployment &&
           JSON_INTEGER(deployment, "spec", "replicas") == 0 && shoot_version_that_ran(at, &ran, err) && ran;
}

static const cJSON *running_pod(const cJSON *pods)
{
    JSON_EACH (pod, pods)
        if (text_equal(JSON_TEXT(pod, "status", "phase"), "Running") && !JSON_AT(pod, "metadata", "deletionTimestamp"))
            return pod;
    return NULL;
}

static const char *not_running(flow_arena *arena, const cJSON *pods, const void *user)
{
    (void)arena, (void)user;
    return running_pod(pods) ? NULL : "none is running";
}

/* The pod is asked itself, as the Service leads only to those that the kubelet has found ready. */
static bool await_readiness(flow_attempt *at, kube_ref pod, flow_error *err)
{
    kube_config login;
    if (!shoot_client_config(at, CA_CLIENT, SHOOT_ADMIN, FLOW_HOUR, &login, err))
        return false;
    http_server_options options = {"API server", {.url = "https://" API_SERVER}, .ca = login.ca};
    const http_server *server = kube_port_forward(at, shoot_of(at)->seed, pod, API_SERVER_PORT, options, err);
    http_request request = {.path = "/readyz", .certificate = login.certificate, .key = login.key};
    for (http_reply reply; server && http_send(at, server, &request, &reply, err);)
        if (reply.status == 200 || !flow_sleep(at, POLL_PERIOD, err))
            return reply.status == 200;
    return false;
}

/* The kubelet probes once a second, and besides whenever a pod that is not ready changes. */
static bool prompt_probe(flow_attempt *at, flow_error *err)
{
    kube_client *seed = shoot_of(at)->seed;
    kube_ref pods = workload_pods(at, ROLE_API_SERVER);
    if (!kube_wait(at, seed, pods, KUBE_UNTIL(not_running), err))
        return false;
    const cJSON *pod = running_pod(kube_list(at, seed, pods, err));
    if (!pod || !await_readiness(at, kube_ref_of(pod), err))
        return false;
    flow_attempt *unreported = flow_attempt_new(flow_arena_of(at), NULL, FLOW_SECOND, flow_context(at));
    const cJSON *patch = KUBE_OBJECT(flow_arena_of(at), kube_ref_of(pod), ANNOTATIONS(STR("flowrun/prompted", "true")));
    return kube_patch_unread(unreported, seed, patch, err);
}

/* The backup from a sleep holds all data for as long as the Deployment has not been started and stopped, which takes
 * two generations. An API server that was never ready has taken no write, and that backup may be all that is left. */
static bool keep_backup_current(flow_attempt *at, flow_error *err)
{
    last_backup last;
    if (!last_backup_read(at, &last, err))
        return false;
    last.api_server.generation += 2;
    return !last.taken_asleep || last_backup_write(at, &last, err);
}

static bool take_start_back(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    const cJSON *pods = kube_list(at, s->seed, kube_fresh(workload_pods(at, ROLE_API_SERVER)), err);
    cJSON *deployment = NULL;
    if (!pods || !kube_get(at, s->seed, kube_fresh(apiserver_ref(s)), &deployment, err))
        return false;
    if (JSON_INTEGER(deployment, "spec", "replicas") == 0 || kube_pod_is_ready(running_pod(pods)))
        return true;
    return skip_shutdown_delay(at, err) && workload_begin_stop(at, apiserver_ref(s), err) &&
           keep_backup_current(at, err);
}

bool apiserver_start_early(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    flow_error ignored;
    if (!sleeps_after_running(at, &ignored))
        return flow_alive(at, err);
    if (apiserver_deploy(at, &ignored) &&
        kube_wait(flow_attempt_within(at, arena, ETCD_PATIENCE), s->seed, etcd_ref(s), KUBE_UNTIL(without_quorum),
            &ignored) &&
        key_guard_data(at, &ignored))
        prompt_probe(flow_attempt_within(at, arena, START_PATIENCE), &ignored);
    else
        take_start_back(at, &ignored);
    return flow_alive(at, err);
}
