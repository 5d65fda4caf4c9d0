#include "tasks/archive/catalog.h"

#include "tasks/base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define TIME_FORM "00000000T000000.000Z"
#define DELETED_INFIX ".deleted-"
#define KEEP_INFIX ".keep-"
#define MANUAL_LIFETIME (FLOW_HOUR * 24 * 30)

enum { TIME_SIZE = sizeof TIME_FORM - 1, ID_TIME_SIZE = sizeof "20260102t030405678-" - 1, ID_RANDOM_SIZE = 6 };

const char *archive_time_text(flow_arena *arena, flow_time time)
{
    const char *t = text_timestamp(arena, time, 3);
    return flow_format(arena, "%.4s%.2s%.5s%.2s%s", t, t + 5, t + 8, t + 14, t + 17);
}

static int number_at(const char *digits, size_t count)
{
    return count ? number_at(digits, count - 1) * 10 + digits[count - 1] - '0' : 0;
}

flow_time archive_time_at(const char *t)
{
    for (size_t i = 0; i < TIME_SIZE; i++) {
        if (TIME_FORM[i] == '0' ? !isdigit((unsigned char)t[i]) : t[i] != TIME_FORM[i])
            return 0;
    }
    const struct tm written = {number_at(t + 13, 2), number_at(t + 11, 2), number_at(t + 9, 2), number_at(t + 6, 2),
        number_at(t + 4, 2) - 1, .tm_year = number_at(t, 4) - 1900};
    struct tm normal = written;
    time_t seconds = timegm(&normal);
    bool exists = normal.tm_sec == written.tm_sec && normal.tm_min == written.tm_min &&
                  normal.tm_mday == written.tm_mday && normal.tm_mon == written.tm_mon;
    return exists && seconds >= 0 && seconds < INT64_MAX / FLOW_SECOND
               ? seconds * FLOW_SECOND + number_at(t + 16, 3) * FLOW_MILLISECOND
               : 0;
}

const char *archive_new_id(flow_arena *arena, flow_time now)
{
    const char *t = archive_time_text(arena, now);
    return text_lower(arena, flow_format(arena, "%.15s%.3s-%s", t, t + 16, text_random(arena, ID_RANDOM_SIZE)));
}

/* A clock that was ahead when the id was made must not put off the backups that were dated rightly since. */
static flow_time id_created(const archive_label *label)
{
    const char *id = label->id;
    char time[TIME_SIZE + 1];
    if (strlen(id) != ID_TIME_SIZE + ID_RANDOM_SIZE)
        return 0;
    snprintf(time, sizeof time, "%.8sT%.6s.%.3sZ", id, id + 9, id + 15);
    flow_time created = archive_time_at(time);
    return created < label->time ? created : label->time;
}

static flow_time kept_by_default(const archive_label *label)
{
    return text_equal(label->reason, ARCHIVE_MANUAL) ? label->time + MANUAL_LIFETIME : 0;
}

const char *archive_folder(flow_arena *arena, const archive_label *label)
{
    return flow_format(arena, "%s/%s/%s/", label->namespace, label->name, label->id);
}

const char *archive_key(flow_arena *arena, const archive_label *label)
{
    return flow_format(arena, "%s%s-%s" ARCHIVE_SUFFIX, archive_folder(arena, label),
        archive_time_text(arena, label->time), label->reason);
}

static const char *mark_key(flow_arena *arena, const archive_label *label, const char *infix, flow_time time)
{
    return flow_format(arena, "%s%s%s%s", archive_folder(arena, label), archive_time_text(arena, label->time), infix,
        archive_time_text(arena, time));
}

/* The time of a mark whose name ends with `rest`; 0 unless it has this infix. */
static flow_time mark_time(const char *rest, const char *infix)
{
    bool fits = text_starts(rest, infix) && strlen(rest) == strlen(infix) + TIME_SIZE;
    return fits ? archive_time_at(rest + strlen(infix)) : 0;
}

static bool is_mark(const archive_entry *entry)
{
    return !text_ends(entry->key, ARCHIVE_SUFFIX);
}

/* Takes the next folder of a key. Neighbours in a list mostly have the same, and then share its text. */
static const char *take_folder(flow_arena *arena, const char **rest, const char *neighbours)
{
    const char *start = *rest;
    size_t size = strcspn(start, "/");
    *rest += start[size] ? size + 1 : size;
    return neighbours && strncmp(neighbours, start, size) == 0 && !neighbours[size] ? neighbours
                                                                                    : flow_copy(arena, start, size);
}

/* A mark gives an entry that has `deleted` or `kept_until`. */
static bool parse_key(flow_arena *arena, store_object object, archive_label neighbour, archive_entry *entry)
{
    const char *rest = object.key;
    *entry = (archive_entry){.key = object.key, .size = object.size};
    entry->label.namespace = take_folder(arena, &rest, neighbour.namespace);
    entry->label.name = take_folder(arena, &rest, neighbour.name);
    entry->label.id = take_folder(arena, &rest, neighbour.id);
    if (!(entry->label.time = archive_time_at(rest)))
        return false;

    rest += TIME_SIZE;
    if (is_mark(entry)) {
        entry->deleted = mark_time(rest, DELETED_INFIX);
        entry->kept_until = mark_time(rest, KEEP_INFIX);
        return entry->deleted || entry->kept_until;
    }
    if (*rest == '-')
        entry->label.reason = flow_copy(arena, rest + 1, strlen(rest + 1) - strlen(ARCHIVE_SUFFIX));
    entry->kept_until = kept_by_default(&entry->label);
    entry->id_created = id_created(&entry->label);
    return archive_label_valid(&entry->label);
}

static int compare_shoots(const archive_label *a, const archive_label *b)
{
    int order = strcmp(a->namespace, b->namespace);
    return order ? order : strcmp(a->name, b->name);
}

static int compare_labels(const archive_label *a, const archive_label *b)
{
    int order = compare_shoots(a, b);
    if (!order)
        order = (a->time > b->time) - (a->time < b->time);
    return order ? order : strcmp(a->id, b->id);
}

/* Marks come right after their backup, because '-' sorts before '.'. */
static int compare_entries(const void *left, const void *right)
{
    const archive_entry *a = left;
    const archive_entry *b = right;
    int order = compare_labels(&a->label, &b->label);
    return order ? order : strcmp(a->key, b->key);
}

archive_catalog archive_catalog_of(flow_arena *arena, const store_object *objects, size_t count)
{
    archive_entry *entries = FLOW_NEW(arena, archive_entry, count);
    size_t parsed = 0;
    for (size_t i = 0; i < count; i++)
        parsed += parse_key(arena, objects[i], entries[parsed ? parsed - 1 : 0].label, &entries[parsed]);
    qsort(entries, parsed, sizeof *entries, compare_entries);

    size_t kept = 0;
    for (size_t i = 0; i < parsed; i++) {
        bool follows_its_backup = kept && compare_labels(&entries[kept - 1].label, &entries[i].label) == 0;
        if (!is_mark(&entries[i]))
            entries[kept++] = entries[i];
        else if (follows_its_backup && entries[i].deleted)
            entries[kept - 1].deleted = entries[i].deleted;
        else if (follows_its_backup)
            entries[kept - 1].kept_until = entries[i].kept_until;
    }
    return (archive_catalog){entries, kept};
}

static bool is_below(const char *key, archive_label filter)
{
    const char *const wanted[] = {filter.namespace, filter.name, filter.id};
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
        const char *slash = strchr(key, '/');
        if (!slash || (wanted[i] && !(text_starts(key, wanted[i]) && key + strlen(wanted[i]) == slash)))
            return false;
        key = slash + 1;
    }
    return true;
}

bool archive_list(
    flow_attempt *at, archive_store *store, archive_label filter, archive_catalog *catalog, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const char *folder = "";
    for (const char *const *part = TEXTS(filter.namespace, filter.name, filter.id); *part; part++)
        folder = flow_format(arena, "%s%s/", folder, *part);
    store_object *objects = NULL;
    size_t count = 0;
    if (!store->list(at, store, folder, &objects, &count, err))
        return false;

    size_t wanted = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_below(objects[i].key, filter))
            objects[wanted++] = objects[i];
    }
    *catalog = archive_catalog_of(arena, objects, wanted);
    return true;
}

archive_catalog archive_shoot_at(archive_catalog catalog, size_t first)
{
    archive_catalog shoot = {catalog.entries + first, 0};
    while (first + shoot.count < catalog.count &&
           compare_shoots(&shoot.entries[0].label, &shoot.entries[shoot.count].label) == 0)
        shoot.count++;
    return shoot;
}

const archive *archive_verify_entry(flow_attempt *at, flow_arena *arena, archive_store *store,
    const archive_entry *entry, age_keys identities, flow_error *err)
{
    int fd = archive_fetch(at, store, arena, entry->key, err);
    if (fd < 0)
        return NULL;
    const archive *backup = archive_verify(at, arena, fd, identities, err);
    const char *own_key = backup ? archive_key(flow_arena_of(at), &backup->contents.label) : NULL;
    if (text_equal(own_key, entry->key))
        return backup;
    if (backup)
        flow_fail(err, FLOW_INVALID, "it was renamed; its index says that it is %s", own_key);
    flow_wrap(err, "%s", entry->key);
    return NULL;
}

static bool write_mark(flow_attempt *at, archive_store *store, const char *key, flow_error *err)
{
    store_upload *mark = store->upload(at, store, key, err);
    return mark && mark->commit(mark, err);
}

bool archive_mark_deleted(
    flow_attempt *at, archive_store *store, const archive_label *last, flow_time now, flow_error *err)
{
    return write_mark(at, store, mark_key(flow_arena_of(at), last, DELETED_INFIX, now), err);
}

bool archive_mark_kept(
    flow_attempt *at, archive_store *store, const archive_label *label, flow_time duration, flow_error *err)
{
    flow_time until = label->time + duration;
    return until == kept_by_default(label) ||
           write_mark(at, store, mark_key(flow_arena_of(at), label, KEEP_INFIX, until), err);
}

/* A kill may leave a mark behind, but never a backup that has lost its own. */
bool archive_remove(flow_attempt *at, archive_store *store, const archive_entry *entry, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const archive_label *label = &entry->label;
    if (!store->remove(at, store, TEXTS(entry->key), err))
        return false;
    if (entry->deleted && !store->remove(at, store, TEXTS(mark_key(arena, label, DELETED_INFIX, entry->deleted)), err))
        return false;
    return entry->kept_until == kept_by_default(label) ||
           store->remove(at, store, TEXTS(mark_key(arena, label, KEEP_INFIX, entry->kept_until)), err);
}
