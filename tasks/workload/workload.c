#include "tasks/workload/workload.h"

#include "tasks/base/list.h"
#include "tasks/base/text.h"
#include "tasks/credentials/authorities.h"
#include "tasks/input/releases.h"
#include "tasks/shoot/patches.h"

#define GROUP_READABLE 0640

cJSON *workload_labels(flow_arena *arena, const char *role)
{
    return JSON(arena, STR("app", "kubernetes"), STR("role", role));
}

const char *workload_selector(flow_arena *arena, const char *role)
{
    return flow_format(arena, "app=kubernetes,role=%s", role);
}

kube_ref workload_pods(flow_attempt *at, const char *role)
{
    return KUBE_ALL(KUBE_POD, shoot_of(at)->ns, workload_selector(flow_arena_of(at), role));
}

kube_ref workload_etcd_claims(flow_attempt *at)
{
    return KUBE_ALL(KUBE_VOLUME_CLAIM, shoot_of(at)->ns, workload_selector(flow_arena_of(at), ROLE_ETCD));
}

int workload_etcd_members(const shoot_spec *spec)
{
    return spec->highly_available ? 3 : 1;
}

const char *workload_image(flow_attempt *at, const default_image *image, flow_error *err)
{
    const shoot *s = shoot_of(at);
    return shoot_image(flow_arena_of(at), s->settings, image, s->seed_version, s->spec->version, err);
}

workload_files workload_files_new(flow_arena *arena)
{
    return (workload_files){arena, JSON_ARRAY(arena, NOTHING), JSON_ARRAY(arena, NOTHING), {.arena = arena}};
}

static void add_volume(workload_files *files, const char *name, json_field source, const char *folder, bool read_only)
{
    json_add(files->arena, files->volumes, ITEM(STR("name", name), source));
    json_add(files->arena, files->mounts,
        ITEM(STR("name", name), STR("mountPath", folder), WHEN(read_only, BOOL("readOnly", true))));
}

void workload_mount(workload_files *files, const char *volume, const cJSON *object, const char *key, const char *folder)
{
    json_field items = WHEN(key, LIST("items", ITEM(STR("key", key), STR("path", key))));
    json_field secret = OBJ("secret", STR("secretName", kube_name(object)), INT("defaultMode", GROUP_READABLE), items);
    json_field config_map = OBJ("configMap", STR("name", kube_name(object)), items);
    add_volume(files, volume, text_equal(JSON_TEXT(object, "kind"), "Secret") ? secret : config_map, folder, true);

    JSON_EACH (value, JSON_AT(object, "data")) {
        const char *text = text_or(json_text(value), "");
        if (key && !text_equal(key, value->string))
            continue;
        flow_append(&files->contents, text, strlen(text));
        flow_append(&files->contents, "\n", 1);
    }
}

bool workload_mount_ca(flow_attempt *at, workload_files *files, const char *ca, const char *folder, flow_error *err)
{
    const cJSON *secret = shoot_ca_bundle(at, ca, err);
    if (secret)
        workload_mount(files, ca, secret, "ca.crt", folder);
    return secret != NULL;
}

void workload_mount_scratch(workload_files *files, const char *volume, const char *folder)
{
    add_volume(files, volume, OBJ("emptyDir", NOTHING), folder, false);
}

static cJSON *http_get(flow_arena *arena, workload_probe probe)
{
    const char *bearer = probe.token ? flow_format(arena, "Bearer %s", probe.token) : NULL;
    return JSON(arena, STR("path", probe.path), INT("port", probe.port), STR("scheme", probe.https ? "HTTPS" : "HTTP"),
        WHEN(bearer, LIST("httpHeaders", ITEM(STR("name", "Authorization"), STR("value", bearer)))));
}

/* Readiness is probed every second from the start, because a person waits for each wake-up. Liveness is patient,
 * because restarting a program that is merely slow makes it slower. */
static cJSON *main_container(flow_arena *arena, const workload_pod *pod)
{
    /* The API server's image marks its program with this capability, and the kernel refuses to start it without. */
    json_field low_port = WHEN(pod->low_port, STRS("add", TEXTS("NET_BIND_SERVICE")));
    return JSON(arena, STR("name", pod->name), STR("image", pod->image), NODE("command", pod->command),
        NODE("env", pod->env), NODE("ports", pod->ports), OBJ("resources", NODE("requests", pod->requests)),
        OBJ("readinessProbe", NODE("httpGet", http_get(arena, pod->ready)), INT("periodSeconds", 1),
            INT("timeoutSeconds", 15), INT("failureThreshold", 5)),
        OBJ("livenessProbe", NODE("httpGet", http_get(arena, pod->live)), INT("initialDelaySeconds", 60),
            INT("periodSeconds", 10), INT("timeoutSeconds", 15), INT("failureThreshold", 6)),
        OBJ("securityContext", BOOL("allowPrivilegeEscalation", false), BOOL("readOnlyRootFilesystem", true),
            OBJ("capabilities", STRS("drop", TEXTS("ALL")), low_port)),
        STR("terminationMessagePolicy", "FallbackToLogsOnError"), NODE("volumeMounts", pod->files->mounts));
}

static cJSON *pod_security(flow_arena *arena, const shoot_settings *settings, bool low_port)
{
    const cJSON *ids =
        JSON(arena, INT("runAsUser", NON_ROOT_ID), INT("runAsGroup", NON_ROOT_ID), INT("fsGroup", NON_ROOT_ID));
    return JSON(arena, BOOL("runAsNonRoot", true), WHEN(!settings->omit_user_ids, SPLICE(ids)),
        STR("fsGroupChangePolicy", "OnRootMismatch"), OBJ("seccompProfile", STR("type", "RuntimeDefault")),
        WHEN(low_port, LIST("sysctls", ITEM(STR("name", "net.ipv4.ip_unprivileged_port_start"), STR("value", "0")))));
}

/* A preference only, so that a small seed can still host a highly available shoot. */
static cJSON *spread_over(flow_arena *arena, const char *topology, const char *role)
{
    return JSON(arena, INT("maxSkew", 1), STR("topologyKey", topology), STR("whenUnsatisfiable", "ScheduleAnyway"),
        OBJ("labelSelector", NODE("matchLabels", workload_labels(arena, role))));
}

cJSON *workload_placement(flow_arena *arena, const shoot_settings *settings)
{
    return JSON(arena, NODE("tolerations", settings->tolerations), NODE("nodeSelector", settings->node_selector),
        NODE("imagePullSecrets", settings->image_pull_secrets),
        STR("priorityClassName", settings->priority_class_name));
}

cJSON *workload_template(flow_arena *arena, const shoot *s, const workload_pod *pod)
{
    const shoot_settings *settings = s->settings;
    const flow_buffer *contents = &pod->files->contents;
    bool zonal = text_equal(s->spec->failure_tolerance, "zone");
    return JSON(arena,
        OBJ("metadata",
            OBJ("labels", SPLICE(workload_labels(arena, pod->role)), STR("gardener.cloud/role", "controlplane"),
                STR("networking.gardener.cloud/to-dns", "allowed"), SPLICE(pod->labels)),
            OBJ("annotations",
                STR(ANNOTATION_CHECKSUM, text_sha256(arena, text_or(contents->text, ""), contents->size)),
                SPLICE(pod->annotations))),
        OBJ("spec", BOOL("automountServiceAccountToken", false), BOOL("enableServiceLinks", false),
            NODE("securityContext", pod_security(arena, settings, pod->low_port)),
            NODE("initContainers", pod->init_containers),
            LIST("containers", ELEMENT(main_container(arena, pod)), SPLICE(pod->sidecars)),
            NODE("volumes", pod->files->volumes), SPLICE(workload_placement(arena, settings)),
            WHEN(s->spec->highly_available,
                LIST("topologySpreadConstraints", ELEMENT(spread_over(arena, "kubernetes.io/hostname", pod->role)),
                    WHEN(zonal, ELEMENT(spread_over(arena, "topology.kubernetes.io/zone", pod->role)))))));
}

const char *workload_literal(flow_arena *arena, const char *text)
{
    flow_buffer literal = {.arena = arena};
    for (const char *c = text; *c; c++)
        flow_append(&literal, *c == '$' ? "$$" : c, *c == '$' ? 2 : 1);
    return text_or(literal.text, "");
}

const char *workload_switches(flow_arena *arena, const cJSON *map)
{
    flow_buffer text = {.arena = arena};
    for (const cJSON **member = kube_sorted_members(arena, map); *member; member++)
        flow_appendf(&text, "%s%s=%s", text.size ? "," : "", (*member)->string, json_true(*member) ? "true" : "false");
    return text.text;
}

cJSON *workload_disruption_budget(flow_arena *arena, const shoot *s, const char *name, const char *role)
{
    const cJSON *labels = workload_labels(arena, role);
    return KUBE_OBJECT(arena, KUBE_REF(KUBE_PDB, s->ns, name), LABELS(SPLICE(labels)),
        OBJ("spec", INT("maxUnavailable", 1), OBJ("selector", NODE("matchLabels", labels)),
            WHEN(kubernetes_has(s->seed_version, KUBERNETES_EVICTS_UNHEALTHY_PODS),
                STR("unhealthyPodEvictionPolicy", "AlwaysAllow"))));
}

bool workload_begin_stop(flow_attempt *at, kube_ref workload, flow_error *err)
{
    kube_client *seed = shoot_of(at)->seed;
    const cJSON *found = kube_look(at, seed, workload, err);
    return found &&
           (JSON_INTEGER(json_first(found), "spec", "replicas") == 0 || kube_scale(at, seed, workload, 0, err));
}

bool workload_stop(flow_attempt *at, kube_ref workload, const char *role, flow_error *err)
{
    return workload_begin_stop(at, workload, err) &&
           kube_wait(at, shoot_of(at)->seed, workload_pods(at, role), KUBE_UNTIL(kube_pods_ended), err);
}

pod_builder pod_new(flow_arena *arena, const shoot *s, const char *program)
{
    return (pod_builder){.arena = arena,
        .s = s,
        .command = JSON_ARRAY(arena, TEXT(program)),
        .files = workload_files_new(arena),
        .objects = JSON_ARRAY(arena, NOTHING),
        .labels = JSON(arena, NOTHING),
        .service_account = "default"};
}

void pod_flag(pod_builder *pod, const char *name, const char *value)
{
    flow_arena *arena = pod->arena;
    if (value)
        json_add(arena, pod->command, TEXT(workload_literal(arena, flow_format(arena, "--%s=%s", name, value))));
}

void pod_option(pod_builder *pod, const char *name, const cJSON *value)
{
    if (cJSON_IsArray(value))
        pod_flag(pod, name, list_join(pod->arena, value));
    else if (value)
        pod_flag(pod, name, json_text(value) ? json_text(value) : json_print(pod->arena, value));
}

static void add_hashed(pod_builder *pod, kube_ref ref, const cJSON *data, const char *folder)
{
    const cJSON *object = patches_hashed(pod->arena, pod->s->patches, KUBE_OBJECT(pod->arena, ref, NODE("data", data)));
    json_add(pod->arena, pod->objects, ELEMENT(object));
    workload_mount(&pod->files, ref.name, object, NULL, folder);
}

void pod_config_map(pod_builder *pod, const char *name, const cJSON *data, const char *folder)
{
    add_hashed(pod, KUBE_REF(KUBE_CONFIG_MAP, pod->s->ns, name), data, folder);
}

void pod_secret(pod_builder *pod, const char *name, const cJSON *data, const char *folder)
{
    add_hashed(pod, KUBE_REF(KUBE_SECRET, pod->s->ns, name), kube_secret_data(pod->arena, data), folder);
}

const char *pod_mount_ca(pod_builder *pod, const cJSON *bundles, const char *name, const char *folder)
{
    workload_mount(&pod->files, name, JSON_AT(bundles, name), "ca.crt", folder);
    return flow_format(pod->arena, "%s/ca.crt", folder);
}

void pod_mount_leaf(
    pod_builder *pod, const cJSON *leaf, const char *folder, const char *cert_flag, const char *key_flag)
{
    workload_mount(&pod->files, kube_name(leaf), leaf, NULL, folder);
    pod_flag(pod, cert_flag, flow_format(pod->arena, "%s/tls.crt", folder));
    pod_flag(pod, key_flag, flow_format(pod->arena, "%s/tls.key", folder));
}
