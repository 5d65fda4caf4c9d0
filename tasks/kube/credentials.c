/* Credentials that change: token files and exec plugins. */
#include "tasks/base/process.h"
#include "tasks/base/text.h"
#include "tasks/kube/internal/cluster.h"

#include <ctype.h>
#include <string.h>

enum { TOKEN_FILE_LIMIT = 1 << 20 };
#define TOKEN_FILE_PERIOD FLOW_MINUTE

typedef struct {
    kube_credentials credentials;
    flow_time expiry;
} issued;

const char *kube_clean_token(flow_arena *arena, const char *text)
{
    text += strspn(text, " \t\r\n");
    size_t size = strlen(text);
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    for (size_t i = 0; i < size; i++)
        if (iscntrl((unsigned char)text[i]))
            return NULL;
    return size ? flow_copy(arena, text, size) : NULL;
}

const char *kube_read_token(flow_arena *arena, const char *path, flow_error *err)
{
    const flow_source *file = flow_source_read(arena, path, TOKEN_FILE_LIMIT, err);
    const char *token = file ? kube_clean_token(arena, file->text) : NULL;
    if (file && !token)
        flow_fail(err, FLOW_INVALID, "%s: expected a token on one line", path);
    if (!token)
        err->message[strcspn(err->message, "\n")] = '\0';
    return token;
}

static const char *const *texts_of(flow_arena *arena, const cJSON *array)
{
    const char **texts = FLOW_NEW(arena, const char *, json_count(array) + 1);
    size_t count = 0;
    JSON_EACH (item, array)
        texts[count++] = json_text(item);
    return texts;
}

static bool read_plugin_reply(
    flow_arena *arena, const cJSON *reply, const char *api_version, issued *result, flow_error *err)
{
    if (!text_equal(JSON_TEXT(reply, "kind"), "ExecCredential") ||
        !text_equal(JSON_TEXT(reply, "apiVersion"), api_version))
        return flow_fail(err, FLOW_PERMANENT, "its output is not an ExecCredential of %s", api_version);

    const cJSON *status = JSON_AT(reply, "status");
    const char *certificate = JSON_TEXT(status, "clientCertificateData"), *key = JSON_TEXT(status, "clientKeyData");
    result->credentials.token = kube_clean_token(arena, text_or(JSON_TEXT(status, "token"), ""));
    if (certificate && *certificate && key && *key) {
        result->credentials.certificate = certificate;
        result->credentials.key = key;
    } else if (!result->credentials.token) {
        return flow_fail(err, FLOW_PERMANENT, "it gave neither a token nor a certificate with its key");
    }

    const char *expiry = JSON_TEXT(status, "expirationTimestamp");
    result->expiry = FLOW_NEVER;
    return !expiry || text_parse_timestamp(expiry, &result->expiry) ||
           flow_fail(err, FLOW_PERMANENT, "its expirationTimestamp is not an RFC 3339 time");
}

static bool run_plugin(flow_attempt *at, flow_arena *arena, const cJSON *exec, issued *result, flow_error *err)
{
    flow_buffer output = {.arena = arena};
    process_spec plugin = {.argv = texts_of(arena, JSON_AT(exec, "argv")),
        .env = texts_of(arena, JSON_AT(exec, "env")),
        .output = &output};
    const char *hint = JSON_TEXT(exec, "installHint");
    if (!process_run(at, &plugin, err)) {
        if (hint)
            flow_fail(err, err->kind, "%s\n%s", err->message, hint);
    } else if (read_plugin_reply(arena, json_parse(arena, text_or(output.text, ""), output.size),
                   JSON_TEXT(exec, "apiVersion"), result, err)) {
        return true;
    }
    return flow_wrap(err, "credential plugin %s", plugin.argv[0]);
}

/* A token file that cannot be read, as in the middle of its rotation, leaves the last good token in use. */
static issued reread_token(flow_arena *arena, const kube_cluster *cluster)
{
    flow_error ignored;
    const char *token = kube_read_token(arena, cluster->config.token_file, &ignored);
    const char *last = text_or(cluster->credentials.token, text_or(cluster->config.token, ""));
    return (issued){{.token = token ? token : kube_clean_token(arena, last)}, flow_wall_clock() + TOKEN_FILE_PERIOD};
}

/* Called with the lock held, which it gives up meanwhile. */
static bool refresh(flow_attempt *at, kube_cluster *cluster, flow_error *err)
{
    cluster->refreshing = true;
    pthread_mutex_unlock(&cluster->lock);
    flow_arena *arena = flow_arena_new();
    issued fresh = cluster->config.exec ? (issued){0} : reread_token(arena, cluster);
    bool refreshed = !cluster->config.exec || run_plugin(at, arena, cluster->config.exec, &fresh, err);
    pthread_mutex_lock(&cluster->lock);

    flow_arena_free(refreshed ? cluster->credentials_arena : arena);
    if (refreshed) {
        fresh.credentials.generation = cluster->credentials.generation + 1;
        cluster->credentials_arena = arena;
        cluster->credentials = fresh.credentials;
        cluster->credentials_expiry = fresh.expiry;
    }
    cluster->refreshing = false;
    pthread_cond_broadcast(&cluster->refreshed);
    return refreshed;
}

static const char *copy_or(flow_arena *arena, const char *text, const char *fallback)
{
    return text ? flow_copy(arena, text, strlen(text)) : fallback;
}

bool kube_credentials_get(
    flow_attempt *at, flow_arena *arena, kube_cluster *cluster, kube_credentials *credentials, flow_error *err)
{
    const kube_config *config = &cluster->config;
    *credentials = (kube_credentials){config->token, config->certificate, config->key, 0};
    if (!config->exec && !config->token_file)
        return true;

    bool ok = true;
    pthread_mutex_lock(&cluster->lock);
    while (ok && cluster->refreshing)
        ok = kube_await(at, &cluster->refreshed, &cluster->lock, err);
    if (ok && flow_wall_clock() >= cluster->credentials_expiry)
        ok = refresh(at, cluster, err);
    const kube_credentials *current = &cluster->credentials;
    *credentials = (kube_credentials){copy_or(arena, current->token, NULL),
        copy_or(arena, current->certificate, config->certificate), copy_or(arena, current->key, config->key),
        current->generation};
    pthread_mutex_unlock(&cluster->lock);
    return ok;
}

void kube_credentials_refused(kube_cluster *cluster, unsigned generation)
{
    pthread_mutex_lock(&cluster->lock);
    if (cluster->credentials.generation == generation)
        cluster->credentials_expiry = 0;
    pthread_mutex_unlock(&cluster->lock);
}
