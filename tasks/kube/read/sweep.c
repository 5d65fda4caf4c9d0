/* The API server lists in the order of its keys, NAMESPACE/NAME. So a share is complete for a kind once that kind's
 * list has passed "OWNER/", and a page can go once the shares that have objects on it are released. */
#include "tasks/kube/read/sweep.h"

#include "tasks/base/arena.h"
#include "tasks/base/index.h"
#include "tasks/base/text.h"
#include "tasks/kube/api/fetch.h"
#include "tasks/kube/object/selector.h"

#include <stdatomic.h>
#include <string.h>

#define FOREIGN KUBE_MANAGED_LABEL "!=" KUBE_MANAGER
enum { FIRST_OBJECTS = 3000, OBJECTS_PER_OWNER = 200 };
/* Pages cost memory here, and each costs the API server a walk through the rest of the list. An owner has twenty small
 * Secrets, and few objects of any other kind. */
enum { PAGE_SIZE = 100, SECRETS_PAGE_SIZE = 500 };

typedef struct {
    const char *name;
    bool by_namespace; /* else its objects belong to owners by their names */

    pthread_mutex_t lock; /* guards the rest, and is held while a page is read */
    kube_pager pager;
    bool ended;
    char position[512]; /* the last key, as far as it tells of the owner */
} listing;

typedef struct {
    flow_arena *arena;
    atomic_uint users;
} page;

struct kube_share {
    kube_sweep *sweep;
    const char *owner, *last_key;
    atomic_bool refused;

    /* Guarded by the sweep's lock. */
    bool released;
    flow_arena *arena; /* NULL while it holds nothing */
    text_index *found; /* from a listing's name to an array that borrows from pages */
};

struct kube_sweep {
    kube_cluster *cluster;
    const char *common_namespace;
    flow_cancel *cancel;
    flow_time timeout;
    kube_cache *others;
    text_index *shares;
    atomic_long objects_left; /* that lists may still ask for */
    atomic_bool given_up;

    pthread_mutex_t lock; /* guards the rest */
    flow_arena *arena;
    text_index *listings;
};

kube_sweep *kube_sweep_new(
    flow_arena *arena, kube_cluster *cluster, const char *common_namespace, flow_cancel *cancel, flow_time timeout)
{
    kube_sweep *sweep = FLOW_NEW(arena, kube_sweep, 1);
    flow_arena *own = arena_adopt(arena, flow_arena_new());
    *sweep = (kube_sweep){cluster, common_namespace, cancel, timeout, kube_cache_new(arena, cluster), index_new(own),
        FIRST_OBJECTS, .lock = PTHREAD_MUTEX_INITIALIZER, .arena = own, .listings = index_new(own)};
    return sweep;
}

void kube_share_release(kube_share *share)
{
    pthread_mutex_lock(&share->sweep->lock);
    flow_arena *held = share->arena;
    share->arena = NULL;
    share->released = true;
    pthread_mutex_unlock(&share->sweep->lock);
    flow_arena_free(held);
}

static void release_share(void *share)
{
    kube_share_release(share);
}

kube_share *kube_sweep_add(kube_sweep *sweep, const char *owner)
{
    kube_share *share = FLOW_NEW(sweep->arena, kube_share, 1);
    *share = (kube_share){
        sweep, flow_format(sweep->arena, "%s", owner), .last_key = flow_format(sweep->arena, "%s/", owner)};
    index_set(sweep->shares, share->owner, share);
    flow_defer(sweep->arena, release_share, share);
    sweep->objects_left += OBJECTS_PER_OWNER;
    return share;
}

int kube_sweep_order(const char *left, const char *right)
{
    for (; *left && *left == *right; right++)
        left++;
    return (*left ? *left : '/') - (*right ? *right : '/');
}

bool kube_share_refuse(void *share, flow_error *err)
{
    ((kube_share *)share)->refused = true;
    return flow_fail(err, FLOW_PERMANENT, "that needs a run with fresh reads");
}

bool kube_share_has_refused(const kube_share *share)
{
    return share->refused;
}

kube_cluster *kube_share_cluster(const kube_share *share)
{
    return share->sweep->cluster;
}

static void leave_page(void *pointer)
{
    page *p = pointer;
    if (--p->users == 0)
        flow_arena_free(p->arena);
}

static void give(kube_share *share, const listing *list, page *from, const cJSON *object)
{
    if (!share->arena) {
        share->arena = flow_arena_new();
        share->found = index_new(share->arena);
    }
    cJSON *objects = index_get(share->found, list->name);
    if (!objects) {
        objects = JSON_ARRAY(share->arena, NOTHING);
        index_set(share->found, list->name, objects);
    }
    json_borrow(share->arena, objects, object);
    from->users++;
    flow_defer(share->arena, leave_page, from);
}

/* False if the objects are not in the order of their keys. */
static bool hand_out(kube_sweep *sweep, listing *list, page *from, const cJSON *objects)
{
    bool ordered = true;
    pthread_mutex_lock(&sweep->lock);
    JSON_EACH (object, objects) {
        const char *key = list->by_namespace
                              ? flow_format(from->arena, "%s/", text_or(JSON_TEXT(object, "metadata", "namespace"), ""))
                              : kube_name(object);
        ordered &= strcmp(key, list->position) >= 0;
        snprintf(list->position, sizeof list->position, "%s", key);
        kube_share *share = index_get(sweep->shares, flow_copy(from->arena, key, strcspn(key, "./")));
        if (share && !share->released)
            give(share, list, from, object);
    }
    pthread_mutex_unlock(&sweep->lock);
    if (!ordered)
        *list->position = '\0';
    return ordered;
}

/* A list that starts over would show another moment, so that is a failure here. */
static bool read_page(kube_sweep *sweep, listing *list)
{
    if (atomic_fetch_sub(&sweep->objects_left, list->pager.page_size) <= 0)
        return false;
    flow_arena *arena = flow_arena_new();
    page *p = FLOW_NEW(arena, page, 1);
    *p = (page){arena, .users = 1};
    kube_caller caller = {
        flow_attempt_new(arena, sweep->cancel, sweep->timeout, NULL), arena, .cluster = sweep->cluster};
    flow_error ignored; /* each owner's own run will meet the cause, and name it */
    const cJSON *objects = kube_fetch_page(caller, &list->pager, &ignored);
    bool ok = objects && !list->pager.restarts && hand_out(sweep, list, p, objects);
    list->ended = ok && !list->pager.next;
    leave_page(p);
    return ok;
}

static bool is_past(const listing *list, const kube_share *share)
{
    return list->ended || strcmp(list->position, share->last_key) > 0;
}

static bool read_past(kube_share *share, listing *list, flow_error *err)
{
    kube_sweep *sweep = share->sweep;
    pthread_mutex_lock(&list->lock);
    while (!sweep->given_up && !is_past(list, share))
        if (!read_page(sweep, list))
            sweep->given_up = true;
    bool complete = is_past(list, share);
    pthread_mutex_unlock(&list->lock);
    return complete || kube_share_refuse(share, err);
}

typedef enum { BEYOND, BY_NAMESPACE, BY_NAME } ownership;

static ownership ownership_of(flow_arena *arena, const kube_share *share, kube_ref ref, bool namespaced)
{
    if (!namespaced)
        return text_equal(ref.kind, "Namespace") && text_equal(ref.name, share->owner) ? BY_NAME : BEYOND;
    if (text_equal(ref.namespace, share->owner))
        return BY_NAMESPACE;
    bool named = ref.name && text_equal(flow_copy(arena, ref.name, strcspn(ref.name, ".")), share->owner);
    return named && text_equal(ref.namespace, share->sweep->common_namespace) ? BY_NAME : BEYOND;
}

static listing *listing_of(flow_arena *scratch, kube_sweep *sweep, kube_ref all, ownership owned)
{
    const char *name = flow_format(
        scratch, "%s %s %s %s", all.kind, all.api_version, text_or(all.namespace, ""), text_or(all.selector, ""));
    pthread_mutex_lock(&sweep->lock);
    flow_arena *arena = sweep->arena;
    listing *list = index_get(sweep->listings, name);
    if (!list) {
        all.api_version = flow_format(arena, "%s", all.api_version);
        all.kind = flow_format(arena, "%s", all.kind);
        bool own_secrets =
            owned == BY_NAMESPACE && text_equal(all.kind, "Secret") && text_equal(all.selector, KUBE_MANAGED);
        list = FLOW_NEW(arena, listing, 1);
        *list = (listing){flow_format(arena, "%s", name), owned == BY_NAMESPACE, PTHREAD_MUTEX_INITIALIZER,
            .pager = {all, arena_adopt(arena, flow_arena_new()), .metadata_only = text_equal(all.selector, FOREIGN),
                .page_size = own_secrets ? SECRETS_PAGE_SIZE : PAGE_SIZE}};
        if (list->by_namespace)
            list->pager.fields = flow_format(arena, "metadata.namespace!=%s", sweep->common_namespace);
        index_set(sweep->listings, list->name, list);
    }
    pthread_mutex_unlock(&sweep->lock);
    return list;
}

/* The caller may change the nodes, so those are copied. Their texts, which are most of an object, stay on the page. */
static void add_copy(flow_arena *arena, cJSON *parent, const cJSON *node, const cJSON *left_out)
{
    cJSON *copy = FLOW_NEW(arena, cJSON, 1);
    *copy = *node;
    copy->next = copy->prev = copy->child = NULL;
    cJSON_AddItemToArray(parent, copy);
    for (const cJSON *child = node->child; child; child = child->next)
        if (child != left_out)
            add_copy(arena, copy, child, left_out);
}

/* What `ref` names among the share's part of a list. */
static cJSON *read_listed(
    flow_arena *arena, kube_share *share, listing *list, kube_ref ref, kube_detail detail, flow_error *err)
{
    if (!read_past(share, list, err))
        return NULL;
    pthread_mutex_lock(&share->sweep->lock);
    const cJSON *found = share->arena ? index_get(share->found, list->name) : NULL;
    pthread_mutex_unlock(&share->sweep->lock);
    cJSON *objects = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (object, found)
        if (kube_names(ref, object))
            add_copy(
                arena, objects, object, detail == KUBE_CONTENT ? JSON_AT(object, "metadata", "managedFields") : NULL);
    return objects;
}

cJSON *kube_share_read(
    flow_attempt *at, kube_share *share, kube_ref ref, bool namespaced, kube_detail detail, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    kube_sweep *sweep = share->sweep;
    ownership owned = ownership_of(arena, share, ref, namespaced);
    kube_ref all = {
        ref.api_version, ref.kind, .namespace = namespaced && owned == BY_NAME ? sweep->common_namespace : NULL};

    if (owned != BEYOND && text_equal(ref.api_version, "v1") && text_among(ref.kind, TEXTS("Secret", "ConfigMap"))) {
        all.selector = FOREIGN;
        const cJSON *foreign = read_listed(arena, share, listing_of(arena, sweep, all, owned), ref, detail, err);
        if (!foreign)
            return NULL;
        owned = json_first(foreign) ? BEYOND : owned;
        all.selector = KUBE_MANAGED;
    }
    return owned == BEYOND ? kube_cache_read(at, sweep->others, ref, (kube_ref){0}, detail, err)
                           : read_listed(arena, share, listing_of(arena, sweep, all, owned), ref, detail, err);
}
