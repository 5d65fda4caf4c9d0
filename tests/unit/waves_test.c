/* Dividing a fleet into waves, and maintenance windows. */
#include "tests/unit/fixtures.h"

#include "tasks/base/list.h"
#include "tasks/fleet/plan.h"
#include "tasks/fleet/waves/causes.h"
#include "tasks/fleet/waves/waves.h"
#include "tasks/input/window.h"

#define X "app/image/x"
#define Y "app/image/y"

static wave_shoot shoot_of_letter(flow_arena *arena, char letter, size_t index)
{
    const cJSON *x = list_split(arena, X), *y = list_split(arena, Y);
    switch (letter) {
    case 'x': /* gets one change, and y another */
    case 'y':
        return (wave_shoot){letter == 'x' ? x : y, .planned_reach = REACH_OBJECTS};
    case 'b': /* both */
        return (wave_shoot){list_union(arena, x, y), .planned_reach = REACH_OBJECTS};
    case 'o': /* a value of its own in the same field */
        return (wave_shoot){
            list_split(arena, flow_format(arena, "app/image/%zu", index)), .planned_reach = REACH_OBJECTS};
    case 's': /* x, asleep */
        return (wave_shoot){x, .planned_reach = REACH_OBJECTS, .asleep = true};
    case 'n': /* x, which is an add-on's, without Nodes */
        return (wave_shoot){x, .planned_reach = REACH_OBJECTS, .lacks_nodes = true};
    case 'p': /* x, in production; q is also asleep */
    case 'q':
        return (wave_shoot){x, .planned_reach = REACH_OBJECTS, .asleep = letter == 'q', .production = true};
    case 'P': /* y, in production */
        return (wave_shoot){y, .planned_reach = REACH_OBJECTS, .production = true};
    case 'i': /* x, and ill before */
        return (wave_shoot){x, .planned_reach = REACH_OBJECTS, .unhealthy = true};
    case 'h': /* holds x; d sleeps, and z is paused */
    case 'd':
    case 'z':
        return (wave_shoot){.received = x,
            .received_reach = REACH_OBJECTS,
            .holds = true,
            .asleep = letter == 'd',
            .paused = letter == 'z'};
    case 'f': /* has failed to take x */
        return (wave_shoot){x, x, REACH_OBJECTS, REACH_OBJECTS, .holds = true, .failing = true};
    case 't': /* only runs a new task */
        return (wave_shoot){list_split(arena, "task/hook/1"), .planned_reach = REACH_TASKS};
    case 'w': /* stores y, which it gets when it wakes */
        return (wave_shoot){y, .planned_reach = REACH_INPUT, .asleep = true};
    case '.': /* only stores settings that are for others */
        return (wave_shoot){.planned_reach = REACH_STORED};
    default: /* u is up to date, r refused and Z paused */
        return (wave_shoot){.refused = letter == 'r', .paused = letter == 'Z'};
    }
}

static wave_division division_of(flow_arena *arena, const char *sizes, const char *letters, wave_shoot **shoots)
{
    *shoots = FLOW_NEW(arena, wave_shoot, strlen(letters) + 1);
    for (size_t i = 0; letters[i]; i++)
        (*shoots)[i] = shoot_of_letter(arena, letters[i], i);
    flow_error err;
    return waves_divide(arena, fixture_checked(wave_sizes_parse(arena, sizes, &err), &err), *shoots, strlen(letters));
}

/* Each letter is a shoot. The result has each one's wave. */
static const char *divide(flow_arena *arena, const char *sizes, const char *letters)
{
    wave_shoot *shoots;
    division_of(arena, sizes, letters, &shoots);
    char *waves = flow_alloc(arena, strlen(letters) + 1);
    for (size_t i = 0; letters[i]; i++)
        waves[i] = (char)('0' + shoots[i].wave);
    return waves;
}

/* Once all waves have passed. */
static bool proves(flow_arena *arena, const char *sizes, const char *letters)
{
    wave_shoot *shoots;
    wave_division division = division_of(arena, sizes, letters, &shoots);
    bool passed[16], unproven[16];
    for (size_t i = 0; letters[i]; i++)
        passed[i] = shoots[i].wave && !shoots[i].asleep && !shoots[i].unhealthy;
    return waves_prove(&division, passed, unproven);
}

static void sizes_are_cumulative_and_shares_round_up(void **state)
{
    assert_string_equal(divide(*state, "1,25%,100%", "xxxxxxxxxx"), "1223333333");
    assert_string_equal(divide(*state, "1,10%,100%", "xxx"), "122");
    assert_string_equal(divide(*state, "2, 50", "xxx"), "112");
    assert_string_equal(divide(*state, "1,2", "xxxx"), "1200");
    assert_string_equal(divide(*state, "100%", "xxyy"), "1111");
    assert_string_equal(divide(*state, "1,100%", ""), "");
}

static void healthy_and_awake_shoots_go_first_and_production_last(void **state)
{
    assert_string_equal(divide(*state, "1,2,3,4,5,6", "qpisxx"), "654312");
}

static void a_shoot_that_the_change_does_not_reach_is_no_canary_and_does_not_count(void **state)
{
    assert_string_equal(divide(*state, "1", ".x"), "01");
    assert_string_equal(divide(*state, "1,100%", ".x"), "21");
    assert_string_equal(divide(*state, "1,50%,100%", "uu..xxxx"), "44441233");
    assert_string_equal(divide(*state, "1,100%", "wwP"), "221");
    assert_string_equal(divide(*state, "1,100%", "Zrxx"), "0012");
    assert_string_equal(divide(*state, "1,100%", "uutt"), "3312");
}

static void a_change_that_no_plan_shows_still_goes_in_waves(void **state)
{
    assert_string_equal(divide(*state, "1,100%", "u..."), "3122");
    assert_string_equal(divide(*state, "1,100%", ".ww"), "312");
    assert_string_equal(divide(*state, "1,100%", "uuu"), "122");
    assert_string_equal(divide(*state, "1,100%", "hhh"), "122");
}

static void each_kind_of_change_has_a_canary(void **state)
{
    assert_string_equal(divide(*state, "1,100%", "xxyy"), "1212");
    assert_string_equal(divide(*state, "1", "xxyy"), "1010");
    assert_string_equal(divide(*state, "1,100%", "xxy"), "121");
    assert_string_equal(divide(*state, "1,100%", "ttxx"), "1212");
    assert_string_equal(divide(*state, "1,100%", "hxyy"), "1323");
}

static void changes_with_a_common_part_do_not_begin_together(void **state)
{
    assert_string_equal(divide(*state, "1,100%", "xxbb"), "1223");
    assert_string_equal(divide(*state, "1", "xxbb"), "1000");
    assert_string_equal(divide(*state, "1,100%", "oooo"), "1222");
}

static void production_is_a_canary_only_in_its_turn(void **state)
{
    assert_string_equal(divide(*state, "1,2,100%", "xxPP"), "1234");
    assert_string_equal(divide(*state, "1,100%", "xbbp"), "1233");
}

static void sleeping_and_unhealthy_shoots_are_no_canaries_for_others(void **state)
{
    assert_string_equal(divide(*state, "1,100%", "sspp"), "1223");
    assert_string_equal(divide(*state, "1,100%", "iipp"), "1223");
    assert_string_equal(divide(*state, "1,100%", "dxxxp"), "12333");
    assert_string_equal(divide(*state, "1,100%", "dsss"), "1222");
}

static void a_shoot_without_nodes_is_no_canary_for_those_that_run_the_addon(void **state)
{
    assert_string_equal(divide(*state, "1,2,3", "snx"), "321");
    assert_string_equal(divide(*state, "1,100%", "nnpp"), "1223");
    assert_string_equal(divide(*state, "1,100%", "nnns"), "1222");
}

static void those_that_hold_the_change_count_and_go_first(void **state)
{
    assert_string_equal(divide(*state, "1,4,100%", "xxhhxx"), "221133");
    assert_string_equal(divide(*state, "1,100%", "xxz"), "221");
    assert_string_equal(divide(*state, "1", "xxh"), "001");
    assert_string_equal(divide(*state, "1,100%", "xxhf"), "3312");
}

static void only_an_awake_shoot_with_the_same_change_proves_it(void **state)
{
    assert_true(proves(*state, "1", ".xxsp"));
    assert_true(proves(*state, "1", "xxyyw"));
    assert_true(proves(*state, "1", "uu"));
    assert_false(proves(*state, "100%", ".."));
    assert_false(proves(*state, "100%", ".s"));
    assert_false(proves(*state, "100%", "xxw"));
    assert_false(proves(*state, "100%", "ii"));
    assert_false(proves(*state, "1", "xxbb"));
}

static const cJSON *of_deployment(flow_arena *arena, const char *name, const char *before, const char *after)
{
    cJSON *change = JSON(arena, STR("cluster", "seed"));
    for (size_t i = 0; i < 2; i++)
        json_add(arena, change,
            OBJ(i ? "after" : "before", STR("kind", "Deployment"), OBJ("metadata", STR("name", name)),
                OBJ("spec",
                    OBJ("template", OBJ("spec", NODE("containers", fixture_json(arena, i ? after : before)))))));
    return changes_of_objects(arena, JSON_ARRAY(arena, ELEMENT(change)));
}

static void a_change_is_the_same_whatever_stands_beside_it(void **state)
{
    const cJSON *one = of_deployment(*state, "a", "[{name: c, args: [--a=1]}]", "[{name: c, args: [--a=1, --b=2]}]");
    const cJSON *same = of_deployment(
        *state, "b", "[{name: d}, {name: c, args: [--b=0, --z]}]", "[{name: d}, {name: c, args: [--b=2, --z]}]");
    const cJSON *other = of_deployment(*state, "a", "[{name: c, args: [--a=1]}]", "[{name: c, args: [--a=1, --b=3]}]");
    assert_int_equal(json_count(one), 1);
    assert_true(json_equal(one, same));
    assert_false(json_equal(one, other));
    const char *text = json_text(json_first(one));
    assert_memory_equal(text, json_text(json_first(other)), (size_t)(strrchr(text, '/') - text));
}

static size_t count_for_web(flow_arena *arena, const char *before, const char *after)
{
    const cJSON *manifest = fixture_json(arena, "{metadata: {labels: {tier: web}}}");
    return json_count(changes_of_input(arena, "garden/web",
        JSON(arena, NODE("shoot", manifest), NODE("settings", fixture_json(arena, before))),
        JSON(arena, NODE("shoot", manifest), NODE("settings", fixture_json(arena, after)))));
}

static void settings_for_other_shoots_are_no_change(void **state)
{
    assert_int_equal(count_for_web(*state, "{}", "{addons: [{name: a, selector: tier=db}]}"), 0);
    assert_int_equal(count_for_web(*state, "{}", "{addons: [{name: a, selector: tier=web}]}"), 1);
    assert_int_equal(count_for_web(*state, "{addons: [{name: a, selector: tier=web}]}", "{addons: [{name: a}]}"), 0);
    assert_int_equal(count_for_web(*state, "{addons: [{name: a}]}", "{addons: [{name: a}, {name: a, content: x}]}"), 0);
    assert_int_equal(count_for_web(*state, "{}", "{patches: [{kind: Service, shoots: [garden/db]}]}"), 0);
    assert_int_equal(count_for_web(*state, "{}", "{patches: [{kind: Service, shoots: [garden/web]}]}"), 1);
}

static const char *new_cause(flow_arena *arena, const char *before, const char *after)
{
    return causes_first_new(
        arena, causes_of(arena, fixture_json(arena, after)), causes_of(arena, fixture_json(arena, before)));
}

static void a_cause_may_age_but_not_change(void **state)
{
    assert_null(new_cause(*state, "{problems: [the backup is 3h old]}", "{problems: [the backup is 3h5m old]}"));
    assert_null(new_cause(*state, "{problems: [a, b]}", "{problems: [b]}"));
    assert_string_equal(new_cause(*state, "{problems: [a]}", "{problems: [a, b]}"), "b");
    assert_string_equal(new_cause(*state, "{problems: [failed], failures: [{task: a, cause: x}]}",
                            "{problems: [failed], failures: [{task: b, cause: x}]}"),
        "b failed: x");
    assert_string_equal(new_cause(*state, "{problems: [etcd 2 of 3], components: [{name: etcd, ready: 2, wanted: 3}]}",
                            "{problems: [etcd 0 of 3], components: [{name: etcd, ready: 0, wanted: 3}]}"),
        "etcd has no ready pod");
}

static void the_last_pod_and_another_workload_are_new_causes(void **state)
{
    const char *some = "{problems: ['add-on a: Deployment x/web1: 2 of 3 replicas available']}",
               *none = "{problems: ['add-on a: Deployment x/web1: 0 of 3 replicas available']}",
               *other = "{problems: ['add-on a: Deployment x/web2: 2 of 3 replicas available']}";
    assert_non_null(new_cause(*state, some, none));
    assert_non_null(new_cause(*state, some, other));
    assert_null(new_cause(*state, none, none));
    assert_null(new_cause(*state, none, some));
}

static void bad_sizes_are_refused(void **state)
{
    flow_error err;
    const char *const *bad = TEXTS("0", "0%", "101%", "1,", ",1", "1,,2", "a", "-1", "1.5%", "%", "1%%", "2,2", "2,1",
        "50%,10%", "100%,200", "99999999999999999999");
    for (; *bad; bad++)
        if (wave_sizes_parse(*state, *bad, &err))
            fail_msg("accepted: %s", *bad);
}

/* -1 if it is not valid. */
static int is_open(flow_arena *arena, const char *begin, const char *end, flow_time time_of_day)
{
    const cJSON *manifest =
        JSON(arena, OBJ("spec", OBJ("maintenance", OBJ("timeWindow", STR("begin", begin), STR("end", end)))));
    shoot_window window;
    return shoot_window_read(manifest, &window) ? shoot_window_is_open(window, 480 * FLOW_HOUR + time_of_day) : -1;
}

static void a_window_has_both_its_ends_and_may_span_midnight(void **state)
{
    assert_int_equal(is_open(*state, "220000+0100", "020000+0100", 21 * FLOW_HOUR - FLOW_SECOND), 0);
    assert_int_equal(is_open(*state, "220000+0100", "020000+0100", 21 * FLOW_HOUR), 1);
    assert_int_equal(is_open(*state, "220000+0100", "020000+0100", FLOW_HOUR), 1);
    assert_int_equal(is_open(*state, "220000+0100", "020000+0100", FLOW_HOUR + FLOW_SECOND), 0);
    assert_int_equal(is_open(*state, "220000-0330", "230000-0330", 2 * FLOW_HOUR), 1);
    assert_int_equal(is_open(*state, "220000-0330", "230000-0330", 22 * FLOW_HOUR), 0);
    for (const char *const *bad = TEXTS("220000", "220000+01", "240000+0000", "22:00+0100", "220000+01000"); *bad;
         bad++)
        assert_int_equal(is_open(*state, *bad, "020000+0100", 0), -1);
    assert_int_equal(is_open(*state, "220000+0100", NULL, 0), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(sizes_are_cumulative_and_shares_round_up),
        ARENA_TEST(healthy_and_awake_shoots_go_first_and_production_last),
        ARENA_TEST(a_shoot_that_the_change_does_not_reach_is_no_canary_and_does_not_count),
        ARENA_TEST(a_change_that_no_plan_shows_still_goes_in_waves),
        ARENA_TEST(each_kind_of_change_has_a_canary),
        ARENA_TEST(changes_with_a_common_part_do_not_begin_together),
        ARENA_TEST(production_is_a_canary_only_in_its_turn),
        ARENA_TEST(sleeping_and_unhealthy_shoots_are_no_canaries_for_others),
        ARENA_TEST(a_shoot_without_nodes_is_no_canary_for_those_that_run_the_addon),
        ARENA_TEST(those_that_hold_the_change_count_and_go_first),
        ARENA_TEST(only_an_awake_shoot_with_the_same_change_proves_it),
        ARENA_TEST(a_change_is_the_same_whatever_stands_beside_it),
        ARENA_TEST(settings_for_other_shoots_are_no_change),
        ARENA_TEST(a_cause_may_age_but_not_change),
        ARENA_TEST(the_last_pod_and_another_workload_are_new_causes),
        ARENA_TEST(bad_sizes_are_refused),
        ARENA_TEST(a_window_has_both_its_ends_and_may_span_midnight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
