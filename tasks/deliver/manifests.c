#include "tasks/deliver/manifests.h"

#include "tasks/base/index.h"
#include "tasks/base/schema.h"
#include "tasks/base/text.h"
#include "tasks/base/yaml.h"
#include "tasks/kube/object/intent.h"
#include "tasks/kube/object/marks.h"

#define KUSTOMIZE_GROUP "kustomize.config.k8s.io/"
#define BUILD_IT_FIRST "this is input for kustomize; build it first, and use what `kustomize build` prints"

const char *const manifest_suffixes[] = {".yaml", ".yml", ".json", NULL};

typedef struct {
    flow_arena *arena;
    cJSON *objects;
    bool outlines;
    const placeholders *known; /* NULL if the present file needs no filling */
    size_t added;              /* to that file, by its placeholders */
} reading;

static bool check_text(
    const yaml_value *parent, const char *key, const char *path, flow_position owner, flow_error *err)
{
    const yaml_value *value = yaml_member(parent, key);
    if (!value)
        return flow_fail_at(err, owner, "this object has no %s", path);
    return (value->kind == YAML_SCALAR && value->text[0]) ||
           flow_fail_at(err, value->position, "%s must be text", path);
}

static bool check_text_map(flow_arena *arena, const yaml_value *map, flow_error *err)
{
    if (map && map->kind != YAML_MAPPING)
        return flow_fail_at(err, map->position, "%s must map keys to text", map->key);
    YAML_EACH (entry, map)
        if (!yaml_is_null(entry) && !json_text(yaml_to_json(arena, entry)))
            return flow_fail_at(
                err, entry->position, "%s must map keys to text: put numbers, true and false in quotes", map->key);
    return true;
}

/* What identifies an item of one of the lists in a pod or a Service that are merged by key; otherwise NULL. */
static const char *item_key(flow_arena *arena, const yaml_value *list, const yaml_value *item)
{
    if (text_among(list->key, TEXTS("env", "containers", "initContainers", "volumes", "imagePullSecrets")))
        return yaml_text(item, "name");
    if (text_equal(list->key, "volumeMounts"))
        return yaml_text(item, "mountPath");
    if (text_equal(list->key, "hostAliases"))
        return yaml_text(item, "ip");
    const char *port = text_or(yaml_text(item, "containerPort"), yaml_text(item, "port"));
    if (text_equal(list->key, "ports") && port)
        return flow_format(arena, "%s/%s", port, text_or(yaml_text(item, "protocol"), "TCP"));
    return NULL;
}

static bool check_repeated_items(flow_arena *arena, const yaml_value *value, flow_error *err)
{
    text_index *seen = value->kind == YAML_SEQUENCE ? index_new(arena) : NULL;
    YAML_EACH (item, value) {
        const char *key = seen ? item_key(arena, value, item) : NULL;
        const yaml_value *earlier = key ? index_get(seen, key) : NULL;
        if (earlier)
            return flow_fail_at(err, item->position,
                "%s has a duplicate entry for \"%.100s\", first on line %u; server-side apply takes only one",
                value->key, key, earlier->position.line);
        if (key)
            index_set(seen, key, item);
        if (!check_repeated_items(arena, item, err))
            return false;
    }
    return true;
}

/* Finds at its line what the API server would refuse, perhaps after other objects have been applied. */
static bool check_content(flow_arena *arena, const yaml_value *value, const cJSON *object, flow_error *err)
{
    const yaml_value *metadata = yaml_member(value, "metadata"), *spec = yaml_member(value, "spec");
    const yaml_value *annotations = yaml_member(metadata, "annotations");
    if (!check_text_map(arena, yaml_member(metadata, "labels"), err) || !check_text_map(arena, annotations, err))
        return false;

    const yaml_value *create_only = yaml_member(annotations, KUBE_CREATE_ONLY_ANNOTATION);
    if (create_only && !text_among(create_only->text, TEXTS("true", "false")))
        return flow_fail_at(err, create_only->position, KUBE_CREATE_ONLY_ANNOTATION " is \"true\" or \"false\"");
    if (kube_is(object, KUBE_SECRET))
        return check_text_map(arena, yaml_member(value, "stringData"), err);
    bool has_keyed_lists = text_among(JSON_TEXT(object, "apiVersion"), TEXTS("apps/v1", "batch/v1")) ||
                           kube_is(object, KUBE_POD) || kube_is(object, KUBE_SERVICE);
    return !spec || !has_keyed_lists || check_repeated_items(arena, spec, err);
}

/* A Job's spec tells whether it needs a marker. */
static cJSON *convert(const reading *r, const yaml_value *value, const cJSON *implied)
{
    if (!r->outlines || text_equal(text_or(yaml_text(value, "kind"), JSON_TEXT(implied, "kind")), "Job"))
        return yaml_to_json(r->arena, value);
    cJSON *outline = JSON(r->arena, NOTHING);
    YAML_EACH (member, value)
        if (text_among(member->key, TEXTS("apiVersion", "kind", "metadata")))
            json_append(r->arena, outline, member->key, yaml_to_json(r->arena, member));
    return outline;
}

/* `implied` holds the apiVersion and the kind that a typed list gives its items, or is NULL. */
static bool add_object(
    flow_arena *scratch, const reading *r, const yaml_value *value, const cJSON *implied, flow_error *err)
{
    if (text_starts(yaml_text(value, "apiVersion"), KUSTOMIZE_GROUP) ||
        (text_equal(yaml_text(value, "kind"), "Kustomization") && !yaml_member(value, "metadata")))
        return flow_fail_at(err, value->position, BUILD_IT_FIRST);
    if (!implied && (!check_text(value, "apiVersion", "apiVersion", value->position, err) ||
                        !check_text(value, "kind", "kind", value->position, err)))
        return false;
    if (!check_text(yaml_member(value, "metadata"), "name", "metadata.name", value->position, err))
        return false;

    cJSON *object = convert(r, value, implied), *metadata = JSON_AT(object, "metadata");
    JSON_EACH (member, implied)
        json_add(r->arena, object, WHEN(!JSON_AT(object, member->string), NODE(member->string, member)));
    kube_ref ref = kube_ref_of(object);
    if (!ref.api_version || !ref.kind || !ref.name || (!ref.namespace && JSON_AT(metadata, "namespace")))
        return flow_fail_at(
            err, value->position, "apiVersion, kind, name and namespace are text: put numbers in quotes");
    if (!*text_or(ref.namespace, ""))
        json_remove(metadata, "namespace");

    /* The output of `kubectl get` has a resourceVersion, which is not meant as a precondition. */
    json_remove(metadata, "resourceVersion");
    json_append(r->arena, r->objects, NULL, object);
    return check_content(scratch, value, object, err);
}

/* A custom kind may end in "List" or have items too, but its objects have a name. */
static bool is_list(const yaml_value *value)
{
    const char *kind = yaml_text(value, "kind");
    bool named = yaml_member(yaml_member(value, "metadata"), "name");
    bool has_items = yaml_member(value, "items"), by_kind = text_ends(kind, "List");
    return text_equal(kind, "List") || (named ? has_items && by_kind : has_items || by_kind);
}

static bool add(flow_arena *scratch, const reading *r, const yaml_value *value, const cJSON *implied, flow_error *err);

static bool add_list(flow_arena *scratch, const reading *r, const yaml_value *list, flow_error *err)
{
    const yaml_value *items = yaml_member(list, "items");
    if (items && items->kind != YAML_SEQUENCE)
        return flow_fail_at(err, items->position, "items must be a list of objects");

    const char *kind = yaml_text(list, "kind"), *api_version = yaml_text(list, "apiVersion");
    bool typed = api_version && text_ends(kind, "List") && !text_equal(kind, "List");
    const char *item_kind = typed ? flow_copy(scratch, kind, strlen(kind) - strlen("List")) : NULL;
    const cJSON *implied = typed ? JSON(scratch, STR("apiVersion", api_version), STR("kind", item_kind)) : NULL;
    YAML_EACH (item, items)
        if (!add(scratch, r, item, implied, err))
            return false;
    return true;
}

static bool add(flow_arena *scratch, const reading *r, const yaml_value *value, const cJSON *implied, flow_error *err)
{
    if (value->kind != YAML_MAPPING)
        return flow_fail_at(err, value->position, "expected a Kubernetes object");
    return is_list(value) ? add_list(scratch, r, value, err) : add_object(scratch, r, value, implied, err);
}

static bool add_document(flow_arena *scratch, void *user, const yaml_value *document, flow_error *err)
{
    reading *r = user;
    if (r->known)
        document = placeholders_fill(scratch, document, r->known, &r->added, err);
    return document && add(scratch, r, document, NULL, err);
}

/* The other files of a kustomization or a chart are patches and templates, whose errors would hide the cause. */
static bool check_rendered(const flow_source *source, flow_error *err)
{
    const char *slash = strrchr(source->name, '/'), *name = slash ? slash + 1 : source->name;
    bool is_chart = text_equal(name, "Chart.yaml");
    if (!is_chart && !text_among(name, TEXTS("kustomization.yaml", "kustomization.yml")))
        return true;

    flow_arena *arena = flow_arena_new();
    const yaml_value *documents = yaml_read(arena, source, err), *first = documents ? documents->first : NULL;
    bool ok = documents != NULL;
    if (first && (!yaml_member(first, "metadata") || text_starts(yaml_text(first, "apiVersion"), KUSTOMIZE_GROUP)))
        ok = flow_fail_at(err, first->position, "%s",
            is_chart ? "this is a Helm chart; render it first, and use what `helm template` prints" : BUILD_IT_FIRST);
    flow_arena_free(arena);
    return ok;
}

static void leave_out_hooks(flow_arena *arena, cJSON *objects, cJSON *notes)
{
    for (cJSON *object = json_first(objects), *next; object; object = next) {
        next = object->next;
        const char *events = kube_idle_hook(object);
        if (events && notes)
            json_add(arena, notes,
                TEXT(flow_format(arena, "%s is left out, as it is a hook for %s",
                    kube_describe(arena, kube_ref_of(object)), events)));
        if (events)
            cJSON_DetachItemViaPointer(objects, object);
    }
}

/* Parsed YAML is several times larger than the objects, so only one document of it is held at a time. */
static cJSON *read_files(flow_arena *arena, const flow_source *const *sources, const placeholders *known, bool outlines,
    cJSON *notes, flow_error *err)
{
    bool ok = true;
    for (const flow_source *const *source = sources; ok && *source; source++)
        ok = check_rendered(*source, err);

    cJSON *objects = JSON_ARRAY(arena, NOTHING);
    for (; ok && *sources; sources++) {
        reading r = {arena, objects, outlines, .known = strchr((*sources)->text, '$') ? known : NULL};
        ok = yaml_each(*sources, add_document, &r, err);
    }
    leave_out_hooks(arena, objects, notes);
    return ok ? objects : NULL;
}

cJSON *manifests_read(
    flow_arena *arena, const flow_source *const *sources, const placeholders *known, cJSON *notes, flow_error *err)
{
    return read_files(arena, sources, known, false, notes, err);
}

cJSON *manifests_outline(
    flow_arena *arena, const flow_source *const *sources, const placeholders *known, cJSON *notes, flow_error *err)
{
    return read_files(arena, sources, known, true, notes, err);
}
