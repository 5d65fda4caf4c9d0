#include "tasks/shoot/notes.h"

bool shoot_notes_read(flow_attempt *at, shoot_notes *notes, flow_error *err)
{
    return notes_read(at, shoot_of(at)->seed, shoot_of(at)->ns, notes, err);
}

bool shoot_notes_write(flow_attempt *at, const shoot_notes *notes, const size_t *members, flow_error *err)
{
    return notes_write(at, shoot_of(at)->seed, shoot_of(at)->ns, notes_encode(flow_arena_of(at), notes, members), err);
}

bool last_backup_read(flow_attempt *at, last_backup *last, flow_error *err)
{
    const shoot *s = shoot_of(at);
    return last_backup_load(at, s->seed, (shoot_id){s->spec->namespace, s->spec->name, s->ns}, last, err);
}

bool last_backup_write(flow_attempt *at, const last_backup *last, flow_error *err)
{
    return SHOOT_NOTE(at, last_backup, last_backup_encode(flow_arena_of(at), last), err);
}

bool shoot_version_that_ran(flow_attempt *at, const char **ran, flow_error *err)
{
    const shoot *s = shoot_of(at);
    shoot_notes notes;
    const cJSON *api_server = shoot_notes_read(at, &notes, err) ? kube_look(at, s->seed, apiserver_ref(s), err) : NULL;
    if (!api_server)
        return false;
    *ran = notes_version_that_ran(flow_arena_of(at), &notes, json_first(api_server));
    return true;
}

bool shoot_guard_upgrade(flow_arena *arena, const char *program, const char *last, version wanted, flow_error *err)
{
    version ran;
    if (!last)
        return true;
    if (!version_parse(last, &ran, err))
        return flow_fail(err, FLOW_INVALID, "the namespace notes \"%s\" as the last version of %s, which is no version",
            last, program);
    if (version_compare(wanted, ran) < 0)
        return flow_fail(err, FLOW_INVALID, "%s %s would be a downgrade: this shoot has run %s", program,
            version_text(arena, wanted), last);
    if (wanted.major != ran.major || wanted.minor > ran.minor + 1)
        return flow_fail(err, FLOW_INVALID,
            "%s %s would skip a minor version: this shoot last ran %s, so run %u.%u first", program,
            version_text(arena, wanted), last, ran.major, ran.minor + 1);
    return true;
}
