#include "tests/unit/fixtures.h"

#include <inttypes.h>
#include <pthread.h>

static cJSON *parse(flow_arena *arena, const char *text)
{
    return json_parse(arena, text, strlen(text));
}

static void literals_have_the_shape_of_the_document(void **state)
{
    flow_arena *arena = *state;
    const cJSON *more = JSON(arena, INT("b", 2), INT("z", 26));
    const cJSON *built = JSON(arena, STR("a", "x"), INT("b", 1), STR("gone", NULL), WHEN(false, INT("gone", 1)),
        OBJ("empty", NOTHING), LIST("list", TEXT("t"), ITEM(BOOL("on", true)), ELEMENT(more)),
        STRS("texts", TEXTS("p", "q")), SPLICE(more));
    assert_string_equal(json_print(arena, built), "{\"a\":\"x\",\"b\":2,\"empty\":{},\"list\":[\"t\",{\"on\":true},"
                                                  "{\"b\":2,\"z\":26}],\"texts\":[\"p\",\"q\"],\"z\":26}");
}

static void members_are_replaced_and_removed_at_either_end(void **state)
{
    flow_arena *arena = *state;
    cJSON *object = JSON(arena, INT("a", 1), OBJ("a", INT("n", 1)), INT("b", 2), STR("b", "two"), INT("c", 3));
    json_remove(object, "c");
    json_remove(object, "absent");
    json_add(arena, object, INT("d", 4));
    assert_string_equal(json_print(arena, object), "{\"a\":{\"n\":1},\"b\":\"two\",\"d\":4}");
    json_remove(object, "a");
    assert_string_equal(json_print(arena, object), "{\"b\":\"two\",\"d\":4}");
}

static void text_cannot_alter_a_structure(void **state)
{
    flow_arena *arena = *state;
    const char *text = "\",\"admin\":true,\"x\":\"\n\x1b[2J\\";
    const cJSON *again = parse(arena, json_print(arena, JSON(arena, STR("name", text))));
    assert_int_equal(json_count(again), 1);
    assert_string_equal(JSON_TEXT(again, "name"), text);
}

static void integers_are_exact_over_all_of_int64(void **state)
{
    flow_arena *arena = *state;
    const int64_t numbers[] = {999999999999999, 1000000000000000, 1000000000000001, 9007199254740993,
        1234567890123456789, INT64_MAX, INT64_MIN, -1000000000000001, 4294967296};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        const char *text = flow_format(arena, "{\"1\\\"2\":[-3,0.5,\"4\"],\"n\":%" PRId64 ",\"m\":7}", numbers[i]);
        const cJSON *parsed = parse(arena, text);
        assert_true(JSON_INTEGER(parsed, "n") == numbers[i]);
        assert_string_equal(json_print(arena, parsed), text);
        assert_true(json_equal(JSON_AT(parsed, "n"), json_build(arena, INT(NULL, numbers[i]))));
        assert_false(json_equal(JSON_AT(parsed, "n"), json_build(arena, INT(NULL, numbers[i] ^ 1))));
    }
}

static void keys_that_differ_in_case_are_distinct(void **state)
{
    flow_arena *arena = *state;
    cJSON *labels = JSON(arena, STR("app", "lower"), STR("App", "upper"));
    assert_string_equal(JSON_TEXT(labels, "App"), "upper");
    assert_null(JSON_AT(labels, "APP"));
    json_remove(labels, "App");
    assert_string_equal(json_print(arena, labels), "{\"app\":\"lower\"}");
}

static void only_whole_json_parses(void **state)
{
    const char *const *bad = TEXTS("", " ", "{", "{\"a\":1,", "{} x", "{}{}", "<html>", "[1,]");
    for (; *bad; bad++)
        assert_null(parse(*state, *bad));
    assert_null(json_parse(*state, "\"a\0b\"", 5));
    assert_non_null(parse(*state, " {}\r\n"));
    assert_int_equal(json_count(json_parse(*state, "[1]2", 3)), 1);
}

static void nul_and_stray_bytes_cut_nothing_short(void **state)
{
    flow_arena *arena = *state;
    assert_string_equal(json_text(parse(arena, "\"a\\u0000b\\\\u0000\"")), "a\uFFFDb\\u0000");
    assert_string_equal(json_print(arena, JSON_ARRAY(arena, TEXT("\xFFz\u00E9\xC3"))), "[\"\uFFFDz\u00E9\uFFFD\"]");
}

static void look_ups_forgive_null_and_wrong_types(void **state)
{
    const cJSON *node =
        parse(*state, "{\"n\":null,\"s\":\"1\",\"big\":1e300,\"l\":[{\"k\":\"a\"},\"b\",{\"k\":\"c\",\"v\":3}]}");
    assert_null(JSON_AT(node, "n"));
    assert_null(JSON_AT(node, "l", "k"));
    assert_null(JSON_TEXT(NULL, "s"));
    assert_int_equal(JSON_INTEGER(node, "s"), 0);
    assert_int_equal(JSON_INTEGER(node, "big"), 0);
    assert_int_equal(JSON_INTEGER(json_find(JSON_AT(node, "l"), "k", "c"), "v"), 3);
    assert_true(json_contains(JSON_AT(node, "l"), "b"));
    assert_false(json_contains(JSON_AT(node, "l"), "a"));
}

static void equality_ignores_only_the_order_of_members(void **state)
{
    flow_arena *arena = *state;
    const cJSON *node = parse(arena, "{\"a\":[1,2],\"b\":null}");
    assert_true(json_equal(node, parse(arena, "{\"b\":null,\"a\":[1,2.0]}")));
    const char *const *others = TEXTS(
        "{\"a\":[2,1],\"b\":null}", "{\"a\":[1,2]}", "{\"a\":[1,2],\"c\":null}", "{\"a\":[1,\"2\"],\"b\":null}", "[]");
    for (; *others; others++)
        assert_false(json_equal(node, parse(arena, *others)) || json_equal(parse(arena, *others), node));

    cJSON *deep = JSON(arena, NOTHING);
    for (int i = 0; i < 100; i++)
        deep = JSON(arena, NODE("in", deep));
    assert_true(json_equal(deep, json_copy(arena, deep)));
}

static void *parse_and_print(void *agreed)
{
    const char *text = "{\"a\":[1.5,9223372036854775807,\"x\"]}";
    for (int i = 0; i < 2000; i++) {
        flow_arena *arena = flow_arena_new();
        *(int *)agreed += !parse(arena, "{\"a\":") && strcmp(json_print(arena, parse(arena, text)), text) == 0;
        flow_arena_free(arena);
    }
    return NULL;
}

static void threads_and_plain_cjson_do_not_disturb_each_other(void **state)
{
    (void)state;
    pthread_t threads[4];
    int agreed[4] = {0};
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, parse_and_print, &agreed[i]), 0);
    cJSON_Delete(cJSON_CreateString("on the heap"));
    for (size_t i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(agreed[i], 2000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(literals_have_the_shape_of_the_document),
        ARENA_TEST(members_are_replaced_and_removed_at_either_end),
        ARENA_TEST(text_cannot_alter_a_structure),
        ARENA_TEST(integers_are_exact_over_all_of_int64),
        ARENA_TEST(keys_that_differ_in_case_are_distinct),
        ARENA_TEST(only_whole_json_parses),
        ARENA_TEST(nul_and_stray_bytes_cut_nothing_short),
        ARENA_TEST(look_ups_forgive_null_and_wrong_types),
        ARENA_TEST(equality_ignores_only_the_order_of_members),
        ARENA_TEST(threads_and_plain_cjson_do_not_disturb_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
