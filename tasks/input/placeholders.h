/* Fills the ${name} in what users write. Pure; results belong to the arena. */
#ifndef TASKS_INPUT_PLACEHOLDERS_H
#define TASKS_INPUT_PLACEHOLDERS_H

#include "tasks/base/index.h"
#include "tasks/base/yaml.h"

/* What fills the placeholders. Any member may be left out. */
typedef struct {
    const cJSON *values;    /* an add-on's texts by name, in which $${ stands for ${ */
    const cJSON *typed;     /* an array of the names of those that were numbers or booleans */
    const cJSON *variables; /* the shoot's own */
    bool without_shoot;     /* there is none, so a placeholder of the shoot's is an error */
    text_index *used;       /* gets each value that is filled in, by its name */
} placeholders;

/* A copy of parsed YAML in which, inside each scalar, a known ${name} is replaced and $${name} becomes ${name}. What
 * was put in is not looked at again. `*added` sums the bytes that the values add to a file's documents. Fails, as
 * FLOW_INVALID, if that is more than a file may hold. */
const yaml_value *placeholders_fill(
    flow_arena *arena, const yaml_value *document, const placeholders *known, size_t *added, flow_error *err);

/* The same for one text, which stays as it is if it is NULL or would grow too long. */
const char *placeholders_fill_text(flow_arena *arena, const char *text, const cJSON *variables);

#endif
