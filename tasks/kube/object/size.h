/* Keeps work on many objects, or on large ones, within bounded memory. Pure; results belong to the arena. */
#ifndef TASKS_KUBE_OBJECT_SIZE_H
#define TASKS_KUBE_OBJECT_SIZE_H

#include "tasks/kube/object/object.h"

/* Bytes of JSON that are read or written at a time. Their trees and copies take ten to twenty times as much. */
enum { KUBE_PORTION_SIZE = 2 << 20 };

/* Whether the object is best read by itself, and not kept. A definition that is only named counts as large. */
bool kube_is_large(const cJSON *object);

/* Borrows objects of an array from `*next` on, and moves that past them: `most`, or fewer if they fill a portion. */
cJSON *kube_portion(flow_arena *arena, const cJSON **next, size_t most);

#endif
