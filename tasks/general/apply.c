#include "tasks/deliver/apply.h"
#include "tasks/deliver/manifests.h"
#include "tasks/general/general.h"
#include "tasks/general/target.h"
#include "tasks/input/variables.h"

static bool check_files(const char *name, const flow_source *const *files, flow_error *err)
{
    flow_arena *arena = flow_arena_new();
    const cJSON *objects = manifests_outline(arena, files, NULL, NULL, err);
    bool ok = objects && (json_first(objects) || flow_fail(err, FLOW_INVALID, "%s holds no object", name));
    flow_arena_free(arena);
    return ok;
}

static bool apply_files(flow_attempt *at, kube_client *client, const flow_source *const *files,
    const placeholders *known, const char *namespace, flow_error *err)
{
    cJSON *notes = JSON_ARRAY(flow_arena_of(at), NOTHING);
    const cJSON *written = manifests_read(flow_arena_of(at), files, known, notes, err);
    JSON_EACH (note, notes)
        flow_note(at, "%s", json_text(note));
    cJSON *objects =
        written ? deliver_resolve(at, client, written, target_namespace(at, client, namespace), err) : NULL;
    if (!objects)
        return false;
    deliver_add_job_markers(flow_arena_of(at), objects);
    return deliver_apply(at, client, objects, (kube_apply_options){.as_written = true}, err);
}

bool general_apply_source(flow_attempt *at, kube_client *client, const flow_source *manifests, flow_error *err)
{
    return apply_files(at, client, (const flow_source *const[]){manifests, NULL}, NULL, NULL, err);
}

static bool apply(flow_attempt *at, flow_error *err)
{
    const shoot_spec *spec = shoot_of(at)->spec;
    placeholders known = {.variables = spec ? shoot_variables(flow_arena_of(at), spec) : NULL, .without_shoot = !spec};
    kube_client *client = target_client(at, err);
    return client &&
           apply_files(at, client, flow_param_files(at, "file"), &known, flow_param_text(at, "namespace"), err);
}

static bool check_namespace(const flow_source *value, flow_error *err)
{
    return name_is_dns_label(value->text) ||
           flow_fail(err, FLOW_INVALID, "\"%s\" cannot be the name of a namespace", value->text);
}

static const flow_param params[] = {
    {.name = "file",
        .help = "Manifests in YAML or JSON: a file or a folder, relative to the graph file.",
        .type = FLOW_PARAM_FILE,
        .required = true,
        .folder_suffixes = manifest_suffixes,
        .check_files = check_files},
    {.name = "namespace", .help = "For the objects that need one and name none.", .check = check_namespace},
    TARGET_PARAM,
    {0},
};

const flow_function general_apply = {
    .name = "Apply",
    .help = "Applies a file's objects to the shoot or the seed, where they differ. It deletes nothing.",
    .run = apply,
    .params = params,
    .tags = TASK_NEEDS_SEED | TASK_PLANNABLE,
};
