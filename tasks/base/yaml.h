/* YAML and JSON files, through libyaml. The arena owns every result. */
#ifndef TASKS_BASE_YAML_H
#define TASKS_BASE_YAML_H

#include "flow/source.h"
#include "tasks/base/json.h"

typedef enum { YAML_SCALAR, YAML_SEQUENCE, YAML_MAPPING } yaml_kind;

/* Aliases and merge keys are resolved, and a repeated key is an error unless both its values are the same. Scalars keep
 * their source text, so that the field that reads one decides its type. */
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

/* What one file may hold. The size is for callers to give to flow_source_read. */
enum {
    YAML_SIZE_LIMIT = 16 << 20,
    YAML_DOCUMENT_LIMIT = 20000,
    YAML_DEPTH_LIMIT = 100,
    YAML_VALUE_LIMIT = 1000000, /* an alias counts as all that it stands for, here and against the size */
};

/* A sequence of the source's documents, without the empty ones. Errors and positions in a document that may hold a
 * credential (a Secret, a token, a password, a private key) show no excerpt. */
const yaml_value *yaml_read(flow_arena *arena, const flow_source *source, flow_error *err);

/* The same one document at a time, so that a malformed one does not hide those after it. */
typedef struct yaml_reader yaml_reader;
yaml_reader *yaml_reader_new(flow_arena *arena, const flow_source *source);
/* Sets `document` to NULL at the end, which also follows a failure at one of the file's limits. */
bool yaml_next(yaml_reader *reader, const yaml_value **document, flow_error *err);

/* The same in the memory of one document. `arena` holds it, and is freed after the visit. Stops at the first failure.
 */
typedef bool yaml_visitor(flow_arena *arena, void *user, const yaml_value *document, flow_error *err);
bool yaml_each(const flow_source *source, yaml_visitor *visit, void *user, flow_error *err);

/* NULL if `mapping` is NULL or no mapping, or the member is missing or null. */
const yaml_value *yaml_member(const yaml_value *mapping, const char *key);
/* The text of such a member; NULL too if it is no scalar. */
const char *yaml_text(const yaml_value *mapping, const char *key);
#define YAML_EACH(item, parent) \
    for (const yaml_value *(item) = (parent) ? (parent)->first : NULL; (item); (item) = (item)->next)

/* What a value without quotes means to kubectl, which follows YAML 1.1: "no" is false, and 010 is 8. */
extern const char *const yaml_true_words[], *const yaml_false_words[]; /* NULL-ended */
bool yaml_is_null(const yaml_value *value);
bool yaml_boolean(const yaml_value *value, bool *result);
bool yaml_integer(const yaml_value *value, int64_t *result);
bool yaml_real(const yaml_value *value, double *result);

/* For values without a schema: types plain scalars as kubectl does. */
cJSON *yaml_to_json(flow_arena *arena, const yaml_value *value);
/* The reverse, borrowing the tree's texts. The values have no position. */
yaml_value *yaml_from_json(flow_arena *arena, const cJSON *node);

/* One document, without "---". Strings that any YAML version could take for something else are quoted. */
char *yaml_print(flow_arena *arena, const cJSON *node);

#endif
