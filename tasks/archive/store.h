/* A place that holds files by key: a folder, or a prefix in an S3 bucket. A store belongs to its arena, and any thread
 * may use it. Keys are relative to the place, with slashes between their parts. */
#ifndef TASKS_ARCHIVE_STORE_H
#define TASKS_ARCHIVE_STORE_H

#include "flow/task.h"
#include "tasks/base/text.h"

/* A shoot adds a file a minute here, so a list of the whole place leaves it out. No namespace can have this name. */
#define STORE_CHANGES_FOLDER "_changes/"

typedef struct {
    const char *key;
    int64_t size;
} store_object;

/* A file being written. Nothing of it is listed until `commit` has succeeded. It belongs to the attempt that began it,
 * whose end discards it unless it was committed. */
typedef struct store_upload store_upload;
struct store_upload {
    bool (*write)(store_upload *upload, const void *bytes, size_t size, flow_error *err);
    bool (*commit)(store_upload *upload, flow_error *err);
};

/* A file on its way. It belongs to the attempt that asked for it. */
typedef struct store_download store_download;
struct store_download {
    /* A descriptor to read it from; or -1. A remote object is copied to a file without a name in $TMPDIR. */
    int (*finish)(store_download *download, flow_error *err);
};

/* How many requests for small files are under way at once. A bucket takes as long for each as for a megabyte. */
enum { STORE_OVERLAP = 8 };

/* An implementation embeds this as its first member. Results belong to the attempt unless an arena is given. */
typedef struct archive_store archive_store;
struct archive_store {
    const char *place; /* for messages */
    /* Every object below `folder`, which is "" or ends with a slash, in any order; never a partial list. */
    bool (*list)(flow_attempt *at, archive_store *store, const char *folder, store_object **objects, size_t *count,
        flow_error *err);
    /* Asks for an object, and does not wait for it. `arena` owns the descriptor. */
    store_download *(*download)(
        flow_attempt *at, archive_store *store, flow_arena *arena, const char *key, flow_error *err);
    store_upload *(*upload)(flow_attempt *at, archive_store *store, const char *key, flow_error *err);
    /* The keys are NULL-ended, and several may go at once. What is already gone counts as done. */
    bool (*remove)(flow_attempt *at, archive_store *store, const char *const *keys, flow_error *err);
    /* Discards what killed uploads left below `folder`. One that is under way there fails. */
    bool (*abort_uploads)(flow_attempt *at, archive_store *store, const char *folder, flow_error *err);
};

/* Downloads one object. The descriptor is closed with `arena`. */
static inline int archive_fetch(
    flow_attempt *at, archive_store *store, flow_arena *arena, const char *key, flow_error *err)
{
    store_download *file = store->download(at, store, arena, key, err);
    return file ? file->finish(file, err) : -1;
}

/* The path or URL of an object. */
static inline char *archive_location(flow_arena *arena, const archive_store *store, const char *key)
{
    return flow_format(arena, "%s%s%s", store->place, text_ends(store->place, "/") ? "" : "/", key);
}

/* Touches nothing yet. An upload creates the folders that it needs. tasks/archive/s3/s3.h has the other kind of store.
 */
archive_store *archive_folder_store(flow_arena *arena, const char *path);

#endif
