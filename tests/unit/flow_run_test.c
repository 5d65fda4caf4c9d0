#include "tests/unit/flow_stage.h"

#define MS FLOW_MILLISECOND
#define S FLOW_SECOND

static const char *const pair = "task a: Step\ntask b: Step\n after = a\n";

static const char *independent_tasks(int count)
{
    flow_buffer text = {.arena = arena};
    for (int i = 0; i < count; i++)
        flow_appendf(&text, "task %c: Step\n", 'a' + i);
    return text.text;
}

TEST(branches_overlap_and_a_join_waits_for_all)
{
    set_stage(
        "task join: Step\n after = b\ntask a: Step\n before = b, c\ntask b: Step\ntask c: Step\n before = join\n");
    assert_true(perform("a=s b=s c=s"));
    assert_int_equal(part_of("b")->starts[0], 1 * S);
    assert_int_equal(part_of("c")->starts[0], 1 * S);
    assert_int_equal(part_of("join")->starts[0], 2 * S);
}

TEST(the_pool_grows_to_the_limit_and_no_further)
{
    set_stage(independent_tasks(7));
    stage.options.parallel = 3;
    assert_true(perform("a=s b=s c=s d=s e=s f=s g=s"));
    assert_int_equal(stage.most_running, 3);
    assert_int_equal(flow_now() - stage.began, 3 * S);
}

TEST(a_permanent_failure_blocks_its_descendants_only)
{
    set_stage("defaults\n retries = 3\ntask a: Step\ntask b: Step\n after = a\ntask c: Step\n after = b, d\n"
              "task d: Step\ntask e: Step\n after = d\n");
    assert_false(perform("a=p d=s"));
    assert_string_equal(states(), "failed blocked blocked succeeded succeeded");
    assert_int_equal(part_of("a")->attempts, 1);
    assert_int_equal(error.kind, FLOW_PERMANENT);
    assert_string_equal(error.message, "task a: it broke\nin detail");
}

TEST(a_transient_failure_is_retried_until_the_retries_run_out)
{
    set_stage("task a: Step\ntask b: Step\n retries = 1\ndefaults\n retries = 2\n backoff = 5s\n");
    assert_false(perform("a=tto b=t"));
    assert_string_equal(states(), "succeeded failed");
    assert_int_equal(part_of("a")->starts[2], 10 * S);
    assert_int_equal(part_of("b")->attempts, 2);
    assert_int_equal(part_of("b")->end, 5 * S);
}

TEST(pauses_double_with_jitter_and_stay_within_their_range)
{
    set_stage("defaults\n retries = 7\n backoff = 1s..12s\ntask a: Step\ntask b: Step\n");
    assert_false(perform("a=t b=t"));
    const flow_time least[] = {1 * S, 2 * S, 4 * S, 8 * S, 8 * S, 8 * S, 8 * S}, *starts = part_of("a")->starts;
    for (size_t i = 0; i < 7; i++)
        assert_in_range(starts[i + 1] - starts[i], least[i], least[i] * 3 / 2);
    assert_memory_not_equal(starts, part_of("b")->starts, sizeof part_of("b")->starts);
}

TEST(a_pause_holds_no_thread)
{
    set_stage("defaults\n retries = 1\ntask a: Step\n backoff = 30s\ntask b: Step\n backoff = 10s\n"
              "task c: Step\n backoff = 20s\ntask d: Step\n");
    stage.options.parallel = 1;
    assert_true(perform("a=to b=to c=to"));
    assert_int_equal(part_of("d")->end, 0);
    assert_int_equal(part_of("b")->end, 10 * S);
    assert_int_equal(part_of("c")->end, 20 * S);
    assert_int_equal(part_of("a")->end, 30 * S);
}

TEST(a_hanging_attempt_is_cut_off_and_retried)
{
    set_stage("defaults\n timeout = 30s\n backoff = 1s\ntask a: Step\n retries = 1\ntask b: Step\n");
    assert_false(perform("a=ho b=h"));
    assert_int_equal(part_of("a")->starts[1], 31 * S);
    assert_string_equal(states(), "succeeded failed");
    assert_string_equal(error.message, "task b: timed out after 30s");
}

TEST(a_task_can_lift_a_default_limit)
{
    set_stage("defaults\n timeout = 1ms\n deadline = 1ms\ntask a: Step\n timeout = none\n deadline = none\n");
    assert_true(perform("a=s"));
}

TEST(the_deadline_caps_attempts_and_pauses_together)
{
    set_stage("defaults\n timeout = 10s\n retries = 99\n deadline = 25s\ntask a: Step\n backoff = 1s\n"
              "task b: Step\n backoff = 1h\n");
    assert_false(perform("a=h b=t"));
    assert_int_equal(part_of("a")->attempts, 3);
    assert_int_equal(part_of("a")->end, 25 * S);
    assert_string_equal(part_of("a")->message, "the task's deadline passed after 25s");
    assert_int_equal(part_of("b")->end, 0);
    assert_contains(part_of("b")->message, "no time for another attempt: it broke");
}

TEST(a_deadline_can_pass_while_no_worker_is_free)
{
    set_stage("task a: Step\n retries = 1\n backoff = 1ms\n deadline = 500ms\ntask b: Step\n");
    stage.options.parallel = 1;
    assert_false(perform("a=to b=s"));
    assert_int_equal(part_of("a")->attempts, 1);
    assert_string_equal(error.message, "task a: the task's deadline passed after 500ms");
}

TEST(the_runs_timeout_interrupts_attempts_and_pauses)
{
    set_stage(
        "defaults\n retries = 5\n backoff = 1h\ntask a: Step\ntask b: Step\ntask c: Step\n after = a\n on = finish\n");
    stage.options.timeout = 5 * S;
    assert_false(perform("a=h b=t"));
    assert_int_equal(flow_now() - stage.began, 5 * S);
    assert_string_equal(states(), "failed failed cancelled");
    assert_string_equal(error.message, "task a: the run timed out after 5s");
    assert_contains(part_of("b")->message, "the run timed out after 5s: it broke");
    assert_string_equal(stored_record().state, "failed");
}

TEST(cancelling_ends_attempts_and_pauses_at_once_and_starts_nothing)
{
    set_stage("defaults\n retries = 1\n backoff = 1h\ntask hangs: Step\ntask pauses: Step\ntask first: Step\n"
              "task cancels: Step\n after = first\ntask handler: Step\n after = hangs\n on = finish\n");
    assert_false(perform("hangs=h pauses=t first=s cancels=x"));
    assert_int_equal(flow_now() - stage.began, 1 * S);
    assert_string_equal(states(), "cancelled cancelled succeeded cancelled cancelled");
    assert_int_equal(part_of("handler")->attempts, 0);
    assert_int_equal(error.kind, FLOW_CANCELLED);
    assert_string_equal(error.message, "interrupted");
    assert_string_equal(stored_record().state, "cancelled");
}

TEST(a_token_reaches_those_below_it_and_keeps_its_first_reason)
{
    flow_cancel *top = flow_cancel_new(arena, NULL), *left = flow_cancel_new(arena, top);
    flow_cancel *right = flow_cancel_new(arena, top), *leaf = flow_cancel_new(arena, right);
    flow_cancel_fire(left, "left");
    assert_null(flow_cancel_reason(top));
    assert_null(flow_cancel_reason(leaf));
    flow_cancel_fire(top, "top");
    assert_string_equal(flow_cancel_reason(left), "left");
    assert_string_equal(flow_cancel_reason(leaf), "top");
    assert_false(flow_sleep(flow_attempt_new(arena, flow_cancel_new(arena, leaf), FLOW_NEVER, NULL), S, &error));
    assert_int_equal(error.kind, FLOW_CANCELLED);
}

TEST(a_skipped_task_passes_on_its_ordering_and_a_failure)
{
    set_stage("task a: Step\ntask b: Step\n after = a\n when = no\ntask c: Step\n after = b\n when = yes\n");
    assert_true(perform("a=s"));
    assert_string_equal(states(), "succeeded skipped succeeded");
    assert_int_equal(part_of("c")->starts[0], 1 * S);
    assert_false(perform("a=p"));
    assert_string_equal(states(), "failed skipped blocked");
}

TEST(conditions_bind_not_then_and_then_or)
{
    const char *const holding[] = {"yes", "not no", "not not yes", "yes or no and no", "no and no or yes",
        "not yes or yes", "not(no and yes)", "((yes)) and (no or yes)", "not (not yes or no) and yes"};
    for (size_t i = 0; i < sizeof holding / sizeof *holding; i++) {
        set_stage(
            flow_format(arena, "task a: Step\n when = %s\ntask b: Step\n when = not (%s)\n", holding[i], holding[i]));
        assert_true(perform(""));
        assert_string_equal(states(), "succeeded skipped");
    }
}

TEST(handlers_run_by_the_outcome_and_the_run_still_fails)
{
    set_stage("task a: Step\ntask b: Step\n after = a\ntask alert: Step\n after = b\n on = failure\n"
              "task tidy: Step\n after = b\n on = finish\ntask last: Step\n after = tidy\n");
    assert_true(perform(""));
    assert_string_equal(states(), "succeeded succeeded skipped succeeded succeeded");
    assert_false(perform("a=p"));
    assert_string_equal(states(), "failed blocked succeeded succeeded succeeded");
}

TEST(only_runs_a_task_with_its_ancestors)
{
    set_stage("task a: Step\ntask b: Step\n after = a\ntask c: Step\n after = b\ntask other: Step\n");
    stage.options.only = (const char *[]){"b", NULL};
    assert_true(perform(""));
    assert_string_equal(states(), "succeeded succeeded skipped skipped");
    stage.options.only = (const char *[]){"otter", NULL};
    assert_false(perform(""));
    assert_int_equal(error.kind, FLOW_INVALID);
    assert_string_equal(error.message, "unknown task \"otter\"; did you mean \"other\"?");
}

TEST(tags_select_functions_and_a_store_is_optional)
{
    set_stage("task a: Step\ntask b: Tagged\n after = a\n");
    stage.options.skip_unless = 1;
    stage.options.store = NULL;
    assert_true(perform(""));
    assert_string_equal(states(), "skipped succeeded");
}

TEST(syncs_come_in_groups_and_only_after_a_write)
{
    set_stage("task a: Step\ntask b: Step\ntask c: Step\n after = a, b\n");
    stage.store.store.sync_pause = 0;
    assert_true(perform(""));
    assert_int_equal(stage.store.syncs, 1);
    stage.options.timeout = 900 * MS;
    assert_false(perform("c=h"));
    assert_int_equal(stage.store.syncs, 3);
    assert_int_equal(stage.store.sync_times[1], 250 * MS);
    assert_int_equal(stage.store.sync_times[2], 900 * MS);
}

TEST(a_slow_sync_delays_no_task_and_no_retry)
{
    set_stage("task a: Step\ntask b: Step\n after = a\n retries = 1\n backoff = 1s\ntask c: Step\n after = b\n");
    stage.store.store.sync_pause = 0;
    stage.store.sync_duration = 20 * S;
    assert_true(perform("b=ts"));
    assert_int_equal(part_of("c")->end, 2 * S);
    assert_int_equal(stage.store.durable.size, stage.store.written.size);
}

TEST(a_failed_sync_is_tried_again_and_only_the_last_fails_the_run)
{
    set_stage(pair);
    stage.store.store.sync_pause = 0;
    stage.store.failing_syncs = 2;
    assert_true(perform("b=s"));
    assert_int_equal(stage.store.sync_times[2], 750 * MS);
    stage.store.failing_syncs = 1;
    assert_false(perform(""));
    assert_string_equal(error.message, "save the run's progress: the store is away");
    stage.store.failing_syncs = 1;
    assert_false(perform("b=x"));
    assert_int_equal(error.kind, FLOW_CANCELLED);
    assert_contains(stage.notes.text, "the store is away");
}

static void fill_store(const flow_event *event)
{
    stage.store.full |= event->state == FLOW_STATE_RUNNING;
}

TEST(no_dependant_starts_unless_the_success_was_written)
{
    set_stage(pair);
    stage.watch = fill_store;
    assert_false(perform(""));
    assert_string_equal(states(), "succeeded cancelled");
    assert_int_equal(error.kind, FLOW_PERMANENT);
    assert_string_equal(error.message, "save the run's progress: the store is full");
    assert_false(perform(""));
    assert_int_equal(part_of("a")->attempts, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(branches_overlap_and_a_join_waits_for_all),
        CASE(the_pool_grows_to_the_limit_and_no_further),
        CASE(a_permanent_failure_blocks_its_descendants_only),
        CASE(a_transient_failure_is_retried_until_the_retries_run_out),
        CASE(pauses_double_with_jitter_and_stay_within_their_range),
        CASE(a_pause_holds_no_thread),
        CASE(a_hanging_attempt_is_cut_off_and_retried),
        CASE(a_task_can_lift_a_default_limit),
        CASE(the_deadline_caps_attempts_and_pauses_together),
        CASE(a_deadline_can_pass_while_no_worker_is_free),
        CASE(the_runs_timeout_interrupts_attempts_and_pauses),
        CASE(cancelling_ends_attempts_and_pauses_at_once_and_starts_nothing),
        CASE(a_token_reaches_those_below_it_and_keeps_its_first_reason),
        CASE(a_skipped_task_passes_on_its_ordering_and_a_failure),
        CASE(conditions_bind_not_then_and_then_or),
        CASE(handlers_run_by_the_outcome_and_the_run_still_fails),
        CASE(only_runs_a_task_with_its_ancestors),
        CASE(tags_select_functions_and_a_store_is_optional),
        CASE(syncs_come_in_groups_and_only_after_a_write),
        CASE(a_slow_sync_delays_no_task_and_no_retry),
        CASE(a_failed_sync_is_tried_again_and_only_the_last_fails_the_run),
        CASE(no_dependant_starts_unless_the_success_was_written),
    };
    return cmocka_run_group_tests(tests, start_clock, stop_clock);
}
