/* Requests to an API server, and what its replies mean: the status, the reason and the causes decide, wherever they
 * tell. Everything here belongs to the calling thread. */
#ifndef TASKS_KUBE_API_REQUEST_H
#define TASKS_KUBE_API_REQUEST_H

#include "flow/time.h"
#include "tasks/base/json.h"
#include "tasks/http/call.h"
#include "tasks/kube/api/cluster.h"

typedef enum {
    KUBE_UNSENT,
    KUBE_DONE,
    KUBE_NOT_FOUND,    /* the API server said so; any other 404 is KUBE_FAILED */
    KUBE_CONFLICT,     /* it exists already, or a precondition no longer holds */
    KUBE_EXPIRED,      /* a list's or a watch's version is too old */
    KUBE_TOO_LARGE,    /* the reply is over its limit */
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

/* Judges a whole HTTP reply, given its status, text and retry_after. */
void kube_reply_judge(flow_arena *arena, const char *cluster_name, bool plain, size_t size, kube_reply *reply);
/* True if it is done; otherwise its problem becomes the error, and its status the error's code. */
enum { KUBE_CODE_TOO_LARGE = -413 }; /* the code of a reply that was cut off */
bool kube_check(const kube_reply *reply, flow_error *err);

#define KUBE_MERGE_PATCH "application/merge-patch+json"
#define KUBE_APPLY_PATCH "application/apply-patch+yaml"

/* Who asks whom, and where the replies go. */
typedef struct {
    flow_attempt *at;
    flow_arena *arena;
    kube_cluster *cluster;
    http_guard fence; /* for writes */
} kube_caller;

typedef struct {
    const char *method; /* NULL for GET */
    const char *path;   /* encoded, with its query */
    const cJSON *body;
    const char *content_type; /* NULL for JSON */
    bool plain;               /* the reply need not be JSON */
    bool metadata_only;       /* the reply's objects are wanted without their content */
    bool streaming;           /* it is read as it arrives */
    bool once;                /* repeating it could do the work twice */
    size_t reply_limit;       /* 0 for HTTP_REPLY_LIMIT */
    kube_reply reply;
} kube_request;

/* One try of one request. */
typedef struct {
    kube_caller caller;
    kube_request *request;
    flow_time sent;
    unsigned credentials; /* their generation */
    http_call *http;      /* for http_read, if the request is streaming */
} kube_call;

/* NULL, with the request's reply filled in, if it could not start. `patience` is for a silent server. */
kube_call *kube_call_start(kube_caller caller, kube_request *request, flow_time patience);
/* Waits as http_finish does, and fills in the request's reply. */
void kube_call_finish(kube_call *call);

/* The two halves of those, for a request that travels another way. The first adds the caller's fence and the cluster's
 * credentials, and gives their generation, which the second takes. */
bool kube_request_encode(
    kube_caller caller, const kube_request *request, http_request *encoded, unsigned *credentials, flow_error *err);
kube_reply kube_reply_decode(kube_caller caller, const kube_request *request, unsigned credentials,
    const http_reply *answer, const flow_error *failure);

/* Sends the requests side by side, repeats briefly those that may yet succeed, and fills in each reply. A session's
 * requests have no task's retries behind them, so a short disturbance is ridden out here; a longer one is the caller's
 * to retry. */
void kube_send_all(kube_caller caller, kube_request *requests, size_t count);
/* True if it is done. */
bool kube_send(kube_caller caller, kube_request *request, flow_error *err);

#endif
