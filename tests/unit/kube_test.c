/* The parts of the Kubernetes client that need no cluster. */
#include "tasks/base/text.h"
#include "tasks/kube/api/resource.h"
#include "tasks/kube/kube.h"
#include "tasks/kube/lease/holder.h"
#include "tasks/kube/object/size.h"
#include "tests/unit/fixtures.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void metadata_fields_are_merged(void **state)
{
    const cJSON *object = KUBE_OBJECT(*state, KUBE_REF(KUBE_SECRET, "ns", "s"), LABELS(STR("app", "a")),
        LABELS(STR("App", "b")), ANNOTATIONS(STR("c", "d")), STR("type", "Opaque"));
    assert_true(json_equal(object,
        fixture_json(*state, "{apiVersion: v1, kind: Secret, type: Opaque, "
                             "metadata: {name: s, namespace: ns, labels: {app: a, App: b}, annotations: {c: d}}}")));
}

static void hashed_names_and_references_are_gardeners(void **state)
{
    const cJSON *data = kube_secret_data(*state, JSON(*state, STR("kubeconfig", "some-kubeconfig")));
    cJSON *secret = KUBE_OBJECT(*state, KUBE_REF(KUBE_SECRET, "ns", "kube-proxy"), NODE("data", data));
    assert_string_equal(kube_name(kube_hashed(*state, secret)), "kube-proxy-e3a80e6d");
    cJSON *empty = KUBE_OBJECT(*state, KUBE_REF(KUBE_CONFIG_MAP, "ns", "c"), NOTHING);
    assert_string_equal(kube_name(kube_hashed(*state, empty)), "c-e3b0c442");

    json_add(*state, JSON_AT(secret, "metadata"), STR("name", "kube-proxy-d4a2f5db"));
    assert_string_equal(json_print(*state, kube_references(*state, JSON_ARRAY(*state, ELEMENT(secret)))),
        "{\"reference.resources.gardener.cloud/secret-a11cf058\":\"kube-proxy-d4a2f5db\"}");
}

static void selectors(void **state)
{
    const cJSON *object = fixture_json(*state, "{metadata: {labels: {app: web, tier: '', index: a}}}");
    for (const char *const *s = TEXTS("", "app=web", "app==web,tier", "app!=db", "other!=x", "!other",
             "tier=", "app in (db, web),index", "app notin (db)", "other notin (x)");
         *s; s++)
        assert_true(kube_selects(*s, object));
    for (const char *const *s = TEXTS("app=we", "App=web", "app=web,other", "!app", "app!=web", "other=", "app in (db)",
             "app notin (web)", "app web");
         *s; s++)
        assert_false(kube_selects(*s, object));
}

static void paths_keep_names_inside_their_segment(void **state)
{
    kube_caller caller = {.arena = *state};
    flow_error err;
    assert_string_equal(kube_path(caller, KUBE_REF(KUBE_CLUSTER_ROLE, "ignored", "system:a b?c#"), &err),
        "/apis/rbac.authorization.k8s.io/v1/clusterroles/system%3Aa%20b%3Fc%23");
    assert_string_equal(kube_query(caller, KUBE_REF(KUBE_POD, "ns", "a,b=c&d"), &err),
        "/api/v1/namespaces/ns/pods?fieldSelector=metadata.name%3Da%5C%2Cb%5C%3Dc%26d&");
    for (const char *const *name = TEXTS("", ".", "..", "../secrets", "a%2Fb"); *name; name++) {
        assert_null(kube_path(caller, KUBE_REF(KUBE_POD, "ns", *name), &err));
        assert_null(kube_path(caller, KUBE_REF(KUBE_POD, *name, "a"), &err));
    }
    assert_null(kube_path(caller, KUBE_REF(KUBE_POD, NULL, "a"), &err));
}

static void replies_are_classed_by_status_and_reason(void **state)
{
    static const struct {
        long status;
        const char *body;
        kube_outcome outcome;
        flow_error_kind kind;
    } cases[] = {
        {200, "<html>", KUBE_DISTURBED, FLOW_TRANSIENT},
        {200, "{}", KUBE_DISTURBED, FLOW_TRANSIENT},
        {302, "", KUBE_FAILED, FLOW_PERMANENT},
        {400, "{\"message\":\"timeout, try again\"}", KUBE_FAILED, FLOW_PERMANENT},
        {403, "{\"reason\":\"Forbidden\"}", KUBE_FAILED, FLOW_PERMANENT},
        {403, "{\"details\":{\"causes\":[{\"reason\":\"NamespaceTerminating\"}]}}", KUBE_FAILED, FLOW_TRANSIENT},
        {404, "{\"reason\":\"NotFound\"}", KUBE_NOT_FOUND, FLOW_TRANSIENT},
        {404, "not found", KUBE_FAILED, FLOW_TRANSIENT},
        {409, "", KUBE_CONFLICT, FLOW_TRANSIENT},
        {410, "", KUBE_EXPIRED, FLOW_TRANSIENT},
        {422, "{\"details\":{\"causes\":[{\"field\":\"metadata.uid\"}]}}", KUBE_CONFLICT, FLOW_TRANSIENT},
        {422, "{\"details\":{\"causes\":[{\"field\":\"spec\"}]}}", KUBE_FAILED, FLOW_PERMANENT},
        {429, "", KUBE_THROTTLED, FLOW_TRANSIENT},
        {504, "{\"message\":\"forbidden: invalid\"}", KUBE_DISTURBED, FLOW_TRANSIENT},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        kube_reply reply = {.status = cases[i].status, .text = cases[i].body};
        kube_reply_judge(*state, "seed", false, strlen(reply.text), &reply);
        assert_int_equal(reply.outcome, cases[i].outcome);
        assert_int_equal(reply.kind, cases[i].kind);
    }
}

static void a_failed_readyz_quotes_the_checks_that_failed(void **state)
{
    kube_reply reply = {.status = 500,
        .text = "[+]ping ok\n[-]etcd failed: reason withheld\n[+]log ok\n[-]shutdown failed: reason withheld\n"
                "readyz check failed\n"};
    kube_reply_judge(*state, "shoot", true, strlen(reply.text), &reply);
    assert_string_equal(
        reply.problem, "HTTP 500 from the shoot: [-]etcd failed: reason withheld, [-]shutdown failed: reason withheld");
}

static const char *rollout(flow_arena *arena, const char *kind, const char *status)
{
    const char *yaml =
        flow_format(arena, "[{kind: %s, metadata: {generation: 2}, spec: {replicas: 2}, status: {%s}}]", kind, status);
    return text_or(kube_rolled_out(arena, fixture_json(arena, yaml), NULL), "done");
}

static void rollouts_are_judged_by_generation_and_counts(void **state)
{
    const char *const cases[][3] = {
        {"Deployment", "observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2", "done"},
        {"Deployment", "observedGeneration: 1, replicas: 2, updatedReplicas: 2, availableReplicas: 2", "not seen"},
        {"Deployment", "observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 2", "1 of 2"},
        {"Deployment", "observedGeneration: 2, replicas: 3, updatedReplicas: 2, availableReplicas: 2", "3 replicas"},
        {"StatefulSet", "observedGeneration: 2, replicas: 2, updatedReplicas: 2, readyReplicas: 2", "done"},
        {"StatefulSet", "observedGeneration: 2, replicas: 2, updatedReplicas: 2", "0 of 2"},
        {"DaemonSet", "observedGeneration: 2", "done"},
        {"DaemonSet", "observedGeneration: 2, desiredNumberScheduled: 1", "0 of 1"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_contains(rollout(*state, cases[i][0], cases[i][1]), cases[i][2]);
    assert_non_null(kube_rolled_out(*state, JSON_ARRAY(*state, NOTHING), NULL));
}

static void pods_that_have_ended_hold_nothing_up(void **state)
{
    const cJSON *pods =
        fixture_json(*state, "[{metadata: {name: a, deletionTimestamp: now}, status: {phase: Failed}}]");
    assert_null(kube_pods_ended(*state, pods, NULL));
    assert_null(kube_pods_settled(*state, pods, NULL));
    json_add(*state, pods->child, OBJ("status", STR("phase", "Running")));
    assert_non_null(kube_pods_ended(*state, pods, NULL));
    assert_non_null(kube_pods_settled(*state, pods, NULL));
}

static void a_dry_client_reads_its_own_writes(void **state)
{
    flow_attempt *at = flow_attempt_new(*state, NULL, FLOW_NEVER, NULL);
    kube_client *client = kube_client_new(*state, NULL, (kube_client_options){.dry = true});
    kube_ref web = KUBE_REF(KUBE_SERVICE, "ns", "web"), old = KUBE_REF(KUBE_SECRET, "ns", "old");
    flow_error err;
    cJSON *service =
        KUBE_OBJECT(*state, web, OBJ("spec", STR("type", "NodePort"), LIST("ports", ITEM(INT("port", 1)))));
    kube_dry_assume(client, KUBE_OBJECT(*state, old, NOTHING));
    assert_true(kube_apply(at, client, service, &err));
    assert_true(kube_patch(at, client, KUBE_OBJECT(*state, web, ANNOTATIONS(STR("a", "b"))), &err));
    assert_true(kube_remove(at, client, old, &err));
    assert_false(kube_scale(at, client, KUBE_REF(KUBE_DEPLOYMENT, "ns", "missing"), 1, &err));

    assert_true(kube_get(at, client, web, &service, &err));
    assert_int_equal(JSON_INTEGER(json_first(JSON_AT(service, "spec", "ports")), "nodePort"), 30000);
    assert_true(json_equal(kube_dry_changes(*state, client),
        fixture_json(*state, "[{before: {apiVersion: v1, kind: Secret, metadata: {name: old, namespace: ns}}},"
                             " {after: {apiVersion: v1, kind: Service, spec: {type: NodePort, ports: [{port: 1}]},"
                             " metadata: {name: web, namespace: ns, annotations: {a: b},"
                             " labels: {app.kubernetes.io/managed-by: flowrun}}}}]")));
}

static const char *with_part(flow_arena *arena, const char *identity, int from_right, const char *part)
{
    const char *end = identity + strlen(identity), *start = end;
    for (int i = 0; i <= from_right; i++) {
        end = start;
        start = memrchr(identity, '_', (size_t)(end - identity));
    }
    return flow_format(arena, "%.*s_%s%s", (int)(start - identity), identity, part, end);
}

static void a_holder_on_this_machine_is_known_to_be_gone(void **state)
{
    const char *identity = kube_holder_new(*state);
    assert_int_equal(kube_holder_locate(*state, identity), KUBE_HOLDER_HERE);
    assert_int_equal(
        kube_holder_locate(*state, with_part(*state, identity, 2, "1")), KUBE_HOLDER_GONE); /* pid reused */

    pid_t child = fork();
    if (!child)
        _exit(0);
    assert_int_equal(waitpid(child, NULL, 0), child);
    const char *ended = with_part(*state, identity, 3, flow_format(*state, "%d", child));
    assert_int_equal(kube_holder_locate(*state, ended), KUBE_HOLDER_GONE);
    assert_int_equal(kube_holder_locate(*state, with_part(*state, ended, 1, "other")), KUBE_HOLDER_ELSEWHERE);
    assert_int_equal(kube_holder_locate(*state, "somebody"), KUBE_HOLDER_ELSEWHERE);
}

static void a_portion_ends_with_its_count_or_its_size(void **state)
{
    kube_ref ref = KUBE_REF(KUBE_CONFIG_MAP, "a", "b");
    const char *text = flow_format(*state, "%*s", KUBE_PORTION_SIZE / 2, "");
    const cJSON *small = KUBE_OBJECT(*state, ref, OBJ("data", STR("a", "b")));
    const cJSON *large = KUBE_OBJECT(*state, ref, OBJ("data", STR("a", text)));
    const cJSON *next = json_first(JSON_ARRAY(*state, ELEMENT(large), ELEMENT(small), ELEMENT(large), ELEMENT(small),
        ELEMENT(small), ELEMENT(small), ELEMENT(small), ELEMENT(small)));
    assert_int_equal(json_count(kube_portion(*state, &next, 4)), 3);
    assert_int_equal(json_count(kube_portion(*state, &next, 4)), 4);
    assert_int_equal(json_count(kube_portion(*state, &next, 4)), 1);
    assert_null(next);
    assert_true(kube_is_large(large) && !kube_is_large(small));
    assert_true(kube_is_large(KUBE_OBJECT(*state, KUBE_REF(KUBE_CRD, NULL, "a"), NOTHING)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_portion_ends_with_its_count_or_its_size),
        ARENA_TEST(metadata_fields_are_merged),
        ARENA_TEST(hashed_names_and_references_are_gardeners),
        ARENA_TEST(selectors),
        ARENA_TEST(paths_keep_names_inside_their_segment),
        ARENA_TEST(replies_are_classed_by_status_and_reason),
        ARENA_TEST(a_failed_readyz_quotes_the_checks_that_failed),
        ARENA_TEST(rollouts_are_judged_by_generation_and_counts),
        ARENA_TEST(pods_that_have_ended_hold_nothing_up),
        ARENA_TEST(a_dry_client_reads_its_own_writes),
        ARENA_TEST(a_holder_on_this_machine_is_known_to_be_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
