#include "flow/time.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#define DAY (24 * FLOW_HOUR)
#define LONGEST (36500 * DAY) /* so that adding a duration to either clock cannot overflow */

static const struct {
    const char *name;
    flow_time length;
} units[] = {{"d", DAY}, {"h", FLOW_HOUR}, {"m", FLOW_MINUTE}, {"s", FLOW_SECOND}, {"ms", FLOW_MILLISECOND}};

static flow_time read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * FLOW_SECOND + now.tv_nsec;
}

flow_time flow_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

flow_time flow_wall_clock(void)
{
    return read_clock(CLOCK_REALTIME);
}

static flow_time unit_named(const char *name, size_t size)
{
    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        if (strlen(units[i].name) == size && memcmp(units[i].name, name, size) == 0)
            return units[i].length;
    return 0;
}

/* The length of a number such as "1.5" of `unit`; more than LONGEST if it is too long. */
static flow_time scale(const char *digit, const char *end, flow_time unit)
{
    flow_time count = 0;
    for (; digit < end && *digit != '.'; digit++) {
        count = count * 10 + (*digit - '0');
        if (count > LONGEST / unit)
            return LONGEST + 1;
    }
    flow_time length = count * unit;
    while (++digit < end) {
        unit /= 10;
        length += (*digit - '0') * unit;
    }
    return length;
}

static const char *skip_number(const char *text)
{
    const char *end = text + strspn(text, "0123456789");
    size_t decimals = end > text && *end == '.' ? strspn(end + 1, "0123456789") : 0;
    return decimals ? end + 1 + decimals : end;
}

bool flow_duration_parse(const char *text, flow_time *duration, flow_error *err)
{
    flow_time total = 0;
    for (const char *next = text; strcmp(text, "0") != 0 && (*next || next == text);) {
        const char *name = skip_number(next);
        size_t size = strcspn(name, "0123456789");
        flow_time unit = unit_named(name, size);
        if (name == next || !unit)
            return flow_fail(err, FLOW_INVALID, "\"%.60s\" is not a duration such as 500ms, 30s, 1h30m or 45d", text);
        total += scale(next, name, unit);
        if (total > LONGEST)
            return flow_fail(err, FLOW_INVALID, "\"%.60s\" is longer than the limit of 36500d", text);
        next = name + size;
    }
    *duration = total;
    return true;
}

const char *flow_duration_text(flow_arena *arena, flow_time duration)
{
    if (duration < FLOW_SECOND)
        return flow_format(arena, "%" PRId64 "ms", duration > 0 ? duration / FLOW_MILLISECOND : 0);
    flow_time tenths = duration % FLOW_SECOND / (FLOW_SECOND / 10);
    if (duration < FLOW_MINUTE && tenths)
        return flow_format(arena, "%" PRId64 ".%" PRId64 "s", duration / FLOW_SECOND, tenths);

    size_t unit = 0;
    while (duration < units[unit].length)
        unit++;
    flow_buffer text = {.arena = arena};
    flow_appendf(&text, "%" PRId64 "%s", duration / units[unit].length, units[unit].name);
    flow_time rest = duration % units[unit].length / units[unit + 1].length;
    if (duration >= FLOW_MINUTE && rest)
        flow_appendf(&text, "%" PRId64 "%s", rest, units[unit + 1].name);
    return text.text;
}
