/* What the clients of one cluster share. Safe from any thread. */
#ifndef TASKS_KUBE_INTERNAL_CLUSTER_H
#define TASKS_KUBE_INTERNAL_CLUSTER_H

#include "tasks/kube/client.h"

#include <pthread.h>

/* How requests get to the server. */
typedef struct {
    const char *url;        /* without a final slash; its host is the name that TLS verifies */
    const char *connect_to; /* libcurl's form of the real address, if that is another; or NULL */
    const char *authority;  /* the real host and port */
    const char *proxy;      /* "" for none */
    bool secure;
} kube_route;

/* False unless the server is an http or https URL without a user, a query or a fragment. */
bool kube_route_plan(flow_arena *arena, const kube_config *config, kube_route *route);

typedef struct {
    const char *token, *certificate, *key;
    unsigned generation; /* 0 for those that never change */
} kube_credentials;

struct kube_cluster {
    kube_io *io;
    const char *name;
    kube_config config;
    kube_route route;

    pthread_mutex_t lock; /* guards the rest */
    flow_arena *arena;
    cJSON *discovered; /* from API version to its list of resources */

    pthread_cond_t refreshed;
    bool refreshing;
    flow_arena *credentials_arena;
    kube_credentials credentials;
    flow_time credentials_expiry; /* wall clock */
};

/* The current credentials, in `arena`. Reads the token file or runs the plugin when that is due. */
bool kube_credentials_get(
    flow_attempt *at, flow_arena *arena, kube_cluster *cluster, kube_credentials *credentials, flow_error *err);
/* The server refused these: the next ones are fetched anew. */
void kube_credentials_refused(kube_cluster *cluster, unsigned generation);

/* The token without the white space around it; NULL unless it can stand in a header. */
const char *kube_clean_token(flow_arena *arena, const char *text);
const char *kube_read_token(flow_arena *arena, const char *path, flow_error *err);

/* pthread_cond_wait for an attempt: it may return early, and fails as flow_alive does. */
bool kube_await(flow_attempt *at, pthread_cond_t *condition, pthread_mutex_t *lock, flow_error *err);

#endif
