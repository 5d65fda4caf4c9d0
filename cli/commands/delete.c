/* Says what a deletion would destroy, and asks. Only then is any shoot locked. */
#include "tasks/operations/delete/delete.h"
#include "cli/commands/reconcile.h"
#include "cli/output/print.h"
#include "tasks/fleet/collect.h"

static cJSON *describe(const void *cli, shoot_session *session, flow_error *err)
{
    const char *line = delete_describe(session_attempt(session, cli_request_timeout(cli)), session, err);
    return line ? json_build(session->arena, TEXT(line)) : NULL;
}

static bool confirm(cli_context *cli, shoot_fleet *fleet, flow_error *err)
{
    if (cli_given(cli, FLAG_YES) && cli_given(cli, FLAG_QUIET))
        return true;
    fleet->operation = &operation_delete_preview;
    const cJSON *lines = fleet_collect(fleet, describe, cli);
    fleet->operation = &operation_delete;
    if (!json_first(lines))
        return true; /* each shoot has its error */
    cli_print(stderr, STYLE_PLAIN, "This deletes from the seed at %s, with all keys and data:\n",
        fleet->command.seed->config.server);
    JSON_EACH (line, lines)
        cli_print(stderr, STYLE_RED, "  %s\n", json_text(line));
    return cli_given(cli, FLAG_YES) || cli_confirm("delete", "nothing was deleted", err);
}

bool cli_delete(cli_context *cli, flow_error *err)
{
    const flow_graph *graph = cli_load_graph(cli, err);
    return graph && cli_run_on_shoots(cli, graph, &operation_delete, confirm, err);
}
