#include "tasks/operations/jobs/jobs.h"
#include "cli/commands/fleet.h"
#include "cli/output/print.h"
#include "tasks/base/cron.h"
#include "tasks/base/text.h"
#include "tasks/http/userinfo.h"
#include "tasks/input/names.h"

static bool check_wake(const cli_context *cli, flow_error *err)
{
    const char *wanted = cli_text(cli, FLAG_WAKE), *slash = strchr(wanted, '/');
    const char *namespace = slash ? flow_copy(cli->arena, wanted, (size_t)(slash - wanted)) : "garden";
    if (cli_given(cli, FLAG_SCHEDULE) || cli_given(cli, FLAG_SHARDS))
        return flow_fail(err, FLOW_INVALID, "its Job runs once, so it takes no --schedule or --shards");
    if (cli_given(cli, FLAG_SELECTOR) || cli_given(cli, FLAG_IN_WINDOW))
        return flow_fail(err, FLOW_INVALID, "it names one shoot, so it takes no --selector or --in-window");
    return shoot_name_check(cli->arena, namespace, slash ? slash + 1 : wanted, err);
}

/* Kubernetes reads schedules as a Shoot's are read, but for Sunday. */
static bool check_schedule(flow_arena *arena, const char *schedule, flow_error *err)
{
    if (!cron_parse(arena, schedule, NULL, err))
        return false;
    const char *seven = strrchr(schedule, '7'), *rest = seven ? seven + strcspn(seven, " \t") : NULL;
    bool in_last_field = rest && !rest[strspn(rest, " \t")];
    return !in_last_field || seven[-1] == '/' || flow_fail(err, FLOW_INVALID, "a CronJob takes Sunday as 0, not as 7");
}

static bool check_flags(const cli_context *cli, flow_error *err)
{
    const char *image = cli_text(cli, FLAG_IMAGE), *namespace = cli_text(cli, FLAG_NAMESPACE);
    if (strpbrk(image, " \t\r\n"))
        return flow_fail(err, FLOW_INVALID, "--image: \"%s\" is not the name of an image", image);
    if (namespace && !name_is_dns_label(namespace))
        return flow_fail(err, FLOW_INVALID, "--namespace: \"%s\" is not the name of a namespace", namespace);
    if (cli_given(cli, FLAG_WAKE))
        return check_wake(cli, err) || flow_wrap(err, "--wake");
    return check_schedule(cli->arena, cli_text(cli, FLAG_SCHEDULE), err) || flow_wrap(err, "--schedule");
}

bool cli_jobs(cli_context *cli, flow_error *err)
{
    fleet_selection selection;
    shoot_command given = {0};
    if (!check_flags(cli, err) || !cli_read_selection(cli, &selection, err) || !cli_read_settings(cli, &given, err))
        return false;
    jobs_request request = {cli_text(cli, FLAG_IMAGE), shoot_settings_new(cli->arena, given.settings, NULL, err),
        cli_text(cli, FLAG_NAMESPACE), cli_text(cli, FLAG_WAKE), cli_text(cli, FLAG_SCHEDULE), selection.selector,
        selection.in_window, cli_number(cli, FLAG_SHARDS), .graph_name = cli->options.graph,
        .exit_code_of_bad_input = EXIT_INVALID};
    const char *url = cli_text(cli, FLAG_METRICS_URL);
    if (url &&
        !(request.metrics_url = http_url_without_credentials(cli->arena, url, &request.metrics_credentials, err)))
        return flow_wrap(err, "--metrics-url");
    if (text_equal(request.graph_name, "-"))
        return flow_fail(err, FLOW_INVALID, "a Job's graph must be a file, not standard input");
    if (!request.settings || (request.graph_name && !(request.graph = cli_load_graph(cli, err))))
        return false;
    if (jobs_sleep_command(&request) && !cli_given(cli, FLAG_SCHEDULE))
        return flow_fail(err, FLOW_INVALID, "%s would %s every shoot every five minutes; say when, with --schedule",
            request.graph_name, jobs_sleep_command(&request));

    cJSON *warnings = JSON_ARRAY(cli->arena, NOTHING);
    const cJSON *objects = jobs_objects(cli->arena, &request, warnings, err);
    if (!objects)
        return false;
    bool as_json = cli_wants_json(cli);
    cli_put_objects(JSON_ARRAY(cli->arena, TEXT(cli_objects_text(cli->arena, objects, as_json))), as_json);
    JSON_EACH (warning, warnings)
        cli_warn("%s", json_text(warning));
    return true;
}
