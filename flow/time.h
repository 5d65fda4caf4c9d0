/* Clocks and durations, in nanoseconds. Safe from any thread. */
#ifndef FLOW_TIME_H
#define FLOW_TIME_H

#include "flow/arena.h"

#include <stdint.h>

typedef int64_t flow_time;

#define FLOW_MILLISECOND INT64_C(1000000)
#define FLOW_SECOND (1000 * FLOW_MILLISECOND)
#define FLOW_MINUTE (60 * FLOW_SECOND)
#define FLOW_HOUR (60 * FLOW_MINUTE)
#define FLOW_NEVER INT64_MAX

flow_time flow_now(void);        /* monotonic */
flow_time flow_wall_clock(void); /* since 1970 */

/* Reads "500ms", "30s", "1h30m" or "45d". */
bool flow_duration_parse(const char *text, flow_time *duration, flow_error *err);

/* For people: "350ms", "4.2s", "1h30m". */
const char *flow_duration_text(flow_arena *arena, flow_time duration);

#endif
