/* Overlapping requests, and repeating them. A session's requests have no task's retries behind them, so a short
 * disturbance is ridden out here; a longer one is the caller's to retry. */
#include "tasks/kube/internal/request.h"

#include <sodium.h>
#include <unistd.h>

enum { OVERLAP = 16, TRIES = 5, THROTTLED_TRIES = 10 };
#define FIRST_PAUSE (100 * FLOW_MILLISECOND)
#define LONGEST_PAUSE (2 * FLOW_SECOND)
#define CONNECT_WINDOW (3 * FLOW_SECOND)
/* A dead connection is given up soon; the next try is patient enough for a slow admission webhook. */
#define FIRST_PATIENCE (8 * FLOW_SECOND)
#define LATER_PATIENCE (35 * FLOW_SECOND)

typedef struct {
    kube_caller caller;
    int notify;
    flow_time started;
    unsigned tries;
    size_t count;
    struct {
        kube_request *request;
        kube_outcome previous;
    } open[OVERLAP];
} batch;

flow_time kube_backoff(unsigned tries, flow_time limit)
{
    flow_time pause = FIRST_PAUSE;
    for (unsigned i = 1; i < tries && pause < limit; i++)
        pause *= 2;
    pause = pause < limit ? pause : limit;
    return pause / 2 + pause / 2000 * randombytes_uniform(1000);
}

static bool await_end(const batch *b, kube_call *call, flow_error *err)
{
    for (;;) {
        bool ended = false;
        kube_call_read(call, &ended);
        if (ended)
            return true;
        if (!kube_notifier_wait(b->caller.at, b->notify, err))
            return false;
    }
}

/* A try that is cut short keeps the problem of the one before, which is the real cause. */
static void finish(const batch *b, kube_call *call, const char *last_problem)
{
    flow_error err;
    bool ended = await_end(b, call, &err);
    if (!ended && last_problem)
        flow_wrap(&err, "before that, %s", last_problem);
    kube_call_finish(call, ended ? NULL : &err);
}

static void try_all(batch *b)
{
    kube_call *calls[OVERLAP] = {0};
    for (size_t i = 0; i < b->count; i++) {
        b->open[i].previous = b->open[i].request->reply.outcome;
        flow_time patience = b->open[i].previous == KUBE_SILENT ? LATER_PATIENCE : FIRST_PATIENCE;
        calls[i] = kube_call_start(b->caller, b->open[i].request, b->notify, patience);
    }
    for (size_t i = 0; i < b->count; i++)
        if (calls[i])
            finish(b, calls[i], b->open[i].request->reply.problem);
    b->tries++;
}

static bool worth_repeating(const batch *b, const kube_request *request, kube_outcome previous)
{
    switch (request->reply.outcome) {
    case KUBE_THROTTLED:
        return b->tries < THROTTLED_TRIES;
    case KUBE_UNAUTHORIZED:
        return b->tries < TRIES && previous != KUBE_UNAUTHORIZED;
    case KUBE_UNREACHABLE:
        return b->tries < TRIES && flow_now() - b->started < CONNECT_WINDOW;
    case KUBE_SILENT:
        return b->tries < TRIES && previous != KUBE_SILENT && !request->once;
    case KUBE_DISTURBED:
        return b->tries < TRIES && !request->once;
    default:
        return false;
    }
}

/* Returns the pause before the next try. */
static flow_time keep_repeatable(batch *b)
{
    flow_time pause = kube_backoff(b->tries, LONGEST_PAUSE);
    size_t kept = 0;
    for (size_t i = 0; i < b->count; i++) {
        const kube_request *request = b->open[i].request;
        if (!worth_repeating(b, request, b->open[i].previous))
            continue;
        pause = request->reply.retry_after > pause ? request->reply.retry_after : pause;
        b->open[kept++] = b->open[i];
    }
    b->count = kept;
    return pause;
}

/* The error keeps the last reply, which is the real cause. */
static void give_up(const batch *b, const flow_error *why)
{
    for (size_t i = 0; i < b->count; i++) {
        kube_reply *reply = &b->open[i].request->reply;
        flow_error err = *why;
        if (reply->problem)
            flow_wrap(&err, "%s", reply->problem);
        *reply = kube_reply_of_error(b->caller.arena, &err);
    }
}

static void settle(batch *b)
{
    flow_error err;
    b->notify = kube_notifier(&err);
    bool alive = b->notify >= 0;
    while (alive && b->count) {
        try_all(b);
        flow_time pause = keep_repeatable(b);
        alive = !b->count || flow_sleep(b->caller.at, pause, &err);
    }
    if (!alive)
        give_up(b, &err);
    if (b->notify >= 0)
        close(b->notify);
}

void kube_send_all(kube_caller caller, kube_request *requests, size_t count)
{
    for (size_t next = 0; next < count;) {
        batch b = {.caller = caller, .started = flow_now()};
        for (; next < count && b.count < OVERLAP; next++) {
            requests[next].reply = (kube_reply){0};
            b.open[b.count++].request = &requests[next];
        }
        settle(&b);
    }
}

bool kube_send(kube_caller caller, kube_request *request, flow_error *err)
{
    kube_send_all(caller, request, 1);
    return kube_check(&request->reply, err);
}
