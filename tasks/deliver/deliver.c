#include "tasks/deliver/deliver.h"

#include "tasks/base/text.h"
#include "tasks/credentials/access.h"
#include "tasks/deliver/apply.h"
#include "tasks/deliver/conditions.h"
#include "tasks/deliver/inventory.h"
#include "tasks/deliver/job_marker.h"
#include "tasks/deliver/mode.h"
#include "tasks/shoot/patches.h"

static const delivery_mode *current_mode(flow_attempt *at)
{
    return shoot_of(at)->settings->delivery == DELIVERY_DIRECT ? &direct_delivery : &managed_delivery;
}

/* The mode that the settings do not choose, if the shoot has ever used it; otherwise NULL. */
static const delivery_mode *former_mode(flow_attempt *at)
{
    const shoot *s = shoot_of(at);
    if (current_mode(at) == &direct_delivery)
        return shoot_has_used(s, FEATURE_MANAGED_RESOURCES) ? &managed_delivery : NULL;
    return shoot_has_used(s, FEATURE_DIRECT_DELIVERY) ? &direct_delivery : NULL;
}

/* One inventory for each bundle. Halfway through a switch, both modes know a bundle, and the current one counts. */
cJSON *deliver_inventories(flow_attempt *at, const char *selector, const cJSON *names, flow_error *err)
{
    const delivery_mode *former = former_mode(at);
    cJSON *inventories = current_mode(at)->inventories(at, selector, names, err);
    if (!inventories || !former)
        return inventories;

    const cJSON *older = former->inventories(at, selector, names, err);
    const text_index *known = bundle_index(flow_arena_of(at), inventories);
    JSON_EACH (inventory, older)
        if (!index_get(known, JSON_TEXT(inventory, "name")))
            json_borrow(flow_arena_of(at), inventories, inventory);
    return older ? inventories : NULL;
}

cJSON *deliver_user_objects(flow_attempt *at, const cJSON *objects, const char *namespace, flow_error *err)
{
    kube_client *client = shoot_client(at, err);
    cJSON *resolved = client ? deliver_resolve(at, client, objects, namespace, err) : NULL;
    if (current_mode(at) == &direct_delivery)
        deliver_add_job_markers(flow_arena_of(at), resolved);
    return resolved;
}

static const cJSON *patch_own_bundles(flow_attempt *at, const cJSON *bundles)
{
    flow_arena *arena = flow_arena_of(at);
    cJSON *patched = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (bundle, bundles) {
        cJSON *copy = JSON(arena, STR("name", JSON_TEXT(bundle, "name")), NODE("labels", JSON_AT(bundle, "labels")));
        json_append(
            arena, copy, "objects", patches_apply_all(arena, shoot_of(at)->patches, JSON_AT(bundle, "objects")));
        json_append(arena, patched, NULL, copy);
    }
    return patched;
}

/* A resource manager would revert our writes, so it must let go first. Before that, the inventories must learn what it
 * applied, or nobody would prune those objects. */
static bool take_over(flow_attempt *at, const cJSON *bundles, const cJSON *inherited, flow_error *err)
{
    flow_arena *lasting = flow_swap_arena(at, flow_arena_new()); /* an inventory can name thousands of objects */
    bool registered = direct_register(at, bundles, inherited, err);
    flow_arena_free(flow_swap_arena(at, lasting));
    if (!registered)
        return false;
    return !json_first(inherited) || managed_release(at, bundle_names(flow_arena_of(at), inherited), true, err);
}

bool deliver(flow_attempt *at, const cJSON *bundles, flow_error *err)
{
    if (!JSON_TRUE(json_first(bundles), "asWritten"))
        bundles = patch_own_bundles(at, bundles);
    flow_arena *arena = flow_arena_of(at);
    const cJSON *names = bundle_names(arena, bundles);
    if (current_mode(at) == &direct_delivery) {
        const cJSON *inherited =
            former_mode(at) ? managed_delivery.inventories(at, NULL, names, err) : JSON_ARRAY(arena, NOTHING);
        return inherited && take_over(at, bundles, inherited, err) &&
               direct_apply(at, bundles, former_mode(at) != NULL, err);
    }

    /* The manager would write into whichever cluster answers, so its identity is checked here too. */
    if (!shoot_of(at)->hibernated && !shoot_client(at, err))
        return false;

    /* Pods still use what direct delivery applied until the manager has replaced it. */
    if (!managed_apply(at, bundles, err))
        return false;
    return !former_mode(at) || direct_drop(at, names, bundle_objects(arena, bundles), err);
}

cJSON *deliver_names(flow_attempt *at, const char *selector, flow_error *err)
{
    const cJSON *inventories = deliver_inventories(at, selector, NULL, err);
    return inventories ? bundle_names(flow_arena_of(at), inventories) : NULL;
}

static const char *healthy_condition(const cJSON *entry)
{
    if (kube_is_workload(entry))
        return "rolled-out";
    if (kube_is(entry, KUBE_JOB))
        return "Complete";
    return kube_is(entry, KUBE_CRD) ? "Established" : "exists";
}

/* What is kept of a live object, as all add-ons together can be large. */
typedef struct {
    condition_verdict verdict;
    bool marks_failure; /* it is the marker of a Job that has failed */
} finding;

typedef struct {
    flow_arena *arena;
    text_index *findings;
} inspection;

static void inspect(void *user, const cJSON *entry, const cJSON *live)
{
    const inspection *seen = user;
    finding *found = FLOW_NEW(seen->arena, finding, 1);
    found->verdict = condition_judge(seen->arena, live, healthy_condition(entry));
    found->verdict.pending = text_copy(seen->arena, found->verdict.pending);
    found->marks_failure = is_job_marker(live) && job_marker_has_failed(live);
    index_set(seen->findings, kube_identity(seen->arena, kube_ref_of(entry)), found);
}

/* A finding for each of the inventories' objects that exists, by its identity. */
static const text_index *read_objects(flow_attempt *at, const cJSON *inventories, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    kube_client *client = inventories ? shoot_client(at, err) : NULL;
    inspection seen = {arena, index_new(arena)};
    return client && kube_visit_all(at, client, bundle_objects(arena, inventories), inspect, &seen, err) ? seen.findings
                                                                                                         : NULL;
}

/* Adds "failed" and "unready". Of the objects without pods only the first is named, as hundreds can be missing. */
static void judge_inventory(flow_arena *arena, cJSON *inventory, const text_index *found)
{
    cJSON *failed = JSON_ARRAY(arena, TEXT(JSON_TEXT(inventory, "problem"))), *unready = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (entry, JSON_AT(inventory, "objects")) {
        if (inventory_is_out_of_reach(entry))
            continue;
        kube_ref ref = kube_ref_of(entry);
        const finding *live = index_get(found, kube_identity(arena, ref));
        condition_verdict verdict = live ? live->verdict : condition_judge(arena, NULL, healthy_condition(entry));
        if (!live && kube_is(entry, KUBE_JOB)) {
            const finding *started = index_get(found, kube_identity(arena, job_marker_ref(arena, ref)));
            if (started)
                verdict.pending = started->marks_failure ? "it has failed" : NULL;
        }
        bool has_pods = kube_is_workload(entry) || kube_is(entry, KUBE_JOB);
        if (verdict.pending && (has_pods || !json_first(failed)))
            json_add(arena, has_pods && live && !verdict.final ? unready : failed,
                TEXT(flow_format(arena, "%s: %s", kube_describe(arena, ref), verdict.pending)));
    }
    json_add(arena, inventory, WHEN(json_first(failed), NODE("failed", failed)));
    json_add(arena, inventory, WHEN(json_first(unready), NODE("unready", unready)));
}

cJSON *deliver_health(flow_attempt *at, const char *selector, flow_error *err)
{
    cJSON *inventories = deliver_inventories(at, selector, NULL, err);
    const text_index *found = read_objects(at, inventories, err);
    if (!found)
        return NULL;
    JSON_EACH (inventory, inventories)
        judge_inventory(flow_arena_of(at), inventory, found);
    return inventories;
}

bool deliver_check(flow_attempt *at, health_report *report, flow_error *err)
{
    if (current_mode(at) != &managed_delivery || shoot_of(at)->hibernated)
        return true;
    const cJSON *inventories = managed_delivery.inventories(at, NULL, NULL, err);
    JSON_EACH (inventory, inventories)
        if (JSON_AT(inventory, "problem"))
            health_add_problem(report, "%s", JSON_TEXT(inventory, "problem"));
    return inventories != NULL;
}

/* A resource manager calls a DaemonSet healthy while its old pods still run, so the objects are judged here too. */
bool deliver_wait(flow_attempt *at, const cJSON *names, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const cJSON *inventories =
        current_mode(at)->wait(at, names, err) ? deliver_inventories(at, NULL, names, err) : NULL;
    const text_index *found = read_objects(at, inventories, err);
    kube_client *client = found ? shoot_client(at, err) : NULL;
    if (!client)
        return false;
    JSON_EACH (entry, bundle_objects(arena, inventories)) {
        kube_ref ref = kube_ref_of(entry);
        const finding *live = index_get(found, kube_identity(arena, ref));
        if (!inventory_is_out_of_reach(entry) && (!live || live->verdict.pending) &&
            !condition_wait(at, client, ref, healthy_condition(entry), err))
            return false;
    }
    return true;
}

/* After a switch to direct delivery, there may be no resource manager to let go of anything. */
static bool take_over_as_they_are(flow_attempt *at, const cJSON *names, flow_error *err)
{
    const cJSON *inherited = managed_delivery.inventories(at, NULL, names, err);
    return inherited && take_over(at, inherited, inherited, err);
}

bool deliver_move(flow_attempt *at, const char *from, const cJSON *taker, flow_error *err)
{
    if (current_mode(at) == &managed_delivery)
        return (!former_mode(at) || direct_move(at, from, taker, err)) && managed_move(at, from, taker, err);
    return (!former_mode(at) || take_over_as_they_are(at, JSON_ARRAY(flow_arena_of(at), TEXT(from)), err)) &&
           direct_move(at, from, taker, err);
}

bool deliver_remove(flow_attempt *at, const cJSON *names, flow_error *err)
{
    const delivery_mode *former = former_mode(at);
    if (!json_first(names))
        return true;
    if (former && !(former == &managed_delivery ? take_over_as_they_are : former->remove)(at, names, err))
        return false;
    return current_mode(at)->remove(at, names, err);
}

bool deliver_wait_removed(flow_attempt *at, const cJSON *names, flow_error *err)
{
    return !json_first(names) || current_mode(at)->wait_removed(at, names, err);
}

bool deliver_release(flow_attempt *at, flow_error *err)
{
    return !shoot_has_used(shoot_of(at), FEATURE_MANAGED_RESOURCES) || managed_release(at, NULL, false, err);
}
