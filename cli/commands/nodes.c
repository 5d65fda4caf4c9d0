/* Lists a shoot's Nodes, upgrades them, or removes one. */
#include "cli/arguments/signals.h"
#include "cli/commands/reconcile.h"
#include "cli/output/table.h"
#include "tasks/base/text.h"
#include "tasks/operations/nodes/list.h"
#include "tasks/operations/nodes/remove.h"
#include "tasks/operations/nodes/upgrade.h"

#define PAUSE_BETWEEN_ROUNDS FLOW_SECOND /* in which a run that waits for the lock takes it */
#define LOCK_WAIT_BETWEEN_ROUNDS (15 * FLOW_MINUTE)

static void print_nodes(flow_arena *arena, const cJSON *nodes)
{
    cli_table *table = cli_table_new(arena, TEXTS("NODE", "POOL", "STATE", "KUBELET", "DIFFERS IN"));
    JSON_EACH (node, nodes) {
        bool ready = JSON_TRUE(node, "ready");
        const char *differences = cli_list(arena, JSON_AT(node, "differences"));
        cli_table_cell(table, STYLE_PLAIN, "%s", JSON_TEXT(node, "name"));
        cli_table_cell(table, STYLE_PLAIN, "%s", text_or(JSON_TEXT(node, "pool"), "-"));
        cli_table_cell(table, ready ? STYLE_GREEN : STYLE_RED, "%s%s%s", ready ? "ready" : "unready",
            JSON_TRUE(node, "cordoned") ? ",cordoned" : "", JSON_TRUE(node, "upgrading") ? ",upgrading" : "");
        cli_table_cell(table, STYLE_PLAIN, "%s%s", text_or(JSON_TEXT(node, "version"), "-"),
            JSON_TRUE(node, "ownKubelet") ? " (own)" : "");
        cli_table_cell(table, differences ? STYLE_YELLOW : STYLE_PLAIN, "%s", text_or(differences, "-"));
    }
    cli_table_print(table);
}

static bool list(cli_context *cli, flow_error *err)
{
    const char *pool = cli_text(cli, FLAG_POOL);
    shoot_session *session = cli_inspect_one(cli, err);
    if (!session)
        return false;
    const cJSON *nodes = nodes_check_shoot(cli->arena, &session->shoot, pool, err)
                             ? nodes_list(session_attempt(session, cli_request_timeout(cli)), pool, err)
                             : NULL;
    if (!nodes)
        return flow_wrap(err, "%s", session->label);
    if (cli_wants_json(cli)) {
        JSON_EACH (node, nodes)
            cli_put_json(cli->arena, node);
    } else if (json_first(nodes)) {
        print_nodes(cli->arena, nodes);
    } else {
        cli_print(stderr, STYLE_PLAIN, "No Nodes found.\n");
    }
    return true;
}

/* Whether the last round of an upgrade has asked for another, and with which Nodes. A command runs once in a process.
 */
static bool again;
static round_queue queue;

static bool prepare(cli_context *cli, shoot_fleet *fleet, flow_error *err)
{
    if (fleet->count != 1)
        return flow_fail(err, FLOW_INVALID, "nodes takes one shoot, but %zu were chosen", fleet->count);
    nodes_request *request = FLOW_NEW(cli->arena, nodes_request, 1);
    *request = (nodes_request){cli_text(cli, FLAG_POOL), cli_text(cli, FLAG_REMOVE), &again, &queue};
    fleet->command.arguments = request;
    /* A CronJob may have taken its turn. */
    if (again && !cli_given(cli, FLAG_LOCK_WAIT))
        fleet->command.lock_wait = LOCK_WAIT_BETWEEN_ROUNDS;
    again = false;
    return true;
}

/* Each round has an arena of its own, so that its connections and threads end with it. */
static bool run_round(cli_context *cli, const flow_graph *graph, const shoot_operation *operation, flow_error *err)
{
    flow_arena *lasting = cli->arena;
    cli->arena = flow_arena_new();
    bool done = cli_run_on_shoots(cli, graph, operation, prepare, err);
    flow_arena_free(cli->arena);
    cli->arena = lasting;
    return done;
}

bool cli_nodes(cli_context *cli, flow_error *err)
{
    if (!cli_refuse_beside(cli, FLAG_REMOVE, FLAG_BIT(FLAG_UPGRADE) | FLAG_BIT(FLAG_POOL), err))
        return false;
    if (!cli_given(cli, FLAG_UPGRADE) && !cli_given(cli, FLAG_REMOVE))
        return cli_given(cli, FLAG_FORCE) || cli_given(cli, FLAG_GRAPH)
                   ? flow_fail(err, FLOW_INVALID, "--force and --graph need --upgrade or --remove")
                   : list(cli, err);

    const shoot_operation *operation = cli_given(cli, FLAG_UPGRADE) ? &operation_upgrade_nodes : &operation_remove_node;
    cli->options.graph = text_or(cli->options.graph, operation->graph);
    const flow_graph *graph = cli_load_graph(cli, err);
    if (!graph)
        return false;
    cli_signals_watch(cli);
    bool done;
    do
        done = run_round(cli, graph, operation, err);
    while (done && again &&
           flow_sleep(flow_attempt_new(cli->arena, cli->cancel, FLOW_NEVER, NULL), PAUSE_BETWEEN_ROUNDS, err));
    flow_arena_free(queue.arena);
    return done && !again;
}
