#include "tasks/components/controllers/handover.h"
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

#define ENDED(name, which, started, finished) \
    "[{metadata: {name: " name "}, status: {containerStatuses: [{" which ": {terminated: {" \
    "startedAt: '2026-01-01T" started "Z', finishedAt: '2026-01-01T" finished "Z'}}}]}}]"

static void only_a_kubelets_report_proves_the_end_of_a_holder(void **state)
{
    const struct {
        const char *holder, *pods;
        bool proves;
    } cases[] = {
        {"manager-a", "[]", false},
        {"manager-a", ENDED("manager-a", "state", "10:00:00", "11:00:00"), true},
        {"manager-a", ENDED("manager-a", "lastState", "10:00:00", "11:00:00"), true},
        {"manager-a", ENDED("manager-a", "lastState", "09:00:00", "10:59:59"), false},
        {"manager-a", ENDED("manager-b", "state", "10:00:00", "11:00:00"), false},
        {"a-node", ENDED("manager-a", "state", "10:00:00", "11:00:00"), true},
        {"a-node", ENDED("manager-a", "state", "10:00:01", "11:00:00"), false},
        {"manager-a",
            "[{metadata: {name: manager-a}, status: {phase: Failed, containerStatuses: [{state: {running: {}}}]}}]",
            false},
        {"manager-a", "[{metadata: {name: manager-a}, status: {containerStatuses: [{state: {terminated: {}}}]}}]",
            false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const cJSON *lease = fixture_json(*state,
            flow_format(*state,
                "{metadata: {name: manager}, spec: {holderIdentity: %s_1, acquireTime: '2026-01-01T10:00:00.500000Z', "
                "renewTime: '2026-01-01T11:00:00.500000Z'}}",
                cases[i].holder));
        assert_int_equal(!leader_has_ended(*state, fixture_json(*state, cases[i].pods), lease), cases[i].proves);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(only_a_process_that_ran_when_the_lease_was_taken_can_hold_it),
        ARENA_TEST(only_a_kubelets_report_proves_the_end_of_a_holder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
