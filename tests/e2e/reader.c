/* For test_package.py: reports what the helpers of flowrun.h give it. */
#include <flowrun.h>

static bool read_service(flow_attempt *at, flow_error *err)
{
    const flowrun_shoot *shoot = flowrun_shoot_of(at);
    const char *service, *missing;
    if (!flowrun_get(at, FLOWRUN_IN_SEED, "v1", "Service", shoot->control_plane, "kube-apiserver", &service, err) ||
        !flowrun_get(at, FLOWRUN_IN_SEED, "v1", "Service", shoot->control_plane, "missing", &missing, err))
        return false;
    if (!service || missing)
        return flow_fail(err, FLOW_PERMANENT, "the wrong Services exist");
    flow_note(at, "%s/%s %s %s", shoot->namespace_name, shoot->name, shoot->version, service);
    return true;
}

int main(int argc, char **argv)
{
    static const flow_function functions[] = {{.name = "Read", .run = read_service, .tags = FLOWRUN_USES_SHOOT}, {0}};
    return flowrun_main(argc, argv, functions);
}
