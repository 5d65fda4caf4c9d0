#include "cli/flowrun.h"

#include "cli/arguments/context.h"
#include "cli/arguments/signals.h"
#include "cli/output/print.h"
#include "tasks/general/general.h"
#include "tasks/general/target.h"
#include "tasks/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <unistd.h>

/* Otherwise the first file that is opened would take a closed stream's place, and receive its output. */
static void occupy_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

/* By default each thread gets a heap of its own, which grows by a system call for every few pages. */
static void tune_allocator(void)
{
#ifdef __GLIBC__
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TOP_PAD, 1 << 20);
    mallopt(M_MMAP_THRESHOLD, 2 << 20); /* a list's pages come and go, and would each be mapped anew */
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
#endif
}

static bool run_command(cli_context *cli, int argc, const flow_function *functions, flow_error *err)
{
    if (!cli_options_parse(cli->arena, argc, cli->argv, &cli->options, err))
        return false;
    cli->catalog = tasks_catalog(cli->arena, functions, err);
    return cli->catalog && cli->options.command->run(cli, err);
}

/* The log is written in place, as the kubelet mounts this very file. */
static void write_termination_log(const cli_context *cli, const char *message)
{
    const char *path = cli_text(cli, FLAG_TERMINATION_LOG);
    if (!path)
        return;
    FILE *file = fopen(path, "we");
    if (file)
        cli_print(file, STYLE_PLAIN, "%s\n", message);
    if (!file || fclose(file) != 0)
        cli_warn("cannot write %s: %s", path, strerror(errno));
}

static void report_error(cli_context *cli, const flow_error *err)
{
    cli_exit_with(cli, cli_exit_code_of(err->kind));
    write_termination_log(cli, err->message);
    cli_print(stderr, STYLE_RED, "error:");
    cli_print(stderr, STYLE_PLAIN, " %s\n", err->message);
}

/* A reader that has seen enough is no error worth a message. */
static void finish_output(cli_context *cli)
{
    int failure = cli_flush_output();
    if (failure == EPIPE) {
        cli_exit_with(cli, EXIT_SIGNALLED + SIGPIPE);
    } else if (failure) {
        flow_error err;
        flow_fail(&err, FLOW_PERMANENT, "cannot write to standard output: %s", strerror(failure));
        report_error(cli, &err);
    }
}

int flowrun_main(int argc, char **argv, const flow_function *functions)
{
    tune_allocator();
    occupy_closed_streams();
    cli_signals_install();
    cli_context cli = {.arena = flow_arena_new(), .argv = argv};
    cli.cancel = flow_cancel_new(cli.arena, NULL);

    flow_error err;
    bool done = run_command(&cli, argc, functions, &err);
    finish_output(&cli);
    if (!done)
        report_error(&cli, &err);
    if (!done && cli_signal())
        cli_exit_with(&cli, EXIT_SIGNALLED + cli_signal());
    flow_arena_free(cli.arena);
    return cli.exit_code;
}

_Static_assert(FLOWRUN_USES_SHOOT == (TASK_NEEDS_SHOOT | TASK_NEEDS_SEED), "the public tags must not change");
_Static_assert((int)FLOWRUN_PLANNABLE == (int)TASK_PLANNABLE, "the public tags must not change");

const flowrun_shoot *flowrun_shoot_of(flow_attempt *at)
{
    const shoot *s = shoot_of(at);
    if (!s || !s->spec)
        return NULL;
    flowrun_shoot *facts = FLOW_NEW(flow_arena_of(at), flowrun_shoot, 1);
    *facts =
        (flowrun_shoot){s->spec->namespace, s->spec->name, s->ns, version_text(flow_arena_of(at), s->spec->version)};
    return facts;
}

static kube_client *client_for(flow_attempt *at, flowrun_cluster cluster, flow_error *err)
{
    const shoot *s = shoot_of(at);
    if (s && s->spec)
        return cluster == FLOWRUN_IN_SEED ? s->seed : target_shoot(at, err);
    flow_fail(err, FLOW_PERMANENT, "this run has no shoot; give the function the tag FLOWRUN_USES_SHOOT");
    return NULL;
}

bool flowrun_apply(flow_attempt *at, flowrun_cluster cluster, const char *manifests, flow_error *err)
{
    kube_client *client = client_for(at, cluster, err);
    const flow_source *source =
        client ? flow_source_new(flow_arena_of(at), "manifests", manifests, strlen(manifests), err) : NULL;
    return source && general_apply_source(at, client, source, err);
}

bool flowrun_get(flow_attempt *at, flowrun_cluster cluster, const char *api_version, const char *kind,
    const char *namespace_name, const char *name, const char **json, flow_error *err)
{
    kube_client *client = client_for(at, cluster, err);
    cJSON *object = NULL;
    if (!client || !kube_get(at, client, (kube_ref){api_version, kind, namespace_name, .name = name}, &object, err))
        return false;
    *json = object ? json_print(flow_arena_of(at), object) : NULL;
    return true;
}
