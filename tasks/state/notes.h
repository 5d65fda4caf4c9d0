/* What is known of a control plane and its data. The notes are annotations of its namespace, so they last exactly as
 * long as the data does. Results belong to the arena or the attempt. */
#ifndef TASKS_STATE_NOTES_H
#define TASKS_STATE_NOTES_H

#include "tasks/kube/kube.h"

/* A note that is absent is NULL, false or 0. */
typedef struct {
    const char *namespace_uid; /* NULL if there is no namespace */
    bool terminating;

    const char *owner; /* NAMESPACE/NAME */
    const char *service_range;
    const char *kubernetes_version; /* of the last API server that was seen ready; see notes_version_that_ran */
    const char *cluster_id;         /* the uid of the shoot's namespace kube-system */
    bool no_nodes;                  /* the shoot had none when it went to sleep */
    const char *oldest_kubelet;     /* the lowest version among those that it had then */
    bool kubelets_certified;        /* every Node has had a serving certificate at once */

    int64_t etcd_members;
    bool etcd_growing;        /* not all of those members have joined yet */
    bool etcd_empty;          /* etcd had lost its data when it was stopped */
    flow_time etcd_had_room;  /* when every member was seen far below its quota */
    const char *etcd_image;   /* the whole reference of the last that ran */
    const char *etcd_version; /* of that image, if it is known */
    const char *etcd_reports; /* a comma list of IMAGE=VERSION, for images whose name does not settle their version */

    const char *address;        /* HOST:PORT, from outside the seed */
    const char *former_address; /* until every Node has reached the present one */
    const char *tunnel_address; /* the setting, as HOST:PORT, if no other shoot can share it */
    const char *node;           /* the seed's Node whose IP a node port's address last had */
    const char *closing_from;   /* how the API server is confined while its closing is unfinished */

    const char *encrypted;          /* a comma list of the resources that may be stored encrypted */
    const char *entirely_encrypted; /* a comma list of the resources that have no plain object left */
    const char *rewritten_above;    /* how far an unfinished rewrite of encrypted objects has come */
    const char *token_issuers;      /* a comma list of all that have signed service-account tokens */
    /* The ids of the valid team kubeconfigs, as a comma list. They show that an absent list of grants is lost, and
     * which grants in a backup were revoked since. */
    const char *grants;
    int64_t revocations; /* before the API server was last deployed; so their count outlasts the people's CA */

    const char *backup_id;
    const char *last_backup;   /* see last_backup.h */
    const char *change_cursor; /* see change_cursor.h */
    const char *last_drill;    /* its outcome as JSON, which `status` shows as it is */
    bool leader_left;          /* a restore has yet to outlast a controller that may have outlived its pod */
    flow_time restored;        /* when the last restore began, once its data is in place */
    bool changes_replayed;     /* that restore has applied its changes too */
    bool keys_outdated;        /* restored objects are not yet brought up to the shoot's present keys */
} shoot_notes;

/* Also on the API server's Deployment, with the version that it was last given, and on its pods. */
#define NOTES_VERSION_ANNOTATION "flowrun/kubernetes-version"
#define NOTES_ADDRESS_ANNOTATION "flowrun/address"
#define NOTES_OWNER_ANNOTATION "flowrun/shoot"

/* Selects members for writing: NOTES(NOTE(address), NOTE(node)). */
#define NOTE(member) offsetof(shoot_notes, member)
#define NOTES(...) ((const size_t[]){__VA_ARGS__, SIZE_MAX})

/* `namespace` may be NULL. */
shoot_notes notes_of(const cJSON *namespace);
bool notes_read(flow_attempt *at, kube_client *seed, const char *namespace, shoot_notes *notes, flow_error *err);

/* Refuses, as FLOW_INVALID, a namespace that exists and is not stamped as this very Shoot's. */
bool notes_check_owner(const shoot_notes *notes, const char *namespace, const char *owner, flow_error *err);

/* The annotations for these members, with a null for each that is absent. */
cJSON *notes_encode(flow_arena *arena, const shoot_notes *notes, const size_t *members);

/* Sends such annotations, unless the namespace has them already. */
bool notes_write(flow_attempt *at, kube_client *seed, const char *namespace, const cJSON *annotations, flow_error *err);

/* The annotations that go into a backup, and back. */
cJSON *notes_for_backup(flow_arena *arena, const shoot_notes *notes);
shoot_notes notes_in_backup(const cJSON *annotations);

/* The annotations to write beside a backup's data. A shoot that is `rebuilt` has nothing of its own in this seed. */
cJSON *notes_for_restore(flow_arena *arena, const shoot_notes *saved, bool rebuilt);

/* The version that the API server's Deployment (or NULL) serves with; NULL unless its rollout is finished. */
const char *notes_serving_version(flow_arena *arena, const cJSON *api_server);

/* The Kubernetes version that last ran; NULL for a shoot that has no data yet. The note is written after a rollout, so
 * a run that was killed in between leaves the Deployment as the only witness. */
const char *notes_version_that_ran(flow_arena *arena, const shoot_notes *notes, const cJSON *api_server);

#endif
