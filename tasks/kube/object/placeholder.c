/* A placeholder is an empty value (null, "", [] or {}), or a caBundle. Some manifests ship a throw-away certificate as
 * theirs, so a caBundle with a certificate counts too, unless the manifest has changed or a person replaced it. */
#include "tasks/kube/object/placeholder.h"

#include "tasks/base/text.h"
#include "tasks/kube/object/predict.h"

typedef struct {
    flow_arena *arena;
    bool certificates_yield;
} search;

static bool is_empty(const cJSON *value)
{
    if (cJSON_IsObject(value) || cJSON_IsArray(value))
        return !value->child;
    return cJSON_IsNull(value) || text_equal(json_text(value), "");
}

static bool is_placeholder(const search *s, const cJSON *member)
{
    if (text_equal(member->string, "caBundle") && json_text(member)) {
        const char *decoded = text_unbase64(s->arena, json_text(member), NULL);
        return s->certificates_yield || !strstr(text_or(decoded, ""), "-----BEGIN");
    }
    /* An empty label selector is a value: it selects everything. */
    bool selects_all =
        cJSON_IsObject(member) && text_ends(member->string, "Selector") && !text_equal(member->string, "nodeSelector");
    return is_empty(member) && !selects_all;
}

/* `theirs` and `ours` are the managedFields of one other manager, and our own, at this place in the object. */
static void drop(const search *s, cJSON *intent, const cJSON *live, const cJSON *theirs, const cJSON *ours)
{
    JSON_EACH (field, theirs) {
        const char *key = field->string;
        bool is_member = text_starts(key, "f:");
        cJSON *wanted = is_member ? json_member(intent, key + 2) : (cJSON *)kube_item_at(s->arena, intent, key);
        const cJSON *actual = is_member ? JSON_AT(live, key + 2) : kube_item_at(s->arena, live, key);
        if (!wanted || !actual)
            continue;

        bool ours_too = JSON_AT(ours, key) && !field->child;
        if (is_member && is_placeholder(s, wanted) && !ours_too && !json_equal(wanted, actual))
            cJSON_DetachItemViaPointer(intent, wanted);
        else
            drop(s, wanted, actual, field, JSON_AT(ours, key));
    }
}

void kube_drop_filled_placeholders(flow_arena *arena, cJSON *intent, const cJSON *live)
{
    const cJSON *our_entry = kube_our_entry(live), *ours = JSON_AT(our_entry, "fieldsV1");
    bool unchanged = kube_was_applied(live, intent);
    JSON_EACH (entry, JSON_AT(live, "metadata", "managedFields")) {
        search s = {arena, .certificates_yield = unchanged && !kube_is_by_hand(entry)};
        if (entry != our_entry)
            drop(&s, intent, live, JSON_AT(entry, "fieldsV1"), ours);
    }

    /* Kubernetes fills in the rules of an aggregated ClusterRole, and ignores a status that has a subresource. */
    if (JSON_AT(live, "aggregationRule") && JSON_AT(intent, "aggregationRule"))
        json_remove(intent, "rules");
    if (unchanged && !JSON_AT(ours, "f:status"))
        json_remove(intent, "status");
}
