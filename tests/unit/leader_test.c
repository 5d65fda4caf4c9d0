#include "tasks/components/controllers/leader.h"
#include "tests/unit/fixtures.h"

#define CREATED(time) "metadata: {creationTimestamp: '2026-01-01T" time "Z'}"
#define POD(phase, started) \
    "{" CREATED("09:00:00") ", status: {phase: " phase ", " \
                            "containerStatuses: [{state: {running: {startedAt: '2026-01-01T" started "Z'}}}]}}"

static void only_a_process_that_ran_when_the_lease_was_taken_can_hold_it(void **state)
{
    const struct {
        const char *pods;
        bool may_hold;
    } cases[] = {
        {"[]", false},
        {"[" POD("Running", "10:00:01") "]", false},
        {"[" POD("Running", "10:00:00") "]", true},
        {"[" POD("Running", "10:00:01") ", " POD("Running", "09:59:00") "]", true},
        {"[" POD("Running", "10:00:01") ", " POD("Failed", "09:59:00") "]", false},
        {"[{" CREATED("09:59:59") ", status: {phase: Pending}}]", true},
        {"[{" CREATED("10:00:01") ", status: {phase: Pending}}]", false},
    };
    const cJSON *lease = fixture_json(*state, "{spec: {acquireTime: '2026-01-01T10:00:00.500000Z'}}");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const cJSON *pods = fixture_json(*state, cases[i].pods);
        assert_int_equal(leader_may_be_among(pods, lease), cases[i].may_hold);
        assert_false(leader_may_be_among(pods, NULL));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {ARENA_TEST(only_a_process_that_ran_when_the_lease_was_taken_can_hold_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
