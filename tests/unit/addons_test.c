/* The settings' add-ons: their entries, their order, their values and their stored files. */
#include "tests/unit/fixtures.h"

#include "tasks/base/text.h"
#include "tasks/components/addons/bundle.h"
#include "tasks/components/addons/content.h"
#include "tasks/input/addons.h"
#include "tests/unit/objects.h"

static void mistakes_in_the_list_name_line_and_cause(void **state)
{
    const char *const cases[][2] = {
        {"- {name: a}\n- {name: a, selector: b}", "test.yaml:3:10: addons: the name \"a\" appears twice"},
        {"- {name: a, selector: b}\n- {name: a, selector: b}", "appears twice"},
        {"- {name: argo}\n- {name: b, after: [argos]}", "no add-on is called \"argos\"; did you mean \"argo\"?"},
        {"- {name: a, after: [b]}\n- {name: b, after: [a]}\n- {name: c}", "cycle that holds up a,b"},
        {"- {name: a, after: [a]}", "cycle"},
        {"- {name: a, selector: 'tier prod'}", "test.yaml:2:23: addons[].selector: expected ="},
        {"- {name: a, selector: ''}", "addons[].selector is empty"},
        {"- {name: a, selector: ' ', remove: true}", "addons[].selector is empty"},
        {"- {name: a, namespace: }", "addons[].namespace is empty"},
        {"- {name: a, path: }", "addons[].path is empty"},
        {"- {name: a, values: {b: }}", "b has no value"},
        {"- {name: a, values: {b: [1]}}", "a list is not a text, a number or a boolean"},
        {"- {name: a, values: {FLOWRUN_SHOOT_NAME: b}}", "does not start with FLOWRUN_"},
        {"- {name: a, values: {b: 'x${B}'}}", "b has a template's placeholder; fill it in, or write $${"},
        {"- {name: a, value: {}}", "did you mean \"values\"?"},
        {"- {name: A}", "addons[].name"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        flow_error err;
        const flow_source *source = fixture_source(*state, flow_format(*state, "addons:\n%s", cases[i][0]));
        assert_null(shoot_settings_read(*state, source, NULL, &err));
        assert_contains(err.message, cases[i][1]);
    }
}

static const char *selected(flow_arena *arena, const shoot_spec *spec, const char *entries)
{
    shoot s = {.spec = spec, .settings = fixture_settings(arena, flow_format(arena, "addons: [%s]", entries))};
    flow_buffer names = {.arena = arena};
    JSON_EACH (entry, addons_selected(arena, &s))
        flow_appendf(&names, "%s%s ", JSON_TEXT(entry, "name"), text_or(JSON_TEXT(entry, "values", "v"), ""));
    return text_or(names.text, "");
}

static void the_first_entry_that_matches_counts_and_comes_after_what_it_names(void **state)
{
    shoot_spec spec = {.labels = fixture_json(*state, "{tier: dev}")};
    const char *entries = "{name: c, after: [b]}, {name: b, selector: tier=prod, values: {v: 1}},"
                          "{name: b, selector: tier!=prod, after: [a, x], values: {v: 2}},"
                          "{name: b, selector: tier, values: {v: 3}}, {name: a}, {name: x, selector: zone}, {name: d}";
    assert_string_equal(selected(*state, &spec, entries), "a d b2 c coredns ");
    spec.labels = NULL;
    assert_string_equal(selected(*state, &spec, entries), "c a d coredns ");
}

static const cJSON *filled(flow_arena *arena, const char *yaml, const char *entry)
{
    flow_error err;
    placeholders known = addon_placeholders(fixture_json(arena, entry));
    known.variables = fixture_json(arena, "{FLOWRUN_SHOOT_NAME: '12'}");
    const yaml_value *documents = fixture_checked(yaml_read(arena, fixture_source(arena, yaml), &err), &err);
    const yaml_value *result = fixture_checked(placeholders_fill(arena, documents, &known, &(size_t){0}, &err), &err);
    return yaml_to_json(arena, result->first);
}

static void only_a_lone_unquoted_placeholder_takes_a_type(void **state)
{
    const cJSON *result = filled(*state,
        "a: ${n}\nb: '${n}'\nc: ${n}${n}\nd: v${tag}\ne: ${on}\nf: ${text}\ng: ${empty}\nh: ${FLOWRUN_SHOOT_NAME}\n"
        "i: |-\n  ${n}",
        "{values: {n: '2', tag: '1.10', 'on': 'yes', text: '3', empty: ''}, typed: ['n', tag, 'on']}");
    assert_string_equal(json_print(*state, result), "{\"a\":2,\"b\":\"2\",\"c\":\"22\",\"d\":\"v1.10\",\"e\":true,"
                                                    "\"f\":\"3\",\"g\":\"\",\"h\":\"12\",\"i\":\"2\"}");
}

static void a_value_stays_text_and_an_unknown_name_stays_as_it_is(void **state)
{
    const cJSON *result = filled(*state, "a: ${x}\n${x}: $x ${HOME} ${x:-y} ${ ${xx} ${${other}} ${x",
        "{values: {x: \"\\\"}\\nb: [${other}\", other: x}}");
    assert_int_equal(json_count(result), 2);
    assert_string_equal(JSON_TEXT(result, "a"), "\"}\nb: [${other}");
    assert_string_equal(JSON_TEXT(result, "${x}"), "$x ${HOME} ${x:-y} ${ ${xx} ${x} ${x");
}

static void a_doubled_dollar_sign_gives_the_text_of_a_placeholder(void **state)
{
    const cJSON *result = filled(
        *state, "a: $${x} $${HOME} $$${x} ${x}$${x} $${FLOWRUN_SHOOT_NAME} $$ $$(x) $${1} $${e:x}", "{values: {x: $}}");
    assert_string_equal(
        JSON_TEXT(result, "a"), "${x} ${HOME} $${x} $${x} ${FLOWRUN_SHOOT_NAME} $$ $$(x) $${1} $${e:x}");
}

static void any_password_can_be_a_value(void **state)
{
    const char *const cases[][2] = {{"a$${x}b", "a${x}b"}, {"$${", "${"}, {"$$${x}$${", "$${x}${"}, {"a$$b", "a$$b"},
        {"$Ecret", "$Ecret"}, {"a{{b", "a{{b"}, {"<k>", "<k>"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *text = flow_format(*state, "addons: [{name: a, values: {x: '%s'}}]", cases[i][0]);
        const char *entry = json_print(*state, json_first(fixture_settings(*state, text)->addons));
        assert_string_equal(JSON_TEXT(filled(*state, "a: ${x}", entry), "a"), cases[i][1]);
    }
}

static void only_hooks_for_an_installation_or_an_upgrade_are_read(void **state)
{
    const char *const idle[] = {"helm.sh/hook: pre-delete", "helm.sh/hook: 'post-delete, pre-rollback'",
        "helm.sh/hook: test-success", "argocd.argoproj.io/hook: PostDelete", "argocd.argoproj.io/hook: SyncFail",
        "helm.sh/hook: 'pre-install,pre-delete'", "helm.sh/hook: post-upgrade", "helm.sh/hook: ''", ""};
    for (size_t i = 0; i < sizeof idle / sizeof *idle; i++) {
        flow_error err;
        cJSON *notes = JSON_ARRAY(*state, NOTHING);
        const flow_source *file = fixture_source(*state,
            flow_format(*state, "{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {%s}}}", idle[i]));
        const cJSON *objects = manifests_read(*state, (const flow_source *[]){file, NULL}, NULL, notes, &err);
        assert_int_equal(json_count(objects), i >= 5);
        assert_int_equal(json_count(notes), i < 5);
    }
}

static void an_outline_keeps_only_names_and_jobs_but_checks_all(void **state)
{
    flow_error err;
    const flow_source *file = fixture_source(*state,
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: b}}\n---\n"
        "{apiVersion: batch/v1, kind: JobList, items: [{metadata: {name: b}, spec: {ttlSecondsAfterFinished: 1}}]}");
    assert_json(*state, manifests_outline(*state, (const flow_source *[]){file, NULL}, NULL, NULL, &err),
        "[{apiVersion: v1, kind: ConfigMap, metadata: {name: a}},"
        " {apiVersion: batch/v1, kind: Job, metadata: {name: b}, spec: {ttlSecondsAfterFinished: 1}}]");
    file = fixture_source(*state, "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: 1}}");
    assert_null(manifests_outline(*state, (const flow_source *[]){file, NULL}, NULL, NULL, &err));
    assert_contains(err.message, "stringData must map keys to text");
}

static void what_values_add_is_summed_over_a_files_documents(void **state)
{
    const char *document = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: '${x}'}}\n";
    const flow_source *file = fixture_source(*state, flow_format(*state, "%s%s", document, document));
    placeholders known = {.values = JSON(*state, STR("x", flow_format(*state, "%*s", YAML_SIZE_LIMIT / 2 + 1, "")))};
    flow_error err;
    assert_null(manifests_outline(*state, (const flow_source *[]){file, NULL}, &known, NULL, &err));
    assert_contains(err.message, "the values add more than the limit");
}

static void files_come_back_from_their_secret_unless_it_is_damaged(void **state)
{
    flow_error err;
    const flow_source first = {"a.yaml", "a: ü\n", strlen("a: ü\n")}, second = {"b/empty.yaml", "", 0};
    cJSON *secret = addon_content_pack(*state, (const flow_source *[]){&first, &second, NULL}, &err);
    const flow_source *const *files = fixture_checked(addon_content_unpack(*state, secret, &err), &err);
    assert_string_equal(files[0]->text, first.text);
    assert_string_equal(files[1]->name, second.name);
    assert_true(files[1]->size == 0 && !files[2]);

    const cJSON *other = addon_content_pack(*state, (const flow_source *[]){&first, NULL}, &err);
    assert_string_not_equal(kube_name(secret), kube_name(other));
    json_add(*state, secret, NODE("data", JSON_AT(other, "data")));
    assert_null(addon_content_unpack(*state, secret, &err));
    json_add(*state, secret, OBJ("data", STR("files.zst", "bm90IHpzdGQ=")));
    assert_null(addon_content_unpack(*state, secret, &err));
    assert_contains(err.message, "is damaged");
}

static const flow_source *noise(flow_arena *arena, size_t size)
{
    char *text = flow_alloc(arena, size + 1);
    uint64_t random = 1;
    for (size_t i = 0; i < size; i++)
        text[i] = (char)('!' + ((random = random * 6364136223846793005U + 1) >> 33) % 90);
    flow_source *file = FLOW_NEW(arena, flow_source, 1);
    *file = (flow_source){"a", text, size};
    return file;
}

static void files_that_no_secret_can_hold_are_refused(void **state)
{
    flow_error err;
    assert_null(addon_content_pack(*state, (const flow_source *[]){noise(*state, 2 << 20), NULL}, &err));
    assert_contains(err.message, "1 MiB when compressed");
}

/* Quick compression does not look far enough back to see the repeat. */
static void files_that_fit_only_when_compressed_thoroughly_are_taken(void **state)
{
    flow_error err;
    const flow_source *file = noise(*state, 900 << 10);
    const cJSON *secret = addon_content_pack(*state, (const flow_source *[]){file, file, NULL}, &err);
    const flow_source *const *files = fixture_checked(addon_content_unpack(*state, secret, &err), &err);
    assert_string_equal(files[1]->text, file->text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(mistakes_in_the_list_name_line_and_cause),
        ARENA_TEST(the_first_entry_that_matches_counts_and_comes_after_what_it_names),
        ARENA_TEST(only_a_lone_unquoted_placeholder_takes_a_type),
        ARENA_TEST(a_value_stays_text_and_an_unknown_name_stays_as_it_is),
        ARENA_TEST(a_doubled_dollar_sign_gives_the_text_of_a_placeholder),
        ARENA_TEST(any_password_can_be_a_value),
        ARENA_TEST(only_hooks_for_an_installation_or_an_upgrade_are_read),
        ARENA_TEST(an_outline_keeps_only_names_and_jobs_but_checks_all),
        ARENA_TEST(what_values_add_is_summed_over_a_files_documents),
        ARENA_TEST(files_come_back_from_their_secret_unless_it_is_damaged),
        ARENA_TEST(files_that_no_secret_can_hold_are_refused),
        ARENA_TEST(files_that_fit_only_when_compressed_thoroughly_are_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
