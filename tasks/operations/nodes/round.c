#include "tasks/operations/nodes/round.h"

#include "tasks/base/text.h"
#include "tasks/components/workers/certificates.h"
#include "tasks/components/workers/nodes.h"
#include "tasks/credentials/access.h"

#include <stdlib.h>

upgrade_round round_new(flow_arena *arena, node_target target, const char *only, const cJSON *refused)
{
    round_pool *pools = FLOW_NEW(arena, round_pool, target.s->spec->pool_count);
    for (size_t i = 0; i < target.s->spec->pool_count; i++)
        pools[i].outdated = JSON_ARRAY(arena, NOTHING);
    return (upgrade_round){arena, target, only, refused, index_new(arena), pools, JSON_ARRAY(arena, NOTHING),
        JSON_ARRAY(arena, NOTHING), JSON_ARRAY(arena, NOTHING)};
}

/* The list that the Node belongs in; NULL if an upgrade has nothing to do with it. */
static cJSON *list_for(const upgrade_round *round, const round_pool *pool, const cJSON *node)
{
    flow_arena *scratch = flow_arena_new();
    unsigned differences = node_differences(scratch, &round->target, node);
    flow_arena_free(scratch);
    if (node_has_own_kubelet(node) || json_find(round->refused, "node", kube_name(node)))
        differences &= ~(unsigned)DIFFERS_IN_CERTIFICATE;

    if (kube_label(node, NODE_UPGRADE_LABEL))
        return round->unfinished;
    if (!(differences & (DIFFERS_IN_KUBELET | DIFFERS_IN_VERSION_LABEL)))
        return NULL;
    if (node_has_own_kubelet(node) && differences & DIFFERS_IN_KUBELET)
        return round->own;
    return node_why_unready(node) ? round->unready : pool->outdated;
}

void round_add_node(upgrade_round *round, const cJSON *node)
{
    const shoot_spec *spec = round->target.s->spec;
    const shoot_pool *pool = node_pool(spec, node);
    if (!pool || (round->only && !text_equal(round->only, pool->name)) || index_get(round->seen, kube_name(node)))
        return;
    index_set(round->seen, text_copy(round->arena, kube_name(node)), round);
    round_pool *counted = &round->pools[pool - spec->pools];
    counted->size++;
    cJSON *list = list_for(round, counted, node);
    if (list)
        json_add(round->arena, list, TEXT(kube_name(node)));
}

static bool is_percentage(const shoot_pool *pool)
{
    return pool->max_unavailable && text_ends(pool->max_unavailable, "%");
}

/* Gardener's default is 0, as it adds a machine first. flowrun cannot, so it is at least one. */
static size_t most_unavailable(const shoot_pool *pool, size_t size)
{
    size_t number = strtoul(text_or(pool->max_unavailable, "0"), NULL, 10);
    size_t most = is_percentage(pool) ? size * number / 100 : number;
    return most ? most : 1;
}

const cJSON *round_choice(const upgrade_round *round)
{
    const shoot_spec *spec = round->target.s->spec;
    if (json_first(round->unfinished))
        return round->unfinished;
    cJSON *chosen = JSON_ARRAY(round->arena, NOTHING);
    for (size_t i = 0; i < spec->pool_count && !json_first(chosen); i++) {
        size_t room = most_unavailable(&spec->pools[i], round->pools[i].size);
        for (const cJSON *name = json_first(round->pools[i].outdated); name && room; name = name->next, room--)
            json_add(round->arena, chosen, ELEMENT(name));
    }
    return chosen;
}

cJSON *round_forecast(flow_arena *arena, const upgrade_round *round)
{
    const shoot_spec *spec = round->target.s->spec;
    cJSON *rounds = JSON_ARRAY(arena, NOTHING), *names = NULL;
    for (size_t i = 0; i < spec->pool_count; i++) {
        size_t count = 0, room = most_unavailable(&spec->pools[i], round->pools[i].size);
        JSON_EACH (name, round->pools[i].outdated) {
            if (is_percentage(&spec->pools[i]))
                return rounds;
            if (count++ % room == 0)
                json_append(arena, rounds, NULL, names = JSON_ARRAY(arena, NOTHING));
            json_add(arena, names, ELEMENT(name));
        }
    }
    return rounds;
}

static bool add_nodes(flow_attempt *at, void *round, const cJSON *page, flow_error *err)
{
    JSON_EACH (node, page)
        round_add_node(round, node);
    return flow_alive(at, err);
}

static bool begin(flow_attempt *at, const char *only, upgrade_round *round, flow_error *err)
{
    node_target target;
    const cJSON *refused = certificates_approve(at, err);
    if (!refused || !node_target_read(at, &target, err))
        return false;
    *round = round_new(flow_arena_of(at), target, only, refused);
    return true;
}

bool round_read(flow_attempt *at, const char *only, round_queue *queue, upgrade_round *round, flow_error *err)
{
    if (!begin(at, only, round, err) || !nodes_each(at, NODES_WHOLE, add_nodes, round, err))
        return false;
    flow_arena_free(queue->arena);
    queue->arena = flow_arena_new();
    queue->rounds = round_forecast(queue->arena, round);
    return true;
}

static void add_node(void *round, const cJSON *named, const cJSON *node)
{
    (void)named;
    round_add_node(round, node);
}

/* Looks only at the Nodes of these names, and at those that another command may have begun with. */
static bool read_some(flow_attempt *at, const char *only, const cJSON *names, upgrade_round *round, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    cJSON *nodes = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (name, names)
        json_append(arena, nodes, NULL, KUBE_OBJECT(arena, KUBE_REF(KUBE_NODE, NULL, json_text(name)), NOTHING));
    kube_client *client = shoot_client(at, err);
    return client && begin(at, only, round, err) &&
           kube_each(at, client, KUBE_ALL(KUBE_NODE, NULL, NODE_UPGRADE_LABEL), add_nodes, round, err) &&
           kube_visit_all(at, client, nodes, add_node, round, err);
}

const cJSON *round_take(flow_attempt *at, const char *only, round_queue *queue, flow_error *err)
{
    upgrade_round round;
    const cJSON *expected = json_first(queue->rounds);
    if (expected && !read_some(at, only, expected, &round, err))
        return NULL;
    if ((!expected || !json_first(round_choice(&round))) && !round_read(at, only, queue, &round, err))
        return NULL;
    if (!json_first(round.unfinished))
        cJSON_DetachItemViaPointer(queue->rounds, json_first(queue->rounds));
    return round_choice(&round);
}
