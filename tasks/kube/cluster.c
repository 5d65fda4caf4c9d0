#include "tasks/kube/internal/cluster.h"

#include "tasks/kube/internal/io.h"

#include <string.h>

#define AWAIT_SLICE (50 * FLOW_MILLISECOND)

static kube_config copy_config(flow_arena *arena, kube_config config)
{
    const char **texts[] = {&config.server, &config.tls_server_name, &config.ca, &config.certificate, &config.key,
        &config.token, &config.namespace, &config.token_file, &config.proxy_url};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (*texts[i])
            *texts[i] = flow_copy(arena, *texts[i], strlen(*texts[i]));
    config.exec = config.exec ? json_copy(arena, config.exec) : NULL;
    config.impersonation = config.impersonation ? json_copy(arena, config.impersonation) : NULL;
    return config;
}

static void release(void *pointer)
{
    kube_cluster *cluster = pointer;
    kube_io_disconnect(cluster->io, cluster);
    flow_arena_free(cluster->credentials_arena);
    flow_arena_free(cluster->arena);
}

kube_cluster *kube_cluster_new(flow_arena *arena, kube_io *io, const char *name, const kube_config *config)
{
    flow_arena *own = flow_arena_new();
    kube_cluster *cluster = FLOW_NEW(own, kube_cluster, 1);
    *cluster = (kube_cluster){.io = io,
        .name = flow_copy(own, name, strlen(name)),
        .config = copy_config(own, *config),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .arena = own,
        .discovered = JSON(own, NOTHING),
        .refreshed = PTHREAD_COND_INITIALIZER};
    kube_route_plan(own, &cluster->config, &cluster->route); /* without a URL, each request says so */
    flow_defer(arena, release, cluster);
    return cluster;
}

const kube_config *kube_cluster_config(const kube_cluster *cluster)
{
    return &cluster->config;
}

bool kube_await(flow_attempt *at, pthread_cond_t *condition, pthread_mutex_t *lock, flow_error *err)
{
    if (!flow_alive(at, err))
        return false;
    flow_time until = flow_now() + AWAIT_SLICE;
    pthread_cond_clockwait(
        condition, lock, CLOCK_MONOTONIC, &(struct timespec){until / FLOW_SECOND, until % FLOW_SECOND});
    return true;
}
