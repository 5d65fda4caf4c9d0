/* flowrun with one more function: it limits the pods in the shoot's default namespace. */
#include <flowrun.h>

static bool deploy_quota(flow_attempt *at, flow_error *err)
{
    const char *quota = flow_format(flow_arena_of(at),
        "apiVersion: v1\n"
        "kind: ResourceQuota\n"
        "metadata: {name: quota-%s, namespace: default}\n"
        "spec: {hard: {pods: '%s'}}\n",
        flowrun_shoot_of(at)->name, flow_param_text(at, "pods"));
    return flowrun_apply(at, FLOWRUN_IN_SHOOT, quota, err);
}

static const flow_param quota_params[] = {{.name = "pods", .help = "The most pods.", .fallback = "10"}, {0}};

static const flow_function functions[] = {
    {.name = "DeployQuota",
        .help = "Limits the pods in the shoot's default namespace.",
        .run = deploy_quota,
        .params = quota_params,
        .tags = FLOWRUN_USES_SHOOT | FLOWRUN_PLANNABLE},
    {0},
};

int main(int argc, char **argv)
{
    return flowrun_main(argc, argv, functions);
}
