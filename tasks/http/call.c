#include "tasks/http/call.h"

#include "tasks/base/text.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* While one request reads a shared connection, the replies of others gather in their buffers. If a reply's last frame
 * overflows its buffer, libcurl 7.88 misses the end until more arrives. A large buffer makes that rare. */
enum { READ_SIZE = 512 << 10 };
#define LONGEST_RETRY_AFTER FLOW_MINUTE
#define FIRST_PAUSE (100 * FLOW_MILLISECOND)

struct http_call {
    flow_arena *arena;
    const http_server *server;
    http_transfer transfer; /* without a handle if it never started, and once it is released */
    flow_time started;
    flow_buffer piece;
    int notify; /* an eventfd; only a call that has had to wait holds a descriptor */
    bool ended;
    const flow_error *interruption; /* why it did not start, or why the caller stopped waiting */
    char detail[CURL_ERROR_SIZE];
};

static void interrupt(http_call *call, const flow_error *why)
{
    flow_error *kept = FLOW_NEW(call->arena, flow_error, 1);
    *kept = *why;
    call->interruption = kept;
}

static void set_request(http_call *call)
{
    CURL *handle = call->transfer.handle;
    const http_request *request = &call->transfer.request;
    const http_route *route = &call->server->route;

    /* A line without a value keeps libcurl from adding its own. */
    struct curl_slist *headers = http_list_prepend(call->arena, NULL, "Expect:");
    headers = http_list_prepend(call->arena, headers, "Content-Type:");
    if (route->connect_to)
        headers = http_list_prepend(call->arena, headers, flow_format(call->arena, "Host: %s", route->authority));
    for (const char *const *line = request->headers; line && *line; line++)
        headers = http_list_prepend(call->arena, headers, *line);

    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "flowrun/" FLOWRUN_VERSION);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, call->detail);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)READ_SIZE);
    if (text_equal(request->method, "HEAD"))
        curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
    else if (request->delivery != HTTP_DOWNLOAD)
        curl_easy_setopt(handle, CURLOPT_MAXFILESIZE, (long)http_reply_limit(request));
}

static void release(void *pointer)
{
    http_call *call = pointer;
    if (!call->transfer.handle)
        return;
    http_io_stop(call->server->io, &call->transfer);
    curl_easy_cleanup(call->transfer.handle);
    call->transfer.handle = NULL;
    flow_arena_free(call->transfer.pieces.arena);
    if (call->notify >= 0)
        close(call->notify);
}

http_call *http_start(flow_arena *arena, const http_server *server, const http_request *request)
{
    http_call *call = FLOW_NEW(arena, http_call, 1);
    *call = (http_call){.arena = arena, .server = server, .started = flow_now(), .notify = -1};
    http_transfer *transfer = &call->transfer;
    *transfer = (http_transfer){.server = server, .request = *request};
    transfer->request.patience = request->patience ? request->patience : HTTP_DEFAULT_PATIENCE;

    flow_error err;
    if (http_guard_allows(request->guard, &err))
        transfer->handle = http_server_handle(arena, server, request->path, request->certificate, request->key, &err);
    if (!transfer->handle) {
        interrupt(call, &err);
        return call;
    }
    set_request(call);
    transfer->head = transfer->pieces = transfer->unread = (flow_buffer){.arena = flow_arena_new()};
    flow_defer(arena, release, call);
    http_io_start(server->io, transfer);
    return call;
}

/* Returns when the transfer may have news. */
static bool await_news(flow_attempt *at, http_call *call, flow_error *err)
{
    if (call->notify < 0) { /* the transfer must learn of the descriptor before anything waits on it */
        call->notify = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        return call->notify >= 0 || flow_fail(err, FLOW_TRANSIENT, "cannot wait for a reply: %s", strerror(errno));
    }
    const http_server_options *options = &call->server->options;
    struct pollfd ready = {.fd = call->notify, .events = POLLIN};
    bool woken = options->tunnel.relay ? options->tunnel.relay(at, options->tunnel.user, call->notify, err)
                                       : flow_poll(at, &ready, 1, FLOW_NEVER, err);
    eventfd_t signals = 0;
    eventfd_read(call->notify, &signals);
    if (!woken && flow_now() >= flow_deadline(at) && err->kind == FLOW_TRANSIENT)
        flow_wrap(err, "no answer from the %s at %s", options->name, options->address.url);
    return woken;
}

bool http_read(flow_attempt *at, http_call *call, http_bytes *piece)
{
    *piece = (http_bytes){0};
    while (!call->ended && !call->interruption) {
        call->ended = http_transfer_take(&call->transfer, &call->piece, call->notify);
        *piece = (http_bytes){call->piece.text, call->piece.size};
        if (piece->size >= HTTP_UNREAD_LIMIT)
            http_io_wake(call->server->io); /* to resume the transfer */
        flow_error err;
        if (piece->size && flow_alive(at, &err)) /* a reader that is always behind never waits */
            return true;
        if (piece->size || (!call->ended && !await_news(at, call, &err)))
            interrupt(call, &err);
    }
    return false;
}

http_outcome http_explain(const http_server *server, CURLcode code, const char *detail, bool sent, flow_error *err)
{
    const char *name = server->options.name, *url = server->options.address.url;
    const char *cause = *detail ? detail : curl_easy_strerror(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE || code == CURLE_SSL_CERTPROBLEM ||
        code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL) {
        flow_fail(err, FLOW_PERMANENT, "no trusted connection to the %s at %s: %s", name, url, cause);
        return HTTP_UNTRUSTED;
    }
    if (!sent) {
        flow_fail(err, FLOW_TRANSIENT, "cannot reach the %s at %s%s: %s", name, url,
            *server->route.proxy ? " through the proxy" : "", cause);
        return HTTP_UNREACHABLE;
    }
    flow_fail(err, FLOW_TRANSIENT, "the connection to the %s at %s broke: %s", name, url, cause);
    return HTTP_BROKEN;
}

static http_outcome outcome_of(const http_call *call, flow_error *err)
{
    const http_transfer *transfer = &call->transfer;
    if (call->interruption || !call->ended || transfer->code == CURLE_ABORTED_BY_CALLBACK) {
        *err = call->interruption ? *call->interruption : (flow_error){FLOW_CANCELLED, .message = "no longer needed"};
        http_guard_allows(transfer->request.guard, err); /* the guard's refusal is the deeper cause */
        return HTTP_INTERRUPTED;
    }
    if (transfer->code == CURLE_OK)
        return HTTP_ANSWERED;
    if (transfer->code == CURLE_FILESIZE_EXCEEDED) {
        flow_fail(err, FLOW_PERMANENT, "the reply of the %s at %s is over the limit of %zu MiB",
            call->server->options.name, call->server->options.address.url, http_reply_limit(&transfer->request) >> 20);
        return HTTP_TOO_LARGE;
    }

    long sent = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_REQUEST_SIZE, &sent);
    if (!sent || transfer->code != CURLE_OPERATION_TIMEDOUT)
        return http_explain(call->server, transfer->code, call->detail, sent > 0, err);
    flow_fail(err, FLOW_TRANSIENT, "the %s at %s was silent for %s", call->server->options.name,
        call->server->options.address.url, flow_duration_text(call->arena, transfer->request.patience));
    return HTTP_SILENT;
}

static http_bytes joined(flow_arena *arena, const http_bytes *pieces, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += pieces[i].size;
    char *whole = flow_alloc(arena, size + 1), *end = whole;
    for (size_t i = 0; i < count; i++)
        end = mempcpy(end, pieces[i].data, pieces[i].size);
    return (http_bytes){whole, size};
}

static void fill_in_answer(const http_call *call, http_reply *reply)
{
    const http_transfer *transfer = &call->transfer;
    curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &reply->status);
    reply->headers = flow_copy(call->arena, text_or(transfer->head.text, ""), transfer->head.size);
    reply->body = joined(call->arena, (const void *)transfer->pieces.text, transfer->pieces.size / sizeof(http_bytes));

    curl_off_t seconds = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_RETRY_AFTER, &seconds);
    if (seconds > 0)
        reply->retry_after = seconds < LONGEST_RETRY_AFTER / FLOW_SECOND ? seconds * FLOW_SECOND : LONGEST_RETRY_AFTER;
}

bool http_finish(flow_attempt *at, http_call *call, http_reply *reply, flow_error *err)
{
    const http_request *request = &call->transfer.request;
    bool started = call->transfer.handle != NULL;
    if (request->delivery == HTTP_WHOLE)
        http_read(at, call, &(http_bytes){0});
    if (started)
        http_io_stop(call->server->io, &call->transfer);
    *reply = (http_reply){.outcome = outcome_of(call, err)};
    bool answered = reply->outcome == HTTP_ANSWERED;
    if (answered)
        fill_in_answer(call, reply);
    release(call);

    if (started)
        http_io_report(call->server->io,
            flow_format(call->arena, "%s: %s %s: %s (%s)", call->server->options.name, text_or(request->method, "GET"),
                request->path, answered ? flow_format(call->arena, "%ld", reply->status) : err->message,
                flow_duration_text(call->arena, flow_now() - call->started)));
    return answered;
}

bool http_send(
    flow_attempt *at, const http_server *server, const http_request *request, http_reply *reply, flow_error *err)
{
    *reply = (http_reply){.outcome = HTTP_INTERRUPTED};
    return flow_alive(at, err) && http_finish(at, http_start(flow_arena_of(at), server, request), reply, err);
}

const char *http_header(flow_arena *arena, const http_reply *reply, const char *name)
{
    const char *value = NULL;
    size_t length = strlen(name);
    for (const char *line = text_or(reply->headers, ""); *line; line += strspn(line, "\r\n")) {
        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            value = line + length + 1 + strspn(line + length + 1, " \t");
        line += strcspn(line, "\r\n");
    }
    return value ? flow_copy(arena, value, strcspn(value, "\r\n")) : NULL;
}

flow_time http_backoff(unsigned tries, flow_time limit)
{
    flow_time pause = FIRST_PAUSE;
    for (unsigned i = 1; i < tries && pause < limit; i++)
        pause *= 2;
    pause = pause < limit ? pause : limit;
    return pause / 2 + pause / 2000 * randombytes_uniform(1000);
}
