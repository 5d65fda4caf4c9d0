#include "tests/unit/flow_stage.h"

static const char *const chain = "task a: Step\ntask b: Step\n after = a\ntask c: Step\n after = b\n";
static const char *const checked = "task deploy: Step\ntask check: Check\n after = deploy\n"
                                   "task between: Step\n after = check\n when = no\ntask use: Step\n after = between\n"
                                   "task beside: Step\n after = deploy\ntask last: Step\n after = use, beside\n";

static void fail_at_the_end(void)
{
    set_stage(chain);
    assert_false(perform("c=p"));
}

static void assert_afresh(const char *reason)
{
    assert_true(perform(""));
    assert_int_equal(part_of("a")->state, FLOW_STATE_SUCCEEDED);
    assert_string_equal(stage.notes.text, flow_format(arena, "starting afresh: %s\n", reason));
}

TEST(a_finished_task_runs_once_across_repeated_resumes)
{
    set_stage(chain);
    assert_false(perform("b=p"));
    assert_false(perform("b=x"));
    assert_string_equal(states(), "resumed cancelled cancelled");
    assert_false(perform("c=p"));
    assert_string_equal(states(), "resumed succeeded failed");
    assert_true(perform(""));
    assert_string_equal(states(), "resumed resumed succeeded");
    assert_string_equal(stage.notes.text, "resuming the run that began 0ms ago: 2 of 3 tasks are done\n");
}

TEST(a_finished_run_is_never_resumed)
{
    set_stage(chain);
    assert_true(perform(""));
    assert_int_equal(stored_record().done_count, 0);
    assert_true(perform(""));
    assert_string_equal(states(), "succeeded succeeded succeeded");
    assert_string_equal(stage.notes.text, "");
}

TEST(a_changed_input_starts_afresh_and_is_named_but_not_stored)
{
    const flow_input first[] = {{"the seed", "one"}, {"the manifest", "password"}, {0}};
    const flow_input edited[] = {{"the seed", "one"}, {"the manifest", "other"}, {0}}, fewer[] = {first[0], {0}};
    const flow_input *const later[] = {edited, fewer};
    for (size_t i = 0; i < 2; i++) {
        set_stage(chain);
        stage.options.inputs = first;
        assert_false(perform("c=p"));
        assert_null(memmem(stage.store.written.bytes, stage.store.written.size, "password", 8));
        stage.options.inputs = later[i];
        assert_afresh("the manifest changed");
    }
}

TEST(each_other_reason_to_start_afresh_is_given)
{
    fail_at_the_end();
    stage.graph = parse_graph("test.graph", flow_format(arena, "%s retries = 1\n", chain));
    assert_afresh("the graph changed");
    fail_at_the_end();
    stage.graph = parse_graph("other.graph", "task a: Step\n");
    assert_afresh("the unfinished run was of test.graph");
    fail_at_the_end();
    stage.options.facts = 2;
    assert_afresh("the facts changed");
    fail_at_the_end();
    stage.options.fresh = "it was asked for";
    assert_afresh("it was asked for");
    fail_at_the_end();
    stage.store.written.bytes[strlen("flowrun record ")] = '2';
    assert_afresh("the record is in format 2, of a newer flowrun");
}

TEST(the_path_and_the_line_ends_of_a_graph_do_not_matter)
{
    fail_at_the_end();
    stage.graph =
        parse_graph("/job/renamed", "task a: Step\r\ntask b: Step\r\n after = a\r\ntask c: Step\r\n after = b\r\n");
    assert_true(perform(""));
    assert_string_equal(states(), "resumed resumed succeeded");
}

TEST(resuming_does_not_extend_the_time_to_resume_within)
{
    fail_at_the_end();
    stage.options.resume_within = FLOW_HOUR;
    fake_now += 40 * FLOW_MINUTE;
    assert_false(perform("c=p"));
    assert_contains(stage.notes.text, "resuming the run that began 40m ago");
    fake_now += 40 * FLOW_MINUTE;
    assert_afresh("the unfinished run began more than 1h ago");
}

TEST(a_resumed_run_gets_fresh_time_and_retries)
{
    set_stage("task a: Step\ntask b: Step\n after = a\n retries = 1\n backoff = 1s\n deadline = 9s\n");
    stage.options.timeout = 5 * FLOW_SECOND;
    assert_false(perform("b=th"));
    fake_now += FLOW_HOUR;
    assert_true(perform("b=ts"));
    assert_string_equal(states(), "resumed succeeded");
}

TEST(a_different_run_voids_the_record_before_its_first_task)
{
    fail_at_the_end();
    const flow_graph *first = stage.graph;
    stage.graph = parse_graph("other.graph", "task a: Step\n");
    assert_false(perform("a=k"));
    stage.graph = first;
    assert_afresh("the unfinished run was of other.graph");
}

TEST(a_rerun_task_that_changes_nothing_leaves_its_descendants_done)
{
    set_stage(checked);
    assert_false(perform("last=p"));
    assert_false(perform("check=p"));
    assert_string_equal(states(), "resumed failed skipped blocked resumed blocked");
    assert_true(perform(""));
    assert_string_equal(states(), "resumed succeeded skipped resumed resumed succeeded");
}

TEST(a_rerun_task_that_changes_something_voids_its_descendants)
{
    set_stage(checked);
    assert_false(perform("last=p"));
    assert_true(perform("check=c"));
    assert_string_equal(states(), "resumed succeeded skipped succeeded resumed succeeded");
}

static void kill_at_change(const flow_event *event)
{
    if (event->kind == FLOW_EVENT_CHANGED)
        kill_run(&stage.store.durable);
}

TEST(the_voiding_outlives_a_second_kill_that_loses_all_unsynced_writes)
{
    set_stage(checked);
    assert_false(perform("last=p"));
    stage.watch = kill_at_change;
    assert_false(perform("check=c"));
    assert_true(perform(""));
    assert_string_equal(states(), "resumed succeeded skipped succeeded resumed succeeded");
}

TEST(changes_in_a_first_run_cost_no_extra_write)
{
    set_stage(checked);
    assert_true(perform("deploy=c check=c use=c"));
    assert_int_equal(stage.store.replaces, 1);
}

TEST(what_ran_because_of_a_failure_runs_again)
{
    set_stage("task a: Step\ntask alert: Step\n after = a\n on = failure\ntask tidy: Step\n after = a\n on = finish\n"
              "task last: Step\n after = tidy\n");
    assert_false(perform("a=p"));
    assert_false(perform("a=p"));
    assert_string_equal(states(), "failed succeeded succeeded succeeded");
    assert_true(perform(""));
    assert_string_equal(states(), "succeeded skipped succeeded succeeded");
}

TEST(a_done_handler_runs_again_when_a_rerun_task_fails)
{
    set_stage("task a: Check\ntask tidy: Step\n after = a\n on = finish\ntask other: Step\n");
    assert_false(perform("other=p"));
    assert_false(perform("a=p"));
    assert_string_equal(states(), "failed succeeded succeeded");
    assert_true(perform(""));
    assert_string_equal(states(), "succeeded succeeded resumed");
}

TEST(only_never_counts_as_a_full_run)
{
    const char *only[] = {"b", NULL};
    set_stage(chain);
    stage.options.only = only;
    assert_true(perform(""));
    assert_string_equal(stored_record().state, "partial");
    assert_int_equal(stored_record().last_success, 0);
    assert_false(perform("b=p"));
    assert_string_equal(states(), "succeeded failed skipped");
    stage.options.only = NULL;
    assert_afresh("the selection of tasks changed");
}

TEST(the_record_tells_what_happened_with_first_lines_only)
{
    set_stage(chain);
    assert_null(stored_record().graph);
    assert_true(perform("a=s"));
    flow_time success = flow_wall_clock();
    assert_false(perform("a=s b=p"));

    flow_record record = stored_record();
    assert_string_equal(record.graph, "test.graph");
    assert_string_equal(record.state, "failed");
    assert_int_equal(record.last_success, success);
    assert_int_equal(record.ended - record.started, FLOW_SECOND);
    assert_int_equal(record.done_count, 1);
    assert_string_equal(record.done[0], "a");
    assert_int_equal(record.failure_count, 1);
    assert_string_equal(record.failures[0].task, "b");
    assert_string_equal(record.failures[0].cause, "it broke");
    assert_null(memmem(stage.store.written.bytes, stage.store.written.size, "detail", 6));

    assert_false(perform("b=k"));
    assert_string_equal(stored_record().state, "unfinished");
    assert_int_equal(stored_record().failure_count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_finished_task_runs_once_across_repeated_resumes),
        CASE(a_finished_run_is_never_resumed),
        CASE(a_changed_input_starts_afresh_and_is_named_but_not_stored),
        CASE(each_other_reason_to_start_afresh_is_given),
        CASE(the_path_and_the_line_ends_of_a_graph_do_not_matter),
        CASE(resuming_does_not_extend_the_time_to_resume_within),
        CASE(a_resumed_run_gets_fresh_time_and_retries),
        CASE(a_different_run_voids_the_record_before_its_first_task),
        CASE(a_rerun_task_that_changes_nothing_leaves_its_descendants_done),
        CASE(a_rerun_task_that_changes_something_voids_its_descendants),
        CASE(the_voiding_outlives_a_second_kill_that_loses_all_unsynced_writes),
        CASE(changes_in_a_first_run_cost_no_extra_write),
        CASE(what_ran_because_of_a_failure_runs_again),
        CASE(a_done_handler_runs_again_when_a_rerun_task_fails),
        CASE(only_never_counts_as_a_full_run),
        CASE(the_record_tells_what_happened_with_first_lines_only),
    };
    return cmocka_run_group_tests(tests, start_clock, stop_clock);
}
