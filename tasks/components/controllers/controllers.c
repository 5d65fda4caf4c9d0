#include "tasks/components/controllers/controllers.h"

#include "tasks/base/yaml.h"
#include "tasks/components/controllers/handover.h"
#include "tasks/components/controllers/leader.h"
#include "tasks/credentials/keys.h"
#include "tasks/credentials/leaf.h"
#include "tasks/shoot/notes.h"
#include "tasks/workload/check.h"
#include "tasks/workload/network.h"
#include "tasks/workload/workload.h"

/* Where the pods' files are mounted. */
#define FOLDER_CA "/srv/kubernetes/ca"
#define FOLDER_CLIENT "/srv/kubernetes/client" /* kubeconfig, tls.crt and tls.key */
#define FOLDER_SERVER "/srv/kubernetes/server"
#define FOLDER_SIGNING_CA "/srv/kubernetes/ca-client"
#define FOLDER_SERVICE_ACCOUNT_KEY "/srv/kubernetes/service-account-key"
#define FOLDER_PLUGINS "/var/lib/volume-plugins"

#define CONTROLLER_MANAGER_PORT 10257
#define SCHEDULER_PORT 10259

#define KUBECONFIG FOLDER_CLIENT "/kubeconfig"

/* A workerless shoot serves none of the APIs that these watch. */
#define WITHOUT_WORKLOADS \
    "-attachdetach,-cronjob,-daemonset,-deployment,-disruption,-horizontalpodautoscaling,-job,-nodeipam," \
    "-nodelifecycle,-persistentvolume-binder,-persistentvolume-expander,-podgc,-pv-protection,-pvc-protection," \
    "-replicaset,-replicationcontroller,-statefulset,-ttl,-ttl-after-finished"

/* With the flags that both programs take. `config` is the program's part of the Shoot. */
static pod_builder controller_pod(flow_arena *arena, const shoot *s, const char *program, int port, const cJSON *config)
{
    pod_builder pod = pod_new(arena, s, flow_format(arena, "/usr/local/bin/%s", program));
    pod_flag(&pod, "kubeconfig", KUBECONFIG);
    pod_flag(&pod, "authentication-kubeconfig", KUBECONFIG);
    pod_flag(&pod, "authorization-kubeconfig", KUBECONFIG);
    pod_flag(&pod, "secure-port", flow_format(arena, "%d", port));
    pod_flag(&pod, "leader-elect", "true");
    pod_flag(&pod, "profiling", "false");
    pod_flag(&pod, "feature-gates", workload_switches(arena, JSON_AT(config, "featureGates")));
    return pod;
}

static void add_manager_flags(pod_builder *pod)
{
    const shoot_spec *spec = pod->s->spec;
    pod_flag(pod, "controllers", spec->workerless ? "*," WITHOUT_WORKLOADS : "*,bootstrapsigner,tokencleaner");
    pod_flag(pod, "cluster-name", spec->technical_id);
    pod_flag(pod, "use-service-account-credentials", "true");
    /* No controller starts until each has a token, and they ask for those in turn. */
    pod_flag(pod, "kube-api-qps", "100");
    pod_flag(pod, "kube-api-burst", "200");
    pod_flag(pod, "root-ca-file", FOLDER_CA "/ca.crt");
    pod_flag(pod, "cluster-signing-cert-file", FOLDER_SIGNING_CA "/ca.crt");
    pod_flag(pod, "cluster-signing-key-file", FOLDER_SIGNING_CA "/ca.key");
    pod_flag(pod, "service-account-private-key-file", FOLDER_SERVICE_ACCOUNT_KEY "/id_rsa");
    pod_flag(pod, "flex-volume-plugin-dir", FOLDER_PLUGINS);
    pod_flag(pod, "service-cluster-ip-range", spec->services);
    if (!spec->workerless) {
        pod_flag(pod, "allocate-node-cidrs", spec->pods ? "true" : NULL);
        pod_flag(pod, "cluster-cidr", spec->pods);
        pod_option(pod, "node-cidr-mask-size", spec->node_mask_size);
        /* Kubernetes' own 12,500 would all stay in the memory of every program that watches pods. */
        pod_flag(pod, "terminated-pod-gc-threshold", pod->s->settings->hardened ? "1000" : NULL);
        pod_flag(pod, "node-monitor-grace-period", JSON_TEXT(spec->controller_manager, "nodeMonitorGracePeriod"));
    }

    const cJSON *hpa = JSON_AT(spec->controller_manager, "horizontalPodAutoscaler");
    pod_option(pod, "horizontal-pod-autoscaler-sync-period", JSON_AT(hpa, "syncPeriod"));
    pod_option(pod, "horizontal-pod-autoscaler-tolerance", JSON_AT(hpa, "tolerance"));
    pod_option(pod, "horizontal-pod-autoscaler-downscale-stabilization", JSON_AT(hpa, "downscaleStabilization"));
    pod_option(pod, "horizontal-pod-autoscaler-initial-readiness-delay", JSON_AT(hpa, "initialReadinessDelay"));
    pod_option(pod, "horizontal-pod-autoscaler-cpu-initialization-period", JSON_AT(hpa, "cpuInitializationPeriod"));
}

typedef struct {
    const char *name, *role;
    default_image image;
    int port;
    const char *cpu, *memory;
} controller;

static const controller controller_manager = {CONTROLLER_MANAGER, ROLE_CONTROLLER_MANAGER,
    {CONTROLLER_MANAGER, "registry.k8s.io/kube-controller-manager", NULL}, CONTROLLER_MANAGER_PORT, "100m", "128Mi"};
static const controller scheduler = {
    SCHEDULER, ROLE_SCHEDULER, {SCHEDULER, "registry.k8s.io/kube-scheduler", NULL}, SCHEDULER_PORT, "23m", "64Mi"};

static kube_ref deployment_ref(const shoot *s, const controller *c)
{
    return KUBE_REF(KUBE_DEPLOYMENT, s->ns, c->name);
}

/* The kubeconfig names files and holds no certificate, so a renewal cannot leave it behind. */
static const char *kubeconfig(flow_arena *arena, unsigned port)
{
    const char *server = port == 443 ? "https://" API_SERVER : flow_format(arena, "https://" API_SERVER ":%u", port);
    json_field name = STR("name", "shoot");
    return yaml_print(arena,
        JSON(arena, STR("apiVersion", "v1"), STR("kind", "Config"), STR("current-context", "shoot"),
            LIST("contexts", ITEM(name, OBJ("context", STR("cluster", "shoot"), STR("user", "shoot")))),
            LIST("clusters",
                ITEM(name, OBJ("cluster", STR("server", server), STR("certificate-authority", FOLDER_CA "/ca.crt")))),
            LIST("users", ITEM(name, OBJ("user", STR("client-certificate", FOLDER_CLIENT "/tls.crt"),
                                         STR("client-key", FOLDER_CLIENT "/tls.key"))))));
}

static cJSON *client_secret(flow_attempt *at, const controller *c, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    pki_request request = {.common_name = flow_format(arena, "system:%s", c->name), .usage = PKI_CLIENT};
    cJSON *secret = shoot_leaf(at, c->name, CA_CLIENT, request, err);
    const cJSON *file = JSON(arena, STR("kubeconfig", kubeconfig(arena, shoot_of(at)->settings->service.port)));
    if (secret)
        json_add(arena, JSON_AT(secret, "data"), SPLICE(kube_secret_data(arena, file)));
    return secret;
}

/* Only a scraper checks who answers. */
static bool is_scraped(const shoot *s)
{
    return s->settings->monitoring.namespace != NULL;
}

static kube_ref server_secret_ref(flow_arena *arena, const shoot *s, const controller *c)
{
    return KUBE_REF(KUBE_SECRET, s->ns, flow_format(arena, "%s-server", c->name));
}

static bool mount_server_secret(flow_attempt *at, const controller *c, pod_builder *pod, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    pki_request request = {.common_name = c->name, .usage = PKI_SERVER, .hosts = JSON_ARRAY(arena, TEXT(c->name))};
    const cJSON *secret = shoot_leaf(at, server_secret_ref(arena, s, c).name, CA_CLUSTER, request, err);
    if (!secret)
        return false;
    workload_mount(&pod->files, "server", secret, NULL, FOLDER_SERVER);
    return kube_apply(at, s->seed, secret, err);
}

static cJSON *deployment(
    flow_arena *arena, const shoot *s, const controller *c, const char *image, const pod_builder *built)
{
    const cJSON *labels = workload_labels(arena, c->role);
    workload_probe health = {.path = "/healthz", .port = c->port, .https = true};
    workload_pod pod = {
        .role = c->role,
        .name = c->name,
        .image = image,
        .command = built->command,
        .ports = JSON_ARRAY(arena, ITEM(STR("name", "metrics"), INT("containerPort", c->port), STR("protocol", "TCP"))),
        .requests = JSON(arena, STR("cpu", c->cpu), STR("memory", c->memory)),
        .live = health,
        .ready = health,
        .files = &built->files,
        .labels = JSON(arena, workload_may_reach(arena, API_SERVER, API_SERVER_PORT)),
    };
    return KUBE_OBJECT(arena, deployment_ref(s, c), LABELS(SPLICE(labels), STR("gardener.cloud/role", "controlplane")),
        OBJ("spec", INT("replicas", s->hibernated ? 0 : 1), INT("revisionHistoryLimit", 2),
            OBJ("selector", NODE("matchLabels", labels)), NODE("template", workload_template(arena, s, &pod))));
}

static bool deploy(flow_attempt *at, const controller *c, pod_builder *pod, flow_error *err)
{
    const shoot *s = shoot_of(at);
    const char *image = workload_image(at, &c->image, err);
    const cJSON *secret = image ? client_secret(at, c, err) : NULL;
    if (!secret || !workload_mount_ca(at, &pod->files, CA_CLUSTER, FOLDER_CA, err))
        return false;
    workload_mount(&pod->files, "client", secret, NULL, FOLDER_CLIENT);
    if (!kube_apply(at, s->seed, secret, err))
        return false;
    if (is_scraped(s) && !mount_server_secret(at, c, pod, err))
        return false;
    /* Without a certificate, the program spends up to a second on making one. For probes, its client's will do. */
    pod_flag(pod, "tls-cert-file", is_scraped(s) ? FOLDER_SERVER "/tls.crt" : FOLDER_CLIENT "/tls.crt");
    pod_flag(pod, "tls-private-key-file", is_scraped(s) ? FOLDER_SERVER "/tls.key" : FOLDER_CLIENT "/tls.key");
    if (!kube_apply(at, s->seed, deployment(flow_arena_of(at), s, c, image, pod), err))
        return false;
    return is_scraped(s) || kube_remove(at, s->seed, server_secret_ref(flow_arena_of(at), s, c), err);
}

bool controllers_deploy_manager(flow_attempt *at, flow_error *err)
{
    const cJSON *signing_ca = shoot_ca_signer(at, CA_CLIENT, PKI_CLIENT, err);
    const cJSON *signing_key = signing_ca ? shoot_signing_key(at, err) : NULL;
    if (!signing_key)
        return false;
    const shoot *s = shoot_of(at);
    pod_builder pod =
        controller_pod(flow_arena_of(at), s, CONTROLLER_MANAGER, CONTROLLER_MANAGER_PORT, s->spec->controller_manager);
    add_manager_flags(&pod);
    workload_mount(&pod.files, CA_CLIENT, signing_ca, NULL, FOLDER_SIGNING_CA);
    workload_mount(&pod.files, KEY_SERVICE_ACCOUNT, signing_key, NULL, FOLDER_SERVICE_ACCOUNT_KEY);
    workload_mount_scratch(&pod.files, "volume-plugins", FOLDER_PLUGINS);
    return deploy(at, &controller_manager, &pod, err);
}

bool controllers_deploy_scheduler(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    if (s->spec->workerless)
        return kube_remove(at, s->seed, deployment_ref(s, &scheduler), err) &&
               kube_remove(at, s->seed, KUBE_REF(KUBE_SECRET, s->ns, scheduler.name), err) &&
               kube_remove(at, s->seed, server_secret_ref(flow_arena_of(at), s, &scheduler), err);
    pod_builder pod = controller_pod(flow_arena_of(at), s, SCHEDULER, SCHEDULER_PORT, s->spec->scheduler);
    return deploy(at, &scheduler, &pod, err);
}

static bool wait_until_controller_manager_is_ready(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    return kube_wait(at, s->seed, deployment_ref(s, &controller_manager), KUBE_UNTIL(kube_rolled_out), err);
}

static bool wait_until_scheduler_is_ready(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    return kube_wait(at, s->seed, deployment_ref(s, &scheduler), KUBE_UNTIL(kube_rolled_out), err);
}

static bool free_leader_leases(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    cJSON *api_server = NULL;
    if (!kube_get(at, s->seed, apiserver_ref(s), &api_server, err))
        return false;
    if (!kube_is_available(api_server))
        return true;
    if (leader_free(at, controller_manager.name, controller_manager.role) && !s->spec->workerless)
        leader_free(at, scheduler.name, scheduler.role);
    return flow_alive(at, err);
}

static bool wait_until_controllers_lead(flow_attempt *at, flow_error *err)
{
    return free_leader_leases(at, err) && leader_await(at, controller_manager.name, controller_manager.role, err) &&
           (shoot_of(at)->spec->workerless || leader_await(at, scheduler.name, scheduler.role, err));
}

static bool hibernate_controllers(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    leader_expect_end(at);
    return workload_begin_stop(at, deployment_ref(s, &controller_manager), err) &&
           workload_stop(at, deployment_ref(s, &scheduler), scheduler.role, err) &&
           workload_stop(at, deployment_ref(s, &controller_manager), controller_manager.role, err);
}

static const flow_function functions[] = {
    {"DeployKubeControllerManager", "Deploys kube-controller-manager.", controllers_deploy_manager,
        .tags = TASK_ON_SHOOT, .defaults = {BRIEF}},
    {"WaitUntilKubeControllerManagerIsReady", "Waits until kube-controller-manager is rolled out.",
        wait_until_controller_manager_is_ready, .rerun = true, .tags = TASK_ON_SHOOT, .defaults = {WITHIN_MINUTES(5)}},
    {"DeployKubeScheduler", "Deploys kube-scheduler, or removes it from a workerless shoot.",
        controllers_deploy_scheduler, .tags = TASK_ON_SHOOT, .defaults = {BRIEF}},
    {"WaitUntilKubeSchedulerIsReady", "Waits until kube-scheduler is rolled out.", wait_until_scheduler_is_ready,
        .rerun = true, .tags = TASK_ON_SHOOT, .defaults = {WITHIN_MINUTES(5)}},
    {"FreeLeaderLeases", "Frees the leader Leases of controllers that have ended.", free_leader_leases, .rerun = true,
        .tags = TASK_LOOKS_AFTER, .defaults = {BRIEF}},
    {"WaitUntilControllersLead", "Frees the leader Leases of controllers that have ended, and waits for the new ones.",
        wait_until_controllers_lead, .rerun = true, .tags = TASK_LOOKS_AFTER,
        .defaults = {.timeout = 2 * FLOW_MINUTE, .retries = 5}},
    {"HibernateControllers",
        "Scales kube-scheduler and kube-controller-manager to zero and waits until their pods have ended.",
        hibernate_controllers, .tags = TASK_ON_SHOOT, .defaults = {WITHIN_MINUTES(10)}},
    {0},
};

static const default_image *const images[] = {&controller_manager.image, &scheduler.image, NULL};

static const component_kind reads[] = {{KUBE_DEPLOYMENT}, {KUBE_SECRET}, {0}};

static const component_right rights[] = {
    {"apps", "deployments", .verbs = TEXTS(VERBS_TO_APPLY, "delete")},
    {"", "pods", .verbs = TEXTS("list", "watch")},
    {"", "secrets", .verbs = TEXTS(VERBS_TO_APPLY, "delete")},
    {0},
};

static bool has_scheduler(const shoot *s)
{
    return !s->spec->workerless;
}

static const component_connection connections[] = {
    {ROLE_CONTROLLER_MANAGER, ROLE_API_SERVER, .port = API_SERVER_PORT},
    {PEER_MONITORING, ROLE_CONTROLLER_MANAGER, .port = CONTROLLER_MANAGER_PORT},
    {ROLE_SCHEDULER, ROLE_API_SERVER, API_SERVER_PORT, has_scheduler},
    {PEER_MONITORING, ROLE_SCHEDULER, SCHEDULER_PORT, has_scheduler},
    {0},
};

static bool check(flow_attempt *at, health_report *report, flow_error *err)
{
    const shoot *s = shoot_of(at);
    return workload_check(at, report, deployment_ref(s, &controller_manager), controller_manager.role, err) &&
           (s->spec->workerless || workload_check(at, report, deployment_ref(s, &scheduler), scheduler.role, err));
}

static bool check_leaders(flow_attempt *at, health_report *report, flow_error *err)
{
    return leader_check(at, report, controller_manager.name, controller_manager.role, err) &&
           (shoot_of(at)->spec->workerless || leader_check(at, report, scheduler.name, scheduler.role, err));
}

/* Only a shoot with workers has a scheduler. */
static bool guard_workers(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    const char *ran = NULL;
    cJSON *scheduler_access = NULL;
    if (!s->spec->workerless)
        return true;
    if (!shoot_version_that_ran(at, &ran, err) ||
        !kube_get(at, s->seed, KUBE_REF(KUBE_SECRET, s->ns, SCHEDULER), &scheduler_access, err))
        return false;
    return !ran || !scheduler_access ||
           flow_fail(err, FLOW_INVALID,
               "a shoot that has run with workers cannot become workerless, as its Deployments, Jobs and the like "
               "would no longer be served; keep one pool in spec.provider.workers");
}

const component controllers_component = {
    .functions = functions,
    .images = images,
    .reads = reads,
    .rights = rights,
    .connections = connections,
    .guard = guard_workers,
    .check_in_seed = check,
    .check_in_shoot = check_leaders,
};
