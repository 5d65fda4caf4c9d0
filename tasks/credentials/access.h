/* Reaching the shoot's own API server. Any task may call these; results are the attempt's unless stated. */
#ifndef TASKS_CREDENTIALS_ACCESS_H
#define TASKS_CREDENTIALS_ACCESS_H

#include "tasks/shoot/shoot.h"

/* A message with the evidence, and with what to do. */
#define SHOOT_DATA_LOST(evidence) \
    "the shoot's data is lost: " evidence \
    "; put etcd's volume back or run `flowrun restore SHOOT --identity FILE`, or else delete the shoot and " \
    "create it anew"

typedef struct {
    const char *host; /* where to connect: an IP address or a name */
    unsigned port;
    bool exposed; /* false: no address was found yet, and this is the Service's name inside the seed */
} shoot_address;

/* The address that the exposure tasks noted. */
bool shoot_address_read(flow_attempt *at, shoot_address *address, flow_error *err);

/* Whether clients and workers dial `api.` and a domain of the shoot, instead of its address. */
static inline bool shoot_is_dialled_by_name(const shoot *s)
{
    return s->settings->domains.resolve && !s->settings->address;
}

/* Who connects: users take the external domain where domains resolve, nodes the internal one. */
typedef enum { SHOOT_FOR_USERS, SHOOT_FOR_NODES } shoot_audience;

/* Fills in `server`, `tls_server_name` and `ca`, and leaves the credentials to the caller. */
bool shoot_endpoint(flow_attempt *at, shoot_audience audience, kube_config *config, flow_error *err);

typedef struct {
    const char *name, *group;
} shoot_user;
#define SHOOT_ADMIN ((shoot_user){"flowrun:admin", "system:masters"})

/* A configuration with a new certificate from this CA, which is stored nowhere. */
bool shoot_client_config(
    flow_attempt *at, const char *authority, shoot_user user, flow_time validity, kube_config *config, flow_error *err);

/* The run's client for the shoot, which the session owns. Its home is kube-system. It is handed out only once the
 * cluster's identity is verified, which a run that holds the lock also records. */
kube_client *shoot_client(flow_attempt *at, flow_error *err);
/* The same client without that check, and without a request. Only for asking whether the API server answers. */
kube_client *shoot_connect(flow_attempt *at, flow_error *err);

/* An attempt with a client of its own and without that check, for reading before a run changes the address or the data.
 * The run's client would keep the old address, and the verdict on the old data. */
flow_attempt *shoot_attempt_apart(flow_attempt *at, flow_time timeout);

/* The IP addresses of a host. An offline run asks no name server, and gets SHOOT_STAND_IN for a name. */
#define SHOOT_STAND_IN "192.0.2.1" /* reserved for documentation */
cJSON *shoot_resolve(flow_attempt *at, const char *host, flow_error *err);

/* NULL-ended "NAME=value" entries that describe the shoot to a command; an empty list for a run without one.
 * FLOWRUN_SHOOT_KUBECONFIG names a private file that is removed when the attempt ends. */
const char *const *shoot_environment(flow_attempt *at, flow_error *err);

/* For the session. `offline` gives a dry client over an empty cluster. The arena owns the result. */
shoot_access *shoot_access_new(flow_arena *arena, http_io *io, kube_client_options options, bool offline);
/* The client, if a task asked for it. */
kube_client *shoot_access_client(shoot_access *access);

#endif
