/* Deleting by uid, so that an object that has since taken the name is left alone. */
#include "tasks/base/text.h"
#include "tasks/kube/internal/client.h"

static bool prepare_delete(flow_attempt *at, kube_client *client, kube_write *write, flow_error *err)
{
    kube_ref ref = kube_ref_of(write->change);
    const char *uid = JSON_TEXT(write->change, "metadata", "uid");
    if (JSON_AT(write->change, "metadata", "deletionTimestamp"))
        return true;
    if (client->options.dry) {
        kube_dry_write(client, write->change, NULL, write->change);
        return true;
    }
    if (!uid)
        return flow_fail(err, FLOW_PERMANENT, "it has no uid, so it was not read from the cluster");
    if (write->repeated) {
        cJSON *now = NULL;
        if (!kube_get(at, client, ref, &now, err))
            return false;
        if (!text_equal(uid, JSON_TEXT(now, "metadata", "uid")))
            return true;
    }
    write->request = (kube_request){.method = "DELETE",
        .path = kube_path(kube_caller_of(at, client), ref, err),
        .body = kube_delete_options(flow_arena_of(at), uid, NULL)};
    return write->request.path != NULL;
}

cJSON *kube_delete_options(flow_arena *arena, const char *uid, const char *version)
{
    return JSON(arena, STR("apiVersion", "v1"), STR("kind", "DeleteOptions"), STR("propagationPolicy", "Background"),
        OBJ("preconditions", STR("uid", uid), STR("resourceVersion", version)));
}

bool kube_delete(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err)
{
    static const kube_writer deleter = {
        .verb = "delete", .report = "deleted", .missing_is_done = true, .prepare = prepare_delete};
    return kube_write_all(at, client, &deleter, objects, err);
}

bool kube_remove(flow_attempt *at, kube_client *client, kube_ref ref, flow_error *err)
{
    const cJSON *objects = kube_list(at, client, ref, err);
    return objects && kube_delete(at, client, objects, err);
}
