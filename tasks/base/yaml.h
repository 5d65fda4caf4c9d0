/* YAML and JSON files, through libyaml. The arena owns every result. */
#ifndef TASKS_BASE_YAML_H
#define TASKS_BASE_YAML_H

#include "flow/source.h"
#include "tasks/base/json.h"

typedef enum { YAML_SCALAR, YAML_SEQUENCE, YAML_MAPPING } yaml_kind;

/* Aliases and merge keys are resolved, and a repeated key is an error. Scalars keep their source text, so that the
 * field that reads one decides its type. */
typedef struct yaml_value yaml_value;
struct yaml_value {
    yaml_kind kind;
    flow_position position;
    const char *key; /* in a mapping */
    flow_position key_position;
    const char *text;
    bool plain; /* written without quotes */
    const yaml_value *first, *next;
};

/* A sequence of the source's documents, without the empty ones. */
const yaml_value *yaml_read(flow_arena *arena, const flow_source *source, flow_error *err);

/* NULL if `mapping` is NULL or no mapping, or the member is missing or null. */
const yaml_value *yaml_member(const yaml_value *mapping, const char *key);
#define YAML_EACH(item, parent) \
    for (const yaml_value *item = (parent) ? (parent)->first : NULL; (item); (item) = (item)->next)

/* For values without a schema: types plain scalars as kubectl does. */
cJSON *yaml_to_json(flow_arena *arena, const yaml_value *value);

/* One document, without "---". Strings that any YAML version could take for something else are quoted. */
char *yaml_print(flow_arena *arena, const cJSON *node);

#endif
