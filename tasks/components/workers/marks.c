#include "tasks/components/workers/marks.h"

#include "tasks/base/text.h"
#include "tasks/components/workers/nodes.h"
#include "tasks/credentials/access.h"

#define RECORD_ANNOTATION "flowrun/from-pool"
/* The record's digest. Without it, a kubelet could have flowrun remove any label or taint from its Node. */
#define SEAL_LABEL NODE_PROTECTED_PREFIX "flowrun-from-pool"

/* A machine chooses its pool, so the pool must not get it a label that no machine may choose. */
static bool is_passed_on(const char *key)
{
    return !text_starts(key, NODE_PROTECTED_PREFIX) && !text_among(key, TEXTS(NODE_POOL_LABEL, NODE_VERSION_LABEL));
}

/* A Node has one taint for each key and effect. */
static const char *taint_id(flow_arena *arena, const cJSON *taint)
{
    return flow_format(arena, "%s:%s", text_or(JSON_TEXT(taint, "key"), ""), text_or(JSON_TEXT(taint, "effect"), ""));
}

static const cJSON *same_taint(const cJSON *taints, const cJSON *wanted)
{
    JSON_EACH (taint, taints)
        if (text_equal(JSON_TEXT(taint, "key"), JSON_TEXT(wanted, "key")) &&
            text_equal(JSON_TEXT(taint, "effect"), JSON_TEXT(wanted, "effect")))
            return taint;
    return NULL;
}

/* {"labels", "taints"}, each an array of keys or ids. NULL if the pool has neither. */
static const char *record_of_pool(flow_arena *arena, const shoot_pool *pool)
{
    cJSON *labels = JSON_ARRAY(arena, NOTHING), *taints = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (label, pool->labels)
        json_add(arena, labels, WHEN(is_passed_on(label->string), TEXT(label->string)));
    JSON_EACH (taint, pool->taints)
        json_add(arena, taints, TEXT(taint_id(arena, taint)));
    bool empty = !json_first(labels) && !json_first(taints);
    return empty ? NULL : json_print(arena, JSON(arena, NODE("labels", labels), NODE("taints", taints)));
}

static const char *seal_of(flow_arena *arena, const char *record)
{
    return record ? flow_format(arena, "%.32s", text_sha256(arena, record, strlen(record))) : NULL;
}

static const cJSON *record_of_node(flow_arena *arena, const cJSON *node)
{
    const char *record = kube_annotation(node, RECORD_ANNOTATION);
    return text_equal(seal_of(arena, record), kube_label(node, SEAL_LABEL)) ? json_parse(arena, record, strlen(record))
                                                                            : NULL;
}

/* Adds to a patch's `changes` what gives a map this value, or with NULL none. */
static void set_value(flow_arena *arena, cJSON *changes, const cJSON *map, const char *key, const char *value)
{
    const char *present = JSON_TEXT(map, key);
    if ((present || value) && !text_equal(present, value))
        json_add(arena, changes, value ? STR(key, value) : NODE(key, json_null(arena)));
}

static cJSON *label_changes(flow_arena *arena, const shoot_pool *pool, const cJSON *node)
{
    const cJSON *labels = JSON_AT(node, "metadata", "labels");
    cJSON *changes = JSON(arena, NOTHING);
    JSON_EACH (key, JSON_AT(record_of_node(arena, node), "labels"))
        if (!json_member(pool->labels, json_text(key)))
            set_value(arena, changes, labels, json_text(key), NULL);
    JSON_EACH (label, pool->labels)
        if (is_passed_on(label->string))
            set_value(arena, changes, labels, label->string, text_or(json_text(label), ""));
    return changes;
}

/* An array of all that the Node should have; NULL if it has just those. */
static cJSON *new_taints(flow_arena *arena, const shoot_pool *pool, const cJSON *node)
{
    const cJSON *present = JSON_AT(node, "spec", "taints"), *ours = JSON_AT(record_of_node(arena, node), "taints");
    cJSON *taints = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (taint, present) {
        const cJSON *wanted = same_taint(pool->taints, taint);
        if (wanted && !text_equal(text_or(JSON_TEXT(wanted, "value"), ""), text_or(JSON_TEXT(taint, "value"), "")))
            json_add(arena, taints, ELEMENT(wanted));
        else if (wanted || !json_contains(ours, taint_id(arena, taint)))
            json_add(arena, taints, ELEMENT(taint));
    }
    JSON_EACH (taint, pool->taints)
        json_add(arena, taints, WHEN(!same_taint(present, taint), ELEMENT(taint)));
    return json_equal(taints, present) || (!present && !json_first(taints)) ? NULL : taints;
}

bool marks_labels_differ(flow_arena *arena, const shoot_pool *pool, const cJSON *node)
{
    return json_first(label_changes(arena, pool, node)) != NULL;
}

bool marks_taints_differ(flow_arena *arena, const shoot_pool *pool, const cJSON *node)
{
    return new_taints(arena, pool, node) != NULL;
}

cJSON *marks_patch(flow_arena *arena, const shoot_pool *pool, const cJSON *node)
{
    const char *record = record_of_pool(arena, pool);
    const cJSON *metadata = JSON_AT(node, "metadata"), *taints = new_taints(arena, pool, node);
    cJSON *labels = label_changes(arena, pool, node), *annotations = JSON(arena, NOTHING);
    set_value(arena, labels, JSON_AT(metadata, "labels"), SEAL_LABEL, seal_of(arena, record));
    set_value(arena, annotations, JSON_AT(metadata, "annotations"), RECORD_ANNOTATION, record);
    if (!taints && !json_first(labels) && !json_first(annotations))
        return NULL;

    cJSON *patch = node_patch(arena, kube_name(node), labels, annotations);
    json_add(arena, patch, WHEN(taints, OBJ("spec", NODE("taints", taints))));
    return patch;
}

static bool has_marks(const shoot_spec *spec)
{
    for (const shoot_pool *pool = spec->pools; pool < spec->pools + spec->pool_count; pool++)
        if (json_first(pool->labels) || json_first(pool->taints))
            return true;
    return false;
}

/* A kubelet may change its pool's label, and would so shed a taint or gain another pool's labels. */
static cJSON *patch_for(flow_arena *arena, const cJSON *node, const void *spec)
{
    const shoot_pool *pool = node_pool(spec, node);
    if (!pool)
        return NULL;
    const cJSON *present = JSON_AT(node, "metadata", "labels");
    cJSON *patch = marks_patch(arena, pool, node), *labels = JSON(arena, SPLICE(JSON_AT(patch, "metadata", "labels")));
    set_value(arena, labels, present, NODE_KEPT_POOL_LABEL, has_marks(spec) ? pool->name : NULL);
    set_value(arena, labels, present, NODE_POOL_LABEL, pool->name);
    if (!patch)
        return json_first(labels) ? node_patch(arena, kube_name(node), labels, NULL) : NULL;
    json_add(arena, JSON_AT(patch, "metadata"), NODE("labels", labels));
    return patch;
}

/* A Node is patched as the page shows it, unless it has taints to lose and the page has only its metadata. */
static bool mark_page(flow_attempt *at, void *detail, const cJSON *page, flow_error *err)
{
    const shoot_spec *spec = shoot_of(at)->spec;
    flow_arena *arena = flow_arena_new(), *lasting = flow_swap_arena(at, arena);
    cJSON *shown = JSON_ARRAY(arena, NOTHING), *to_read = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (node, page) {
        if (!patch_for(arena, node, spec))
            continue;
        bool hides_taints =
            *(nodes_detail *)detail == NODES_METADATA && json_first(JSON_AT(record_of_node(arena, node), "taints"));
        json_borrow(arena, hides_taints ? to_read : shown, node);
    }
    kube_client *client = shoot_client(at, err);
    bool done = client && kube_revise(at, client, shown, patch_for, spec, err) &&
                nodes_patch(at, to_read, patch_for, spec, err) && flow_alive(at, err);
    flow_arena_free(flow_swap_arena(at, lasting));
    return done;
}

/* Unless a pool has taints, the metadata shows all that can differ: a taint that has to go is in the record. */
bool marks_reconcile(flow_attempt *at, flow_error *err)
{
    const shoot_spec *spec = shoot_of(at)->spec;
    nodes_detail detail = NODES_METADATA;
    for (const shoot_pool *pool = spec->pools; pool < spec->pools + spec->pool_count; pool++)
        detail = json_first(pool->taints) ? NODES_WHOLE : detail;
    return nodes_each(at, detail, mark_page, &detail, err);
}
