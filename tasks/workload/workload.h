/* What the control plane's workloads have in common. Results belong to the arena or the attempt. */
#ifndef TASKS_WORKLOAD_WORKLOAD_H
#define TASKS_WORKLOAD_WORKLOAD_H

#include "tasks/input/images.h"
#include "tasks/shoot/shoot.h"

/* A component's pods have the labels app=kubernetes and role=ROLE. */
#define ROLE_ETCD "etcd"
#define ROLE_API_SERVER "apiserver"
#define ROLE_CONTROLLER_MANAGER "controller-manager"
#define ROLE_SCHEDULER "scheduler"
cJSON *workload_labels(flow_arena *arena, const char *role);
const char *workload_selector(flow_arena *arena, const char *role);
kube_ref workload_pods(flow_attempt *at, const char *role);
kube_ref workload_etcd_claims(flow_attempt *at);

/* The user and group that pods run as, as in distroless images. */
#define NON_ROOT_ID 65532

int workload_etcd_members(const shoot_spec *spec);

/* The image of a program that runs in the seed and serves this shoot. */
const char *workload_image(flow_attempt *at, const default_image *image, flow_error *err);

/* Items of a container's volumeMounts, and of a pod's volumes. */
#define MOUNT(volume, path) ITEM(STR("name", volume), STR("mountPath", path))
#define HOST_PATH(volume, path, type) ITEM(STR("name", volume), OBJ("hostPath", STR("path", path), STR("type", type)))

/* On a pod template: the hash of all that it mounts. */
#define ANNOTATION_CHECKSUM "checksum/mounts"

/* A pod's volumes and its main container's mounts, collected together. Start with workload_files_new. */
typedef struct {
    flow_arena *arena;
    cJSON *volumes, *mounts;
    flow_buffer contents; /* of everything mounted, so that a change rolls the pods */
} workload_files;

workload_files workload_files_new(flow_arena *arena);
/* Mounts a Secret or ConfigMap at `folder`; with a `key`, only that one. */
void workload_mount(
    workload_files *files, const char *volume, const cJSON *object, const char *key, const char *folder);
/* Mounts the certificates to trust for a CA as FOLDER/ca.crt. */
bool workload_mount_ca(flow_attempt *at, workload_files *files, const char *ca, const char *folder, flow_error *err);
void workload_mount_scratch(workload_files *files, const char *volume, const char *folder);

typedef struct {
    const char *path;
    int port;
    bool https;
    const char *token; /* or NULL */
} workload_probe;

typedef struct {
    const char *role;
    const char *name, *image; /* of the main container */
    const cJSON *command;     /* an array; the kubelet expands "$(NAME)" in it, so add a user's text with pod_flag */
    const cJSON *env, *ports; /* arrays, or NULL */
    const cJSON *requests;
    workload_probe live, ready;
    const workload_files *files;
    const cJSON *labels, *annotations;       /* further ones, or NULL */
    const cJSON *sidecars, *init_containers; /* arrays, or NULL */
    bool low_port;                           /* it listens below 1024 */
} workload_pod;

/* The members of a pod's spec by which the settings let it start in this seed: its Nodes, priority and pull secrets. */
cJSON *workload_placement(flow_arena *arena, const shoot_settings *settings);

/* A pod template that meets the `restricted` security level, mounts no seed token, and follows the settings. */
cJSON *workload_template(flow_arena *arena, const shoot *s, const workload_pod *pod);

/* Text that the kubelet will pass on as it is. */
const char *workload_literal(flow_arena *arena, const char *text);

/* "a=true,b=false", sorted by key, for --feature-gates and the like; NULL for an empty or NULL map. */
const char *workload_switches(flow_arena *arena, const cJSON *map);

/* A PodDisruptionBudget that lets one pod of the role go at a time. */
cJSON *workload_disruption_budget(flow_arena *arena, const shoot *s, const char *name, const char *role);

/* Scales a workload, if it exists, to zero. */
bool workload_begin_stop(flow_attempt *at, kube_ref workload, flow_error *err);
/* The same, and waits until its pods have ended. */
bool workload_stop(flow_attempt *at, kube_ref workload, const char *role, flow_error *err);

typedef struct {
    flow_arena *arena;
    const shoot *s;
    cJSON *command;
    workload_files files;
    cJSON *objects; /* an array of what must exist before the pod does */
    cJSON *labels, *sidecars, *init_containers, *host_aliases;
    const char *service_account; /* always named: if left out, the server brings the last one back from an old alias */
} pod_builder;

/* `program` is the path that the command starts with. */
pod_builder pod_new(flow_arena *arena, const shoot *s, const char *program);

/* Adds --NAME=VALUE, unless the value is NULL. */
void pod_flag(pod_builder *pod, const char *name, const char *value);
/* The same for a JSON string, number or boolean, or an array of strings, which becomes a comma list unless empty. */
void pod_option(pod_builder *pod, const char *name, const cJSON *value);

/* Each adds an object that is named after its data, which is given as plain text, and mounts it at `folder`. */
void pod_config_map(pod_builder *pod, const char *name, const cJSON *data, const char *folder);
void pod_secret(pod_builder *pod, const char *name, const cJSON *data, const char *folder);

/* Mounts a CA's bundle as FOLDER/ca.crt, and returns that path. `bundles` maps CAs' names to shoot_ca_bundle's Secrets.
 */
const char *pod_mount_ca(pod_builder *pod, const cJSON *bundles, const char *name, const char *folder);
/* Mounts a leaf at `folder`, and names its files in the two flags. */
void pod_mount_leaf(
    pod_builder *pod, const cJSON *leaf, const char *folder, const char *cert_flag, const char *key_flag);

#endif
