/* What we intend an object to be, against what it is. Pure functions; results belong to the arena. */
#ifndef TASKS_KUBE_INTERNAL_INTENT_H
#define TASKS_KUBE_INTERNAL_INTENT_H

#include "tasks/kube/object.h"

#define KUBE_MANAGER "flowrun"
#define KUBE_INTENT_ANNOTATION "flowrun/intent"
/* On an object that existed before we first applied to it. What others put there stays. */
#define KUBE_ADOPTED_ANNOTATION "flowrun/adopted"

/* A copy without status and without the metadata that the server keeps. */
cJSON *kube_essence(flow_arena *arena, const cJSON *object);

/* The object as it is sent: its essence without nulls, stringData encoded, with our label and annotations. `live` may
 * be NULL. */
cJSON *kube_intent(flow_arena *arena, const cJSON *object, const cJSON *live);

/* What applying the intent would make of `live`, which may be NULL. If that equals `live`, there is nothing to do. */
cJSON *kube_predict(flow_arena *arena, const cJSON *live, const cJSON *intent);

/* An apply removes only what its manager owns. This moves to us, in the managedFields of `live`, what others added and
 * we don't tolerate, and tells whether there was any. */
bool kube_claim_strays(flow_arena *arena, cJSON *live, const cJSON *intent);

/* Our entry in managedFields, or NULL. */
cJSON *kube_our_entry(const cJSON *live);
/* The item of a list that a managedFields key such as k:{"name":"web"} or v:"text" stands for, or NULL. */
const cJSON *kube_item_at(flow_arena *arena, const cJSON *list, const char *key);

#endif
