/* The API server lists in the order of its keys, NAMESPACE/NAME. So a view is complete for a kind once that kind's
 * list has passed "OWNER/", and a page can go once the views that have objects on it are released. */
#include "tasks/kube/read/snapshot.h"

#include "tasks/base/arena.h"
#include "tasks/base/index.h"
#include "tasks/base/text.h"
#include "tasks/kube/api/verbs.h"
#include "tasks/kube/object/object.h"

#include <stdatomic.h>
#include <string.h>

#define FOREIGN KUBE_MANAGED_LABEL "!=" KUBE_MANAGER
/* The requests that the lists count as saving: for each owner, and besides so that a small fleet survives strangers. */
enum { REQUESTS_PER_OWNER = 50, SPARE_REQUESTS = 750 };
/* Pages cost memory here, and each costs the API server a walk through the rest of the list. An owner has twenty small
 * Secrets, and few objects of any other kind. */
enum { PAGE_SIZE = 100, SECRETS_PAGE_SIZE = 500 };

typedef struct {
    flow_arena *arena;
    atomic_uint users;
} page;

typedef struct listing {
    kube_ref all;
    bool by_namespace; /* else its objects belong to owners by their names */
    struct listing *next;

    pthread_mutex_t lock; /* guards these two, and is held while a page is read */
    kube_pager pager;
    page *coming; /* the next one, if it has been asked for */

    /* Written with the snapshot's lock too. */
    bool ended;
    char position[512]; /* the last key, as far as it tells of the owner */
} listing;

/* A view's part of a list. */
typedef struct share {
    const listing *list;
    cJSON *objects; /* an array that borrows from pages */
    struct share *next;
} share;

struct kube_view {
    kube_snapshot *snapshot;
    const char *owner, *last_key;
    atomic_bool refused;

    /* Guarded by the snapshot's lock. */
    bool released;
    flow_arena *arena; /* NULL while it holds nothing */
    share *shares;
};

struct kube_snapshot {
    kube_cluster *cluster;
    const char *common_namespace;
    flow_cancel *cancel;
    flow_time timeout;
    kube_cache *others; /* for what lies outside the views */
    text_index *views;
    const char *last_key; /* of all views */
    size_t requests_saved;
    atomic_size_t objects_asked; /* by all lists */
    atomic_bool given_up;

    pthread_mutex_t lock; /* guards the rest */
    flow_arena *arena;
    listing *listings;
};

kube_snapshot *kube_snapshot_new(
    flow_arena *arena, kube_cluster *cluster, const char *common_namespace, flow_cancel *cancel, flow_time timeout)
{
    kube_snapshot *snapshot = FLOW_NEW(arena, kube_snapshot, 1);
    flow_arena *own = arena_adopt(arena, flow_arena_new());
    *snapshot = (kube_snapshot){cluster, common_namespace, cancel, timeout, kube_cache_new(arena, cluster, NULL, false),
        index_new(own), "", SPARE_REQUESTS, .lock = PTHREAD_MUTEX_INITIALIZER, .arena = own};
    return snapshot;
}

void kube_view_release(kube_view *view)
{
    pthread_mutex_lock(&view->snapshot->lock);
    flow_arena *held = view->arena;
    view->arena = NULL;
    view->shares = NULL;
    view->released = true;
    pthread_mutex_unlock(&view->snapshot->lock);
    flow_arena_free(held);
}

static void release_view(void *view)
{
    kube_view_release(view);
}

kube_view *kube_view_new(kube_snapshot *snapshot, const char *owner)
{
    kube_view *view = FLOW_NEW(snapshot->arena, kube_view, 1);
    *view = (kube_view){
        snapshot, flow_format(snapshot->arena, "%s", owner), .last_key = flow_format(snapshot->arena, "%s/", owner)};
    index_set(snapshot->views, view->owner, view);
    if (strcmp(view->last_key, snapshot->last_key) > 0)
        snapshot->last_key = view->last_key;
    flow_defer(snapshot->arena, release_view, view);
    snapshot->requests_saved += REQUESTS_PER_OWNER;
    return view;
}

int kube_snapshot_order(const char *left, const char *right)
{
    for (; *left && *left == *right; right++)
        left++;
    return (*left ? *left : '/') - (*right ? *right : '/');
}

bool kube_view_refuse(void *view, flow_error *err)
{
    ((kube_view *)view)->refused = true;
    return flow_fail(err, FLOW_PERMANENT, "that needs a run with fresh reads");
}

bool kube_view_has_refused(const kube_view *view)
{
    return view->refused;
}

kube_cluster *kube_view_cluster(const kube_view *view)
{
    return view->snapshot->cluster;
}

static void leave_page(void *pointer)
{
    page *p = pointer;
    if (--p->users == 0)
        flow_arena_free(p->arena);
}

static cJSON *objects_of(const kube_view *view, const listing *list)
{
    const share *part = view->shares;
    while (part && part->list != list)
        part = part->next;
    return part ? part->objects : NULL;
}

static void give(kube_view *view, const listing *list, page *from, const cJSON *object)
{
    if (!view->arena)
        view->arena = flow_arena_new();
    if (!objects_of(view, list)) {
        share *part = FLOW_NEW(view->arena, share, 1);
        *part = (share){list, JSON_ARRAY(view->arena, NOTHING), view->shares};
        view->shares = part;
    }
    json_borrow(view->arena, objects_of(view, list), object);
    from->users++;
    flow_defer(view->arena, leave_page, from);
}

/* False if the objects are not in the order of their keys. */
static bool hand_out(kube_snapshot *snapshot, listing *list, page *from, const cJSON *objects)
{
    bool ordered = true;
    pthread_mutex_lock(&snapshot->lock);
    JSON_EACH (object, objects) {
        const char *key = list->by_namespace
                              ? flow_format(from->arena, "%s/", text_or(JSON_TEXT(object, "metadata", "namespace"), ""))
                              : kube_name(object);
        ordered &= strcmp(key, list->position) >= 0;
        snprintf(list->position, sizeof list->position, "%s", key);
        kube_view *view = index_get(snapshot->views, flow_copy(from->arena, key, strcspn(key, "./")));
        if (view && !view->released)
            give(view, list, from, object);
    }
    if (!ordered)
        *list->position = '\0';
    list->ended = ordered && !list->pager.next;
    pthread_mutex_unlock(&snapshot->lock);
    return ordered;
}

static page *new_page(void)
{
    flow_arena *arena = flow_arena_new();
    page *p = FLOW_NEW(arena, page, 1);
    *p = (page){arena, .users = 1};
    return p;
}

static kube_caller caller_for(const kube_snapshot *snapshot, const page *p)
{
    return (kube_caller){
        flow_attempt_new(p->arena, snapshot->cancel, snapshot->timeout, NULL), p->arena, .cluster = snapshot->cluster};
}

/* A list that starts over would show another moment, so that is a failure here. The server prepares the next page while
 * this one is used. */
static bool read_page(kube_snapshot *snapshot, listing *list)
{
    if (!kube_list_pays(atomic_fetch_add(&snapshot->objects_asked, list->pager.page_size), snapshot->requests_saved))
        return false;
    page *p = list->coming ? list->coming : new_page();
    flow_error ignored; /* each owner's own run will meet the cause, and name it */
    const cJSON *objects = kube_fetch_page(caller_for(snapshot, p), &list->pager, &ignored);
    bool ok = objects && !list->pager.restarts && hand_out(snapshot, list, p, objects);
    leave_page(p);
    list->coming = ok && !list->ended && strcmp(list->position, snapshot->last_key) <= 0 ? new_page() : NULL;
    if (list->coming)
        kube_ask_for_page(caller_for(snapshot, list->coming), &list->pager);
    return ok;
}

static void end_listing(void *pointer)
{
    const listing *list = pointer;
    if (list->coming)
        leave_page(list->coming);
}

static bool is_past(const listing *list, const kube_view *view)
{
    return list->ended || strcmp(list->position, view->last_key) > 0;
}

/* A view that the list has passed does not wait for the page that another thread is reading. */
static bool read_past(kube_view *view, listing *list, flow_error *err)
{
    kube_snapshot *snapshot = view->snapshot;
    pthread_mutex_lock(&snapshot->lock);
    bool complete = is_past(list, view);
    pthread_mutex_unlock(&snapshot->lock);
    if (complete)
        return true;

    pthread_mutex_lock(&list->lock);
    while (!snapshot->given_up && !is_past(list, view))
        if (!read_page(snapshot, list))
            snapshot->given_up = true;
    complete = is_past(list, view);
    pthread_mutex_unlock(&list->lock);
    return complete || kube_view_refuse(view, err);
}

typedef enum { OUTSIDE, BY_NAMESPACE, BY_NAME } ownership;

static ownership ownership_of(flow_arena *arena, const kube_view *view, kube_ref ref, bool namespaced)
{
    if (!namespaced)
        return text_equal(ref.kind, "Namespace") && text_equal(ref.name, view->owner) ? BY_NAME : OUTSIDE;
    if (text_equal(ref.namespace, view->owner))
        return BY_NAMESPACE;
    bool named = ref.name && text_equal(flow_copy(arena, ref.name, strcspn(ref.name, ".")), view->owner);
    return named && text_equal(ref.namespace, view->snapshot->common_namespace) ? BY_NAME : OUTSIDE;
}

/* The only namespace that a list can have is the common one. */
static bool is_of(const listing *list, kube_ref all)
{
    return !list->all.namespace == !all.namespace && text_equal(list->all.kind, all.kind) &&
           text_equal(text_or(list->all.selector, ""), text_or(all.selector, "")) &&
           text_equal(list->all.api_version, all.api_version);
}

static listing *listing_of(kube_snapshot *snapshot, kube_ref all, ownership owned)
{
    pthread_mutex_lock(&snapshot->lock);
    flow_arena *arena = snapshot->arena;
    listing *list = snapshot->listings;
    while (list && !is_of(list, all))
        list = list->next;
    if (!list) {
        all.api_version = text_copy(arena, all.api_version);
        all.kind = text_copy(arena, all.kind);
        bool own_secrets =
            owned == BY_NAMESPACE && text_equal(all.kind, "Secret") && text_equal(all.selector, KUBE_MANAGED);
        list = FLOW_NEW(arena, listing, 1);
        *list = (listing){all, owned == BY_NAMESPACE, snapshot->listings, PTHREAD_MUTEX_INITIALIZER,
            .pager = {all, arena_adopt(arena, flow_arena_new()), .metadata_only = text_equal(all.selector, FOREIGN),
                .page_size = own_secrets ? SECRETS_PAGE_SIZE : PAGE_SIZE}};
        if (list->by_namespace)
            list->pager.fields = flow_format(arena, "metadata.namespace!=%s", snapshot->common_namespace);
        snapshot->listings = list;
        flow_defer(arena, end_listing, list);
    }
    pthread_mutex_unlock(&snapshot->lock);
    return list;
}

/* The caller may change the nodes, so those are copied. Their texts, which are most of an object, stay on the page. */
static cJSON *copy_nodes(flow_arena *arena, const cJSON *node, const cJSON *left_out)
{
    cJSON *copy = json_alias(arena, node);
    copy->child = NULL;
    for (const cJSON *child = node->child; child; child = child->next)
        if (child != left_out)
            json_link(copy, copy_nodes(arena, child, left_out));
    return copy;
}

/* What `ref` names among the view's part of a list. */
static cJSON *read_listed(
    flow_arena *arena, kube_view *view, listing *list, kube_ref ref, kube_detail detail, flow_error *err)
{
    if (!read_past(view, list, err))
        return NULL;
    pthread_mutex_lock(&view->snapshot->lock);
    const cJSON *found = objects_of(view, list);
    pthread_mutex_unlock(&view->snapshot->lock);
    cJSON *objects = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (object, found) {
        if (!kube_names(ref, object))
            continue;
        const cJSON *left_out = detail == KUBE_CONTENT ? JSON_AT(object, "metadata", "managedFields") : NULL;
        json_link(objects, detail == KUBE_BORROWED ? json_alias(arena, object) : copy_nodes(arena, object, left_out));
    }
    return objects;
}

cJSON *kube_view_read(
    flow_attempt *at, kube_view *view, kube_ref ref, bool namespaced, kube_detail detail, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    kube_snapshot *snapshot = view->snapshot;
    ownership owned = ownership_of(arena, view, ref, namespaced);
    kube_ref all = {
        ref.api_version, ref.kind, .namespace = namespaced && owned == BY_NAME ? snapshot->common_namespace : NULL};

    if (owned != OUTSIDE && text_equal(ref.api_version, "v1") && text_among(ref.kind, TEXTS("Secret", "ConfigMap"))) {
        all.selector = FOREIGN;
        const cJSON *foreign = read_listed(arena, view, listing_of(snapshot, all, owned), ref, detail, err);
        if (!foreign)
            return NULL;
        owned = json_first(foreign) ? OUTSIDE : owned;
        all.selector = KUBE_MANAGED;
    }
    return owned == OUTSIDE ? kube_cache_read(at, snapshot->others, ref, namespaced, detail, err)
                            : read_listed(arena, view, listing_of(snapshot, all, owned), ref, detail, err);
}
