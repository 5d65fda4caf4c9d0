/* Name resolution that a deadline can cut short. Safe from any thread. */
#ifndef TASKS_BASE_RESOLVE_H
#define TASKS_BASE_RESOLVE_H

#include "flow/task.h"
#include "tasks/base/json.h"

/* The IP addresses of a name, as a sorted array in the attempt's arena; an IP address gives itself. A name without an
 * address is a transient error. */
cJSON *resolve_host(flow_attempt *at, const char *host, flow_error *err);

#endif
