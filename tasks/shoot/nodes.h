/* The labels by which a shoot's Node says which pool it belongs to. */
#ifndef TASKS_SHOOT_NODES_H
#define TASKS_SHOOT_NODES_H

#define NODE_POOL_LABEL "worker.gardener.cloud/pool"
#define NODE_VERSION_LABEL "worker.gardener.cloud/kubernetes-version"

#endif
