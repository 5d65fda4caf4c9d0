#include "tasks/kube/read/read.h"

#include "tasks/base/text.h"
#include "tasks/kube/api/verbs.h"
#include "tasks/kube/object/size.h"

/* For reading many objects by name. */
enum {
    FEW_NAMESPACES = 4,        /* a kind that is spread over more is listed across the cluster */
    CACHED = 32,               /* more bypass the cache, where each look-up scans a list */
    CHUNK = KUBE_FEW_REQUESTS, /* replies that are held at a time, at most */
    PAGE = 100,                /* the same for a list */
};

bool kube_serves(flow_attempt *at, kube_client *client, kube_ref ref, bool *served, bool *namespaced, flow_error *err)
{
    kube_resource resource;
    if (!kube_resource_find(kube_caller_of(at, client), ref, &resource, err))
        return false;
    *served = resource.plural != NULL;
    *namespaced = resource.namespaced;
    return true;
}

bool kube_namespaced(flow_attempt *at, kube_client *client, kube_ref ref, bool *namespaced, flow_error *err)
{
    bool served = false;
    return kube_serves(at, client, ref, &served, namespaced, err) &&
           (served || client->options.dry || kube_unknown_kind(kube_caller_of(at, client), ref, err));
}

/* False if the client's source is a snapshot, or an empty cluster. */
static bool reads_live(const kube_client *client)
{
    return client->cluster && !(client->options.view && kube_view_cluster(client->options.view) == client->cluster);
}

static cJSON *read_all(flow_attempt *at, kube_client *client, kube_ref ref, kube_detail detail, flow_error *err)
{
    if (client->options.withholds_secrets && text_equal(ref.kind, "Secret")) {
        flow_fail(err, FLOW_PERMANENT, "no right to read Secrets");
        err->code = KUBE_CODE_WITHHELD;
        return NULL;
    }
    bool served, namespaced;
    if (!kube_serves(at, client, ref, &served, &namespaced, err))
        return NULL;
    if (ref.fresh) /* no later read may be older than this one either */
        kube_cache_drop(client->cache, ref.kind);
    cJSON *objects = !client->cluster || !served ? JSON_ARRAY(flow_arena_of(at), NOTHING)
                     : reads_live(client)        ? kube_cache_read(at, client->cache, ref, namespaced, detail, err)
                                          : kube_view_read(at, client->options.view, ref, namespaced, detail, err);
    return kube_with_own_writes(flow_arena_of(at), client, ref, objects);
}

static bool read_one(
    flow_attempt *at, kube_client *client, kube_ref ref, kube_detail detail, cJSON **object, flow_error *err)
{
    *object = NULL;
    if (!ref.name)
        return flow_fail(err, FLOW_PERMANENT, "a %s needs a name", text_or(ref.kind, "Kubernetes object"));
    const cJSON *objects = read_all(at, client, ref, detail, err);
    *object = json_first(objects);
    return objects != NULL;
}

cJSON *kube_list(flow_attempt *at, kube_client *client, kube_ref ref, flow_error *err)
{
    return read_all(at, client, ref, KUBE_CONTENT, err);
}

const cJSON *kube_look(flow_attempt *at, kube_client *client, kube_ref ref, flow_error *err)
{
    return read_all(at, client, ref, KUBE_BORROWED, err);
}

bool kube_get(flow_attempt *at, kube_client *client, kube_ref ref, cJSON **object, flow_error *err)
{
    return read_one(at, client, ref, KUBE_CONTENT, object, err);
}

bool kube_get_for_write(flow_attempt *at, kube_client *client, kube_ref ref, cJSON **object, flow_error *err)
{
    return read_one(at, client, ref, KUBE_WITH_MANAGERS, object, err);
}

bool kube_prefetch(flow_attempt *at, kube_client *client, const kube_ref *refs, size_t count, flow_error *err)
{
    return !reads_live(client) || kube_cache_fill(at, client->cache, refs, count, err);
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

/* A dry client's own objects come with the last page. */
static const cJSON *read_page(
    flow_attempt *at, kube_client *client, flow_arena *arena, kube_pager *pager, flow_error *err)
{
    if (!client->cluster || (client->options.dry && !reads_live(client) && !pager->metadata_only))
        return kube_list(at, client, pager->ref, err);
    kube_caller caller = {.at = at, .arena = arena, .cluster = client->cluster};
    cJSON *page = kube_fetch_page(caller, pager, err);
    return pager->next ? kube_without_own_writes(arena, client, page)
                       : kube_with_own_writes(arena, client, pager->ref, page);
}

bool kube_each(
    flow_attempt *at, kube_client *client, kube_ref ref, kube_page_visitor *visit, void *user, flow_error *err)
{
    kube_pager pager = {.ref = ref, .arena = flow_arena_of(at)};
    bool ok = true;
    do {
        flow_arena *arena = flow_arena_new();
        const cJSON *page = read_page(at, client, arena, &pager, err);
        ok = page && visit(at, user, page, err);
        flow_arena_free(arena);
    } while (ok && pager.next);
    return ok;
}

bool kube_each_metadata(flow_attempt *at, kube_client *client, kube_ref ref, unsigned page_size,
    kube_page_visitor *visit, void *user, flow_error *err)
{
    kube_pager pager = {
        ref, flow_arena_of(at), .metadata_only = true, .may_mix_versions = true, .page_size = page_size};
    bool ok = true;
    do {
        flow_arena *lasting = flow_swap_arena(at, flow_arena_new());
        const cJSON *page = read_page(at, client, flow_arena_of(at), &pager, err);
        ok = page && visit(at, user, page, err);
        flow_arena_free(flow_swap_arena(at, lasting));
    } while (ok && pager.next);
    return ok;
}

bool kube_any(flow_attempt *at, kube_client *client, kube_ref ref, bool *any, flow_error *err)
{
    kube_pager pager = {ref, flow_arena_of(at), .metadata_only = true, .page_size = 1};
    const cJSON *page = NULL;
    do
        page = read_page(at, client, pager.arena, &pager, err);
    while (page && !json_first(page) && pager.next);
    *any = json_first(page) != NULL;
    return page != NULL;
}

const char *kube_read_path(flow_attempt *at, kube_client *client, const char *path, flow_error *err)
{
    if (!client->cluster)
        return "";
    kube_request request = {.path = path, .plain = true};
    if (kube_send(kube_caller_of(at, client), &request, err))
        return request.reply.text;
    flow_wrap(err, "read %s", path);
    return NULL;
}

bool kube_read_document(flow_attempt *at, kube_client *client, const char *path, cJSON **document, flow_error *err)
{
    const char *body = kube_read_path(at, client, path, err);
    if (!body)
        return false;
    *document = json_parse(flow_arena_of(at), body, strlen(body));
    return *document || !*body || flow_fail(err, FLOW_TRANSIENT, "the answer for %s is not JSON", path);
}

/* How far a list by the managed-by label stands in for reading objects by name. */
typedef enum { LIST_NEVER, LIST_FIRST, LIST_ONLY } list_use;

typedef struct {
    flow_attempt *at;
    kube_client *client;
    list_use lists;
    kube_visitor *visit;
    void *user;
} reader;

/* A dry client may have written the object, so even one that the cluster lacks is looked up. */
static void offer(const reader *r, flow_arena *arena, const cJSON *object, const cJSON *live)
{
    live = json_first(kube_with_own_writes(arena, r->client, kube_ref_of(object), kube_as_array(arena, live)));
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

/* Large objects get groups of their own. */
static const char *kind_and_label(flow_arena *arena, const cJSON *object)
{
    kube_ref ref = kube_ref_of(object);
    return flow_format(arena, "%s %s %s %d", ref.api_version, ref.kind, kube_managed_by(object), kube_is_large(object));
}

static const char *namespace_of(flow_arena *arena, const cJSON *object)
{
    (void)arena;
    return text_or(kube_ref_of(object).namespace, "");
}

/* Offers those of a group of one kind and label that a list finds, and adds to `unread` those that are left to be read
 * by name. A list that fails is no error: reading by name may be allowed, and else names the cause. */
static void list_group(const reader *r, const cJSON *group, const char *namespace, cJSON *unread)
{
    flow_arena *arena = flow_arena_of(r->at);
    text_index *missing = kube_index(arena, group);
    kube_ref ref = kube_ref_of(json_first(group));
    const char *selector = flow_format(arena, KUBE_MANAGED_LABEL "=%s", kube_managed_by(json_first(group)));
    kube_pager pager = {
        {ref.api_version, ref.kind, namespace, .selector = selector, .shortcut = true}, arena, .page_size = PAGE};
    size_t wanted = json_count(group), found = 0, listed = 0;
    bool complete = false;
    bool goes_on = r->lists != LIST_NEVER && wanted > KUBE_FEW_REQUESTS && !kube_is_large(json_first(group));
    while (goes_on) {
        flow_error ignored;
        kube_caller caller = {.at = r->at, .arena = flow_arena_new(), .cluster = r->client->cluster};
        const cJSON *page = kube_fetch_page(caller, &pager, &ignored);
        JSON_EACH (live, page) {
            const cJSON *object = index_take(missing, kube_identity(caller.arena, kube_ref_of(live)));
            if (object)
                offer(r, caller.arena, object, live);
            found += object != NULL;
            listed++;
        }
        complete = page && !pager.next;
        goes_on = pager.next && found < wanted && kube_list_pays(listed, wanted);
        flow_arena_free(caller.arena);
    }
    JSON_EACH (object, complete && r->lists == LIST_ONLY ? NULL : group)
        if (index_get(missing, kube_identity(arena, kube_ref_of(object))))
            json_borrow(arena, unread, object);
}

/* Lists what is worth a list, and returns the objects that are left to be read by name. */
static cJSON *list_groups(const reader *r, const cJSON *objects, flow_error *err)
{
    flow_arena *arena = flow_arena_of(r->at);
    cJSON *unread = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (of_kind, group_by(arena, objects, kind_and_label)) {
        bool served, namespaced;
        if (!kube_serves(r->at, r->client, kube_ref_of(json_first(of_kind)), &served, &namespaced, err))
            return NULL;
        const cJSON *groups = group_by(arena, of_kind, namespace_of);
        if (!served) {
            JSON_EACH (object, of_kind)
                offer(r, arena, object, NULL);
        } else if (json_count(groups) > FEW_NAMESPACES) {
            list_group(r, of_kind, NULL, unread);
        } else {
            JSON_EACH (group, groups)
                list_group(r, group, kube_ref_of(json_first(group)).namespace, unread);
        }
    }
    return unread;
}

/* Reads a chunk from `*next` on, and moves that past it. In a control plane's namespace a Job may only list. */
static bool fetch_chunk(const reader *r, const cJSON **next, flow_error *err)
{
    kube_caller caller = {.at = r->at, .arena = flow_arena_new(), .cluster = r->client->cluster};
    kube_ref refs[CHUNK];
    const cJSON *answers[CHUNK] = {0};
    const cJSON *chunk = kube_portion(caller.arena, next, CHUNK);
    size_t count = 0;
    for (const cJSON *object = json_first(chunk); object; object = object->next, count++) {
        refs[count] = kube_ref_of(object);
        refs[count].listed = !r->client->options.shared && text_equal(refs[count].namespace, r->client->options.home);
    }

    bool ok = kube_fetch_ahead(caller, refs, count, answers, err);
    const cJSON *object = json_first(chunk);
    for (size_t i = 0; ok && i < count; i++, object = object->next) {
        cJSON *live = json_first(answers[i]);
        ok = answers[i] || kube_fetch(caller, refs[i], &live, err); /* once more, to learn the cause */
        if (ok)
            offer(r, caller.arena, object, live);
    }
    flow_arena_free(caller.arena);
    return ok;
}

bool kube_suit_cache(const cJSON *objects)
{
    size_t count = 0;
    JSON_EACH (object, objects)
        if (++count > CACHED || kube_is_large(object))
            return false;
    return true;
}

static bool read_many(const reader *r, const cJSON *objects, flow_error *err)
{
    bool live_source = reads_live(r->client);
    const cJSON *unread = live_source ? list_groups(r, objects, err) : objects;
    if (live_source && !unread)
        return false;
    if (live_source && (r->lists != LIST_ONLY || !kube_suit_cache(unread))) {
        for (const cJSON *next = json_first(unread); next;)
            if (!fetch_chunk(r, &next, err))
                return false;
        return true;
    }

    if (!kube_prefetch_objects(r->at, r->client, unread, err))
        return false;
    JSON_EACH (object, unread) {
        cJSON *live = NULL;
        if (!kube_get_for_write(r->at, r->client, kube_ref_of(object), &live, err))
            return false;
        if (live)
            r->visit(r->user, object, live);
    }
    return true;
}

bool kube_visit_live(
    flow_attempt *at, kube_client *client, const cJSON *objects, kube_visitor *visit, void *user, flow_error *err)
{
    return read_many(&(reader){at, client, LIST_ONLY, visit, user}, objects, err);
}

bool kube_visit_all(
    flow_attempt *at, kube_client *client, const cJSON *objects, kube_visitor *visit, void *user, flow_error *err)
{
    return read_many(&(reader){at, client, LIST_FIRST, visit, user}, objects, err);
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

static text_index *get(flow_attempt *at, kube_client *client, const cJSON *objects, list_use lists, flow_error *err)
{
    collection c = {flow_arena_of(at), index_new(flow_arena_of(at))};
    return read_many(&(reader){at, client, lists, collect, &c}, objects, err) ? c.found : NULL;
}

text_index *kube_get_all(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err)
{
    return get(at, client, objects, LIST_FIRST, err);
}

text_index *kube_get_each(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err)
{
    return get(at, client, objects, LIST_NEVER, err);
}
