/* Reading objects. An answer may come from the client's cache, and is then at most a second old and never older than
 * the client's last write to that kind, its last watch, or the end of the last command that this process ran. A ref
 * from kube_fresh always asks the cluster. A client with a view reads from that instead, except for paths and for lists
 * of metadata. */
#ifndef TASKS_KUBE_READ_READ_H
#define TASKS_KUBE_READ_READ_H

#include "tasks/kube/read/client.h"

/* Whether objects of the ref's kind live in a namespace. An unknown kind is a transient error, as its definition may be
 * on its way; a dry client takes it for namespaced. */
bool kube_namespaced(flow_attempt *at, kube_client *client, kube_ref ref, bool *namespaced, flow_error *err);
/* The same where an unknown kind is no error: it is not `served`, and taken for namespaced. */
bool kube_serves(flow_attempt *at, kube_client *client, kube_ref ref, bool *served, bool *namespaced, flow_error *err);

/* Reads side by side what is about to be read one by one. A failure shows in those later reads, unless it used up
 * the attempt: only then does this fail, so that the cause is named. */
bool kube_prefetch(flow_attempt *at, kube_client *client, const kube_ref *refs, size_t count, flow_error *err);
bool kube_prefetch_objects(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err);
/* Whether the objects of an array are few and small enough to be read through the cache. */
bool kube_suit_cache(const cJSON *objects);

/* `*object` is NULL if it, or its kind, does not exist. Like kube_list, this leaves out managedFields. */
bool kube_get(flow_attempt *at, kube_client *client, kube_ref ref, cJSON **object, flow_error *err);
/* A complete array, never a partial one; empty if the kind does not exist. Items have apiVersion and kind. */
cJSON *kube_list(flow_attempt *at, kube_client *client, kube_ref ref, flow_error *err);
/* kube_list without the copy, for what every task reads. Nothing in it may be changed, and it has managedFields. */
const cJSON *kube_look(flow_attempt *at, kube_client *client, kube_ref ref, flow_error *err);

typedef bool kube_page_visitor(flow_attempt *at, void *user, const cJSON *page, flow_error *err);
/* kube_list a page at a time and always fresh, for lists too long to hold. Each page is freed after its objects were
 * visited. If the list expires it starts over, so an object can be visited twice. */
bool kube_each(
    flow_attempt *at, kube_client *client, kube_ref ref, kube_page_visitor *visit, void *user, flow_error *err);
/* kube_each in bounded memory: objects have only their metadata, and a page has at most `page_size` of them (0 for
 * the default). What `visit` allocates in the attempt's arena is freed with the page. If the list expires it goes on
 * where it was, so it ends however often etcd is compacted. It visits every object that exists throughout. */
bool kube_each_metadata(flow_attempt *at, kube_client *client, kube_ref ref, unsigned page_size,
    kube_page_visitor *visit, void *user, flow_error *err);
/* Whether the cluster holds any such object, at the cost of reading one. */
bool kube_any(flow_attempt *at, kube_client *client, kube_ref ref, bool *any, flow_error *err);
/* The body of a GET for a path such as "/version" or "/readyz". An empty cluster gives "". */
const char *kube_read_path(flow_attempt *at, kube_client *client, const char *path, flow_error *err);
/* The same as JSON. An empty cluster gives NULL. */
bool kube_read_document(flow_attempt *at, kube_client *client, const char *path, cJSON **document, flow_error *err);

/* The rest keep managedFields, which a write needs. */

bool kube_get_for_write(flow_attempt *at, kube_client *client, kube_ref ref, cJSON **object, flow_error *err);

/* `live` lasts only for the call. */
typedef void kube_visitor(void *user, const cJSON *object, const cJSON *live);
/* Visits those of an array of objects that exist, for a caller that wants to skip work. Where many are of one kind, it
 * lists them by their managed-by label, and so misses those that lack it. A few objects are read through the cache. */
bool kube_visit_live(
    flow_attempt *at, kube_client *client, const cJSON *objects, kube_visitor *visit, void *user, flow_error *err);
/* The same from a fresh read that misses none. */
bool kube_visit_all(
    flow_attempt *at, kube_client *client, const cJSON *objects, kube_visitor *visit, void *user, flow_error *err);
/* What that visits, by the kube_identity of the object that was asked for. */
text_index *kube_get_all(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err);
/* The same without lists, for a part of a long array: one request for each, overlapped. */
text_index *kube_get_each(flow_attempt *at, kube_client *client, const cJSON *objects, flow_error *err);

#endif
