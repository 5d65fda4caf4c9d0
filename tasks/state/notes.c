#include "tasks/state/notes.h"

#include "tasks/base/text.h"

#include <inttypes.h>
#include <stdlib.h>

typedef enum { AS_TEXT, AS_FLAG, AS_COUNT, AS_TIME } note_type;

typedef enum {
    NOT_SAVED,     /* no backup holds it, and a restore removes it */
    SAVED_ONLY,    /* a backup holds it for checks, and a restore leaves it to the manifest */
    WITH_THE_DATA, /* it describes the data, so every restore takes the backup's */
    WITH_THE_KEYS, /* it describes the control plane, so only a restore that rebuilds that takes the backup's */
} note_fate;

typedef struct {
    const char *annotation;
    size_t member;
    note_type type;
    note_fate fate;
} note_row;

static const note_row rows[] = {
    {NOTES_OWNER_ANNOTATION, NOTE(owner), AS_TEXT, SAVED_ONLY},
    {"flowrun/service-range", NOTE(service_range), AS_TEXT, SAVED_ONLY},
    {NOTES_VERSION_ANNOTATION, NOTE(kubernetes_version), AS_TEXT, WITH_THE_DATA},
    {"flowrun/cluster-id", NOTE(cluster_id), AS_TEXT, WITH_THE_DATA},
    {"flowrun/no-nodes", NOTE(no_nodes), AS_FLAG, WITH_THE_DATA},
    {"flowrun/oldest-kubelet", NOTE(oldest_kubelet), AS_TEXT, WITH_THE_DATA},
    {"flowrun/kubelets-certified", NOTE(kubelets_certified), AS_FLAG, WITH_THE_KEYS},
    {"flowrun/etcd-members", NOTE(etcd_members), AS_COUNT, SAVED_ONLY},
    {"flowrun/etcd-growing", NOTE(etcd_growing), AS_FLAG, WITH_THE_KEYS},
    {"flowrun/etcd-empty", NOTE(etcd_empty), AS_FLAG, NOT_SAVED},
    {"flowrun/etcd-had-room", NOTE(etcd_had_room), AS_TIME, NOT_SAVED},
    {"flowrun/etcd-image", NOTE(etcd_image), AS_TEXT, SAVED_ONLY},
    {"flowrun/etcd-version", NOTE(etcd_version), AS_TEXT, SAVED_ONLY},
    {"flowrun/etcd-reports", NOTE(etcd_reports), AS_TEXT, SAVED_ONLY},
    {NOTES_ADDRESS_ANNOTATION, NOTE(address), AS_TEXT, WITH_THE_KEYS},
    {"flowrun/former-address", NOTE(former_address), AS_TEXT, WITH_THE_KEYS},
    {"flowrun/tunnel-address", NOTE(tunnel_address), AS_TEXT, WITH_THE_KEYS},
    {"flowrun/node", NOTE(node), AS_TEXT, WITH_THE_KEYS},
    {"flowrun/closing-from", NOTE(closing_from), AS_TEXT, WITH_THE_DATA},
    {"flowrun/encrypted-resources", NOTE(encrypted), AS_TEXT, WITH_THE_DATA},
    {"flowrun/entirely-encrypted-resources", NOTE(entirely_encrypted), AS_TEXT, WITH_THE_DATA},
    {"flowrun/rewritten-above", NOTE(rewritten_above), AS_TEXT, WITH_THE_KEYS},
    {"flowrun/token-issuers", NOTE(token_issuers), AS_TEXT, WITH_THE_KEYS},
    {"flowrun/team-kubeconfigs", NOTE(grants), AS_TEXT, WITH_THE_KEYS},
    {"flowrun/after-revocations", NOTE(revocations), AS_COUNT, WITH_THE_KEYS},
    {"flowrun/backup-id", NOTE(backup_id), AS_TEXT, SAVED_ONLY},
    {"flowrun/last-backup", NOTE(last_backup), AS_TEXT, NOT_SAVED},
    {"flowrun/stored-changes", NOTE(change_cursor), AS_TEXT, NOT_SAVED},
    {"flowrun/last-drill", NOTE(last_drill), AS_TEXT, NOT_SAVED},
    {"flowrun/leader-left", NOTE(leader_left), AS_FLAG, NOT_SAVED},
    {"flowrun/data-restored", NOTE(restored), AS_TIME, NOT_SAVED},
    {"flowrun/changes-replayed", NOTE(changes_replayed), AS_FLAG, NOT_SAVED},
    {"flowrun/restored-with-old-keys", NOTE(keys_outdated), AS_FLAG, WITH_THE_KEYS},
    {0},
};

shoot_notes notes_in_backup(const cJSON *annotations)
{
    shoot_notes notes = {0};
    for (const note_row *row = rows; row->annotation; row++) {
        void *member = (char *)&notes + row->member;
        const char *text = JSON_TEXT(annotations, row->annotation);
        if (row->type == AS_TEXT)
            *(const char **)member = text;
        else if (row->type == AS_FLAG)
            *(bool *)member = text != NULL;
        else if (text && row->type == AS_COUNT)
            *(int64_t *)member = strtoll(text, NULL, 10);
        else if (text)
            text_parse_timestamp(text, member);
    }
    return notes;
}

shoot_notes notes_of(const cJSON *namespace)
{
    const cJSON *metadata = JSON_AT(namespace, "metadata");
    shoot_notes notes = notes_in_backup(JSON_AT(metadata, "annotations"));
    notes.namespace_uid = namespace ? text_or(JSON_TEXT(metadata, "uid"), "") : NULL;
    notes.terminating = JSON_AT(metadata, "deletionTimestamp") != NULL;
    return notes;
}

bool notes_read(flow_attempt *at, kube_client *seed, const char *namespace, shoot_notes *notes, flow_error *err)
{
    const cJSON *found = kube_look(at, seed, KUBE_REF(KUBE_NAMESPACE, NULL, namespace), err);
    *notes = notes_of(json_first(found));
    return found != NULL;
}

bool notes_check_owner(const shoot_notes *notes, const char *namespace, const char *owner, flow_error *err)
{
    if (!notes->namespace_uid || text_equal(notes->owner, owner))
        return true;
    if (notes->owner)
        return flow_fail(err, FLOW_INVALID, "the namespace %s belongs to the Shoot %s", namespace, notes->owner);
    return flow_fail(err, FLOW_INVALID,
        "the namespace %s exists, but is not stamped as this Shoot's (annotation " NOTES_OWNER_ANNOTATION "=%s)",
        namespace, owner);
}

static const char *text_of(flow_arena *arena, const shoot_notes *notes, const note_row *row)
{
    const void *member = (const char *)notes + row->member;
    if (row->type == AS_TEXT)
        return *(const char *const *)member;
    if (row->type == AS_FLAG)
        return *(const bool *)member ? "true" : NULL;
    int64_t number = *(const int64_t *)member;
    if (!number)
        return NULL;
    return row->type == AS_COUNT ? flow_format(arena, "%" PRId64, number) : text_timestamp(arena, number, 3);
}

static void add_or_remove(flow_arena *arena, cJSON *annotations, const note_row *row, const char *text)
{
    json_add(arena, annotations, text ? STR(row->annotation, text) : NODE(row->annotation, json_null(arena)));
}

cJSON *notes_encode(flow_arena *arena, const shoot_notes *notes, const size_t *members)
{
    cJSON *annotations = JSON(arena, NOTHING);
    for (; *members != SIZE_MAX; members++)
        for (const note_row *row = rows; row->annotation; row++)
            if (row->member == *members)
                add_or_remove(arena, annotations, row, text_of(arena, notes, row));
    return annotations;
}

bool notes_write(flow_attempt *at, kube_client *seed, const char *namespace, const cJSON *annotations, flow_error *err)
{
    /* KUBE_OBJECT would drop the nulls, which remove annotations. */
    cJSON *patch = KUBE_OBJECT(flow_arena_of(at), KUBE_REF(KUBE_NAMESPACE, NULL, namespace), NOTHING);
    json_add(flow_arena_of(at), JSON_AT(patch, "metadata"), NODE("annotations", annotations));
    return kube_patch(at, seed, patch, err);
}

cJSON *notes_for_backup(flow_arena *arena, const shoot_notes *notes)
{
    cJSON *annotations = JSON(arena, NOTHING);
    for (const note_row *row = rows; row->annotation; row++)
        json_add(arena, annotations, WHEN(row->fate != NOT_SAVED, STR(row->annotation, text_of(arena, notes, row))));
    return annotations;
}

cJSON *notes_for_restore(flow_arena *arena, const shoot_notes *saved, bool rebuilt)
{
    cJSON *annotations = JSON(arena, NOTHING);
    for (const note_row *row = rows; row->annotation; row++) {
        const char *text = row->fate == NOT_SAVED ? NULL : text_of(arena, saved, row);
        if (row->fate == NOT_SAVED || row->fate == WITH_THE_DATA || (row->fate == WITH_THE_KEYS && rebuilt && text))
            add_or_remove(arena, annotations, row, text);
    }
    return annotations;
}

const char *notes_serving_version(flow_arena *arena, const cJSON *api_server)
{
    bool serving = JSON_INTEGER(api_server, "spec", "replicas") > 0 &&
                   !kube_rolled_out(arena, kube_as_array(arena, api_server), NULL);
    return serving ? kube_annotation(api_server, NOTES_VERSION_ANNOTATION) : NULL;
}

const char *notes_version_that_ran(flow_arena *arena, const shoot_notes *notes, const cJSON *api_server)
{
    return text_or(notes_serving_version(arena, api_server), notes->kubernetes_version);
}
