/* The machines that have joined a shoot, as its Nodes show them. Results belong to the arena or the attempt. */
#ifndef TASKS_COMPONENTS_WORKERS_NODES_H
#define TASKS_COMPONENTS_WORKERS_NODES_H

#include "tasks/shoot/health.h"
#include "tasks/shoot/shoot.h"

/* Keeps a Node in the pool that flowrun first saw it in. No kubelet can change it. */
#define NODE_KEPT_POOL_LABEL NODE_PROTECTED_PREFIX "flowrun-pool"

/* The pool that this label names, or else the Node's own; NULL if the Shoot has neither. Pure. */
const shoot_pool *node_pool(const shoot_spec *spec, const cJSON *node);
/* False if its kubelet has reported none. Pure. */
bool node_kubelet_version(const cJSON *node, version *release);
/* NULL for a ready Node. Pure. */
const char *node_why_unready(const cJSON *node);
/* Whether its kubelet has stopped reporting. Pure. */
bool node_is_unreachable(const cJSON *node);

typedef struct {
    flow_time now;
    flow_time
        serving_since; /* when the API server came back from a sleep, a restore or an outage; `now` if it has not */
} node_clock;

bool node_clock_read(flow_attempt *at, node_clock *clock, flow_error *err);
/* For how long the Node has been unreachable although it could have reported. It is 0 for all Nodes during the first
 * quarter of an hour, in which machines that were stopped with the shoot come back. Pure. */
flow_time node_unreachable_for(const cJSON *node, node_clock clock);

/* Visits all Nodes, a page at a time. A visitor must bring its own arena for what it keeps. */
typedef enum { NODES_METADATA, NODES_WHOLE } nodes_detail;
bool nodes_each(flow_attempt *at, nodes_detail detail, kube_page_visitor *visit, void *user, flow_error *err);

/* A merge patch from two objects, either of which may be NULL. A null in them removes its key. Pure. */
cJSON *node_patch(flow_arena *arena, const char *name, const cJSON *labels, const cJSON *annotations);

/* Patches thousands of Nodes in bounded memory, and passes over those that are gone. `nodes` is an array of patches or,
 * if there is a `revise`, of objects that name the Nodes from whose present state that makes a patch or NULL. */
bool nodes_patch(flow_attempt *at, const cJSON *nodes, kube_reviser *revise, const void *user, flow_error *err);

/* The oldest version among the kubelets, and the name of a Node that has it; that stays NULL if there is none. */
typedef struct {
    const char *node;
    version release;
} oldest_kubelet;
bool nodes_find_oldest(flow_attempt *at, oldest_kubelet *oldest, flow_error *err);

bool nodes_any(flow_attempt *at, bool *any, flow_error *err);
/* An array of their names. */
cJSON *nodes_names(flow_attempt *at, flow_error *err);

/* A check_in_shoot. Nodes that are not ready get a warning, and are a problem if no other is ready. */
bool nodes_check(flow_attempt *at, health_report *report, flow_error *err);

/* For later checks: how many pods a workload of the shoot lacks only because their Nodes are not ready. */
bool nodes_count_stranded_pods(
    flow_attempt *at, const health_report *report, const cJSON *workload, int64_t *count, flow_error *err);

/* Takes "unready" from an item of deliver_health whose workloads all serve, and lack only such pods. */
bool nodes_excuse_bundle(flow_attempt *at, const health_report *report, cJSON *bundle, flow_error *err);

#endif
