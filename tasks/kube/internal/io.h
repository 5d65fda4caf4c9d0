/* Transfers on the I/O thread. Any thread may make these calls, each transfer's from one thread at a time. */
#ifndef TASKS_KUBE_INTERNAL_IO_H
#define TASKS_KUBE_INTERNAL_IO_H

#include "tasks/kube/client.h"

#include <curl/curl.h>
#include <sys/queue.h>

enum { KUBE_REPLY_LIMIT = 32 << 20 };

typedef struct kube_transfer {
    /* Set by the caller, who must not use the handle between start and stop. */
    CURL *handle;
    const kube_cluster *cluster; /* transfers of one cluster share connections */
    const char *body;            /* or NULL */
    kube_lease *fence;           /* or NULL */
    flow_time patience;          /* for silence */
    int notify;                  /* an eventfd, signalled at the end */
    bool streaming;              /* and also whenever bytes arrive */

    /* Once stopped. Beside libcurl's own codes: OPERATION_TIMEDOUT for silence, FILESIZE_EXCEEDED past the reply limit,
     * and ABORTED_BY_CALLBACK if the fence or the caller ended it. */
    CURLcode code;

    /* The I/O thread's. */
    kube_io *io;
    struct kube_pool *pool;
    size_t body_size, sent;
    flow_buffer received;
    flow_time heard;
    bool answered, abandoned, ended;
    TAILQ_ENTRY(kube_transfer) link;
} kube_transfer;

void kube_io_start(kube_io *io, kube_transfer *transfer);
/* Moves the bytes that have arrived to `into`, and tells whether they were the last. */
bool kube_io_take(kube_transfer *transfer, flow_buffer *into);
/* Ends the transfer if it still runs, and returns once the I/O thread has let go of it. Every start needs one. */
void kube_io_stop(kube_transfer *transfer);

/* Closes a cluster's connections. */
void kube_io_disconnect(kube_io *io, const kube_cluster *cluster);

void kube_io_report(kube_io *io, const char *line);

#endif
