/* One try of one request, as a libcurl transfer. */
#include "tasks/base/text.h"
#include "tasks/kube/internal/io.h"
#include "tasks/kube/internal/request.h"
#include "tasks/kube/lease.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>

enum { CONNECT_TIMEOUT_MS = 5000, LONGEST_RETRY_AFTER = 60 };

struct kube_call {
    kube_caller caller;
    kube_request *request;
    kube_credentials credentials;
    kube_transfer transfer;
    flow_time started;
    flow_buffer body;
    char detail[CURL_ERROR_SIZE];
};

/* libcurl only reads its lists, so they can live in the arena, which wipes them. */
static struct curl_slist *prepend(flow_arena *arena, struct curl_slist *list, const char *text)
{
    struct curl_slist *first = FLOW_NEW(arena, struct curl_slist, 1);
    *first = (struct curl_slist){(char *)text, list};
    return first;
}

static struct curl_slist *headers_of(const kube_call *call)
{
    flow_arena *arena = call->caller.arena;
    const kube_cluster *cluster = call->caller.cluster;
    const kube_request *request = call->request;
    struct curl_slist *list = prepend(arena, NULL, "Accept: application/json, */*");
    list = prepend(arena, list, "Expect:");
    if (request->body)
        list = prepend(
            arena, list, flow_format(arena, "Content-Type: %s", text_or(request->content_type, "application/json")));
    if (cluster->route.connect_to)
        list = prepend(arena, list, flow_format(arena, "Host: %s", cluster->route.authority));
    if (call->credentials.token)
        list = prepend(arena, list, flow_format(arena, "Authorization: Bearer %s", call->credentials.token));
    JSON_EACH (header, cluster->config.impersonation)
        list = prepend(arena, list, json_text(header));
    return list;
}

static void set_pem(CURL *handle, CURLoption option, const char *pem)
{
    if (pem)
        curl_easy_setopt(handle, option, (&(struct curl_blob){(char *)pem, strlen(pem), CURL_BLOB_NOCOPY}));
}

static void set_tls(CURL *handle, const kube_config *config, const kube_credentials *credentials)
{
    curl_easy_setopt(handle, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, config->insecure ? 0L : 1L);
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, config->insecure ? 0L : 2L);
    if (config->ca || config->insecure) { /* the system's roots are neither trusted nor loaded */
        curl_easy_setopt(handle, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    set_pem(handle, CURLOPT_CAINFO_BLOB, config->ca);
    set_pem(handle, CURLOPT_PROXY_CAINFO_BLOB, config->ca);
    set_pem(handle, CURLOPT_SSLCERT_BLOB, credentials->certificate);
    set_pem(handle, CURLOPT_SSLKEY_BLOB, credentials->key);
    curl_easy_setopt(handle, CURLOPT_KEYPASSWD, ""); /* or OpenSSL would prompt for an encrypted key's */
}

static void set_connection(flow_arena *arena, CURL *handle, const kube_route *route)
{
    if (route->connect_to)
        curl_easy_setopt(handle, CURLOPT_CONNECT_TO, prepend(arena, NULL, route->connect_to));
    curl_easy_setopt(handle, CURLOPT_PROXY, route->proxy);
    curl_easy_setopt(handle, CURLOPT_NOPROXY, "");
    curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(handle, CURLOPT_PIPEWAIT, route->secure ? 1L : 0L);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L); /* do not wait for a resolver that hangs */
#endif
}

static void set_request(kube_call *call, CURL *handle)
{
    flow_arena *arena = call->caller.arena;
    const kube_request *request = call->request;
    curl_easy_setopt(handle, CURLOPT_URL, flow_format(arena, "%s%s", call->caller.cluster->route.url, request->path));
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "flowrun/" FLOWRUN_VERSION);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers_of(call));
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, call->detail);
    curl_easy_setopt(handle, CURLOPT_MAXFILESIZE, (long)KUBE_REPLY_LIMIT);
    if (request->body)
        call->transfer.body = json_print(arena, request->body);
}

static bool prepare(kube_call *call, flow_error *err)
{
    kube_caller caller = call->caller;
    const kube_route *route = &caller.cluster->route;
    if (!route->url)
        return flow_fail(err, FLOW_PERMANENT, "the %s's address is not an http or https URL", caller.cluster->name);
    if (call->transfer.fence && !kube_lease_check(call->transfer.fence, err))
        return false;
    if (!flow_alive(caller.at, err))
        return false;
    if (route->secure && !kube_credentials_get(caller.at, caller.arena, caller.cluster, &call->credentials, err))
        return false;
    call->transfer.handle = curl_easy_init();
    return call->transfer.handle || flow_fail(err, FLOW_TRANSIENT, "libcurl cannot start a request");
}

kube_call *kube_call_start(kube_caller caller, kube_request *request, int notify, flow_time patience)
{
    kube_call *call = FLOW_NEW(caller.arena, kube_call, 1);
    *call = (kube_call){.caller = caller, .request = request, .started = flow_now(), .body = {.arena = caller.arena}};
    call->transfer = (kube_transfer){.cluster = caller.cluster,
        .fence = request->method ? caller.fence : NULL,
        .patience = patience,
        .notify = notify,
        .streaming = request->streaming};
    flow_error err;
    if (!prepare(call, &err)) {
        request->reply = kube_reply_of_error(caller.arena, &err);
        return NULL;
    }
    set_request(call, call->transfer.handle);
    set_connection(caller.arena, call->transfer.handle, &caller.cluster->route);
    set_tls(call->transfer.handle, &caller.cluster->config, &call->credentials);
    kube_io_start(caller.cluster->io, &call->transfer);
    return call;
}

const flow_buffer *kube_call_read(kube_call *call, bool *ended)
{
    *ended = kube_io_take(&call->transfer, &call->body);
    return &call->body;
}

static kube_reply whole_reply(const kube_call *call)
{
    kube_reply reply = {.text = text_or(call->body.text, "")};
    curl_off_t seconds = 0;
    curl_easy_getinfo(call->transfer.handle, CURLINFO_RESPONSE_CODE, &reply.status);
    curl_easy_getinfo(call->transfer.handle, CURLINFO_RETRY_AFTER, &seconds);
    if (seconds > 0)
        reply.retry_after = (seconds < LONGEST_RETRY_AFTER ? seconds : LONGEST_RETRY_AFTER) * FLOW_SECOND;
    char *type = NULL;
    curl_easy_getinfo(call->transfer.handle, CURLINFO_CONTENT_TYPE, &type);
    bool plain = call->request->plain && !text_starts(type, "text/html"); /* a web page is not the API server's */
    kube_reply_judge(call->caller.arena, call->caller.cluster->name, plain, call->body.size, &reply);

    if (reply.status == 401 && call->credentials.generation) {
        kube_credentials_refused(call->caller.cluster, call->credentials.generation);
        reply.outcome = KUBE_UNAUTHORIZED;
    }
    return reply;
}

static bool is_misconfiguration(CURLcode code)
{
    return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
           code == CURLE_SSL_CERTPROBLEM || code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL;
}

static kube_reply broken_reply(const kube_call *call)
{
    flow_arena *arena = call->caller.arena;
    const kube_cluster *cluster = call->caller.cluster;
    const char *whom = flow_format(arena, "the %s at %s", cluster->name, cluster->config.server);
    CURLcode code = call->transfer.code;
    const char *cause = *call->detail ? call->detail : curl_easy_strerror(code);
    long sent = 0;
    curl_easy_getinfo(call->transfer.handle, CURLINFO_REQUEST_SIZE, &sent);

    if (code == CURLE_FILESIZE_EXCEEDED)
        return (kube_reply){KUBE_TOO_LARGE, .kind = FLOW_PERMANENT,
            .problem = flow_format(arena, "the reply of %s is over the limit of %d MiB", whom, KUBE_REPLY_LIMIT >> 20)};
    if (is_misconfiguration(code))
        return (kube_reply){KUBE_FAILED, .kind = FLOW_PERMANENT,
            .problem = flow_format(arena, "no trusted connection to %s: %s", whom, cause)};
    if (!sent)
        return (kube_reply){KUBE_UNREACHABLE, .kind = FLOW_TRANSIENT,
            .problem = flow_format(
                arena, "cannot reach %s%s: %s", whom, *cluster->route.proxy ? " through the proxy" : "", cause)};
    if (code == CURLE_OPERATION_TIMEDOUT)
        return (kube_reply){KUBE_SILENT, .kind = FLOW_TRANSIENT,
            .problem =
                flow_format(arena, "%s was silent for %s", whom, flow_duration_text(arena, call->transfer.patience))};
    return (kube_reply){KUBE_DISTURBED, .kind = FLOW_TRANSIENT,
        .problem = flow_format(arena, "the connection to %s broke: %s", whom, cause)};
}

static kube_reply aborted_reply(const kube_call *call, const flow_error *interruption)
{
    const kube_cluster *cluster = call->caller.cluster;
    flow_error err = interruption ? *interruption : (flow_error){FLOW_CANCELLED, "no longer needed"};
    if (err.kind == FLOW_TRANSIENT)
        flow_wrap(&err, "no answer from the %s at %s", cluster->name, cluster->config.server);
    if (call->transfer.fence)
        kube_lease_check(call->transfer.fence, &err);
    return kube_reply_of_error(call->caller.arena, &err);
}

static void trace(const kube_call *call)
{
    flow_arena *arena = call->caller.arena;
    const kube_request *request = call->request;
    const kube_reply *reply = &request->reply;
    kube_io_report(call->caller.cluster->io,
        flow_format(arena, "%s: %s %s: %s (%s)", call->caller.cluster->name, text_or(request->method, "GET"),
            request->path, reply->status ? flow_format(arena, "%ld", reply->status) : reply->problem,
            flow_duration_text(arena, flow_now() - call->started)));
}

void kube_call_finish(kube_call *call, const flow_error *interruption)
{
    bool ended = kube_io_take(&call->transfer, &call->body);
    kube_io_stop(&call->transfer);
    if (!ended || call->transfer.code == CURLE_ABORTED_BY_CALLBACK)
        call->request->reply = aborted_reply(call, interruption);
    else
        call->request->reply = call->transfer.code == CURLE_OK ? whole_reply(call) : broken_reply(call);
    curl_easy_cleanup(call->transfer.handle);
    trace(call);
}

int kube_notifier(flow_error *err)
{
    int notify = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (notify < 0)
        flow_fail(err, FLOW_TRANSIENT, "cannot start a request: %s", strerror(errno));
    return notify;
}

bool kube_notifier_wait(flow_attempt *at, int notify, flow_error *err)
{
    eventfd_t signals = 0;
    if (!flow_poll(at, &(struct pollfd){.fd = notify, .events = POLLIN}, 1, FLOW_NEVER, err))
        return false;
    eventfd_read(notify, &signals);
    return true;
}
