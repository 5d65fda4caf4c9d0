/* The decisions in a pool's life: labels and taints, upgrades, drains, and forgetting Nodes. */
#include "tasks/base/list.h"
#include "tasks/base/text.h"
#include "tasks/components/workers/forget.h"
#include "tasks/components/workers/marks.h"
#include "tasks/operations/nodes/drain.h"
#include "tasks/operations/nodes/round.h"
#include "tests/unit/objects.h"

#define NOW (20000 * 24 * FLOW_HOUR)

static const shoot *shoot_with(flow_arena *arena, const char *pools)
{
    return fixture_shoot(
        arena, flow_format(arena, "spec: {kubernetes: {version: 1.34.3}, provider: {workers: [%s]}}", pools), "");
}

static node_target target_of(flow_arena *arena, const char *pools)
{
    return (node_target){shoot_with(arena, pools), "digest", fixture_json(arena, NODE_TRUST_LABEL ": '1'")};
}

/* A ready and current Node of the pool "a", under a merge patch. */
static cJSON *node_with(flow_arena *arena, const char *name, const char *patch)
{
    cJSON *node = KUBE_OBJECT(arena, KUBE_REF(KUBE_NODE, NULL, name),
        LABELS(STR(NODE_POOL_LABEL, "a"), STR(NODE_VERSION_LABEL, "1.34.3"), STR(NODE_CONFIGURATION_LABEL, "digest"),
            STR(NODE_CERTIFIED_LABEL, "x")),
        NODE("status",
            fixture_json(arena, "{nodeInfo: {kubeletVersion: v1.34.3}, conditions: [{type: Ready, status: 'True'}]}")));
    kube_merge(arena, node, fixture_json(arena, patch));
    return node;
}

#define LABELLED(labels) "metadata: {labels: {" labels "}}\n"
#define RUNS(version) "status: {nodeInfo: {kubeletVersion: " version "}}\n"
#define OWN LABELLED(NODE_OWN_KUBELET_LABEL ": 'true', " NODE_CONFIGURATION_LABEL ": null")

static void bring(flow_arena *arena, cJSON *node, const char *pool)
{
    const shoot_pool *wanted = shoot_with(arena, pool)->spec->pools;
    kube_merge(arena, node, marks_patch(arena, wanted, node));
    assert_null(marks_patch(arena, wanted, node));
}

static void a_pools_marks_come_change_and_go_and_others_stay(void **state)
{
    cJSON *node = node_with(*state, "n", LABELLED("mine: x") "spec: {taints: [{key: t, effect: NoExecute}]}");
    const cJSON *before = json_copy(*state, node);
    assert_null(marks_patch(*state, shoot_with(*state, "{name: a}")->spec->pools, node));

    bring(*state, node, "{name: a, labels: {l: '1', m: ''}, taints: [{key: t, value: a, effect: NoSchedule}]}");
    assert_string_equal(kube_label(node, "m"), "");
    bring(*state, node, "{name: a, labels: {l: '2'}, taints: [{key: t, value: b, effect: NoSchedule}]}");
    assert_string_equal(kube_label(node, "l"), "2");
    assert_null(kube_label(node, "m"));
    assert_json(*state, JSON_AT(node, "spec", "taints"),
        "[{key: t, effect: NoExecute}, {key: t, value: b, effect: NoSchedule}]");

    bring(*state, node, "{name: a}");
    assert_true(json_equal(JSON_AT(node, "metadata", "labels"), JSON_AT(before, "metadata", "labels")));
    assert_true(json_equal(JSON_AT(node, "spec"), JSON_AT(before, "spec")));
}

static void a_kubelet_gains_nothing_through_its_pool(void **state)
{
    cJSON *node = node_with(*state, "n",
        "metadata: {annotations: {flowrun/from-pool: '{\"taints\": [\"quarantine:NoSchedule\"]}'}}\n"
        "spec: {taints: [{key: quarantine, effect: NoSchedule}]}");
    bring(*state, node, "{name: a, labels: {" NODE_PROTECTED_PREFIX "trusted: x, " NODE_VERSION_LABEL ": '1.2.3'}}");
    assert_int_equal(json_count(JSON_AT(node, "spec", "taints")), 1);
    assert_null(kube_label(node, NODE_PROTECTED_PREFIX "trusted"));
    assert_string_equal(kube_label(node, NODE_VERSION_LABEL), "1.34.3");
}

static void each_difference_is_named(void **state)
{
    static const struct {
        const char *pool, *patch, *names;
    } cases[] = {
        {"{name: a}", "{}", ""},
        {"{name: b}", "{}", "pool"},
        {"{name: a}", RUNS("v1.34.3+vendor"), ""},
        {"{name: a}", RUNS("v1.34.2"), "version"},
        {"{name: a, kubernetes: {version: 1.33.4}}", RUNS("v1.33.4"), "version label"},
        {"{name: a}", LABELLED(NODE_CONFIGURATION_LABEL ": null, " NODE_CERTIFIED_LABEL ": null"),
            "configuration,certificate"},
        {"{name: a}", LABELLED(NODE_TRUST_LABEL ": 1-2"), "CAs"},
        {"{name: a}", LABELLED(NODE_CA_LABEL ": '2'"), "CAs"},
        {"{name: a, labels: {l: x}, taints: [{key: t, effect: NoSchedule}]}", "{}", "labels,taints"},
        {"{name: a}", OWN RUNS("v1.34.9"), ""},
        {"{name: a}", OWN RUNS("v1.33.9"), "version"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        node_target target = target_of(*state, cases[i].pool);
        unsigned differences = node_differences(*state, &target, node_with(*state, "n", cases[i].patch));
        assert_string_equal(text_or(list_join(*state, node_difference_names(*state, differences)), ""), cases[i].names);
    }
}

static void only_a_minor_version_needs_a_drain(void **state)
{
    const shoot_pool *pool = shoot_with(*state, "{name: a}")->spec->pools;
    assert_false(node_needs_drain(pool, node_with(*state, "n", RUNS("v1.34.0"))));
    assert_true(node_needs_drain(pool, node_with(*state, "n", RUNS("v1.33.9"))));
}

static void a_round_takes_as_many_as_may_be_unavailable(void **state)
{
    static const char *const cases[][2] = {
        {"null", "n1"}, {"0", "n1"}, {"2", "n1,n2"}, {"10%", "n1"}, {"79%", "n1,n2,n3"}, {"9", "n1,n2,n3,n4"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *pools = flow_format(*state, "{name: a, maxUnavailable: %s}, {name: b}", cases[i][0]);
        upgrade_round round = round_new(*state, target_of(*state, pools), NULL, NULL);
        round_add_node(&round, node_with(*state, "b", LABELLED(NODE_POOL_LABEL ": b") RUNS("v1.33.4")));
        round_add_node(&round, node_with(*state, "current", "{}"));
        for (const char *const *name = TEXTS("n1", "n1", "n2", "n3", "n4"); *name; name++)
            round_add_node(&round, node_with(*state, *name, RUNS("v1.33.4")));
        assert_string_equal(list_join(*state, round_choice(&round)), cases[i][1]);
    }
}

static void the_forecast_has_the_rounds_up_to_a_pool_with_a_percentage(void **state)
{
    const char *pools = "{name: a, maxUnavailable: 2}, {name: b}, {name: c, maxUnavailable: 50%}, {name: d}";
    upgrade_round round = round_new(*state, target_of(*state, pools), NULL, NULL);
    for (const char *const *name = TEXTS("d1", "c1", "b1", "b2", "a1", "a2", "a3"); *name; name++)
        round_add_node(&round,
            node_with(*state, *name, flow_format(*state, LABELLED(NODE_POOL_LABEL ": %c") RUNS("v1.33.4"), **name)));
    assert_json(*state, round_forecast(*state, &round), "[[a1, a2], [a3], [b1], [b2]]");
}

static void a_round_resumes_first_and_passes_over_what_it_cannot_help(void **state)
{
    flow_arena *arena = *state;
    upgrade_round round =
        round_new(arena, target_of(arena, "{name: a}, {name: b}"), "a", fixture_json(arena, "[node: refused]"));
    round_add_node(&round, node_with(arena, "other", LABELLED(NODE_POOL_LABEL ": b") RUNS("v1.33.4")));
    round_add_node(&round, node_with(arena, "own", OWN RUNS("v1.33.4")));
    round_add_node(&round, node_with(arena, "down", "status: {nodeInfo: null, conditions: null}"));
    round_add_node(&round, node_with(arena, "refused", LABELLED(NODE_CERTIFIED_LABEL ": null")));
    assert_json(arena, round_choice(&round), "[]");
    assert_json(arena, round.own, "[own]");
    assert_json(arena, round.unready, "[down]");

    round_add_node(&round, node_with(arena, "outdated", RUNS("v1.33.4")));
    round_add_node(&round, node_with(arena, "begun", LABELLED(NODE_UPGRADE_LABEL ": 'true'")));
    assert_json(arena, round_choice(&round), "[begun]");
}

#define SAFE "cluster-autoscaler.kubernetes.io/safe-to-evict"
#define WITH_FILES(annotations, folder) \
    "{metadata: {annotations: {" annotations "}, ownerReferences: [{kind: ReplicaSet, controller: true}]}, " \
    "spec: {volumes: [{name: tmp, emptyDir: " folder "}]}}"

static void a_drain_moves_only_what_comes_back(void **state)
{
    static const struct {
        const char *pod;
        pod_fate fate;
    } cases[] = {
        {"metadata: {ownerReferences: [{kind: ReplicaSet, controller: true}]}", POD_MOVES},
        {"metadata: {ownerReferences: [{kind: DaemonSet, controller: true}]}", POD_STAYS},
        {"metadata: {ownerReferences: [{kind: ConfigMap}]}", POD_IS_LOST},
        {"metadata: {annotations: {kubernetes.io/config.mirror: x}}", POD_STAYS},
        {"metadata: {deletionTimestamp: x}", POD_MOVES},
        {"status: {phase: Succeeded}", POD_STAYS},
        {"status: {phase: Running}", POD_IS_LOST},
        {WITH_FILES("", "{}"), POD_LOSES_FILES},
        {WITH_FILES("", "{medium: Memory}"), POD_MOVES},
        {WITH_FILES(SAFE ": 'true'", "{}"), POD_MOVES},
        {WITH_FILES(SAFE ": 'false'", "{}"), POD_LOSES_FILES},
        {WITH_FILES(SAFE "-local-volumes: 'cache, tmp'", "{}"), POD_MOVES},
        {WITH_FILES(SAFE "-local-volumes: 'tmp2,tm,'", "{}"), POD_LOSES_FILES},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(drain_fate_of(fixture_json(*state, cases[i].pod)), cases[i].fate);
}

/* `away` has the minutes for which each Node has been unreachable, or 0. They are to be forgotten after ten. */
static size_t forgotten(flow_arena *arena, int minutes_serving, const char *away)
{
    forget_census census =
        forget_census_new(arena, (node_clock){NOW, NOW - minutes_serving * FLOW_MINUTE}, 10 * FLOW_MINUTE);
    JSON_EACH (minutes, fixture_json(arena, away)) {
        const char *status =
            flow_format(arena, "status: {conditions: [{type: Ready, status: '%s', lastTransitionTime: '%s'}]}",
                json_integer(minutes) ? "Unknown" : "False",
                text_timestamp(arena, NOW - (json_integer(minutes) ? json_integer(minutes) : 99) * FLOW_MINUTE, 0));
        forget_add_node(&census, node_with(arena, flow_format(arena, "n%zu", census.all), status));
    }
    return forget_is_safe(&census) ? json_count(census.overdue) : 0;
}

static void nodes_are_forgotten_late_and_never_most(void **state)
{
    assert_int_equal(forgotten(*state, 60, "[0, 0, 9, 10]"), 1);
    assert_int_equal(forgotten(*state, 60, "[0, 0, 11, 999]"), 2);
    assert_int_equal(forgotten(*state, 60, "[0, 1, 999]"), 0);
    assert_int_equal(forgotten(*state, 14, "[0, 0, 999]"), 0);
    assert_int_equal(forgotten(*state, 15, "[0, 0, 999]"), 1);
}

static void the_time_before_a_wake_up_does_not_count(void **state)
{
    const cJSON *node = node_with(*state, "n",
        "status: {conditions: [{type: Ready, status: Unknown, lastTransitionTime: '2020-01-01T00:00:00Z'}]}");
    assert_int_equal(node_unreachable_for(node, (node_clock){NOW, NOW - FLOW_HOUR}), FLOW_HOUR);
}

static bool fits(flow_arena *arena, const char *spec)
{
    return drain_pod_fits(
        JSON(arena, NODE("spec", fixture_json(arena, spec))), node_with(arena, "n", LABELLED("a: x")));
}

#define REQUIRES(terms) \
    "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" terms "]}}}"
#define TERM(expressions) "{matchExpressions: [" expressions "]}"

static void a_pod_that_demands_a_lost_label_does_not_fit(void **state)
{
    assert_true(fits(*state, "nodeSelector: {a: x}"));
    assert_false(fits(*state, "nodeSelector: {a: other}"));
    assert_true(fits(*state, REQUIRES(TERM("{key: a, operator: In, values: [x]}, {key: b, operator: DoesNotExist}"))));
    assert_false(fits(*state, REQUIRES(TERM("{key: a, operator: Exists}, {key: b, operator: In, values: [x]}"))));
    assert_true(fits(*state, REQUIRES(TERM("{key: b, operator: Exists}") "," TERM("{key: b, operator: NotIn}"))));
}

static void the_skew_is_three_minor_versions_and_was_two(void **state)
{
    (void)state;
    assert_true(version_skew_is_supported((version){1, 34, 3}, (version){1, 31, 0}));
    assert_false(version_skew_is_supported((version){1, 34, 0}, (version){1, 30, 14}));
    assert_false(version_skew_is_supported((version){1, 27, 0}, (version){1, 24, 0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_pools_marks_come_change_and_go_and_others_stay),
        ARENA_TEST(a_kubelet_gains_nothing_through_its_pool),
        ARENA_TEST(each_difference_is_named),
        ARENA_TEST(only_a_minor_version_needs_a_drain),
        ARENA_TEST(a_round_takes_as_many_as_may_be_unavailable),
        ARENA_TEST(the_forecast_has_the_rounds_up_to_a_pool_with_a_percentage),
        ARENA_TEST(a_round_resumes_first_and_passes_over_what_it_cannot_help),
        ARENA_TEST(a_drain_moves_only_what_comes_back),
        ARENA_TEST(nodes_are_forgotten_late_and_never_most),
        ARENA_TEST(the_time_before_a_wake_up_does_not_count),
        ARENA_TEST(a_pod_that_demands_a_lost_label_does_not_fit),
        ARENA_TEST(the_skew_is_three_minor_versions_and_was_two),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
