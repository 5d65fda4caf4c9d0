/* IANA time zones. The C library has one zone for the whole process, chosen through the environment, so the files are
 * read here. A zone never changes once loaded; any thread may use it. */
#ifndef TASKS_BASE_ZONE_H
#define TASKS_BASE_ZONE_H

#include "flow/arena.h"

#include <stdint.h>

typedef struct time_zone time_zone;

/* Looks in $TZDIR or /usr/share/zoneinfo; "UTC" needs no file. The arena owns the result. */
const time_zone *zone_load(flow_arena *arena, const char *name, flow_error *err);

/* By how many seconds the zone's clocks are ahead of UTC, at a time in seconds since 1970. */
int64_t zone_offset(const time_zone *zone, int64_t time);

#endif
