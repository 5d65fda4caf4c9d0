#include "tasks/state/listing.h"

#include "tasks/base/text.h"
#include "tasks/input/names.h"
#include "tasks/state/notes.h"

#include <stdlib.h>

typedef struct {
    const char *namespace, *name; /* wanted, or NULL */
    flow_buffer shoots;
} search;

/* A list may be of thousands, so little of each state is kept. */
static const shoot_state *outline_of(flow_arena *arena, const cJSON *holder, shoot_id id)
{
    flow_arena *scratch = flow_arena_new();
    const char *text = kube_is(holder, KUBE_SECRET) ? state_text(scratch, holder) : state_public_text(holder);
    const cJSON *whole = json_parse(scratch, text, strlen(text));
    const cJSON *part = JSON(arena, NODE("format", JSON_AT(whole, "format")), NODE("sleep", JSON_AT(whole, "sleep")),
        NODE("pause", JSON_AT(whole, "pause")), OBJ("settings", NODE("backup", JSON_AT(whole, "settings", "backup"))),
        OBJ("shoot", NODE("metadata", JSON_AT(whole, "shoot", "metadata")),
            OBJ("spec", NODE("maintenance", JSON_AT(whole, "shoot", "spec", "maintenance")))));
    flow_arena_free(scratch);
    shoot_state *outline = FLOW_NEW(arena, shoot_state, 1);
    flow_error unreadable; /* the shoot's own session tells of that */
    return state_decode(arena, id.technical_id, part, id, outline, &unreadable) ? outline : NULL;
}

/* `holder` is the object with its state, or NULL. */
static void offer(search *found, const char *namespace, const char *name, const char *technical_id, const cJSON *holder)
{
    if (!namespace || !name || (found->namespace && !text_equal(found->namespace, namespace)) ||
        (found->name && !text_equal(found->name, name)))
        return;
    flow_arena *arena = found->shoots.arena;
    shoot_id id = {text_copy(arena, namespace), text_copy(arena, name),
        flow_copy(arena, technical_id, strcspn(technical_id, "."))}; /* without a history's suffix */
    shoot_listed listed = {id, holder ? outline_of(arena, holder, id) : NULL};
    flow_append(&found->shoots, &listed, sizeof listed);
}

static bool offer_states(flow_attempt *at, void *found, const cJSON *page, flow_error *err)
{
    JSON_EACH (holder, page)
        offer(found, kube_label(holder, STATE_NAMESPACE_LABEL), kube_label(holder, STATE_NAME_LABEL), kube_name(holder),
            holder);
    return flow_alive(at, err);
}

static bool offer_control_planes(flow_attempt *at, void *user, const cJSON *page, flow_error *err)
{
    search *found = user;
    flow_arena *arena = found->shoots.arena;
    JSON_EACH (namespace, page) {
        const char *owner = text_or(notes_of(namespace).owner, ""), *slash = strchr(owner, '/');
        if (!slash || JSON_AT(namespace, "metadata", "deletionTimestamp"))
            continue;
        const char *garden = flow_copy(arena, owner, (size_t)(slash - owner));
        if (text_equal(kube_name(namespace), shoot_technical_id(arena, garden, slash + 1)))
            offer(found, garden, slash + 1, kube_name(namespace), NULL);
    }
    return flow_alive(at, err);
}

/* `delete` removes the Lease last. If it is killed just before that, the next one can find the shoot only by its Lease.
 */
static bool offer_leases(flow_attempt *at, void *user, const cJSON *page, flow_error *err)
{
    search *found = user;
    flow_arena *arena = found->shoots.arena;
    const char *prefix = "shoot--";
    const char *suffix = flow_format(arena, "--%s", found->name);
    JSON_EACH (lease, page) {
        const char *id = kube_name(lease);
        int project_size = (int)strlen(id) - (int)strlen(prefix) - (int)strlen(suffix);
        if (project_size <= 0 || !text_starts(id, prefix) || !text_ends(id, suffix))
            continue;
        const char *namespace =
            text_or(found->namespace, flow_format(arena, "garden-%.*s", project_size, id + strlen(prefix)));
        if (text_equal(id, shoot_technical_id(arena, namespace, found->name)))
            offer(found, namespace, found->name, id, NULL);
    }
    return flow_alive(at, err);
}

int shoot_id_compare(const void *left, const void *right)
{
    const shoot_id *a = left, *b = right;
    int order = strcmp(a->namespace, b->namespace);
    return order ? order : strcmp(a->name, b->name);
}

static size_t sort_unique(shoot_listed *shoots, size_t count)
{
    size_t kept = 0;
    qsort(shoots, count, sizeof *shoots, shoot_id_compare);
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || shoot_id_compare(&shoots[kept - 1], &shoots[i]) != 0)
            shoots[kept++] = shoots[i];
        else if (shoots[i].outline)
            shoots[kept - 1] = shoots[i];
    }
    return kept;
}

const shoot_listed *shoot_list_find(const shoot_list *list, shoot_id id)
{
    return bsearch(&(shoot_listed){.id = id}, list->shoots, list->count, sizeof *list->shoots, shoot_id_compare);
}

static bool find_shoots(
    flow_attempt *at, kube_cluster *seed, const char *namespace, const char *name, shoot_list *list, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    kube_client *client = kube_client_new(arena, seed, (kube_client_options){0});
    search found = {namespace, name, {.arena = arena}};
    const char *selector = name ? flow_format(arena, STATE_NAME_LABEL "=%s", name) : STATE_NAME_LABEL;
    kube_ref states = {"v1", list->is_public ? "ConfigMap" : "Secret", SHOOT_STATE_NAMESPACE, .selector = selector};
    if (!kube_each(at, client, states, offer_states, &found, err))
        return false;
    /* A control plane outlives the loss of its state, and must not drop out of sight. */
    kube_ref control_planes = KUBE_ALL(KUBE_NAMESPACE, NULL, KUBE_MANAGED ",gardener.cloud/role=shoot");
    if ((!name || found.shoots.size == 0) && !kube_each(at, client, control_planes, offer_control_planes, &found, err))
        return false;
    if (name && found.shoots.size == 0 &&
        !kube_each(at, client, KUBE_ALL(KUBE_LEASE, SHOOT_STATE_NAMESPACE, NULL), offer_leases, &found, err))
        return false;

    list->shoots = flow_alloc(arena, found.shoots.size);
    memcpy(list->shoots, text_or(found.shoots.text, ""), found.shoots.size);
    list->count = sort_unique(list->shoots, found.shoots.size / sizeof *list->shoots);
    return true;
}

bool shoot_stored(
    flow_attempt *at, kube_cluster *seed, const char *namespace, const char *name, shoot_list *list, flow_error *err)
{
    list->is_public = false;
    return find_shoots(at, seed, namespace, name, list, err);
}

bool shoot_stored_public(
    flow_attempt *at, kube_cluster *seed, const char *namespace, const char *name, shoot_list *list, flow_error *err)
{
    list->is_public = true;
    return find_shoots(at, seed, namespace, name, list, err);
}
