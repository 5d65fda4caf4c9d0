/* HTTP requests to an API server. Everything here belongs to the calling thread. */
#ifndef TASKS_KUBE_INTERNAL_REQUEST_H
#define TASKS_KUBE_INTERNAL_REQUEST_H

#include "tasks/kube/internal/cluster.h"

#define KUBE_MERGE_PATCH "application/merge-patch+json"
#define KUBE_APPLY_PATCH "application/apply-patch+yaml"

/* Who asks whom, and where the replies go. */
typedef struct {
    flow_attempt *at;
    flow_arena *arena;
    kube_cluster *cluster;
    kube_lease *fence; /* for writes; or NULL */
} kube_caller;

typedef enum {
    KUBE_UNSENT,
    KUBE_DONE,
    KUBE_NOT_FOUND,    /* the API server said so; any other 404 is KUBE_FAILED */
    KUBE_CONFLICT,     /* it exists already, or a precondition no longer holds */
    KUBE_EXPIRED,      /* a list's or a watch's version is too old */
    KUBE_TOO_LARGE,    /* the reply is */
    KUBE_THROTTLED,    /* the server named a time to come back */
    KUBE_UNAUTHORIZED, /* with credentials that can be fetched anew */
    KUBE_UNREACHABLE,  /* no connection came about */
    KUBE_SILENT,
    KUBE_DISTURBED, /* a server error, or a broken connection or reply */
    KUBE_FAILED,
} kube_outcome;

typedef struct {
    kube_outcome outcome;
    long status; /* 0 without a whole reply */
    const char *text;
    cJSON *json; /* an object, when done, unless the request is `plain` */
    flow_time retry_after;
    flow_error_kind kind; /* unless done */
    const char *problem;
} kube_reply;

typedef struct {
    const char *method; /* NULL for GET */
    const char *path;   /* encoded, with its query */
    const cJSON *body;
    const char *content_type; /* NULL for JSON */
    bool plain;               /* the reply need not be JSON */
    bool streaming;           /* it is read as it arrives */
    bool once;                /* repeating it could do the work twice */
    kube_reply reply;
} kube_request;

/* Sends the requests side by side, repeats briefly those that may yet succeed, and fills in each reply. */
void kube_send_all(kube_caller caller, kube_request *requests, size_t count);
/* True if it is done. */
bool kube_send(kube_caller caller, kube_request *request, flow_error *err);
bool kube_check(const kube_reply *reply, flow_error *err);

/* A pause before try number `tries` + 1: doubling with jitter, at most `limit`. */
flow_time kube_backoff(unsigned tries, flow_time limit);

/* One try of a request, whose body can be read as it arrives. */
typedef struct kube_call kube_call;

/* NULL, with the reply filled in, if it could not start. `notify` is from kube_notifier. */
kube_call *kube_call_start(kube_caller caller, kube_request *request, int notify, flow_time patience);
/* What has arrived so far. */
const flow_buffer *kube_call_read(kube_call *call, bool *ended);
/* Ends the call and fills in the reply. `interruption` is why the caller did not wait for its end, or NULL. */
void kube_call_finish(kube_call *call, const flow_error *interruption);

/* A descriptor that calls signal, for the caller to close; negative on failure. */
int kube_notifier(flow_error *err);
bool kube_notifier_wait(flow_attempt *at, int notify, flow_error *err);

/* Judges a whole HTTP reply, given its status, text and retry_after. */
void kube_reply_judge(flow_arena *arena, const char *cluster_name, bool plain, size_t size, kube_reply *reply);
kube_reply kube_reply_of_error(flow_arena *arena, const flow_error *err);

#endif
