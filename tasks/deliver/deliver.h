/* Gets bundles of objects into the shoot, directly or as ManagedResources; callers don't know which. Any task may call
 * these. */
#ifndef TASKS_DELIVER_DELIVER_H
#define TASKS_DELIVER_DELIVER_H

#include "tasks/shoot/shoot.h"

/* Makes the bundles' contents exactly these. `bundles` is an array of {"name", "labels", "objects"}; every bundle has
 * the label `component`. */
bool deliver(flow_attempt *at, const cJSON *bundles, flow_error *err);

/* Waits until the bundles that match a label selector are applied and healthy. */
bool deliver_wait(flow_attempt *at, const char *selector, flow_error *err);

/* Removes the bundles that match the selector, except those that `keep` (an array of names, or NULL) lists. */
bool deliver_remove(flow_attempt *at, const char *selector, const cJSON *keep, flow_error *err);
bool deliver_wait_removed(flow_attempt *at, const char *selector, const cJSON *keep, flow_error *err);

#endif
