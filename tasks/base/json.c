/* Builds, compares and searches trees. Nodes are laid out as cJSON lays them out, but in an arena. */
#include "tasks/base/json.h"

#include "tasks/base/text.h"

#include <inttypes.h>
#include <string.h>

static cJSON *new_node(flow_arena *arena, int type)
{
    cJSON *node = FLOW_NEW(arena, cJSON, 1);
    node->type = type;
    return node;
}

static cJSON *new_string(flow_arena *arena, const char *text)
{
    cJSON *node = new_node(arena, cJSON_String);
    node->valuestring = text_copy(arena, text);
    return node;
}

cJSON *json_null(flow_arena *arena)
{
    return new_node(arena, cJSON_NULL);
}

cJSON *json_real(flow_arena *arena, double value)
{
    cJSON *node = new_node(arena, cJSON_Number);
    cJSON_SetNumberHelper(node, value);
    return node;
}

static cJSON *new_integer(flow_arena *arena, int64_t value)
{
    cJSON *node = json_real(arena, (double)value);
    if (value <= -JSON_LONG_INTEGER || value >= JSON_LONG_INTEGER) {
        node->type = cJSON_Raw;
        node->valuestring = flow_format(arena, "%" PRId64, value);
    }
    return node;
}

void json_append(flow_arena *arena, cJSON *parent, const char *key, cJSON *node)
{
    node->string = text_copy(arena, key);
    json_link(parent, node);
}

cJSON *json_alias(flow_arena *arena, const cJSON *node)
{
    cJSON *alias = new_node(arena, node->type);
    *alias = *node;
    alias->next = alias->prev = NULL;
    return alias;
}

void json_borrow(flow_arena *arena, cJSON *parent, const cJSON *node)
{
    cJSON *alias = json_alias(arena, node);
    alias->string = parent->type == cJSON_Object ? node->string : NULL;
    json_link(parent, alias);
}

cJSON *json_member(const cJSON *object, const char *key)
{
    if (!object || object->type != cJSON_Object)
        return NULL;
    cJSON *item = object->child;
    while (item && (item->string[0] != key[0] || strcmp(item->string, key) != 0))
        item = item->next;
    return item;
}

static void put(flow_arena *arena, cJSON *parent, const char *key, cJSON *node)
{
    cJSON *earlier = json_member(parent, key);
    if (!earlier) {
        json_append(arena, parent, parent->type == cJSON_Object ? key : NULL, node);
        return;
    }
    node->string = earlier->string;
    node->prev = earlier->prev;
    node->next = earlier->next;
    *earlier = *node;
}

cJSON *json_copy(flow_arena *arena, const cJSON *node)
{
    if (!node)
        return NULL;
    cJSON *copy = new_node(arena, node->type);
    copy->valueint = node->valueint;
    copy->valuedouble = node->valuedouble;
    copy->valuestring = text_copy(arena, node->valuestring);
    JSON_EACH (item, node)
        json_append(arena, copy, item->string, json_copy(arena, item));
    return copy;
}

static cJSON *new_parent(flow_arena *arena, int type, const json_field *fields)
{
    cJSON *parent = new_node(arena, type);
    for (; fields->kind != JSON_END; fields++)
        json_add(arena, parent, *fields);
    return parent;
}

static cJSON *new_strings(flow_arena *arena, const char *const *texts)
{
    cJSON *array = new_node(arena, cJSON_Array);
    for (; *texts; texts++)
        json_append(arena, array, NULL, new_string(arena, *texts));
    return array;
}

cJSON *json_build(flow_arena *arena, json_field field)
{
    switch (field.kind) {
    case JSON_STR:
        return field.text ? new_string(arena, field.text) : NULL;
    case JSON_INT:
        return new_integer(arena, field.number);
    case JSON_BOOL:
        return new_node(arena, field.flag ? cJSON_True : cJSON_False);
    case JSON_OBJ:
        return new_parent(arena, cJSON_Object, field.fields);
    case JSON_LIST:
        return new_parent(arena, cJSON_Array, field.fields);
    case JSON_STRS:
        return field.texts ? new_strings(arena, field.texts) : NULL;
    case JSON_NODE:
    case JSON_SPLICE:
        return json_copy(arena, field.node);
    default:
        return NULL;
    }
}

void json_add(flow_arena *arena, cJSON *parent, json_field field)
{
    if (field.kind == JSON_SPLICE) {
        JSON_EACH (item, field.node)
            put(arena, parent, item->string, json_copy(arena, item));
        return;
    }
    cJSON *node = json_build(arena, field);
    if (node)
        put(arena, parent, field.key, node);
}

void json_remove(cJSON *object, const char *key)
{
    cJSON_DetachItemViaPointer(object, json_member(object, key));
}

/* cJSON_Compare visits each level twice, which is exponential in the depth, and rounds numbers. */
static bool children_equal(const cJSON *a, const cJSON *b)
{
    const cJSON *beside = b->child;
    JSON_EACH (item, a) {
        if (!beside)
            return false;
        bool in_step = a->type == cJSON_Array || strcmp(item->string, beside->string) == 0;
        if (!json_equal(item, in_step ? beside : json_member(b, item->string)))
            return false;
        beside = beside->next;
    }
    return !beside;
}

bool json_equal(const cJSON *a, const cJSON *b)
{
    if (!a || !b)
        return a == b;
    if (a->type != b->type)
        return false;
    if (a->type == cJSON_Number)
        return a->valuedouble == b->valuedouble;
    return a->valuestring ? strcmp(a->valuestring, b->valuestring) == 0 : a->child == b->child || children_equal(a, b);
}

cJSON *json_at(const cJSON *node, const char *const *path)
{
    for (; node && *path; path++)
        node = json_member(node, *path);
    return node && node->type != cJSON_NULL ? (cJSON *)node : NULL;
}

const char *json_text(const cJSON *node)
{
    return node && node->type == cJSON_String ? node->valuestring : NULL;
}

int64_t json_integer(const cJSON *node)
{
    if (cJSON_IsRaw(node))
        return strtoimax(node->valuestring, NULL, 10);
    bool fits = cJSON_IsNumber(node) && node->valuedouble > -0x1p63 && node->valuedouble < 0x1p63;
    return fits ? (int64_t)node->valuedouble : 0;
}

bool json_true(const cJSON *node)
{
    return cJSON_IsTrue(node);
}

cJSON *json_find(const cJSON *array, const char *key, const char *value)
{
    JSON_EACH (item, array)
        if (text_equal(json_text(json_member(item, key)), value))
            return item;
    return NULL;
}

bool json_contains(const cJSON *array, const char *text)
{
    JSON_EACH (item, array)
        if (text_equal(json_text(item), text))
            return true;
    return false;
}

size_t json_count(const cJSON *node)
{
    return (size_t)cJSON_GetArraySize(node);
}
