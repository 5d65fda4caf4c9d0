#include "tasks/general/apply.h"

#include "tasks/base/text.h"
#include "tasks/base/yaml.h"
#include "tasks/general/conditions.h"
#include "tasks/general/general.h"
#include "tasks/general/target.h"

static bool check_text(
    const yaml_value *parent, const char *key, const char *path, flow_position owner, flow_error *err)
{
    const yaml_value *value = yaml_member(parent, key);
    if (!value)
        return flow_fail_at(err, owner, "this object has no %s", path);
    return (value->kind == YAML_SCALAR && value->text[0]) ||
           flow_fail_at(err, value->position, "%s must be text", path);
}

static bool check_object(const yaml_value *value, flow_error *err)
{
    if (value->kind != YAML_MAPPING)
        return flow_fail_at(err, value->position, "expected a Kubernetes object");
    const yaml_value *metadata = yaml_member(value, "metadata");
    return check_text(value, "apiVersion", "apiVersion", value->position, err) &&
           check_text(value, "kind", "kind", value->position, err) &&
           check_text(metadata, "name", "metadata.name", value->position, err);
}

static bool check_string_data(const yaml_value *value, const cJSON *object, flow_error *err)
{
    const cJSON *strings = text_equal(JSON_TEXT(object, "kind"), "Secret") ? JSON_AT(object, "stringData") : NULL;
    bool valid = !strings || cJSON_IsObject(strings);
    JSON_EACH (entry, strings)
        valid = valid && json_text(entry);
    return valid || flow_fail_at(err, value->position, "stringData must map keys to text: put numbers in quotes");
}

static bool add_object(flow_arena *arena, cJSON *objects, const yaml_value *value, flow_error *err)
{
    if (!check_object(value, err))
        return false;

    cJSON *object = yaml_to_json(arena, value);
    kube_ref ref = kube_ref_of(object);
    if (!ref.api_version || !ref.kind || !ref.name || (!ref.namespace && JSON_AT(object, "metadata", "namespace")))
        return flow_fail_at(
            err, value->position, "apiVersion, kind, name and namespace are text: put numbers in quotes");

    /* In the output of `kubectl get` it is history, and not meant as a precondition. */
    json_remove(JSON_AT(object, "metadata"), "resourceVersion");
    json_append(arena, objects, NULL, object);
    return check_string_data(value, object, err);
}

/* An array of the objects of a file's documents and Lists. */
static cJSON *read_objects(flow_arena *arena, const flow_source *source, flow_error *err)
{
    const yaml_value *documents = yaml_read(arena, source, err);
    cJSON *objects = JSON_ARRAY(arena, NOTHING);
    YAML_EACH (document, documents) {
        const yaml_value *kind = yaml_member(document, "kind");
        bool is_list = kind && text_equal(kind->text, "List");
        if (!is_list && !add_object(arena, objects, document, err))
            return NULL;
        YAML_EACH (item, is_list ? yaml_member(document, "items") : NULL)
            if (!add_object(arena, objects, item, err))
                return NULL;
    }
    return documents ? objects : NULL;
}

static bool check_file(const flow_source *source, flow_error *err)
{
    flow_arena *arena = flow_arena_new();
    const cJSON *objects = read_objects(arena, source, err);
    bool ok = objects && (json_first(objects) || flow_fail(err, FLOW_INVALID, "%s holds no object", source->name));
    flow_arena_free(arena);
    return ok;
}

static bool is_definition(kube_ref ref)
{
    return text_equal(ref.kind, "CustomResourceDefinition") && text_starts(ref.api_version, "apiextensions.k8s.io/");
}

/* Other objects may live in these, or be of the kinds that they define. */
static bool goes_first(kube_ref ref)
{
    return is_definition(ref) || (text_equal(ref.kind, "Namespace") && text_equal(ref.api_version, "v1"));
}

static bool apply_stage(flow_attempt *at, kube_client *client, const cJSON *objects, bool first, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    cJSON *stage = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (object, objects) {
        kube_ref ref = kube_ref_of(object);
        if (goes_first(ref) != first)
            continue;
        if (!first && !target_place(at, client, &ref, err))
            return false;

        cJSON *placed = json_copy(arena, object);
        json_remove(JSON_AT(placed, "metadata"), "namespace");
        json_add(arena, JSON_AT(placed, "metadata"), STR("namespace", first ? NULL : ref.namespace));
        json_append(arena, stage, NULL, placed);
    }
    return kube_apply(at, client, stage, err);
}

static bool wait_for_definitions(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err)
{
    JSON_EACH (object, objects) {
        kube_ref ref = kube_ref_of(object);
        ref.namespace = NULL;
        if (is_definition(ref) &&
            !kube_wait(at, client, ref, KUBE_UNTIL(condition_pending, .user = "Established"), err))
            return false;
    }
    return true;
}

bool general_apply_source(flow_attempt *at, kube_client *client, const flow_source *manifests, flow_error *err)
{
    const cJSON *objects = read_objects(flow_arena_of(at), manifests, err);
    return objects && apply_stage(at, client, objects, true, err) && wait_for_definitions(at, client, objects, err) &&
           apply_stage(at, client, objects, false, err);
}

static bool apply(flow_attempt *at, flow_error *err)
{
    kube_client *client = target_client(at, err);
    return client && general_apply_source(at, client, flow_param_file(at, "file"), err);
}

static const flow_param params[] = {
    {.name = "file",
        .help = "Manifests in YAML or JSON, relative to the graph file.",
        .type = FLOW_PARAM_FILE,
        .required = true,
        .check = check_file},
    TARGET_PARAM,
    {0},
};

const flow_function general_apply = {
    .name = "Apply",
    .help = "Applies a file's objects to the shoot or the seed, where they differ. It deletes nothing.",
    .run = apply,
    .params = params,
    .tags = TASK_NEEDS_SEED | TASK_PLANNABLE,
};
