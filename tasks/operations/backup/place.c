#include "tasks/operations/backup/place.h"

#include "tasks/archive/s3/s3.h"
#include "tasks/base/s3_url.h"
#include "tasks/base/text.h"

#include <stdlib.h>
#include <sys/stat.h>

backup_access backup_access_of(const shoot *s)
{
    return (backup_access){s->seed_cluster->server->io, &s->settings->backup, s->seed};
}

bool backup_access_allow_missing_secret(flow_attempt *at, backup_access *access, flow_error *err)
{
    cJSON *secret = NULL;
    const char *name = access->settings->secret_name;
    if (name && !kube_get(at, access->seed, KUBE_REF(KUBE_SECRET, SHOOT_STATE_NAMESPACE, name), &secret, err))
        return false;
    if (!secret)
        access->seed = NULL;
    return true;
}

static bool read_secret(flow_attempt *at, backup_access access, s3_options *options, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const char *name = access.settings->secret_name;
    kube_ref ref = KUBE_REF(KUBE_SECRET, SHOOT_STATE_NAMESPACE, text_or(name, BACKUP_DEFAULT_SECRET));
    cJSON *secret = NULL;
    if (!kube_get(at, access.seed, ref, &secret, err))
        return false;
    if (!secret && !name)
        return true;
    options->ca = kube_secret_text(arena, secret, "ca.crt");
    options->credentials = (s3_credentials){kube_secret_text(arena, secret, "AWS_ACCESS_KEY_ID"),
        kube_secret_text(arena, secret, "AWS_SECRET_ACCESS_KEY"),
        .token = kube_secret_text(arena, secret, "AWS_SESSION_TOKEN")};
    return (options->credentials.key_id && options->credentials.secret) ||
           flow_fail(err, FLOW_INVALID, "backup.secretName: %s %s AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
               kube_describe(arena, ref), secret ? "lacks the keys" : "does not exist; create it with the keys");
}

archive_store *backup_store_open(
    flow_attempt *at, flow_arena *arena, backup_access access, const char *place, flow_error *err)
{
    if (!backup_place_check(flow_arena_of(at), place, err))
        return NULL;
    if (!text_starts(place, S3_SCHEME))
        return archive_folder_store(arena, place);
    s3_options options = {
        place, access.settings->endpoint, access.settings->region, .addressing = access.settings->addressing};
    if (access.seed && !read_secret(at, access, &options, err))
        return NULL;
    return archive_s3_store(at, arena, access.io, options, err);
}

archive_store *backup_destination(flow_attempt *at, const backup_settings *settings, flow_error *err)
{
    backup_access access = backup_access_of(shoot_of(at));
    if (shoot_of(at)->restore && !backup_access_allow_missing_secret(at, &access, err))
        return NULL;
    if (text_starts(settings->to, S3_SCHEME) || !getenv(SHOOT_JOB_VARIABLE))
        return backup_store_open(at, flow_arena_of(at), access, settings->to, err);
    flow_fail(err, FLOW_INVALID,
        "backup.to is the folder %s, and a folder cannot serve a Job, whose files end with its pod; use a bucket",
        settings->to);
    return NULL;
}

bool backup_names_file(const char *location)
{
    struct stat status;
    return stat(location, &status) == 0 ? !S_ISDIR(status.st_mode) : text_ends(location, ARCHIVE_SUFFIX);
}

const archive *backup_verify_file(flow_attempt *at, flow_arena *arena, backup_access access, const char *location,
    age_keys identities, flow_error *err)
{
    if (!text_starts(location, S3_SCHEME))
        return archive_verify_file(at, arena, location, identities, err);
    const char *name = strrchr(location, '/') + 1;
    const char *place = flow_copy(flow_arena_of(at), location, (size_t)(name - location));
    archive_store *store = backup_store_open(at, arena, access, place, err);
    int fd = store ? archive_fetch(at, store, arena, name, err) : -1;
    const archive *backup = fd >= 0 ? archive_verify(at, arena, fd, identities, err) : NULL;
    if (fd >= 0 && !backup)
        flow_wrap(err, "%s", location);
    return backup;
}
