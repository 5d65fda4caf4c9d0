/* The I/O thread, which drives all HTTP transfers of the process. */
#ifndef TASKS_HTTP_IO_H
#define TASKS_HTTP_IO_H

#include "tasks/http/request.h"

#include <curl/curl.h>
#include <pthread.h>
#include <sys/queue.h>

/* A download pauses when its reader is this far behind. */
enum { HTTP_UNREAD_LIMIT = 1 << 20 };

/* The bytes of one request and its reply, on their way between a caller's thread and the I/O thread. */
typedef struct http_transfer {
    /* Set by the caller, who must not use the handle between start and stop. */
    CURL *handle;
    const void *server; /* transfers of one server share connections */
    http_request request;

    /* To be read once it is stopped. Beside libcurl's own codes there are OPERATION_TIMEDOUT for silence,
     * FILESIZE_EXCEEDED past the reply limit, and ABORTED_BY_CALLBACK if the guard or the caller ended it. */
    CURLcode code;
    flow_buffer head;
    flow_buffer
        pieces; /* of a whole body, as http_bytes. Both are in an arena that the caller leaves alone until then. */

    /* Shared with the caller's thread, under `lock`. */
    pthread_mutex_t lock;
    flow_buffer unread; /* of a streamed body; in the same arena */
    int notify;         /* an eventfd, or negative */
    bool reader_busy;   /* with the last piece that it took */
    bool ended;

    /* The I/O thread's. */
    struct http_pool *pool;
    size_t sent, received;
    flow_time heard;
    bool paused, abandoned;
    TAILQ_ENTRY(http_transfer) link;
} http_transfer;

/* For the caller. Exchanges `piece`, which starts as zero, for the streamed bytes that have arrived, and tells whether
 * the transfer has ended. Later bytes, and the end, signal the eventfd `notify`. `notify` may be negative. */
bool http_transfer_take(http_transfer *transfer, flow_buffer *piece, int notify);

typedef struct http_io http_io;

/* The thread stops when the arena is freed, which must be after every server and call is gone. */
http_io *http_io_new(flow_arena *arena, flow_error *err);

/* Calls trace(user, line) for each finished request, from any thread. A line has no header and no body. Set it before
 * the first request. */
void http_io_trace(http_io *io, void (*trace)(void *user, const char *line), void *user);

/* The rest is for this folder, and safe from any thread. */

/* Passes a line to the trace function, if there is one. */
void http_io_report(http_io *io, const char *line);
void http_io_start(http_io *io, http_transfer *transfer);
/* Ends the transfer if it still runs, and returns once the I/O thread has let go of it. Every start needs one. */
void http_io_stop(http_io *io, http_transfer *transfer);
/* Makes the thread look at its transfers now. */
void http_io_wake(http_io *io);
/* Closes a server's connections. */
void http_io_disconnect(http_io *io, const void *server);

#endif
