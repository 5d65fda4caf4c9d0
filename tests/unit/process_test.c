#include "flow/run.h"
#include "tasks/base/process.h"
#include "tests/unit/flow_check.h"

#include <fcntl.h>
#include <signal.h>

static flow_buffer output;

static bool run_script(const char *script, const char *const *env)
{
    output = (flow_buffer){.arena = arena};
    const process_spec spec = {(const char *[]){"sh", "-c", script, NULL}, env, &output};
    return process_run(flow_attempt_new(arena, NULL, FLOW_MINUTE, NULL), &spec, &error);
}

TEST(output_is_collected_apart_from_messages_and_input_is_empty)
{
    assert_true(run_script("echo noise >&2; cat; head -c 300000 /dev/zero; printf end", NULL));
    assert_int_equal(output.size, 300003);
    assert_string_equal(output.text + 300000, "end");
}

TEST(added_variables_replace_inherited_ones)
{
    setenv("KEPT", "kept", 1);
    setenv("REPLACED", "old", 1);
    assert_true(run_script("echo \"$KEPT $REPLACED\"", (const char *[]){"REPLACED=$(new)", NULL}));
    assert_string_equal(output.text, "kept $(new)\n");
}

TEST(a_failure_is_transient_and_carries_the_last_messages)
{
    assert_false(run_script("echo secret; seq 9 >&2; printf 'last\\r\\n' >&2; exit 3", NULL));
    assert_int_equal(error.kind, FLOW_TRANSIENT);
    assert_string_equal(error.message, "exit status 3\n6\n7\n8\n9\nlast");
    assert_false(run_script("kill -KILL $$", NULL));
    assert_string_equal(error.message, "ended by signal 9 (Killed)");
}

TEST(a_missing_program_is_permanent)
{
    const process_spec spec = {.argv = (const char *[]){"no-such-program", NULL}};
    assert_false(process_run(flow_attempt_new(arena, NULL, FLOW_MINUTE, NULL), &spec, &error));
    assert_int_equal(error.kind, FLOW_PERMANENT);
    assert_string_equal(error.message, "start no-such-program: No such file or directory");
}

TEST(endless_output_is_cut_off)
{
    assert_false(run_script("yes", NULL));
    assert_string_equal(error.message, "more output than the limit of 4 MiB");
}

TEST(no_descriptor_and_no_signal_setting_is_inherited)
{
    int open_file = fcntl(STDERR_FILENO, F_DUPFD, 7);
    assert_true(run_script("ls /proc/$$/fd; true", NULL));
    assert_string_equal(output.text, "0\n1\n2\n");
    close(open_file);

    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGTERM, SIG_IGN);
    bool survived = run_script("kill -TERM $$", NULL);
    signal(SIGTERM, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &blocked, NULL);
    assert_false(survived);
    assert_contains(error.message, "signal 15");
}

TEST(the_childs_end_is_enough_though_another_holds_its_output)
{
    assert_true(run_script("sleep 600 & echo $!", NULL));
    assert_int_equal(kill((pid_t)strtol(output.text, NULL, 10), SIGKILL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(output_is_collected_apart_from_messages_and_input_is_empty),
        CASE(added_variables_replace_inherited_ones),
        CASE(a_failure_is_transient_and_carries_the_last_messages),
        CASE(a_missing_program_is_permanent),
        CASE(endless_output_is_cut_off),
        CASE(no_descriptor_and_no_signal_setting_is_inherited),
        CASE(the_childs_end_is_enough_though_another_holds_its_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
