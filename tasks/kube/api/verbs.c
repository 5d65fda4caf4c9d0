#include "tasks/kube/api/verbs.h"

#include "tasks/base/text.h"
#include "tasks/kube/object/size.h"

enum { PAGE_SIZE = 500, RESTARTS = 3, SHRINK_FACTOR = 8 };

static bool unexpected(kube_caller caller, const char *what, flow_error *err)
{
    return flow_fail(
        err, FLOW_TRANSIENT, "the %s's reply is not the %s that was asked for", caller.cluster->name, what);
}

static bool fetch(kube_caller caller, kube_ref ref, cJSON **object, flow_error *err)
{
    kube_resource resource;
    if (!kube_resource_find(caller, ref, &resource, err))
        return false;
    if (!resource.plural)
        return true;
    kube_request request = {.path = kube_path(caller, ref, err)};
    if (!request.path)
        return false;
    if (!kube_send(caller, &request, err))
        return request.reply.outcome == KUBE_NOT_FOUND || (request.reply.status == 404 && resource.optional);
    *object = request.reply.json;
    return text_equal(kube_name(*object), ref.name) || unexpected(caller, "object", err);
}

bool kube_fetch(kube_caller caller, kube_ref ref, cJSON **object, flow_error *err)
{
    *object = NULL;
    if (ref.listed) {
        const cJSON *objects = kube_fetch_all(caller, ref, NULL, err);
        *object = kube_named(objects, ref.name);
        return objects != NULL;
    }
    return fetch(caller, ref, object, err) || flow_wrap(err, "read %s", kube_describe(caller.arena, ref));
}

static bool take_page(kube_caller caller, kube_pager *pager, const cJSON *list, cJSON **page, flow_error *err)
{
    if (!text_ends(JSON_TEXT(list, "kind"), "List") || !JSON_AT(list, "metadata"))
        return unexpected(caller, "list", err);
    if (JSON_AT(list, "items"))
        *page = JSON_AT(list, "items");
    if (!cJSON_IsArray(*page))
        return unexpected(caller, "list", err);
    JSON_EACH (item, *page) {
        if (!kube_name(item))
            return unexpected(caller, "list", err);
        json_add(caller.arena, item, STR("apiVersion", pager->ref.api_version));
        json_add(caller.arena, item, STR("kind", pager->ref.kind));
    }
    const char *next = text_or(JSON_TEXT(list, "metadata", "continue"), "");
    pager->next = *next ? flow_format(pager->arena, "%s", next) : NULL;
    pager->version = flow_format(pager->arena, "%s", text_or(JSON_TEXT(list, "metadata", "resourceVersion"), ""));
    return true;
}

static unsigned page_size_of(const kube_pager *pager)
{
    return pager->page_size ? pager->page_size : PAGE_SIZE;
}

/* A list whose token has expired starts over, or takes the token with which the server offers the rest at its newest
 * version. When its objects are large it goes on with smaller pages: a token holds a version and a key, but no size. */
static bool ask_again(kube_pager *pager, const char *token, const kube_reply *reply)
{
    kube_outcome outcome = reply->outcome;
    const char *rest = text_or(JSON_TEXT(reply->json, "metadata", "continue"), "");
    if (outcome == KUBE_TOO_LARGE && !pager->ref.shortcut && page_size_of(pager) >= SHRINK_FACTOR) {
        pager->page_size = page_size_of(pager) / SHRINK_FACTOR;
        pager->next = token;
    } else if (outcome == KUBE_EXPIRED && pager->may_mix_versions && *rest && !text_equal(rest, token)) {
        pager->next = flow_format(pager->arena, "%s", rest);
    } else if (outcome == KUBE_EXPIRED && pager->restarts++ < RESTARTS) {
        pager->next = "";
    }
    return pager->next != NULL;
}

static const char *page_path(kube_caller caller, const kube_pager *pager, const char *token, flow_error *err)
{
    const char *query = kube_query(caller, pager->ref, err);
    if (query && pager->fields)
        query = flow_format(caller.arena, "%sfieldSelector=%s&", query, http_escape(caller.arena, pager->fields));
    return query ? flow_format(caller.arena, "%slimit=%u%s%s", query, page_size_of(pager), *token ? "&continue=" : "",
                       http_escape(caller.arena, token))
                 : NULL;
}

static size_t reply_limit_of(kube_ref ref)
{
    return ref.shortcut ? KUBE_PORTION_SIZE : 0;
}

static kube_request page_request(kube_caller caller, const kube_pager *pager, const char *token, flow_error *err)
{
    return (kube_request){.path = page_path(caller, pager, token, err),
        .metadata_only = pager->metadata_only,
        .reply_limit = reply_limit_of(pager->ref)};
}

void kube_ask_for_page(kube_caller caller, kube_pager *pager)
{
    kube_request *request = FLOW_NEW(caller.arena, kube_request, 1);
    *request = page_request(caller, pager, pager->next, &(flow_error){0});
    pager->asked = request->path ? kube_call_start(caller, request, 0) : NULL;
}

/* NULL unless the page was asked for and has come. A failure shows when it is asked for again. */
static const cJSON *await_asked_page(kube_caller caller, kube_pager *pager)
{
    kube_call *call = pager->asked;
    pager->asked = NULL;
    if (!call)
        return NULL;
    call->caller = caller;
    kube_call_finish(call);
    return call->request->reply.outcome == KUBE_DONE ? call->request->reply.json : NULL;
}

static bool fetch_page(kube_caller caller, kube_pager *pager, cJSON **page, flow_error *err)
{
    const char *token = text_or(pager->next, "");
    pager->next = pager->version = NULL;
    const cJSON *asked = await_asked_page(caller, pager);
    if (asked)
        return take_page(caller, pager, asked, page, err);
    kube_resource resource;
    if (!kube_resource_find(caller, pager->ref, &resource, err))
        return false;
    if (!resource.plural)
        return true;
    kube_request request = page_request(caller, pager, token, err);
    if (!request.path)
        return false;
    if (kube_send(caller, &request, err))
        return take_page(caller, pager, request.reply.json, page, err);
    return (request.reply.status == 404 && resource.optional && !*token) || ask_again(pager, token, &request.reply);
}

cJSON *kube_fetch_page(kube_caller caller, kube_pager *pager, flow_error *err)
{
    cJSON *page = JSON_ARRAY(caller.arena, NOTHING);
    if (fetch_page(caller, pager, &page, err))
        return page;
    flow_wrap(err, "list %s", kube_describe(caller.arena, pager->ref));
    return NULL;
}

cJSON *kube_fetch_all(kube_caller caller, kube_ref ref, const char **version, flow_error *err)
{
    kube_pager pager = {.ref = ref, .arena = caller.arena};
    cJSON *all = NULL;
    do {
        bool first = !pager.next || !*pager.next;
        cJSON *page = kube_fetch_page(caller, &pager, err);
        if (!page)
            return NULL;
        if (first)
            all = page;
        else
            json_add(caller.arena, all, SPLICE(page));
    } while (pager.next);
    if (version)
        *version = pager.version;
    return all;
}

static bool is_get(kube_ref ref)
{
    return ref.name && !ref.listed;
}

static const cJSON *whole_answer(kube_caller caller, kube_ref ref, const kube_reply *reply)
{
    cJSON *objects = JSON_ARRAY(caller.arena, NOTHING);
    if (is_get(ref) && reply->outcome == KUBE_NOT_FOUND)
        return objects;
    if (reply->outcome != KUBE_DONE)
        return NULL;
    if (is_get(ref))
        return text_equal(kube_name(reply->json), ref.name) ? kube_as_array(caller.arena, reply->json) : NULL;
    flow_error ignored;
    kube_pager pager = {.ref = ref, .arena = caller.arena};
    if (!take_page(caller, &pager, reply->json, &objects, &ignored) || pager.next)
        return NULL;
    return !ref.name || !json_first(objects) || text_equal(kube_name(json_first(objects)), ref.name) ? objects : NULL;
}

bool kube_fetch_ahead(kube_caller caller, const kube_ref *refs, size_t count, const cJSON **answers, flow_error *err)
{
    kube_request *requests = FLOW_NEW(caller.arena, kube_request, count);
    for (size_t i = 0; i < count; i++) {
        flow_error ignored;
        const char *path = is_get(refs[i]) ? kube_path(caller, refs[i], &ignored)
                                           : page_path(caller, &(kube_pager){.ref = refs[i]}, "", &ignored);
        if (!path)
            return true;
        requests[i] = (kube_request){.path = path, .reply_limit = reply_limit_of(refs[i])};
    }
    kube_send_all(caller, requests, count);
    for (size_t i = 0; i < count; i++) {
        answers[i] = whole_answer(caller, refs[i], &requests[i].reply);
        if (!answers[i] && !flow_alive(caller.at, err) && !kube_check(&requests[i].reply, err))
            return flow_wrap(err, "read %s", kube_describe(caller.arena, refs[i]));
    }
    return true;
}

const char *kube_write_path(kube_caller caller, kube_ref ref, flow_error *err)
{
    const char *path = kube_path(caller, ref, err);
    return path ? flow_format(caller.arena, "%s?fieldManager=" KUBE_MANAGER, path) : NULL;
}

bool kube_put(kube_caller caller, const cJSON *object, kube_reply *reply, flow_error *err)
{
    kube_ref ref = kube_ref_of(object);
    bool exists = JSON_AT(object, "metadata", "resourceVersion"), named = ref.name;
    ref.name = exists ? ref.name : NULL;
    kube_request request = {
        .method = exists ? "PUT" : "POST", .path = kube_write_path(caller, ref, err), .body = object, .once = !named};
    bool done = request.path && kube_send(caller, &request, err);
    *reply = request.reply;
    return done;
}

kube_request kube_deletion(kube_caller caller, const cJSON *live, const char *version, flow_error *err)
{
    const cJSON *options = JSON(caller.arena, STR("apiVersion", "v1"), STR("kind", "DeleteOptions"),
        STR("propagationPolicy", "Background"),
        OBJ("preconditions", STR("uid", JSON_TEXT(live, "metadata", "uid")), STR("resourceVersion", version)));
    return (kube_request){"DELETE", kube_path(caller, kube_ref_of(live), err), .body = options};
}
