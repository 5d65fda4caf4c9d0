/* Direct delivery. A ConfigMap in the shoot holds each bundle's inventory, which names its objects. An object enters
 * the inventory before it is created and leaves it after it is gone, so a crash in between orphans nothing. */
#include "tasks/deliver/mode.h"

#include "tasks/base/text.h"
#include "tasks/credentials/access.h"
#include "tasks/deliver/apply.h"
#include "tasks/deliver/inventory.h"
#include "tasks/deliver/managed_resource.h"
#include "tasks/kube/object/object.h"

#define INVENTORY_LABEL "flowrun/inventory"

static kube_ref config_map_ref(flow_arena *arena, const char *name)
{
    return KUBE_REF(KUBE_CONFIG_MAP, "kube-system", flow_format(arena, "flowrun-%s", name));
}

/* A ConfigMap of the bundle's objects, after those of the `former` entries (or NULL) that the bundle lacks. */
static cJSON *config_map_of(flow_arena *arena, const cJSON *bundle, const cJSON *labels, const cJSON *former)
{
    const char *name = JSON_TEXT(bundle, "name");
    const cJSON *objects = JSON_AT(bundle, "objects");
    cJSON *entries = inventory_without(arena, former, objects);
    JSON_EACH (entry, inventory_entries(arena, objects))
        json_borrow(arena, entries, entry);
    return KUBE_OBJECT(arena, config_map_ref(arena, name), LABELS(SPLICE(labels), STR(INVENTORY_LABEL, "v1")),
        ANNOTATIONS(STR(DELIVER_BUNDLE_ANNOTATION, name)), OBJ("data", STR("objects", json_print(arena, entries))));
}

/* Add-ons are delivered one by one, so each must not go through the inventories of all. */
static cJSON *list_config_maps(flow_attempt *at, const char *selector, const cJSON *names, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    selector = flow_format(arena, KUBE_MANAGED "," INVENTORY_LABEL "%s%s", selector ? "," : "", text_or(selector, ""));
    kube_ref ref = json_count(names) == 1 ? config_map_ref(arena, json_text(json_first(names)))
                                          : KUBE_ALL(KUBE_CONFIG_MAP, "kube-system", selector);
    kube_client *client = shoot_client(at, err);
    const cJSON *found = client ? kube_list(at, client, ref, err) : NULL;
    if (!found)
        return NULL;
    return bundle_select(arena, ref.name && !kube_selects(selector, json_first(found)) ? NULL : found, names);
}

/* Whatever in an inventory is no entry is passed over. */
static cJSON *inventories_of(flow_arena *arena, const cJSON *config_maps)
{
    cJSON *inventories = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (config_map, config_maps) {
        cJSON *inventory = JSON(arena, STR("name", kube_annotation(config_map, DELIVER_BUNDLE_ANNOTATION)),
            NODE("labels", JSON_AT(config_map, "metadata", "labels")), LIST("objects", NOTHING));
        const char *text = text_or(JSON_TEXT(config_map, "data", "objects"), "[]");
        JSON_EACH (entry, json_parse(arena, text, strlen(text))) {
            kube_ref ref = kube_ref_of(entry);
            if (ref.api_version && ref.kind && ref.name)
                json_borrow(arena, JSON_AT(inventory, "objects"), entry);
        }
        json_append(arena, inventories, NULL, inventory);
    }
    return inventories;
}

static cJSON *read_inventories(flow_attempt *at, const char *selector, const cJSON *names, flow_error *err)
{
    const cJSON *config_maps = list_config_maps(at, selector, names, err);
    return config_maps ? inventories_of(flow_arena_of(at), config_maps) : NULL;
}

static bool write_config_maps(flow_attempt *at, const cJSON *config_maps, flow_error *err)
{
    kube_client *client = shoot_client(at, err);
    return client && deliver_apply(at, client, config_maps, (kube_apply_options){0}, err);
}

/* An object of a kind that Kubernetes does not have cannot be created, but its entry would be out of reach for ever. */
static const cJSON *without_unknown_kinds(flow_attempt *at, const cJSON *bundle, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    kube_client *client = shoot_client(at, err);
    cJSON *possible = JSON(arena, STR("name", JSON_TEXT(bundle, "name")), LIST("objects", NOTHING));
    JSON_EACH (object, client ? JSON_AT(bundle, "objects") : NULL) {
        bool served = kube_is_custom(object), namespaced = false;
        if (!served && !kube_serves(at, client, kube_ref_of(object), &served, &namespaced, err))
            return NULL;
        if (served)
            json_borrow(arena, JSON_AT(possible, "objects"), object);
    }
    return client ? possible : NULL;
}

bool direct_register(flow_attempt *at, const cJSON *bundles, const cJSON *inherited, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const cJSON *inventories = read_inventories(at, NULL, bundle_names(arena, bundles), err);
    if (!inventories)
        return false;

    const text_index *own = bundle_index(arena, inventories), *other = bundle_index(arena, inherited);
    cJSON *config_maps = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (bundle, bundles) {
        const char *name = JSON_TEXT(bundle, "name");
        const cJSON *inventory = index_get(own, name), *listed = JSON_AT(inventory, "objects");
        const cJSON *theirs = JSON_AT(index_get(other, name), "objects");
        if (inventory && !theirs && !json_first(inventory_without(arena, JSON_AT(bundle, "objects"), listed)))
            continue;
        /* The labels say which revision is in the shoot, so they stay until the new one is. */
        const cJSON *labels = JSON_AT(inventory ? inventory : bundle, "labels");
        const cJSON *possible = without_unknown_kinds(at, bundle, err);
        if (!possible)
            return false;
        json_append(arena, config_maps, NULL,
            config_map_of(arena, possible, labels, JSON_ARRAY(arena, SPLICE(listed), SPLICE(theirs))));
    }
    return write_config_maps(at, config_maps, err);
}

bool direct_apply(flow_attempt *at, const cJSON *bundles, bool after_manager, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const cJSON *objects = bundle_objects(arena, bundles);
    const cJSON *inventories = read_inventories(at, NULL, bundle_names(arena, bundles), err);
    kube_client *client = inventories ? shoot_client(at, err) : NULL;
    if (!client)
        return false;

    kube_apply_options options = {.as_written = JSON_TRUE(json_first(bundles), "asWritten"),
        .predecessor = after_manager ? managed_annotations : NULL};
    flow_arena *lasting = flow_swap_arena(at, flow_arena_new());
    bool applied = deliver_apply(at, client, objects, options, err);
    flow_arena_free(flow_swap_arena(at, lasting));
    const cJSON *left = applied ? inventory_prune(at, inventories, objects, err) : NULL;
    if (!left)
        return false;

    cJSON *config_maps = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (bundle, bundles) {
        const cJSON *unseen = JSON_AT(json_find(left, "name", JSON_TEXT(bundle, "name")), "objects");
        json_append(arena, config_maps, NULL, config_map_of(arena, bundle, JSON_AT(bundle, "labels"), unseen));
    }
    return write_config_maps(at, config_maps, err);
}

/* A create-only object is never applied again, and any other may fail to be. Yet its annotation says who may prune it.
 */
static bool annotate_moved(flow_attempt *at, const char *from, const cJSON *taker, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    kube_client *client = shoot_client(at, err);
    const text_index *found = client ? kube_get_all(at, client, JSON_AT(taker, "objects"), err) : NULL;
    cJSON *patches = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (entry, found ? JSON_AT(taker, "objects") : NULL) {
        const cJSON *live = index_get(found, kube_identity(arena, kube_ref_of(entry)));
        if (text_equal(kube_annotation(live, DELIVER_BUNDLE_ANNOTATION), from))
            json_append(arena, patches, NULL,
                KUBE_OBJECT(
                    arena, kube_ref_of(live), ANNOTATIONS(STR(DELIVER_BUNDLE_ANNOTATION, JSON_TEXT(taker, "name")))));
    }
    return found && kube_patch(at, client, patches, err);
}

/* In this order, an object is in at least one inventory at all times. */
bool direct_move(flow_attempt *at, const char *from, const cJSON *taker, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const cJSON *inventories = read_inventories(at, NULL, JSON_ARRAY(arena, TEXT(from)), err),
                *inventory = json_first(inventories);
    if (!inventory)
        return inventories != NULL;
    if (!direct_register(at, JSON_ARRAY(arena, ELEMENT(taker)), NULL, err) || !annotate_moved(at, from, taker, err))
        return false;
    const cJSON *rest = inventory_without(arena, JSON_AT(inventory, "objects"), JSON_AT(taker, "objects"));
    const cJSON *config_map = config_map_of(arena, JSON(arena, STR("name", from)), JSON_AT(inventory, "labels"), rest);
    return write_config_maps(at, JSON_ARRAY(arena, ELEMENT(config_map)), err);
}

bool direct_drop(flow_attempt *at, const cJSON *names, const cJSON *kept, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const cJSON *config_maps = list_config_maps(at, NULL, names, err);
    kube_client *client = config_maps ? shoot_client(at, err) : NULL;
    const cJSON *left = client ? inventory_prune(at, inventories_of(arena, config_maps), kept, err) : NULL;
    if (!left)
        return false;
    if (json_first(left))
        return flow_fail(err, FLOW_PERMANENT,
            "%s may still be stored, but the shoot does not serve its kind; serve that again, or delete %s to give it "
            "up",
            kube_describe(arena, kube_ref_of(json_first(bundle_objects(arena, left)))),
            kube_describe(arena, config_map_ref(arena, JSON_TEXT(json_first(left), "name"))));
    return kube_delete(at, client, config_maps, err);
}

static bool remove_bundles(flow_attempt *at, const cJSON *names, flow_error *err)
{
    return direct_drop(at, names, NULL, err);
}

static bool wait_for_inventories(flow_attempt *at, const cJSON *names, bool wanted, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const cJSON *inventories = read_inventories(at, NULL, names, err);
    kube_client *client = inventories ? shoot_client(at, err) : NULL;
    if (!client)
        return false;

    const text_index *present = bundle_index(arena, inventories);
    JSON_EACH (name, names) {
        bool exists = index_get(present, json_text(name)) != NULL;
        kube_ref config_map = config_map_ref(arena, json_text(name));
        if (exists != wanted && !kube_wait(at, client, config_map, KUBE_UNTIL(wanted ? kube_exists : kube_gone), err))
            return false;
    }
    return true;
}

static bool wait_registered(flow_attempt *at, const cJSON *names, flow_error *err)
{
    return wait_for_inventories(at, names, true, err);
}

static bool wait_removed(flow_attempt *at, const cJSON *names, flow_error *err)
{
    return wait_for_inventories(at, names, false, err);
}

const delivery_mode direct_delivery = {read_inventories, wait_registered, remove_bundles, wait_removed};
