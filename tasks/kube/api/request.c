#include "tasks/kube/api/request.h"

#include "tasks/base/list.h"
#include "tasks/base/text.h"

#include <string.h>

enum { EXCERPT_LENGTH = 200 };

static bool has_cause(const cJSON *status, const char *member, const char *value)
{
    return json_find(JSON_AT(status, "details", "causes"), member, value) != NULL;
}

static kube_outcome outcome_of_refusal(const kube_reply *reply)
{
    long status = reply->status;
    if (status == 404 && text_equal(JSON_TEXT(reply->json, "reason"), "NotFound"))
        return KUBE_NOT_FOUND;
    if (status == 409 || (status == 422 && has_cause(reply->json, "field", "metadata.uid")))
        return KUBE_CONFLICT;
    if (status == 410)
        return KUBE_EXPIRED;
    if (status == 429 || (status >= 500 && reply->retry_after))
        return KUBE_THROTTLED;
    /* Only the wording tells of an apply that does not fit the schema: its 500 has neither a reason nor a cause. */
    if (status == 500 && text_starts(JSON_TEXT(reply->json, "message"), "failed to create typed patch object"))
        return KUBE_FAILED;
    return status >= 500 || status == 408 ? KUBE_DISTURBED : KUBE_FAILED;
}

/* Whether a retry can help. A missing object may be on its way, and a deleted namespace can be created again. */
static bool may_pass(const kube_reply *reply)
{
    return reply->outcome != KUBE_FAILED || reply->status == 404 ||
           has_cause(reply->json, "reason", "NamespaceTerminating");
}

static const char *excerpt(flow_arena *arena, const char *text)
{
    size_t length = 0;
    while (length < EXCERPT_LENGTH && text[length] >= ' ' && text[length] <= '~')
        length++;
    return length ? flow_copy(arena, text, length) : NULL;
}

/* /readyz has a line for each of its checks, which begins with [-] if that failed. NULL if the text has none. */
static const char *failed_checks(flow_arena *arena, const char *text)
{
    cJSON *failed = JSON_ARRAY(arena, NOTHING);
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n')
        if (text_starts(line, "[-]"))
            json_add(arena, failed, TEXT(excerpt(arena, line)));
    return list_abridged(arena, failed);
}

/* A proxy in between answers in text or HTML. JSON other than a Status could be an object, and hold a secret. */
static const char *explanation(flow_arena *arena, const kube_reply *reply)
{
    const char *message = JSON_TEXT(reply->json, "message");
    if (message)
        return message;
    const char *text = reply->text + strspn(reply->text, " \t\r\n");
    const char *quoted = *text == '{' ? NULL : text_or(failed_checks(arena, text), excerpt(arena, text));
    return text_or(quoted, "no details");
}

void kube_reply_judge(flow_arena *arena, const char *cluster_name, bool plain, size_t size, kube_reply *reply)
{
    bool accepted = reply->status / 100 == 2;
    reply->json = accepted && plain ? NULL : json_parse(arena, reply->text, size);
    if (accepted && (plain || JSON_TEXT(reply->json, "kind"))) {
        reply->outcome = KUBE_DONE;
        return;
    }
    reply->outcome = accepted ? KUBE_DISTURBED : outcome_of_refusal(reply);
    reply->kind = may_pass(reply) ? FLOW_TRANSIENT : FLOW_PERMANENT;
    reply->problem = flow_format(arena, "HTTP %ld from the %s: %s", reply->status, cluster_name,
        accepted ? "the body is not a Kubernetes object in JSON" : explanation(arena, reply));
}

static kube_reply kube_reply_of_error(flow_arena *arena, const flow_error *err)
{
    return (kube_reply){KUBE_FAILED, .kind = err->kind, .problem = flow_format(arena, "%s", err->message)};
}

bool kube_check(const kube_reply *reply, flow_error *err)
{
    if (reply->outcome == KUBE_DONE)
        return true;
    flow_fail(err, reply->kind, "%s", reply->problem);
    err->code = reply->outcome == KUBE_TOO_LARGE ? KUBE_CODE_TOO_LARGE : (int)reply->status;
    return false;
}

static const char *accept_header(const kube_request *request)
{
    if (!request->metadata_only)
        return "Accept: application/json, */*";
    return request->method
               ? "Accept: application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json"
               : "Accept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json";
}

static const char *const *headers_of(kube_caller caller, const kube_request *request, const char *token)
{
    enum { OWN_HEADERS = 3 };
    const cJSON *impersonation = caller.cluster->config.impersonation;
    const char **headers = FLOW_NEW(caller.arena, const char *, OWN_HEADERS + json_count(impersonation) + 1);
    size_t count = 0;
    headers[count++] = accept_header(request);
    if (request->body)
        headers[count++] =
            flow_format(caller.arena, "Content-Type: %s", text_or(request->content_type, "application/json"));
    if (token)
        headers[count++] = flow_format(caller.arena, "Authorization: Bearer %s", token);
    JSON_EACH (header, impersonation)
        headers[count++] = json_text(header);
    return headers;
}

bool kube_request_encode(
    kube_caller caller, const kube_request *request, http_request *encoded, unsigned *credentials, flow_error *err)
{
    /* Every write has a body, so the fence can hold it back until its last byte. */
    http_guard fence = request->method ? caller.fence : (http_guard){0};
    if (!http_guard_allows(fence, err) || !flow_alive(caller.at, err))
        return false;
    kube_credentials current = {0};
    bool secure = caller.cluster->server->route.secure;
    if (secure && !kube_credentials_get(caller.at, caller.arena, caller.cluster->credentials, &current, err))
        return false;

    const char *body = request->body ? json_print(caller.arena, request->body) : NULL;
    *credentials = current.generation;
    *encoded = (http_request){.method = request->method,
        .path = request->path,
        .headers = headers_of(caller, request, current.token),
        .body = {body, body ? strlen(body) : 0},
        .certificate = current.certificate,
        .key = current.key,
        .delivery = request->streaming ? HTTP_EVENTS : HTTP_WHOLE,
        .reply_limit = request->reply_limit,
        .guard = fence};
    return true;
}

kube_reply kube_reply_decode(kube_caller caller, const kube_request *request, unsigned credentials,
    const http_reply *answer, const flow_error *failure)
{
    static const kube_outcome outcomes[] = {
        [HTTP_UNREACHABLE] = KUBE_UNREACHABLE,
        [HTTP_UNTRUSTED] = KUBE_FAILED,
        [HTTP_SILENT] = KUBE_SILENT,
        [HTTP_BROKEN] = KUBE_DISTURBED,
        [HTTP_TOO_LARGE] = KUBE_TOO_LARGE,
        [HTTP_INTERRUPTED] = KUBE_FAILED,
    };
    if (answer->outcome != HTTP_ANSWERED) {
        kube_reply reply = kube_reply_of_error(caller.arena, failure);
        reply.outcome = outcomes[answer->outcome];
        return reply;
    }

    kube_reply reply = {.status = answer->status, .text = answer->body.data, .retry_after = answer->retry_after};
    /* A web page does not come from the API server. */
    bool plain = request->plain && !text_starts(http_header(caller.arena, answer, "Content-Type"), "text/html");
    kube_reply_judge(caller.arena, caller.cluster->name, plain, answer->body.size, &reply);
    if (reply.status == 401 && credentials) {
        kube_credentials_refused(caller.cluster->credentials, credentials);
        reply.outcome = KUBE_UNAUTHORIZED;
    }
    return reply;
}

kube_call *kube_call_start(kube_caller caller, kube_request *request, flow_time patience)
{
    kube_call *call = FLOW_NEW(caller.arena, kube_call, 1);
    *call = (kube_call){.caller = caller, .request = request};
    http_request encoded;
    flow_error err;
    if (!kube_request_encode(caller, request, &encoded, &call->credentials, &err)) {
        request->reply = kube_reply_of_error(caller.arena, &err);
        return NULL;
    }
    encoded.patience = patience;
    call->sent = flow_now();
    call->http = http_start(caller.arena, caller.cluster->server, &encoded);
    return call;
}

void kube_call_finish(kube_call *call)
{
    http_reply answer;
    flow_error failure;
    const char *last_problem = call->request->reply.problem;
    http_finish(call->caller.at, call->http, &answer, &failure);
    kube_cluster_note_date(call->caller.cluster, http_header(call->caller.arena, &answer, "Date"), call->sent);
    /* When a try is cut short, the problem of the one before is the real cause. */
    if (answer.outcome == HTTP_INTERRUPTED && last_problem)
        flow_fail(&failure, failure.kind, "%s; before that, %s", failure.message, last_problem);
    call->request->reply = kube_reply_decode(call->caller, call->request, call->credentials, &answer, &failure);
}

enum { OVERLAP = 16, TRIES = 5, THROTTLED_TRIES = 10 };
#define LONGEST_PAUSE (2 * FLOW_SECOND)
#define CONNECT_WINDOW (3 * FLOW_SECOND)
/* A dead connection is given up soon; the next try is patient enough for a slow admission webhook. */
#define FIRST_PATIENCE (8 * FLOW_SECOND)
#define LATER_PATIENCE (35 * FLOW_SECOND)

typedef struct {
    kube_caller caller;
    flow_time started;
    unsigned tries;
    size_t count;
    struct {
        kube_request *request;
        kube_outcome previous;
    } open[OVERLAP];
} batch;

static void try_all(batch *b)
{
    kube_call *calls[OVERLAP] = {0};
    for (size_t i = 0; i < b->count; i++) {
        b->open[i].previous = b->open[i].request->reply.outcome;
        flow_time patience = b->open[i].previous == KUBE_SILENT ? LATER_PATIENCE : FIRST_PATIENCE;
        calls[i] = kube_call_start(b->caller, b->open[i].request, patience);
    }
    for (size_t i = 0; i < b->count; i++)
        if (calls[i])
            kube_call_finish(calls[i]);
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
        return b->tries < TRIES && (previous != KUBE_UNREACHABLE || flow_now() - b->started < CONNECT_WINDOW);
    case KUBE_SILENT:
        return b->tries < TRIES && previous != KUBE_SILENT && !request->once;
    case KUBE_DISTURBED:
        /* The answer of a slow server, such as a webhook's timeout, names the cause. A hasty try would hide it. */
        return b->tries < TRIES && !request->once && !(previous == KUBE_SILENT && request->reply.status >= 500);
    default:
        return false;
    }
}

/* Returns the pause before the next try. */
static flow_time keep_repeatable(batch *b)
{
    flow_time pause = http_backoff(b->tries, LONGEST_PAUSE);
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
static void give_up(batch *b, const flow_error *why)
{
    for (size_t i = 0; i < b->count; i++) {
        kube_reply *reply = &b->open[i].request->reply;
        flow_error err = *why;
        if (reply->problem)
            flow_wrap(&err, "%s", reply->problem);
        *reply = kube_reply_of_error(b->caller.arena, &err);
    }
    b->count = 0;
}

void kube_send_all(kube_caller caller, kube_request *requests, size_t count)
{
    for (size_t next = 0; next < count;) {
        batch b = {.caller = caller, .started = flow_now()};
        for (; next < count && b.count < OVERLAP; next++) {
            requests[next].reply = (kube_reply){0};
            b.open[b.count++].request = &requests[next];
        }
        while (b.count) {
            try_all(&b);
            flow_time pause = keep_repeatable(&b);
            flow_error err;
            if (b.count && !flow_sleep(caller.at, pause, &err))
                give_up(&b, &err);
        }
    }
}

bool kube_send(kube_caller caller, kube_request *request, flow_error *err)
{
    kube_send_all(caller, request, 1);
    return kube_check(&request->reply, err);
}
