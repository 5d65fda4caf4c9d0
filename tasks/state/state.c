#include "tasks/state/state.h"

#include "tasks/base/text.h"
#include "tasks/input/names.h"
#include "tasks/state/migrate.h"

/* Each format only adds to the one before, which so opens as it is. The number is raised because an earlier release
 * would drop what is new, and would undo what later ones do in the cluster and in the store of backups. */
#define STATE_FORMAT 3

static const char *const mode_names[] = {
    [RESTORE_IN_PLACE] = "in place", [RESTORE_ELSEWHERE] = "elsewhere", [RESTORE_CLONE] = "clone"};

shoot_id shoot_id_of(flow_arena *arena, const char *namespace, const char *name)
{
    return (shoot_id){namespace, name, shoot_technical_id(arena, namespace, name)};
}

const char *shoot_label(flow_arena *arena, shoot_id id)
{
    return flow_format(arena, "%s/%s", id.namespace, id.name);
}

static const char *encode_time(flow_arena *arena, flow_time time)
{
    return time ? text_timestamp(arena, time, 3) : NULL;
}

cJSON *state_encode(flow_arena *arena, const shoot_state *state)
{
    const shoot_sleep *sleep = &state->sleep;
    const shoot_pause *pause = &state->pause;
    const unfinished_restore *restore = &state->restoring;
    return JSON(arena, INT("format", STATE_FORMAT), NODE("shoot", state->shoot), NODE("references", state->references),
        NODE("settings", state->settings), NODE("pins", state->pins),
        OBJ("sleep", BOOL("asleep", sleep->asleep), STR("cause", sleep->cause),
            STR("since", encode_time(arena, sleep->since)), BOOL("enabled", sleep->enabled),
            NODE("schedules", sleep->schedules), STR("schedulesSince", encode_time(arena, sleep->schedules_since))),
        NODE("traces", state->used_features), STR("noEffectHash", state->no_effect_hash),
        NODE("previous", state->previous), STR("fellBack", encode_time(arena, state->fell_back)),
        WHEN(state->rolled_back, BOOL("rolledBack", true)),
        WHEN(pause->by, OBJ("pause", STR("by", pause->by), STR("reason", pause->reason),
                            STR("since", encode_time(arena, pause->since)))),
        NODE("lastWave", state->last_wave), WHEN(state->created, BOOL("created", true)),
        WHEN(restore->backup,
            OBJ("restoring", STR("backup", restore->backup), STR("from", restore->from), STR("at", restore->at),
                STR("cloneOf", restore->clone_of), STR("mode", mode_names[restore->mode]),
                STR("since", encode_time(arena, restore->since)),
                STR("changesUntil", encode_time(arena, restore->changes_until)),
                WHEN(restore->old_data_intact, BOOL("oldDataIntact", true)))),
        BOOL("deleting", state->deleting));
}

static unfinished_restore decode_restore(const cJSON *stored)
{
    restore_mode mode = RESTORE_ELSEWHERE;
    for (restore_mode each = RESTORE_IN_PLACE; each <= RESTORE_CLONE; each++)
        if (text_equal(JSON_TEXT(stored, "mode"), mode_names[each]))
            mode = each;
    return (unfinished_restore){stored ? text_or(JSON_TEXT(stored, "backup"), "a backup") : NULL,
        JSON_TEXT(stored, "from"), JSON_TEXT(stored, "at"), JSON_TEXT(stored, "cloneOf"), mode,
        text_time(JSON_TEXT(stored, "since")), JSON_TRUE(stored, "oldDataIntact"),
        text_time(JSON_TEXT(stored, "changesUntil"))};
}

static shoot_state decode(const cJSON *document)
{
    const cJSON *sleep = JSON_AT(document, "sleep");
    return (shoot_state){
        .format = JSON_INTEGER(document, "format"),
        .shoot = JSON_AT(document, "shoot"),
        .references = JSON_AT(document, "references"),
        .settings = JSON_AT(document, "settings"),
        .pins = JSON_AT(document, "pins"),
        .sleep = {.asleep = JSON_TRUE(sleep, "asleep"),
            .cause = JSON_TEXT(sleep, "cause"),
            .since = text_time(JSON_TEXT(sleep, "since")),
            .enabled = JSON_TRUE(sleep, "enabled"),
            .schedules = JSON_AT(sleep, "schedules"),
            .schedules_since = text_time(JSON_TEXT(sleep, "schedulesSince"))},
        .used_features = JSON_AT(document, "traces"),
        .no_effect_hash = JSON_TEXT(document, "noEffectHash"),
        .previous = JSON_AT(document, "previous"),
        .fell_back = text_time(JSON_TEXT(document, "fellBack")),
        .rolled_back = JSON_TRUE(document, "rolledBack"),
        .pause = {.by = JSON_TEXT(document, "pause", "by"),
            .reason = JSON_TEXT(document, "pause", "reason"),
            .since = text_time(JSON_TEXT(document, "pause", "since"))},
        .last_wave = JSON_AT(document, "lastWave"),
        .created = JSON_TRUE(document, "created"),
        .restoring = decode_restore(JSON_AT(document, "restoring")),
        .deleting = JSON_TRUE(document, "deleting"),
    };
}

bool state_decode(
    flow_arena *arena, const char *where, const cJSON *document, shoot_id id, shoot_state *state, flow_error *err)
{
    if (JSON_INTEGER(document, "format") > STATE_FORMAT)
        return flow_fail(err, FLOW_INVALID, "%s was written by a newer flowrun (format %lld); use that one", where,
            (long long)JSON_INTEGER(document, "format"));

    document = migrate_state(arena, document);
    const char *namespace = JSON_TEXT(document, "shoot", "metadata", "namespace");
    const char *name = JSON_TEXT(document, "shoot", "metadata", "name");
    if (JSON_INTEGER(document, "format") < 1 || !name)
        return flow_fail(err, FLOW_INVALID, "%s is damaged; delete it, then reconcile with the manifest", where);
    if (!text_equal(namespace, id.namespace) || !text_equal(name, id.name))
        return flow_fail(
            err, FLOW_INVALID, "the technical ID %s belongs to the Shoot %s/%s", id.technical_id, namespace, name);

    *state = decode(document);
    return true;
}

shoot_state state_for_restore(const shoot_state *saved)
{
    return (shoot_state){.shoot = saved->shoot,
        .references = saved->references,
        .settings = saved->settings,
        .pins = saved->pins,
        .sleep = saved->sleep,
        .used_features = saved->used_features};
}

bool state_is_production(const shoot_state *state)
{
    return text_equal(JSON_TEXT(state->shoot, "spec", "purpose"), "production");
}
