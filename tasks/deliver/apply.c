#include "tasks/deliver/apply.h"

#include "tasks/base/text.h"
#include "tasks/deliver/conditions.h"
#include "tasks/deliver/job_marker.h"

apply_stage stage_of(const cJSON *object)
{
    const char *kind = JSON_TEXT(object, "kind");
    if (kube_is_custom(object))
        return STAGE_CUSTOM;
    if (text_among(kind, TEXTS("Namespace", "CustomResourceDefinition")))
        return STAGE_DEFINITIONS;
    if (text_among(kind, TEXTS("ServiceAccount", "Role", "ClusterRole", "PriorityClass", "RuntimeClass", "StorageClass",
                             "IngressClass", "ResourceQuota", "LimitRange", "PersistentVolume")))
        return STAGE_ACCOUNTS;
    if (is_job_marker(object))
        return STAGE_JOB_MARKERS;
    if (text_among(kind, TEXTS("RoleBinding", "ClusterRoleBinding", "Secret", "ConfigMap", "PersistentVolumeClaim",
                             "Service", "NetworkPolicy")))
        return STAGE_CONFIGURATION;
    if (text_equal(kind, "Job"))
        return STAGE_JOBS;
    bool admits = text_starts(JSON_TEXT(object, "apiVersion"), "admissionregistration.k8s.io/");
    return admits ? STAGE_WEBHOOKS : STAGE_WORKLOADS;
}

/* An API server lists a new kind a moment after its definition is established. */
#define DISCOVERY_PAUSE (50 * FLOW_MILLISECOND)
enum { DISCOVERY_TRIES = 40 };

/* What is known of a kind. One that the cluster does not serve counts as namespaced, as most are. */
typedef struct {
    bool namespaced;
    bool defined_here; /* by one of the objects */
    bool served;       /* or defined here */
} kind_facts;

typedef struct {
    flow_attempt *at;
    kube_client *client;
    text_index *kinds; /* kind_facts by "GROUP/KIND" */
} kind_catalog;

static kind_catalog catalog_new(flow_attempt *at, kube_client *client, const cJSON *objects)
{
    flow_arena *arena = flow_arena_of(at);
    kind_catalog catalog = {at, client, index_new(arena)};
    JSON_EACH (object, objects) {
        const cJSON *spec = JSON_AT(object, "spec");
        const char *group = JSON_TEXT(spec, "group"), *kind = JSON_TEXT(spec, "names", "kind");
        if (!kube_is(object, KUBE_CRD) || !group || !kind)
            continue;
        kind_facts *facts = FLOW_NEW(arena, kind_facts, 1);
        *facts = (kind_facts){!text_equal(JSON_TEXT(spec, "scope"), "Cluster"), .defined_here = true, .served = true};
        index_set(catalog.kinds, flow_format(arena, "%s/%s", group, kind), facts);
    }
    return catalog;
}

static const kind_facts *look_up_kind(const kind_catalog *catalog, kube_ref ref, flow_error *err)
{
    flow_arena *arena = flow_arena_of(catalog->at);
    const char *key = flow_format(arena, "%s/%s", kube_group(arena, ref), ref.kind);
    kind_facts *facts = index_get(catalog->kinds, key);
    if (facts)
        return facts;

    facts = FLOW_NEW(arena, kind_facts, 1);
    if (!kube_serves(catalog->at, catalog->client, ref, &facts->served, &facts->namespaced, err))
        return NULL;
    index_set(catalog->kinds, key, facts);
    return facts;
}

cJSON *deliver_resolve(
    flow_attempt *at, kube_client *client, const cJSON *objects, const char *namespace, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    kind_catalog catalog = catalog_new(at, client, objects);
    text_index *seen = index_new(arena);
    cJSON *resolved = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (object, objects) {
        const kind_facts *facts = look_up_kind(&catalog, kube_ref_of(object), err);
        if (!facts)
            return NULL;
        cJSON *placed = kube_copy_metadata(arena, object), *metadata = JSON_AT(placed, "metadata");
        if (!facts->namespaced)
            json_remove(metadata, "namespace");
        else if (!JSON_AT(metadata, "namespace"))
            json_add(arena, metadata, STR("namespace", namespace));

        const char *identity = kube_identity(arena, kube_ref_of(placed));
        cJSON *earlier = index_get(seen, identity);
        if (earlier && !json_equal(earlier, placed))
            flow_note(
                at, "%s is given twice, and only the later one counts", kube_describe(arena, kube_ref_of(placed)));
        cJSON_DetachItemViaPointer(resolved, earlier);
        json_append(arena, resolved, NULL, placed);
        index_set(seen, identity, placed);
    }
    return resolved;
}

void deliver_add_job_markers(flow_arena *arena, cJSON *objects)
{
    JSON_EACH (object, objects)
        if (job_needs_marker(object))
            json_append(arena, objects, NULL, job_marker(arena, object));
}

typedef struct {
    flow_arena *arena;
    flow_attempt *at;
    const kube_client *client;
    kube_apply_options options;
    text_index *settled; /* by identity: the objects that need neither a write nor a wait */
} comparison;

static void compare(void *user, const cJSON *object, const cJSON *live)
{
    const comparison *c = user;
    bool pending = kube_is(object, KUBE_CRD) && condition_judge(c->arena, live, "Established").pending;
    if (!pending && kube_is_applied(kube_amended(c->at, c->client, object, c->options), live, c->options))
        index_set(c->settled, kube_identity(c->arena, kube_ref_of(object)), object);
}

/* A Job that has a marker is judged by that alone. */
static bool is_settled(const comparison *c, const cJSON *object)
{
    kube_ref ref = kube_ref_of(object);
    return index_get(
        c->settled, kube_identity(c->arena, job_needs_marker(object) ? job_marker_ref(c->arena, ref) : ref));
}

static bool wait_until_served(flow_attempt *at, kube_client *client, const cJSON *definition, flow_error *err)
{
    if (!condition_wait(at, client, kube_ref_of(definition), "Established", err))
        return false;

    const cJSON *spec = JSON_AT(definition, "spec");
    JSON_EACH (offer, JSON_AT(spec, "versions")) {
        const char *api_version = flow_format(
            flow_arena_of(at), "%s/%s", text_or(JSON_TEXT(spec, "group"), ""), text_or(JSON_TEXT(offer, "name"), ""));
        kube_ref ref = {api_version, .kind = JSON_TEXT(spec, "names", "kind")};
        flow_error unknown;
        bool namespaced = false;
        for (int i = 0; i < DISCOVERY_TRIES && JSON_TRUE(offer, "served"); i++) {
            if (kube_namespaced(at, client, ref, &namespaced, &unknown))
                break;
            if (!flow_sleep(at, DISCOVERY_PAUSE, err))
                return flow_wrap(err, "%s", unknown.message);
        }
    }
    return true;
}

bool deliver_apply(
    flow_attempt *at, kube_client *client, const cJSON *objects, kube_apply_options options, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    comparison found = {arena, at, client, options, index_new(arena)};
    if (!kube_visit_live(at, client, objects, compare, &found, err))
        return false;

    kind_catalog catalog = catalog_new(at, client, objects);
    cJSON *stages[STAGE_COUNT];
    for (size_t stage = 0; stage < STAGE_COUNT; stage++)
        stages[stage] = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (object, objects) {
        if (is_settled(&found, object))
            continue;
        const kind_facts *facts = look_up_kind(&catalog, kube_ref_of(object), err);
        if (!facts)
            return false;
        apply_stage stage = facts->defined_here ? STAGE_CUSTOM : stage_of(object);
        json_borrow(arena, stages[facts->served ? stage : STAGE_UNSERVED], object);
    }

    for (size_t stage = 0; stage < STAGE_COUNT; stage++) {
        if (!kube_apply_with(at, client, stages[stage], options, err))
            return false;
        JSON_EACH (object, stages[stage]) {
            if (!kube_is(object, KUBE_CRD))
                continue;
            flow_arena *scratch = flow_arena_new(); /* a wait reads the whole definition */
            bool served = wait_until_served(flow_attempt_within(at, scratch, FLOW_NEVER), client, object, err);
            flow_arena_free(scratch);
            if (!served)
                return false;
        }
    }
    return true;
}
