/* What flowrun.h offers to task functions that are written outside the project. */
#include "cli/flowrun.h"
#include "tasks/general/apply.h"
#include "tasks/general/target.h"

#include <string.h>

_Static_assert(FLOWRUN_USES_SHOOT == (TASK_NEEDS_SHOOT | TASK_NEEDS_SEED), "the public tags must not change");
_Static_assert((int)FLOWRUN_PLANNABLE == (int)TASK_PLANNABLE, "the public tags must not change");

const flowrun_shoot *flowrun_shoot_of(flow_attempt *at)
{
    const shoot *s = shoot_of(at);
    if (!s || !s->spec)
        return NULL;
    flowrun_shoot *facts = FLOW_NEW(flow_arena_of(at), flowrun_shoot, 1);
    *facts =
        (flowrun_shoot){s->spec->namespace, s->spec->name, s->ns, version_text(flow_arena_of(at), s->spec->version)};
    return facts;
}

static kube_client *client_for(flow_attempt *at, flowrun_cluster cluster, flow_error *err)
{
    const shoot *s = shoot_of(at);
    if (s && s->spec)
        return cluster == FLOWRUN_IN_SEED ? s->seed : target_shoot(at, err);
    flow_fail(err, FLOW_PERMANENT, "this run has no shoot; give the function the tag FLOWRUN_USES_SHOOT");
    return NULL;
}

bool flowrun_apply(flow_attempt *at, flowrun_cluster cluster, const char *manifests, flow_error *err)
{
    kube_client *client = client_for(at, cluster, err);
    const flow_source *source =
        client ? flow_source_new(flow_arena_of(at), "manifests", manifests, strlen(manifests), err) : NULL;
    return source && general_apply_source(at, client, source, err);
}

bool flowrun_get(flow_attempt *at, flowrun_cluster cluster, const char *api_version, const char *kind,
    const char *namespace_name, const char *name, const char **json, flow_error *err)
{
    kube_client *client = client_for(at, cluster, err);
    cJSON *object = NULL;
    if (!client || !kube_get(at, client, (kube_ref){api_version, kind, namespace_name, .name = name}, &object, err))
        return false;
    *json = object ? json_print(flow_arena_of(at), object) : NULL;
    return true;
}
