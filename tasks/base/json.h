/* JSON literals and look-ups over cJSON. Every tree belongs to the arena that made it: never call cJSON_Delete. A tree
 * that nobody changes may be read from any thread. Text only ever becomes a string node, so it cannot alter a
 * structure. */
#ifndef TASKS_BASE_JSON_H
#define TASKS_BASE_JSON_H

#include "flow/arena.h"

#include <cjson/cJSON.h>
#include <stdint.h>

/* From here on cJSON would print an integer with an exponent, and soon round it. */
#define JSON_LONG_INTEGER INT64_C(1000000000000000)

typedef enum {
    JSON_NOTHING,
    JSON_STR,
    JSON_INT,
    JSON_BOOL,
    JSON_OBJ,
    JSON_LIST,
    JSON_STRS,
    JSON_NODE,
    JSON_SPLICE,
    JSON_END
} json_field_kind;

/* A description of a member or an item. It borrows its values, and lives as long as the enclosing block. */
typedef struct json_field {
    json_field_kind kind;
    const char *key;
    union {
        const char *text;
        int64_t number;
        bool flag;
        const struct json_field *fields;
        const char *const *texts;
        const cJSON *node;
    };
} json_field;

#define JSON_FIELDS(...) ((const json_field[]){__VA_ARGS__, {.kind = JSON_END}})

/* Members. A NULL text, list or node leaves the member out; a later member replaces an earlier one of the same key. */
#define STR(name, value) ((json_field){JSON_STR, name, .text = (value)})
#define INT(name, value) ((json_field){JSON_INT, name, .number = (value)})
#define BOOL(name, value) ((json_field){JSON_BOOL, name, .flag = (value)})
#define OBJ(name, ...) ((json_field){JSON_OBJ, name, .fields = JSON_FIELDS(__VA_ARGS__)})
#define LIST(name, ...) ((json_field){JSON_LIST, name, .fields = JSON_FIELDS(__VA_ARGS__)})
#define STRS(name, values) ((json_field){JSON_STRS, name, .texts = (values)}) /* NULL-ended */
#define NODE(name, value) ((json_field){JSON_NODE, name, .node = (value)})    /* copied */

/* Items of a LIST. */
#define ITEM(...) OBJ(NULL, __VA_ARGS__)
#define TEXT(value) STR(NULL, value)
#define ELEMENT(value) NODE(NULL, value)

/* Copies an object's members, or an array's items, into the enclosing one. */
#define SPLICE(value) ((json_field){JSON_SPLICE, NULL, .node = (value)})
#define NOTHING ((json_field){.kind = JSON_NOTHING}) /* OBJ("emptyDir", NOTHING) is {} */
#define WHEN(condition, field) ((condition) ? (field) : NOTHING)
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

#define JSON(arena, ...) json_build(arena, OBJ(NULL, __VA_ARGS__))
#define JSON_ARRAY(arena, ...) json_build(arena, LIST(NULL, __VA_ARGS__))
cJSON *json_build(flow_arena *arena, json_field field);

/* Sets a member of an object, or appends an item to an array, that this arena owns. */
void json_add(flow_arena *arena, cJSON *parent, json_field field);
void json_remove(cJSON *object, const char *key);
cJSON *json_copy(flow_arena *arena, const cJSON *node);

/* For building large trees: moves `node`, which has no parent, to the end of `parent`. Does not look for an earlier
 * member of that key, which is NULL in an array. */
void json_append(flow_arena *arena, cJSON *parent, const char *key, cJSON *node);
/* The same for a node that has its key already. It is cJSON_AddItemToArray, which is too hot for a call into a library.
 */
static inline void json_link(cJSON *parent, cJSON *node)
{
    cJSON *first = parent->child;
    if (first) {
        node->prev = first->prev;
        first->prev->next = node;
        first->prev = node;
    } else {
        parent->child = node->prev = node;
        node->next = NULL;
    }
}
/* A node without a parent that shares what is inside `node`. Neither may be changed later. */
cJSON *json_alias(flow_arena *arena, const cJSON *node);
/* Appends such an alias, under the key that `node` has. */
void json_borrow(flow_arena *arena, cJSON *parent, const cJSON *node);
cJSON *json_null(flow_arena *arena);
cJSON *json_real(flow_arena *arena, double value);

/* NULL unless the bytes are JSON. A C string cannot hold "\u0000", so that becomes U+FFFD. */
cJSON *json_parse(flow_arena *arena, const char *bytes, size_t size);
/* Compact and valid UTF-8. Integers are exact over all of int64: those of more than 15 digits are cJSON_Raw nodes. */
char *json_print(flow_arena *arena, const cJSON *node);
/* The same as the text of a file, with a line for each member. */
char *json_print_indented(flow_arena *arena, const cJSON *node);
/* The order of members does not count. NULL equals only NULL. */
bool json_equal(const cJSON *a, const cJSON *b);

/* Look-ups along a path of keys. A NULL node, a missing key, a null and a wrong type all give NULL, 0 or false. */
#define JSON_AT(node, ...) json_at(node, TEXTS(__VA_ARGS__))
#define JSON_TEXT(node, ...) json_text(JSON_AT(node, __VA_ARGS__))
#define JSON_INTEGER(node, ...) json_integer(JSON_AT(node, __VA_ARGS__))
#define JSON_TRUE(node, ...) json_true(JSON_AT(node, __VA_ARGS__))
cJSON *json_at(const cJSON *node, const char *const *path);
const char *json_text(const cJSON *node);
int64_t json_integer(const cJSON *node);
bool json_true(const cJSON *node);
/* Here a null counts as a value. */
cJSON *json_member(const cJSON *object, const char *key);

/* The first item of an array whose member `key` is the string `value`. */
cJSON *json_find(const cJSON *array, const char *key, const char *value);
/* Whether an array holds this string. */
bool json_contains(const cJSON *array, const char *text);
size_t json_count(const cJSON *node);

/* The items of an array or the members of an object; none for NULL. */
#define JSON_EACH(item, parent) for (cJSON * (item) = json_first(parent); (item); (item) = (item)->next)
static inline cJSON *json_first(const cJSON *parent)
{
    return parent ? parent->child : NULL;
}

#endif
