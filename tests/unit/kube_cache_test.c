/* When a client may answer from its cache, against a server on loopback that holds a few pods. */
#include "tasks/base/process.h"
#include "tasks/base/text.h"
#include "tasks/kube/kube.h"
#include "tests/unit/fixtures.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define PODS KUBE_ALL(KUBE_POD, "home", NULL)
#define BY_NAME "GET /api/v1/namespaces/home/pods?fieldSelector=metadata.name%3D"

typedef struct {
    int listener;
    pthread_t thread;
    atomic_bool has_pod;
    atomic_int more_pods;
    atomic_bool ignores_selectors;
    atomic_int deletions, whole_lists, lists_by_name, gets;
    flow_attempt *at;
    kube_client *client;
} world;

#define POD "{\"kind\":\"Pod\",\"metadata\":{\"name\":\"%s\",\"namespace\":\"home\",\"uid\":\"1\"}}"

static void send_list(world *w, int peer, const char *request)
{
    bool whole = w->ignores_selectors || text_starts(request, "GET /api/v1/pods?") ||
                 text_starts(request, "GET /api/v1/namespaces/home/pods?limit=") ||
                 text_starts(request, "GET /api/v1/namespaces/home/pods?labelSelector=app.kubernetes.io");
    bool web = w->has_pod && (whole || text_starts(request, BY_NAME "web&"));
    int others = whole ? w->more_pods : 0;
    w->whole_lists += whole;
    w->lists_by_name += text_starts(request, BY_NAME);
    dprintf(peer, "{\"kind\":\"PodList\",\"metadata\":{},\"items\":[");
    for (int i = 0; i < others + web; i++)
        dprintf(peer, "%s" POD, i ? "," : "", i < others ? "other" : "web");
    dprintf(peer, "]}");
}

static void *serve(void *argument)
{
    world *w = argument;
    for (int peer; (peer = accept(w->listener, NULL, NULL)) >= 0; close(peer)) {
        char request[4096] = "";
        if (read(peer, request, sizeof request - 1) <= 0)
            continue;
        w->deletions += text_starts(request, "DELETE");
        dprintf(peer, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n");
        w->gets += text_starts(request, "GET /api/v1/namespaces/home/pods/");
        send_list(w, peer, request);
        shutdown(peer, SHUT_WR);
        while (read(peer, request, sizeof request) > 0) /* closing with a body unread would reset the connection */
            continue;
    }
    return NULL;
}

static void stop(void *pointer)
{
    world *w = pointer;
    shutdown(w->listener, SHUT_RDWR);
    pthread_join(w->thread, NULL);
    close(w->listener);
}

/* The client has listed the pods, and the cluster has changed since. */
static world *with_stale_list(flow_arena *arena, bool had_pod)
{
    world *w = FLOW_NEW(arena, world, 1);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    w->has_pod = had_pod;
    w->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(w->listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(w->listener, 4), 0);
    assert_int_equal(getsockname(w->listener, (struct sockaddr *)&address, &size), 0);
    assert_int_equal(pthread_create(&w->thread, NULL, serve, w), 0);
    flow_defer(arena, stop, w);

    flow_error err;
    kube_config config = {.server = flow_format(arena, "http://127.0.0.1:%d", ntohs(address.sin_port))};
    kube_cluster *cluster = kube_cluster_new(arena, http_io_new(arena, &err), "seed", &config);
    w->client = kube_client_new(arena, cluster, (kube_client_options){.home = "home"});
    w->at = flow_attempt_new(arena, NULL, FLOW_MINUTE, NULL);
    assert_int_equal(json_count(kube_list(w->at, w->client, PODS, &err)), had_pod);
    w->has_pod = !had_pod;
    return w;
}

static const char *count_and_end(flow_arena *arena, const cJSON *objects, const void *count)
{
    (void)arena;
    *(size_t *)count = json_count(objects);
    return NULL;
}

static void after_a_write_to_another_kind_a_wait_asks_the_cluster(void **state)
{
    world *w = with_stale_list(*state, false);
    flow_error err;
    size_t seen = 0;
    assert_true(
        kube_touch(w->at, w->client, KUBE_OBJECT(*state, KUBE_REF(KUBE_DEPLOYMENT, "home", "web"), NOTHING), &err));
    assert_true(kube_wait(w->at, w->client, PODS, KUBE_UNTIL(count_and_end, &seen), &err));
    assert_int_equal(seen, 1);
}

static void after_a_command_any_read_does(void **state)
{
    world *w = with_stale_list(*state, false);
    flow_error err;
    assert_true(process_run(w->at, &(process_spec){.argv = TEXTS("true")}, &err));
    assert_int_equal(json_count(kube_list(w->at, w->client, PODS, &err)), 1);
}

static void no_read_is_older_than_a_fresh_one_before_it(void **state)
{
    world *w = with_stale_list(*state, false);
    flow_error err;
    assert_int_equal(json_count(kube_list(w->at, w->client, kube_fresh(PODS), &err)), 1);
    assert_int_equal(json_count(kube_list(w->at, w->client, PODS, &err)), 1);
}

static cJSON *all_pods(flow_attempt *at, kube_client *client, const void *user, flow_error *err)
{
    (void)user;
    return kube_list(at, client, PODS, err);
}

static void nothing_is_deleted_on_the_word_of_the_cache(void **state)
{
    world *pruned = with_stale_list(*state, true), *removed = with_stale_list(*state, true);
    flow_error err;
    assert_true(kube_prune(pruned->at, pruned->client, all_pods, NULL, &err));
    assert_true(kube_remove(removed->at, removed->client, PODS, &err));
    assert_int_equal(pruned->deletions + removed->deletions, 0);

    pruned->has_pod = true;
    assert_true(kube_remove(pruned->at, pruned->client, kube_fresh(PODS), &err));
    assert_int_equal(pruned->deletions, 1);
}

static void writes_and_reads_in_turns_do_not_fetch_a_long_list_each_time(void **state)
{
    world *w = with_stale_list(*state, false);
    kube_ref web = KUBE_REF(KUBE_POD, "home", "web");
    cJSON *pod = NULL;
    flow_error err;
    w->more_pods = 99;
    w->whole_lists = 0;
    for (int i = 0; i < 50; i++) {
        w->has_pod = i % 2;
        assert_true(kube_touch(w->at, w->client, KUBE_OBJECT(*state, web, NOTHING), &err));
        assert_true(kube_get(w->at, w->client, web, &pod, &err));
        assert_int_equal(pod != NULL, i % 2);
    }
    assert_int_equal(w->whole_lists, 1);
    assert_int_equal(w->gets, 0); /* the Jobs may only list */

    for (int i = 0; i < 50; i++) /* without writes, the list is the cheaper */
        assert_true(kube_get(w->at, w->client, KUBE_REF(KUBE_POD, "home", flow_format(*state, "p%d", i)), &pod, &err));
    assert_true(w->whole_lists > 1);
}

static void a_shared_clusters_list_is_given_up_once_it_proves_large(void **state)
{
    signal(SIGPIPE, SIG_IGN); /* the client hangs up on the server */
    world *w = with_stale_list(*state, false);
    kube_client *shared = kube_client_new(*state, w->client->cluster, (kube_client_options){"home", .shared = true});
    w->more_pods = 40000;
    w->whole_lists = 0;
    for (int i = 0; i < 3; i++) {
        cJSON *pod = NULL;
        flow_error err;
        kube_note_change(shared, NULL);
        assert_true(kube_get(w->at, shared, KUBE_REF(KUBE_POD, "home", "web"), &pod, &err) && pod);
    }
    assert_int_equal(w->whole_lists, 1);
    assert_int_equal(w->lists_by_name, 3);
}

static void parts_of_a_long_list_are_read_ahead(void **state)
{
    world *w = with_stale_list(*state, false);
    kube_ref refs[] = {KUBE_REF(KUBE_POD, "home", "web"), KUBE_REF(KUBE_POD, "home", "db")};
    flow_error err;
    w->more_pods = 99;
    assert_non_null(kube_list(w->at, w->client, kube_fresh(PODS), &err));
    assert_true(kube_touch(w->at, w->client, KUBE_OBJECT(*state, refs[0], NOTHING), &err));
    assert_true(kube_prefetch(w->at, w->client, refs, 2, &err));
    assert_int_equal(w->lists_by_name, 2);
}

static void no_other_object_passes_for_the_one_that_a_list_was_asked_for(void **state)
{
    world *w = with_stale_list(*state, true);
    kube_ref web = KUBE_REF(KUBE_POD, "home", "web");
    flow_error err;
    w->more_pods = 1;
    w->ignores_selectors = true;
    const text_index *found =
        kube_get_each(w->at, w->client, kube_as_array(*state, KUBE_OBJECT(*state, web, NOTHING)), &err);
    assert_true(found && !index_get(found, kube_identity(*state, web)));
}

static void many_objects_at_home_are_read_without_the_right_to_get(void **state)
{
    world *w = with_stale_list(*state, false);
    kube_ref web = KUBE_REF(KUBE_POD, "home", "web");
    flow_error err;
    const text_index *found =
        kube_get_each(w->at, w->client, kube_as_array(*state, KUBE_OBJECT(*state, web, NOTHING)), &err);
    assert_true(found && index_get(found, kube_identity(*state, web)));
    assert_int_equal(w->gets, 0);
}

static kube_client *dry_over_snapshot(flow_arena *arena, const world *w, flow_cancel *cancel, kube_view **view)
{
    *view = kube_view_new(kube_snapshot_new(arena, w->client->cluster, "common", cancel, FLOW_MINUTE), "home");
    return kube_client_new(
        arena, w->client->cluster, (kube_client_options){.dry = true, .checks_waits = true, .view = *view});
}

static void a_dry_client_collects_its_writes_over_a_snapshot(void **state)
{
    world *w = with_stale_list(*state, false);
    kube_view *view;
    kube_client *client = dry_over_snapshot(*state, w, NULL, &view);
    flow_error err;
    w->whole_lists = 0;
    assert_true(kube_wait(w->at, client, PODS, KUBE_UNTIL(kube_exists), &err));
    assert_true(kube_remove(w->at, client, PODS, &err));
    assert_int_equal(json_count(kube_list(w->at, client, kube_fresh(PODS), &err)), 0);
    assert_int_equal(json_count(kube_dry_changes(*state, client)), 1);
    assert_int_equal(w->whole_lists, 1);
    assert_int_equal(w->deletions, 0);
    assert_false(kube_view_has_refused(view));

    assert_false(kube_wait(w->at, client, PODS, KUBE_UNTIL(kube_exists), &err));
    assert_true(kube_view_has_refused(view));
}

static void a_read_that_the_snapshot_cannot_answer_fails(void **state)
{
    world *w = with_stale_list(*state, false);
    flow_error err;
    flow_cancel *cancel = flow_cancel_new(*state, NULL);
    flow_cancel_fire(cancel, "its lists fail");
    kube_view *view;
    assert_null(kube_list(w->at, dry_over_snapshot(*state, w, cancel, &view), PODS, &err));
    assert_true(kube_view_has_refused(view));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(after_a_write_to_another_kind_a_wait_asks_the_cluster),
        ARENA_TEST(after_a_command_any_read_does),
        ARENA_TEST(no_read_is_older_than_a_fresh_one_before_it),
        ARENA_TEST(nothing_is_deleted_on_the_word_of_the_cache),
        ARENA_TEST(writes_and_reads_in_turns_do_not_fetch_a_long_list_each_time),
        ARENA_TEST(a_shared_clusters_list_is_given_up_once_it_proves_large),
        ARENA_TEST(parts_of_a_long_list_are_read_ahead),
        ARENA_TEST(no_other_object_passes_for_the_one_that_a_list_was_asked_for),
        ARENA_TEST(many_objects_at_home_are_read_without_the_right_to_get),
        ARENA_TEST(a_dry_client_collects_its_writes_over_a_snapshot),
        ARENA_TEST(a_read_that_the_snapshot_cannot_answer_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
