#include "tasks/archive/changes/replay.h"

#include "tasks/base/file.h"
#include "tasks/base/text.h"

#include <inttypes.h>
#include <sodium.h>
#include <sys/param.h>

enum { MOST_KEYS = 10 * 1000 * 1000 };

typedef struct {
    int64_t number; /* of the event in the replay's file, from 1 */
    size_t size;
} last_write;

typedef struct {
    const changes_entry *entry;
    flow_arena *arena; /* of the download; NULL unless that is under way */
    flow_attempt *at;
    store_download *download;
} wanted_file;

static bool ask_for(const changes_source *from, wanted_file *file, flow_error *err)
{
    file->arena = flow_arena_new();
    file->at = flow_attempt_within(from->at, file->arena, FLOW_NEVER);
    file->download = from->store->download(file->at, from->store, file->arena, file->entry->key, err);
    return file->download != NULL;
}

static bool read_file(const changes_source *from, wanted_file *file, change_visit *visit, void *user, flow_error *err)
{
    age_file opened;
    int fd = file->download->finish(file->download, err);
    return fd >= 0 && ((age_open(fd, from->identities, &opened, err) &&
                           changes_read(file->at, &opened, &file->entry->label, visit, user, err)) ||
                          flow_wrap(err, "%s", file->entry->key));
}

bool changes_read_span(const changes_source *from, changes_span span, change_visit *visit, void *user, flow_error *err)
{
    size_t count = 1;
    for (const changes_entry *entry = span.last; entry != span.first; entry = entry->previous)
        count++;
    wanted_file *files = FLOW_NEW(flow_arena_of(from->at), wanted_file, count);
    for (size_t i = count; i-- > 0;)
        files[i].entry = i + 1 == count ? span.last : files[i + 1].entry->previous;

    bool read = true;
    for (size_t i = 0, asked = 0; i < count; i++) {
        while (read && asked < MIN(count, i + STORE_OVERLAP))
            read = ask_for(from, &files[asked++], err);
        read = read && read_file(from, &files[i], visit, user, err);
        flow_arena_free(files[i].arena);
    }
    return read;
}

typedef struct {
    flow_time until, time;
    int64_t revision;
    bool passed;
} moment;

/* Anybody who may write that Lease can put any time into it, so only the file's own times are believed. */
static bool follow_clock(void *user, const change_event *event, flow_error *err)
{
    (void)err;
    moment *found = user;
    flow_time time = change_event_time(event);
    found->passed |= time > found->until;
    if (!found->passed && time > found->time) {
        found->time = time;
        found->revision = event->revision;
    }
    return true;
}

static bool find_moment(const changes_source *from, const changes_entry *end, moment *found, flow_error *err)
{
    const changes_label *label = &end->label;
    bool whole = label->time <= found->until;
    found->time = whole ? label->time : label->after;
    found->revision = whole ? label->last : label->first - 1;
    return whole || changes_read_span(from, (changes_span){end, end}, follow_clock, found, err);
}

/* A key's text in the index, valid until the buffer's next use. */
static const char *index_key(flow_buffer *text, byte_span key)
{
    size_t size = sodium_base64_ENCODED_LEN(key.size, sodium_base64_VARIANT_ORIGINAL);
    flow_reserve(text, size);
    return sodium_bin2base64(text->text, size, key.data, key.size, sodium_base64_VARIANT_ORIGINAL);
}

typedef struct {
    flow_arena *arena;
    changes_replay *replay;
    text_index *last_writes;
    changes_writer *writer;
    flow_buffer key;
    int64_t events, keys;
} gathering;

static bool gather(void *user, const change_event *event, flow_error *err)
{
    gathering *all = user;
    if (event->revision < all->replay->label.first || event->revision > all->replay->label.last)
        return true;
    const char *key = index_key(&all->key, event->key);
    last_write *last = index_get(all->last_writes, key);
    if (!last && ++all->keys > MOST_KEYS)
        return flow_fail(err, FLOW_INVALID, "the changes have more than the limit of %d keys", MOST_KEYS);
    if (!last)
        index_set(all->last_writes, text_copy(all->arena, key), last = FLOW_NEW(all->arena, last_write, 1));
    all->replay->size += (int64_t)event->message.size - (int64_t)last->size;
    *last = (last_write){++all->events, event->message.size};
    return changes_write(all->writer, event, err);
}

static bool write_spool(void *fd, const void *bytes, size_t size, flow_error *err)
{
    return file_write(*(int *)fd, bytes, size) ||
           flow_fail(err, FLOW_PERMANENT, "cannot keep a copy of the changes: %m; set $TMPDIR");
}

static bool spool(const changes_source *from, flow_arena *scratch, gathering *all, changes_span files, flow_error *err)
{
    age_key recipient;
    crypto_scalarmult_base(recipient.bytes, from->identities.keys[0].bytes);
    int fd = file_temporary(all->arena, err);
    if (fd < 0 || !(all->writer = changes_writer_new(
                        scratch, &all->replay->label, (age_keys){&recipient, 1}, (age_sink){write_spool, &fd}, err)))
        return false;
    return changes_read_span(from, files, gather, all, err) && changes_writer_finish(all->writer, err) &&
           age_open(fd, from->identities, &all->replay->file, err);
}

/* `*replay` stays NULL if the backup is as late itself. */
static bool read_replay(const changes_source *from, flow_arena *arena, const archive *backup, const changes_entry *end,
    flow_time until, const changes_replay **replay, flow_error *err)
{
    moment found = {.until = MIN(until, end->label.time)};
    if (!find_moment(from, end, &found, err))
        return false;
    /* To end earlier would take back some of the snapshot's writes, and leave others. */
    if (found.revision <= backup->revision)
        return true;

    const changes_entry *file = end;
    while (file && file->label.first - 1 > backup->revision)
        file = file->previous;
    if (!file || !backup->revision)
        return flow_fail(err, FLOW_INVALID,
            "no changes from revision %" PRId64 " on fit the backup; `--at %s` restores it alone", backup->revision + 1,
            text_timestamp(arena, backup->contents.label.time, 3));

    flow_arena *scratch = flow_arena_new();
    gathering all = {arena, FLOW_NEW(arena, changes_replay, 1), index_new(arena), .key = {.arena = scratch}};
    *all.replay =
        (changes_replay){found.until, found.time, found.revision, .label = end->label, .last_writes = all.last_writes};
    all.replay->label.first = backup->revision + 1;
    all.replay->label.last = found.revision;
    if (spool(from, scratch, &all, (changes_span){file, end}, err))
        *replay = all.replay;
    flow_arena_free(scratch);
    return *replay != NULL;
}

const archive *changes_verify(const changes_source *from, flow_arena *arena, changes_request request, flow_error *err)
{
    flow_time until = request.until - request.until % FLOW_MILLISECOND;
    changes_choice choice;
    if (!changes_choose(arena, request.backups, request.changes, request.newest, until, request.now, &choice, err))
        return NULL;
    const archive *alone = archive_verify_entry(from->at, arena, from->store, choice.backup, from->identities, err);
    if (!alone || !choice.end)
        return alone;
    archive *backup = FLOW_NEW(arena, archive, 1);
    *backup = *alone;
    return read_replay(from, arena, backup, choice.end, until, &backup->changes, err) ? backup : NULL;
}

typedef struct {
    const changes_replay *replay;
    change_visit *visit;
    void *user;
    flow_buffer key;
    int64_t events;
} reduction;

static bool visit_if_last(void *user, const change_event *event, flow_error *err)
{
    reduction *pass = user;
    const last_write *last = index_get(pass->replay->last_writes, index_key(&pass->key, event->key));
    return ++pass->events != last->number || pass->visit(pass->user, event, err);
}

bool changes_replay_each(
    flow_attempt *at, const changes_replay *replay, change_visit *visit, void *user, flow_error *err)
{
    reduction pass = {replay, visit, user, .key = {.arena = flow_arena_of(at)}};
    return changes_read(at, &replay->file, &replay->label, visit_if_last, &pass, err);
}
