/* Stand-ins for the parts that have not landed; each is replaced at link time by the real one. */
#include "cli/outcome.h"
#include "cli/view.h"

#define PENDING(f) \
    __attribute__((weak)) bool f(cli_context *cli, flow_error *err) \
    { \
        return flow_fail(err, FLOW_INVALID, "%s is not implemented", cli->options.command->name); \
    }
PENDING(cli_graph)
PENDING(cli_tasks)

bool cli_check_outcome_files(const cli_context *cli, flow_error *err)
{
    return !(cli_given(cli, FLAG_TRACE) || cli_given(cli, FLAG_METRICS_FILE)) ||
           flow_fail(err, FLOW_INVALID, "not implemented");
}

void cli_write_outcome_files(cli_context *cli, const cli_tally *runs, size_t count)
{
    (void)cli, (void)runs, (void)count;
}
