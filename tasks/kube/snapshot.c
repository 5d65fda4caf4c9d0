/* What a client has read in the last second. Tasks that run together ask for the same things, so they share one
 * request. A write drops what it touched instead of patching it, which no order of replies can get wrong. */
#include "tasks/base/text.h"
#include "tasks/kube/internal/client.h"

#define TRUSTED_FOR FLOW_SECOND

typedef struct kube_snapshot {
    flow_arena *arena; /* while loading, the loader's */
    const char *key, *kind;
    const cJSON *objects;
    bool loading;
    flow_time expires; /* 0 once a write may have overtaken it */
    struct kube_snapshot *next;
} kube_snapshot;

static void drop_expired(kube_client *client)
{
    flow_time now = flow_now();
    for (kube_snapshot **place = &client->snapshots; *place;) {
        kube_snapshot *snapshot = *place;
        if (snapshot->loading || snapshot->expires > now) {
            place = &snapshot->next;
            continue;
        }
        *place = snapshot->next;
        flow_arena_free(snapshot->arena);
    }
}

static void expire(kube_client *client, const char *kind)
{
    for (kube_snapshot *snapshot = client->snapshots; snapshot; snapshot = snapshot->next)
        if (!kind || text_equal(kind, snapshot->kind))
            snapshot->expires = 0;
}

void kube_forget_kind(kube_client *client, const char *kind)
{
    pthread_mutex_lock(&client->lock);
    expire(client, kind);
    drop_expired(client);
    pthread_mutex_unlock(&client->lock);
}

void kube_forget(kube_client *client)
{
    kube_forget_kind(client, NULL);
}

static kube_snapshot *find(kube_client *client, const char *key)
{
    drop_expired(client);
    kube_snapshot *snapshot = client->snapshots;
    while (snapshot && !(snapshot->expires && text_equal(snapshot->key, key)))
        snapshot = snapshot->next;
    return snapshot;
}

static const cJSON *fetch(kube_caller caller, kube_ref source, flow_error *err)
{
    cJSON *object = NULL;
    if (!source.name)
        return kube_fetch_all(caller, source, NULL, err);
    return kube_fetch(caller, source, &object, err) ? JSON_ARRAY(caller.arena, ELEMENT(object)) : NULL;
}

static const char *key_of(flow_arena *arena, kube_ref source)
{
    return flow_format(arena, "%s %s", source.api_version, kube_describe(arena, source));
}

static kube_snapshot *begin_loading(kube_client *client, kube_ref source)
{
    flow_arena *arena = flow_arena_new();
    kube_snapshot *snapshot = FLOW_NEW(arena, kube_snapshot, 1);
    *snapshot = (kube_snapshot){.arena = arena,
        .key = key_of(arena, source),
        .kind = flow_format(arena, "%s", source.kind),
        .loading = true,
        .expires = FLOW_NEVER,
        .next = client->snapshots};
    client->snapshots = snapshot;
    return snapshot;
}

/* `objects` is NULL if they could not be read. */
static void end_loading(kube_client *client, kube_snapshot *snapshot, const cJSON *objects)
{
    snapshot->objects = objects;
    snapshot->loading = false;
    snapshot->expires = objects && snapshot->expires ? flow_now() + TRUSTED_FOR : 0;
    pthread_cond_broadcast(&client->loaded);
}

/* Called with the lock held, which it gives up meanwhile. */
static kube_snapshot *load(flow_attempt *at, kube_client *client, kube_ref source, flow_error *err)
{
    kube_snapshot *snapshot = begin_loading(client, source);
    pthread_mutex_unlock(&client->lock);
    const cJSON *objects =
        fetch((kube_caller){.at = at, .arena = snapshot->arena, .cluster = client->cluster}, source, err);
    pthread_mutex_lock(&client->lock);
    end_loading(client, snapshot, objects);
    if (!objects)
        expire(client, NULL);
    return objects ? snapshot : NULL;
}

static kube_snapshot *find_or_load(flow_attempt *at, kube_client *client, kube_ref source, flow_error *err)
{
    const char *key = key_of(flow_arena_of(at), source);
    kube_snapshot *snapshot = find(client, key);
    for (; snapshot && snapshot->loading; snapshot = find(client, key)) {
        if (!kube_await(at, &client->loaded, &client->lock, err)) {
            flow_wrap(err, "read %s: no answer from the %s at %s", kube_describe(flow_arena_of(at), source),
                client->cluster->name, client->cluster->config.server);
            return NULL;
        }
    }
    return snapshot ? snapshot : load(at, client, source, err);
}

static cJSON *copy_content(flow_arena *arena, const cJSON *map, bool is_metadata)
{
    cJSON *copy = JSON(arena, NOTHING);
    JSON_EACH (member, map) {
        bool metadata = !is_metadata && text_equal(member->string, "metadata");
        if (!is_metadata || !text_equal(member->string, "managedFields"))
            json_append(
                arena, copy, member->string, metadata ? copy_content(arena, member, true) : json_copy(arena, member));
    }
    return copy;
}

cJSON *kube_recall(
    flow_attempt *at, kube_client *client, kube_ref source, kube_ref wanted, kube_detail detail, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    pthread_mutex_lock(&client->lock);
    const kube_snapshot *snapshot = find_or_load(at, client, source, err);
    cJSON *objects = snapshot ? JSON_ARRAY(arena, NOTHING) : NULL;
    JSON_EACH (object, snapshot ? snapshot->objects : NULL)
        if (kube_names(wanted, object))
            json_append(arena, objects, NULL,
                detail == KUBE_CONTENT ? copy_content(arena, object, false) : json_copy(arena, object));
    pthread_mutex_unlock(&client->lock);
    return objects;
}

static void free_arena(void *arena)
{
    flow_arena_free(arena);
}

bool kube_recall_ahead(flow_attempt *at, kube_client *client, const kube_ref *sources, size_t count, flow_error *err)
{
    flow_arena *arena = flow_arena_new(); /* the snapshots point into it, so it lasts as long as the client */
    kube_snapshot **snapshots = FLOW_NEW(arena, kube_snapshot *, count);
    kube_ref *missing = FLOW_NEW(arena, kube_ref, count);
    size_t needed = 0;
    pthread_mutex_lock(&client->lock);
    flow_defer(client->arena, free_arena, arena);
    for (size_t i = 0; i < count; i++) {
        if (!find(client, key_of(arena, sources[i]))) {
            snapshots[needed] = begin_loading(client, sources[i]);
            missing[needed++] = sources[i];
        }
    }
    pthread_mutex_unlock(&client->lock);

    const cJSON **answers = FLOW_NEW(arena, const cJSON *, needed);
    kube_caller caller = {.at = at, .arena = arena, .cluster = client->cluster};
    bool ok = kube_fetch_ahead(caller, missing, needed, answers, err);
    pthread_mutex_lock(&client->lock);
    for (size_t i = 0; i < needed; i++)
        end_loading(client, snapshots[i], answers[i]);
    pthread_mutex_unlock(&client->lock);
    return ok;
}
