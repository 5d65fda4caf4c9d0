#include "tasks/kube/read/many.h"

#include "tasks/base/text.h"
#include "tasks/kube/api/fetch.h"
#include "tasks/kube/read/read.h"

enum {
    FEW = 16,           /* this many requests overlap in one round trip, so a list would save none */
    FEW_NAMESPACES = 4, /* a kind that is spread over more is listed across the cluster */
    CACHED = 32,        /* a survey of more bypasses the cache, where each look-up scans a list */
    CHUNK = 64,         /* replies that are held at a time */
    PAGE = 100,         /* the same for a list */
    STRANGERS = 4,      /* a list is abandoned once it has brought this many objects for each that is wanted */
};

typedef struct {
    flow_attempt *at;
    kube_client *client;
    kube_visitor *visit;
    void *user;
} reader;

/* A dry client may have written the object, so even one that the cluster lacks is looked up. */
static void offer(const reader *r, flow_arena *arena, const cJSON *object, const cJSON *live)
{
    if (r->client->options.dry) {
        cJSON *found = JSON_ARRAY(arena, NOTHING);
        if (live)
            json_borrow(arena, found, live);
        live = json_first(kube_overlay_read(arena, r->client->overlay, kube_ref_of(object), found));
    }
    if (live)
        r->visit(r->user, object, live);
}

/* An array of arrays, each of the objects for which `key_of` gives the same. */
static cJSON *group_by(flow_arena *arena, const cJSON *objects, const char *(*key_of)(flow_arena *, const cJSON *))
{
    cJSON *groups = JSON_ARRAY(arena, NOTHING);
    text_index *index = index_new(arena);
    JSON_EACH (object, objects) {
        const char *key = key_of(arena, object);
        cJSON *group = index_get(index, key);
        if (!group) {
            json_append(arena, groups, NULL, group = JSON_ARRAY(arena, NOTHING));
            index_set(index, key, group);
        }
        json_borrow(arena, group, object);
    }
    return groups;
}

static const char *kind_and_label(flow_arena *arena, const cJSON *object)
{
    kube_ref ref = kube_ref_of(object);
    return flow_format(arena, "%s %s %s", ref.api_version, ref.kind, kube_managed_by(object));
}

static const char *namespace_of(flow_arena *arena, const cJSON *object)
{
    (void)arena;
    return text_or(kube_ref_of(object).namespace, "");
}

static bool fetch_chunk(const reader *r, const cJSON **next, flow_error *err)
{
    kube_caller caller = {.at = r->at, .arena = flow_arena_new(), .cluster = r->client->cluster};
    kube_ref refs[CHUNK];
    const cJSON *answers[CHUNK] = {0};
    size_t count = 0;
    for (const cJSON *object = *next; object && count < CHUNK; object = object->next, count++) {
        refs[count] = kube_ref_of(object);
        refs[count].listed = !r->client->options.shared && text_equal(refs[count].namespace, r->client->options.home);
    }

    bool ok = kube_fetch_ahead(caller, refs, count, answers, err);
    for (size_t i = 0; ok && i < count; i++, *next = (*next)->next) {
        cJSON *live = json_first(answers[i]);
        ok = answers[i] || kube_fetch(caller, refs[i], &live, err); /* once more, to learn the cause */
        if (ok)
            offer(r, caller.arena, *next, live);
    }
    flow_arena_free(caller.arena);
    return ok;
}

static bool fetch_each(const reader *r, const cJSON *objects, flow_error *err)
{
    for (const cJSON *next = json_first(objects); next;)
        if (!fetch_chunk(r, &next, err))
            return false;
    return true;
}

/* Offers the objects of one kind and label that a list finds, and returns the others. `*complete` tells whether the
 * list was read to its end. One that fails is no error: reading by name may be allowed, and else names the cause. */
static cJSON *list_group(const reader *r, const cJSON *objects, const char *namespace, bool *complete)
{
    flow_arena *arena = flow_arena_of(r->at);
    text_index *missing = kube_index(arena, objects);
    kube_ref ref = kube_ref_of(json_first(objects));
    const char *selector = flow_format(arena, KUBE_MANAGED_LABEL "=%s", kube_managed_by(json_first(objects)));
    kube_pager pager = {
        {ref.api_version, ref.kind, namespace, .selector = selector}, .arena = arena, .page_size = PAGE};
    size_t seen = 0, unfound = json_count(objects), limit = STRANGERS * unfound;
    do {
        flow_error ignored;
        kube_caller caller = {.at = r->at, .arena = flow_arena_new(), .cluster = r->client->cluster};
        const cJSON *page = kube_fetch_page(caller, &pager, &ignored);
        JSON_EACH (live, page) {
            const cJSON *object = index_take(missing, kube_identity(caller.arena, kube_ref_of(live)));
            if (object) {
                offer(r, caller.arena, object, live);
                unfound--;
            }
            seen++;
        }
        *complete = page && !pager.next;
        flow_arena_free(caller.arena);
    } while (pager.next && unfound && seen < limit);

    cJSON *rest = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (object, objects)
        if (index_get(missing, kube_identity(arena, kube_ref_of(object))))
            json_borrow(arena, rest, object);
    return rest;
}

typedef enum { LIST_NEVER, LIST_FIRST, LIST_ONLY } listing;

/* Adds to `unread` those of a group that are left to be read by name. */
static void list_or_keep(const reader *r, const cJSON *group, const char *namespace, listing use, cJSON *unread)
{
    bool complete = false;
    if (use != LIST_NEVER && json_count(group) > FEW)
        group = list_group(r, group, namespace, &complete);
    JSON_EACH (object, complete && use == LIST_ONLY ? NULL : group)
        json_borrow(flow_arena_of(r->at), unread, object);
}

/* Lists what is worth a list, and returns the objects that are left to be read by name. */
static cJSON *narrow_down(const reader *r, const cJSON *objects, listing use, flow_error *err)
{
    flow_arena *arena = flow_arena_of(r->at);
    cJSON *unread = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (of_kind, group_by(arena, objects, kind_and_label)) {
        kube_resource resource;
        if (!kube_resource_find(kube_caller_of(r->at, r->client), kube_ref_of(json_first(of_kind)), &resource, err))
            return NULL;
        if (!resource.plural || !r->client->cluster) {
            JSON_EACH (object, of_kind)
                offer(r, arena, object, NULL);
            continue;
        }

        const cJSON *groups = group_by(arena, of_kind, namespace_of);
        if (json_count(groups) > FEW_NAMESPACES) {
            list_or_keep(r, of_kind, NULL, use, unread);
            continue;
        }
        JSON_EACH (group, groups)
            list_or_keep(r, group, kube_ref_of(json_first(group)).namespace, use, unread);
    }
    return unread;
}

bool kube_prefetch_objects(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err)
{
    kube_ref *refs = FLOW_NEW(flow_arena_of(at), kube_ref, json_count(objects));
    size_t count = 0;
    JSON_EACH (object, objects)
        if (kube_name(object))
            refs[count++] = kube_ref_of(object);
    return count < 2 || kube_prefetch(at, client, refs, count, err);
}

bool kube_survey(
    flow_attempt *at, kube_client *client, const cJSON *objects, kube_visitor *visit, void *user, flow_error *err)
{
    reader r = {at, client, visit, user};
    const cJSON *unread = narrow_down(&r, objects, LIST_ONLY, err);
    if (!unread || json_count(unread) > CACHED)
        return unread && fetch_each(&r, unread, err);

    if (!kube_prefetch_objects(at, client, unread, err))
        return false;
    JSON_EACH (object, unread) {
        cJSON *live = NULL;
        if (!kube_get_for_write(at, client, kube_ref_of(object), &live, err))
            return false;
        if (live)
            visit(user, object, live);
    }
    return true;
}

typedef struct {
    flow_arena *arena;
    text_index *found;
} collection;

static void collect(void *user, const cJSON *object, const cJSON *live)
{
    const collection *c = user;
    index_set(c->found, kube_identity(c->arena, kube_ref_of(object)), json_copy(c->arena, live));
}

static text_index *get(flow_attempt *at, kube_client *client, const cJSON *objects, listing use, flow_error *err)
{
    collection c = {flow_arena_of(at), index_new(flow_arena_of(at))};
    reader r = {at, client, collect, &c};
    const cJSON *unread = narrow_down(&r, objects, use, err);
    return unread && fetch_each(&r, unread, err) ? c.found : NULL;
}

text_index *kube_get_all(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err)
{
    return get(at, client, objects, LIST_FIRST, err);
}

text_index *kube_get_each(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err)
{
    return get(at, client, objects, LIST_NEVER, err);
}
