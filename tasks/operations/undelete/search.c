#include "tasks/operations/undelete/search.h"

#include "tasks/archive/changes/replay.h"
#include "tasks/archive/choice.h"
#include "tasks/archive/revision.h"
#include "tasks/base/text.h"
#include "tasks/operations/undelete/live.h"
#include "tasks/operations/undelete/past.h"

#include <sys/param.h>

/* A snapshot is a little later than its backup's time, so the changes before it are read this far beyond that. */
#define OVERLAP (5 * FLOW_MINUTE)
enum { PIECE_SIZE = 256 << 10 };

typedef struct {
    int64_t revision;
    flow_time time;
} clock_reading;

/* One backup with its changes. It is read twice: for what there is, and for the values that were chosen. */
typedef struct {
    flow_attempt *at;
    flow_arena *arena;
    const archive *backup;
    undelete_plan *plan;
    const key_ring *keys;
    etcd_client *etcd; /* the live one, once it is needed */
    shoot_past *past;
    flow_buffer clock;  /* clock_readings */
    text_index *chosen; /* past_versions by their keys; NULL in the first pass */
    text_index *named;  /* undelete_names by their keys */
    bool failed;
    flow_error *err;
} reading;

static void take_write(reading *r, uint32_t page, int64_t revision, byte_span key, byte_span value)
{
    if (!r->chosen) {
        past_add(r->past, page, revision, key, value);
        return;
    }
    flow_arena *scratch = flow_arena_new();
    const past_version *write = index_get(r->chosen, flow_copy(scratch, key.data, key.size));
    if (!r->failed && write && write->revision == revision && write->page == page)
        r->failed = !undelete_plan_add(
            r->plan, write->key, aescbc_decrypt(scratch, r->keys, value), index_get(r->named, write->key), r->err);
    flow_arena_free(scratch);
}

static void take_entry(void *user, uint32_t page, byte_span entry_key, byte_span entry_value)
{
    etcd_revision write;
    if (etcd_revision_read(entry_key, entry_value, &write))
        take_write(user, page, (int64_t)write.number, write.key, write.value);
}

static bool take_change(void *user, const change_event *event, flow_error *err)
{
    (void)err;
    reading *r = user;
    clock_reading now = {event->revision, change_event_time(event)};
    if (now.time && !r->chosen)
        flow_append(&r->clock, &now, sizeof now);
    take_write(r, 0, event->revision, event->key, event->value);
    return !r->failed;
}

static const bbolt_reader *read_all(reading *r, flow_error *err)
{
    bbolt_reader *database = bbolt_reader_new(r->arena, ETCD_REVISIONS_BUCKET, take_entry, r);
    archive_reader *snapshot = archive_snapshot_open(r->arena, r->backup, err);
    void *piece = flow_alloc(r->arena, PIECE_SIZE);
    for (size_t size = PIECE_SIZE; size;) {
        if (!snapshot || r->failed || !flow_alive(r->at, err) ||
            !archive_snapshot_read(snapshot, piece, PIECE_SIZE, &size, err))
            return NULL;
        bbolt_read(database, piece, size);
    }
    const changes_replay *changes = r->backup->changes;
    bool read = bbolt_finish(database, err) && !r->failed &&
                (!changes || changes_read(r->at, &changes->file, &changes->label, take_change, r, err));
    return read ? database : NULL;
}

static flow_time time_before(const reading *r, int64_t revision)
{
    const clock_reading *clock = (const clock_reading *)(const void *)r->clock.text;
    size_t count = r->clock.size / sizeof *clock;
    while (count && clock[count - 1].revision >= revision)
        count--;
    return count ? clock[count - 1].time : r->backup->contents.label.time;
}

/* If the name is in use, the version from before that object was created: an undelete may have been cut short. */
static bool find_version(reading *r, const undelete_name *name, bool at_end, past_version **found, flow_error *err)
{
    const char *identity = kube_identity(r->arena, name->ref);
    past_version *last = past_last(r->past, identity, PAST_END);
    int64_t created = 0;
    if (last && name->exists && !at_end) {
        r->etcd = r->etcd ? r->etcd : etcd_connect_to_any(r->at, err);
        if (!r->etcd || !undelete_read_creation(r->at, r->etcd, last->key, &created, err))
            return false;
    }
    *found = created ? past_last(r->past, identity, created) : at_end && last && last->until != PAST_END ? NULL : last;
    return true;
}

static bool choose(reading *r, bool at_end, flow_buffer *chosen, flow_error *err)
{
    for (undelete_name *name = r->plan->names; name < r->plan->names + r->plan->name_count; name++) {
        past_version *write = NULL;
        if (!name->time && !find_version(r, name, at_end, &write, err))
            return false;
        if (!write)
            continue;
        name->time = time_before(r, write->until);
        if (!at_end && write->until == PAST_END)
            session_warn(shoot_of(r->at)->session,
                "no deletion of %s is stored, so this is its last stored state, of %s; it may have changed since",
                kube_describe(r->arena, name->ref), text_timestamp(r->arena, name->time, 3));
        index_set(r->named, write->key, name);
        past_choose(r->past, write, chosen);
    }
    return true;
}

/* `at_end` takes the objects as they were at the end of the changes, and not before their deletion. */
static bool search_backup(flow_attempt *at, const archive *backup, bool at_end, undelete_plan *plan, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    reading r = {at, arena, backup, plan, key_ring_new(arena, backup->contents.secrets), .clock.arena = arena,
        .named = index_new(arena), .err = err};
    text_index *identities = index_new(arena);
    for (const undelete_name *name = plan->names; name < plan->names + plan->name_count; name++)
        index_set(identities, kube_identity(arena, name->ref), name);
    r.past = past_new(arena, r.keys, identities);

    flow_buffer chosen = {.arena = arena};
    const bbolt_reader *database = archive_check_keys(arena, backup, err) ? read_all(&r, err) : NULL;
    if (!database || !past_finish(r.past, database, backup->revision, err) || !choose(&r, at_end, &chosen, err))
        return false;
    r.chosen = index_new(arena);
    for (size_t i = 0; i < chosen.size / sizeof(past_version *); i++) {
        const past_version *write = ((past_version *const *)(void *)chosen.text)[i];
        const past_version *other = index_get(r.chosen, write->key);
        index_set(r.chosen, write->key, other && other->revision > write->revision ? other : write);
    }
    return !chosen.size || read_all(&r, err);
}

static const undelete_name *first_missing(const undelete_plan *plan)
{
    for (const undelete_name *name = plan->names; name < plan->names + plan->name_count; name++) {
        if (!name->time)
            return name;
    }
    return NULL;
}

static bool is_of_this_cluster(const shoot *s, const archive *backup)
{
    return text_equal(notes_in_backup(backup->contents.annotations).cluster_id, s->session->notes.cluster_id);
}

typedef struct {
    text_index *names;
    flow_buffer last_part; /* of the present key */
} name_watch;

static bool is_of_other_name(void *user, const change_event *event, flow_error *err)
{
    (void)err;
    name_watch *watch = user;
    const unsigned char *slash = memrchr(event->key.data, '/', event->key.size);
    const unsigned char *name = slash ? slash + 1 : event->key.data;
    watch->last_part.size = 0;
    flow_append(&watch->last_part, name, (size_t)(event->key.data + event->key.size - name));
    return !index_get(watch->names, watch->last_part.text);
}

/* A backup lacks the objects that the next one lacks, unless something of their names was written in between. Then it
 * need not be read. Files that cannot be read prove nothing, and the backup's own search says what is wrong. */
static bool may_have_written(const changes_source *from, changes_span between, const undelete_plan *plan)
{
    flow_arena *arena = flow_arena_of(from->at);
    name_watch watch = {index_new(arena), {.arena = arena}};
    for (const undelete_name *name = plan->names; name < plan->names + plan->name_count; name++) {
        if (!name->time)
            index_set(watch.names, name->ref.name, name);
    }
    return !between.last || !changes_read_span(from, between, is_of_other_name, &watch, &(flow_error){0});
}

/* Of one backup id. An id of another cluster, which only had the same name, ends the search. */
static bool search_id(
    flow_attempt *at, const restore_source *source, const archive_label *of_id, undelete_plan *plan, flow_error *err)
{
    changes_catalog changes;
    bool searched = changes_list(at, source->store, of_id, &changes, err), is_related = true;
    flow_time newer = archive_present(source->now);
    for (size_t i = source->catalog.count; searched && is_related && first_missing(plan) && i-- > 0;) {
        archive_entry *entry = &source->catalog.entries[i];
        if (!text_equal(entry->label.id, of_id->id) || entry->label.time > newer)
            continue;
        flow_arena *arena = flow_arena_new();
        changes_source from = {flow_attempt_within(at, arena, FLOW_NEVER), source->store, source->identities};
        if (may_have_written(&from, changes_between(changes, &entry->label, newer), plan)) {
            flow_time until = MIN(MAX(changes_reach(changes, &entry->label), entry->label.time), newer + OVERLAP);
            changes_request request = {{entry, 1}, entry, until, source->now, changes};
            const archive *backup = changes_verify(&from, arena, request, err);
            is_related = backup && is_of_this_cluster(shoot_of(at), backup);
            searched = backup && (!is_related || search_backup(from.at, backup, false, plan, err));
        }
        flow_arena_free(arena);
        newer = entry->label.time;
    }
    return searched;
}

/* The shoot's own id goes first. It has had others if it was restored on a seed that lacked it. */
static bool search_newest_first(flow_attempt *at, const restore_source *source, undelete_plan *plan, flow_error *err)
{
    const shoot *s = shoot_of(at);
    archive_label own = {s->spec->namespace, s->spec->name, .id = s->session->notes.backup_id};
    text_index *searched = index_new(flow_arena_of(at));
    if (own.id && !search_id(at, source, &own, plan, err))
        return false;
    for (size_t i = source->catalog.count; first_missing(plan) && i-- > 0;) {
        const archive_label *label = &source->catalog.entries[i].label;
        if (!text_equal(label->id, own.id) && !index_get(searched, label->id) &&
            !search_id(at, source, label, plan, err))
            return false;
        index_set(searched, label->id, label);
    }
    return true;
}

bool undelete_search(flow_attempt *at, restore_source *source, undelete_plan *plan, flow_error *err)
{
    const shoot *s = shoot_of(at);
    archive_label filter = {s->spec->namespace, .name = s->spec->name};
    if (!restore_source_open(source, s->session->command, filter, err))
        return false;
    bool is_chosen = source->when || !source->store;
    const archive *backup = is_chosen ? restore_source_read_one(source, filter, NULL, err) : NULL;
    if (backup && !is_of_this_cluster(s, backup))
        return flow_fail(err, FLOW_INVALID, "that backup is of another cluster, which only had the same name");
    if (is_chosen ? !backup || !search_backup(at, backup, true, plan, err)
                  : !search_newest_first(at, source, plan, err))
        return false;

    const undelete_name *missing = first_missing(plan);
    const char *name = missing ? kube_describe(flow_arena_of(at), missing->ref) : NULL;
    if (!missing)
        return true;
    if (is_chosen)
        return flow_fail(err, FLOW_INVALID, "%s did not exist at %s", name,
            text_timestamp(flow_arena_of(at), archive_restores_until(backup), 3));
    return flow_fail(err, FLOW_INVALID,
        missing->exists ? "%s has not been deleted; --at TIME brings back what belonged to it then"
                        : "no backup or change of the shoot holds %s",
        name);
}
