#include "tasks/fleet/plan.h"
#include "cli/arguments/signals.h"
#include "cli/commands/fleet.h"
#include "cli/output/mask.h"
#include "cli/output/outcome.h"
#include "cli/output/plan/change.h"
#include "cli/output/plan/markdown.h"
#include "cli/output/plan/summary.h"
#include "cli/output/print.h"
#include "cli/output/spool.h"
#include "tasks/base/list.h"
#include "tasks/base/text.h"
#include "tasks/fleet/collect.h"
#include "tasks/operations/guards/guards.h"
#include "tasks/operations/reconcile/reconcile.h"

static void show_note(void *session, const flow_event *event)
{
    if (event->kind == FLOW_EVENT_NOTE && event->task)
        cli_print(stderr, STYLE_DIM, "%s: %s\n", ((const shoot_session *)session)->label, event->message);
}

static cJSON *dry_run(const void *graph, shoot_session *session, flow_error *err)
{
    JSON_EACH (message, session->messages)
        cli_print(stderr, STYLE_DIM, "%s: %s\n", session->label, json_text(message));
    session->run.observe = show_note;
    session->run.observer = session;
    cJSON *plan = plan_shoot(session, graph, err);
    cli_show_warnings(session);
    return plan;
}

static bool check_reconciles(const cli_context *cli, const flow_graph *graph, flow_error *err)
{
    return (reconcile_operation_of_graph(cli->options.graph) == &operation_reconcile &&
               guard_graph(&operation_reconcile, graph, cli->options.graph, err)) ||
           flow_fail(err, FLOW_INVALID, "%s shows what a reconcile does, and %s is the graph of another command",
               cli->options.command->name, cli->options.graph);
}

/* Adds "wave" and "holdsChange" to each of the results. Warns of the shoots that are unhealthy already, and of what
 * would keep the waves from starting. */
static void add_waves(const wave_run *run, const cJSON *results)
{
    const shoot_fleet *fleet = run->fleet;
    size_t index = 0;
    JSON_EACH (result, results) {
        while (!text_equal(fleet->members[index].label, JSON_TEXT(result, "shoot")))
            index++;
        const wave_shoot *one = &run->survey->shoots[index];
        json_add(fleet->arena, result, WHEN(one->wave, INT("wave", (int64_t)one->wave)));
        json_add(fleet->arena, result, WHEN(run->waves.has_change && one->holds, BOOL("holdsChange", true)));
        if (one->unhealthy)
            cli_warn("%s is unhealthy already, and proves nothing: %s", fleet->members[index].label,
                json_text(json_first(run->survey->details[index].causes)));
    }
    JSON_EACH (entry, run->survey->failing_outside)
        cli_warn("%s holds the change and is failing, which counts against --max-failures: %s",
            JSON_TEXT(entry, "shoot"), JSON_TEXT(entry, "cause"));
}

static shoot_fleet *find_fleet(cli_context *cli, const flow_graph **graph, flow_error *err)
{
    *graph = cli_load_graph(cli, err);
    shoot_fleet *fleet =
        *graph && check_reconciles(cli, *graph, err) ? cli_fleet_find(cli, cli->options.command->operation, err) : NULL;
    if (fleet)
        cli_signals_watch(cli);
    return fleet;
}

/* Runs the command line's graph on its shoots. `*results` is an array, in the fleet's order, with the result of
 * plan_shoot for each member that met no error. The command's arena owns it all. */
static shoot_fleet *dry_run_fleet(cli_context *cli, const cJSON **results, flow_error *err)
{
    wave_rules rules;
    const flow_graph *graph = NULL;
    shoot_fleet *fleet = cli_read_waves(cli, &rules, err) ? find_fleet(cli, &graph, err) : NULL;
    if (!fleet)
        return NULL;
    spool_start();
    const fleet_survey *survey = rules.sizes ? survey_fleet(fleet, graph, dry_run, results, err) : NULL;
    if (!rules.sizes)
        *results = fleet_collect(fleet, dry_run, graph);
    spool_stop();
    if (survey)
        add_waves(wave_run_new(fleet, rules, survey), *results);
    return survey || !rules.sizes ? fleet : NULL;
}

static void print_change(const cJSON *change)
{
    static const cli_style styles[] = {
        [DIFF_SAME] = STYLE_PLAIN, [DIFF_REMOVED] = STYLE_RED, [DIFF_ADDED] = STYLE_GREEN, [DIFF_GAP] = STYLE_DIM};

    flow_arena *arena = flow_arena_new();
    plan_action_words action = plan_actions[change_action(change)];
    cli_print(stdout, STYLE_BOLD, "# %s", kube_describe(arena, kube_ref_of(change_object(change))));
    cli_print(stdout, STYLE_PLAIN, " in the %s will be ", JSON_TEXT(change, "cluster"));
    cli_print(stdout, action.style, "%s\n", change_outcome(change));
    if (change_restarts_pods(change))
        cli_print(stdout, STYLE_YELLOW, "# This restarts its pods.\n");
    for (const diff_line *line = change_diff(arena, change); line->text; line++)
        cli_print(stdout, styles[line->kind], "  %c %s\n", change_sign(line->kind), line->text);
    cli_put("\n");
    flow_arena_free(arena);
}

static void print_plan(const cJSON *plan)
{
    size_t counts[ACTION_COUNT] = {0};
    JSON_EACH (change, JSON_AT(plan, "changes")) {
        print_change(change);
        counts[change_action(change)]++;
    }
    JSON_EACH (change, JSON_AT(plan, "cutsOff"))
        cli_print(stdout, STYLE_RED, "# This cuts off joined Nodes: %s.\n\n", json_text(change));
    cli_print(stdout, STYLE_BOLD, "Plan for %s: ", JSON_TEXT(plan, "shoot"));
    cli_print(stdout, STYLE_PLAIN, "%zu to create, %zu to change, %zu to delete.\n", counts[ACTION_CREATE],
        counts[ACTION_CHANGE], counts[ACTION_DELETE]);
}

static void print_plan_json(const cJSON *plan)
{
    flow_arena *arena = flow_arena_new();
    cJSON *changes = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (change, JSON_AT(plan, "changes")) {
        kube_ref ref = kube_ref_of(change_object(change));
        json_add(arena, changes,
            ITEM(STR("action", plan_actions[change_action(change)].name), STR("kind", ref.kind),
                STR("namespace", ref.namespace), STR("name", ref.name),
                BOOL("restartsPods", change_restarts_pods(change)), SPLICE(mask_change(arena, change))));
    }
    cli_put_json(arena, JSON(arena, SPLICE(plan), NODE("changes", changes)));
    flow_arena_free(arena);
}

static void print_waves(flow_arena *arena, const cJSON *plans)
{
    cJSON *waves = JSON_ARRAY(arena, NOTHING), *left = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (plan, plans) {
        int wave = (int)JSON_INTEGER(plan, "wave");
        while (cJSON_GetArraySize(waves) < wave)
            json_add(arena, waves, LIST(NULL, NOTHING));
        if (wave)
            json_add(arena, cJSON_GetArrayItem(waves, wave - 1), TEXT(JSON_TEXT(plan, "shoot")));
        else if (json_first(JSON_AT(plan, "changes")))
            json_add(arena, left, TEXT(JSON_TEXT(plan, "shoot")));
    }
    int number = 0;
    JSON_EACH (wave, waves) {
        cli_print(stdout, STYLE_BOLD, "%sWave %d: ", number ? "" : "\n", number + 1);
        cli_print(stdout, STYLE_PLAIN, "%s\n", text_or(cli_list(arena, wave), "none"));
        number++;
    }
    if (number && json_first(left))
        cli_print(stdout, STYLE_YELLOW, "Not started: %s\n", cli_list(arena, left));
}

static void print_in_full(const cli_context *cli, const cJSON *plans)
{
    bool first = true;
    JSON_EACH (plan, plans) {
        if (cli_wants_json(cli)) {
            print_plan_json(plan);
        } else if (json_first(JSON_AT(plan, "changes"))) {
            cli_put(first ? "" : "\n");
            print_plan(plan);
            first = false;
        }
    }
    if (!cli_wants_json(cli))
        print_waves(cli->arena, plans);
}

static void print_plans(const cli_context *cli, const shoot_fleet *fleet, const cJSON *plans, const cJSON *unlisted)
{
    flow_arena *arena = cli->arena;
    cJSON *unplanned = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (plan, plans)
        json_add(arena, unplanned, SPLICE(JSON_AT(plan, "unplanned")));
    unplanned = list_without(arena, unplanned, NULL);
    bool brief = cli_given(cli, FLAG_SUMMARY);
    if (text_equal(cli_text(cli, FLAG_OUTPUT_PLAN), "markdown")) {
        const cJSON *summary =
            JSON(arena, SPLICE(plan_summary(fleet, plans)), NODE("unlisted", unlisted), NODE("unplanned", unplanned));
        cli_put(plan_markdown(arena, summary, brief ? NULL : plans));
        return;
    }
    if (!brief)
        print_in_full(cli, plans);
    else if (cli_wants_json(cli))
        cli_put_json(arena, plan_summary(fleet, plans));
    else
        plan_summary_print(arena, plan_summary(fleet, plans));
    cli_print_unlisted(cli_wants_json(cli) ? stderr : stdout, unlisted);
    if (json_first(unplanned))
        cli_print(stderr, STYLE_DIM, "Left out, as only a real run can do them: %s\n", cli_list(arena, unplanned));
}

bool cli_plan(cli_context *cli, flow_error *err)
{
    const cJSON *plans;
    const shoot_fleet *fleet = dry_run_fleet(cli, &plans, err);
    if (!fleet)
        return false;
    const cJSON *unlisted = cli_fleet_unlisted(fleet);
    print_plans(cli, fleet, plans, unlisted);

    bool changing = json_first(unlisted);
    JSON_EACH (plan, plans)
        changing |= json_first(JSON_AT(plan, "changes")) != NULL;
    if (changing && cli_given(cli, FLAG_EXIT_CODE))
        cli_exit_with(cli, EXIT_CHANGES);
    if (!cli_fleet_verdict(cli, fleet, err))
        return false;
    if (fleet->from_folder && !unlisted && cli_given(cli, FLAG_EXIT_CODE))
        return flow_fail(err, FLOW_TRANSIENT, "--exit-code cannot tell whether the folder holds every stored shoot");
    if (!changing)
        cli_print(stderr, STYLE_GREEN, "No changes in %s.\n",
            fleet->count == 1 ? fleet->members[0].label : cli_count(cli->arena, fleet->count, "shoot"));
    return true;
}

#define CLUSTER_ANNOTATION "flowrun/cluster"

/* Objects for any cluster but the seed say which one they go into, and whose they are. */
static cJSON *object_of(flow_arena *arena, const cJSON *change, const char *owner)
{
    const char *cluster = JSON_TEXT(change, "cluster");
    cJSON *object = json_copy(arena, JSON_AT(change, "after"));
    if (object && !text_equal(cluster, "seed")) {
        const cJSON *annotations = JSON(arena, SPLICE(JSON_AT(object, "metadata", "annotations")),
            STR(CLUSTER_ANNOTATION, cluster), STR(NOTES_OWNER_ANNOTATION, owner));
        json_add(arena, JSON_AT(object, "metadata"), NODE("annotations", annotations));
    }
    return object;
}

/* The seed's objects first, and a namespace before what it holds. Masked names decide, as hashes differ by run. */
static cJSON *sorted(flow_arena *arena, const cJSON *objects)
{
    cJSON *by_key = JSON(arena, NOTHING), *in_order = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (object, objects) {
        kube_ref ref = kube_ref_of(object);
        const char *cluster = text_or(kube_annotation(object, CLUSTER_ANNOTATION), "");
        const char *key = flow_format(arena, "%s %s %s %s", cluster, text_or(ref.namespace, ""), ref.kind, ref.name);
        json_append(arena, by_key, key, json_alias(arena, object));
    }
    for (const cJSON **object = kube_sorted_members(arena, by_key); *object; object++)
        json_append(arena, in_order, NULL, json_alias(arena, *object));
    return in_order;
}

typedef struct {
    const flow_graph *graph;
    bool as_json;
} rendering;

/* Of each shoot only the text is kept until the fleet's end. */
static cJSON *render_shoot(const void *user, shoot_session *session, flow_error *err)
{
    const rendering *how = user;
    const cJSON *plan = dry_run(how->graph, session, err);
    if (!plan)
        return NULL;
    flow_arena *scratch = flow_arena_new();
    cJSON *objects = JSON_ARRAY(scratch, NOTHING);
    JSON_EACH (change, JSON_AT(plan, "changes"))
        json_add(scratch, objects, ELEMENT(object_of(scratch, change, session->label)));
    const char *text = cli_objects_text(scratch, sorted(scratch, mask_objects(scratch, objects)), how->as_json);
    cJSON *result = json_build(session->arena, TEXT(text));
    flow_arena_free(scratch);
    return result;
}

bool cli_render(cli_context *cli, flow_error *err)
{
    rendering how = {.as_json = cli_wants_json(cli)};
    shoot_fleet *fleet = find_fleet(cli, &how.graph, err);
    if (!fleet)
        return false;
    spool_start();
    const cJSON *texts = fleet_collect(fleet, render_shoot, &how);
    spool_stop();
    bool complete = cli_fleet_verdict(cli, fleet, err);
    if (complete || json_first(texts))
        cli_put_objects(texts, how.as_json);
    return complete;
}
