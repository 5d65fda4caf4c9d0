#include "tasks/kube/write/delete.h"

#include "tasks/base/text.h"
#include "tasks/kube/api/verbs.h"
#include "tasks/kube/read/read.h"
#include "tasks/kube/write/batch.h"

static bool prepare_delete(flow_attempt *at, kube_client *client, kube_write *write, flow_error *err)
{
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
        if (!kube_get(at, client, kube_ref_of(write->change), &now, err))
            return false;
        if (!text_equal(uid, JSON_TEXT(now, "metadata", "uid")))
            return true;
    }
    write->request = kube_deletion(kube_caller_of(at, client), write->change, NULL, err);
    return write->request.path != NULL;
}

bool kube_delete(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err)
{
    static const kube_writer deleter = {
        .verb = "delete", .report = "deleted", .missing_is_done = true, .prepare = prepare_delete};
    return kube_write_all(at, client, &deleter, objects, err);
}

static bool prepare_cut_off(flow_attempt *at, kube_client *client, kube_write *write, flow_error *err)
{
    if (client->options.dry)
        return true;
    if (!prepare_delete(at, client, write, err))
        return false;
    write->request.body = JSON(flow_arena_of(at), SPLICE(write->request.body), INT("gracePeriodSeconds", 1));
    return true;
}

bool kube_cut_off(flow_attempt *at, kube_client *client, const cJSON *pods, flow_error *err)
{
    static const kube_writer cutter = {.verb = "delete", .missing_is_done = true, .prepare = prepare_cut_off};
    return kube_write_all(at, client, &cutter, pods, err);
}

bool kube_prune(flow_attempt *at, kube_client *client, kube_chooser *choose, const void *user, flow_error *err)
{
    const cJSON *objects = choose(at, client, user, err);
    if (json_first(objects) && !client->options.dry) {
        kube_cache_drop(client->cache, NULL);
        objects = choose(at, client, user, err);
    }
    return objects && kube_delete(at, client, objects, err);
}

bool kube_remove(flow_attempt *at, kube_client *client, kube_ref ref, flow_error *err)
{
    const cJSON *objects = kube_list(at, client, ref, err);
    if (json_first(objects) && !ref.fresh)
        objects = kube_list(at, client, kube_fresh(ref), err);
    return objects && kube_delete(at, client, objects, err);
}
