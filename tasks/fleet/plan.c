#include "tasks/fleet/plan.h"

#include "tasks/base/labels.h"
#include "tasks/base/list.h"
#include "tasks/base/text.h"
#include "tasks/components/addons/bundle.h"
#include "tasks/credentials/access.h"
#include "tasks/deliver/bundle.h"
#include "tasks/input/patches.h"
#include "tasks/state/configuration.h"

/* Whether a task would run with these facts and might change something, but cannot be planned. */
static bool plan_leaves_out(const flow_graph *graph, size_t task, uint64_t facts)
{
    return !(flow_graph_task(graph, task).function->tags & (TASK_PLANNABLE | TASK_UPKEEP)) &&
           flow_graph_applies(graph, task, facts);
}

static void add_dry_changes(flow_arena *arena, cJSON *changes, const char *cluster, kube_client *client)
{
    JSON_EACH (change, client ? kube_dry_changes(arena, client) : NULL) {
        cJSON *placed = JSON(arena, STR("cluster", cluster));
        JSON_EACH (member, change)
            json_borrow(arena, placed, member);
        json_append(arena, changes, NULL, placed);
    }
}

static cJSON *stored_object(const shoot_session *session, const shoot_state *state)
{
    shoot_id id = session->target.id;
    return JSON(session->arena, STR("kind", "StoredState"),
        OBJ("metadata", STR("name", id.name), STR("namespace", id.namespace)),
        SPLICE(configuration_input(session->arena, state)), NODE("pins", state->pins));
}

cJSON *plan_shoot(shoot_session *session, const flow_graph *graph, flow_error *err)
{
    flow_arena *arena = session->arena;
    cJSON *plan = JSON(arena, STR("shoot", session->label), WHEN(session->skipped, BOOL("paused", true)),
        LIST("changes", NOTHING), LIST("unplanned", NOTHING), NODE("cutsOff", session->cuts_off));
    if (session->skipped)
        return plan;
    if (!session_conclude(session, flow_run(graph, &session->run, err), err))
        return NULL;

    cJSON *changes = JSON_AT(plan, "changes");
    const cJSON *before = stored_object(session, &session->loaded), *after = stored_object(session, &session->state);
    if (session->loaded.shoot && !json_equal(before, after))
        json_add(arena, changes, ITEM(STR("cluster", "seed"), NODE("before", before), NODE("after", after)));
    add_dry_changes(arena, changes, "seed", session->shoot.seed);
    add_dry_changes(arena, changes, "shoot", shoot_access_client(session->shoot.access));
    add_dry_changes(arena, changes, "garden", session->shoot.garden);
    for (size_t i = 0; i < flow_graph_size(graph); i++)
        if (plan_leaves_out(graph, i, session->run.facts))
            json_add(arena, JSON_AT(plan, "unplanned"), TEXT(flow_graph_task(graph, i).name));
    return plan;
}

/* DEEPEST reaches a container's arguments. What lies deeper, such as a definition's schema, counts as one value. */
enum { DIGITS = 8, DEEPEST = 7 };

typedef struct {
    flow_arena *arena;
    cJSON *changes;
    const char *subject;
} change_list;

static const char *digest_of(flow_arena *arena, const char *text)
{
    return flow_copy(arena, text_sha256(arena, text, strlen(text)), DIGITS);
}

static void add_change(const change_list *list, const char *field, const cJSON *value)
{
    flow_arena *arena = list->arena;
    json_add(arena, list->changes,
        TEXT(flow_format(arena, "%s/%s/%s", digest_of(arena, list->subject), digest_of(arena, field),
            digest_of(arena, value ? json_print(arena, value) : "removed"))));
}

/* An array as an object, so that a new item is the same change wherever it stands. An item's key is its name, or the
 * flag that it sets. NULL if the value has no such parts. */
static const cJSON *parts_of(flow_arena *arena, const cJSON *value)
{
    if (!cJSON_IsArray(value))
        return cJSON_IsObject(value) ? value : NULL;
    cJSON *parts = JSON(arena, NOTHING);
    JSON_EACH (item, value) {
        const char *text = json_text(item);
        const char *key =
            text_starts(text, "--") ? flow_copy(arena, text, strcspn(text, "=")) : JSON_TEXT(item, "name");
        if (!key || json_member(parts, key))
            return NULL;
        json_append(arena, parts, key, json_alias(arena, item));
    }
    return parts;
}

static void add_fields(const change_list *list, const char *path, int depth, const cJSON *before, const cJSON *after)
{
    flow_arena *arena = list->arena;
    if (json_equal(before, after))
        return;
    const cJSON *old = parts_of(arena, before), *new = parts_of(arena, after);
    if (depth == DEEPEST || (after && !new) || (!json_first(old) && !json_first(new))) {
        add_change(list, path, after);
        return;
    }
    JSON_EACH (part, new)
        add_fields(
            list, flow_format(arena, "%s.%s", path, part->string), depth + 1, json_member(old, part->string), part);
    JSON_EACH (part, old)
        if (!json_member(new, part->string))
            add_fields(list, flow_format(arena, "%s.%s", path, part->string), depth + 1, part, NULL);
}

/* A changed object's name is left out: the same new image is one change, whatever a shoot calls its pools. */
cJSON *changes_of_objects(flow_arena *arena, const cJSON *planned)
{
    change_list list = {arena, .changes = JSON_ARRAY(arena, NOTHING)};
    JSON_EACH (change, planned) {
        const cJSON *before = JSON_AT(change, "before"), *after = JSON_AT(change, "after");
        kube_ref ref = kube_ref_of(after ? after : before);
        if (text_equal(ref.kind, "StoredState"))
            continue;
        list.subject = flow_format(arena, "%s %s", text_or(JSON_TEXT(change, "cluster"), ""), text_or(ref.kind, ""));
        if (before && after) {
            add_fields(&list, "", 0, before, after);
            continue;
        }
        cJSON *content = after ? json_copy(arena, after) : NULL;
        json_remove(JSON_AT(content, "metadata"), "namespace");
        add_change(&list, ref.name, content);
    }
    return list_without(arena, list.changes, NULL);
}

static cJSON *without(flow_arena *arena, const cJSON *object, const char *const *keys)
{
    cJSON *rest = JSON(arena, SPLICE(object));
    for (; *keys; keys++)
        json_remove(rest, *keys);
    return rest;
}

/* The settings' add-ons and patches that are for this shoot, each as a text that does not say whom else it is for. */
static const cJSON *entries_of(flow_arena *arena, const char *label, const cJSON *input)
{
    const cJSON *labels = JSON_AT(input, "shoot", "metadata", "labels");
    cJSON *entries = JSON_ARRAY(arena, NOTHING), *texts = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (addon, JSON_AT(input, "settings", "addons")) {
        const char *selector = JSON_TEXT(addon, "selector");
        bool selects = !selector || (labels && label_selector_matches(selector, labels));
        json_add(
            arena, entries, WHEN(selects && !json_find(entries, "name", JSON_TEXT(addon, "name")), ELEMENT(addon)));
    }
    JSON_EACH (patch, JSON_AT(input, "settings", "patches"))
        json_add(arena, entries, WHEN(patch_selects_shoot(patch, label), ELEMENT(patch)));
    JSON_EACH (entry, entries)
        json_add(arena, texts, TEXT(json_print(arena, without(arena, entry, TEXTS("selector", "shoots")))));
    return texts;
}

/* The Shoot's labels act only by choosing entries. */
static const cJSON *fields_of(flow_arena *arena, const cJSON *input)
{
    return JSON(arena, NODE("annotations", JSON_AT(input, "shoot", "metadata", "annotations")),
        NODE("spec", JSON_AT(input, "shoot", "spec")), LIST("references", SPLICE(JSON_AT(input, "references"))),
        NODE("settings", without(arena, JSON_AT(input, "settings"), TEXTS("addons", "patches"))));
}

cJSON *changes_of_input(flow_arena *arena, const char *label, const cJSON *before, const cJSON *after)
{
    change_list list = {arena, JSON_ARRAY(arena, NOTHING), "input"};
    add_fields(&list, "", 0, fields_of(arena, before), fields_of(arena, after));

    /* Each new entry is a subject of its own, so that no other stands in for it. */
    JSON_EACH (entry, list_without(arena, entries_of(arena, label, after), entries_of(arena, label, before))) {
        list.subject = json_text(entry);
        add_change(&list, "", entry);
    }
    return list.changes;
}

cJSON *changes_of_tasks(flow_arena *arena, const flow_graph *graph, uint64_t facts)
{
    change_list list = {arena, JSON_ARRAY(arena, NOTHING), "task"};
    for (size_t i = 0; i < flow_graph_size(graph); i++) {
        if (!plan_leaves_out(graph, i, facts))
            continue;
        flow_task_info task = flow_graph_task(graph, i);
        cJSON *definition = JSON(arena, NOTHING);
        for (const flow_param *param = task.function->params; param && param->name; param++)
            json_add(arena, definition, STR(param->name, flow_graph_param(graph, i, param->name)));
        add_change(&list, task.name, JSON_ARRAY(arena, TEXT(task.function->name), ELEMENT(definition)));
    }
    return list.changes;
}

const char *changes_field_of(flow_arena *arena, const char *change)
{
    const char *value = strrchr(change, '/');
    return value ? flow_copy(arena, change, (size_t)(value - change)) : change;
}

cJSON *changes_addon_names(flow_arena *arena, const cJSON *planned)
{
    cJSON *names = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (change, planned) {
        const char *bundle = kube_annotation(JSON_AT(change, "after"), DELIVER_BUNDLE_ANNOTATION);
        if (bundle && !text_equal(addon_of_bundle(bundle), bundle))
            json_add(arena, names, TEXT(addon_of_bundle(bundle)));
    }
    return list_without(arena, names, NULL);
}
