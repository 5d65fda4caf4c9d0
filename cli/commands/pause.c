/* `pause` and `unpause`. Opening a session stores the change, so there is no graph to run. */
#include "tasks/operations/pause/pause.h"
#include "cli/arguments/signals.h"
#include "cli/commands/fleet.h"
#include "cli/output/print.h"
#include "tasks/fleet/collect.h"

#include <limits.h>
#include <pwd.h>
#include <unistd.h>

enum { LONGEST_REASON = 500 };

/* USER@HOST */
static const char *who_am_i(flow_arena *arena)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    const struct passwd *user = getpwuid(getuid());
    return user ? flow_format(arena, "%s@%s", user->pw_name, host) : flow_format(arena, "%u@%s", getuid(), host);
}

static cJSON *describe(const void *user, shoot_session *session, flow_error *err)
{
    (void)user;
    const char *message = json_text(json_first(session->messages));
    session_conclude(session, true, err);
    cli_show_warnings(session);
    return JSON(session->arena, STR("shoot", session->label), BOOL("paused", session->state.pause.by != NULL),
        STR("message", message));
}

bool cli_pause(cli_context *cli, flow_error *err)
{
    const char *reason = cli_text(cli, FLAG_REASON);
    if (reason && (strlen(reason) > LONGEST_REASON || strchr(reason, '\n')))
        return flow_fail(err, FLOW_INVALID, "--reason takes one line of at most %d bytes", LONGEST_REASON);
    shoot_fleet *fleet = cli_fleet_find(cli, cli->options.command->operation, err);
    if (!fleet)
        return false;

    const pause_request request = {who_am_i(cli->arena), reason};
    fleet->command.arguments = &request;
    cli_signals_watch(cli);
    JSON_EACH (result, fleet_collect(fleet, describe, NULL)) {
        if (cli_wants_json(cli))
            cli_put_json(cli->arena, result);
        else if (!cli_given(cli, FLAG_QUIET))
            cli_print(stdout, STYLE_PLAIN, "%s: %s\n", JSON_TEXT(result, "shoot"), JSON_TEXT(result, "message"));
    }
    fleet->command.arguments = NULL;
    return cli_fleet_verdict(cli, fleet, err);
}
