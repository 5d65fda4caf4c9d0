#include "tasks/kube/write/patch.h"

#include "tasks/base/text.h"
#include "tasks/kube/api/resource.h"
#include "tasks/kube/read/read.h"
#include "tasks/kube/write/batch.h"

static cJSON *patched(flow_arena *arena, const cJSON *current, const cJSON *patch)
{
    cJSON *result = json_copy(arena, current);
    if (result)
        kube_merge(arena, result, patch);
    return result;
}

static bool prepare_patch(flow_attempt *at, kube_client *client, kube_write *write, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    if (!kube_get_for_write(at, client, kube_ref_of(write->change), &write->live, err))
        return false;
    const char *uid = JSON_TEXT(write->change, "metadata", "uid");
    if (!write->live || (uid && !text_equal(uid, JSON_TEXT(write->live, "metadata", "uid")))) {
        kube_note_change(client, NULL);
        return flow_fail(err, FLOW_TRANSIENT, write->live ? "it has been replaced" : "it does not exist");
    }

    cJSON *effect = json_copy(arena, write->change);
    json_remove(JSON_AT(effect, "metadata"), "resourceVersion");
    if (json_equal(patched(arena, write->live, effect), write->live))
        return true;
    if (client->options.dry) {
        kube_dry_write(client, write->live, patched, effect);
        return true;
    }
    write->pinned = JSON_AT(write->change, "metadata", "resourceVersion") != NULL;
    return kube_write_patch(at, client, write, write->change, err);
}

bool kube_patch(flow_attempt *at, kube_client *client, const cJSON *patches, flow_error *err)
{
    static const kube_writer patcher = {.verb = "patch", .report = "updated", .prepare = prepare_patch};
    return kube_write_all(at, client, &patcher, patches, err);
}

/* A dry client needs the object, to show the change. */
static bool prepare_unread(flow_attempt *at, kube_client *client, kube_write *write, flow_error *err)
{
    write->pinned = JSON_AT(write->change, "metadata", "resourceVersion") != NULL;
    return client->options.dry ? prepare_patch(at, client, write, err)
                               : kube_write_patch(at, client, write, write->change, err);
}

bool kube_patch_unread(flow_attempt *at, kube_client *client, const cJSON *patches, flow_error *err)
{
    static const kube_writer patcher = {"patch", "updated", .missing_is_done = true, .prepare = prepare_unread};
    return kube_write_all(at, client, &patcher, patches, err);
}

typedef struct {
    kube_reviser *revise;
    const void *user;
    const text_index *whole; /* for a dry client, which needs each object to show the change */
} revision;

static bool prepare_revision(flow_attempt *at, kube_client *client, kube_write *write, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const revision *r = write->user;
    kube_ref ref = kube_ref_of(write->change);
    write->live = r->whole ? index_get(r->whole, kube_identity(arena, ref)) : json_alias(arena, write->change);
    if (write->repeated && !kube_get(at, client, kube_fresh(ref), &write->live, err))
        return false;
    cJSON *patch = write->live ? r->revise(arena, write->live, r->user) : NULL;
    if (!patch)
        return true;
    if (client->options.dry) {
        kube_dry_write(client, write->live, patched, patch);
        return true;
    }
    json_add(arena, JSON_AT(patch, "metadata"),
        NODE("resourceVersion", JSON_AT(write->live, "metadata", "resourceVersion")));
    bool ready = kube_write_patch(at, client, write, patch, err);
    write->request.metadata_only = true;
    return ready;
}

bool kube_revise(flow_attempt *at, kube_client *client, const cJSON *objects, kube_reviser *revise, const void *user,
    flow_error *err)
{
    revision r = {revise, user, client->options.dry ? kube_get_each(at, client, objects, err) : NULL};
    kube_writer reviser = {"patch", "updated", .missing_is_done = true, .prepare = prepare_revision, .user = &r};
    return (r.whole || !client->options.dry) && kube_write_all(at, client, &reviser, objects, err);
}

bool kube_scale(flow_attempt *at, kube_client *client, kube_ref ref, int64_t replicas, flow_error *err)
{
    static const kube_writer scaler = {.verb = "scale", .report = "scaled", .prepare = prepare_patch};
    const cJSON *patch = KUBE_OBJECT(flow_arena_of(at), ref, OBJ("spec", INT("replicas", replicas)));
    return kube_write_all(at, client, &scaler, patch, err);
}

static bool prepare_approval(flow_attempt *at, kube_client *client, kube_write *write, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const cJSON *patch = JSON(arena,
        OBJ("metadata", STR("resourceVersion", JSON_TEXT(write->change, "metadata", "resourceVersion"))),
        OBJ("status", LIST("conditions",
                          ITEM(STR("type", "Approved"), STR("status", "True"), STR("reason", "ApprovedByFlowrun")))));
    if (client->options.dry) {
        kube_dry_write(client, write->change, patched, patch);
        return true;
    }
    const char *path = kube_path(kube_caller_of(at, client), kube_ref_of(write->change), err);
    if (!path)
        return false;
    write->pinned = true;
    write->request =
        (kube_request){"PATCH", flow_format(arena, "%s/approval", path), patch, .content_type = KUBE_MERGE_PATCH};
    return true;
}

bool kube_approve(flow_attempt *at, kube_client *client, const cJSON *requests, flow_error *err)
{
    static const kube_writer approver = {"approve", "approved", .missing_is_done = true, .prepare = prepare_approval};
    return kube_write_all(at, client, &approver, requests, err);
}

static bool prepare_touch(flow_attempt *at, kube_client *client, kube_write *write, flow_error *err)
{
    if (client->options.dry)
        return true;
    if (!kube_write_patch(at, client, write, JSON(flow_arena_of(at), NOTHING), err))
        return false;
    write->request.metadata_only = true;
    return true;
}

bool kube_touch(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err)
{
    static const kube_writer toucher = {.verb = "rewrite", .missing_is_done = true, .prepare = prepare_touch};
    return kube_write_all(at, client, &toucher, objects, err);
}
