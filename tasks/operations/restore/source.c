#include "tasks/operations/restore/source.h"

#include "tasks/archive/changes/replay.h"
#include "tasks/archive/choice.h"
#include "tasks/base/text.h"
#include "tasks/state/listing.h"

/* A time without a fraction means all of that second, as a person who reads it off a list would expect. */
static bool read_until(const char *text, flow_time *until, flow_error *err)
{
    flow_time ago = 0;
    if (!text)
        *until = FLOW_NEVER;
    else if (text_parse_timestamp(text, until))
        *until += strchr(text, '.') ? 0 : FLOW_SECOND - 1;
    else if (flow_duration_parse(text, &ago, err))
        *until = flow_wall_clock() - ago;
    else
        return flow_fail(err, FLOW_INVALID,
            "--at: \"%s\" is neither a time with its zone, such as 2026-01-02T15:04:05Z, nor an age, such as 2h", text);
    return true;
}

static bool refuse_ambiguous(const char *name, const char *one, const char *other, flow_error *err)
{
    return flow_fail(err, FLOW_INVALID, "\"%s\" is ambiguous: write %s/%s or %s/%s", name, one, name, other, name);
}

/* The backup settings of --config, or else of the named shoot if the seed still has it. */
static bool find_settings(
    restore_source *source, const shoot_command *command, archive_label filter, backup_settings *found, flow_error *err)
{
    shoot_list stored = {0};
    shoot_state state = {.settings = command->settings};
    if (filter.name && !shoot_stored(source->at, command->seed, filter.namespace, filter.name, &stored, err))
        return false;
    /* The store may hold only one of them, which need not be the one that is meant. */
    if (stored.count > 1)
        return refuse_ambiguous(filter.name, stored.shoots[0].id.namespace, stored.shoots[1].id.namespace, err);
    if (stored.count > 0 && !command->settings &&
        !state_load(source->at, source->seed, stored.shoots[0].id, &state, err))
        return false;
    *found = backup_settings_of(JSON_AT(state.settings, "backup"));
    return true;
}

/* Whatever a wrong clock has dated in the future happened in the past. For a backup nobody knows when, so it is passed
 * over. A deletion counts. */
static void choose_as_of_now(restore_source *source, flow_time now)
{
    source->until = archive_present(now);
    flow_arena *arena = flow_arena_of(source->at);
    json_add(arena, source->warnings, SPLICE(archive_misdated(arena, source->catalog, now)));
    for (size_t i = 0; i < source->catalog.count; i++) {
        if (source->catalog.entries[i].deleted > source->until)
            source->catalog.entries[i].deleted = now;
    }
}

bool restore_source_open(restore_source *source, const shoot_command *command, archive_label filter, flow_error *err)
{
    flow_arena *arena = flow_arena_of(source->at);
    backup_settings *settings = FLOW_NEW(arena, backup_settings, 1);
    source->seed = kube_client_new(arena, command->seed, (kube_client_options){0});
    source->access = (backup_access){command->io, settings, source->seed};
    if (!read_until(source->when, &source->until, err) ||
        !age_identities_read(arena, source->identity_file, &source->identities, err) ||
        !find_settings(source, command, filter, settings, err) ||
        !backup_access_allow_missing_secret(source->at, &source->access, err))
        return false;

    source->place = text_or(source->place, settings->to);
    if (!source->place)
        return flow_fail(err, FLOW_INVALID, "no `backup` settings say where the backups are; pass --from PLACE");
    if (backup_names_file(source->place))
        return (filter.name && !source->when) ||
               flow_fail(err, FLOW_INVALID, "%s is one backup, and %s chooses among those of a folder or bucket",
                   source->place, filter.name ? "--at" : "--all");
    source->store = backup_store_open(source->at, arena, source->access, source->place, err);
    if (!source->store || !archive_list(source->at, source->store, filter, &source->catalog, err))
        return false;
    source->now = kube_cluster_now(command->seed);
    if (!source->when)
        choose_as_of_now(source, source->now);
    return true;
}

/* The same command must finish the same restore, even if a newer backup has appeared or an age in --at has moved. */
static const archive_entry *unfinished_entry(
    const restore_source *source, archive_catalog of_shoot, const restore_target *target)
{
    if (source->when && !text_equal(source->when, target->state.restoring.at))
        return NULL;
    for (size_t i = 0; i < of_shoot.count; i++) {
        if (text_equal(of_shoot.entries[i].key, target->state.restoring.backup))
            return &of_shoot.entries[i];
    }
    return NULL;
}

/* A fleet's backups are all kept until they are restored, but not the lists of their changes. */
static const archive *read_with_changes(const restore_source *source, changes_request request, flow_error *err)
{
    flow_arena *scratch = flow_arena_new();
    changes_source from = {flow_attempt_within(source->at, scratch, FLOW_NEVER), source->store, source->identities};
    const archive *backup = changes_list(from.at, from.store, &request.newest->label, &request.changes, err)
                                ? changes_verify(&from, flow_arena_of(source->at), request, err)
                                : NULL;
    flow_arena_free(scratch);
    return backup;
}

const archive *restore_source_read(
    restore_source *source, archive_catalog of_shoot, const restore_target *target, flow_error *err)
{
    flow_arena *arena = flow_arena_of(source->at);
    const archive_entry *entry = unfinished_entry(source, of_shoot, target);
    changes_request request = {of_shoot, entry, source->until, .now = source->now};
    if (entry) {
        flow_time until = target->state.restoring.changes_until;
        request.backups = (archive_catalog){of_shoot.entries + (entry - of_shoot.entries), 1};
        request.until = until ? until : entry->label.time;
    } else if ((request.newest = archive_choose(of_shoot, target->notes.backup_id, source->until))) {
        json_add(
            arena, source->warnings, TEXT(archive_newer_of_other_id(arena, of_shoot, request.newest, source->until)));
    }
    if (request.newest)
        return read_with_changes(source, request, err);

    const archive_label *oldest = &of_shoot.entries[0].label;
    flow_fail(err, FLOW_INVALID,
        "%s has no backup of %s/%s to choose%s; `flowrun backups` lists them, and --from FILE takes any", source->place,
        oldest->namespace, oldest->name, source->when ? " from that time or before" : "");
    return NULL;
}

static const archive *read_file(restore_source *source, archive_label filter, flow_error *err)
{
    const archive *backup = backup_verify_file(
        source->at, flow_arena_of(source->at), source->access, source->place, source->identities, err);
    const archive_label *label = backup ? &backup->contents.label : NULL;
    if (!label || (text_equal(label->name, filter.name) &&
                      text_equal(label->namespace, text_or(filter.namespace, label->namespace))))
        return backup;
    flow_fail(err, FLOW_INVALID, "%s is a backup of %s/%s; name that shoot, and give the new name with --as",
        source->place, label->namespace, label->name);
    return NULL;
}

const archive *restore_source_read_one(
    restore_source *source, archive_label filter, const restore_target *target, flow_error *err)
{
    archive_catalog all = source->catalog;
    if (!source->store)
        return read_file(source, filter, err);
    if (all.count == 0) {
        flow_fail(err, FLOW_INVALID, "%s has no backup of a shoot called %s", source->place, filter.name);
        return NULL;
    }
    const archive_label *first = &all.entries[0].label, *last = &all.entries[all.count - 1].label;
    if (!text_equal(first->namespace, last->namespace)) {
        refuse_ambiguous(filter.name, first->namespace, last->namespace, err);
        return NULL;
    }

    restore_target own;
    if (!target && !restore_target_read(source->at, source->seed,
                       shoot_id_of(flow_arena_of(source->at), first->namespace, first->name), &own, err))
        return NULL;
    return restore_source_read(source, all, target ? target : &own, err);
}
