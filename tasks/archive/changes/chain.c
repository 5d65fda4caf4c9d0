#include "tasks/archive/changes/chain.h"

#include "tasks/archive/choice.h"
#include "tasks/base/text.h"

#include <inttypes.h>
#include <stdlib.h>

#define AFTER "-after-"
#define ON "-on-"

enum { REVISION_DIGITS = 18 };

const char *changes_folder(flow_arena *arena, const archive_label *backup)
{
    return flow_format(arena, STORE_CHANGES_FOLDER "%s", archive_folder(arena, backup));
}

const char *changes_key(flow_arena *arena, const changes_label *label)
{
    return flow_format(arena, "%s%s" AFTER "%s" ON "%s-%" PRId64 "-%" PRId64 ".zst.age",
        changes_folder(arena, &(archive_label){label->namespace, label->name, .id = label->id}),
        archive_time_text(arena, label->time), archive_time_text(arena, label->after),
        archive_time_text(arena, label->base), label->first, label->last);
}

static int64_t revision_in(const char *word)
{
    return word && strspn(word, "0123456789") <= REVISION_DIGITS ? strtoll(word, NULL, 10) : 0;
}

/* It reads leniently, and then demands the very name that it would give. */
static bool parse_key(flow_arena *scratch, const archive_label *backup, const char *key, changes_label *label)
{
    char *rest = text_copy(scratch, basename(key));
    const char *words[7];
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = text_or(strsep(&rest, "-"), "");
    *label = (changes_label){backup->namespace, backup->name, backup->id, archive_time_at(words[0]),
        archive_time_at(words[2]), archive_time_at(words[4]), revision_in(words[5]), revision_in(words[6])};
    return changes_label_valid(label) && text_equal(key, changes_key(scratch, label));
}

static int by_time(const void *left, const void *right)
{
    const changes_label *a = left, *b = right;
    return a->time != b->time ? (a->time > b->time ? 1 : -1) : (a->last > b->last) - (a->last < b->last);
}

changes_catalog changes_catalog_of(
    flow_arena *arena, const archive_label *backup, const store_object *objects, size_t count)
{
    changes_catalog catalog = {FLOW_NEW(arena, changes_entry, count), 0};
    for (size_t i = 0; i < count; i++) {
        flow_arena *scratch = flow_arena_new();
        changes_entry *entry = &catalog.entries[catalog.count];
        *entry = (changes_entry){.key = objects[i].key, .size = objects[i].size};
        catalog.count += parse_key(scratch, backup, entry->key, &entry->label);
        flow_arena_free(scratch);
    }
    qsort(catalog.entries, catalog.count, sizeof *catalog.entries, by_time);
    for (size_t i = 0; i < catalog.count; i++) {
        changes_entry *entry = &catalog.entries[i];
        changes_label previous = {.time = entry->label.after, .last = entry->label.first - 1};
        entry->previous = bsearch(&previous, catalog.entries, i, sizeof *entry, by_time);
        entry->unbroken_since = entry->previous ? entry->previous->unbroken_since : entry->label.after;
    }
    return catalog;
}

bool changes_list(
    flow_attempt *at, archive_store *store, const archive_label *backup, changes_catalog *catalog, flow_error *err)
{
    store_object *objects = NULL;
    size_t count = 0;
    if (!store->list(at, store, changes_folder(flow_arena_of(at), backup), &objects, &count, err))
        return false;
    *catalog = changes_catalog_of(flow_arena_of(at), backup, objects, count);
    return true;
}

static const archive_entry *find_backup(archive_catalog backups, const char *id, flow_time time)
{
    for (const archive_entry *entry = backups.entries; entry < backups.entries + backups.count; entry++) {
        if (entry->label.time == time && text_equal(entry->label.id, id))
            return entry;
    }
    return NULL;
}

/* The newest backup up to `until` from which the files lead to this one; or NULL. */
static const archive_entry *base_of(archive_catalog backups, const changes_entry *end, flow_time until)
{
    flow_time tried = 0;
    for (const changes_entry *file = end; file; tried = file->label.base, file = file->previous) {
        flow_time base = file->label.base;
        bool is_worth_trying = base != tried && base <= until && base >= end->unbroken_since;
        const archive_entry *backup = is_worth_trying ? find_backup(backups, file->label.id, base) : NULL;
        if (backup)
            return backup;
    }
    return NULL;
}

static changes_choice latest_until(
    archive_catalog backups, changes_catalog changes, const archive_entry *newest, flow_time until)
{
    for (size_t i = changes.count; i-- > 0 && changes.entries[i].label.time > newest->label.time;) {
        const changes_entry *file = &changes.entries[i];
        const archive_entry *base = file->label.time <= until ? base_of(backups, file, until) : NULL;
        if (base)
            return (changes_choice){base, file};
    }
    return (changes_choice){newest, NULL};
}

/* The time of the first backup of this id after `until`; or 0. No gap ends anywhere else. */
static flow_time next_backup(archive_catalog backups, const char *id, flow_time until, flow_time now)
{
    for (const archive_entry *entry = backups.entries; entry < backups.entries + backups.count; entry++) {
        flow_time time = entry->label.time;
        if (time > until && time <= archive_present(now) && text_equal(entry->label.id, id))
            return time;
    }
    return 0;
}

bool changes_choose(flow_arena *arena, archive_catalog backups, changes_catalog changes, const archive_entry *newest,
    flow_time until, flow_time now, changes_choice *choice, flow_error *err)
{
    *choice = (changes_choice){newest, NULL};
    if (until == newest->label.time)
        return true;

    const changes_entry *last_begun = NULL; /* by `until` */
    for (const changes_entry *file = changes.entries; file < changes.entries + changes.count; file++) {
        if (file->label.after >= until || file->label.time > archive_present(now))
            continue;
        last_begun = file;
        const archive_entry *base = file->label.time >= until ? base_of(backups, file, until) : NULL;
        if (base) {
            *choice = (changes_choice){base, file};
            return true;
        }
    }

    *choice = latest_until(backups, changes, newest, until);
    flow_time before = choice->end ? choice->end->label.time : newest->label.time;
    flow_time after = next_backup(backups, newest->label.id, until, now);
    if (!last_begun || until - before <= CHANGES_PRECISION || (!after && last_begun->label.time <= before))
        return true;
    if (after)
        return flow_fail(err, FLOW_INVALID,
            "%s is in a gap of the stored changes; the nearest times for --at are %s and %s",
            text_timestamp(arena, until, 0), text_timestamp(arena, before, 3), text_timestamp(arena, after, 3));
    return flow_fail(err, FLOW_INVALID,
        "the changes up to %s cannot be applied, as a file before them is missing; `--at %s` restores what is whole",
        text_timestamp(arena, last_begun->label.time, 0), text_timestamp(arena, before, 3));
}

flow_time changes_reach(changes_catalog changes, const archive_label *backup)
{
    const changes_entry *reached = NULL;
    for (const changes_entry *file = changes.entries; file < changes.entries + changes.count; file++) {
        bool starts = file->label.base == backup->time && file->unbroken_since <= backup->time;
        if (starts || (reached && file->unbroken_since == reached->unbroken_since && file->label.base >= backup->time))
            reached = file;
    }
    return reached ? reached->label.time : 0;
}

changes_span changes_between(changes_catalog changes, const archive_label *older, flow_time newer)
{
    const changes_entry *last = changes.entries, *end = changes.entries + changes.count;
    while (last < end && last->label.base != newer)
        last++;
    if (last == end || last->unbroken_since > older->time)
        return (changes_span){0};
    const changes_entry *first = last;
    bool passes_older = false;
    for (; first->previous && first->previous->label.time >= older->time - CHANGES_CLOCK_SLACK; first = first->previous)
        passes_older |= first->previous->label.base == older->time;
    return passes_older ? (changes_span){first, last} : (changes_span){0};
}

flow_time changes_horizon(changes_catalog changes, flow_time time)
{
    for (const changes_entry *file = changes.entries; file < changes.entries + changes.count; file++) {
        if (file->label.time < time)
            continue;
        while (file->label.base > time && file->previous)
            file = file->previous;
        return file->label.base < time ? file->label.base : time;
    }
    return time;
}

bool changes_remove(
    flow_attempt *at, archive_store *store, changes_catalog changes, flow_time before, size_t *count, flow_error *err)
{
    const char **keys = FLOW_NEW(flow_arena_of(at), const char *, changes.count + 1);
    for (*count = 0; *count < changes.count && changes.entries[*count].label.time < before; ++*count)
        keys[*count] = changes.entries[*count].key;
    return store->remove(at, store, keys, err);
}
