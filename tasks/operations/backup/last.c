#include "tasks/operations/backup/last.h"

#include "tasks/base/text.h"
#include "tasks/components/etcd/objects.h"
#include "tasks/components/etcd/version.h"
#include "tasks/shoot/notes.h"

#define LATE_NOTE_TIMEOUT (2 * FLOW_SECOND) /* no signal ends it */

enum { LONGEST_CAUSE = 1000 };

flow_attempt *backup_late_attempt(flow_attempt *failed)
{
    return flow_alive(failed, &(flow_error){0})
               ? failed
               : flow_attempt_new(flow_arena_of(failed), NULL, LATE_NOTE_TIMEOUT, flow_context(failed));
}

const char *backup_short_cause(flow_arena *arena, const flow_error *err)
{
    size_t size = strcspn(err->message, "\n");
    return text_utf8(arena, flow_copy(arena, err->message, size < LONGEST_CAUSE ? size : LONGEST_CAUSE));
}

/* If the seed does not take the note either, the backup shows as missing or overdue in time. */
static bool note_error(flow_attempt *failed, bool of_listing, const flow_error *err)
{
    last_backup last;
    flow_error ignored;
    flow_attempt *at = backup_late_attempt(failed);
    if (err->kind == FLOW_CANCELLED || !last_backup_read(at, &last, &ignored))
        return false;
    *(of_listing ? &last.store_error : &last.failure) = backup_short_cause(flow_arena_of(failed), err);
    last_backup_write(at, &last, &ignored);
    return false;
}

bool last_backup_note_failure(flow_attempt *at, const flow_error *err)
{
    return note_error(at, false, err);
}

bool last_backup_note_store_error(flow_attempt *at, const flow_error *err)
{
    return note_error(at, true, err);
}

static flow_time down_since(const cJSON *deployment)
{
    const cJSON *available = json_find(JSON_AT(deployment, "status", "conditions"), "type", "Available");
    flow_time since = 0;
    if (text_equal(JSON_TEXT(available, "status"), "False") && JSON_INTEGER(deployment, "status", "readyReplicas") == 0)
        text_parse_timestamp(JSON_TEXT(available, "lastTransitionTime"), &since);
    return since;
}

bool backup_situation_read(flow_attempt *at, backup_situation *situation, flow_error *err)
{
    const shoot *s = shoot_of(at);
    cJSON *api_server = NULL, *etcd = NULL;
    etcd_builds builds;
    if (!last_backup_read(at, &situation->last, err) ||
        !shoot_version_that_ran(at, &situation->version_that_ran, err) ||
        !kube_get(at, s->seed, apiserver_ref(s), &api_server, err) || !kube_get(at, s->seed, etcd_ref(s), &etcd, err) ||
        !etcd_builds_read(at, &builds, err))
        return false;
    situation->etcd_version = builds.ran.version;
    situation->api_server = deployment_revision_of(JSON_AT(api_server, "metadata"));
    situation->api_server_stopped = JSON_INTEGER(api_server, "spec", "replicas") == 0;
    situation->api_server_down_since = down_since(api_server);
    situation->version_started =
        situation->api_server_stopped ? NULL : kube_annotation(api_server, NOTES_VERSION_ANNOTATION);
    situation->etcd_exists = etcd != NULL;
    situation->etcd_stopped = JSON_INTEGER(etcd, "spec", "replicas") == 0;
    situation->now = kube_cluster_now(s->seed_cluster);
    return true;
}
