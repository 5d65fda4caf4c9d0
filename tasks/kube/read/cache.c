/* A write drops the entries that it touched instead of patching them, which no order of replies can get wrong. */
#include "tasks/kube/read/cache.h"

#include "tasks/base/process.h"
#include "tasks/base/text.h"
#include "tasks/kube/api/await.h"
#include "tasks/kube/api/verbs.h"
#include "tasks/kube/object/object.h"

#include <stdatomic.h>
#include <string.h>

#define TRUSTED_FOR FLOW_SECOND

/* The replies to one kube_cache_fill, which last as long as any entry that points into them. */
typedef struct {
    flow_arena *arena;
    atomic_size_t users;
} shared_replies;

typedef struct cache_entry {
    flow_arena *arena;   /* while loading, the loader's */
    atomic_size_t users; /* the cache, and each arena that has borrowed its objects */
    const char *key, *kind;
    const cJSON *objects;
    bool loading;
    flow_time asked;
    flow_time expires; /* 0 once a write may have overtaken it */
    struct cache_entry *next;
} cache_entry;

typedef struct long_list {
    const char *key, *kind;
    size_t length;   /* SIZE_MAX if it was too large to read */
    size_t bypasses; /* since it was last read, or its kind written */
    struct long_list *next;
} long_list;

struct kube_cache {
    kube_cluster *cluster;
    const char *home;
    bool shared;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t loaded;
    cache_entry *entries;
    long_list *long_lists;
    flow_arena *arena;
};

static void leave_entry(void *pointer)
{
    cache_entry *entry = pointer;
    if (--entry->users == 0)
        flow_arena_free(entry->arena);
}

static void drop_expired(kube_cache *cache)
{
    flow_time now = flow_now(), last_command = process_last_end();
    for (cache_entry **place = &cache->entries; *place;) {
        cache_entry *entry = *place;
        if (entry->asked < last_command) /* a command such as kubectl may have changed anything */
            entry->expires = 0;
        if (entry->loading || entry->expires > now) {
            place = &entry->next;
            continue;
        }
        *place = entry->next;
        leave_entry(entry);
    }
}

static void expire(kube_cache *cache, const char *kind)
{
    for (cache_entry *entry = cache->entries; entry; entry = entry->next)
        if (!kind || text_equal(kind, entry->kind))
            entry->expires = 0;
    for (long_list *list = cache->long_lists; list; list = list->next)
        if (!kind || text_equal(kind, list->kind))
            list->bypasses = 0;
}

void kube_cache_drop(kube_cache *cache, const char *kind)
{
    pthread_mutex_lock(&cache->lock);
    expire(cache, kind);
    drop_expired(cache);
    pthread_mutex_unlock(&cache->lock);
}

static void release(void *pointer)
{
    kube_cache *cache = pointer;
    kube_cache_drop(cache, NULL);
    flow_arena_free(cache->arena);
}

kube_cache *kube_cache_new(flow_arena *arena, kube_cluster *cluster, const char *home, bool shared)
{
    kube_cache *cache = FLOW_NEW(arena, kube_cache, 1);
    *cache = (kube_cache){
        cluster, home, shared, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .arena = flow_arena_new()};
    flow_defer(arena, release, cache);
    return cache;
}

static cache_entry *find(kube_cache *cache, const char *key)
{
    drop_expired(cache);
    cache_entry *entry = cache->entries;
    while (entry && !(entry->expires && text_equal(entry->key, key)))
        entry = entry->next;
    return entry;
}

static const cJSON *fetch(kube_caller caller, kube_ref source, flow_error *err)
{
    cJSON *object = NULL;
    if (!source.name)
        return kube_fetch_all(caller, source, NULL, err);
    return kube_fetch(caller, source, &object, err) ? kube_as_array(caller.arena, object) : NULL;
}

static const char *key_of(flow_arena *arena, kube_ref source)
{
    return flow_format(arena, "%s %s", source.api_version, kube_describe(arena, source));
}

static cache_entry *begin_loading(kube_cache *cache, kube_ref source)
{
    flow_arena *arena = flow_arena_new();
    cache_entry *entry = FLOW_NEW(arena, cache_entry, 1);
    *entry = (cache_entry){.arena = arena,
        .users = 1,
        .key = key_of(arena, source),
        .kind = flow_format(arena, "%s", source.kind),
        .loading = true,
        .asked = flow_now(),
        .expires = FLOW_NEVER,
        .next = cache->entries};
    cache->entries = entry;
    return entry;
}

static long_list *find_long_list(const kube_cache *cache, const char *key)
{
    long_list *list = cache->long_lists;
    while (list && !text_equal(list->key, key))
        list = list->next;
    return list;
}

static void note_length(kube_cache *cache, const cache_entry *entry, size_t length)
{
    long_list *list = find_long_list(cache, entry->key);
    if (!list && !kube_list_pays(length, KUBE_FEW_REQUESTS)) {
        list = FLOW_NEW(cache->arena, long_list, 1);
        *list = (long_list){flow_format(cache->arena, "%s", entry->key), flow_format(cache->arena, "%s", entry->kind),
            .next = cache->long_lists};
        cache->long_lists = list;
    }
    if (list) {
        list->length = length;
        list->bypasses = 0;
    }
}

/* Whether the home's one list of the kind holds what `ref` names. The lists of a shared cluster can be too long to
 * fetch again for each fresh read of an object. */
static bool is_at_home(const kube_cache *cache, kube_ref ref, bool namespaced)
{
    if (namespaced && !(cache->home && text_equal(ref.namespace, cache->home)))
        return false;
    if (!cache->shared)
        return namespaced;
    return ref.name ? !ref.fresh : ref.selector && strstr(ref.selector, KUBE_MANAGED);
}

/* What to ask for, for a ref at home. Writes and reads in turns would fetch a long list again and again, so its parts
 * are asked for one by one until the list would have paid. A shared cluster's list can hold all that users deliver. */
static kube_ref source_at_home(flow_arena *arena, kube_cache *cache, kube_ref ref)
{
    kube_ref whole = {ref.api_version, ref.kind, ref.namespace, .selector = cache->shared ? KUBE_MANAGED : NULL,
        .shortcut = cache->shared};
    long_list *list = cache->long_lists ? find_long_list(cache, key_of(arena, whole)) : NULL;
    if (!list || find(cache, list->key))
        return whole;
    ref.listed = true;
    return find(cache, key_of(arena, ref)) || !kube_list_pays(list->length, ++list->bypasses) ? ref : whole;
}

/* `objects` is NULL if they could not be read. */
static void end_loading(kube_cache *cache, cache_entry *entry, const cJSON *objects)
{
    note_length(cache, entry, json_count(objects));
    entry->objects = objects;
    entry->loading = false;
    entry->expires = objects && entry->expires ? flow_now() + TRUSTED_FOR : 0;
    pthread_cond_broadcast(&cache->loaded);
}

/* Called with the lock held, which it gives up while it asks. */
static cache_entry *load(flow_attempt *at, kube_cache *cache, kube_ref source, flow_error *err)
{
    cache_entry *entry = begin_loading(cache, source);
    pthread_mutex_unlock(&cache->lock);
    const cJSON *objects =
        fetch((kube_caller){.at = at, .arena = entry->arena, .cluster = cache->cluster}, source, err);
    pthread_mutex_lock(&cache->lock);
    end_loading(cache, entry, objects);
    return entry;
}

/* Called with the lock held, which it gives up while it waits or asks. */
static cache_entry *find_or_load(flow_attempt *at, kube_cache *cache, kube_ref ref, bool at_home, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    for (;;) {
        kube_ref source = at_home ? source_at_home(arena, cache, ref) : ref;
        cache_entry *entry = find(cache, key_of(arena, source));
        if (entry && entry->loading) {
            if (kube_await(at, &cache->loaded, &cache->lock, err))
                continue;
            flow_wrap(err, "read %s: no answer from the %s at %s", kube_describe(arena, source), cache->cluster->name,
                cache->cluster->config.server);
            return NULL;
        }
        entry = entry ? entry : load(at, cache, source, err);
        if (entry->objects)
            return entry;
        if (!source.shortcut || err->code != KUBE_CODE_TOO_LARGE) {
            expire(cache, NULL);
            return NULL;
        }
        note_length(cache, entry, SIZE_MAX);
    }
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

static cJSON *in_detail(flow_arena *arena, const cJSON *object, kube_detail detail)
{
    if (detail == KUBE_BORROWED)
        return json_alias(arena, object);
    return detail == KUBE_CONTENT ? copy_content(arena, object, false) : json_copy(arena, object);
}

static cJSON *read_entry(
    flow_attempt *at, kube_cache *cache, kube_ref ref, bool at_home, kube_detail detail, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    pthread_mutex_lock(&cache->lock);
    cache_entry *entry = find_or_load(at, cache, ref, at_home, err);
    cJSON *objects = entry ? JSON_ARRAY(arena, NOTHING) : NULL;
    JSON_EACH (object, entry ? entry->objects : NULL)
        if (!at_home || kube_names(ref, object))
            json_append(arena, objects, NULL, in_detail(arena, object, detail));
    if (entry && detail == KUBE_BORROWED) {
        entry->users++;
        flow_defer(arena, leave_entry, entry);
    }
    pthread_mutex_unlock(&cache->lock);
    return objects;
}

cJSON *kube_cache_read(
    flow_attempt *at, kube_cache *cache, kube_ref ref, bool namespaced, kube_detail detail, flow_error *err)
{
    bool at_home = is_at_home(cache, ref, namespaced);
    cJSON *objects = read_entry(at, cache, ref, at_home, detail, err);
    bool may_be_foreign = at_home && cache->shared && ref.name && objects && !json_first(objects);
    return may_be_foreign ? read_entry(at, cache, ref, false, detail, err) : objects;
}

static void leave_replies(void *pointer)
{
    shared_replies *replies = pointer;
    if (--replies->users == 0)
        flow_arena_free(replies->arena);
}

bool kube_cache_fill(flow_attempt *at, kube_cache *cache, const kube_ref *refs, size_t count, flow_error *err)
{
    flow_arena *arena = flow_arena_new();
    shared_replies *replies = FLOW_NEW(arena, shared_replies, 1);
    *replies = (shared_replies){arena, .users = 1};
    kube_caller caller = {.at = at, .arena = arena, .cluster = cache->cluster};
    cache_entry **entries = FLOW_NEW(arena, cache_entry *, count);
    kube_ref *missing = FLOW_NEW(arena, kube_ref, count);
    size_t needed = 0;
    pthread_mutex_lock(&cache->lock);
    for (const kube_ref *ref = refs; ref < refs + count; ref++) {
        kube_resource resource = kube_resource_known(caller, *ref);
        if (!resource.plural)
            continue;
        kube_ref source =
            is_at_home(cache, *ref, resource.namespaced) ? source_at_home(flow_arena_of(at), cache, *ref) : *ref;
        if (!find(cache, key_of(flow_arena_of(at), source))) {
            entries[needed] = begin_loading(cache, source);
            flow_defer(entries[needed]->arena, leave_replies, replies);
            replies->users++;
            missing[needed++] = source;
        }
    }
    pthread_mutex_unlock(&cache->lock);

    const cJSON **answers = FLOW_NEW(arena, const cJSON *, needed);
    bool ok = kube_fetch_ahead(caller, missing, needed, answers, err);
    pthread_mutex_lock(&cache->lock);
    for (size_t i = 0; i < needed; i++)
        end_loading(cache, entries[i], answers[i]);
    leave_replies(replies);
    pthread_mutex_unlock(&cache->lock);
    return ok;
}
