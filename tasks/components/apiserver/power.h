/* Starting the API server of a shoot that wakes, and stopping it, with no more waiting than serves somebody. */
#ifndef TASKS_COMPONENTS_APISERVER_POWER_H
#define TASKS_COMPONENTS_APISERVER_POWER_H

#include "tasks/shoot/shoot.h"

/* Starts a stopped API server beside etcd, and stops it again unless etcd soon serves data that it can read. It leaves
 * every failure but a cancellation for DeployKubeAPIServer to meet and name. */
bool apiserver_start_early(flow_attempt *at, flow_error *err);

/* Scales the API server to zero, and waits until its pods have ended. Requests that are under way may be cut off. */
bool apiserver_stop(flow_attempt *at, flow_error *err);

#endif
