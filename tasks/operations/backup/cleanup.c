#include "tasks/operations/backup/cleanup.h"

#include "tasks/archive/changes/chain.h"
#include "tasks/archive/choice.h"
#include "tasks/archive/retention.h"
#include "tasks/operations/backup/place.h"
#include "tasks/operations/backup/take.h"
#include "tasks/shoot/notes.h"

static void name_misdated(flow_attempt *at, archive_catalog catalog, flow_time now)
{
    JSON_EACH (line, archive_misdated(flow_arena_of(at), catalog, now))
        flow_note(at, "warning: %s", json_text(line));
}

/* `*within` grows by what the changes that stay need of older backups. */
static bool remove_old_changes(
    flow_attempt *at, archive_store *store, const archive_label *last, flow_time *within, flow_error *err)
{
    changes_catalog changes;
    size_t count = 0;
    if (!changes_list(at, store, last, &changes, err))
        return false;
    flow_time horizon = changes_horizon(changes, last->time - *within);
    if (horizon < last->time - *within)
        *within = last->time - horizon + FLOW_MILLISECOND;
    if (!changes_remove(at, store, changes, horizon - CHANGES_CLOCK_SLACK, &count, err))
        return false;
    const char *folder = changes_folder(flow_arena_of(at), last);
    if (count)
        flow_changed(at, "removed %zu of the files in %s", count, archive_location(flow_arena_of(at), store, folder));
    store->abort_uploads(at, store, folder, &(flow_error){0}); /* if this fails, the next one does too, and says so */
    return true;
}

bool backup_remove_expired(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    const backup_settings *settings = &s->settings->backup;
    backup_situation situation;
    shoot_notes notes;
    /* A deletion would be held up by a store that takes backups, but lets nobody remove them. */
    if (text_equal(s->backup.reason, ARCHIVE_BEFORE_DELETION) || !backup_is_regular(arena, s))
        return true;
    if (!backup_situation_read(at, &situation, err) || !shoot_notes_read(at, &notes, err))
        return false;
    if (!backup_is_usable(arena, &situation, settings))
        return true;

    archive_catalog catalog;
    const archive_label *last = &situation.last.label;
    archive_store *store = backup_ask_store(at, &situation, &catalog, err);
    if (!store)
        return false;
    if (situation.last.gone)
        return flow_fail(err, FLOW_PERMANENT, "%s does not list the last backup, so no other is removed", store->place);
    name_misdated(at, catalog, situation.now);
    archive_retention keep = {settings->hourly, settings->daily, settings->weekly, settings->within};
    bool may_have_changes = notes.change_cursor || notes.restored; /* a restore removes the cursor */
    if (may_have_changes && !remove_old_changes(at, store, last, &keep.within, err))
        return false;
    archive_catalog expired = archive_expired(arena, catalog, last, keep, notes.restored);
    for (const archive_entry *entry = expired.entries; entry < expired.entries + expired.count; entry++) {
        if (!archive_remove(at, store, entry, err))
            return false;
        flow_changed(at, "removed %s", archive_location(arena, store, entry->key));
    }
    if (!store->abort_uploads(at, store, archive_folder(arena, last), err))
        flow_note(at, "what killed uploads have left stays in the store: %s", err->message);
    return true;
}

/* Release 0.2.0 let a shoot that was restored elsewhere share its id with the original. Of such an id, a backup that
 * is later than all that this seed knows of may be the other's. */
static bool is_own(const archive_entry *entry, const last_backup *last, flow_time restored)
{
    const archive_label *label = &entry->label;
    return entry->id_created || label->time <= last->label.time || label->time <= restored ||
           text_equal(label->reason, ARCHIVE_BEFORE_RESTORE);
}

static bool mark_last_backup(flow_attempt *at, const last_backup *last, flow_time restored, flow_error *err)
{
    const shoot *s = shoot_of(at);
    const char *place = text_or(last->to, s->settings->backup.to);
    if (!place)
        return flow_fail(err, FLOW_INVALID, "no `backup` settings say where its backups are");
    archive_catalog catalog;
    archive_store *store = backup_store_open(at, flow_arena_of(at), backup_access_of(s), place, err);
    if (!store || !archive_list(at, store, last->label, &catalog, err))
        return false;

    flow_time now = kube_cluster_now(s->seed_cluster);
    name_misdated(at, catalog, now);
    const archive_entry *newest = NULL;
    for (const archive_entry *entry = catalog.entries; entry < catalog.entries + catalog.count; entry++) {
        if (entry->label.time <= archive_present(now) && is_own(entry, last, restored))
            newest = entry;
    }
    if (!newest || newest->deleted)
        return true;
    if (!archive_mark_deleted(at, store, &newest->label, now, err))
        return false;
    flow_changed(at, "marked the shoot as deleted in %s, where its backups stay", store->place);
    return true;
}

/* A store that is broken or gone must not keep a shoot from being deleted. */
bool backup_mark_deleted(flow_attempt *at, flow_error *err)
{
    last_backup last;
    if (!shoot_of(at)->deleting)
        return flow_fail(err, FLOW_PERMANENT, "only `flowrun delete` may mark a shoot as deleted");
    shoot_notes notes;
    if (!last_backup_read(at, &last, err) || !shoot_notes_read(at, &notes, err))
        return false;
    bool has_backups = last.label.time || (notes.restored && last.label.id);
    if (!has_backups || mark_last_backup(at, &last, notes.restored, err))
        return true;
    if (err->kind == FLOW_CANCELLED)
        return false;
    flow_note(at, "the store does not know of this deletion, so `restore --all` would bring the shoot back: %s",
        err->message);
    return true;
}
