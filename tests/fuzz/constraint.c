#include "tasks/base/version.h"
#include "tests/fuzz/fuzz.h"

/* Whether a constraint is well formed does not depend on the version, and a version reads back from its text. */
static void fuzz_one(flow_arena *arena, char *text, size_t size)
{
    (void)size;
    flow_error err;
    bool satisfied;
    REQUIRE(version_satisfies((version){1, 30, 2}, text, &satisfied, &err) ==
            version_satisfies((version){0, 0, 0}, text, &satisfied, &err));
    version value, again;
    if (version_parse(text, &value, &err))
        REQUIRE(version_parse(version_text(arena, value), &again, &err) && version_compare(value, again) == 0);
}
