#include "tasks/components/addons/load.h"

#include "tasks/base/index.h"
#include "tasks/base/list.h"
#include "tasks/base/text.h"
#include "tasks/components/addons/builtin.h"
#include "tasks/components/addons/content.h"

#include <sys/stat.h>

/* A backup has 32 MiB for the add-ons' Secrets, with what the seed adds to each. */
enum { MOST_BACKED_UP = 31 << 20 };

typedef struct {
    flow_arena *arena;
    const char *folder; /* of the settings file, with its last slash */
    cJSON *secrets, *warnings;
    text_index *claims;              /* from an object's identity to the first entry that holds it */
    size_t most_stored, stored_size; /* of the Secrets, as JSON */
} loader;

static cJSON *typed_names(flow_arena *arena, const yaml_value *values)
{
    cJSON *names = JSON_ARRAY(arena, NOTHING);
    YAML_EACH (value, values)
        if (!json_text(yaml_to_json(arena, value)))
            json_add(arena, names, TEXT(value->key));
    return json_first(names) ? list_sorted(arena, names) : NULL;
}

static bool check_builtin(flow_arena *arena, const yaml_value *written, const cJSON *entry, flow_error *err)
{
    const char *name = JSON_TEXT(entry, "name");
    const builtin_addon *builtin = builtin_addon_named(name);
    if (!builtin) {
        flow_near_miss miss = {.word = name};
        for (const builtin_addon *const *known = builtin_addons; *known; known++)
            flow_near_miss_offer(&miss, (*known)->name);
        return schema_fail(
            err, written, "add-on %s is not built in, so it needs a path%s", name, flow_near_miss_hint(arena, &miss));
    }
    if (JSON_AT(entry, "namespace"))
        return schema_fail(err, yaml_member(written, "namespace"), "the built-in add-on %s takes no namespace", name);
    const yaml_value *values = yaml_member(written, "values");
    return !values || schema_decode(arena, builtin->values, values, NULL, err);
}

/* Files are named by their path as the settings give it, so that the digest does not depend on the current folder. */
static const flow_source *const *read_files(flow_arena *arena, const loader *l, const char *path, flow_error *err)
{
    const char *prefix = *path == '/' ? "" : l->folder;
    const char *place = flow_format(arena, "%s%s", prefix, path);
    struct stat file;
    bool is_folder = stat(place, &file) == 0 && S_ISDIR(file.st_mode);
    const char *const *paths = is_folder ? flow_folder_list(arena, place, manifest_suffixes, err) : TEXTS(place);
    if (!paths)
        return NULL;

    flow_buffer files = {.arena = arena};
    for (size_t total = 0; *paths && total <= YAML_SIZE_LIMIT; paths++) { /* packing refuses what is past the limit */
        const flow_source *read = flow_source_read(arena, *paths, YAML_SIZE_LIMIT, err);
        if (!read)
            return NULL;
        flow_source *named = FLOW_NEW(arena, flow_source, 1);
        *named = (flow_source){*paths + strlen(prefix), read->text, read->size};
        flow_append(&files, &named, sizeof(flow_source *));
        total += read->size;
    }
    flow_append(&files, &(flow_source *){NULL}, sizeof(flow_source *));
    return (const flow_source *const *)(void *)files.text;
}

/* Selectors that differ may never meet in one shoot, so such a conflict is left for the delivery to find. */
static bool claim(loader *l, const cJSON *entry, const cJSON *objects, flow_error *err)
{
    const char *selector = JSON_TEXT(entry, "selector");
    JSON_EACH (object, objects) {
        kube_ref ref = kube_ref_of(object);
        kube_ref placed = ref;
        placed.namespace = text_or(ref.namespace, text_or(JSON_TEXT(entry, "namespace"), "default"));
        const char *key = kube_identity(l->arena, placed);
        const cJSON *holder = index_get(l->claims, key);
        const char *other = JSON_TEXT(holder, "selector");
        if (!holder)
            index_set(l->claims, key, entry);
        else if (holder != entry && !kube_is(object, KUBE_NAMESPACE) &&
                 (!selector || !other || text_equal(selector, other)))
            return flow_fail(err, FLOW_INVALID, "%s is in the add-on %s too, and two add-ons cannot share an object",
                kube_describe(l->arena, ref), JSON_TEXT(holder, "name"));
    }
    return true;
}

/* The files are large, so they live in `scratch`. */
static bool load_files(loader *l, flow_arena *scratch, const yaml_value *written, cJSON *entry, flow_error *err)
{
    const char *name = JSON_TEXT(entry, "name");
    const yaml_value *path = yaml_member(written, "path");
    const flow_source *const *files = read_files(scratch, l, path->text, err);
    const cJSON *secret = files ? addon_content_pack(scratch, files, err) : NULL;
    if (!secret)
        return schema_fail(err, path, "add-on %s: %s", name, err->message);

    placeholders known = addon_placeholders(entry);
    known.used = index_new(scratch);
    cJSON *notes = JSON_ARRAY(scratch, NOTHING);
    const cJSON *objects = manifests_outline(scratch, files, &known, notes, err);
    if (!objects)
        return false;
    /* More likely a failed export than a wish to prune everything. */
    if (!json_first(objects))
        return schema_fail(
            err, path, "add-on %s: %s holds no object; to remove the add-on, write remove: true", name, path->text);
    if (!claim(l, entry, objects, err))
        return schema_fail(err, path, "add-on %s: %s", name, err->message);
    JSON_EACH (note, notes)
        json_add(l->arena, l->warnings, TEXT(flow_format(l->arena, "add-on %s: %s", name, json_text(note))));
    JSON_EACH (value, JSON_AT(entry, "values"))
        if (!index_get(known.used, value->string))
            json_add(l->arena, l->warnings,
                TEXT(flow_format(l->arena, "add-on %s: the value %s has no effect, as no file has ${%s}", name,
                    value->string, value->string)));

    json_add(l->arena, entry, STR("content", kube_label(secret, ADDON_CONTENT_LABEL)));
    if (kube_named(l->secrets, kube_name(secret)))
        return true;
    json_add(l->arena, l->secrets, ELEMENT(secret));
    l->stored_size += strlen(json_print(scratch, secret));
    return l->stored_size <= l->most_stored ||
           schema_fail(err, path,
               "add-on %s: with it, the add-ons' files take more than the %d MiB that a backup can hold", name,
               MOST_BACKED_UP >> 20);
}

static bool load_entry(loader *l, const yaml_value *written, cJSON *entry, flow_error *err)
{
    YAML_EACH (member, written)
        if (text_among(member->key, TEXTS("content", "typed")))
            return flow_fail_at(err, member->key_position, "addons[].%s: unknown field", member->key);
    bool has_path = JSON_AT(entry, "path") != NULL;
    json_remove(entry, "path");
    if (JSON_TRUE(entry, "remove"))
        return true; /* a removed add-on's files may be gone already */
    if (!has_path)
        return check_builtin(l->arena, written, entry, err);

    json_add(l->arena, entry, NODE("typed", typed_names(l->arena, yaml_member(written, "values"))));
    flow_arena *scratch = flow_arena_new();
    bool ok = load_files(l, scratch, written, entry, err);
    flow_arena_free(scratch);
    return ok;
}

cJSON *addons_load(flow_arena *arena, const flow_source *settings, cJSON *document, cJSON *warnings, flow_error *err)
{
    const char *slash = strrchr(settings->name, '/');
    loader l = {arena, slash ? flow_copy(arena, settings->name, (size_t)(slash + 1 - settings->name)) : "./",
        JSON_ARRAY(arena, NOTHING), warnings, index_new(arena),
        .most_stored = text_equal(JSON_TEXT(document, "backup"), "none") ? SIZE_MAX : MOST_BACKED_UP};
    const yaml_value *documents = yaml_read(arena, settings, err);
    if (!documents)
        return NULL;
    cJSON *entry = json_first(JSON_AT(document, "addons"));
    YAML_EACH (written, yaml_member(documents->first, "addons")) {
        if (written->kind != YAML_MAPPING)
            continue; /* an empty item, which the schema skipped */
        if (!load_entry(&l, written, entry, err))
            return NULL;
        entry = entry->next;
    }
    return l.secrets;
}
