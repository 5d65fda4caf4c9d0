#include "tasks/components/addons/bundle.h"

#include "tasks/base/labels.h"
#include "tasks/base/text.h"
#include "tasks/components/addons/builtin.h"
#include "tasks/components/addons/content.h"
#include "tasks/credentials/access.h"
#include "tasks/deliver/bundle.h"
#include "tasks/deliver/deliver.h"
#include "tasks/deliver/job_marker.h"
#include "tasks/input/addons.h"
#include "tasks/input/variables.h"
#include "tasks/kube/object/intent.h"
#include "tasks/kube/object/predict.h"
#include "tasks/shoot/patches.h"

#define BUNDLE_PREFIX "addon-"

static bool selects(const cJSON *entry, const shoot_spec *spec)
{
    const char *selector = JSON_TEXT(entry, "selector");
    return !selector || (spec->labels && label_selector_matches(selector, spec->labels));
}

static bool is_builtin(const cJSON *entry)
{
    return !JSON_AT(entry, "content") && !JSON_TRUE(entry, "remove");
}

cJSON *addons_selected(flow_arena *arena, const shoot *s)
{
    cJSON *selected = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (entry, s->settings->addons) {
        bool fits = selects(entry, s->spec) && !(is_builtin(entry) && s->spec->workerless);
        if (fits && !json_find(selected, "name", JSON_TEXT(entry, "name")))
            json_add(arena, selected, ELEMENT(entry));
    }
    cJSON *ordered = addons_in_order(arena, selected);
    /* The defaults come last, so that they find what the settings' add-ons have put in their place. */
    bool defaults = JSON_TRUE(s->settings->defaults, "addons") && !s->spec->workerless;
    bool flannel = text_equal(s->spec->networking_type, flannel_addon.name);
    const cJSON *names = JSON_ARRAY(arena, WHEN(flannel, TEXT(flannel_addon.name)), TEXT(coredns_addon.name));
    JSON_EACH (name, names)
        if (defaults && !json_find(selected, "name", json_text(name)))
            json_add(arena, ordered, ITEM(NODE("name", name), BOOL(ADDON_IS_DEFAULT, true)));
    return ordered;
}

const char *addon_why_not_selected(const shoot *s, const char *name)
{
    const cJSON *entry = json_find(s->settings->addons, "name", name);
    if (!entry)
        return "the settings no longer list it";
    if (selects(entry, s->spec))
        return "the shoot is workerless";
    return s->spec->labels ? "its selector does not match the Shoot's labels"
                           : "it has a selector, and the shoot's labels are unknown until it is reconciled with its "
                             "manifest";
}

const char *addon_bundle_name(flow_arena *arena, const char *addon)
{
    return flow_format(arena, BUNDLE_PREFIX "%s", addon);
}

const char *addon_of_bundle(const char *bundle)
{
    return text_starts(bundle, BUNDLE_PREFIX) ? bundle + strlen(BUNDLE_PREFIX) : bundle;
}

const char *addon_revision(flow_arena *arena, const cJSON *entry)
{
    cJSON *inputs = json_copy(arena, entry);
    json_remove(inputs, "selector");
    json_remove(inputs, "after");
    json_remove(inputs, ADDON_IS_DEFAULT);
    const char *text = json_print(arena, inputs);
    return flow_format(arena, "%.16s", text_sha256(arena, text, strlen(text)));
}

/* Repeats the number that an autoscaler has set. What a person sets with kubectl is undone like any other edit. */
static bool keep_autoscaled_replicas(flow_attempt *at, cJSON *objects, flow_error *err)
{
    cJSON *deployment = json_find(objects, "kind", "Deployment");
    if (!deployment)
        return true;
    kube_client *client = shoot_client(at, err);
    cJSON *live = NULL;
    if (!client || !kube_get_for_write(at, client, kube_ref_of(deployment), &live, err))
        return false;
    JSON_EACH (writer, JSON_AT(live, "metadata", "managedFields"))
        if (text_equal(JSON_TEXT(writer, "subresource"), "scale") && !kube_is_by_hand(writer))
            json_add(
                flow_arena_of(at), JSON_AT(deployment, "spec"), NODE("replicas", JSON_AT(live, "spec", "replicas")));
    return true;
}

static cJSON *builtin_objects(flow_attempt *at, const cJSON *entry, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const builtin_addon *builtin = builtin_addon_named(JSON_TEXT(entry, "name"));
    if (!builtin) {
        flow_fail(err, FLOW_PERMANENT, "this flowrun has no built-in add-on of that name");
        return NULL;
    }
    const yaml_value *given = yaml_from_json(arena, JSON(arena, SPLICE(JSON_AT(entry, "values"))));
    const cJSON *values = schema_decode(arena, builtin->values, given, NULL, err);
    cJSON *objects = values ? builtin->objects(arena, shoot_of(at), values, err) : NULL;
    if (!objects || (!JSON_AT(values, "replicas") && !keep_autoscaled_replicas(at, objects, err)))
        return NULL;
    return patches_apply_all(arena, shoot_of(at)->patches, objects);
}

static cJSON *stored_objects(flow_attempt *at, const cJSON *entry, manifests_reader *reader, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const shoot *s = shoot_of(at);
    kube_ref ref =
        KUBE_REF(KUBE_SECRET, SHOOT_STATE_NAMESPACE, addon_content_secret(arena, JSON_TEXT(entry, "content")));
    cJSON *secret = kube_named(s->addon_contents, ref.name);
    if (!secret && !kube_get(at, s->seed, ref, &secret, err))
        return NULL;
    if (!secret) {
        flow_fail(err, FLOW_TRANSIENT,
            "%s, which holds its files, is missing; a reconcile with --config stores it again",
            kube_describe(arena, ref));
        return NULL;
    }
    flow_arena *scratch = flow_arena_new();
    placeholders known = addon_placeholders(entry);
    known.variables = shoot_variables(arena, s->spec);
    const flow_source *const *files = addon_content_unpack(scratch, secret, err);
    cJSON *objects = files ? reader(arena, files, &known, NULL, err) : NULL;
    flow_arena_free(scratch);
    return objects;
}

/* A workerless shoot's API server does not serve the kinds that are about pods, unless its runtimeConfig says so. */
static void leave_out_unserved(flow_attempt *at, const char *addon, cJSON *objects)
{
    const shoot_spec *spec = shoot_of(at)->spec;
    for (cJSON *object = json_first(objects), *next; object; object = next) {
        next = object->next;
        kube_ref ref = kube_ref_of(object);
        if (!text_among(ref.api_version, TEXTS("apps/v1", "autoscaling/v2", "batch/v1", "policy/v1")) ||
            JSON_TRUE(spec->api_server, "runtimeConfig", ref.api_version))
            continue;
        flow_note(
            at, "add-on %s: %s is left out, as the shoot is workerless", addon, kube_describe(flow_arena_of(at), ref));
        cJSON_DetachItemViaPointer(objects, object);
    }
}

static bool holds_namespace(const cJSON *objects, const char *name)
{
    JSON_EACH (object, objects)
        if (kube_is(object, KUBE_NAMESPACE) && text_equal(kube_name(object), name))
            return true;
    return false;
}

static const char *namespace_of(const cJSON *entry)
{
    return text_or(JSON_TEXT(entry, "namespace"), "default");
}

static cJSON *written_objects(flow_attempt *at, const cJSON *entry, manifests_reader *reader, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    cJSON *objects = is_builtin(entry) ? builtin_objects(at, entry, err) : stored_objects(at, entry, reader, err);
    /* The namespace may be somebody else's, and must then stay as it is. */
    if (objects && JSON_AT(entry, "namespace") && !holds_namespace(objects, namespace_of(entry)))
        json_add(arena, objects,
            ELEMENT(KUBE_OBJECT(arena, KUBE_REF(KUBE_NAMESPACE, NULL, namespace_of(entry)),
                ANNOTATIONS(STR(KUBE_CREATE_ONLY_ANNOTATION, "true")))));
    return objects;
}

cJSON *addon_bundle_of(flow_arena *arena, const char *bundle, const char *revision, const cJSON *objects)
{
    return deliver_user_bundle(arena, bundle, "addon", JSON(arena, STR(ADDON_REVISION_LABEL, revision)), objects);
}

cJSON *addon_bundle(flow_attempt *at, const cJSON *entry, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const char *name = JSON_TEXT(entry, "name");
    cJSON *objects = written_objects(at, entry, manifests_read, err);
    if (!objects)
        return NULL;
    if (shoot_of(at)->spec->workerless)
        leave_out_unserved(at, name, objects);
    objects = deliver_user_objects(at, objects, namespace_of(entry), err);
    return objects ? addon_bundle_of(arena, addon_bundle_name(arena, name), addon_revision(arena, entry), objects)
                   : NULL;
}

cJSON *addon_outline(flow_attempt *at, const cJSON *entry, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const cJSON *objects = written_objects(at, entry, manifests_outline, err);
    cJSON *outline = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (object, objects) {
        kube_ref placed = kube_ref_of(object), unplaced = placed;
        placed.namespace = text_or(placed.namespace, namespace_of(entry));
        unplaced.namespace = NULL;
        json_append(arena, outline, NULL, KUBE_OBJECT(arena, placed, NOTHING));
        json_append(arena, outline, NULL, KUBE_OBJECT(arena, unplaced, NOTHING));
        if (job_needs_marker(object))
            json_append(arena, outline, NULL, KUBE_OBJECT(arena, job_marker_ref(arena, placed), NOTHING));
    }
    return objects ? outline : NULL;
}

#define RESOURCE_MANAGER "gardener-resource-manager"

/* Scaling or restarting it is no claim. Setting its image or its configuration is. */
static bool is_claimed(flow_arena *arena, const cJSON *object)
{
    JSON_EACH (writer, JSON_AT(object, "metadata", "managedFields")) {
        const cJSON *fields = JSON_AT(writer, "fieldsV1");
        if (!text_among(JSON_TEXT(writer, "manager"), TEXTS(KUBE_MANAGER, RESOURCE_MANAGER)) && fields &&
            (JSON_AT(fields, "f:data") || strstr(json_print(arena, fields), "\"f:image\"")))
            return true;
    }
    return false;
}

static cJSON *dns_objects(flow_attempt *at, kube_client *client, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    cJSON *deployment = NULL, *configuration = NULL;
    const cJSON *services = kube_list(at, client, KUBE_ALL(KUBE_SERVICE, "kube-system", NULL), err);
    if (!services ||
        !kube_get_for_write(at, client, KUBE_REF(KUBE_DEPLOYMENT, "kube-system", "coredns"), &deployment, err) ||
        !kube_get_for_write(at, client, KUBE_REF(KUBE_CONFIG_MAP, "kube-system", "coredns"), &configuration, err))
        return NULL;
    cJSON *objects = JSON_ARRAY(arena, ELEMENT(deployment), ELEMENT(configuration));
    const char *address = shoot_dns_address(arena, shoot_of(at)->spec);
    JSON_EACH (service, services)
        if (text_equal(kube_name(service), "kube-dns") || text_equal(JSON_TEXT(service, "spec", "clusterIP"), address))
            json_add(arena, objects, ELEMENT(service));
    return objects;
}

bool addon_find_rival(flow_attempt *at, const cJSON *entry, const char **rival, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const char *name = JSON_TEXT(entry, "name");
    *rival = NULL;
    if (!JSON_TRUE(entry, ADDON_IS_DEFAULT))
        return true;
    kube_client *client = shoot_client(at, err);
    if (!client)
        return false;
    const cJSON *objects = text_equal(name, coredns_addon.name)
                               ? dns_objects(at, client, err)
                               : kube_list(at, client, KUBE_ALL(KUBE_DAEMON_SET, NULL, "app=flannel"), err);
    JSON_EACH (object, objects)
        if (!text_equal(kube_annotation(object, DELIVER_BUNDLE_ANNOTATION), addon_bundle_name(arena, name)) ||
            is_claimed(arena, object))
            *rival = kube_describe(arena, kube_ref_of(object));
    return objects != NULL;
}
