#include "tasks/kube/object/size.h"

enum { LARGE = 64 << 10, GUESS = 256 << 10, PUNCTUATION = 6 };

/* About the length of its JSON. */
static size_t size_of(const cJSON *node)
{
    size_t size =
        PUNCTUATION + (node->string ? strlen(node->string) : 0) + (node->valuestring ? strlen(node->valuestring) : 0);
    JSON_EACH (child, node)
        size += size_of(child);
    return size;
}

/* As an entry of an inventory, it has just apiVersion, kind and metadata. */
static bool is_only_named(const cJSON *object)
{
    return json_count(object) <= 3;
}

static size_t expected_size(const cJSON *object)
{
    bool can_be_large = kube_is(object, KUBE_CRD) || kube_is(object, KUBE_CONFIG_MAP) || kube_is(object, KUBE_SECRET);
    return can_be_large && is_only_named(object) ? GUESS : size_of(object);
}

bool kube_is_large(const cJSON *object)
{
    return is_only_named(object) ? kube_is(object, KUBE_CRD) : size_of(object) > LARGE;
}

cJSON *kube_portion(flow_arena *arena, const cJSON **next, size_t most)
{
    cJSON *portion = JSON_ARRAY(arena, NOTHING);
    for (size_t count = 0, size = 0; *next && count < most && size < KUBE_PORTION_SIZE; count++) {
        size += expected_size(*next);
        json_borrow(arena, portion, *next);
        *next = (*next)->next;
    }
    return portion;
}
