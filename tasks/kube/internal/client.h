/* The parts of a client. Safe from any thread; results are in the attempt's arena. */
#ifndef TASKS_KUBE_INTERNAL_CLIENT_H
#define TASKS_KUBE_INTERNAL_CLIENT_H

#include "tasks/kube/internal/resource.h"

struct kube_client {
    kube_cluster *cluster;
    kube_client_options options;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t loaded;
    struct kube_snapshot *snapshots;
    flow_arena *arena;
    cJSON *overlay; /* a dry client's writes: {"before", "after"} by each object's key */
};

kube_caller kube_caller_of(flow_attempt *at, const kube_client *client);

/* managedFields are half of an object, and only a write needs them. */
typedef enum { KUBE_CONTENT, KUBE_WITH_MANAGERS } kube_detail;
/* kube_get with managedFields. */
bool kube_get_for_write(flow_attempt *at, kube_client *client, kube_ref ref, cJSON **object, flow_error *err);

/* snapshot.c: those objects of `source`, as it was read within the last second, that `wanted` names. */
cJSON *kube_recall(
    flow_attempt *at, kube_client *client, kube_ref source, kube_ref wanted, kube_detail detail, flow_error *err);
/* Reads those sources side by side that are not remembered yet. */
bool kube_recall_ahead(flow_attempt *at, kube_client *client, const kube_ref *sources, size_t count, flow_error *err);
void kube_forget_kind(kube_client *client, const char *kind);

/* dry.c: the cluster's objects for `ref`, as the client's writes have left them. */
cJSON *kube_dry_read(flow_arena *arena, kube_client *client, kube_ref ref, const cJSON *live);
typedef cJSON *kube_edit(flow_arena *arena, const cJSON *current, const cJSON *change);
/* Records that the object that `change` names becomes edit(current, change); a NULL edit deletes it. */
void kube_dry_write(kube_client *client, const cJSON *live, kube_edit *edit, const cJSON *change);

/* write.c: one write to one object, which is made again from a fresh read if it meets a conflict. */
typedef struct {
    const cJSON *change;
    cJSON *live;          /* NULL if there is none */
    kube_request request; /* without a method, nothing is sent */
    bool pinned;          /* the caller set a precondition, so a conflict is the caller's to resolve */
    bool repeated;        /* after a conflict */
} kube_write;

typedef struct {
    const char *verb;
    const char *report; /* "updated", for flow_changed; or NULL */
    bool missing_is_done;
    /* Reads `live` and fills in `request`; a dry client's write ends here. */
    bool (*prepare)(flow_attempt *at, kube_client *client, kube_write *write, flow_error *err);
} kube_writer;

bool kube_write_all(
    flow_attempt *at, kube_client *client, const kube_writer *writer, const cJSON *changes, flow_error *err);
/* Makes the write's request a merge patch. */
bool kube_write_patch(flow_attempt *at, kube_client *client, kube_write *write, const cJSON *patch, flow_error *err);
/* The path for a write in the name of our field manager. */
const char *kube_write_path(kube_caller caller, kube_ref ref, flow_error *err);
/* Sends a whole object: it replaces the version that it names, or is created if it names none. */
bool kube_put(kube_caller caller, const cJSON *object, kube_reply *reply, flow_error *err);
/* `version` may be NULL. */
cJSON *kube_delete_options(flow_arena *arena, const char *uid, const char *version);
/* An array as it is, an object as an array of one, and NULL as an empty one. */
const cJSON *kube_as_array(flow_arena *arena, const cJSON *objects);

/* watch.c: shows `see` the array of what `ref` names, now and after each change, until it returns true or `span` has
 * passed. A watch that merely ended is no failure. */
bool kube_watch(kube_caller caller, kube_ref ref, flow_time span, bool (*see)(void *user, const cJSON *objects),
    void *user, flow_error *err);

/* complaint.c: why a workload's pods are not ready, as far as the cluster tells; or NULL. With `logs`, further lines
 * hold the end of a crashed container's log. */
const char *kube_complaint(kube_caller caller, const cJSON *objects, bool logs);

#endif
