#include "tasks/deliver/inventory.h"

#include "tasks/base/text.h"
#include "tasks/credentials/access.h"
#include "tasks/deliver/apply.h"
#include "tasks/deliver/pods.h"
#include "tasks/kube/object/immutable.h"
#include "tasks/kube/object/intent.h"
#include "tasks/kube/object/marks.h"
#include "tasks/kube/object/predict.h"
#include "tasks/kube/object/size.h"

#define OUT_OF_REACH "outOfReach"
enum { DELETIONS_AT_ONCE = 256 };

cJSON *inventory_entries(flow_arena *arena, const cJSON *objects)
{
    cJSON *entries = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (object, objects) {
        const char *label = kube_managed_by(object);
        json_append(arena, entries, NULL,
            KUBE_OBJECT(arena, kube_ref_of(object),
                WHEN(!text_equal(label, KUBE_MANAGER), LABELS(STR(KUBE_MANAGED_LABEL, label))),
                WHEN(kube_keep_mark(object), ANNOTATIONS(STR(KUBE_KEEP_ANNOTATION, "true")))));
    }
    return entries;
}

cJSON *inventory_without(flow_arena *arena, const cJSON *entries, const cJSON *others)
{
    text_index *seen = kube_index(arena, json_first(entries) ? others : NULL);
    cJSON *rest = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (entry, entries) {
        const char *identity = kube_identity(arena, kube_ref_of(entry));
        if (!index_get(seen, identity))
            json_borrow(arena, rest, entry);
        index_set(seen, identity, entry);
    }
    return rest;
}

bool inventory_holds_data(const cJSON *entry)
{
    return kube_is(entry, KUBE_CRD) || kube_is(entry, KUBE_NAMESPACE) || kube_is(entry, KUBE_VOLUME_CLAIM) ||
           kube_is(entry, KUBE_VOLUME);
}

void inventory_note_spared(flow_attempt *at, const cJSON *entry, const cJSON *live)
{
    flow_arena *arena = flow_arena_of(at);
    const char *mark = text_or(kube_keep_mark(live), kube_keep_mark(entry) ? "its manifest" : NULL);
    const char *cause = "somebody else has taken it over";
    if (inventory_holds_data(entry) || kube_takes_its_claims(live))
        cause = "deleting it could delete data; remove it with kubectl if you no longer need it";
    else if (kube_annotation(live, KUBE_ADOPTED_ANNOTATION) || !kube_annotation(live, DELIVER_BUNDLE_ANNOTATION))
        cause = "flowrun did not create it";
    else if (mark)
        cause = flow_format(arena, "%s asks to keep it; remove it with kubectl if you no longer need it", mark);
    flow_note(at, "%s stays, as %s", kube_describe(arena, kube_ref_of(entry)), cause);
}

bool inventory_is_out_of_reach(const cJSON *entry)
{
    return JSON_TRUE(entry, OUT_OF_REACH);
}

/* The label can differ from the entry's without anybody's doing: after a delivery that changed it and then failed. */
static bool is_still_ours(const cJSON *entry, const cJSON *live)
{
    const char *label_field = "f:" KUBE_MANAGED_LABEL;
    return kube_annotation(live, DELIVER_BUNDLE_ANNOTATION) &&
           (text_equal(kube_label(live, KUBE_MANAGED_LABEL), kube_managed_by(entry)) ||
               JSON_AT(kube_our_entry(live), "fieldsV1", "f:metadata", "f:labels", label_field));
}

static bool should_delete(flow_attempt *at, const char *bundle, const cJSON *entry, const cJSON *live)
{
    const char *holder = kube_annotation(live, DELIVER_BUNDLE_ANNOTATION);
    if (holder && !text_equal(holder, bundle))
        return false; /* the object has moved to another bundle */
    bool spared = inventory_holds_data(entry) || kube_takes_its_claims(live) || !is_still_ours(entry, live) ||
                  kube_annotation(live, KUBE_ADOPTED_ANNOTATION) || kube_keep_mark(live) || kube_keep_mark(entry);
    if (spared)
        inventory_note_spared(at, entry, live);
    return !spared;
}

/* Each request and its reply stay in memory until the call ends. */
static bool delete_in_portions(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err)
{
    bool done = true;
    for (const cJSON *next = json_first(objects); next && done;) {
        flow_arena *lasting = flow_swap_arena(at, flow_arena_new());
        done = kube_delete(at, client, kube_portion(flow_arena_of(at), &next, DELETIONS_AT_ONCE), err);
        flow_arena_free(flow_swap_arena(at, lasting));
    }
    return done;
}

static bool delete_and_wait(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err)
{
    if (!delete_in_portions(at, client, objects, err))
        return false;
    const text_index *left = kube_get_all(at, client, objects, err);
    if (!left)
        return false;
    JSON_EACH (object, objects) {
        kube_ref ref = kube_ref_of(object);
        const cJSON *live = index_get(left, kube_identity(flow_arena_of(at), ref));
        /* A live object that is not being deleted is a new one of that name, which a controller has made. */
        if (JSON_AT(live, "metadata", "deletionTimestamp") && !kube_wait(at, client, ref, KUBE_UNTIL(kube_gone), err))
            return false;
    }
    return true;
}

/* A custom resource's finalizer needs its controller, and a controller that is stopping needs its rights. */
static bool delete_in_order(flow_attempt *at, kube_client *client, const cJSON *doomed, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    for (size_t stage = STAGE_COUNT; stage-- > 0;) {
        cJSON *objects = JSON_ARRAY(arena, NOTHING);
        JSON_EACH (object, doomed)
            if (stage_of(object) == stage)
                json_borrow(arena, objects, object);
        if (stage == STAGE_CONFIGURATION && !pods_await_end(at, client, doomed, err))
            return false;
        if (!delete_and_wait(at, client, objects, err))
            return false;
    }
    return true;
}

/* What has become of a kind since an object of it was applied. */
typedef struct {
    const char *api_version; /* by which its objects can be read now, or NULL if there is none */
    bool extinct;            /* its definition has gone, and has taken the objects along */
} kind_state;

typedef struct {
    flow_arena *arena;
    const char *suffix;
    cJSON *names;
} name_search;

static bool collect_names(flow_attempt *at, void *user, const cJSON *page, flow_error *err)
{
    (void)at, (void)err;
    const name_search *search = user;
    JSON_EACH (definition, page)
        if (text_equal(strchr(kube_name(definition), '.'), search->suffix))
            json_add(search->arena, search->names, TEXT(kube_name(definition)));
    return true;
}

/* Returns whether it defines the ref's kind. A definition is ahead of discovery, which follows it a moment later. */
static bool judge_definition(flow_arena *arena, const cJSON *definition, kube_ref ref, kind_state *state)
{
    const cJSON *spec = JSON_AT(definition, "spec");
    if (!text_equal(JSON_TEXT(spec, "names", "kind"), ref.kind))
        return false;
    /* A scope cannot change, so this is a later definition of the same name. */
    state->extinct = !ref.namespace && text_equal(JSON_TEXT(spec, "scope"), "Namespaced");
    JSON_EACH (offer, state->extinct ? NULL : JSON_AT(spec, "versions")) {
        const char *group_version =
            flow_format(arena, "%s/%s", kube_group(arena, ref), text_or(JSON_TEXT(offer, "name"), ""));
        if (JSON_TRUE(offer, "served") && (!state->api_version || text_equal(group_version, ref.api_version)))
            state->api_version = group_version;
    }
    return true;
}

/* Definitions can be large, so only those of the group are read, and one at a time. */
static bool ask_definitions(
    flow_attempt *at, kube_client *client, kube_ref ref, kind_state *state, bool *defined, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    name_search search = {arena, flow_format(arena, ".%s", kube_group(arena, ref)), JSON_ARRAY(arena, NOTHING)};
    bool ok = kube_each_metadata(at, client, KUBE_ALL(KUBE_CRD, NULL, NULL), 0, collect_names, &search, err);
    for (const cJSON *name = json_first(search.names); ok && name && !*defined; name = name->next) {
        flow_arena *scratch = flow_arena_new();
        cJSON *definition = NULL;
        ok = kube_get(flow_attempt_within(at, scratch, FLOW_NEVER), client,
            kube_fresh(KUBE_REF(KUBE_CRD, NULL, json_text(name))), &definition, err);
        *defined = judge_definition(arena, definition, ref, state);
        flow_arena_free(scratch);
    }
    return ok;
}

/* The discovery document of a group or of one of its versions; an empty object if that is not served. */
static const cJSON *read_discovery(flow_attempt *at, kube_client *client, const char *name, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const char *text = kube_read_path(at, client, flow_format(arena, "/apis/%s", name), err);
    if (!text && err->code != 404)
        return NULL;
    return JSON(arena, SPLICE(text ? json_parse(arena, text, strlen(text)) : NULL));
}

static bool ask_version(flow_attempt *at, kube_client *client, const char *group_version, const char *kind,
    kind_state *state, flow_error *err)
{
    const cJSON *served = read_discovery(at, client, group_version, err);
    JSON_EACH (resource, JSON_AT(served, "resources"))
        if (text_equal(JSON_TEXT(resource, "kind"), kind) && !strchr(text_or(JSON_TEXT(resource, "name"), "/"), '/'))
            state->api_version = group_version;
    return served != NULL;
}

static bool ask_discovery(flow_attempt *at, kube_client *client, kube_ref ref, kind_state *state, flow_error *err)
{
    const cJSON *group = read_discovery(at, client, kube_group(flow_arena_of(at), ref), err);
    const cJSON *versions = JSON_AT(group, "versions");
    bool ok = group && (!json_find(versions, "groupVersion", ref.api_version) ||
                           ask_version(at, client, ref.api_version, ref.kind, state, err));
    for (const cJSON *offer = json_first(versions); ok && offer && !state->api_version; offer = offer->next)
        ok = ask_version(at, client, text_or(JSON_TEXT(offer, "groupVersion"), ref.api_version), ref.kind, state, err);
    return ok;
}

/* Prefers the ref's own version. It reads afresh: a 404 for an object says nothing if its version is not served. */
static bool kind_locate(flow_attempt *at, kube_client *client, kube_ref ref, kind_state *state, flow_error *err)
{
    *state = (kind_state){0};
    if (!strchr(ref.api_version, '/')) { /* the core group has had one version, and cannot be switched off */
        state->api_version = ref.api_version;
        return true;
    }
    bool defined = false, custom = kube_is_custom(KUBE_OBJECT(flow_arena_of(at), ref, NOTHING));
    if (custom && !ask_definitions(at, client, ref, state, &defined, err))
        return false;
    if (defined)
        return true;
    if (!ask_discovery(at, client, ref, state, err))
        return false;
    state->extinct = custom && !state->api_version;
    return true;
}

/* What the shoot holds for the stale entries, by an entry's identity. */
typedef struct {
    text_index *found; /* live objects, in a version that is served */
    text_index *out_of_reach;
} sighting;

static cJSON *in_version(flow_arena *arena, const cJSON *object, const char *api_version)
{
    return JSON(arena, SPLICE(object), STR("apiVersion", api_version));
}

static bool look_for(flow_attempt *at, kube_client *client, const cJSON *stale, sighting *seen, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    text_index *kinds = index_new(arena);
    cJSON *readable = JSON_ARRAY(arena, NOTHING), *outdated = JSON_ARRAY(arena, NOTHING);
    seen->out_of_reach = index_new(arena);
    JSON_EACH (entry, stale) {
        kube_ref ref = kube_ref_of(entry);
        const char *key = flow_format(arena, "%s %s %d", ref.api_version, ref.kind, ref.namespace != NULL);
        kind_state *kind = index_get(kinds, key);
        if (!kind && !kind_locate(at, client, ref, kind = FLOW_NEW(arena, kind_state, 1), err))
            return false;
        index_set(kinds, key, kind);
        if (kind->api_version && !text_equal(kind->api_version, ref.api_version))
            json_borrow(arena, outdated, entry);
        if (kind->api_version)
            json_append(arena, readable, NULL, in_version(arena, entry, kind->api_version));
        else if (!kind->extinct)
            index_set(seen->out_of_reach, kube_identity(arena, ref), entry);
    }
    seen->found = kube_get_all(at, client, readable, err);

    /* A plan changes a definition only on paper, so there an object may still be found by its former version alone. */
    const text_index *formerly = seen->found ? kube_get_all(at, client, outdated, err) : NULL;
    JSON_EACH (entry, formerly ? outdated : NULL) {
        const char *identity = kube_identity(arena, kube_ref_of(entry));
        if (!index_get(seen->found, identity))
            index_set(seen->found, identity, index_get(formerly, identity));
    }
    return formerly != NULL;
}

cJSON *inventory_prune(flow_attempt *at, const cJSON *inventories, const cJSON *kept, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    cJSON *left = JSON_ARRAY(arena, NOTHING), *doomed = JSON_ARRAY(arena, NOTHING);
    const cJSON *stale = inventory_without(arena, bundle_objects(arena, inventories), kept);
    if (!json_first(stale))
        return left;
    sighting seen;
    kube_client *client = shoot_client(at, err);
    if (!client || !look_for(at, client, stale, &seen, err))
        return NULL;

    const text_index *wanted = kube_index(arena, kept);
    JSON_EACH (inventory, inventories) {
        cJSON *unseen = JSON_ARRAY(arena, NOTHING);
        JSON_EACH (entry, JSON_AT(inventory, "objects")) {
            const char *identity = kube_identity(arena, kube_ref_of(entry));
            const cJSON *live = index_get(seen.found, identity);
            if (index_get(seen.out_of_reach, identity)) {
                flow_note(at, "%s cannot be deleted until the shoot serves its kind again",
                    kube_describe(arena, kube_ref_of(entry)));
                json_add(arena, unseen, ITEM(SPLICE(entry), BOOL(OUT_OF_REACH, true)));
            }
            /* An entry from a time when its kind was unknown can name a wanted object with a namespace too many. */
            if (live && !index_get(wanted, kube_identity(arena, kube_ref_of(live))) &&
                should_delete(at, JSON_TEXT(inventory, "name"), entry, live))
                json_borrow(arena, doomed, live);
        }
        if (json_first(unseen))
            json_add(arena, left, ITEM(STR("name", JSON_TEXT(inventory, "name")), NODE("objects", unseen)));
    }
    return delete_in_order(at, client, doomed, err) ? left : NULL;
}
