/* The heap, for the few things that grow or outlive an arena. Running out of memory ends the process. */
#ifndef FLOW_INTERNAL_MEMORY_H
#define FLOW_INTERNAL_MEMORY_H

#include "flow/arena.h"

/* Passes on the result of an allocation, unless it is NULL. */
void *flow_must(void *allocated);

/* Makes room for element number `count` of an array that starts as NULL and has only ever grown by this call. */
void *flow_grow(void *array, size_t count, size_t element_size);

#endif
