/* The one thread that drives libcurl.
 *
 * Connections are kept in pools, each a libcurl share handle that only this thread touches. A pool serves one cluster
 * and takes no more transfers than fit on one HTTP/2 connection. So a burst opens few connections, nothing ever queues
 * behind watches, and a connection that went silent, or whose cluster is gone, can be closed with its pool. */
#include "tasks/kube/internal/io.h"

#include "tasks/kube/lease.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

enum {
    POOL_STREAMS = 96, /* servers and libcurl allow 100 */
    IDLE_CONNECTIONS = 16,
    /* libcurl 7.88 can leave HTTP/2 data unread until it is called again, so a busy loop never sleeps for long. */
    BUSY_POLL_MS = 20,
    QUIET_POLL_MS = 250,
    IDLE_POLL_MS = 60 * 1000,
};

/* A caller that gave up on a request after this long without a byte casts doubt on the connection. */
#define SUSPICIOUS_SILENCE FLOW_SECOND

typedef struct kube_pool {
    flow_arena *arena;
    const kube_cluster *cluster; /* NULL once retired: it takes nothing new, and closes when empty */
    CURLSH *share;
    unsigned transfers;
    struct kube_pool *next;
} kube_pool;

struct kube_io {
    pthread_t thread;
    CURLM *multi;
    void (*trace)(void *user, const char *line);
    void *trace_user;

    pthread_mutex_t bytes_lock; /* every transfer's `received` */
    pthread_mutex_t lock;       /* the rest */
    pthread_cond_t transfer_ended;
    TAILQ_HEAD(, kube_transfer) transfers;
    kube_pool *pools;
    bool stopping;
};

static kube_pool *pool_with_room(kube_io *io, const kube_cluster *cluster)
{
    kube_pool **place = &io->pools;
    for (; *place; place = &(*place)->next)
        if ((*place)->cluster == cluster && (*place)->transfers < POOL_STREAMS)
            return *place;

    flow_arena *arena = flow_arena_new();
    *place = FLOW_NEW(arena, kube_pool, 1);
    **place = (kube_pool){.arena = arena, .cluster = cluster, .share = curl_share_init()};
    curl_share_setopt((*place)->share, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT);
    return *place;
}

static void close_retired_pools(kube_io *io)
{
    for (kube_pool **place = &io->pools; *place;) {
        kube_pool *pool = *place;
        if ((pool->cluster && !io->stopping) || pool->transfers) {
            place = &pool->next;
            continue;
        }
        *place = pool->next;
        curl_share_cleanup(pool->share);
        flow_arena_free(pool->arena);
    }
}

static size_t on_header(const char *bytes, size_t one, size_t size, void *user)
{
    (void)bytes;
    kube_transfer *transfer = user;
    transfer->heard = flow_now();
    transfer->answered = true;
    return one * size;
}

static size_t on_body(const char *bytes, size_t one, size_t size, void *user)
{
    kube_transfer *transfer = user;
    transfer->heard = flow_now();
    pthread_mutex_lock(&transfer->io->bytes_lock);
    if (!transfer->received.arena)
        transfer->received.arena = flow_arena_new();
    flow_append(&transfer->received, bytes, one * size);
    pthread_mutex_unlock(&transfer->io->bytes_lock);
    if (transfer->streaming)
        eventfd_write(transfer->notify, 1);

    curl_off_t total = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_SIZE_DOWNLOAD_T, &total);
    return total < KUBE_REPLY_LIMIT ? one * size : 0;
}

static bool fenced_off(const kube_transfer *transfer)
{
    flow_error ignored;
    return transfer->fence && !kube_lease_check(transfer->fence, &ignored);
}

/* Every write has a body, without which the server does nothing. So this is the last moment to hold one back, also for
 * a process that was stopped in the middle of a call into libcurl. */
static size_t on_upload(char *into, size_t one, size_t room, void *user)
{
    kube_transfer *transfer = user;
    size_t left = transfer->body_size - transfer->sent, size = left < one * room ? left : one * room;
    memcpy(into, transfer->body + transfer->sent, size);
    transfer->sent += size;
    return fenced_off(transfer) ? CURL_READFUNC_ABORT : size;
}

/* libcurl sends a request again if the connection that it reused was dead. */
static int on_rewind(void *user, curl_off_t offset, int origin)
{
    kube_transfer *transfer = user;
    transfer->sent = 0;
    return offset == 0 && origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

static void offer_body(kube_transfer *transfer)
{
    transfer->body_size = strlen(transfer->body);
    curl_easy_setopt(transfer->handle, CURLOPT_POST, 1L);
    curl_easy_setopt(transfer->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)transfer->body_size);
    curl_easy_setopt(transfer->handle, CURLOPT_READFUNCTION, on_upload);
    curl_easy_setopt(transfer->handle, CURLOPT_READDATA, transfer);
    curl_easy_setopt(transfer->handle, CURLOPT_SEEKFUNCTION, on_rewind);
    curl_easy_setopt(transfer->handle, CURLOPT_SEEKDATA, transfer);
}

static void begin(kube_io *io, kube_transfer *transfer)
{
    transfer->pool = pool_with_room(io, transfer->cluster);
    transfer->pool->transfers++;
    curl_easy_setopt(transfer->handle, CURLOPT_SHARE, transfer->pool->share);
    curl_multi_add_handle(io->multi, transfer->handle);
}

static bool connection_in_doubt(const kube_transfer *transfer)
{
    if (transfer->code == CURLE_ABORTED_BY_CALLBACK)
        return !transfer->answered && flow_now() - transfer->heard > SUSPICIOUS_SILENCE;
    return transfer->code != CURLE_OK;
}

static void end(kube_io *io, kube_transfer *transfer, CURLcode code)
{
    transfer->code = code == CURLE_WRITE_ERROR ? CURLE_FILESIZE_EXCEEDED : code;
    if (transfer->pool) {
        curl_multi_remove_handle(io->multi, transfer->handle);
        curl_easy_setopt(transfer->handle, CURLOPT_SHARE, NULL);
        transfer->pool->transfers--;
        if (connection_in_doubt(transfer))
            transfer->pool->cluster = NULL;
    }
    TAILQ_REMOVE(&io->transfers, transfer, link);
    transfer->ended = true;
    eventfd_write(transfer->notify, 1);
    pthread_cond_broadcast(&io->transfer_ended);
}

static void review_transfers(kube_io *io)
{
    flow_time now = flow_now();
    for (kube_transfer *transfer = TAILQ_FIRST(&io->transfers), *next; transfer; transfer = next) {
        next = TAILQ_NEXT(transfer, link);
        if (transfer->abandoned || fenced_off(transfer))
            end(io, transfer, CURLE_ABORTED_BY_CALLBACK);
        else if (!transfer->pool)
            begin(io, transfer);
        else if (now - transfer->heard > transfer->patience)
            end(io, transfer, CURLE_OPERATION_TIMEDOUT);
    }
}

static void collect_finished(kube_io *io)
{
    int left = 0;
    for (CURLMsg *message; (message = curl_multi_info_read(io->multi, &left));) {
        void *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        end(io, transfer, message->data.result);
    }
}

static int poll_timeout(const kube_io *io)
{
    flow_time lately = flow_now() - QUIET_POLL_MS * FLOW_MILLISECOND;
    for (const kube_transfer *transfer = TAILQ_FIRST(&io->transfers); transfer; transfer = TAILQ_NEXT(transfer, link))
        if (!transfer->streaming || transfer->heard > lately)
            return BUSY_POLL_MS;
    return TAILQ_EMPTY(&io->transfers) ? IDLE_POLL_MS : QUIET_POLL_MS;
}

static void *serve(void *argument)
{
    kube_io *io = argument;
    for (bool stopping = false; !stopping;) {
        pthread_mutex_lock(&io->lock);
        review_transfers(io);
        pthread_mutex_unlock(&io->lock);

        int running = 0;
        curl_multi_perform(io->multi, &running);

        pthread_mutex_lock(&io->lock);
        collect_finished(io);
        close_retired_pools(io);
        stopping = io->stopping;
        int timeout = poll_timeout(io);
        pthread_mutex_unlock(&io->lock);
        if (!stopping)
            curl_multi_poll(io->multi, NULL, 0, timeout, NULL);
    }
    return NULL;
}

static void shut_down(void *pointer)
{
    kube_io *io = pointer;
    pthread_mutex_lock(&io->lock);
    io->stopping = true;
    pthread_mutex_unlock(&io->lock);
    curl_multi_wakeup(io->multi);
    pthread_join(io->thread, NULL);
    curl_multi_cleanup(io->multi);
    curl_global_cleanup();
}

/* The thread takes no signals, which also makes SIGPIPE from a closed socket harmless. */
static int start_thread(kube_io *io)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&io->thread, NULL, serve, io);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

kube_io *kube_io_new(flow_arena *arena, flow_error *err)
{
    kube_io *io = FLOW_NEW(arena, kube_io, 1);
    *io = (kube_io){.bytes_lock = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .transfer_ended = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&io->transfers);
    io->multi = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : NULL;
    if (!io->multi) {
        flow_fail(err, FLOW_PERMANENT, "cannot start libcurl");
        return NULL;
    }
    curl_multi_setopt(io->multi, CURLMOPT_MAXCONNECTS, (long)IDLE_CONNECTIONS);

    int failure = start_thread(io);
    if (failure) {
        curl_multi_cleanup(io->multi);
        flow_fail(err, FLOW_TRANSIENT, "cannot start the I/O thread: %s", strerror(failure));
        return NULL;
    }
    flow_defer(arena, shut_down, io);
    return io;
}

void kube_io_trace(kube_io *io, void (*trace)(void *user, const char *line), void *user)
{
    io->trace = trace;
    io->trace_user = user;
}

void kube_io_report(kube_io *io, const char *line)
{
    if (io->trace)
        io->trace(io->trace_user, line);
}

void kube_io_start(kube_io *io, kube_transfer *transfer)
{
    transfer->io = io;
    transfer->heard = flow_now();
    curl_easy_setopt(transfer->handle, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(transfer->handle, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(transfer->handle, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(transfer->handle, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(transfer->handle, CURLOPT_WRITEDATA, transfer);
    if (transfer->body)
        offer_body(transfer);

    pthread_mutex_lock(&io->lock);
    TAILQ_INSERT_TAIL(&io->transfers, transfer, link);
    pthread_mutex_unlock(&io->lock);
    curl_multi_wakeup(io->multi);
}

bool kube_io_take(kube_transfer *transfer, flow_buffer *into)
{
    kube_io *io = transfer->io;
    pthread_mutex_lock(&io->lock);
    bool ended = transfer->ended;
    pthread_mutex_unlock(&io->lock);

    pthread_mutex_lock(&io->bytes_lock);
    flow_buffer received = transfer->received;
    transfer->received = (flow_buffer){0};
    pthread_mutex_unlock(&io->bytes_lock);

    flow_append(into, received.text, received.size);
    flow_arena_free(received.arena);
    return ended;
}

void kube_io_stop(kube_transfer *transfer)
{
    kube_io *io = transfer->io;
    pthread_mutex_lock(&io->lock);
    transfer->abandoned = true;
    while (!transfer->ended) {
        curl_multi_wakeup(io->multi);
        pthread_cond_wait(&io->transfer_ended, &io->lock);
    }
    pthread_mutex_unlock(&io->lock);
    flow_arena_free(transfer->received.arena);
}

void kube_io_disconnect(kube_io *io, const kube_cluster *cluster)
{
    pthread_mutex_lock(&io->lock);
    for (kube_pool *pool = io->pools; pool; pool = pool->next)
        if (pool->cluster == cluster)
            pool->cluster = NULL;
    pthread_mutex_unlock(&io->lock);
    curl_multi_wakeup(io->multi);
}
