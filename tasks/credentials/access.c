#include "tasks/credentials/access.h"

#include "tasks/base/network.h"
#include "tasks/base/resolve.h"
#include "tasks/base/text.h"
#include "tasks/credentials/authorities.h"
#include "tasks/input/variables.h"
#include "tasks/shoot/notes.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Asks the API server behind `client`, and fails as FLOW_PERMANENT if that is another cluster. A cluster's identity is
 * the uid of its namespace kube-system: a copy of etcd's data has the same one, and an emptied cluster another. A shoot
 * without a recorded identity passes, and with `record` it gets this one. */
static bool verify_identity(flow_attempt *at, kube_client *client, bool record, flow_error *err)
{
    const char *body = kube_read_path(at, client, "/api/v1/namespaces/kube-system", err);
    if (!body) {
        /* A new API server can be ready a moment before it has created the namespace. */
        if (err->kind == FLOW_PERMANENT)
            err->kind = FLOW_TRANSIENT;
        return false;
    }
    const char *found = JSON_TEXT(json_parse(flow_arena_of(at), body, strlen(body)), "metadata", "uid");
    if (!found)
        return flow_fail(err, FLOW_TRANSIENT, "the shoot's answer for its namespace kube-system has no uid");

    shoot_notes notes;
    if (!shoot_notes_read(at, &notes, err))
        return false;
    if (!notes.cluster_id)
        return !record || SHOOT_NOTE(at, cluster_id, found, err);
    return text_equal(found, notes.cluster_id) ||
           flow_fail(err, FLOW_PERMANENT,
               SHOOT_DATA_LOST("its API server serves another cluster (kube-system has the uid %s, not %s)"), found,
               notes.cluster_id);
}

/* Longer than any run; the key never leaves this process. */
#define OWN_VALIDITY (24 * FLOW_HOUR)
#define COMMAND_VALIDITY FLOW_HOUR
#define IDENTITY_PATIENCE (5 * FLOW_SECOND)

struct shoot_access {
    http_io *io;
    kube_client_options options;
    bool offline;
    pthread_mutex_t lock; /* for the two below */
    flow_arena *arena;
    kube_client *client;
    atomic_bool verified;
};

static shoot_address service_address(flow_arena *arena, const shoot *s)
{
    return (shoot_address){flow_format(arena, API_SERVER ".%s.svc", s->ns), s->settings->service.port, false};
}

bool shoot_address_read(flow_attempt *at, shoot_address *address, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    shoot_notes notes;
    if (!shoot_notes_read(at, &notes, err))
        return false;
    *address = service_address(arena, shoot_of(at));
    address->exposed = notes.address != NULL;
    return !notes.address || network_split(arena, notes.address, &address->host, &address->port, err) ||
           flow_wrap(err, "annotation %s", NOTES_ADDRESS_ANNOTATION);
}

bool shoot_endpoint(flow_attempt *at, shoot_audience audience, kube_config *config, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    shoot_address address;
    const char *trusted = shoot_ca_certificates(at, CA_CLUSTER, err);
    if (!trusted || !shoot_address_read(at, &address, err))
        return false;

    const char *external = audience == SHOOT_FOR_USERS ? s->spec->external_domain : NULL;
    const char *name = flow_format(arena, "api.%s", text_or(external, s->spec->internal_domain));
    bool by_name = shoot_is_dialled_by_name(s);
    const char *host = by_name ? name : address.host;
    bool usual_port = by_name && address.port == API_SERVER_PORT;
    *config = (kube_config){
        .server = flow_format(arena, "https://%s", usual_port ? host : network_join(arena, host, address.port)),
        .tls_server_name = !by_name && s->settings->exposure == EXPOSURE_SNI ? name : NULL,
        .ca = trusted,
    };
    return true;
}

bool shoot_client_config(
    flow_attempt *at, const char *authority, shoot_user user, flow_time validity, kube_config *config, flow_error *err)
{
    const shoot_access *access = shoot_of(at)->access;
    pki_request request = {.common_name = user.name,
        .organization = user.group,
        .usage = PKI_CLIENT,
        .validity = validity,
        .now = kube_cluster_now(shoot_of(at)->seed_cluster),
        .throwaway = access && access->offline};
    const cJSON *signer = shoot_ca_signer(at, authority, PKI_CLIENT, err);
    if (!signer || !shoot_endpoint(at, SHOOT_FOR_USERS, config, err))
        return false;
    pki_pair ca = shoot_ca_pair(flow_arena_of(at), signer), issued;
    if (!pki_issue(flow_arena_of(at), &request, &ca, &issued, err))
        return false;
    config->certificate = issued.certificate;
    config->key = issued.key;
    return true;
}

/* A pod in another cluster can have the seed's kubeconfig, so being in a pod is not enough. */
static bool runs_in_seed(flow_arena *arena, const shoot *s)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");
    if (getenv(SHOOT_JOB_VARIABLE))
        return true;
    if (!host || !port || !s->seed_cluster)
        return false;
    const char *own = flow_format(arena, "https://%s", network_join(arena, host, (unsigned)strtoul(port, NULL, 10)));
    return text_equal(s->seed_cluster->config.server, own);
}

/* For this process and its commands. A loopback address is a port mapping on the operator's machine, and in a pod it
 * would lead to that pod. */
static bool own_config(flow_attempt *at, flow_time validity, kube_config *config, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    if (!shoot_client_config(at, CA_CLIENT, SHOOT_ADMIN, validity, config, err))
        return false;
    if (!s->settings->address || !runs_in_seed(arena, s))
        return true;

    shoot_address given, service = service_address(arena, s);
    if (!shoot_address_read(at, &given, err))
        return false;
    const cJSON *ips = given.exposed ? shoot_resolve(at, given.host, err) : JSON_ARRAY(arena, NOTHING);
    if (network_is_loopback(json_text(json_first(ips))))
        config->server = flow_format(arena, "https://%s", network_join(arena, service.host, service.port));
    return ips != NULL;
}

static void release_access(void *user)
{
    shoot_access *access = user;
    flow_arena_free(access->arena);
    pthread_mutex_destroy(&access->lock);
}

shoot_access *shoot_access_new(flow_arena *arena, http_io *io, kube_client_options options, bool offline)
{
    shoot_access *access = FLOW_NEW(arena, shoot_access, 1);
    *access = (shoot_access){io, options, offline, PTHREAD_MUTEX_INITIALIZER, flow_arena_new(), .verified = offline};
    if (offline)
        access->client = kube_client_new(access->arena, NULL, options);
    flow_defer(arena, release_access, access);
    return access;
}

kube_client *shoot_access_client(shoot_access *access)
{
    pthread_mutex_lock(&access->lock);
    kube_client *client = access->client;
    pthread_mutex_unlock(&access->lock);
    return client;
}

kube_client *shoot_connect(flow_attempt *at, flow_error *err)
{
    shoot_access *access = shoot_of(at)->access;
    if (!access) {
        flow_fail(err, FLOW_PERMANENT, "this run has no shoot; name one with --shoot");
        return NULL;
    }
    kube_client *client = shoot_access_client(access);
    kube_config config;
    if (client || !own_config(at, OWN_VALIDITY, &config, err))
        return client;

    pthread_mutex_lock(&access->lock);
    if (!access->client)
        access->client = kube_client_new(
            access->arena, kube_cluster_new(access->arena, access->io, "shoot", &config), access->options);
    pthread_mutex_unlock(&access->lock);
    return shoot_access_client(access);
}

kube_client *shoot_client(flow_attempt *at, flow_error *err)
{
    kube_client *client = shoot_connect(at, err);
    if (!client)
        return NULL;
    shoot_access *access = shoot_of(at)->access;
    bool locked = access->options.fence.check != NULL;
    if (!access->verified && !verify_identity(at, client, locked, err))
        return NULL;
    access->verified = true;
    return client;
}

flow_attempt *shoot_attempt_apart(flow_attempt *at, flow_time timeout)
{
    flow_arena *arena = flow_arena_of(at);
    shoot *apart = FLOW_NEW(arena, shoot, 1);
    *apart = *shoot_of(at);
    apart->access = shoot_access_new(arena, apart->access->io, (kube_client_options){0}, false);
    apart->access->verified = true;
    return flow_attempt_new(arena, NULL, timeout, apart);
}

cJSON *shoot_resolve(flow_attempt *at, const char *host, flow_error *err)
{
    if (shoot_of(at)->access->offline && !network_is_ip(host))
        return JSON_ARRAY(flow_arena_of(at), TEXT(SHOOT_STAND_IN));
    return resolve_host(at, host, err);
}

static void remove_file(void *path)
{
    unlink(path);
}

static const char *write_private_file(flow_arena *arena, const char *text, flow_error *err)
{
    const char *folder = text_or(getenv("XDG_RUNTIME_DIR"), text_or(getenv("TMPDIR"), "/tmp"));
    char *path = flow_format(arena, "%s/flowrun-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        flow_defer(arena, remove_file, path);
    bool written = fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);
    if (!written)
        flow_fail(err, FLOW_PERMANENT, "cannot write the shoot's kubeconfig in %s: %m", folder);
    if (fd >= 0)
        close(fd);
    return written ? path : NULL;
}

/* A command must also run while the API server is down, so only a plain answer counts. */
static bool is_another_cluster(flow_attempt *at)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    flow_attempt *brief = flow_attempt_within(at, arena, IDENTITY_PATIENCE);
    cJSON *api_server = NULL;
    flow_error cause;
    if (s->access->verified || !kube_get(brief, s->seed, apiserver_ref(s), &api_server, &cause) ||
        !kube_is_available(api_server))
        return false;
    kube_client *client = shoot_connect(brief, &cause);
    if (!client || verify_identity(brief, client, false, &cause) || cause.kind != FLOW_PERMANENT)
        return false;
    flow_note(at, "the command's kubeconfig has no credentials, as %s", cause.message);
    return true;
}

/* An empty path while the shoot has no CA, as a command may run before the certificates. */
static const char *command_kubeconfig(flow_attempt *at, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    const cJSON *secrets = shoot_secrets(at, err);
    if (!secrets)
        return NULL;
    if (shoot_authority_missing(secrets))
        return "";
    kube_config config;
    if (!own_config(at, COMMAND_VALIDITY, &config, err))
        return NULL;
    /* Without a file, kubectl would turn to the seed. */
    if (is_another_cluster(at))
        config.certificate = config.key = NULL;
    return write_private_file(arena, kube_config_print(arena, s->ns, &config), err);
}

const char *const *shoot_environment(flow_attempt *at, flow_error *err)
{
    static const char *const none[] = {NULL};
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    if (!s || !s->spec)
        return none;
    const char *kubeconfig = command_kubeconfig(at, err);
    if (!kubeconfig)
        return NULL;

    const cJSON *variables = JSON(arena, SPLICE(shoot_variables(arena, s->spec)),
        STR("FLOWRUN_SHOOT_HIBERNATED", s->hibernated ? "true" : "false"),
        STR("FLOWRUN_SHOOT_KUBECONFIG", *kubeconfig ? kubeconfig : NULL));
    const char **entries = FLOW_NEW(arena, const char *, json_count(variables) + 1), **next = entries;
    JSON_EACH (variable, variables)
        *next++ = flow_format(arena, "%s=%s", variable->string, json_text(variable));
    return entries;
}
