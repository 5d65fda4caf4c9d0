/* Cases restated from Gardener's and kOps' tests, which are not part of this project. */
#ifndef TESTS_UNIT_UPSTREAM_H
#define TESTS_UNIT_UPSTREAM_H

#include "tests/unit/fixtures.h"

#include <stdlib.h>

/* An array of one group's {"name", "input", "expected"} from $FLOWRUN_TEST_DATA/upstream-cases.json. Skips the test if
 * that variable is not set, and fails it if the group is empty. */
static inline cJSON *upstream_cases(flow_arena *arena, const char *group)
{
    const char *folder = getenv("FLOWRUN_TEST_DATA");
    if (!folder || !*folder)
        skip();
    flow_error err;
    const char *path = flow_format(arena, "%s/upstream-cases.json", folder ? folder : "");
    const flow_source *source = fixture_checked(flow_source_read(arena, path, YAML_SIZE_LIMIT, &err), &err);
    cJSON *cases = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (item, json_parse(arena, source->text, source->size))
        if (strcmp(JSON_TEXT(item, "group"), group) == 0)
            json_add(arena, cases, ELEMENT(item));
    assert_true(json_count(cases) > 0);
    return cases;
}

#endif
