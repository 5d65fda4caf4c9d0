#include "tasks/kube/read/wait.h"

#include "flow/lending.h"
#include "tasks/base/text.h"
#include "tasks/kube/read/diagnosis.h"
#include "tasks/kube/read/read.h"

#include <inttypes.h>
#include <string.h>

/* Watches start short, so that a hint or a dead connection shows in seconds. */
#define FIRST_SPAN (3 * FLOW_SECOND)
#define LONGEST_SPAN (12 * FLOW_SECOND)
#define LONGEST_PAUSE (2 * FLOW_SECOND)
/* The server ends a watch on time, so a connection that is silent for this much longer is dead. */
#define GRACE (2 * FLOW_SECOND)
/* What a wait may take beyond its deadline to ask the pods for the cause. */
#define DIAGNOSIS_TIME FLOW_SECOND
/* How long an impatient task waits. */
#define SHORT_WAIT (20 * FLOW_SECOND)

typedef struct {
    flow_attempt *at;
    kube_client *client;
    kube_ref ref;
    kube_goal goal;
    const char *what;

    flow_arena *arena; /* of what was last seen */
    const cJSON *objects;
    const char *state; /* NULL once the goal is met */
    bool lent_slot;
} waiter;

/* Takes the objects' latest state, and tells whether the goal is met. */
static bool see(waiter *w, const cJSON *objects)
{
    flow_arena *arena = flow_arena_new();
    w->objects = json_copy(arena, objects);
    const char *state = w->goal.pending(arena, w->objects, w->goal.user);
    if (state && !text_equal(state, w->state))
        flow_waiting(w->at, "%s: %s", w->what, state);
    flow_arena_free(w->arena);
    w->arena = arena;
    w->state = state;
    return !state;
}

typedef struct {
    waiter *waiter;
    kube_caller caller;
    cJSON *objects;
    size_t consumed;
    bool satisfied;
} watch;

static void take_event(watch *w, cJSON *event)
{
    const char *type = JSON_TEXT(event, "type");
    const cJSON *object = JSON_AT(event, "object");
    if (!text_among(type, TEXTS("ADDED", "MODIFIED", "DELETED")) || !kube_name(object))
        return; /* after an ERROR, the server ends the watch */
    JSON_EACH (known, w->objects) {
        if (kube_names(kube_ref_of(object), known)) {
            cJSON_DetachItemViaPointer(w->objects, known);
            break;
        }
    }
    if (!text_equal(type, "DELETED"))
        json_add(w->caller.arena, w->objects, ELEMENT(object));
}

/* Each event is a line. One object is shown in each of its states, since a Job may fail and be removed at once. */
static void take_events(watch *w, const flow_buffer *body)
{
    size_t shown = w->consumed;
    for (const char *end; !w->satisfied && w->consumed < body->size &&
                          (end = memchr(body->text + w->consumed, '\n', body->size - w->consumed));) {
        const char *line = body->text + w->consumed;
        take_event(w, json_parse(w->caller.arena, line, (size_t)(end - line)));
        w->consumed = (size_t)(end + 1 - body->text);
        if (w->waiter->ref.name || w->waiter->goal.since) {
            w->satisfied = see(w->waiter, w->objects);
            shown = w->consumed;
        }
    }
    if (w->consumed > shown)
        w->satisfied = see(w->waiter, w->objects);
}

static bool stream(watch *w, const char *path, flow_time patience, flow_error *err)
{
    kube_request request = {.path = path, .plain = true, .streaming = true};
    kube_call *call = kube_call_start(w->caller, &request, patience);
    flow_buffer body = {.arena = w->caller.arena};
    for (http_bytes piece; call && !w->satisfied && http_read(w->caller.at, call->http, &piece);) {
        flow_append(&body, piece.data, piece.size);
        take_events(w, &body);
    }
    if (call)
        kube_call_finish(call);

    const kube_reply *reply = &request.reply;
    if (w->satisfied || reply->outcome == KUBE_UNAUTHORIZED || reply->outcome == KUBE_TOO_LARGE)
        return true;
    return (!reply->retry_after || flow_sleep(w->caller.at, reply->retry_after, err)) && kube_check(reply, err);
}

/* Lists, and watches from the list's version until the goal is met or `span` has passed. A watch that merely ended is
 * no failure. The next begins with a list again, so an expired version needs no treatment of its own. */
static bool list_and_watch(waiter *w, kube_caller caller, flow_time span, flow_error *err)
{
    const char *version = NULL;
    cJSON *objects = kube_fetch_all(caller, w->ref, &version, err);
    if (!objects)
        return false;
    if (see(w, objects) || !version)
        return true;
    const char *query = kube_query(caller, w->ref, err);
    if (!query)
        return false;
    const char *path = flow_format(caller.arena, "%swatch=true&resourceVersion=%s&timeoutSeconds=%" PRId64, query,
        http_escape(caller.arena, text_or(w->goal.since, version)), span / FLOW_SECOND);
    return stream(&(watch){w, caller, .objects = objects}, path, span + GRACE, err);
}

/* Ends the message of a failed wait with what the pods say. */
static bool add_diagnosis(const waiter *w, flow_error *err)
{
    kube_caller caller = {
        flow_attempt_new(w->arena, NULL, DIAGNOSIS_TIME, NULL), w->arena, .cluster = w->client->cluster};
    const char *diagnosis = kube_diagnose(caller, w->objects, true);
    if (diagnosis)
        flow_fail(err, err->kind, "%s; %s", err->message, diagnosis);
    return false;
}

/* A wait that lasts lends its slot, and tells the user what the pods say. */
static void explain_delay(waiter *w)
{
    flow_lend_slot(w->at);
    w->lent_slot = true;
    kube_caller caller = {.at = w->at, .arena = w->arena, .cluster = w->client->cluster};
    const char *diagnosis = kube_diagnose(caller, w->objects, false);
    if (diagnosis)
        flow_waiting(w->at, "%s: %s; %s", w->what, w->state, diagnosis);
    const char *hint = w->goal.hint ? w->goal.hint(w->at, w->client) : NULL;
    if (hint)
        flow_note(w->at, "%s", hint);
    w->goal.hint = NULL;
}

/* Leaves in `trouble` a failure that may pass; fails on any other. */
static bool watch_once(waiter *w, flow_time span, flow_error *trouble, flow_error *err)
{
    kube_caller caller = {.at = w->at, .arena = flow_arena_new(), .cluster = w->client->cluster};
    flow_error failure;
    bool watched = list_and_watch(w, caller, span, &failure);
    flow_arena_free(caller.arena);

    if (watched)
        *trouble->message = '\0';
    else if (failure.kind != FLOW_TRANSIENT)
        return flow_fail(err, failure.kind, "%s", failure.message);
    else if (flow_now() < flow_deadline(w->at))
        *trouble = failure;
    return true;
}

static bool fail_with_cause(const waiter *w, const flow_error *trouble, flow_error *err)
{
    if (err->kind != FLOW_TRANSIENT)
        return flow_wrap(err, "wait for %s", w->what);
    flow_fail(err, err->kind, "%s waiting for %s: %s", err->message, w->what, w->state);
    if (*trouble->message)
        return flow_fail(err, err->kind, "%s; last error: %s", err->message, trouble->message);

    return add_diagnosis(w, err);
}

static bool watch_until_met(waiter *w, flow_error *err)
{
    flow_error trouble = {0};
    flow_time span = FIRST_SPAN, give_up = kube_is_impatient(w->at, w->client) ? flow_now() + SHORT_WAIT : FLOW_NEVER;
    for (unsigned cut_short = 0; w->state;) {
        flow_time started = flow_now();
        if (!flow_sleep(w->at, cut_short ? http_backoff(cut_short, LONGEST_PAUSE) : 0, err) ||
            !watch_once(w, span, &trouble, err))
            return fail_with_cause(w, &trouble, err);
        bool lasts = w->state && !*trouble.message && flow_now() - started > span / 2;
        if (w->state && w->goal.is_attainable && !w->goal.is_attainable(w->at, err) && err->kind != FLOW_TRANSIENT)
            return false;
        cut_short = flow_now() - started < span ? cut_short + 1 : 0;
        if (w->state && flow_now() > give_up) {
            flow_fail(err, FLOW_PERMANENT, "gave up waiting for %s, " KUBE_IMPATIENCE ": %s", w->what, w->state);
            return add_diagnosis(w, err);
        }
        if (lasts && flow_now() < flow_deadline(w->at))
            explain_delay(w);
        span = cut_short || span == LONGEST_SPAN ? span : 2 * span;
    }
    return true;
}

bool kube_is_impatient(const flow_attempt *at, const kube_client *client)
{
    return json_contains(client->options.impatient, flow_task_name(at));
}

bool kube_wait(flow_attempt *at, kube_client *client, kube_ref ref, kube_goal goal, flow_error *err)
{
    if (client->options.dry && !client->options.checks_waits)
        return true;
    const cJSON *objects = kube_list(at, client, client->saw_change ? kube_fresh(ref) : ref, err);
    if (!objects)
        return false;
    if (!goal.pending(flow_arena_of(at), objects, goal.user))
        return true;

    if (client->options.view)
        return kube_view_refuse(client->options.view, err);

    waiter w = {at, client, ref, goal, .what = kube_describe(flow_arena_of(at), ref)};
    see(&w, objects);
    bool met = watch_until_met(&w, err);
    flow_arena_free(w.arena);
    kube_note_change(client, NULL);
    return met && (!w.lent_slot || flow_reclaim_slot(at, err));
}
