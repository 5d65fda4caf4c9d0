/* Foresees a server-side apply. Pure functions; results belong to the arena. */
#ifndef TASKS_KUBE_OBJECT_PREDICT_H
#define TASKS_KUBE_OBJECT_PREDICT_H

#include "tasks/kube/object/ownership.h"

/* What applying the intent would make of `live`, which may be NULL. If that equals `live`, there is nothing to do.
 * Members that the intent does not have are shared with `live`. */
cJSON *kube_predict(flow_arena *arena, const cJSON *live, const cJSON *intent);

/* Whether our last apply to `live` was of the same manifest as this intent. */
bool kube_was_applied(const cJSON *live, const cJSON *intent);

/* The item of a list that a managedFields key such as k:{"name":"web"} or v:"text" stands for, or NULL. */
const cJSON *kube_item_at(flow_arena *arena, const cJSON *list, const char *key);

#endif
