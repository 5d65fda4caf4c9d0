#include "tasks/operations/backup/search.h"

#include "tasks/archive/changes/replay.h"
#include "tasks/archive/choice.h"
#include "tasks/archive/prune.h"
#include "tasks/base/text.h"
#include "tasks/operations/backup/place.h"
#include "tasks/state/listing.h"

#include <stdlib.h>

/* The different `backup` settings of the stored shoots that match. A deleted shoot's backups are likely where those of
 * the others are. */
static cJSON *stored_settings(const backup_search *search, kube_client *client, flow_error *err)
{
    shoot_list stored;
    kube_cluster *seed = search->command.seed;
    if (!shoot_stored(search->at, seed, search->filter.namespace, search->filter.name, &stored, err) ||
        (stored.count == 0 && !shoot_stored(search->at, seed, NULL, NULL, &stored, err)))
        return NULL;

    flow_arena *arena = search->arena;
    cJSON *by_place = JSON(arena, NOTHING), *found = JSON_ARRAY(arena, NOTHING);
    for (size_t i = 0; i < stored.count; i++) {
        const shoot_state *outline = stored.shoots[i].outline;
        shoot_state state = outline ? *outline : (shoot_state){0};
        if (!outline && !state_load(search->at, client, stored.shoots[i].id, &state, err)) {
            if (err->kind != FLOW_INVALID)
                return NULL;
            search->warn("%s", err->message);
        }
        const cJSON *backup = JSON_AT(state.settings, "backup");
        const char *to = JSON_TEXT(backup, "to"), *endpoint = text_or(JSON_TEXT(backup, "endpoint"), "");
        if (to)
            json_append(arena, by_place, flow_format(arena, "%s\n%s", to, endpoint), json_copy(arena, backup));
    }
    const cJSON **sorted = kube_sorted_members(arena, by_place);
    for (size_t i = 0; sorted[i]; i++)
        if (i == 0 || !text_equal(sorted[i - 1]->string, sorted[i]->string))
            json_add(arena, found, ELEMENT(sorted[i]));
    if (json_first(found))
        return found;
    flow_fail(err, FLOW_INVALID, "the seed has no `backup` settings that say where to look; pass --from PLACE");
    return NULL;
}

static cJSON *row_of(flow_arena *arena, const archive_label *label, const char *file)
{
    return JSON(arena, STR("shoot", flow_format(arena, "%s/%s", label->namespace, label->name)), STR("id", label->id),
        STR("time", text_timestamp(arena, label->time, 3)), STR("reason", label->reason), STR("file", file));
}

/* The backup is NULL unless it was verified. */
static void show_row(backup_search *search, flow_arena *scratch, cJSON *row, const archive *backup, flow_time reach)
{
    if (backup)
        json_add(scratch, row,
            OBJ("verified", STR("kubernetesVersion", backup->contents.kubernetes_version),
                STR("etcdVersion", backup->contents.etcd_version), INT("etcdRevision", backup->contents.etcd_revision),
                INT("snapshotSize", backup->contents.snapshot_size)));
    json_add(scratch, row, STR("changesUntil", reach ? text_timestamp(scratch, reach, 3) : NULL));
    search->show_row(search->user, scratch, row);
    search->rows++;
}

static void show_entry(backup_search *search, const archive_store *store, const archive_entry *entry,
    const archive *backup, flow_time reach)
{
    flow_arena *scratch = flow_arena_new();
    cJSON *row = row_of(scratch, &entry->label, archive_location(scratch, store, entry->key));
    json_add(scratch, row, INT("size", entry->size));
    json_add(scratch, row, STR("shootDeleted", entry->deleted ? text_timestamp(scratch, entry->deleted, 0) : NULL));
    json_add(scratch, row, STR("keptUntil", entry->kept_until ? text_timestamp(scratch, entry->kept_until, 0) : NULL));
    show_row(search, scratch, row, backup, reach);
    flow_arena_free(scratch);
}

static bool check_keys(flow_arena *arena, const archive *backup, const char *file, flow_error *err)
{
    return archive_check_keys(arena, backup, err) || flow_wrap(err, "%s", file);
}

/* The backup's changes are read too, up to the newest. */
static void verify_entry(
    backup_search *search, archive_store *store, archive_catalog of_shoot, const archive_entry *entry)
{
    flow_error err;
    flow_arena *scratch = flow_arena_new();
    flow_time now = kube_cluster_now(search->command.seed);
    changes_source from = {flow_attempt_within(search->at, scratch, FLOW_NEVER), store, search->identities};
    changes_request newest = {of_shoot, entry, archive_present(now), .now = now};
    const archive *backup = changes_list(from.at, store, &entry->label, &newest.changes, &err)
                                ? changes_verify(&from, scratch, newest, &err)
                                : NULL;
    /* The last changes may name another backup. */
    for (size_t i = 0; backup && i < of_shoot.count; i++) {
        if (text_equal(of_shoot.entries[i].key, archive_key(scratch, &backup->contents.label)))
            entry = &of_shoot.entries[i];
    }
    if (backup && check_keys(scratch, backup, archive_location(scratch, store, entry->key), &err))
        show_entry(search, store, entry, backup, backup->changes ? backup->changes->time : 0);
    else
        search->report_bad_backup(search->user, &err);
    flow_arena_free(scratch);
}

/* The backup that a restore would choose now, or else the last. */
static const archive_entry *entry_to_verify(const backup_search *search, archive_catalog of_shoot)
{
    flow_arena *arena = search->arena;
    flow_time now = kube_cluster_now(search->command.seed);
    const archive_entry *chosen = archive_choose(of_shoot, NULL, archive_present(now));
    if (!chosen)
        return &of_shoot.entries[of_shoot.count - 1];
    JSON_EACH (line, archive_misdated(arena, of_shoot, now))
        search->warn("%s", json_text(line));
    const char *newer = archive_newer_of_other_id(arena, of_shoot, chosen, archive_present(now));
    if (newer)
        search->warn("%s", newer);
    return chosen;
}

static bool is_selected(const backup_search *search, const archive_label *label)
{
    return !search->selected ||
           index_get(search->selected, flow_format(search->arena, "%s/%s", label->namespace, label->name));
}

/* A fleet has too many change files to list, so only a shoot that is named shows how far they reach. */
static bool list_entries(backup_search *search, archive_store *store, archive_catalog of_shoot, flow_error *err)
{
    flow_arena *scratch = flow_arena_new();
    flow_attempt *at = flow_attempt_within(search->at, scratch, FLOW_NEVER);
    text_index *by_id = index_new(scratch);
    bool listed = true;
    for (const archive_entry *entry = of_shoot.entries; listed && entry < of_shoot.entries + of_shoot.count; entry++) {
        changes_catalog *changes = index_get(by_id, entry->label.id);
        if (!changes) {
            index_set(by_id, entry->label.id, changes = FLOW_NEW(scratch, changes_catalog, 1));
            listed = !search->filter.name || changes_list(at, store, &entry->label, changes, err);
        }
        if (listed)
            show_entry(search, store, entry, NULL, changes_reach(*changes, &entry->label));
    }
    flow_arena_free(scratch);
    return listed;
}

static bool prune(backup_search *search, archive_store *store, archive_catalog catalog, flow_error *err)
{
    if (catalog.count && archive_shoot_at(catalog, 0).count < catalog.count)
        return flow_fail(
            err, FLOW_INVALID, "\"%s\" is ambiguous: write NAMESPACE/%s", search->filter.name, search->filter.name);
    archive_catalog deleted = archive_of_deleted(search->arena, catalog, search->command.forced);
    cJSON *files = JSON_ARRAY(search->arena, NOTHING);
    for (size_t i = 0; i < deleted.count; i++)
        json_add(search->arena, files, TEXT(archive_location(search->arena, store, deleted.entries[i].key)));
    if (deleted.count &&
        (!search->confirm_pruning(search->user, files, err) || !archive_prune(search->at, store, deleted, err)))
        return false;
    for (size_t i = 0; i < deleted.count; i++)
        show_entry(search, store, &deleted.entries[i], NULL, 0);
    return true;
}

static bool verify_file(backup_search *search, backup_access access, const char *file, flow_error *err)
{
    flow_arena *arena = search->arena;
    if (!search->verifies)
        return flow_fail(err, FLOW_INVALID, "%s is one backup; --verify --identity FILE reads it", file);
    const archive *backup = backup_verify_file(search->at, arena, access, file, search->identities, err);
    if (!backup || !check_keys(arena, backup, file, err))
        return false;
    show_row(search, arena, row_of(arena, &backup->contents.label, file), backup, 0);
    return true;
}

typedef struct {
    archive_store *store;
    archive_catalog catalog;
} listed_place;

static bool open_place(backup_search *search, backup_access access, listed_place *listed, flow_error *err)
{
    const char *place = text_or(search->from, access.settings->to);
    if (backup_names_file(place))
        return verify_file(search, access, place, err);
    listed->store = backup_store_open(search->at, search->arena, access, place, err);
    return listed->store && archive_list(search->at, listed->store, search->filter, &listed->catalog, err);
}

static bool search_place(backup_search *search, archive_store *store, archive_catalog catalog, flow_error *err)
{
    if (search->confirm_pruning)
        return prune(search, store, catalog, err);
    for (size_t first = 0; first < catalog.count;) {
        archive_catalog of_shoot = archive_shoot_at(catalog, first);
        first += of_shoot.count;
        if (!is_selected(search, &of_shoot.entries[0].label))
            continue;
        if (search->verifies)
            verify_entry(search, store, of_shoot, entry_to_verify(search, of_shoot));
        else if (!list_entries(search, store, of_shoot, err))
            return false;
    }
    return !search->verifies || flow_alive(search->at, err);
}

static bool knows_place(const backup_search *search)
{
    return search->from || JSON_TEXT(search->command.settings, "backup", "to");
}

bool backup_search_needs_seed(const backup_search *search)
{
    return !knows_place(search) ||
           (JSON_AT(search->command.settings, "backup", "secretName") && !*text_or(getenv("AWS_ACCESS_KEY_ID"), ""));
}

bool backup_search_run(backup_search *search, flow_error *err)
{
    flow_arena *arena = search->arena;
    const shoot_command *command = &search->command;
    kube_client *seed = command->seed ? kube_client_new(arena, command->seed, (kube_client_options){0}) : NULL;
    const cJSON *places = knows_place(search) ? JSON_ARRAY(arena, ITEM(SPLICE(JSON_AT(command->settings, "backup"))))
                                              : stored_settings(search, seed, err);
    /* No row is shown before every place is listed. */
    listed_place *listed = FLOW_NEW(arena, listed_place, json_count(places));
    size_t count = 0;
    JSON_EACH (document, places) {
        backup_settings settings = backup_settings_of(document);
        if (!open_place(search, (backup_access){command->io, &settings, seed}, &listed[count++], err))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (!search_place(search, listed[i].store, listed[i].catalog, err))
            return false;
    }
    return places;
}
