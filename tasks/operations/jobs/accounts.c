#include "tasks/operations/jobs/accounts.h"

#include "tasks/base/list.h"
#include "tasks/operations/jobs/cron_jobs.h"
#include "tasks/tasks.h"

#define MONITOR_ACCOUNT "flowrun-monitor"

/* What a run needs beside its tasks. */
static const component_right session_rights[] = {
    /* The locks, the stored manifests, the records and the Events. */
    {"coordination.k8s.io", "leases", TEXTS("get", "list", "create", "update", "delete"), .state_namespace_only = true},
    {"", "configmaps", TEXTS("get", "update"), .state_namespace_only = true},
    {"", "events", TEXTS("get", "create"), .state_namespace_only = true},
    /* To learn whether a shoot that needs nothing still needs a record. */
    {"batch", "cronjobs", TEXTS("list"), .state_namespace_only = true},
    /* To find control planes whose stored state is gone. */
    {"", "namespaces", .verbs = TEXTS("list")},
    /* To say why a wait takes long. */
    {"", "pods/log", .verbs = TEXTS("get")},
    {"", "events", .verbs = TEXTS("list")},
    {0},
};

/* What `status` reads without a Secret. ConfigMaps outside our namespace are others', and may be confidential. */
static const component_right monitor_rights[] = {
    {"", "configmaps", TEXTS("get", "list"), .state_namespace_only = true},
    {"batch", "cronjobs", TEXTS("list"), .state_namespace_only = true},
    {"coordination.k8s.io", "leases", TEXTS("list"), .state_namespace_only = true},
    {"", "namespaces", .verbs = TEXTS("get", "list")},
    {"", "services", .verbs = TEXTS("get", "list")},
    {"", "pods", .verbs = TEXTS("list")},
    {"", "persistentvolumeclaims", .verbs = TEXTS("list")},
    {"", "events", .verbs = TEXTS("list")},
    {"apps", "deployments", .verbs = TEXTS("list")},
    {"apps", "statefulsets", .verbs = TEXTS("list")},
    {"networking.k8s.io", "networkpolicies", .verbs = TEXTS("list")},
    {"resources.gardener.cloud", "managedresources", .verbs = TEXTS("list")},
    {0},
};

static cJSON *rule_for(flow_arena *arena, cJSON *rules, const component_right *right)
{
    JSON_EACH (rule, rules) {
        if (json_contains(JSON_AT(rule, "apiGroups"), right->group) &&
            json_contains(JSON_AT(rule, "resources"), right->resource))
            return rule;
    }
    cJSON *rule = JSON(arena, STRS("apiGroups", TEXTS(right->group)), STRS("resources", TEXTS(right->resource)));
    json_append(arena, rules, NULL, rule);
    return rule;
}

static void grant(flow_arena *arena, cJSON *rules, const component_right *rights, bool state_namespace_only)
{
    for (const component_right *right = rights; right && right->resource; right++) {
        if (right->state_namespace_only != state_namespace_only)
            continue;
        cJSON *rule = rule_for(arena, rules, right);
        const cJSON *verbs = list_union(arena, JSON_AT(rule, "verbs"), json_build(arena, STRS(NULL, right->verbs)));
        json_add(arena, rule, NODE("verbs", verbs));
    }
}

/* One rule for each resource. Each shoot has a namespace of its own, so most rules cannot be bound to one. */
typedef cJSON *account_rules(flow_arena *arena, bool state_namespace_only);

static cJSON *rules_of_jobs(flow_arena *arena, bool state_namespace_only)
{
    cJSON *rules = JSON_ARRAY(arena, NOTHING);
    EACH_COMPONENT (each)
        grant(arena, rules, (*each)->rights, state_namespace_only);
    grant(arena, rules, session_rights, state_namespace_only);
    return rules;
}

static cJSON *rules_of_monitor(flow_arena *arena, bool state_namespace_only)
{
    cJSON *rules = JSON_ARRAY(arena, NOTHING);
    grant(arena, rules, monitor_rights, state_namespace_only);
    return rules;
}

static cJSON *binding(flow_arena *arena, kube_ref ref, const char *role_kind)
{
    return KUBE_OBJECT(arena, ref, JOBS_LABELS,
        OBJ("roleRef", STR("apiGroup", "rbac.authorization.k8s.io"), STR("kind", role_kind), STR("name", ref.name)),
        LIST("subjects",
            ITEM(STR("kind", "ServiceAccount"), STR("name", ref.name), STR("namespace", SHOOT_STATE_NAMESPACE))));
}

static cJSON *account_with_rbac(flow_arena *arena, const char *name, account_rules *rules)
{
    const char *home = SHOOT_STATE_NAMESPACE;
    const cJSON *account = KUBE_OBJECT(arena, KUBE_REF(KUBE_SERVICE_ACCOUNT, home, name), JOBS_LABELS);
    const cJSON *cluster_role =
        KUBE_OBJECT(arena, KUBE_REF(KUBE_CLUSTER_ROLE, NULL, name), JOBS_LABELS, NODE("rules", rules(arena, false)));
    const cJSON *role =
        KUBE_OBJECT(arena, KUBE_REF(KUBE_ROLE, home, name), JOBS_LABELS, NODE("rules", rules(arena, true)));
    return JSON_ARRAY(arena, ELEMENT(account), ELEMENT(cluster_role),
        ELEMENT(binding(arena, KUBE_REF(KUBE_CLUSTER_ROLE_BINDING, NULL, name), "ClusterRole")), ELEMENT(role),
        ELEMENT(binding(arena, KUBE_REF(KUBE_ROLE_BINDING, home, name), "Role")));
}

cJSON *accounts_for_jobs(flow_arena *arena)
{
    return account_with_rbac(arena, JOBS_ACCOUNT, rules_of_jobs);
}

cJSON *accounts_for_monitor(flow_arena *arena)
{
    return account_with_rbac(arena, MONITOR_ACCOUNT, rules_of_monitor);
}
