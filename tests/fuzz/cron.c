#include "tasks/base/cron.h"
#include "tests/fuzz/fuzz.h"

/* Whatever parses has fired, and the firing is found again from its own minute. */
static void fuzz_one(flow_arena *arena, char *text, size_t size)
{
    static const char *const zones[] = {NULL, "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"};
    flow_error err;
    const cron_schedule *schedule = cron_parse(arena, text, zones[size % 4], &err);
    if (!schedule)
        return;
    flow_time until = (INT64_C(1700000000) + (flow_time)size * 3654321) * FLOW_SECOND;
    flow_time firing = cron_latest(schedule, 0, until);
    REQUIRE(firing > 0 && firing <= until && cron_latest(schedule, firing - 1, firing) == firing);
}
