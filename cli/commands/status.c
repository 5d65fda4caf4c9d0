#include "tasks/operations/status/status.h"
#include "cli/arguments/signals.h"
#include "cli/commands/fleet.h"
#include "cli/output/status_metrics.h"
#include "cli/output/table.h"
#include "tasks/base/text.h"
#include "tasks/fleet/collect.h"

#include <stdlib.h>
#include <string.h>

enum { LABEL_COLUMNS = 20, HEALTH_COLUMNS = 50, MOST_UNCHECKED = 10 };

/* "3m ago" or "in 364d", as coarse as kubectl's ages. */
static const char *relative(flow_arena *arena, const char *timestamp)
{
    static const struct {
        flow_time size;
        char letter;
    } units[] = {{24 * FLOW_HOUR, 'd'}, {FLOW_HOUR, 'h'}, {FLOW_MINUTE, 'm'}, {FLOW_SECOND, 's'}};

    flow_time time;
    if (!timestamp || !text_parse_timestamp(timestamp, &time))
        return "-";
    flow_time ahead = time - flow_wall_clock(), distance = llabs(ahead);
    size_t unit = 0;
    while (units[unit].size > FLOW_SECOND && distance < 2 * units[unit].size)
        unit++;
    const char *amount = flow_format(arena, "%lld%c", (long long)(distance / units[unit].size), units[unit].letter);
    return ahead > 0 ? flow_format(arena, "in %s", amount) : flow_format(arena, "%s ago", amount);
}

static const char *moment(flow_arena *arena, const char *timestamp)
{
    return flow_format(arena, "%s (%s)", timestamp, relative(arena, timestamp));
}

static cli_style health_style(const cJSON *subject)
{
    return JSON_TRUE(subject, "healthy") ? STYLE_GREEN : STYLE_RED;
}

static const char *run_time(const cJSON *run)
{
    return text_or(JSON_TEXT(run, "ended"), JSON_TEXT(run, "started"));
}

static void add_ready_cell(cli_table *table, const cJSON *components)
{
    long long ready = 0, wanted = 0;
    JSON_EACH (component, components) {
        ready += JSON_INTEGER(component, "ready");
        wanted += JSON_INTEGER(component, "wanted");
    }
    if (json_count(components))
        cli_table_cell(table, STYLE_PLAIN, "%lld/%lld", ready, wanted);
    else
        cli_table_cell(table, STYLE_PLAIN, "-");
}

static bool is_unproven(const cJSON *report)
{
    return JSON_AT(report, "configuration", "previous") && !JSON_TRUE(report, "configuration", "proven");
}

static const char *health_of(flow_arena *arena, const cJSON *report)
{
    const char *warning = json_text(json_first(JSON_AT(report, "warnings")));
    if (!JSON_TRUE(report, "healthy"))
        return json_text(json_first(JSON_AT(report, "problems")));
    if (!warning && is_unproven(report))
        return "healthy, with an unproven change";
    const char *caveat = text_or(warning, json_text(json_first(JSON_AT(report, "notices"))));
    return caveat ? flow_format(arena, "healthy, but %s", caveat) : "healthy";
}

static const char *labels_of(flow_arena *arena, const cJSON *report)
{
    flow_buffer text = {.arena = arena};
    for (const cJSON **label = kube_sorted_members(arena, JSON_AT(report, "labels")); *label; label++)
        flow_appendf(&text, "%s%s=%s", text.size ? "," : "", (*label)->string, text_or(json_text(*label), ""));
    return text.text;
}

static void add_row(flow_arena *arena, cli_table *table, const cJSON *report)
{
    const cJSON *run = JSON_AT(report, "lastRun");
    cli_table_cell(table, STYLE_PLAIN, "%s", JSON_TEXT(report, "shoot"));
    cli_table_cell(table, STYLE_PLAIN, "%s%s", JSON_TEXT(report, "state"), JSON_AT(report, "pause") ? ",paused" : "");
    cli_table_cell(table, STYLE_PLAIN, "%s", text_or(JSON_TEXT(report, "version"), "-"));
    add_ready_cell(table, JSON_AT(report, "components"));
    if (run)
        cli_table_cell(table, STYLE_PLAIN, "%s %s", JSON_TEXT(run, "state"), relative(arena, run_time(run)));
    else
        cli_table_cell(table, STYLE_PLAIN, "-");
    cli_table_cell(table, STYLE_PLAIN, "%s", relative(arena, JSON_TEXT(report, "earliestCertificate", "expires")));
    cli_table_cell(table, STYLE_PLAIN, "%s", relative(arena, JSON_TEXT(report, "lastBackup", "time")));
    const cJSON *pause = JSON_AT(report, "pause");
    if (pause)
        cli_table_cell(
            table, STYLE_YELLOW, "%s by %s", relative(arena, JSON_TEXT(pause, "since")), JSON_TEXT(pause, "by"));
    else
        cli_table_cell(table, STYLE_PLAIN, "-");
    const char *health = health_of(arena, report);
    size_t shown = cli_fit(health, HEALTH_COLUMNS);
    cli_table_cell(table, health_style(report), "%.*s%s", (int)shown, health, health[shown] ? "..." : "");
    cli_table_cell(table, STYLE_PLAIN, "%s", text_or(labels_of(arena, report), "-"));
}

static void print_overview(flow_arena *arena, const cJSON *reports)
{
    cli_table *table = cli_table_new(arena, TEXTS("SHOOT", "STATE", "VERSION", "READY", "LAST RUN", "CERTS EXPIRE",
                                                "BACKUP", "PAUSED", "HEALTH", "LABELS"));
    JSON_EACH (report, reports)
        add_row(arena, table, report);
    cli_table_print(table);
}

static void print_components(flow_arena *arena, const cJSON *components)
{
    cli_table *table = cli_table_new(arena, TEXTS("COMPONENT", "READY", "HEALTH"));
    JSON_EACH (component, components) {
        cli_table_cell(table, STYLE_PLAIN, "%s", JSON_TEXT(component, "name"));
        add_ready_cell(table, JSON_ARRAY(arena, ELEMENT(component)));
        cli_table_cell(table, health_style(component), "%s", text_or(JSON_TEXT(component, "problem"), "healthy"));
    }
    if (json_count(components)) {
        cli_put("\n");
        cli_table_print(table);
    }
}

/* A long text goes on in the same column of further rows. */
static void add_detail(cli_table *table, const char *label, cli_style style, const char *text)
{
    unsigned columns = cli_terminal_size(stdout).columns;
    size_t room = cli_is_terminal(stdout) && columns > 2 * LABEL_COLUMNS ? columns - LABEL_COLUMNS : SIZE_MAX;
    for (bool first = true; text && *text; first = false) {
        size_t size = cli_fit(text, room);
        const char *space = text[size] ? memrchr(text, ' ', size) : NULL;
        size = space ? (size_t)(space - text) : size;
        cli_table_cell(table, STYLE_BOLD, "%s%s", first ? label : "", first ? ":" : "");
        cli_table_cell(table, style, "%.*s", (int)size, text);
        text += size + (space != NULL);
    }
}

static void add_run_details(flow_arena *arena, cli_table *table, const cJSON *run)
{
    add_detail(table, "Last run", STYLE_PLAIN,
        flow_format(
            arena, "%s, %s, %s", JSON_TEXT(run, "graph"), JSON_TEXT(run, "state"), moment(arena, run_time(run))));
    JSON_EACH (failure, JSON_AT(run, "failures")) {
        add_detail(table, "Failed task", STYLE_RED,
            flow_format(arena, "%s, %s", JSON_TEXT(failure, "task"), moment(arena, JSON_TEXT(failure, "time"))));
        add_detail(table, "  Cause", STYLE_PLAIN, JSON_TEXT(failure, "cause"));
    }
    add_detail(table, "A resume skips", STYLE_PLAIN, cli_list(arena, JSON_AT(run, "resumeSkips")));
}

static void add_configuration_details(flow_arena *arena, cli_table *table, const cJSON *report)
{
    const cJSON *pause = JSON_AT(report, "pause"), *configuration = JSON_AT(report, "configuration");
    const char *reason = JSON_TEXT(pause, "reason");
    if (pause)
        add_detail(table, "Paused since", STYLE_YELLOW,
            flow_format(arena, "%s, by %s%s%s", moment(arena, JSON_TEXT(pause, "since")), JSON_TEXT(pause, "by"),
                reason ? ": " : "", text_or(reason, "")));
    if (configuration)
        add_detail(table, "Configuration", is_unproven(report) ? STYLE_YELLOW : STYLE_PLAIN,
            flow_format(arena, "%s%s", JSON_TEXT(configuration, "id"),
                JSON_TRUE(configuration, "proven") ? "" : ", unproven: it has not been ready yet"));
    if (JSON_AT(configuration, "previous"))
        add_detail(table, "Rollback to", STYLE_PLAIN,
            flow_format(arena, "%s, which differs in %s", JSON_TEXT(configuration, "previous"),
                JSON_TEXT(configuration, "changes")));
}

static void add_run_cells(flow_arena *arena, cli_table *table, const cJSON *run)
{
    const char *result = text_or(JSON_TEXT(run, "result"), "-");
    long long count = JSON_INTEGER(run, "count");
    cli_table_cell(table, STYLE_PLAIN, "%s", text_or(JSON_TEXT(run, "time"), "-"));
    if (JSON_TEXT(run, "shoot"))
        cli_table_cell(table, STYLE_PLAIN, "%s", JSON_TEXT(run, "shoot"));
    cli_table_cell(table, STYLE_PLAIN, "%s", text_or(JSON_TEXT(run, "command"), "-"));
    cli_table_cell(table, text_equal(result, "changed") ? STYLE_PLAIN : STYLE_RED, "%s", result);
    cli_table_cell(table, STYLE_PLAIN, "%s%s", JSON_TEXT(run, "message"),
        count > 1 ? flow_format(arena, " (%lld times since %s)", count, text_or(JSON_TEXT(run, "since"), "-")) : "");
}

static void print_runs(flow_arena *arena, const cJSON *runs)
{
    cli_table *table = cli_table_new(arena, TEXTS("TIME", "COMMAND", "RESULT", "DETAIL"));
    JSON_EACH (run, runs)
        add_run_cells(arena, table, run);
    if (json_count(runs)) {
        cli_put("\n");
        cli_table_print(table);
    }
}

static void print_details(flow_arena *arena, const cJSON *report)
{
    cli_table *table = cli_table_new(arena, TEXTS("", ""));
    const cJSON *run = JSON_AT(report, "lastRun"), *certificate = JSON_AT(report, "earliestCertificate");
    add_detail(table, "Namespace", STYLE_PLAIN, JSON_TEXT(report, "controlPlane"));
    add_detail(table, "Address", STYLE_PLAIN, JSON_TEXT(report, "address"));
    if (JSON_TEXT(report, "stateSince") && !text_equal(JSON_TEXT(report, "state"), "deleting"))
        add_detail(table, text_equal(JSON_TEXT(report, "state"), "asleep") ? "Asleep since" : "Awake since",
            STYLE_PLAIN,
            flow_format(
                arena, "%s, by %s", moment(arena, JSON_TEXT(report, "stateSince")), JSON_TEXT(report, "stateCause")));
    add_configuration_details(arena, table, report);
    if (run)
        add_run_details(arena, table, run);
    if (JSON_TEXT(report, "lastSuccess") &&
        (!text_equal(JSON_TEXT(run, "state"), "succeeded") || json_count(JSON_AT(report, "failures"))))
        add_detail(table, "Last success", STYLE_PLAIN, moment(arena, JSON_TEXT(report, "lastSuccess")));
    const cJSON *backup = JSON_AT(report, "lastBackup");
    if (backup)
        add_detail(table, "Last backup", STYLE_PLAIN,
            flow_format(arena, "%s, %s, %s in %s", moment(arena, JSON_TEXT(backup, "time")),
                JSON_TEXT(backup, "reason"), text_size(arena, JSON_INTEGER(backup, "size")), JSON_TEXT(backup, "to")));
    if (JSON_AT(report, "newestStoredWrite"))
        add_detail(table, "Stored up to", STYLE_PLAIN, moment(arena, JSON_TEXT(report, "newestStoredWrite", "time")));
    const cJSON *drill = JSON_AT(report, "lastDrill");
    if (drill)
        add_detail(table, "Last drill", JSON_AT(drill, "cause") ? STYLE_YELLOW : STYLE_PLAIN,
            flow_format(arena, "%s, %s, took %llds", moment(arena, JSON_TEXT(drill, "time")),
                JSON_TEXT(drill, "result"), (long long)JSON_INTEGER(drill, "seconds")));
    if (certificate)
        add_detail(table, "First expiry", STYLE_PLAIN,
            flow_format(arena, "%s, Secret %s", moment(arena, JSON_TEXT(certificate, "expires")),
                JSON_TEXT(certificate, "secret")));
    JSON_EACH (addon, JSON_AT(report, "addons"))
        add_detail(table, "Add-on", health_style(addon),
            flow_format(arena, "%s, %s", JSON_TEXT(addon, "name"), JSON_TEXT(addon, "state")));
    JSON_EACH (grant, JSON_AT(report, "kubeconfigs"))
        add_detail(table, "Kubeconfig", STYLE_PLAIN,
            flow_format(arena, "%s, %s in %s, until %s", JSON_TEXT(grant, "user"), JSON_TEXT(grant, "role"),
                text_or(JSON_TEXT(grant, "namespace"), "the whole cluster"),
                moment(arena, JSON_TEXT(grant, "expires"))));
    JSON_EACH (token, JSON_AT(report, "joinTokens"))
        add_detail(table, "Join token", STYLE_PLAIN,
            flow_format(arena, "%s, for the pool %s, until %s", JSON_TEXT(token, "id"), JSON_TEXT(token, "pool"),
                moment(arena, JSON_TEXT(token, "expires"))));
    JSON_EACH (rotation, JSON_AT(report, "rotations")) {
        const char *awaited = JSON_TEXT(rotation, "waitingFor");
        add_detail(table, "Rotation", awaited ? STYLE_YELLOW : STYLE_PLAIN,
            flow_format(arena, "%s: %s%s%s", JSON_TEXT(rotation, "subject"), JSON_TEXT(rotation, "phase"),
                awaited ? ", waiting for " : "", text_or(awaited, "")));
    }
    JSON_EACH (pool, JSON_AT(report, "oldPools"))
        add_detail(table, "Old pool", STYLE_YELLOW,
            flow_format(arena, "%s at %s, kept for %s", JSON_TEXT(pool, "name"), JSON_TEXT(pool, "version"),
                cli_list(arena, JSON_AT(pool, "nodes"))));
    JSON_EACH (subject, JSON_AT(report, "unchecked"))
        add_detail(table, "Not checked", STYLE_YELLOW, json_text(subject));
    JSON_EACH (notice, JSON_AT(report, "notices"))
        add_detail(table, "Notice", STYLE_YELLOW, json_text(notice));
    JSON_EACH (warning, JSON_AT(report, "warnings"))
        add_detail(table, "Warning", STYLE_YELLOW, json_text(warning));
    JSON_EACH (problem, JSON_AT(report, "problems"))
        add_detail(table, "Problem", STYLE_RED, json_text(problem));
    cli_table_print(table);
}

/* A fleet's table has no room for it, and "healthy" alone would promise too much. */
static void print_unchecked(flow_arena *arena, const cJSON *reports)
{
    cJSON *all = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (report, reports)
        JSON_EACH (subject, JSON_AT(report, "unchecked"))
            if (!json_contains(all, json_text(subject)) && json_count(all) < MOST_UNCHECKED)
                json_add(arena, all, ELEMENT(subject));
    JSON_EACH (subject, all)
        cli_print(
            stdout, STYLE_YELLOW, "%sNot checked: %s\n", subject == json_first(all) ? "\n" : "", json_text(subject));
}

static void print_text(const shoot_fleet *fleet, const cJSON *reports)
{
    flow_arena *arena = fleet->arena;
    if (fleet->count == 0)
        cli_print(stderr, STYLE_PLAIN, "No shoots found.\n");
    if (json_count(reports) == 0)
        return;
    print_overview(arena, reports);
    if (fleet->single) {
        print_components(arena, JSON_AT(json_first(reports), "components"));
        cli_put("\n");
        print_details(arena, json_first(reports));
        print_runs(arena, JSON_AT(json_first(reports), "runs"));
    } else {
        print_unchecked(arena, reports);
    }
}

static cJSON *describe_health(const void *cli, shoot_session *session, flow_error *err)
{
    return shoot_health(session, session->arena, cli_request_timeout(cli), err);
}

static bool wants_prometheus(const cli_context *cli)
{
    return text_equal(cli_text(cli, FLAG_OUTPUT_STATUS), "prometheus");
}

/* A shoot that could not be read must not drop out of the alerts' sight. */
static void print_metrics(const shoot_fleet *fleet, cJSON *reports)
{
    flow_buffer text = {.arena = fleet->arena};
    for (const fleet_member *member = fleet->members; member < fleet->members + fleet->count; member++)
        if (member->error)
            json_append(
                fleet->arena, reports, NULL, shoot_health_unknown(fleet->arena, member->label, NULL, member->error));
    cli_format_status_metrics(&text, reports, fleet->command.cron_jobs, kube_cluster_now(fleet->command.seed));
    cli_put(text.text);
}

static void show_health(cli_context *cli, shoot_fleet *fleet)
{
    cli_find_cron_jobs(cli, fleet, cli_request_timeout(cli));
    cJSON *reports = fleet_collect(fleet, describe_health, cli);
    JSON_EACH (report, reports) {
        if (cli_wants_json(cli))
            cli_put_json(cli->arena, report);
        if (cli_given(cli, FLAG_CHECK) && !JSON_TRUE(report, "healthy"))
            cli_exit_with(cli, EXIT_FAILED);
    }
    if (wants_prometheus(cli))
        print_metrics(fleet, reports);
    else if (!cli_wants_json(cli))
        print_text(fleet, reports);
}

static cJSON *describe_recent_runs(const void *cli, shoot_session *session, flow_error *err)
{
    flow_arena *arena = session->arena;
    if (!session->stored && !session->history->stored &&
        !session_explain_absence(session_attempt(session, cli_request_timeout(cli)), session, err))
        return NULL;
    const char *start = text_timestamp(arena, session_now(session) - cli_number(cli, FLAG_SINCE), 0);
    cJSON *recent = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (run, session->history->runs)
        if (strcmp(text_or(JSON_TEXT(run, "time"), ""), start) >= 0)
            recent = JSON_ARRAY(arena, ITEM(STR("shoot", session->label), SPLICE(run)), SPLICE(recent));
    if (json_count(recent) == HISTORY_RUNS)
        cli_warn("%s: only its last %d entries are kept, so those before %s are missing", session->label, HISTORY_RUNS,
            JSON_TEXT(json_first(recent), "time"));
    return recent;
}

typedef struct {
    const cJSON *run;
    size_t place; /* keeps the order within a second */
} placed_run;

static int by_time(const void *left, const void *right)
{
    const placed_run *a = left, *b = right;
    int order = strcmp(JSON_TEXT(a->run, "time"), JSON_TEXT(b->run, "time"));
    return order ? order : (a->place > b->place) - (a->place < b->place);
}

static void show_recent_runs(const cli_context *cli, shoot_fleet *fleet)
{
    flow_arena *arena = cli->arena;
    placed_run *runs = FLOW_NEW(arena, placed_run, fleet->count * HISTORY_RUNS + 1);
    size_t count = 0;
    JSON_EACH (of_shoot, fleet_collect(fleet, describe_recent_runs, cli))
        JSON_EACH (run, of_shoot) {
            runs[count] = (placed_run){run, count};
            count++;
        }
    qsort(runs, count, sizeof *runs, by_time);

    cli_table *table = cli_table_new(arena, TEXTS("TIME", "SHOOT", "COMMAND", "RESULT", "DETAIL"));
    for (size_t i = 0; i < count; i++)
        if (cli_wants_json(cli))
            cli_put_json(arena, runs[i].run);
        else
            add_run_cells(arena, table, runs[i].run);
    if (!count)
        cli_print(stderr, STYLE_PLAIN, "No change, failure or refusal in the last %s.\n", cli_text(cli, FLAG_SINCE));
    else if (!cli_wants_json(cli))
        cli_table_print(table);
}

bool cli_status(cli_context *cli, flow_error *err)
{
    if (!cli_refuse_beside(cli, FLAG_SINCE, FLAG_BIT(FLAG_CHECK), err))
        return false;
    if (cli_given(cli, FLAG_SINCE) && wants_prometheus(cli))
        return flow_fail(err, FLOW_INVALID, "--since cannot go with --output prometheus");
    shoot_fleet *fleet = cli_fleet_find(cli, cli_given(cli, FLAG_SINCE) ? &operation_history : &operation_status, err);
    if (!fleet)
        return false;

    cli_signals_watch(cli);
    if (cli_given(cli, FLAG_SINCE))
        show_recent_runs(cli, fleet);
    else
        show_health(cli, fleet);
    return cli_fleet_verdict(cli, fleet, err);
}
