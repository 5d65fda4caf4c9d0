#include "tasks/components/etcd/objects.h"

#include "tasks/input/releases.h"
#include "tasks/workload/network.h"

#include <inttypes.h>

#define PEER_SERVICE ETCD "-peer"

kube_ref etcd_ref(const shoot *s)
{
    return KUBE_REF(KUBE_STATEFUL_SET, s->ns, ETCD);
}

bool etcd_has_quorum(const cJSON *set)
{
    int64_t members = JSON_INTEGER(set, "spec", "replicas");
    return members > 0 && 2 * JSON_INTEGER(set, "status", "readyReplicas") > members;
}

bool etcd_is_current(const cJSON *set)
{
    return JSON_INTEGER(set, "status", "observedGeneration") >= JSON_INTEGER(set, "metadata", "generation") &&
           JSON_INTEGER(set, "status", "updatedReplicas") >= JSON_INTEGER(set, "spec", "replicas");
}

static const char *member_host(flow_arena *arena, const shoot *s, const char *pod)
{
    return flow_format(arena, "%s." PEER_SERVICE ".%s.svc", pod, s->ns);
}

const char *etcd_member_name(flow_arena *arena, int member)
{
    return flow_format(arena, ETCD "-%d", member);
}

const char *etcd_claim_name(flow_arena *arena, int member)
{
    return flow_format(arena, ETCD_DATA_VOLUME "-%s", etcd_member_name(arena, member));
}

const char *etcd_peer_url(flow_arena *arena, const shoot *s, int member)
{
    return flow_format(arena, "https://%s:%d", member_host(arena, s, etcd_member_name(arena, member)), ETCD_PEER_PORT);
}

const char *etcd_partial_member_list(flow_arena *arena, const shoot *s, unsigned members)
{
    flow_buffer list = {.arena = arena};
    for (int member = 0; member < workload_etcd_members(s->spec); member++)
        if (members & 1U << member)
            flow_appendf(&list, "%s%s=%s", list.size ? "," : "", etcd_member_name(arena, member),
                etcd_peer_url(arena, s, member));
    return list.text;
}

const char *etcd_member_list(flow_arena *arena, const shoot *s)
{
    return etcd_partial_member_list(arena, s, ~0U);
}

static cJSON *claim_spec(flow_arena *arena, const char *storage_class, const char *size)
{
    return JSON(arena, STRS("accessModes", TEXTS("ReadWriteOnce")), STR("storageClassName", storage_class),
        OBJ("resources", OBJ("requests", STR("storage", size))));
}

cJSON *etcd_claim(flow_arena *arena, const shoot *s, int member)
{
    return KUBE_OBJECT(arena, KUBE_REF(KUBE_VOLUME_CLAIM, s->ns, etcd_claim_name(arena, member)),
        LABELS(SPLICE(workload_labels(arena, ROLE_ETCD))),
        NODE("spec", claim_spec(arena, s->settings->etcd.storage_class, s->settings->etcd.size)));
}

cJSON *etcd_hosts(flow_arena *arena, const shoot *s)
{
    cJSON *hosts = JSON_ARRAY(arena, TEXT(ETCD_CLIENT_SERVICE),
        TEXT(flow_format(arena, ETCD_CLIENT_SERVICE ".%s.svc", s->ns)), TEXT("localhost"), TEXT("127.0.0.1"));
    for (int member = 0; member < workload_etcd_members(s->spec); member++)
        json_add(arena, hosts, TEXT(member_host(arena, s, etcd_member_name(arena, member))));
    return hosts;
}

static cJSON *service(
    flow_arena *arena, const shoot *s, const char *name, const char *port_name, int port, const cJSON *more)
{
    const cJSON *labels = workload_labels(arena, ROLE_ETCD);
    return KUBE_OBJECT(arena, KUBE_REF(KUBE_SERVICE, s->ns, name), LABELS(SPLICE(labels)),
        OBJ("spec", NODE("selector", labels), SPLICE(more),
            LIST("ports",
                ITEM(STR("name", port_name), STR("protocol", "TCP"), INT("port", port), INT("targetPort", port)))));
}

/* etcd is closed to others even without isolation. */
static cJSON *network_policy(flow_arena *arena, const shoot *s)
{
    return KUBE_OBJECT(arena, KUBE_REF(KUBE_NETWORK_POLICY, s->ns, ETCD),
        OBJ("spec", OBJ("podSelector", NODE("matchLabels", workload_labels(arena, ROLE_ETCD))),
            STRS("policyTypes", TEXTS("Ingress")), NODE("ingress", workload_ingress(arena, s, ROLE_ETCD))));
}

cJSON *etcd_surroundings(flow_arena *arena, const shoot *s)
{
    /* Members must find each other before any of them can be ready. A lone one's clients need wait for no probe, as
     * there is no other to turn to. */
    json_field before_ready = BOOL("publishNotReadyAddresses", true);
    const cJSON *headless = JSON(arena, STR("clusterIP", "None"), before_ready);
    const cJSON *direct = JSON(arena, WHEN(!s->spec->highly_available, before_ready));
    return JSON_ARRAY(arena, ELEMENT(service(arena, s, ETCD_CLIENT_SERVICE, "client", ETCD_CLIENT_PORT, direct)),
        ELEMENT(service(arena, s, PEER_SERVICE, "peer", ETCD_PEER_PORT, headless)), ELEMENT(network_policy(arena, s)),
        ELEMENT(workload_disruption_budget(arena, s, ETCD, ROLE_ETCD)));
}

/* With the true list, a member that has lost its data would join under its old identity. It would have forgotten its
 * votes, and would leave a log on its volume with which it can never start. With this one it ends before it writes. */
const char *etcd_closed_member_list(flow_arena *arena, const shoot *s)
{
    return flow_format(arena, "%s,closed=https://localhost:1", etcd_member_list(arena, s));
}

cJSON *etcd_bootstrap(flow_arena *arena, const shoot *s, const char *members, bool has_run)
{
    return KUBE_OBJECT(arena, KUBE_REF(KUBE_CONFIG_MAP, s->ns, ETCD_BOOTSTRAP),
        LABELS(SPLICE(workload_labels(arena, ROLE_ETCD))),
        OBJ("data", STR(ETCD_MEMBERS, members), STR(ETCD_CLUSTER_STATE, has_run ? "existing" : "new")));
}

static cJSON *bootstrap_variable(flow_arena *arena, const char *key)
{
    return JSON(arena, STR("name", key),
        OBJ("valueFrom", OBJ("configMapKeyRef", STR("name", ETCD_BOOTSTRAP), STR("key", key))));
}

static cJSON *command(flow_arena *arena, const shoot *s, int64_t quota)
{
    const char *self = member_host(arena, s, "$(POD_NAME)");
    return JSON_ARRAY(arena, TEXT("/usr/local/bin/etcd"), TEXT("--name=$(POD_NAME)"), TEXT("--data-dir=" ETCD_DATA),
        TEXT(flow_format(arena, "--listen-client-urls=https://0.0.0.0:%d", ETCD_CLIENT_PORT)),
        TEXT(flow_format(arena, "--listen-peer-urls=https://0.0.0.0:%d", ETCD_PEER_PORT)),
        TEXT(flow_format(arena, "--listen-metrics-urls=http://0.0.0.0:%d", ETCD_METRICS_PORT)),
        TEXT(flow_format(arena, "--advertise-client-urls=https://%s:%d", self, ETCD_CLIENT_PORT)),
        TEXT(flow_format(arena, "--initial-advertise-peer-urls=https://%s:%d", self, ETCD_PEER_PORT)),
        TEXT("--initial-cluster=$(" ETCD_MEMBERS ")"), TEXT("--initial-cluster-state=$(" ETCD_CLUSTER_STATE ")"),
        TEXT(flow_format(arena, "--initial-cluster-token=%s", s->ns)), TEXT("--client-cert-auth=true"),
        TEXT("--trusted-ca-file=" ETCD_FILES "ca/ca.crt"), TEXT("--cert-file=" ETCD_FILES "server/tls.crt"),
        TEXT("--key-file=" ETCD_FILES "server/tls.key"), TEXT("--peer-client-cert-auth=true"),
        TEXT("--peer-trusted-ca-file=" ETCD_FILES "peer-ca/ca.crt"),
        TEXT("--peer-cert-file=" ETCD_FILES "peer/tls.crt"), TEXT("--peer-key-file=" ETCD_FILES "peer/tls.key"),
        TEXT("--snapshot-count=10000"), TEXT(flow_format(arena, "--quota-backend-bytes=%" PRId64, quota)));
}

static cJSON *pod_template(flow_arena *arena, const shoot *s, const etcd_values *values)
{
    json_add(arena, values->files->mounts, MOUNT(ETCD_DATA_VOLUME, ETCD_VOLUME));
    workload_pod pod = {
        .role = ROLE_ETCD,
        .name = "etcd",
        .image = values->image,
        .command = command(arena, s, values->quota),
        .env = JSON_ARRAY(arena,
            ITEM(STR("name", "POD_NAME"),
                OBJ("valueFrom", OBJ("fieldRef", STR("apiVersion", "v1"), STR("fieldPath", "metadata.name")))),
            ELEMENT(bootstrap_variable(arena, ETCD_MEMBERS)), ELEMENT(bootstrap_variable(arena, ETCD_CLUSTER_STATE))),
        .ports = JSON_ARRAY(arena,
            ITEM(STR("name", "client"), INT("containerPort", ETCD_CLIENT_PORT), STR("protocol", "TCP")),
            ITEM(STR("name", "peer"), INT("containerPort", ETCD_PEER_PORT), STR("protocol", "TCP")),
            ITEM(STR("name", "metrics"), INT("containerPort", ETCD_METRICS_PORT), STR("protocol", "TCP"))),
        .requests = JSON(arena, STR("cpu", "100m"), STR("memory", "200Mi")),
        /* Neither a lost quorum nor a full database is cured by a restart. */
        .live = {.path = "/health?serializable=true&exclude=NOSPACE", .port = ETCD_METRICS_PORT},
        .ready = {.path = "/health?exclude=NOSPACE", .port = ETCD_METRICS_PORT},
        .files = values->files,
        .annotations = JSON(arena, STR(ANNOTATION_CHECKSUM, values->checksum)),
        .labels = JSON(arena, workload_may_reach(arena, PEER_SERVICE, ETCD_PEER_PORT)),
    };
    return workload_template(arena, s, &pod);
}

cJSON *etcd_retention(flow_arena *arena)
{
    return JSON(arena, STR("whenScaled", "Retain"), STR("whenDeleted", "Retain"));
}

/* Even where they are the defaults, the fields that decide which volume a member gets, how long that lasts and how
 * members are replaced are set, so that another manager's value counts as drift. Seeds before 1.27 lack two of them. */
static cJSON *owned_defaults(flow_arena *arena, const shoot *s)
{
    bool recent = kubernetes_has(s->seed_version, KUBERNETES_STATEFUL_SET_POLICIES);
    return JSON(arena, WHEN(recent, NODE(ETCD_RETENTION, etcd_retention(arena))),
        WHEN(recent, OBJ("ordinals", INT("start", 0))),
        OBJ("updateStrategy", STR("type", "RollingUpdate"), OBJ("rollingUpdate", INT("partition", 0))));
}

cJSON *etcd_stateful_set(flow_arena *arena, const shoot *s, const etcd_values *values)
{
    const cJSON *labels = workload_labels(arena, ROLE_ETCD);
    return KUBE_OBJECT(arena, etcd_ref(s), LABELS(SPLICE(labels), STR("gardener.cloud/role", "controlplane")),
        OBJ("spec", INT("replicas", s->hibernated ? 0 : workload_etcd_members(s->spec)),
            STR("serviceName", PEER_SERVICE), STR("podManagementPolicy", "Parallel"), INT("revisionHistoryLimit", 2),
            SPLICE(owned_defaults(arena, s)), OBJ("selector", NODE("matchLabels", labels)),
            NODE("template", pod_template(arena, s, values)),
            LIST("volumeClaimTemplates", ITEM(OBJ("metadata", STR("name", ETCD_DATA_VOLUME)),
                                             NODE("spec", claim_spec(arena, values->storage_class, values->size))))));
}
