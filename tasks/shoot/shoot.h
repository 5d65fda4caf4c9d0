/* What the tasks of one run share: constants and clients. The session owns it. */
#ifndef TASKS_SHOOT_SHOOT_H
#define TASKS_SHOOT_SHOOT_H

#include "tasks/input/names.h"
#include "tasks/input/spec.h"
#include "tasks/kube/kube.h"
#include "tasks/shoot/names.h"

/* Set in the pods that `flowrun jobs` prints. */
#define SHOOT_JOB_VARIABLE "FLOWRUN_JOB"

/* Values for flow_function.tags. */
enum {
    TASK_NEEDS_SHOOT = 1 << 0,
    TASK_NEEDS_SEED = 1 << 1,
    TASK_PLANNABLE = 1 << 2,      /* it acts only through the run's clients, so `plan` and `render` can run it */
    TASK_DESTRUCTIVE = 1 << 3,    /* it deletes the shoot's data, so only a deletion may run it */
    TASK_CONFIRMS = 1 << 4,       /* its success in an awake shoot proves the configuration, and the built-in tasks */
    TASK_CHECKED = 1 << 5,        /* a health check shows what its failure left undone, so the failure does not stand */
    TASK_RESTORING = 1 << 6,      /* it needs shoot.restore, so only a restore may run it */
    TASK_UPKEEP = 1 << 7,         /* it applies no change that was asked for, so `plan` skips it without a word */
    TASK_ROUTINE = 1 << 8,        /* it recurs by the clock, so its changes alone earn a run no row in the history */
    TASK_DEPLOYS_ADDONS = 1 << 9, /* its failure speaks against a configuration only if that changes the add-ons */
    TASK_PRECHECKED = 1 << 10,    /* it writes only through the run's clients, so a precheck can run it */
    TASK_ON_SHOOT = TASK_NEEDS_SHOOT | TASK_NEEDS_SEED | TASK_PLANNABLE,
    /* Upkeep that usually finds nothing to do. A plan leaves it out, as it does not follow from the manifest. */
    TASK_LOOKS_AFTER = TASK_NEEDS_SHOOT | TASK_NEEDS_SEED | TASK_UPKEEP | TASK_PRECHECKED,
};

/* Parts of flow_function.defaults. Most work is a few requests, and gets a minute for each try. */
#define BRIEF .timeout = FLOW_MINUTE, .retries = 5
#define WITHIN_MINUTES(minutes) .timeout = (minutes)*FLOW_MINUTE, .deadline = (minutes)*FLOW_MINUTE, .retries = 5
/* For what starts, stops or replaces members, takes a snapshot, compacts or defragments. Two of those at once can stall
 * a member or cost the quorum. */
#define DISTURBS_ETCD .lock = "etcd"

typedef struct shoot_access shoot_access;
typedef struct shoot_patches shoot_patches;
typedef struct restore_plan restore_plan;
typedef struct shoot_session shoot_session;

/* What the command asks of backups, beyond the settings. */
typedef struct {
    const char *reason;      /* why the operation wants one now; or NULL */
    bool skipped;            /* --no-backup, or a wake-up */
    const char *to;          /* --to; or NULL */
    const cJSON *recipients; /* --recipient; or NULL */
    flow_time keep;          /* --keep */
} shoot_backup_request;

/* A run without a Shoot has a NULL spec, and only `seed` if a task needs that. */
typedef struct {
    const shoot_spec *spec;
    const shoot_settings *settings;
    const char *ns; /* the control plane's namespace in the seed: the technical ID */
    version seed_version;
    bool hibernated;       /* this run leaves the shoot asleep */
    _Atomic bool deleting; /* the tombstone is set; only a deletion changes that, during its run */
    bool created;          /* see shoot_state */
    bool is_wake_up;
    bool revokes_everyone;      /* the run replaces the credentials of people, so it needs none of the old ones */
    bool forced;                /* the user gave --force */
    const cJSON *used_features; /* {KEY: whether it is or ever was on}; see component_feature */
    const cJSON *connections;   /* an array of {"from", "to", "port"}: each component_connection that is needed */
    shoot_patches *patches;     /* the settings' for this shoot, or NULL; they note which of them have matched */
    shoot_backup_request backup;
    const restore_plan *restore; /* NULL unless this run is a restore */
    shoot_session *session;      /* for the tasks of operations, which store how far they have come */

    _Atomic unsigned long long pods_before_stop; /* a resourceVersion, or 0; see leader_expect_end */

    kube_cluster *seed_cluster;  /* for its clock and its I/O thread; NULL under `render` */
    const cJSON *addon_contents; /* an array of the Secrets for the add-ons of --config; or NULL */

    kube_client *seed;
    kube_client *garden; /* NULL without --garden-kubeconfig */
    shoot_access *access;
} shoot;

static inline const shoot *shoot_of(const flow_attempt *at)
{
    return flow_context(at);
}

static inline kube_ref apiserver_ref(const shoot *s)
{
    return KUBE_REF(KUBE_DEPLOYMENT, s->ns, API_SERVER);
}

static inline kube_ref apiserver_service_ref(const shoot *s)
{
    return KUBE_REF(KUBE_SERVICE, s->ns, API_SERVER);
}

/* An array of all Secrets in the control plane's namespace; see kube_look. */
static inline const cJSON *shoot_secrets(flow_attempt *at, flow_error *err)
{
    return kube_look(at, shoot_of(at)->seed, KUBE_ALL(KUBE_SECRET, shoot_of(at)->ns, NULL), err);
}

/* Whether an optional part is or ever was on, and so may have objects in a cluster. */
static inline bool shoot_has_used(const shoot *s, const char *feature)
{
    return JSON_TRUE(s->used_features, feature);
}

/* What the API server, its exposure and the tunnel to the workers must agree on. */
#define TUNNEL_PORT 8132 /* of the API server's pod, for the agents */
#define TUNNEL_PORT_NAME "tunnel"

static inline bool shoot_has_tunnel(const shoot *s)
{
    return s->settings->tunnel && !s->spec->workerless;
}

/* The name by which Istio tells agents from the API server's clients; NULL if the shoot needs none. */
static inline const char *shoot_tunnel_sni_name(flow_arena *arena, const shoot *s)
{
    bool needed = shoot_has_tunnel(s) && s->settings->exposure == EXPOSURE_SNI;
    return needed ? flow_format(arena, "tunnel.%s", s->spec->internal_domain) : NULL;
}

#endif
