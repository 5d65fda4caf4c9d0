#include "tasks/operations/undelete/undelete.h"

#include "tasks/base/text.h"
#include "tasks/components/controllers/handover.h"
#include "tasks/credentials/access.h"
#include "tasks/kube/read/kinds.h"
#include "tasks/operations/guards/guards.h"
#include "tasks/operations/pause/pause.h"
#include "tasks/operations/undelete/live.h"
#include "tasks/operations/undelete/outline.h"
#include "tasks/operations/undelete/write.h"
#include "tasks/workload/workload.h"

#define DELETION_WAIT (2 * FLOW_MINUTE)

/* `kinds` remembers each answer. */
static bool read_word(flow_attempt *at, kube_client *client, text_index *kinds, const char *word, const char *namespace,
    kube_ref *ref, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    char *name = text_copy(arena, word);
    const char *written_kind = strsep(&name, "/");
    if (!*written_kind || !name || !*name || strchr(name, '/'))
        return flow_fail(
            err, FLOW_INVALID, "\"%s\" is not KIND/NAME, such as deployment/web; a namespace follows --in", word);
    kube_ref *kind = index_get(kinds, written_kind);
    if (!kind) {
        char *group = text_copy(arena, written_kind);
        const char *resource = strsep(&group, ".");
        bool namespaced = false;
        index_set(kinds, written_kind, kind = FLOW_NEW(arena, kube_ref, 1));
        if (!kube_find_kind(at, client, resource, group, kind, err) ||
            (kind->kind && !kube_namespaced(at, client, *kind, &namespaced, err)))
            return false;
        kind->namespace = namespaced ? namespace : NULL;
    }
    *ref = *kind;
    ref->name = name;
    return ref->kind ||
           flow_fail(err, FLOW_INVALID,
               "the shoot has no kind \"%s\"; if its definition was deleted, undelete crd/NAME", written_kind);
}

static const char *is_still_being_deleted(flow_arena *arena, const cJSON *objects, const void *user)
{
    return outline_is_being_deleted(json_first(objects)) ? kube_gone(arena, objects, user) : NULL;
}

static bool read_names(flow_attempt *at, const undelete_request *request, undelete_plan *plan, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    kube_client *client = shoot_client(at, err);
    text_index *kinds = index_new(arena);
    cJSON *wanted = JSON_ARRAY(arena, NOTHING);
    for (const char *const *word = request->words; *word; word++) {
        kube_ref ref = {0};
        if (!client || !read_word(at, client, kinds, *word, request->namespace, &ref, err))
            return false;
        json_append(arena, wanted, NULL, KUBE_OBJECT(arena, ref, NOTHING));
    }
    const text_index *live = kube_get_each(at, client, wanted, err);
    plan->names = FLOW_NEW(arena, undelete_name, json_count(wanted));
    JSON_EACH (each, live ? wanted : NULL) {
        kube_ref ref = kube_ref_of(each);
        const cJSON *present = index_get(live, kube_identity(arena, ref));
        if (outline_is_being_deleted(present) && !kube_wait(flow_attempt_within(at, arena, DELETION_WAIT), client, ref,
                                                     KUBE_UNTIL(is_still_being_deleted), err))
            return flow_wrap(err, "the deletion must end first");
        plan->names[plan->name_count++] = (undelete_name){ref, .exists = present && !outline_is_being_deleted(present)};
    }
    return live != NULL;
}

const undelete_plan *undelete_prepare(
    flow_attempt *at, undelete_request *request, const undelete_verdict **verdicts, flow_error *err)
{
    undelete_plan *plan = undelete_plan_new(flow_arena_of(at), err);
    bool found = plan && read_names(at, request, plan, err) && undelete_search(at, &request->source, plan, err) &&
                 (*verdicts = undelete_judge_live(at, plan, err));
    return found ? plan : NULL;
}

static const undelete_plan *plan_of(flow_attempt *at, flow_error *err)
{
    const shoot_session *session = shoot_of(at)->session;
    if (session->operation == &operation_undelete)
        return session->command->arguments;
    flow_fail(err, FLOW_INVALID, "only `flowrun undelete` can run this");
    return NULL;
}

static const char *has_none_of(flow_arena *arena, const cJSON *pods, const void *old_pods)
{
    JSON_EACH (pod, pods) {
        if (kube_named(old_pods, kube_name(pod)))
            return flow_format(arena, "%s has not ended", kube_name(pod));
    }
    return NULL;
}

/* Until the old Lease is freed or runs out, no controller acts on half of the objects either. */
static bool restart_collector(flow_attempt *at, flow_error *err)
{
    const undelete_plan *plan = plan_of(at, err);
    const undelete_verdict *verdicts = plan ? undelete_judge_live(at, plan, err) : NULL;
    bool has_ownership = false;
    for (size_t i = 0; verdicts && i < undelete_count(plan); i++)
        has_ownership |= verdicts[i].fate == UNDELETE_COMES_BACK && (verdicts[i].is_needed || verdicts[i].depth);
    if (!has_ownership)
        return verdicts != NULL;
    kube_client *seed = shoot_of(at)->seed;
    kube_ref ref = kube_fresh(workload_pods(at, ROLE_CONTROLLER_MANAGER));
    const cJSON *pods = kube_list(at, seed, ref, err);
    /* The history quotes a run's first change, which is to be the undelete itself. */
    flow_attempt *silent =
        flow_attempt_new(flow_arena_of(at), shoot_of(at)->session->run.cancel, FLOW_MINUTE, flow_context(at));
    flow_note(at, "restarting the controller manager");
    leader_expect_end(at);
    return pods && kube_delete(silent, seed, pods, err) && kube_wait(at, seed, ref, KUBE_UNTIL(has_none_of, pods), err);
}

static bool write_objects(flow_attempt *at, flow_error *err)
{
    const undelete_plan *plan = plan_of(at, err);
    return plan && undelete_write(at, plan, err);
}

/* A write to etcd leaves no line in the shoot's audit log, but this Event does. */
static bool post_event(flow_attempt *at, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const undelete_plan *plan = plan_of(at, err);
    kube_client *client = plan ? shoot_client(at, err) : NULL;
    if (!client)
        return false;
    kube_ref ref = plan->names->ref;
    const char *time = text_timestamp(arena, plan->names->time, 3);
    const char *now = text_timestamp(arena, session_now(shoot_of(at)->session), 0);
    const char *subject = flow_format(arena, "%s %s", kube_identity(arena, ref), time);
    const char *name = flow_format(arena, "undelete.%.16s", text_sha256(arena, subject, strlen(subject)));
    const char *message = flow_format(arena, "flowrun undelete has put back what was missing of it as of %s%s", time,
        plan->name_count > 1 ? ", and of others" : "");
    const cJSON *event = kube_event(arena, ref, (kube_event_values){name, "Normal", "Undeleted", message, now});
    return kube_create(at, client, event, err) != NULL;
}

static bool read_page(flow_attempt *at, void *user, const cJSON *page, flow_error *err)
{
    (void)user, (void)page;
    return flow_alive(at, err);
}

/* A custom resource may be stored in a version that is not served. */
static bool list_kind(flow_attempt *at, kube_client *client, const cJSON *outline, flow_error *err)
{
    kube_ref own = kube_ref_of(outline), ref;
    if (!kube_find_kind(at, client, own.kind, kube_group(flow_arena_of(at), own), &ref, err))
        return false;
    ref.namespace = own.namespace;
    return ref.kind ? kube_each_metadata(at, client, ref, 0, read_page, NULL, err)
                    : flow_fail(err, FLOW_TRANSIENT, "the shoot does not serve the kind %s yet", own.kind);
}

static bool list_kinds(flow_attempt *at, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const undelete_plan *plan = plan_of(at, err);
    kube_client *client = plan ? shoot_client(at, err) : NULL;
    const undelete_verdict *verdicts = client ? undelete_judge_live(at, plan, err) : NULL;
    text_index *listed = index_new(arena);
    for (size_t i = 0; verdicts && i < undelete_count(plan); i++) {
        kube_ref all = kube_ref_of(verdicts[i].object->outline);
        if (verdicts[i].fate == UNDELETE_COMES_BACK)
            flow_note(at, "warning: %s has been deleted again", kube_describe(arena, all));
        all.name = NULL;
        const char *identity = kube_identity(arena, all);
        if (verdicts[i].fate != UNDELETE_IS_THERE || index_get(listed, identity))
            continue;
        index_set(listed, identity, identity);
        if (!list_kind(at, client, verdicts[i].object->outline, err))
            return false;
    }
    return verdicts != NULL;
}

#define ON_LIVE_SHOOT .rerun = true, .tags = TASK_NEEDS_SHOOT | TASK_NEEDS_SEED

static const flow_function functions[] = {
    {"RestartGarbageCollector", "Restarts the controller manager if an undelete brings back owners and dependents.",
        restart_collector, ON_LIVE_SHOOT, .defaults = {WITHIN_MINUTES(5)}},
    {"WriteUndeletedObjects", "Writes the objects of an undelete into etcd, where their names are free.", write_objects,
        ON_LIVE_SHOOT, .defaults = {WITHIN_MINUTES(30)}},
    {"PostUndeleteEvent", "Records an undelete as an Event in the shoot.", post_event, ON_LIVE_SHOOT,
        .defaults = {BRIEF}},
    {"ListUndeletedKinds", "Checks that the API server can list every kind of an undelete.", list_kinds, ON_LIVE_SHOOT,
        .defaults = {.timeout = 5 * FLOW_MINUTE, .deadline = 5 * FLOW_MINUTE, .retries = 12}},
    {0},
};

const component undelete_procedure = {.functions = functions};

static bool guard_awake(flow_attempt *at, shoot_session *session, flow_error *err)
{
    return session->shoot.hibernated
               ? flow_fail(err, FLOW_INVALID, "the shoot is asleep; run `flowrun wake %s` first", session->label)
               : undelete_check_encryption(at, err);
}

static operation_step *const steps[] = {
    pause_refuse, session_read_ahead, session_resolve, guard_shoot, guard_awake, session_observe_facts, NULL};

/* It keeps no record: the objects that exist tell how far it has come. */
const shoot_operation operation_undelete = {"undelete.graph", OPERATION_WRITES, .steps = steps};
const shoot_operation operation_undelete_preview = {"changes.graph", OPERATION_READS, .steps = steps};
