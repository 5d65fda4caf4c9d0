/* The one thread that drives libcurl.
 *
 * Connections are kept in pools, each a libcurl share handle that only this thread touches. A pool serves one server
 * and takes no more transfers than fit on one HTTP/2 connection. So a burst opens few connections, nothing ever queues
 * behind long replies, and a connection that went silent, or whose server is gone, can be closed with its pool.
 * A download has a pool to itself, since pausing it stops the whole connection. */
#include "tasks/http/io.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

enum { HEAD_LIMIT = 256 << 10 };

static size_t on_header(const char *bytes, size_t one, size_t size, void *user)
{
    http_transfer *transfer = user;
    transfer->heard = flow_now();
    flow_append(&transfer->head, bytes, one * size);
    return transfer->head.size < HEAD_LIMIT ? one * size : 0;
}

/* Called with the lock held. */
static void notify_reader(const http_transfer *transfer)
{
    if (transfer->notify >= 0)
        eventfd_write(transfer->notify, 1);
}

/* False if the reader is too far behind. */
static bool offer_to_reader(http_transfer *transfer, const char *bytes, size_t size)
{
    pthread_mutex_lock(&transfer->lock);
    transfer->paused = transfer->request.delivery == HTTP_DOWNLOAD && transfer->unread.size >= HTTP_UNREAD_LIMIT;
    if (!transfer->unread.size)
        notify_reader(transfer);
    if (!transfer->paused)
        flow_append(&transfer->unread, bytes, size);
    pthread_mutex_unlock(&transfer->lock);
    return !transfer->paused;
}

static size_t on_body(const char *bytes, size_t one, size_t size, void *user)
{
    http_transfer *transfer = user;
    transfer->heard = flow_now();
    size *= one;
    long status = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
    http_delivery delivery = status / 100 == 2 ? transfer->request.delivery : HTTP_WHOLE;

    if (delivery == HTTP_WHOLE)
        flow_append(
            &transfer->pieces, &(http_bytes){flow_copy(transfer->pieces.arena, bytes, size), size}, sizeof(http_bytes));
    else if (!offer_to_reader(transfer, bytes, size))
        return CURL_WRITEFUNC_PAUSE;
    transfer->received += size;
    return delivery == HTTP_DOWNLOAD || transfer->received < http_reply_limit(&transfer->request) ? size : 0;
}

/* Resumes a paused download once its reader has caught up. Silence does not count while the reader is behind or busy:
 * a tunnel moves only while its reader waits. */
static void follow_reader(http_transfer *transfer)
{
    pthread_mutex_lock(&transfer->lock);
    bool resume = transfer->paused && !transfer->unread.size;
    if (transfer->paused || transfer->reader_busy)
        transfer->heard = flow_now();
    pthread_mutex_unlock(&transfer->lock);
    if (resume) {
        transfer->paused = false;
        curl_easy_pause(transfer->handle, CURLPAUSE_CONT);
    }
}

/* Whether the request's guard refuses now. */
static bool is_held_back(const http_transfer *transfer)
{
    flow_error ignored;
    return !http_guard_allows(transfer->request.guard, &ignored);
}

/* A server does not act on a request whose body is incomplete. So this is the last moment to hold one back, also for a
 * process that was stopped in the middle of a call into libcurl. */
static size_t on_upload(char *into, size_t one, size_t room, void *user)
{
    http_transfer *transfer = user;
    size_t left = transfer->request.body.size - transfer->sent, size = left < one * room ? left : one * room;
    memcpy(into, transfer->request.body.data + transfer->sent, size);
    transfer->sent += size;
    transfer->heard = flow_now();
    return is_held_back(transfer) ? CURL_READFUNC_ABORT : size;
}

/* libcurl sends a request again if the connection that it reused was dead. */
static int on_rewind(void *user, curl_off_t offset, int origin)
{
    http_transfer *transfer = user;
    transfer->sent = 0;
    return offset == 0 && origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

static void offer_body(http_transfer *transfer)
{
    curl_easy_setopt(transfer->handle, CURLOPT_POST, 1L);
    curl_easy_setopt(transfer->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)transfer->request.body.size);
    curl_easy_setopt(transfer->handle, CURLOPT_READFUNCTION, on_upload);
    curl_easy_setopt(transfer->handle, CURLOPT_READDATA, transfer);
    curl_easy_setopt(transfer->handle, CURLOPT_SEEKFUNCTION, on_rewind);
    curl_easy_setopt(transfer->handle, CURLOPT_SEEKDATA, transfer);
}

/* Gives libcurl the callbacks that move the bytes. */
static void prepare(http_transfer *transfer)
{
    pthread_mutex_init(&transfer->lock, NULL);
    transfer->notify = -1;
    transfer->heard = flow_now();
    curl_easy_setopt(transfer->handle, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(transfer->handle, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(transfer->handle, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(transfer->handle, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(transfer->handle, CURLOPT_WRITEDATA, transfer);
    if (transfer->request.body.data)
        offer_body(transfer);
}

bool http_transfer_take(http_transfer *transfer, flow_buffer *piece, int notify)
{
    pthread_mutex_lock(&transfer->lock);
    flow_buffer arrived = transfer->unread;
    transfer->unread = (flow_buffer){arrived.arena, piece->text, .capacity = piece->capacity};
    transfer->notify = notify;
    transfer->reader_busy = arrived.size > 0;
    bool ended = transfer->ended;
    pthread_mutex_unlock(&transfer->lock);

    *piece = arrived;
    return ended;
}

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

typedef struct http_pool {
    flow_arena *arena;
    const void *server; /* NULL once retired: it takes nothing new, and closes when empty */
    CURLSH *share;
    unsigned transfers;
    struct http_pool *next;
} http_pool;

struct http_io {
    pthread_t thread;
    CURLM *multi;
    void (*trace)(void *user, const char *line);
    void *trace_user;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t transfer_ended;
    TAILQ_HEAD(, http_transfer) transfers;
    http_pool *pools;
    bool stopping;
};

/* Without a server, the pool is new and already retired. */
static http_pool *pool_with_room(http_io *io, const void *server)
{
    http_pool **place = &io->pools;
    for (; *place; place = &(*place)->next)
        if (server && (*place)->server == server && (*place)->transfers < POOL_STREAMS)
            return *place;

    flow_arena *arena = flow_arena_new();
    *place = FLOW_NEW(arena, http_pool, 1);
    **place = (http_pool){.arena = arena, .server = server, .share = curl_share_init()};
    curl_share_setopt((*place)->share, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT);
    return *place;
}

static void close_retired_pools(http_io *io)
{
    for (http_pool **place = &io->pools; *place;) {
        http_pool *pool = *place;
        if ((pool->server && !io->stopping) || pool->transfers) {
            place = &pool->next;
            continue;
        }
        *place = pool->next;
        curl_share_cleanup(pool->share);
        flow_arena_free(pool->arena);
    }
}

static void begin(http_io *io, http_transfer *transfer)
{
    transfer->pool = pool_with_room(io, transfer->request.delivery == HTTP_DOWNLOAD ? NULL : transfer->server);
    transfer->pool->transfers++;
    curl_easy_setopt(transfer->handle, CURLOPT_SHARE, transfer->pool->share);
    curl_multi_add_handle(io->multi, transfer->handle);
}

static bool connection_in_doubt(const http_transfer *transfer)
{
    if (transfer->code == CURLE_ABORTED_BY_CALLBACK)
        return !transfer->head.size && flow_now() - transfer->heard > SUSPICIOUS_SILENCE;
    return transfer->code != CURLE_OK;
}

static void end(http_io *io, http_transfer *transfer, CURLcode code)
{
    transfer->code = code == CURLE_WRITE_ERROR ? CURLE_FILESIZE_EXCEEDED : code;
    if (transfer->pool) {
        curl_multi_remove_handle(io->multi, transfer->handle);
        curl_easy_setopt(transfer->handle, CURLOPT_SHARE, NULL);
        transfer->pool->transfers--;
        if (connection_in_doubt(transfer))
            transfer->pool->server = NULL;
    }
    TAILQ_REMOVE(&io->transfers, transfer, link);
    pthread_mutex_lock(&transfer->lock);
    transfer->ended = true;
    notify_reader(transfer);
    pthread_mutex_unlock(&transfer->lock);
    pthread_cond_broadcast(&io->transfer_ended);
}

static void review_transfers(http_io *io)
{
    flow_time now = flow_now();
    for (http_transfer *transfer = TAILQ_FIRST(&io->transfers), *next; transfer; transfer = next) {
        next = TAILQ_NEXT(transfer, link);
        if (transfer->request.delivery == HTTP_DOWNLOAD)
            follow_reader(transfer);
        if (transfer->abandoned || is_held_back(transfer))
            end(io, transfer, CURLE_ABORTED_BY_CALLBACK);
        else if (!transfer->pool)
            begin(io, transfer);
        else if (now - transfer->heard > transfer->request.patience)
            end(io, transfer, CURLE_OPERATION_TIMEDOUT);
    }
}

static void collect_finished(http_io *io)
{
    int left = 0;
    for (CURLMsg *message; (message = curl_multi_info_read(io->multi, &left));) {
        void *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        end(io, transfer, message->data.result);
    }
}

static int poll_timeout(const http_io *io)
{
    flow_time lately = flow_now() - QUIET_POLL_MS * FLOW_MILLISECOND;
    for (const http_transfer *transfer = TAILQ_FIRST(&io->transfers); transfer; transfer = TAILQ_NEXT(transfer, link))
        if (transfer->request.delivery != HTTP_EVENTS || transfer->heard > lately)
            return BUSY_POLL_MS;
    return TAILQ_EMPTY(&io->transfers) ? IDLE_POLL_MS : QUIET_POLL_MS;
}

static void *serve(void *argument)
{
    http_io *io = argument;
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
    http_io *io = pointer;
    pthread_mutex_lock(&io->lock);
    io->stopping = true;
    pthread_mutex_unlock(&io->lock);
    curl_multi_wakeup(io->multi);
    pthread_join(io->thread, NULL);
    curl_multi_cleanup(io->multi);
    curl_global_cleanup();
}

/* The thread takes no signals, which also makes SIGPIPE from a closed socket harmless. */
static int start_thread(http_io *io)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&io->thread, NULL, serve, io);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

http_io *http_io_new(flow_arena *arena, flow_error *err)
{
    http_io *io = FLOW_NEW(arena, http_io, 1);
    *io = (http_io){.lock = PTHREAD_MUTEX_INITIALIZER, .transfer_ended = PTHREAD_COND_INITIALIZER};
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

void http_io_trace(http_io *io, void (*trace)(void *user, const char *line), void *user)
{
    io->trace = trace;
    io->trace_user = user;
}

void http_io_report(http_io *io, const char *line)
{
    if (io->trace)
        io->trace(io->trace_user, line);
}

void http_io_start(http_io *io, http_transfer *transfer)
{
    prepare(transfer);
    pthread_mutex_lock(&io->lock);
    TAILQ_INSERT_TAIL(&io->transfers, transfer, link);
    pthread_mutex_unlock(&io->lock);
    curl_multi_wakeup(io->multi);
}

void http_io_wake(http_io *io)
{
    curl_multi_wakeup(io->multi);
}

void http_io_stop(http_io *io, http_transfer *transfer)
{
    pthread_mutex_lock(&io->lock);
    transfer->abandoned = true;
    while (!transfer->ended) {
        curl_multi_wakeup(io->multi);
        pthread_cond_wait(&io->transfer_ended, &io->lock);
    }
    pthread_mutex_unlock(&io->lock);
}

void http_io_disconnect(http_io *io, const void *server)
{
    pthread_mutex_lock(&io->lock);
    for (http_pool *pool = io->pools; pool; pool = pool->next)
        if (pool->server == server)
            pool->server = NULL;
    pthread_mutex_unlock(&io->lock);
    curl_multi_wakeup(io->multi);
}
