/* An HTTP request and its reply, as plain values. */
#ifndef TASKS_HTTP_REQUEST_H
#define TASKS_HTTP_REQUEST_H

#include "flow/time.h"

enum { HTTP_REPLY_LIMIT = 32 << 20 };
#define HTTP_DEFAULT_PATIENCE (30 * FLOW_SECOND)

typedef struct {
    const char *data;
    size_t size;
} http_bytes;

/* Can hold a request back until the last moment: it is asked before the request starts, before each piece of its body
 * leaves, and while it waits. `check` is called from any thread, and must not block. */
typedef struct {
    bool (*check)(void *user, flow_error *err);
    void *user;
} http_guard;

static inline bool http_guard_allows(http_guard guard, flow_error *err)
{
    return !guard.check || guard.check(guard.user, err);
}

/* How the body of a 2xx reply arrives. That of any other reply always arrives whole. */
typedef enum {
    HTTP_WHOLE,    /* in the reply, up to HTTP_REPLY_LIMIT */
    HTTP_EVENTS,   /* through http_read, up to HTTP_REPLY_LIMIT in all, on a shared connection */
    HTTP_DOWNLOAD, /* through http_read, of any size, on its own connection, which pauses while the reader is behind */
} http_delivery;

/* Zero is the default for every member but `path`. */
typedef struct {
    const char *method;            /* NULL for GET */
    const char *path;              /* percent-encoded, with its query; it follows the server's URL */
    const char *const *headers;    /* "Name: value", NULL-ended; one named Host or Accept replaces libcurl's */
    http_bytes body;               /* not copied; without `data` there is none */
    const char *certificate, *key; /* the client's, in PEM */
    http_delivery delivery;
    size_t reply_limit; /* in place of HTTP_REPLY_LIMIT */
    flow_time patience; /* for a server that neither takes nor sends a byte; 0 for the default */
    http_guard guard;
} http_request;

static inline size_t http_reply_limit(const http_request *request)
{
    return request->reply_limit ? request->reply_limit : HTTP_REPLY_LIMIT;
}

typedef enum {
    HTTP_ANSWERED,    /* a whole reply, of any status */
    HTTP_UNREACHABLE, /* no connection came about, so nothing was sent */
    HTTP_UNTRUSTED,   /* a certificate or the URL is wrong */
    HTTP_SILENT,      /* the patience ran out */
    HTTP_BROKEN,      /* the connection or the reply broke off */
    HTTP_TOO_LARGE,
    HTTP_INTERRUPTED, /* by the attempt's end, the guard, or a reader that stopped early */
} http_outcome;

typedef struct {
    http_outcome outcome;
    /* The rest is zero unless it was answered. */
    long status;
    http_bytes body;       /* never NULL, with a NUL after it */
    const char *headers;   /* a line each, and then the trailers; see http_header */
    flow_time retry_after; /* 0 unless the server named a time */
} http_reply;

#endif
