#include "tasks/kube/lease/store.h"

#include "tasks/base/text.h"
#include "tasks/kube/api/verbs.h"
#include "tasks/kube/read/read.h"

#define RECORD_KEY "record" /* in binaryData */
#define WRITER_ANNOTATION "flowrun/writer"
#define TIMEOUT (20 * FLOW_SECOND)
#define TIMEOUT_WHEN_CANCELLED (700 * FLOW_MILLISECOND)
#define SYNC_PAUSE (200 * FLOW_MILLISECOND)
enum { RECORD_LIMIT = 1000 * 1000, CONFLICTS = 3 };

typedef struct {
    flow_store store;
    kube_client *client;
    kube_ref ref;
    flow_cancel *cancel;
    const char *writer; /* tells our own writes from another run's */

    /* Used by one call at a time. */
    flow_arena *arena;
    const char *version;     /* NULL if there is no ConfigMap */
    const char *predecessor; /* the writer that we found; NULL before the first read */
    const char *found;       /* the record, in base64, as last read */
    size_t saved;            /* how much of `record` is in the cluster */

    pthread_mutex_t lock; /* guards `record`, since append may overlap sync */
    flow_buffer record;
} cluster_store;

typedef bool store_step(cluster_store *s, kube_caller caller, flow_error *err);

static bool try_step(cluster_store *s, store_step *step, flow_cancel *cancel, flow_time timeout, flow_error *err)
{
    flow_arena *arena = flow_arena_new();
    bool ok = step(s, kube_caller_of(flow_attempt_new(arena, cancel, timeout, NULL), s->client), err);
    flow_arena_free(arena);
    return ok;
}

/* Cancellation cuts a long try short, and then grants a brief one. */
static bool run_step(cluster_store *s, store_step *step, flow_error *err)
{
    return try_step(s, step, s->cancel, TIMEOUT, err) ||
           (err->kind == FLOW_CANCELLED && try_step(s, step, NULL, TIMEOUT_WHEN_CANCELLED, err));
}

static bool load(cluster_store *s, kube_caller caller, flow_error *err)
{
    cJSON *live = NULL;
    if (!kube_get(caller.at, s->client, s->predecessor ? kube_fresh(s->ref) : s->ref, &live, err))
        return false;
    const char *writer = text_or(kube_annotation(live, WRITER_ANNOTATION), "");
    if (s->predecessor && *writer && !text_equal(writer, s->writer) && !text_equal(writer, s->predecessor))
        return flow_fail(err, FLOW_BUSY, "another run has written %s", kube_describe(caller.arena, s->ref));
    s->predecessor = text_copy(s->arena, writer);
    s->version = text_copy(s->arena, JSON_TEXT(live, "metadata", "resourceVersion"));
    s->found = text_copy(s->arena, JSON_TEXT(live, "binaryData", RECORD_KEY));
    return true;
}

/* A conflict that no other run caused (a lost reply, a new label, a deletion) only needs the current version. */
static bool put(cluster_store *s, kube_caller caller, const char *encoded, flow_error *err)
{
    for (int conflicts = 0;; conflicts++) {
        const cJSON *object = KUBE_OBJECT(caller.arena, s->ref, OBJ("metadata", STR("resourceVersion", s->version)),
            LABELS(STR(KUBE_MANAGED_LABEL, KUBE_MANAGER)), ANNOTATIONS(STR(WRITER_ANNOTATION, s->writer)),
            OBJ("binaryData", STR(RECORD_KEY, encoded)));
        kube_reply reply;
        bool written = kube_put(caller, object, &reply, err);
        kube_note_change(s->client, s->ref.kind);
        if (written) {
            s->version = text_copy(s->arena, JSON_TEXT(reply.json, "metadata", "resourceVersion"));
            return true;
        }
        bool stale = reply.outcome == KUBE_CONFLICT || reply.outcome == KUBE_NOT_FOUND;
        if (!stale || conflicts == CONFLICTS || !load(s, caller, err))
            return false;
    }
}

static bool save(cluster_store *s, kube_caller caller, flow_error *err)
{
    pthread_mutex_lock(&s->lock);
    size_t size = s->record.size;
    const char *encoded = text_base64(caller.arena, text_or(s->record.text, ""), size);
    pthread_mutex_unlock(&s->lock);
    if (size == s->saved)
        return true;
    if (size > RECORD_LIMIT)
        return flow_fail(
            err, FLOW_PERMANENT, "the record has outgrown a ConfigMap; keep it in a file with --state-dir");
    if ((!s->predecessor && !load(s, caller, err)) || !put(s, caller, encoded, err))
        return flow_wrap(err, "write %s", kube_describe(caller.arena, s->ref));
    s->saved = size;
    return true;
}

static bool read_record(flow_store *store, flow_arena *arena, const char **bytes, size_t *size, flow_error *err)
{
    cluster_store *s = (cluster_store *)store;
    s->predecessor = NULL;
    if (!run_step(s, load, err))
        return false;
    *bytes = text_unbase64(arena, text_or(s->found, ""), size);
    return *bytes || flow_fail(err, FLOW_TRANSIENT, "the record in %s is not base64", kube_describe(arena, s->ref));
}

static bool append_record(flow_store *store, const char *bytes, size_t size, flow_error *err)
{
    (void)err;
    cluster_store *s = (cluster_store *)store;
    pthread_mutex_lock(&s->lock);
    flow_append(&s->record, bytes, size);
    pthread_mutex_unlock(&s->lock);
    return true;
}

static bool sync_record(flow_store *store, flow_error *err)
{
    return run_step((cluster_store *)store, save, err);
}

static bool replace_record(flow_store *store, const char *bytes, size_t size, flow_error *err)
{
    cluster_store *s = (cluster_store *)store;
    s->record.size = 0;
    s->saved = SIZE_MAX;
    return append_record(store, bytes, size, err) && sync_record(store, err);
}

static void release(void *pointer)
{
    cluster_store *s = pointer;
    flow_arena_free(s->record.arena);
    flow_arena_free(s->arena);
}

flow_store *kube_store(
    flow_arena *arena, kube_client *client, const char *namespace, const char *name, flow_cancel *cancel)
{
    cluster_store *s = FLOW_NEW(arena, cluster_store, 1);
    *s = (cluster_store){.store = {read_record, replace_record, append_record, sync_record, SYNC_PAUSE},
        .client = client,
        .ref = KUBE_REF(KUBE_CONFIG_MAP, flow_format(arena, "%s", namespace), flow_format(arena, "%s", name)),
        .cancel = cancel,
        .writer = text_random(arena, 12),
        .arena = flow_arena_new(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .record = {.arena = flow_arena_new()}};
    flow_defer(arena, release, s);
    return &s->store;
}
