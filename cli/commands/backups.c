/* `backup` takes backups, and `backups` lists, verifies, tries or removes them. */
#include "cli/arguments/signals.h"
#include "cli/commands/reconcile.h"
#include "cli/output/progress.h"
#include "cli/output/table.h"
#include "tasks/base/s3_url.h"
#include "tasks/base/text.h"
#include "tasks/operations/backup/operation.h"
#include "tasks/operations/backup/place.h"
#include "tasks/operations/backup/search.h"
#include "tasks/operations/changes/changes.h"
#include "tasks/operations/drill/drill.h"
#include "tasks/operations/status/status.h"
#include "tasks/pki/age_key.h"

#include <limits.h>
#include <unistd.h>

static bool pass_flags(cli_context *cli, shoot_fleet *fleet, flow_error *err)
{
    const char *to = cli_text(cli, FLAG_TO);
    const char **recipients = cli->options.flags[FLAG_RECIPIENT].texts;
    /* The namespace remembers the place, for runs that start elsewhere. */
    if (to && *to != '/' && !text_starts(to, S3_SCHEME)) {
        char folder[PATH_MAX];
        if (!getcwd(folder, sizeof folder))
            return flow_fail(err, FLOW_INVALID, "--to: the working folder: %m");
        to = flow_format(cli->arena, "%s/%s", folder, to);
    }
    fleet->command.backup.to = to;
    fleet->command.backup.keep = cli_given(cli, FLAG_KEEP) ? cli_number(cli, FLAG_KEEP) : 0;
    fleet->command.backup.recipients = recipients ? json_build(cli->arena, STRS(NULL, recipients)) : NULL;
    return true;
}

static bool drop_sleeping(cli_context *cli, shoot_fleet *fleet, flow_error *err)
{
    (void)cli;
    return !fleet->choice.all || fleet_members_drop_sleeping(fleet, err);
}

static bool store_changes(cli_context *cli, flow_error *err)
{
    cli->options.graph = operation_changes.graph;
    const flow_graph *graph = cli_load_graph(cli, err);
    return graph &&
           cli_refuse_beside(
               cli, FLAG_CHANGES, FLAG_BIT(FLAG_TO) | FLAG_BIT(FLAG_RECIPIENT) | FLAG_BIT(FLAG_KEEP), err) &&
           cli_run_on_shoots(cli, graph, &operation_changes, drop_sleeping, err);
}

bool cli_backup(cli_context *cli, flow_error *err)
{
    if (cli_given(cli, FLAG_CHANGES))
        return store_changes(cli, err);
    if (cli_given(cli, FLAG_TO) && !backup_place_check(cli->arena, cli_text(cli, FLAG_TO), err))
        return flow_wrap(err, "--to");
    for (const char **recipient = cli->options.flags[FLAG_RECIPIENT].texts; recipient && *recipient; recipient++)
        if (!age_recipient_parse(*recipient, &(age_key){0}, err))
            return flow_wrap(err, "--recipient");
    const flow_graph *graph = cli_load_graph(cli, err);
    return graph && cli_run_on_shoots(cli, graph, &operation_backup, pass_flags, err);
}

static bool read_filter(const cli_context *cli, archive_label *filter, flow_error *err)
{
    const char *word = cli->options.words[0];
    const char *slash = word ? strchr(word, '/') : NULL;
    filter->namespace = slash ? flow_copy(cli->arena, word, (size_t)(slash - word)) : cli_text(cli, FLAG_NAMESPACE);
    filter->name = slash ? slash + 1 : word;
    if (filter->name && !name_is_dns_label(filter->name))
        return flow_fail(
            err, FLOW_INVALID, "\"%s\" is not NAME or NAMESPACE/NAME; a place or a file follows --from", word);
    return !filter->namespace || name_is_dns_label(filter->namespace) ||
           flow_fail(err, FLOW_INVALID, "\"%s\" is not the name of a namespace", filter->namespace);
}

/* A backup's labels are encrypted, so those of the stored shoot count. */
static bool read_selected(cli_context *cli, backup_search *search, flow_error *err)
{
    if (search->from && backup_names_file(search->from))
        return flow_fail(err, FLOW_INVALID, "--from names one backup, so there is nothing for --selector to choose");
    const shoot_fleet *fleet = cli_fleet_find(cli, &operation_inspect, err);
    if (!fleet || !cli_fleet_verdict(cli, fleet, err))
        return false;
    text_index *labels = index_new(cli->arena);
    for (size_t i = 0; i < fleet->count; i++)
        index_set(labels, fleet->members[i].label, &fleet->members[i]);
    search->selected = labels;
    return true;
}

/* JSON is printed as it comes, and a table once its widths are known. */
typedef struct {
    cli_context *cli;
    cli_table *backups;
    cli_table *spans; /* NULL until there is one */
    text_index *ends; /* of each id's last span */
} listing;

static void report_bad_backup(void *user, const flow_error *err)
{
    const listing *shown = user;
    cli_print(stderr, STYLE_RED, "error:");
    cli_print(stderr, STYLE_PLAIN, " %s\n", err->message);
    cli_exit_with(shown->cli, cli_exit_code_of(err->kind));
}

static void add_backup(flow_arena *scratch, cli_table *table, const cJSON *row)
{
    const cJSON *verified = JSON_AT(row, "verified");
    cli_table_cell(
        table, STYLE_PLAIN, "%s%s", JSON_TEXT(row, "shoot"), JSON_TEXT(row, "shootDeleted") ? " (deleted)" : "");
    cli_table_cell(table, STYLE_PLAIN, "%s", JSON_TEXT(row, "time"));
    cli_table_cell(table, STYLE_PLAIN, "%s", JSON_TEXT(row, "reason"));
    if (verified)
        cli_table_cell(table, STYLE_PLAIN, "%s", JSON_TEXT(verified, "kubernetesVersion"));
    int64_t size = verified ? JSON_INTEGER(verified, "snapshotSize") : JSON_INTEGER(row, "size");
    cli_table_cell(table, STYLE_PLAIN, "%s", text_size(scratch, size));
    if (!verified)
        cli_table_cell(table, STYLE_PLAIN, "%s", text_or(JSON_TEXT(row, "keptUntil"), "-"));
    cli_table_cell(table, verified ? STYLE_GREEN : STYLE_PLAIN, "%s", JSON_TEXT(row, "file"));
}

/* The backups of a span all reach to its end. */
static void add_span(listing *shown, const cJSON *row)
{
    flow_arena *arena = shown->cli->arena;
    const char *from = JSON_TEXT(row, "time"), *until = JSON_TEXT(row, "changesUntil");
    const char *last_end = index_get(shown->ends, JSON_TEXT(row, "id"));
    if (!until || text_equal(until, last_end))
        return;
    if (!shown->spans)
        shown->spans = cli_table_new(arena, TEXTS("TIMES", "FROM", "UNTIL"));
    if (last_end && strcmp(last_end, from) < 0)
        for (const char *const *cell = TEXTS("gap", last_end, from); *cell; cell++)
            cli_table_cell(shown->spans, STYLE_YELLOW, "%s", *cell);
    for (const char *const *cell = TEXTS("restorable", from, until); *cell; cell++)
        cli_table_cell(shown->spans, STYLE_PLAIN, "%s", *cell);
    index_set(shown->ends, text_copy(arena, JSON_TEXT(row, "id")), text_copy(arena, until));
}

static void show_row(void *user, flow_arena *scratch, const cJSON *row)
{
    listing *shown = user;
    if (cli_wants_json(shown->cli)) {
        cli_put_json(scratch, row);
        return;
    }
    add_backup(scratch, shown->backups, row);
    if (shown->cli->options.words[0])
        add_span(shown, row);
}

static bool confirm_pruning(void *user, const cJSON *files, flow_error *err)
{
    const listing *shown = user;
    cli_print(stderr, STYLE_PLAIN, "This removes these backups of a deleted shoot, and their changes, for good:\n");
    JSON_EACH (file, files)
        cli_print(stderr, STYLE_PLAIN, "  %s\n", json_text(file));
    return cli_given(shown->cli, FLAG_YES) || cli_confirm("backups --prune", "nothing was removed", err);
}

static bool finish_listing(const listing *shown, const backup_search *search, flow_error *err)
{
    if (search->verifies && !search->rows && !shown->cli->exit_code)
        return flow_fail(err, FLOW_PERMANENT, "there is no backup to verify");
    if (search->confirm_pruning && !search->rows)
        return flow_fail(err, FLOW_INVALID,
            "no backup of %s is of a shoot that `flowrun delete` has removed; those of a shoot from release 0.2.0, "
            "which a moved copy may share, need --force",
            search->filter.name);
    if (cli_wants_json(shown->cli))
        return true;
    if (search->confirm_pruning)
        cli_print(stderr, STYLE_PLAIN, "They are removed.\n");
    else if (search->rows)
        cli_table_print(shown->backups);
    else if (!search->verifies)
        cli_print(stderr, STYLE_PLAIN, "No backups found.\n");
    if (shown->spans) {
        cli_print(stdout, STYLE_PLAIN, "\n");
        cli_table_print(shown->spans);
    }
    return true;
}

/* A store can be of any size, so by default only each request has a limit. */
static flow_attempt *whole_command(const cli_context *cli)
{
    flow_time timeout = cli_given(cli, FLAG_TIMEOUT) ? cli_number(cli, FLAG_TIMEOUT) : FLOW_NEVER;
    return flow_attempt_new(cli->arena, cli->cancel, timeout, NULL);
}

static bool run_drill(cli_context *cli, shoot_session *session, flow_error *err)
{
    const flow_graph *graph = flow_graph_builtin(cli->arena, session->operation->graph, cli->catalog, err);
    if (!graph)
        return false;
    cli_progress *progress = cli_progress_start(cli, graph, 1, true);
    cli_progress_begin(progress, 0, session->label);
    cli_progress_observe(progress, 0, &session->run);
    bool done = session_conclude(session, session_run(session, graph, err), err);
    if (!done)
        cli_progress_explain(progress, 0, err);
    cli_progress_end(progress, 0, done ? NULL : err->message, done ? FLOW_PERMANENT : err->kind);
    cli_progress_finish(progress);
    cli_show_warnings(session);
    return done;
}

static void print_drill(const cli_context *cli, const char *label, const cJSON *outcome)
{
    flow_arena *arena = cli->arena;
    if (cli_wants_json(cli)) {
        cli_put_json(arena, JSON(arena, STR("event", "drill"), STR("shoot", label), SPLICE(outcome)));
        return;
    }
    if (JSON_AT(outcome, "cause"))
        return;
    cli_print(stdout, STYLE_GREEN, "%s can be restored up to %s. It took %llds to restore and read %s of %s.\n", label,
        JSON_TEXT(outcome, "restoredUpTo"), (long long)JSON_INTEGER(outcome, "seconds"),
        cli_count(arena, (size_t)JSON_INTEGER(outcome, "objects"), "object"),
        cli_count(arena, (size_t)JSON_INTEGER(outcome, "kinds"), "kind"));
    JSON_EACH (kind, JSON_AT(outcome, "notServed"))
        cli_print(stdout, STYLE_YELLOW, "Not read: %s, as %s.\n", JSON_TEXT(kind, "name"), JSON_TEXT(kind, "cause"));
}

static bool drill_shoot(cli_context *cli, flow_error *err)
{
    flow_arena *arena = cli->arena;
    const cli_flag_set others =
        FLAG_BIT(FLAG_VERIFY) | FLAG_BIT(FLAG_PRUNE) | FLAG_BIT(FLAG_SELECTOR) | FLAG_BIT(FLAG_FORCE);
    archive_label name = {0};
    if (!cli_refuse_beside(cli, FLAG_DRILL, others, err) || !read_filter(cli, &name, err))
        return false;
    if (!name.name || !cli_given(cli, FLAG_IDENTITY))
        return flow_fail(err, FLOW_INVALID, "--drill takes the name of one shoot, and --identity FILE");

    drill *d = FLOW_NEW(arena, drill, 1);
    *d = (drill){.command = {.run = cli_run_options(cli, 0)},
        .source = {whole_command(cli), cli_text(cli, FLAG_IDENTITY), cli_text(cli, FLAG_FROM), cli_text(cli, FLAG_AT),
            .warnings = JSON_ARRAY(arena, NOTHING)}};
    if (!cli_read_settings(cli, &d->command, err) || !cli_connect(cli, &d->command, err))
        return false;
    cli_signals_watch(cli);
    shoot_session *session = drill_open(d, name, err);
    bool done = session && run_drill(cli, session, err);
    const cJSON *outcome = drill_report(d, done ? NULL : err);
    JSON_EACH (warning, d->source.warnings)
        cli_warn("%s", json_text(warning));
    if (outcome)
        print_drill(cli, shoot_label(arena, d->original), outcome);
    return done;
}

bool cli_backups(cli_context *cli, flow_error *err)
{
    if (cli_given(cli, FLAG_DRILL))
        return drill_shoot(cli, err);
    if (cli_given(cli, FLAG_AT))
        return flow_fail(err, FLOW_INVALID, "--at goes with --drill");
    bool verifies = cli_given(cli, FLAG_VERIFY), prunes = cli_given(cli, FLAG_PRUNE);
    const char *const *headings = verifies ? TEXTS("SHOOT", "TIME", "REASON", "KUBERNETES", "DATA", "VERIFIED FILE")
                                           : TEXTS("SHOOT", "TIME", "REASON", "SIZE", "KEPT UNTIL", "FILE");
    listing shown = {cli, cli_table_new(cli->arena, headings), .ends = index_new(cli->arena)};
    backup_search search = {cli->arena, .from = cli_text(cli, FLAG_FROM), .verifies = verifies, .warn = cli_warn,
        .show_row = show_row, .report_bad_backup = report_bad_backup,
        .confirm_pruning = prunes ? confirm_pruning : NULL, .user = &shown};
    if (!cli_refuse_beside(cli, FLAG_PRUNE, FLAG_BIT(FLAG_VERIFY) | FLAG_BIT(FLAG_SELECTOR), err))
        return false;
    if (prunes && !cli->options.words[0])
        return flow_fail(err, FLOW_INVALID, "--prune takes the name of one shoot");
    if (verifies != cli_given(cli, FLAG_IDENTITY))
        return flow_fail(err, FLOW_INVALID, "--verify and --identity FILE go together");
    if (!read_filter(cli, &search.filter, err) ||
        (verifies && !age_identities_read(cli->arena, cli_text(cli, FLAG_IDENTITY), &search.identities, err)) ||
        (cli_given(cli, FLAG_SELECTOR) && !read_selected(cli, &search, err)))
        return false;

    search.at = whole_command(cli);
    search.command.forced = cli_given(cli, FLAG_FORCE);
    cli_signals_watch(cli);
    if (!cli_read_settings(cli, &search.command, err))
        return false;
    bool ready = backup_search_needs_seed(&search) ? cli_connect(cli, &search.command, err)
                                                   : cli_start_io(cli, &search.command, err);
    return ready && backup_search_run(&search, err) && finish_listing(&shown, &search, err);
}
