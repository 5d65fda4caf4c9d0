#include "flow/time.h"
#include "tests/fuzz/fuzz.h"

/* What is printed for a duration reads back, rounded down by less than a tenth or a millisecond. */
static void fuzz_one(flow_arena *arena, char *text, size_t size)
{
    (void)size;
    flow_error err;
    flow_time duration, again;
    if (!flow_duration_parse(text, &duration, &err))
        return;
    REQUIRE(duration >= 0 && flow_duration_parse(flow_duration_text(arena, duration), &again, &err));
    REQUIRE(again <= duration && duration - again < duration / 10 + FLOW_MILLISECOND);
}
