/* Random graphs with random failures, timeouts and kills, each run until it succeeds and checked against a model.
 * FLOWRUN_TEST_CAMPAIGNS asks for many more of them, and FLOWRUN_TEST_SEED sets the first one's seed. */
#include "tests/unit/flow_stage.h"

typedef uint64_t task_set;
#define ONLY(task) (UINT64_C(1) << (task))

static uint64_t random_state;

static struct {
    task_set after[STAGE_TASKS], ancestors[STAGE_TASKS];
    task_set done; /* what a resume must skip */
    /* Of the present run: */
    task_set finished, failing, failed;
    unsigned events_until_kill;
    const char *violation;
} model;

static unsigned below(unsigned limit)
{
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)(random_state >> 33) % limit;
}

static const char *random_graph(void)
{
    flow_buffer text = {.arena = arena};
    flow_appendf(&text, "defaults\n timeout = 2s\n backoff = 1s\n");
    for (unsigned task = 0, count = 1 + below(STAGE_TASKS); task < count; task++) {
        flow_appendf(&text, "task t%u: %s\n retries = %u\n", task, below(5) ? "Step" : "Check", below(3));
        for (unsigned edges = task ? below(4) : 0; edges > 0; edges--) {
            unsigned earlier = below(task);
            flow_appendf(&text, " after = t%u\n", earlier);
            model.after[task] |= ONLY(earlier);
            model.ancestors[task] |= ONLY(earlier) | model.ancestors[earlier];
        }
        if (model.after[task] && below(5) == 0)
            flow_appendf(&text, " on = %s\n", below(2) ? "failure" : "finish");
        if (below(8) == 0)
            flow_appendf(&text, " when = no\n");
    }
    return text.text;
}

static const char *random_scripts(void)
{
    static const char *const scripts[] = {"c", "c", "s", "p", "t", "to", "ho", "tc"};
    flow_buffer text = {.arena = arena};
    for (size_t task = 0; task < flow_graph_size(stage.graph); task++)
        flow_appendf(&text, "t%zu=%s ", task, below(4) ? "o" : scripts[below(8)]);
    return text.text;
}

static void require(bool holds, const flow_event *event, const char *property)
{
    if (!holds && !model.violation)
        model.violation = flow_format(arena, "%s, %s: %s", event->task, flow_state_name(event->state), property);
}

static task_set recorded(void)
{
    flow_record record;
    flow_error err;
    if (!flow_record_read(arena, stage.options.store, &record, &err))
        return UINT64_MAX;
    task_set done = 0;
    for (size_t i = 0; i < record.done_count; i++)
        done |= ONLY(part_of(record.done[i]) - stage.parts);
    return done;
}

static flow_state expected_start(size_t index)
{
    flow_task_info task = flow_graph_task(stage.graph, index);
    bool after_failure = model.after[index] & model.failing;
    if (task.when || (strcmp(task.on, "failure") == 0 && !after_failure))
        return FLOW_STATE_SKIPPED;
    if (strcmp(task.on, "success") == 0 && after_failure)
        return FLOW_STATE_BLOCKED;
    return model.done & ONLY(index) && !(model.ancestors[index] & model.failed) ? FLOW_STATE_RESUMED
                                                                                : FLOW_STATE_RUNNING;
}

static void forget_from(size_t top)
{
    for (size_t task = top; task < STAGE_TASKS; task++)
        if (task == top || model.ancestors[task] & ONLY(top))
            model.done &= ~ONLY(task);
}

static void follow_task(const flow_event *event)
{
    size_t task = event->index;
    flow_state state = event->state;
    bool tainted = model.ancestors[task] & model.failed;
    require(!(model.finished & ONLY(task)), event, "a task ends once");
    require(!(model.after[task] & ~model.finished), event, "order is respected");
    if (stage.parts[task].attempts == 0)
        require(state == expected_start(task), event, "it runs if and only if it must");

    if (state == FLOW_STATE_RUNNING && tainted)
        forget_from(task);
    if (state == FLOW_STATE_SUCCEEDED && !tainted && !flow_graph_task(stage.graph, task).rerun)
        model.done |= ONLY(task);
    if (state != FLOW_STATE_RUNNING && state != FLOW_STATE_RETRYING)
        model.finished |= ONLY(task);
    if (state == FLOW_STATE_FAILED)
        model.failed |= ONLY(task);
    if (state == FLOW_STATE_FAILED || state == FLOW_STATE_BLOCKED ||
        (state == FLOW_STATE_SKIPPED && model.after[task] & model.failing))
        model.failing |= ONLY(task);
}

static void follow(const flow_event *event)
{
    if (stage.killed || !event->task)
        return;
    if (event->kind == FLOW_EVENT_CHANGED)
        forget_from(event->index);
    else
        follow_task(event);
    require(recorded() == model.done, event, "the record holds what is done, and nothing else");
    if (model.events_until_kill-- == 0)
        kill_run(&stage.store.written);
}

/* Returns whether the graph is finished. */
static bool run_once(unsigned long seed, bool troubled)
{
    size_t size = flow_graph_size(stage.graph);
    model.finished = model.failing = model.failed = 0;
    model.events_until_kill = troubled ? below(4 * (unsigned)size) : UINT32_MAX;
    stage.options.parallel = 1 + below(6);
    bool ok = perform(troubled ? random_scripts() : "");
    if (model.violation)
        fail_msg("seed %lu: %s", seed, model.violation);
    assert_in_range(stage.most_running, 0, stage.options.parallel);
    if (!stage.killed) {
        assert_int_equal(model.finished, ONLY(size) - 1);
        assert_int_equal(ok, model.failed == 0);
    }
    return ok && !stage.killed;
}

TEST(random_graphs_keep_every_promise)
{
    const char *seed_text = getenv("FLOWRUN_TEST_SEED");
    unsigned long first = seed_text ? strtoul(seed_text, NULL, 10) : 1;
    unsigned long count = getenv("FLOWRUN_TEST_CAMPAIGNS") ? 10000 : 200;
    unsigned long runs = 0, kills = 0;
    for (unsigned long seed = first; seed < first + count; seed++) {
        close_arena(NULL);
        open_arena(NULL);
        random_state = seed;
        memset(&model, 0, sizeof model);
        set_stage(random_graph());
        stage.watch = follow;
        bool finished = false;
        for (int round = 0; round < 5 && !finished; round++, runs++) {
            finished = run_once(seed, round < 4);
            kills += stage.killed;
        }
        assert_true(finished);
    }
    print_message("%lu graphs, %lu runs, %lu kills\n", count, runs, kills);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(random_graphs_keep_every_promise),
    };
    return cmocka_run_group_tests(tests, start_clock, stop_clock);
}
