/* A store in a folder. A file is written under a name that no catalog knows, synced, and then renamed. */
#include "tasks/archive/store.h"
#include "tasks/base/file.h"
#include "tasks/base/json.h"
#include "tasks/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PARTIAL_SUFFIX ".partial"

/* NAMESPACE/NAME/ID/FILE. A folder that was named by mistake, such as "/", is not searched to its bottom. */
enum { MAX_DEPTH = 4 };

typedef struct {
    store_upload upload;
    flow_attempt *at;
    char *path, *partial_path;
    int fd;
} folder_upload;

static void close_walk(void *walk)
{
    fts_close(walk);
}

static bool list_folder(
    flow_attempt *at, archive_store *store, const char *folder, store_object **objects, size_t *count, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    struct stat status;
    if (stat(store->place, &status) != 0)
        return flow_fail(err, FLOW_INVALID, "%s: %m", store->place);
    if (!S_ISDIR(status.st_mode))
        return flow_fail(err, FLOW_INVALID, "%s is not a folder", store->place);

    char *roots[] = {archive_location(arena, store, folder), NULL};
    FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return flow_fail(err, FLOW_PERMANENT, "%s: %m", roots[0]);
    flow_defer(arena, close_walk, walk);

    flow_buffer found = {.arena = arena};
    size_t place_size = strlen(roots[0]) - strlen(folder);
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (!flow_alive(at, err))
            return false;
        /* The root of a file system has a lost+found that only its administrator may read. */
        bool unreadable = entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS;
        if (unreadable && entry->fts_errno != ENOENT && !text_equal(entry->fts_name, "lost+found"))
            return flow_fail(err, FLOW_PERMANENT, "%s: %s", entry->fts_path, strerror(entry->fts_errno));
        if (entry->fts_level == MAX_DEPTH)
            fts_set(walk, entry, FTS_SKIP);
        if (entry->fts_info == FTS_F) {
            store_object object = {flow_format(arena, "%s", entry->fts_path + place_size), entry->fts_statp->st_size};
            flow_append(&found, &object, sizeof object);
        }
    }
    *objects = (store_object *)found.text;
    *count = found.size / sizeof **objects;
    return true;
}

typedef struct {
    store_download download;
    flow_arena *arena;
    const char *path;
} folder_download;

static int open_file(store_download *download, flow_error *err)
{
    const folder_download *file = (folder_download *)download;
    int fd = file_open(file->arena, file->path, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        flow_fail(err, FLOW_INVALID, "%s: %m", file->path);
    return fd;
}

static store_download *download_file(
    flow_attempt *at, archive_store *store, flow_arena *arena, const char *key, flow_error *err)
{
    (void)err;
    folder_download *file = FLOW_NEW(flow_arena_of(at), folder_download, 1);
    *file = (folder_download){{open_file}, arena, archive_location(flow_arena_of(at), store, key)};
    return &file->download;
}

/* A new name lasts only once the folder that holds it is synced. */
static bool sync_parent(flow_arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    int fd = file_open(arena, slash ? flow_copy(arena, path, (size_t)(slash + 1 - path)) : ".", O_RDONLY | O_DIRECTORY);
    return fd >= 0 && fsync(fd) == 0;
}

static bool make_parents(flow_arena *arena, const char *path, flow_error *err)
{
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *folder = flow_copy(arena, path, (size_t)(slash - path));
        if (mkdir(folder, 0777) == 0 ? !sync_parent(arena, folder) : errno != EEXIST)
            return flow_fail(err, FLOW_PERMANENT, "cannot create %s: %m", folder);
    }
    return true;
}

static bool write_file(store_upload *upload, const void *bytes, size_t size, flow_error *err)
{
    folder_upload *file = (folder_upload *)upload;
    return flow_alive(file->at, err) &&
           (file_write(file->fd, bytes, size) || flow_fail(err, FLOW_PERMANENT, "cannot write %s: %m", file->path));
}

static bool commit_file(store_upload *upload, flow_error *err)
{
    folder_upload *file = (folder_upload *)upload;
    if (fsync(file->fd) != 0)
        return flow_fail(err, FLOW_PERMANENT, "cannot write %s: %m", file->path);
    if (rename(file->partial_path, file->path) != 0)
        return flow_fail(err, FLOW_PERMANENT, "cannot rename %s: %m", file->partial_path);
    return sync_parent(flow_arena_of(file->at), file->path) ||
           flow_fail(err, FLOW_PERMANENT, "cannot sync the folder of %s: %m", file->path);
}

static void discard_file(void *partial_path)
{
    unlink(partial_path);
}

static store_upload *upload_file(flow_attempt *at, archive_store *store, const char *key, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    folder_upload *file = FLOW_NEW(arena, folder_upload, 1);
    *file = (folder_upload){{write_file, commit_file}, at, .path = archive_location(arena, store, key)};
    file->partial_path = flow_format(arena, "%s.%s" PARTIAL_SUFFIX, file->path, text_random(arena, 8));
    if (!make_parents(arena, file->path, err))
        return NULL;
    file->fd = file_open(arena, file->partial_path, O_WRONLY | O_CREAT | O_EXCL);
    if (file->fd < 0) {
        flow_fail(err, FLOW_PERMANENT, "cannot create %s: %m", file->path);
        return NULL;
    }
    flow_defer(arena, discard_file, file->partial_path);
    return &file->upload;
}

static bool remove_files(flow_attempt *at, archive_store *store, const char *const *keys, flow_error *err)
{
    for (; *keys; keys++) {
        const char *path = archive_location(flow_arena_of(at), store, *keys);
        if (unlink(path) != 0 && errno != ENOENT)
            return flow_fail(err, FLOW_PERMANENT, "cannot remove %s: %m", path);
    }
    return true;
}

static bool abort_uploads(flow_attempt *at, archive_store *store, const char *folder, flow_error *err)
{
    store_object *objects = NULL;
    size_t count = 0;
    if (!list_folder(at, store, folder, &objects, &count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (text_ends(objects[i].key, PARTIAL_SUFFIX) && !remove_files(at, store, TEXTS(objects[i].key), err))
            return false;
    }
    return true;
}

archive_store *archive_folder_store(flow_arena *arena, const char *path)
{
    archive_store *store = FLOW_NEW(arena, archive_store, 1);
    *store = (archive_store){
        flow_format(arena, "%s", path), list_folder, download_file, upload_file, remove_files, abort_uploads};
    return store;
}
