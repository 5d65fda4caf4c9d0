#include "tasks/components/etcd/etcd.h"

#include "tasks/base/text.h"
#include "tasks/components/etcd/data.h"
#include "tasks/components/etcd/members.h"
#include "tasks/components/etcd/objects.h"
#include "tasks/components/etcd/pods.h"
#include "tasks/components/etcd/space.h"
#include "tasks/components/etcd/trial.h"
#include "tasks/components/etcd/version.h"
#include "tasks/components/etcd/volumes.h"
#include "tasks/credentials/authorities.h"
#include "tasks/credentials/leaf.h"
#include "tasks/shoot/notes.h"
#include "tasks/workload/check.h"

/* etcd also dials itself, so both its certificates serve as a client's too. */
static bool mount_leaf(flow_attempt *at, const char *name, const char *ca, const char *folder, workload_files *files,
    cJSON *objects, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    pki_request request = {.common_name = name, .usage = PKI_PEER, .hosts = etcd_hosts(arena, shoot_of(at))};
    const cJSON *secret = shoot_leaf(at, name, ca, request, err);
    if (!secret)
        return false;
    workload_mount(files, name, secret, NULL, folder);
    json_add(arena, objects, ELEMENT(secret));
    return true;
}

/* A StatefulSet's volume template cannot change, so the settings count for a new one only. Its claims can grow. */
static void keep_live_storage(flow_attempt *at, etcd_values *values, const cJSON *live)
{
    const cJSON *claim = JSON_AT(json_first(JSON_AT(live, "spec", "volumeClaimTemplates")), "spec");
    const char *size = JSON_TEXT(claim, "resources", "requests", "storage");
    if (!size)
        return;
    const char *storage_class = JSON_TEXT(claim, "storageClassName");
    if (values->storage_class && !text_equal(values->storage_class, storage_class))
        flow_note(at, "the setting etcd.storageClass: %s has no effect, as etcd's volumes keep their class (%s)",
            values->storage_class, text_or(storage_class, "the seed's default"));
    values->storage_class = storage_class;
    values->size = size;
}

/* With `keep_certificates`, the pods' template goes on naming its present certificates, so that new ones restart no
 * member. */
static bool deploy(flow_attempt *at, bool keep_certificates, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    workload_files files = workload_files_new(arena);
    etcd_values values = {etcd_image(at, err), &files, s->settings->etcd.storage_class, .size = s->settings->etcd.size};
    cJSON *objects = etcd_surroundings(arena, s);
    cJSON *live = NULL;
    bool has_run = false;
    if (!values.image || !etcd_require_tried_image(at, err) || !etcd_has_run(at, &has_run, err) ||
        !kube_get(at, s->seed, etcd_ref(s), &live, err) ||
        !workload_mount_ca(at, &files, CA_ETCD, ETCD_FILES "ca", err) ||
        !workload_mount_ca(at, &files, CA_ETCD_PEER, ETCD_FILES "peer-ca", err) ||
        !mount_leaf(at, "etcd-server", CA_ETCD, ETCD_FILES "server", &files, objects, err) ||
        !mount_leaf(at, "etcd-peer", CA_ETCD_PEER, ETCD_FILES "peer", &files, objects, err))
        return false;

    keep_live_storage(at, &values, live);
    if (keep_certificates && live) {
        files.volumes = JSON_AT(live, "spec", "template", "spec", "volumes");
        values.checksum = kube_annotation(JSON_AT(live, "spec", "template"), ANNOTATION_CHECKSUM);
    }
    const cJSON *bootstrap = etcd_current_bootstrap(at, has_run, err);
    if (!bootstrap)
        return false;
    json_add(arena, objects, ELEMENT(bootstrap));

    int64_t volume = 0;
    if (!etcd_grow_volumes(at, values.size, etcd_has_quorum(live), &volume, err))
        return false;
    if (!etcd_choose_quota(at, has_run ? live : NULL, volume, &values.quota, err))
        return false;

    if (!etcd_record_version(at, err))
        return false;
    if (!kube_apply(at, s->seed, objects, err))
        return false;
    return kube_apply(at, s->seed, etcd_stateful_set(arena, s, &values), err);
}

/* A CA rotation that was cut short has stored a step that the pods lack. The StatefulSet's controller would restart a
 * sound member for it even while another is down, so the rotation's own task rolls it out, once all are back. */
static bool deploy_etcd(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    cJSON *live = NULL;
    ca_state cas;
    if (!kube_get(at, s->seed, etcd_ref(s), &live, err) || !shoot_ca_state(at, &cas, err))
        return false;
    rotation_phase phase = ca_phase_of(cas.step);
    bool rotating = phase == PHASE_PREPARING || phase == PHASE_COMPLETING;
    return deploy(at, rotating && s->spec->highly_available && !s->hibernated && etcd_has_quorum(live), err);
}

bool etcd_roll_out_certificates(flow_attempt *at, flow_error *err)
{
    if (!etcd_await_all_members(at, err))
        return flow_wrap(err, "etcd is not restarted while it lacks a member");
    return deploy(at, false, err);
}

static const char *storage_hint(flow_attempt *at, kube_client *seed)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    flow_error ignored;
    cJSON *claim = NULL;
    if (!kube_get(at, seed, KUBE_REF(KUBE_VOLUME_CLAIM, s->ns, etcd_claim_name(arena, 0)), &claim, &ignored) ||
        !text_equal(JSON_TEXT(claim, "status", "phase"), "Pending"))
        return NULL;

    const char *wanted = JSON_TEXT(claim, "spec", "storageClassName");
    const cJSON *classes = kube_list(at, seed, KUBE_ALL(KUBE_STORAGE_CLASS, NULL, NULL), &ignored);
    JSON_EACH (class, classes) {
        if (wanted ? text_equal(wanted, kube_name(class)) : kube_is_default_class(class))
            return NULL;
    }
    if (!classes)
        return NULL;
    return wanted ? flow_format(arena, "etcd's volume is unbound: the seed has no StorageClass %s", wanted)
                  : "etcd's volume is unbound: the seed has no default StorageClass; mark one as the default";
}

/* One member in a dead zone must not keep the API server from waking. A lone member serves only once it is rolled out.
 */
static const char *without_quorum(flow_arena *arena, const cJSON *sets, const void *user)
{
    const cJSON *set = json_first(sets);
    return JSON_INTEGER(set, "spec", "replicas") > 1 && etcd_has_quorum(set) ? NULL
                                                                             : kube_rolled_out(arena, sets, user);
}

/* While etcd grows, some pods are no members yet. A pod is ready only if its member has a quorum. */
static const char *without_ready_member(flow_arena *arena, const cJSON *sets, const void *user)
{
    return JSON_INTEGER(json_first(sets), "status", "readyReplicas") > 0 ? NULL : kube_rolled_out(arena, sets, user);
}

static bool wait_until(flow_attempt *at, kube_pending *pending, flow_error *err)
{
    const shoot *s = shoot_of(at);
    kube_goal goal = KUBE_UNTIL(pending, .hint = storage_hint, .is_attainable = etcd_require_data);
    if (!kube_wait(at, s->seed, etcd_ref(s), goal, err))
        return false;
    if (!etcd_record_version(at, err))
        return false;
    return etcd_record_serving(at, err);
}

static bool wait_until_etcd_ready(flow_attempt *at, flow_error *err)
{
    shoot_notes notes;
    return shoot_notes_read(at, &notes, err) &&
           wait_until(at, notes.etcd_growing ? without_ready_member : without_quorum, err);
}

static bool wait_until_members_are_ready(flow_attempt *at, flow_error *err)
{
    return wait_until(at, kube_rolled_out, err);
}

static bool hibernate_etcd(flow_attempt *at, flow_error *err)
{
    if (!etcd_record_version(at, err))
        return false;
    if (!etcd_prepare_to_stop(at, err))
        return false;
    return workload_stop(at, etcd_ref(shoot_of(at)), ROLE_ETCD, err);
}

static bool delete_etcd(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    if (!s->deleting)
        return flow_fail(err, FLOW_PERMANENT, "only `flowrun delete` may delete a shoot's data");
    if (!workload_stop(at, etcd_ref(s), ROLE_ETCD, err))
        return false;
    if (!kube_remove(at, s->seed, etcd_ref(s), err))
        return false;
    return kube_remove(at, s->seed, kube_fresh(workload_etcd_claims(at)), err);
}

enum { IN_ETCD = TASK_NEEDS_SHOOT | TASK_NEEDS_SEED | TASK_UPKEEP };

static const flow_function functions[] = {
    {"DeployEtcd", "Deploys etcd with a volume and mutual TLS: one member, or three for a highly available shoot.",
        deploy_etcd, .tags = TASK_ON_SHOOT, .defaults = {BRIEF, DISTURBS_ETCD}},
    {"TryEtcdImage", "Asks a new image of etcd for its version if its name does not settle that, and checks the step.",
        etcd_try_image, .rerun = true, .tags = TASK_NEEDS_SHOOT | TASK_NEEDS_SEED, .defaults = {WITHIN_MINUTES(5)}},
    {"WaitUntilEtcdReady", "Waits until most of etcd's members are ready.", wait_until_etcd_ready, .rerun = true,
        .tags = TASK_ON_SHOOT, .defaults = {WITHIN_MINUTES(5)}},
    {"WaitUntilEtcdMembersAreReady", "Waits until every etcd member is current and ready.",
        wait_until_members_are_ready, .rerun = true, .tags = TASK_ON_SHOOT, .defaults = {WITHIN_MINUTES(5)}},
    {"ReplaceStuckEtcdPods", "Deletes broken etcd pods of an old revision, which can hold up a rollout.",
        etcd_replace_stuck_pods, .rerun = true, .tags = TASK_ON_SHOOT, .defaults = {BRIEF, DISTURBS_ETCD}},
    {"ReclaimEtcdSpace", "Defragments etcd where that pays, and cures a NOSPACE alarm.", etcd_reclaim_space,
        .rerun = true, .tags = TASK_LOOKS_AFTER, .defaults = {WITHIN_MINUTES(15), DISTURBS_ETCD}},
    {"RemoveLostEtcdMembers", "Removes from etcd each member whose volume is empty.", etcd_remove_lost_members,
        .rerun = true, .tags = IN_ETCD, .defaults = {WITHIN_MINUTES(5), DISTURBS_ETCD}},
    {"AddEtcdMembers", "Adds each missing etcd member as a learner, and promotes it.", etcd_add_members, .rerun = true,
        .tags = IN_ETCD,
        .defaults = {.timeout = 5 * FLOW_MINUTE,
            .deadline = 15 * FLOW_MINUTE,
            .retries = 30,
            .backoff = 500 * FLOW_MILLISECOND,
            .backoff_max = 5 * FLOW_SECOND,
            DISTURBS_ETCD}},
    {"HibernateEtcd", "Scales etcd to zero and waits until its pods have ended. The volumes stay.", hibernate_etcd,
        .tags = TASK_ON_SHOOT, .defaults = {WITHIN_MINUTES(10), DISTURBS_ETCD}},
    {"DeleteEtcd", "Stops etcd and deletes it with its volumes; only under `flowrun delete`.", delete_etcd,
        .tags = TASK_ON_SHOOT | TASK_DESTRUCTIVE, .defaults = {WITHIN_MINUTES(10), DISTURBS_ETCD}},
    {0},
};

static bool is_highly_available(const shoot *s)
{
    return s->spec->highly_available;
}

static const component_fact facts[] = {
    {"highly-available", "The Shoot sets spec.controlPlane.highAvailability.", .holds = is_highly_available},
    {"etcd-image-untried", "etcd is to change its image, and only etcd can tell the version, as with a digest.",
        .observe = etcd_observe_untried_image},
    {0},
};

static const default_image *const images[] = {&etcd_default_image, NULL};

static const component_kind reads[] = {{KUBE_STATEFUL_SET}, {KUBE_VOLUME_CLAIM}, {KUBE_SECRET}, {KUBE_CONFIG_MAP},
    {KUBE_SERVICE}, {KUBE_NETWORK_POLICY}, {KUBE_PDB}, {KUBE_POD}, {0}};

static const component_right rights[] = {
    {"apps", "statefulsets", .verbs = TEXTS(VERBS_TO_APPLY)},
    {"", "pods", .verbs = TEXTS("list", "watch", "create", "delete")},
    {"", "pods/log", .verbs = TEXTS("get")},
    {"", "pods/portforward", .verbs = TEXTS("get", "create")}, /* Kubernetes asks for both from 1.35 on */
    {"", "persistentvolumeclaims", .verbs = TEXTS("list", "patch")},
    {"", "secrets", .verbs = TEXTS(VERBS_TO_APPLY)},
    {"", "configmaps", .verbs = TEXTS(VERBS_TO_APPLY)},
    {"", "services", .verbs = TEXTS(VERBS_TO_APPLY)},
    {"networking.k8s.io", "networkpolicies", .verbs = TEXTS(VERBS_TO_APPLY)},
    {"policy", "poddisruptionbudgets", .verbs = TEXTS(VERBS_TO_APPLY)},
    {"storage.k8s.io", "storageclasses", .verbs = TEXTS("list")}, /* to say why a volume is unbound */
    {0},
};

/* flowrun itself comes by port-forward, which no policy sees. */
static const component_connection connections[] = {
    {ROLE_API_SERVER, ROLE_ETCD, .port = ETCD_CLIENT_PORT},
    {ROLE_ETCD, ROLE_ETCD, .port = ETCD_PEER_PORT},
    {PEER_MONITORING, ROLE_ETCD, .port = ETCD_METRICS_PORT},
    {0},
};

static bool check(flow_attempt *at, health_report *report, flow_error *err)
{
    return etcd_check_data(at, report, err) && workload_check(at, report, etcd_ref(shoot_of(at)), ROLE_ETCD, err) &&
           etcd_check_database(at, report, err);
}

const component etcd_component = {
    .functions = functions,
    .images = images,
    .facts = facts,
    .reads = reads,
    .rights = rights,
    .connections = connections,
    .guard = etcd_guard,
    .check_in_seed = check,
};
