#include "tasks/kube/read/client.h"

#include "tasks/base/arena.h"
#include "tasks/base/text.h"
#include "tasks/kube/object/intent.h"
#include "tasks/kube/object/object.h"

#include <pthread.h>

#define STAND_IN_ADDRESS "192.0.2.1"
enum { STAND_IN_NODE_PORT = 30000 };

struct kube_overlay {
    pthread_mutex_t lock; /* guards the rest */
    flow_arena *arena;
    cJSON *entries;    /* {"before", "after", "replaced"} by each object's key */
    text_index *index; /* of the entries */
};

kube_client *kube_client_new(flow_arena *arena, kube_cluster *cluster, kube_client_options options)
{
    kube_client *client = FLOW_NEW(arena, kube_client, 1);
    options.home = text_copy(arena, options.home);
    if (options.view)
        options.fence = (http_guard){kube_view_refuse, options.view};
    *client = (kube_client){cluster, options, .cache = kube_cache_new(arena, cluster, options.home, options.shared)};
    if (options.dry) {
        flow_arena *own = arena_adopt(arena, flow_arena_new());
        client->overlay = FLOW_NEW(own, kube_overlay, 1);
        *client->overlay = (kube_overlay){PTHREAD_MUTEX_INITIALIZER, own, JSON(own, NOTHING), index_new(own)};
    }
    return client;
}

http_guard kube_client_fence(const kube_client *client)
{
    return client->options.fence;
}

bool kube_is_dry(const kube_client *client)
{
    return client->options.dry;
}

bool kube_saw_change(const kube_client *client)
{
    return client->saw_change;
}

kube_caller kube_caller_of(flow_attempt *at, const kube_client *client)
{
    return (kube_caller){at, flow_arena_of(at), client->cluster, client->options.fence};
}

void kube_note_change(kube_client *client, const char *kind)
{
    client->saw_change = true;
    kube_cache_drop(client->cache, kind);
}

bool kube_has_written(const kube_client *client)
{
    kube_overlay *overlay = client->overlay;
    pthread_mutex_lock(&overlay->lock);
    bool any = json_first(overlay->entries) != NULL;
    pthread_mutex_unlock(&overlay->lock);
    return any;
}

/* Changes are sorted by this key, which puts cluster-scoped objects first. */
static const char *key_of(flow_arena *arena, kube_ref ref)
{
    return flow_format(
        arena, "%s %s %s %s", text_or(ref.namespace, ""), ref.kind, text_or(ref.name, ""), ref.api_version);
}

/* The entry for what `named` names. A new one starts from `live`, which may be NULL. */
static cJSON *entry_for(kube_overlay *overlay, const cJSON *named, const cJSON *live)
{
    const char *key = key_of(overlay->arena, kube_ref_of(named));
    cJSON *entry = index_get(overlay->index, key);
    if (!entry) {
        entry = JSON(overlay->arena, NODE("before", live));
        if (live) /* an edit makes a new object */
            json_append(overlay->arena, entry, "after", json_alias(overlay->arena, JSON_AT(entry, "before")));
        json_append(overlay->arena, overlay->entries, key, entry);
        index_set(overlay->index, key, entry);
    }
    return entry;
}

void kube_dry_write(kube_client *client, const cJSON *live, kube_edit *edit, const cJSON *change)
{
    kube_overlay *overlay = client->overlay;
    pthread_mutex_lock(&overlay->lock);
    flow_arena *arena = overlay->arena;
    cJSON *entry = entry_for(overlay, change, live);
    cJSON *after = edit ? edit(arena, JSON_AT(entry, "after"), change) : NULL;
    json_remove(entry, "after");
    if (after)
        json_append(arena, entry, "after", after);
    pthread_mutex_unlock(&overlay->lock);
}

void kube_dry_mark_replaced(kube_client *client, const cJSON *object)
{
    kube_overlay *overlay = client->overlay;
    pthread_mutex_lock(&overlay->lock);
    json_add(overlay->arena, entry_for(overlay, object, NULL), BOOL("replaced", true));
    pthread_mutex_unlock(&overlay->lock);
}

void kube_dry_assume(kube_client *client, const cJSON *object)
{
    kube_overlay *overlay = client->overlay;
    if (!overlay)
        return;
    pthread_mutex_lock(&overlay->lock);
    json_add(overlay->arena, entry_for(overlay, object, NULL),
        SPLICE(JSON(overlay->arena, NODE("before", object), NODE("after", object))));
    pthread_mutex_unlock(&overlay->lock);
}

static void add_stand_ins(flow_arena *arena, cJSON *service)
{
    cJSON *spec = JSON_AT(service, "spec");
    const char *type = JSON_TEXT(spec, "type");
    if (spec && !JSON_AT(spec, "clusterIP"))
        json_add(arena, spec, STR("clusterIP", STAND_IN_ADDRESS));
    JSON_EACH (port, JSON_AT(spec, "ports"))
        if (text_among(type, TEXTS("NodePort", "LoadBalancer")) && !JSON_AT(port, "nodePort"))
            json_add(arena, port, INT("nodePort", STAND_IN_NODE_PORT));
    if (text_equal(type, "LoadBalancer") && !JSON_AT(service, "status", "loadBalancer", "ingress"))
        json_add(
            arena, service, OBJ("status", OBJ("loadBalancer", LIST("ingress", ITEM(STR("ip", STAND_IN_ADDRESS))))));
}

/* Called with the lock held. */
static cJSON *unwritten(flow_arena *arena, const kube_overlay *overlay, const cJSON *live)
{
    cJSON *objects = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (object, live)
        if (!index_get(overlay->index, key_of(arena, kube_ref_of(object))))
            json_borrow(arena, objects, object);
    return objects;
}

cJSON *kube_without_own_writes(flow_arena *arena, kube_client *client, cJSON *live)
{
    kube_overlay *overlay = client->overlay;
    if (!overlay || !live)
        return live;
    pthread_mutex_lock(&overlay->lock);
    cJSON *objects = unwritten(arena, overlay, live);
    pthread_mutex_unlock(&overlay->lock);
    return objects;
}

cJSON *kube_with_own_writes(flow_arena *arena, kube_client *client, kube_ref ref, cJSON *live)
{
    kube_overlay *overlay = client->overlay;
    if (!overlay || !live || !kube_has_written(client))
        return live;
    pthread_mutex_lock(&overlay->lock);
    cJSON *objects = unwritten(arena, overlay, live);

    /* A name finds its one entry at once. A cluster-scoped object has no namespace, whatever the ref says. */
    const cJSON *entry = ref.name ? index_get(overlay->index, key_of(arena, ref)) : json_first(overlay->entries);
    if (ref.name && !entry)
        entry = index_get(overlay->index, key_of(arena, (kube_ref){ref.api_version, ref.kind, .name = ref.name}));
    for (; entry; entry = ref.name ? NULL : entry->next) {
        const cJSON *after = JSON_AT(entry, "after");
        kube_ref own = kube_ref_of(after);
        if (!text_equal(own.kind, ref.kind) || !text_equal(own.api_version, ref.api_version) || !kube_names(ref, after))
            continue;
        cJSON *copy = json_copy(arena, after);
        if (text_equal(ref.kind, "Service") && text_equal(ref.api_version, "v1"))
            add_stand_ins(arena, copy);
        json_append(arena, objects, NULL, copy);
    }
    pthread_mutex_unlock(&overlay->lock);
    return objects;
}

static cJSON *side_of(flow_arena *arena, const cJSON *entry, const char *side, bool with_hash)
{
    cJSON *object = JSON_AT(entry, side) ? kube_essence(arena, JSON_AT(entry, side)) : NULL;
    if (with_hash)
        return object;
    cJSON *annotations = JSON_AT(object, "metadata", "annotations");
    json_remove(annotations, KUBE_INTENT_ANNOTATION);
    json_remove(annotations, KUBE_CHECKSUM_ANNOTATION);
    if (!json_count(annotations))
        json_remove(JSON_AT(object, "metadata"), "annotations");
    return object;
}

/* The intent's hash is shown only where nothing else would explain the write. */
static cJSON *change_of(flow_arena *arena, const cJSON *entry)
{
    for (int with_hash = 0; with_hash <= 1; with_hash++) {
        const cJSON *before = side_of(arena, entry, "before", with_hash);
        const cJSON *after = side_of(arena, entry, "after", with_hash);
        if (!json_equal(before, after))
            return JSON(arena, NODE("before", before), NODE("after", after),
                WHEN(before && after, NODE("replaced", JSON_AT(entry, "replaced"))));
    }
    return NULL;
}

cJSON *kube_dry_changes(flow_arena *arena, kube_client *client)
{
    kube_overlay *overlay = client->overlay;
    cJSON *changes = JSON_ARRAY(arena, NOTHING);
    if (!overlay)
        return changes;
    pthread_mutex_lock(&overlay->lock);
    for (const cJSON **entry = kube_sorted_members(arena, overlay->entries); *entry; entry++) {
        flow_arena *scratch = flow_arena_new();
        json_add(arena, changes, ELEMENT(change_of(scratch, *entry)));
        flow_arena_free(scratch);
    }
    pthread_mutex_unlock(&overlay->lock);
    return changes;
}
