/* Kubernetes objects as JSON. Pure functions; results belong to the arena. */
#ifndef TASKS_KUBE_OBJECT_OBJECT_H
#define TASKS_KUBE_OBJECT_OBJECT_H

#include "tasks/base/index.h"
#include "tasks/base/json.h"

/* kube_apply and kube_create put this label on whatever they write, unless a user's object brings its own. */
#define KUBE_MANAGED_LABEL "app.kubernetes.io/managed-by"
#define KUBE_MANAGER "flowrun" /* also the name of our field manager */
#define KUBE_MANAGED KUBE_MANAGED_LABEL "=" KUBE_MANAGER

/* Names one object or, without a name, those of a kind that match a label selector. */
typedef struct {
    const char *api_version, *kind;
    const char *namespace; /* NULL: cluster-scoped, or every namespace */
    const char *name;
    const char *selector; /* "a=b,c=d,e" */
    bool fresh;           /* a read asks the cluster, never the client's cache */
    bool listed;          /* ask for the name through a list, as a Job has the right to list more kinds than to get */
    bool shortcut;        /* a list in place of narrower reads, which fails once a page is more than a portion */
} kube_ref;

/* Kinds, for use as the first two members of a kube_ref or arguments of kube_object. */
#define KUBE_NAMESPACE "v1", "Namespace"
#define KUBE_NODE "v1", "Node"
#define KUBE_POD "v1", "Pod"
#define KUBE_SECRET "v1", "Secret"
#define KUBE_CONFIG_MAP "v1", "ConfigMap"
#define KUBE_SERVICE "v1", "Service"
#define KUBE_SERVICE_ACCOUNT "v1", "ServiceAccount"
#define KUBE_VOLUME "v1", "PersistentVolume"
#define KUBE_VOLUME_CLAIM "v1", "PersistentVolumeClaim"
#define KUBE_ENDPOINTS "v1", "Endpoints"
#define KUBE_EVENT "v1", "Event"
#define KUBE_ENDPOINT_SLICE "discovery.k8s.io/v1", "EndpointSlice"
#define KUBE_LEASE "coordination.k8s.io/v1", "Lease"
#define KUBE_STORAGE_CLASS "storage.k8s.io/v1", "StorageClass"
#define KUBE_JOB "batch/v1", "Job"
#define KUBE_CRON_JOB "batch/v1", "CronJob"
#define KUBE_DEPLOYMENT "apps/v1", "Deployment"
#define KUBE_STATEFUL_SET "apps/v1", "StatefulSet"
#define KUBE_DAEMON_SET "apps/v1", "DaemonSet"
#define KUBE_HPA "autoscaling/v2", "HorizontalPodAutoscaler"
#define KUBE_PDB "policy/v1", "PodDisruptionBudget"
#define KUBE_NETWORK_POLICY "networking.k8s.io/v1", "NetworkPolicy"
#define KUBE_ROLE "rbac.authorization.k8s.io/v1", "Role"
#define KUBE_ROLE_BINDING "rbac.authorization.k8s.io/v1", "RoleBinding"
#define KUBE_CLUSTER_ROLE "rbac.authorization.k8s.io/v1", "ClusterRole"
#define KUBE_CLUSTER_ROLE_BINDING "rbac.authorization.k8s.io/v1", "ClusterRoleBinding"
#define KUBE_CSR "certificates.k8s.io/v1", "CertificateSigningRequest"
#define KUBE_CRD "apiextensions.k8s.io/v1", "CustomResourceDefinition"
#define KUBE_VPA "autoscaling.k8s.io/v1", "VerticalPodAutoscaler"
#define KUBE_HVPA "autoscaling.k8s.io/v1alpha1", "Hvpa"
#define KUBE_MANAGED_RESOURCE "resources.gardener.cloud/v1alpha1", "ManagedResource"

/* KUBE_REF(KUBE_SECRET, ns, "ca") and KUBE_ALL(KUBE_POD, ns, "role=apiserver"). */
#define KUBE_REF(kind, namespace_, name_) ((kube_ref){kind, .namespace = (namespace_), .name = (name_)})
#define KUBE_ALL(kind, namespace_, selector_) ((kube_ref){kind, .namespace = (namespace_), .selector = (selector_)})

/* The same ref, for a read that a destructive step rests on: kube_list(at, seed, kube_fresh(ref), err). */
kube_ref kube_fresh(kube_ref ref);

/* The one way to build an object: KUBE_OBJECT(arena, ref, OBJ("spec", ...)). LABELS and ANNOTATIONS among the fields go
 * into its metadata, as does any OBJ("metadata", ...). */
#define KUBE_OBJECT(arena, ref, ...) kube_object(arena, ref, JSON_FIELDS(__VA_ARGS__))
#define LABELS(...) OBJ("metadata", OBJ("labels", __VA_ARGS__))
#define ANNOTATIONS(...) OBJ("metadata", OBJ("annotations", __VA_ARGS__))
cJSON *kube_object(flow_arena *arena, kube_ref ref, const json_field *fields);

/* An Event of flowrun's about the object `subject`. `time` is in RFC 3339. */
typedef struct {
    const char *name, *type, *reason, *message, *time;
} kube_event_values;
cJSON *kube_event(flow_arena *arena, kube_ref subject, kube_event_values event);

/* Lays a JSON merge patch over an object that this arena owns: maps merge, null removes, the rest replaces. */
void kube_merge(flow_arena *arena, cJSON *target, const cJSON *patch);

/* Borrows from the object. */
kube_ref kube_ref_of(const cJSON *object);
/* "apps", or "" for the core group. */
const char *kube_group(flow_arena *arena, kube_ref ref);
/* A key that is the same for one object in all the versions of its API. */
const char *kube_identity(flow_arena *arena, kube_ref ref);
/* An array's objects by their kube_identity. */
text_index *kube_index(flow_arena *arena, const cJSON *objects);
/* A copy whose metadata may be changed. It borrows the rest. */
cJSON *kube_copy_metadata(flow_arena *arena, const cJSON *object);

/* kube_is(object, KUBE_SECRET) */
bool kube_is(const cJSON *object, const char *api_version, const char *kind);
/* A Deployment, a StatefulSet or a DaemonSet. */
bool kube_is_workload(const cJSON *object);
/* Whether its API group is none of Kubernetes' own. */
bool kube_is_custom(const cJSON *object);
/* The value of its managed-by label once flowrun has applied it. */
const char *kube_managed_by(const cJSON *object);

/* "Deployment shop/web" */
const char *kube_describe(flow_arena *arena, kube_ref ref);
const char *kube_name(const cJSON *object);
const char *kube_label(const cJSON *object, const char *key);
const char *kube_annotation(const cJSON *object, const char *key);
/* Whether a StorageClass is the cluster's default. */
bool kube_is_default_class(const cJSON *storage_class);
/* The entry of status.conditions, or NULL. */
const cJSON *kube_condition(const cJSON *object, const char *type);
/* Whether a pod, which may be NULL, is ready and not being deleted. */
bool kube_pod_is_ready(const cJSON *pod);
bool kube_pod_has_ended(const cJSON *pod);
/* Whether any of its pods is; false for NULL. */
bool kube_is_available(const cJSON *deployment);
/* The item of an array of objects, or NULL. */
cJSON *kube_named(const cJSON *objects, const char *name);
/* An array as it is, an object as an array of one, and NULL as an empty one. */
cJSON *kube_as_array(flow_arena *arena, const cJSON *objects);
/* A map's members in the order of their keys; NULL-ended. */
const cJSON **kube_sorted_members(flow_arena *arena, const cJSON *map);

/* An object of plain strings, encoded for a Secret's `data`. */
cJSON *kube_secret_data(flow_arena *arena, const cJSON *plain);
/* A decoded value; NULL if the Secret or the key is missing. */
const char *kube_secret_text(flow_arena *arena, const cJSON *secret, const char *key);

/* Makes a Secret or ConfigMap immutable and collectable, and adds Gardener's hash of its data to its name. Returns it.
 */
#define KUBE_COLLECTABLE_LABEL "resources.gardener.cloud/garbage-collectable-reference"
cJSON *kube_hashed(flow_arena *arena, cJSON *object);
/* Gardener's reference annotations for those of an array of objects that are collectable. */
cJSON *kube_references(flow_arena *arena, const cJSON *objects);

/* Whether a label selector matches. NULL matches all. */
bool kube_selects(const char *selector, const cJSON *object);
/* Whether an object of the ref's kind is among those that the ref names. */
bool kube_names(kube_ref ref, const cJSON *object);

/* The pods that a Deployment, StatefulSet or DaemonSet selects. The ref borrows from the workload and the arena. */
kube_ref kube_pods_of(flow_arena *arena, const cJSON *workload);

#endif
