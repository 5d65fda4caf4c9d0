/* The notes (tasks/state/notes.h) of the attempt's shoot. Any task may call these. */
#ifndef TASKS_SHOOT_NOTES_H
#define TASKS_SHOOT_NOTES_H

#include "tasks/shoot/shoot.h"
#include "tasks/state/last_backup.h"
#include "tasks/state/notes.h"

bool shoot_notes_read(flow_attempt *at, shoot_notes *notes, flow_error *err);

/* Writes these members in one request, and only if one differs. */
bool shoot_notes_write(flow_attempt *at, const shoot_notes *notes, const size_t *members, flow_error *err);

/* Writes one: SHOOT_NOTE(at, etcd_empty, true, err). */
#define SHOOT_NOTE(at, member, value, err) \
    shoot_notes_write(at, &(shoot_notes){.member = (value)}, NOTES(NOTE(member)), err)

/* The note of its last backup. */
bool last_backup_read(flow_attempt *at, last_backup *last, flow_error *err);
bool last_backup_write(flow_attempt *at, const last_backup *last, flow_error *err);

/* See notes_version_that_ran. */
bool shoot_version_that_ran(flow_attempt *at, const char **ran, flow_error *err);

/* Refuses, as FLOW_INVALID, a version of `program` that is below the `last` one to run (or NULL), or more than one
 * minor version above it. */
bool shoot_guard_upgrade(flow_arena *arena, const char *program, const char *last, version wanted, flow_error *err);

#endif
