#include "tasks/archive/s3/s3.h"

#include "tasks/archive/s3/environment.h"
#include "tasks/archive/s3/request.h"
#include "tasks/archive/store.h"
#include "tasks/base/file.h"
#include "tasks/base/s3_url.h"
#include "tasks/base/text.h"

#include <stdlib.h>

/* Uploads from memory. A file of one part is one PUT; a larger one is a multipart upload, whose parts travel while the
 * next is filled. S3 shows neither before it is complete. */

/* S3 takes 10,000 parts, and some stores want them of equal size. */
enum { PART_SIZE = 8 << 20, PART_BUFFERS = 3, SMALL_FILE = 128 << 10 };

#define ABORT_TIMEOUT FLOW_SECOND /* flowrun exits within two seconds of a signal */

typedef struct {
    char *bytes;
    s3_request request;
    size_t capacity;
    flow_arena *arena; /* owns the call; NULL unless the part is under way */
    http_call *call;
} upload_part;

typedef struct {
    store_upload upload;
    flow_attempt *at;
    const s3_bucket *bucket;
    const char *key;
    const char *id_query; /* "uploadId=..."; NULL unless a multipart upload is open */
    upload_part parts[PART_BUFFERS];
    size_t started, confirmed; /* parts so far; number N, from 0, uses buffer N % PART_BUFFERS */
    size_t filled;             /* of the next part */
    flow_buffer part_list;
} bucket_upload;

static const char *id_query_of(flow_arena *arena, const char *upload_id)
{
    return flow_format(arena, "uploadId=%s", http_escape(arena, upload_id));
}

static bool begin_multipart(bucket_upload *upload, flow_error *err)
{
    flow_arena *arena = flow_arena_of(upload->at);
    s3_request request = {"write", "POST", upload->key, "uploads=", {"", 0}, .root = "InitiateMultipartUploadResult"};
    s3_reply reply;
    if (!s3_send(upload->at, arena, upload->bucket, &request, &reply, err))
        return false;
    upload->id_query = id_query_of(arena, text_or(JSON_TEXT(reply.root, "UploadId"), ""));
    flow_appendf(&upload->part_list, "<CompleteMultipartUpload>");
    return true;
}

static bool start_part(bucket_upload *upload, flow_error *err)
{
    upload_part *part = &upload->parts[upload->started++ % PART_BUFFERS];
    part->arena = flow_arena_new();
    const char *query = flow_format(part->arena, "partNumber=%zu&%s", upload->started, upload->id_query);
    part->request = (s3_request){"write", "PUT", upload->key, query, {part->bytes, upload->filled}, .needs_etag = true};
    part->call = s3_start(upload->at, part->arena, upload->bucket, &part->request, err);
    upload->filled = 0;
    return part->call != NULL;
}

static bool confirm_oldest_part(bucket_upload *upload, flow_error *err)
{
    upload_part *part = &upload->parts[upload->confirmed % PART_BUFFERS];
    s3_reply reply;
    if (!s3_finish(upload->at, part->arena, upload->bucket, &part->request, part->call, &reply, err))
        return false;
    flow_appendf(&upload->part_list, "<Part><PartNumber>%zu</PartNumber><ETag><![CDATA[%s]]></ETag></Part>",
        ++upload->confirmed, reply.etag);
    flow_arena_free(part->arena);
    part->arena = NULL;
    return true;
}

/* Most files are a minute's changes, and a fleet writes many at once. */
static void make_room(bucket_upload *upload, upload_part *part, size_t needed)
{
    if (needed <= part->capacity)
        return;
    part->capacity = needed <= SMALL_FILE && !upload->started ? SMALL_FILE : PART_SIZE;
    char *larger = flow_alloc(flow_arena_of(upload->at), part->capacity);
    part->bytes = part->bytes ? memcpy(larger, part->bytes, upload->filled) : larger;
}

static bool write_object(store_upload *base, const void *bytes, size_t size, flow_error *err)
{
    bucket_upload *upload = (bucket_upload *)base;
    for (size_t done = 0, taken = 0; done < size; done += taken) {
        if (upload->filled == PART_SIZE) {
            if ((!upload->id_query && !begin_multipart(upload, err)) || !start_part(upload, err))
                return false;
            if (upload->started - upload->confirmed == PART_BUFFERS && !confirm_oldest_part(upload, err))
                return false;
        }
        upload_part *part = &upload->parts[upload->started % PART_BUFFERS];
        taken = size - done < PART_SIZE - upload->filled ? size - done : PART_SIZE - upload->filled;
        make_room(upload, part, upload->filled + taken);
        memcpy(part->bytes + upload->filled, (const char *)bytes + done, taken);
        upload->filled += taken;
    }
    return true;
}

static bool commit_object(store_upload *base, flow_error *err)
{
    bucket_upload *upload = (bucket_upload *)base;
    flow_arena *arena = flow_arena_of(upload->at);
    s3_reply reply;
    if (!upload->id_query) {
        http_bytes body = {text_or(upload->parts[0].bytes, ""), upload->filled};
        s3_request put = {"write", "PUT", upload->key, .body = body, .needs_etag = true};
        return s3_send(upload->at, arena, upload->bucket, &put, &reply, err);
    }

    if (!start_part(upload, err))
        return false;
    while (upload->confirmed < upload->started) {
        if (!confirm_oldest_part(upload, err))
            return false;
    }
    flow_appendf(&upload->part_list, "</CompleteMultipartUpload>");
    s3_request complete = {"write", "POST", upload->key, upload->id_query,
        {upload->part_list.text, upload->part_list.size}, .root = "CompleteMultipartUploadResult"};
    if (!s3_send(upload->at, arena, upload->bucket, &complete, &reply, err))
        return false;
    upload->id_query = NULL;
    return true;
}

static bool abort_multipart(
    flow_attempt *at, const s3_bucket *bucket, const char *key, const char *id_query, flow_error *err)
{
    s3_request request = {"abort the upload of", "DELETE", key, .query = id_query};
    return s3_send(at, flow_arena_of(at), bucket, &request, &(s3_reply){0}, err);
}

/* The upload's own attempt may have timed out or been cancelled. If this fails too, a later clean-up finds the parts.
 */
static void discard_object(void *user)
{
    bucket_upload *upload = user;
    for (size_t i = 0; i < PART_BUFFERS; i++)
        flow_arena_free(upload->parts[i].arena);
    if (!upload->id_query)
        return;
    flow_arena *arena = flow_arena_new();
    flow_error ignored;
    abort_multipart(
        flow_attempt_new(arena, NULL, ABORT_TIMEOUT, NULL), upload->bucket, upload->key, upload->id_query, &ignored);
    flow_arena_free(arena);
}

static store_upload *upload_object(flow_attempt *at, archive_store *store, const char *key, flow_error *err)
{
    if (!flow_alive(at, err))
        return NULL;
    flow_arena *arena = flow_arena_of(at);
    bucket_upload *upload = FLOW_NEW(arena, bucket_upload, 1);
    *upload =
        (bucket_upload){{write_object, commit_object}, at, (s3_bucket *)store, key, .part_list = {.arena = arena}};
    flow_defer(arena, discard_object, upload);
    return &upload->upload;
}

/* One page of uploads is enough, as each clean-up takes another. */
static bool abort_uploads(flow_attempt *at, archive_store *store, const char *folder, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const s3_bucket *bucket = (s3_bucket *)store;
    const char *prefix = flow_format(arena, "%s%s", bucket->prefix, folder);
    s3_request request = {"list the unfinished uploads in", "GET",
        .query = flow_format(arena, "prefix=%s&uploads=", http_escape(arena, prefix)),
        .root = "ListMultipartUploadsResult"};
    s3_reply reply;
    if (!s3_send(at, arena, bucket, &request, &reply, err))
        return false;
    JSON_EACH (element, reply.root) {
        const char *key = JSON_TEXT(element, "Key");
        const char *id = JSON_TEXT(element, "UploadId");
        if (text_starts(key, prefix) && id &&
            !abort_multipart(at, bucket, key + strlen(bucket->prefix), id_query_of(arena, id), err))
            return false;
    }
    return true;
}

/* A thousand objects each. This also ends a listing that goes round in circles. */
enum { MAX_PAGES = 500 };

/* The query for a page. S3 wants its parts in this order. */
static const char *page_query(flow_arena *arena, const char *prefix, const char *token, const char *start_after)
{
    return flow_format(arena, "%slist-type=2&prefix=%s%s",
        token ? flow_format(arena, "continuation-token=%s&", http_escape(arena, token)) : "",
        http_escape(arena, prefix),
        start_after ? flow_format(arena, "&start-after=%s", http_escape(arena, start_after)) : "");
}

/* Adds a page's objects to `found`. `*query` asks for the page, and then for the next one; NULL is the end. */
static bool list_page(flow_attempt *at, flow_arena *scratch, const s3_bucket *bucket, const char *prefix,
    const char **query, flow_buffer *found, flow_error *err)
{
    s3_reply reply;
    if (!s3_send(at, scratch, bucket, &(s3_request){"list", "GET", .query = *query, .root = "ListBucketResult"}, &reply,
            err))
        return false;

    bool among_changes = false;
    JSON_EACH (element, reply.root) {
        const char *key = JSON_TEXT(element, "Key");
        if (!text_equal(element->string, "Contents") || !text_starts(key, prefix))
            continue;
        among_changes = text_starts(key + strlen(prefix), STORE_CHANGES_FOLDER);
        if (among_changes)
            continue;
        store_object object = {flow_format(found->arena, "%s", key + strlen(bucket->prefix)),
            strtoll(text_or(JSON_TEXT(element, "Size"), ""), NULL, 10)};
        flow_append(found, &object, sizeof object);
    }
    const char *token = JSON_TEXT(reply.root, "NextContinuationToken"), *asked = *query;
    const char *past_changes = flow_format(scratch, "%s" STORE_CHANGES_FOLDER "~", prefix);
    bool last = text_equal(JSON_TEXT(reply.root, "IsTruncated"), "false");
    *query = last ? NULL
                  : page_query(found->arena, prefix, among_changes ? NULL : token, among_changes ? past_changes : NULL);
    return last || (token && *token && !text_equal(*query, asked)) ||
           flow_fail(
               err, FLOW_TRANSIENT, "list %s: a page is not the last, but names no next one", bucket->store.place);
}

static bool list_objects(
    flow_attempt *at, archive_store *store, const char *folder, store_object **objects, size_t *count, flow_error *err)
{
    flow_buffer found = {.arena = flow_arena_of(at)};
    const char *prefix = flow_format(found.arena, "%s%s", ((s3_bucket *)store)->prefix, folder);
    const char *query = page_query(found.arena, prefix, NULL, NULL);
    for (int page = 0; query; page++) {
        if (page == MAX_PAGES)
            return flow_fail(err, FLOW_PERMANENT,
                "list %s: more than the limit of %d pages; give backups a prefix of their own", store->place,
                MAX_PAGES);
        flow_arena *scratch = flow_arena_new();
        bool listed = list_page(at, scratch, (s3_bucket *)store, prefix, &query, &found, err);
        flow_arena_free(scratch);
        if (!listed)
            return false;
    }
    *objects = (store_object *)found.text;
    *count = found.size / sizeof **objects;
    return true;
}

/* A request that is under way. */
typedef struct {
    store_download download;
    flow_attempt *at;
    const s3_bucket *bucket;
    s3_request request;
    http_call *call;
} bucket_call;

static bool start_call(bucket_call *sent, flow_attempt *at, archive_store *store, s3_request request, flow_error *err)
{
    *sent = (bucket_call){.at = at, .bucket = (s3_bucket *)store, .request = request};
    sent->call = s3_start(at, flow_arena_of(at), sent->bucket, &sent->request, err);
    return sent->call != NULL;
}

static bool finish_call(bucket_call *sent, flow_error *err)
{
    return s3_finish(sent->at, flow_arena_of(sent->at), sent->bucket, &sent->request, sent->call, &(s3_reply){0}, err);
}

static int finish_download(store_download *download, flow_error *err)
{
    bucket_call *sent = (bucket_call *)download;
    return finish_call(sent, err) ? sent->request.download : -1;
}

static store_download *download_object(
    flow_attempt *at, archive_store *store, flow_arena *arena, const char *key, flow_error *err)
{
    int fd = file_temporary(arena, err);
    bucket_call *sent = FLOW_NEW(flow_arena_of(at), bucket_call, 1);
    if (fd < 0 ||
        !start_call(sent, at, store, (s3_request){"read", "GET", key, .needs_etag = true, .download = fd}, err))
        return NULL;
    sent->download.finish = finish_download;
    return &sent->download;
}

static bool remove_objects(flow_attempt *at, archive_store *store, const char *const *keys, flow_error *err)
{
    bool removed = true;
    while (removed && *keys) {
        flow_arena *scratch = flow_arena_new();
        flow_attempt *batch = flow_attempt_within(at, scratch, FLOW_NEVER);
        bucket_call sent[STORE_OVERLAP];
        size_t count = 0;
        while (removed && *keys && count < STORE_OVERLAP)
            removed = start_call(&sent[count++], batch, store, (s3_request){"remove", "DELETE", .key = *keys++}, err);
        for (size_t i = 0; removed && i < count; i++)
            removed = finish_call(&sent[i], err);
        flow_arena_free(scratch);
    }
    return removed;
}

archive_store *archive_s3_store(flow_attempt *at, flow_arena *arena, http_io *io, s3_options options, flow_error *err)
{
    const char *name = NULL;
    s3_bucket *bucket = FLOW_NEW(arena, s3_bucket, 1);
    if (!s3_parse_url(arena, options.url, &name, &bucket->prefix, err) || !s3_complete_options(arena, &options, err))
        return NULL;
    char *place = flow_format(arena, S3_SCHEME "%s/%s", name, bucket->prefix);
    place[strlen(place) - 1] = '\0';
    bucket->store = (archive_store){place, list_objects, download_object, upload_object, remove_objects, abort_uploads};
    bucket->region = options.region;

    const char *url = s3_bucket_endpoint(arena, name, &options, &bucket->bucket_path, err);
    bucket->keyring = url ? s3_keyring_open(at, arena, io, options, err) : NULL;
    if (!bucket->keyring)
        return NULL;
    bucket->server = http_server_new(arena, io, (http_server_options){"store", {.url = url}, .ca = options.ca});
    const char *authority = bucket->server->route.authority;
    const char *default_port = bucket->server->route.secure ? ":443" : ":80";
    size_t port_size = text_ends(authority, default_port) ? strlen(default_port) : 0;
    bucket->host = flow_copy(arena, authority, strlen(authority) - port_size);
    return &bucket->store;
}
