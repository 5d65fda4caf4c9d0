#include "tasks/kube/write/apply.h"

#include "tasks/base/text.h"
#include "tasks/kube/api/verbs.h"
#include "tasks/kube/object/drift.h"
#include "tasks/kube/object/immutable.h"
#include "tasks/kube/object/intent.h"
#include "tasks/kube/object/predict.h"
#include "tasks/kube/object/size.h"
#include "tasks/kube/read/read.h"
#include "tasks/kube/read/wait.h"
#include "tasks/kube/write/batch.h"
#include "tasks/kube/write/delete.h"
#include "tasks/kube/write/patch.h"

/* Many objects are applied in chunks of at most this many, so that an attempt that times out has made progress. */
enum { CHUNK = 32 };

typedef struct {
    kube_apply_options options;
    /* For a chunk: the objects that have been read ahead and not yet prepared, and those of them that exist. */
    text_index *unprepared, *found;
} batch;

/* What an apply would do. */
typedef struct {
    cJSON *intent;
    const cJSON *after; /* NULL if nothing would change */
    bool claimed;       /* the managedFields of the live object were edited, and must be stored first */
    bool replaces;      /* the live object probably has to be deleted first */
} forecast;

static forecast foresee(flow_arena *arena, const cJSON *object, cJSON *live, kube_apply_options options)
{
    if (live && options.as_written && kube_is_create_only(object))
        return (forecast){0};

    bool inherited = kube_claim_from_predecessor(arena, live, options.predecessor);
    forecast f = {
        (options.as_written ? kube_intent_as_written : kube_intent)(arena, object, live), .claimed = inherited};
    if (inherited && !kube_annotation(live, KUBE_ADOPTED_ANNOTATION))
        json_remove(JSON_AT(f.intent, "metadata", "annotations"), KUBE_ADOPTED_ANNOTATION);
    if (options.as_written)
        kube_drop_filled_placeholders(arena, f.intent, live);
    else
        f.claimed |= kube_claim_drift(arena, live, f.intent);
    f.claimed |= kube_claim_excluded(arena, live, f.intent);

    /* A new checksum alone is not worth a write. */
    cJSON *after = kube_predict(arena, live, f.intent), *annotations = JSON_AT(after, "metadata", "annotations");
    json_remove(annotations, KUBE_CHECKSUM_ANNOTATION);
    json_add(arena, annotations, STR(KUBE_CHECKSUM_ANNOTATION, kube_annotation(live, KUBE_CHECKSUM_ANNOTATION)));
    f.after = json_equal(after, live) ? NULL : after;
    f.replaces = f.after && kube_needs_replacing(arena, live, f.intent, after, options.as_written);
    return f;
}

const cJSON *kube_amended(flow_attempt *at, const kube_client *client, const cJSON *object, kube_apply_options options)
{
    return client->options.amend && !options.as_written ? client->options.amend(at, object) : object;
}

bool kube_is_applied(const cJSON *object, const cJSON *live, kube_apply_options options)
{
    if (JSON_AT(live, "metadata", "deletionTimestamp"))
        return false;
    flow_arena *arena = flow_arena_new();
    bool applied = !foresee(arena, object, kube_copy_metadata(arena, live), options).after;
    flow_arena_free(arena);
    return applied;
}

bool kube_would_replace(const cJSON *object, const cJSON *live, kube_apply_options options)
{
    flow_arena *arena = flow_arena_new();
    bool replaces = foresee(arena, object, kube_copy_metadata(arena, live), options).replaces;
    flow_arena_free(arena);
    return replaces;
}

static const char *still_being_deleted(flow_arena *arena, const cJSON *objects, const void *user)
{
    return JSON_AT(json_first(objects), "metadata", "deletionTimestamp") ? kube_gone(arena, objects, user) : NULL;
}

/* Whatever is written to an object that is being deleted would vanish with it. */
static bool read_lasting(flow_attempt *at, kube_client *client, kube_write *write, flow_error *err)
{
    const batch *b = write->user;
    kube_ref ref = kube_ref_of(write->change);
    cJSON **live = &write->live;
    const char *identity = b->found ? kube_identity(flow_arena_of(at), ref) : NULL;
    if (identity && index_take(b->unprepared, identity))
        *live = index_get(b->found, identity);
    else if (!kube_get_for_write(at, client, ref, live, err))
        return false;
    if (!JSON_AT(*live, "metadata", "deletionTimestamp"))
        return true;
    *live = NULL;
    return client->options.dry || (kube_wait(at, client, kube_fresh(ref), KUBE_UNTIL(still_being_deleted), err) &&
                                      kube_get_for_write(at, client, ref, live, err));
}

/* Stores the managedFields that a claim changed. A precondition that held moves on to the new version. */
static bool store_claim(flow_attempt *at, kube_client *client, kube_write *write, const char **version, flow_error *err)
{
    const char *seen = JSON_TEXT(write->live, "metadata", "resourceVersion");
    const cJSON *patch =
        JSON(flow_arena_of(at), OBJ("metadata", STR("resourceVersion", text_or(*version, seen)),
                                    NODE("managedFields", JSON_AT(write->live, "metadata", "managedFields"))));
    bool stored =
        kube_write_patch(at, client, write, patch, err) && kube_send(kube_caller_of(at, client), &write->request, err);
    kube_note_change(client, NULL);
    if (*version)
        *version = JSON_TEXT(write->request.reply.json, "metadata", "resourceVersion");
    return stored;
}

/* A mistake in a user's file must not cost the object that it was to replace. The server validates and admits a new
 * object before it finds the name taken, so a conflict is the good answer. It admits no second default PriorityClass
 * even of the same name, though. */
static bool check_successor(
    flow_attempt *at, kube_client *client, const cJSON *live, const cJSON *intent, flow_error *err)
{
    kube_caller caller = kube_caller_of(at, client);
    kube_ref kind = kube_ref_of(intent);
    kind.name = NULL;
    const char *path = kube_write_path(caller, kind, err);
    if (!path)
        return false;
    kube_request trial = {.method = "POST",
        .path = flow_format(caller.arena, "%s&dryRun=All&fieldValidation=Strict", path),
        .body = intent};
    return kube_send(caller, &trial, err) || trial.reply.status == 409 ||
           (trial.reply.status == 403 && JSON_TRUE(live, "globalDefault"));
}

/* With a uid, an apply cannot bring back an object that was deleted since it was read. */
static bool request_apply(
    flow_attempt *at, kube_client *client, kube_write *write, cJSON *intent, const char *version, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const char *uid = JSON_TEXT(write->live, "metadata", "uid");
    kube_merge(
        arena, intent, JSON(arena, OBJ("metadata", STR("uid", uid), STR("resourceVersion", uid ? version : NULL))));
    if (!kube_write_patch(at, client, write, intent, err))
        return false;
    write->request.path = flow_format(arena, "%s&force=true&fieldValidation=Strict", write->request.path);
    write->request.content_type = KUBE_APPLY_PATCH;
    return true;
}

typedef struct {
    kube_client *client;
    const char *uid;
} owner;

static bool disown_page(flow_attempt *at, void *user, const cJSON *page, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const char *uid = ((const owner *)user)->uid;
    cJSON *patches = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (object, page) {
        const cJSON *owners = JSON_AT(object, "metadata", "ownerReferences");
        if (!json_find(owners, "uid", uid))
            continue;
        cJSON *others = JSON_ARRAY(arena, NOTHING), *patch = KUBE_OBJECT(arena, kube_ref_of(object), NOTHING);
        JSON_EACH (reference, owners)
            json_add(arena, others, WHEN(!text_equal(JSON_TEXT(reference, "uid"), uid), ELEMENT(reference)));
        kube_merge(arena, patch,
            JSON(arena, OBJ("metadata", NODE("ownerReferences", others),
                            STR("resourceVersion", JSON_TEXT(object, "metadata", "resourceVersion")))));
        json_append(arena, patches, NULL, patch);
    }
    return kube_patch(at, ((const owner *)user)->client, patches, err);
}

/* The garbage collector deletes whatever names a deleted object as its owner. That is right for a workload's pods, so
 * the deletion cannot orphan them all. Instead, the kinds that hold data stop naming it. */
static bool release_data(flow_attempt *at, kube_client *client, const cJSON *live, flow_error *err)
{
    owner replaced = {client, JSON_TEXT(live, "metadata", "uid")};
    for (const char *const *kind = TEXTS("Secret", "ConfigMap", "PersistentVolumeClaim"); *kind; kind++) {
        kube_ref all = {"v1", *kind, .namespace = kube_ref_of(live).namespace};
        if (!kube_each_metadata(at, client, all, 0, disown_page, &replaced, err))
            return flow_wrap(err, "keep the data that it owns");
    }
    return true;
}

/* The forecast is a guess, which a webhook or another manager of the field can make wrong. So the object is deleted
 * only once a dry run has shown that an update will not do. */
static bool delete_unless_updatable(
    flow_attempt *at, kube_client *client, kube_write *write, const cJSON *intent, const char *version, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const kube_reply *reply = &write->request.reply;
    if (!request_apply(at, client, write, json_copy(arena, intent), version, err))
        return false;
    write->request.path = flow_format(arena, "%s&dryRun=All", write->request.path);
    bool accepted = kube_send(kube_caller_of(at, client), &write->request, err);
    if (accepted && !kube_update_falls_short(write->live, intent, reply->json))
        return true;
    if (!accepted && (reply->status != 422 || reply->outcome == KUBE_CONFLICT))
        return false;

    if (((const batch *)write->user)->options.as_written &&
        (!check_successor(at, client, write->live, intent, err) || !release_data(at, client, write->live, err)))
        return false;
    return kube_delete(at, client, write->live, err) && read_lasting(at, client, write, err);
}

/* A null is data where a custom resource's schema allows it. Elsewhere it means no value, but the server refuses it. */
static void remove_refused_nulls(flow_attempt *at, kube_client *client, const kube_request *request, cJSON *intent)
{
    flow_arena *arena = flow_arena_of(at);
    cJSON *without = json_copy(arena, intent);
    kube_remove_nulls(without);
    if (json_equal(without, intent))
        return;

    flow_error refusal;
    kube_request trial = *request;
    trial.path = flow_format(arena, "%s&dryRun=All", request->path);
    if (!kube_send(kube_caller_of(at, client), &trial, &refusal) && trial.reply.status == 422)
        kube_remove_nulls(intent);
}

static bool prepare_apply(flow_attempt *at, kube_client *client, kube_write *write, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    kube_apply_options options = ((const batch *)write->user)->options;
    if (!read_lasting(at, client, write, err))
        return false;

    forecast f = foresee(arena, kube_amended(at, client, write->change, options), write->live, options);
    if (!f.after)
        return true;
    if (client->options.dry) {
        kube_dry_write(client, write->live, kube_predict, f.intent);
        if (f.replaces)
            kube_dry_mark_replaced(client, f.intent);
        return true;
    }

    const char *version = JSON_TEXT(write->change, "metadata", "resourceVersion");
    write->pinned = version != NULL;
    if (f.claimed && !store_claim(at, client, write, &version, err))
        return false;
    if (f.replaces && !delete_unless_updatable(at, client, write, f.intent, version, err))
        return false;
    if (!request_apply(at, client, write, f.intent, version, err))
        return false;
    if (options.as_written && kube_is_custom(f.intent))
        remove_refused_nulls(at, client, &write->request, f.intent);
    return true;
}

bool kube_apply_with(
    flow_attempt *at, kube_client *client, const cJSON *objects, kube_apply_options options, flow_error *err)
{
    batch b = {.options = options};
    kube_writer applier = {.verb = "apply", .report = "updated", .prepare = prepare_apply, .user = &b};
    if (!cJSON_IsArray(objects))
        return kube_write_all(at, client, &applier, objects, err);
    if (kube_suit_cache(objects))
        return kube_prefetch_objects(at, client, objects, err) && kube_write_all(at, client, &applier, objects, err);

    /* Each chunk's writes would make the cache list their kind again, so these are read past it. */
    bool ok = true;
    for (const cJSON *next = objects->child; ok && next;) {
        flow_arena *lasting = flow_swap_arena(at, flow_arena_new());
        const cJSON *chunk = kube_portion(flow_arena_of(at), &next, CHUNK);
        b.unprepared = kube_index(flow_arena_of(at), chunk);
        b.found = kube_get_each(at, client, chunk, err);
        ok = b.found && kube_write_all(at, client, &applier, chunk, err);
        flow_arena_free(flow_swap_arena(at, lasting));
    }
    return ok;
}

bool kube_apply(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err)
{
    return kube_apply_with(at, client, objects, (kube_apply_options){0}, err);
}

static cJSON *unless_present(flow_arena *arena, const cJSON *current, const cJSON *object)
{
    return json_copy(arena, current ? current : object);
}

cJSON *kube_create(flow_attempt *at, kube_client *client, const cJSON *object, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    kube_ref ref = kube_ref_of(object);
    cJSON *result = NULL, *labelled = kube_essence(arena, object);
    if (ref.name && (!kube_get(at, client, ref, &result, err) || result))
        return result;
    kube_merge(arena, labelled, JSON(arena, LABELS(STR(KUBE_MANAGED_LABEL, KUBE_MANAGER))));
    if (client->options.dry) {
        kube_dry_write(client, NULL, unless_present, labelled);
        return ref.name && kube_get(at, client, ref, &result, err) ? result : labelled;
    }

    kube_caller caller = kube_caller_of(at, client);
    kube_reply reply;
    bool created = kube_put(caller, labelled, &reply, err);
    kube_note_change(client, created ? ref.kind : NULL);
    if (created) {
        flow_changed(at, "created %s", kube_describe(arena, kube_ref_of(reply.json)));
        return reply.json;
    }
    /* If somebody else was first, the result is theirs. */
    if (ref.name && reply.outcome == KUBE_CONFLICT && kube_fetch(caller, ref, &result, err) && result)
        return result;
    flow_wrap(err, "create %s", kube_describe(arena, ref));
    return NULL;
}
