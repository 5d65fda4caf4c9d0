#include "tasks/kube/object/object.h"

#include "tasks/base/labels.h"
#include "tasks/base/list.h"
#include "tasks/base/text.h"

#include <stdlib.h>
#include <string.h>

kube_ref kube_fresh(kube_ref ref)
{
    ref.fresh = true;
    return ref;
}

cJSON *kube_as_array(flow_arena *arena, const cJSON *objects)
{
    if (cJSON_IsArray(objects))
        return (cJSON *)objects;
    cJSON *array = JSON_ARRAY(arena, NOTHING);
    if (objects)
        json_borrow(arena, array, objects);
    return array;
}

void kube_merge(flow_arena *arena, cJSON *target, const cJSON *patch)
{
    JSON_EACH (member, patch) {
        if (cJSON_IsNull(member)) {
            json_remove(target, member->string);
        } else if (cJSON_IsObject(member)) {
            if (!cJSON_IsObject(JSON_AT(target, member->string)))
                json_add(arena, target, OBJ(member->string, NOTHING));
            kube_merge(arena, JSON_AT(target, member->string), member);
        } else {
            json_add(arena, target, NODE(member->string, member));
        }
    }
}

cJSON *kube_object(flow_arena *arena, kube_ref ref, const json_field *fields)
{
    cJSON *object = JSON(arena, STR("apiVersion", ref.api_version), STR("kind", ref.kind),
        OBJ("metadata", STR("name", ref.name), STR("namespace", ref.namespace)));
    for (const json_field *field = fields; field->kind != JSON_END; field++)
        if (text_equal(field->key, "metadata"))
            kube_merge(arena, object, JSON(arena, *field));
        else
            json_add(arena, object, *field);
    return object;
}

cJSON *kube_event(flow_arena *arena, kube_ref subject, kube_event_values event)
{
    return KUBE_OBJECT(arena, KUBE_REF(KUBE_EVENT, text_or(subject.namespace, "default"), event.name),
        OBJ("involvedObject", STR("apiVersion", subject.api_version), STR("kind", subject.kind),
            STR("namespace", subject.namespace), STR("name", subject.name)),
        STR("type", event.type), STR("reason", event.reason), STR("message", event.message),
        OBJ("source", STR("component", "flowrun")), STR("firstTimestamp", event.time), STR("lastTimestamp", event.time),
        INT("count", 1));
}

kube_ref kube_ref_of(const cJSON *object)
{
    return (kube_ref){.api_version = JSON_TEXT(object, "apiVersion"),
        .kind = JSON_TEXT(object, "kind"),
        .namespace = JSON_TEXT(object, "metadata", "namespace"),
        .name = kube_name(object)};
}

const char *kube_group(flow_arena *arena, kube_ref ref)
{
    const char *slash = strchr(text_or(ref.api_version, ""), '/');
    return slash ? flow_copy(arena, ref.api_version, (size_t)(slash - ref.api_version)) : "";
}

const char *kube_identity(flow_arena *arena, kube_ref ref)
{
    return flow_format(arena, "%s/%s/%s/%s", text_or(ref.name, ""), text_or(ref.namespace, ""), text_or(ref.kind, ""),
        kube_group(arena, ref));
}

text_index *kube_index(flow_arena *arena, const cJSON *objects)
{
    text_index *index = index_new(arena);
    JSON_EACH (object, objects)
        index_set(index, kube_identity(arena, kube_ref_of(object)), object);
    return index;
}

cJSON *kube_copy_metadata(flow_arena *arena, const cJSON *object)
{
    cJSON *copy = JSON(arena, NOTHING);
    JSON_EACH (member, object) {
        if (text_equal(member->string, "metadata"))
            json_add(arena, copy, NODE("metadata", member));
        else
            json_borrow(arena, copy, member);
    }
    return copy;
}

bool kube_is(const cJSON *object, const char *api_version, const char *kind)
{
    return text_equal(JSON_TEXT(object, "kind"), kind) && text_equal(JSON_TEXT(object, "apiVersion"), api_version);
}

bool kube_is_workload(const cJSON *object)
{
    return kube_is(object, KUBE_DEPLOYMENT) || kube_is(object, KUBE_STATEFUL_SET) || kube_is(object, KUBE_DAEMON_SET);
}

/* The group of a custom resource has a dot. Some end in k8s.io, so Kubernetes' own with a dot are listed. */
bool kube_is_custom(const cJSON *object)
{
    const char *api_version = text_or(JSON_TEXT(object, "apiVersion"), "");
    const char *const *own = TEXTS("admissionregistration.k8s.io/", "apiextensions.k8s.io/", "apiregistration.k8s.io/",
        "certificates.k8s.io/", "coordination.k8s.io/", "discovery.k8s.io/", "events.k8s.io/",
        "flowcontrol.apiserver.k8s.io/", "networking.k8s.io/", "node.k8s.io/", "rbac.authorization.k8s.io/",
        "resource.k8s.io/", "scheduling.k8s.io/", "storage.k8s.io/");
    while (*own && !text_starts(api_version, *own))
        own++;
    return !*own && strchr(api_version, '.');
}

const char *kube_managed_by(const cJSON *object)
{
    return text_or(kube_label(object, KUBE_MANAGED_LABEL), KUBE_MANAGER);
}

const char *kube_describe(flow_arena *arena, kube_ref ref)
{
    flow_buffer text = {.arena = arena};
    flow_appendf(&text, "%s", text_or(ref.kind, "object"));
    if (ref.name)
        flow_appendf(&text, " %s%s%s", text_or(ref.namespace, ""), ref.namespace ? "/" : "", ref.name);
    else
        flow_appendf(&text, " objects%s%s", ref.namespace ? " in " : "", text_or(ref.namespace, ""));
    if (!ref.name && ref.selector)
        flow_appendf(&text, " with %s", ref.selector);
    return text.text;
}

const char *kube_name(const cJSON *object)
{
    return JSON_TEXT(object, "metadata", "name");
}

const char *kube_label(const cJSON *object, const char *key)
{
    return JSON_TEXT(object, "metadata", "labels", key);
}

const char *kube_annotation(const cJSON *object, const char *key)
{
    return JSON_TEXT(object, "metadata", "annotations", key);
}

bool kube_is_default_class(const cJSON *storage_class)
{
    return text_equal(kube_annotation(storage_class, "storageclass.kubernetes.io/is-default-class"), "true");
}

const cJSON *kube_condition(const cJSON *object, const char *type)
{
    return json_find(JSON_AT(object, "status", "conditions"), "type", type);
}

bool kube_is_available(const cJSON *deployment)
{
    return JSON_INTEGER(deployment, "status", "availableReplicas") > 0;
}

bool kube_pod_has_ended(const cJSON *pod)
{
    return text_among(JSON_TEXT(pod, "status", "phase"), TEXTS("Succeeded", "Failed"));
}

bool kube_pod_is_ready(const cJSON *pod)
{
    return text_equal(JSON_TEXT(kube_condition(pod, "Ready"), "status"), "True") &&
           !JSON_AT(pod, "metadata", "deletionTimestamp");
}

cJSON *kube_named(const cJSON *objects, const char *name)
{
    JSON_EACH (object, objects)
        if (text_equal(kube_name(object), name))
            return object;
    return NULL;
}

cJSON *kube_secret_data(flow_arena *arena, const cJSON *plain)
{
    cJSON *data = JSON(arena, NOTHING);
    JSON_EACH (entry, plain) {
        const char *text = text_or(json_text(entry), "");
        json_add(arena, data, STR(entry->string, text_base64(arena, text, strlen(text))));
    }
    return data;
}

const char *kube_secret_text(flow_arena *arena, const cJSON *secret, const char *key)
{
    const char *encoded = JSON_TEXT(secret, "data", key);
    return encoded ? text_unbase64(arena, encoded, NULL) : NULL;
}

static int by_key(const void *a, const void *b)
{
    return strcmp((*(const cJSON *const *)a)->string, (*(const cJSON *const *)b)->string);
}

const cJSON **kube_sorted_members(flow_arena *arena, const cJSON *map)
{
    const cJSON **members = FLOW_NEW(arena, const cJSON *, json_count(map) + 1);
    size_t count = 0;
    JSON_EACH (member, map)
        members[count++] = member;
    qsort(members, count, sizeof(const cJSON *), by_key);
    return members;
}

static const char *value_hash(flow_arena *arena, const char *text, bool encoded)
{
    size_t size = strlen(text);
    const char *decoded = encoded ? text_unbase64(arena, text, &size) : NULL;
    return decoded ? text_sha256(arena, decoded, size) : text_sha256(arena, text, strlen(text));
}

/* The hash of the values' hashes, in the order of their keys. */
static const char *data_hash(flow_arena *arena, const cJSON *object)
{
    bool encoded = text_equal(JSON_TEXT(object, "kind"), "Secret");
    flow_buffer hashes = {.arena = arena};
    for (const cJSON **entry = kube_sorted_members(arena, JSON_AT(object, "data")); *entry; entry++)
        flow_appendf(&hashes, "%s", value_hash(arena, text_or(json_text(*entry), ""), encoded));
    return text_sha256(arena, text_or(hashes.text, ""), hashes.size);
}

cJSON *kube_hashed(flow_arena *arena, cJSON *object)
{
    const char *name = flow_format(arena, "%s-%.8s", kube_name(object), data_hash(arena, object));
    kube_merge(arena, object,
        JSON(arena, BOOL("immutable", true),
            OBJ("metadata", STR("name", name), OBJ("labels", STR(KUBE_COLLECTABLE_LABEL, "true")))));
    return object;
}

cJSON *kube_references(flow_arena *arena, const cJSON *objects)
{
    cJSON *annotations = JSON(arena, NOTHING);
    JSON_EACH (object, objects) {
        if (!text_equal(kube_label(object, KUBE_COLLECTABLE_LABEL), "true"))
            continue;
        const char *name = kube_name(object);
        const char *key = flow_format(arena, "reference.resources.gardener.cloud/%s-%.8s",
            text_equal(JSON_TEXT(object, "kind"), "Secret") ? "secret" : "configmap",
            text_sha256(arena, name, strlen(name)));
        json_add(arena, annotations, STR(key, name));
    }
    return annotations;
}

bool kube_selects(const char *selector, const cJSON *object)
{
    return !selector || label_selector_matches(selector, JSON_AT(object, "metadata", "labels"));
}

bool kube_names(kube_ref ref, const cJSON *object)
{
    if (ref.name ? !text_equal(ref.name, kube_name(object)) : !kube_selects(ref.selector, object))
        return false;
    const char *namespace = ref.namespace ? JSON_TEXT(object, "metadata", "namespace") : NULL;
    return !namespace || text_equal(ref.namespace, namespace);
}

static const char *requirement(flow_arena *arena, const cJSON *expression)
{
    const char *key = text_or(JSON_TEXT(expression, "key"), ""), *relation = JSON_TEXT(expression, "operator");
    const char *values = list_join(arena, JSON_AT(expression, "values"));
    if (values)
        return flow_format(arena, "%s %s (%s)", key, text_equal(relation, "In") ? "in" : "notin", values);
    return flow_format(arena, "%s%s", text_equal(relation, "Exists") ? "" : "!", key);
}

kube_ref kube_pods_of(flow_arena *arena, const cJSON *workload)
{
    cJSON *terms = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (label, JSON_AT(workload, "spec", "selector", "matchLabels"))
        json_add(arena, terms, TEXT(flow_format(arena, "%s=%s", label->string, text_or(json_text(label), ""))));
    JSON_EACH (expression, JSON_AT(workload, "spec", "selector", "matchExpressions"))
        json_add(arena, terms, TEXT(requirement(arena, expression)));
    return KUBE_ALL(KUBE_POD, kube_ref_of(workload).namespace, list_join(arena, terms));
}
