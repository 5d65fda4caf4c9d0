#include "tasks/fleet/fleet.h"

#include "tasks/base/arena.h"
#include "tasks/base/labels.h"
#include "tasks/components/addons/addons.h"
#include "tasks/input/window.h"
#include "tasks/state/addon_contents.h"

#include <pthread.h>
#include <semaphore.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

bool fleet_selection_keeps(fleet_selection selection, const cJSON *manifest, flow_time now, const char **doubt)
{
    const cJSON *labels = JSON_AT(manifest, "metadata", "labels");
    *doubt = NULL;
    if (!fleet_selection_narrows(selection))
        return true;
    if (!labels) {
        *doubt = manifest ? "flowrun 0.1.0 stored no labels and no maintenance window (a reconcile with the manifest "
                            "stores them)"
                          : "the stored state is gone or cannot be read";
        return false;
    }
    if (selection.selector && !label_selector_matches(selection.selector, labels))
        return false;
    if (!selection.in_window)
        return true;

    shoot_window window;
    if (shoot_window_read(manifest, &window))
        return shoot_window_is_open(window, now);
    *doubt = "there is no valid spec.maintenance.timeWindow";
    return false;
}

enum { MOST_DIGITS = 6 };

static bool parse_number(const char *text, char end, unsigned *number)
{
    size_t digits = strspn(text, "0123456789");
    *number = (unsigned)strtoul(text, NULL, 10);
    return digits > 0 && digits <= MOST_DIGITS && text[digits] == end;
}

bool fleet_shard_parse(const char *text, const char *job_index, fleet_shard *shard, flow_error *err)
{
    const char *slash = strchr(text, '/');
    if (!parse_number(slash ? slash + 1 : text, '\0', &shard->count) ||
        (slash && !parse_number(text, '/', &shard->index)))
        return flow_fail(err, FLOW_INVALID, "--shard: \"%s\" is not I/N, such as 0/3", text);
    if (!slash && !(job_index && parse_number(job_index, '\0', &shard->index)))
        return flow_fail(
            err, FLOW_INVALID, "--shard %s needs a number in $JOB_COMPLETION_INDEX; or write I/%s", text, text);
    return shard->index < shard->count ||
           flow_fail(err, FLOW_INVALID, "--shard: there is no shard %u of %u, as they count from 0", shard->index,
               shard->count);
}

bool fleet_shard_holds(fleet_shard shard, const char *label)
{
    if (shard.count == 0)
        return true;
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const unsigned char *)label, strlen(label));
    uint32_t head = (uint32_t)hash[0] << 24 | (uint32_t)hash[1] << 16 | (uint32_t)hash[2] << 8 | hash[3];
    return head % shard.count == shard.index;
}

enum { SLEEPING_VIEWS_AT_ONCE = 4 };

typedef struct {
    shoot_fleet *fleet;
    fleet_member *const *members;
    size_t count;
    fleet_visitor visitor;
    atomic_size_t next;
    sem_t gate;
    pthread_mutex_t lock; /* guards `errors` */
    flow_arena *errors;
} fleet_loop;

flow_attempt *fleet_attempt(const shoot_fleet *fleet)
{
    return flow_attempt_new(fleet->arena, fleet->command.run.cancel, fleet->list_timeout, NULL);
}

/* A run on all shoots also catches up on a clean-up that failed, or whose command was killed. */
void fleet_note_contents(shoot_fleet *fleet, const shoot_session *session)
{
    const shoot_state *kept = session->stored ? &session->state : &(shoot_state){0};
    if (fleet->operation->effect == OPERATION_WRITES &&
        (addon_contents_were_given_up(session->arena, &session->loaded, kept) ||
            (fleet->choice.all && shoot_has_used(&session->shoot, FEATURE_ADDONS))))
        fleet->contents_may_be_unused = true;
}

bool fleet_clean_up(const shoot_fleet *fleet, flow_error *err)
{
    return !fleet->contents_may_be_unused || addon_contents_clean_up(fleet_attempt(fleet), fleet->command.seed, err);
}

shoot_session *fleet_open(flow_arena *arena, const shoot_fleet *fleet, const shoot_operation *operation,
    const fleet_member *member, flow_error *err)
{
    session_target target = {
        member->id, member->manifest, .view = member->view, member->view ? fleet->seed_version : NULL};
    return session_open(arena, &fleet->command, operation, target, err);
}

static bool is_settled_by_view(const fleet_loop *loop, fleet_member *member)
{
    flow_arena *arena = flow_arena_new();
    bool settled = !flow_cancel_reason(loop->fleet->command.run.cancel) &&
                   loop->visitor.settles(loop->fleet, &loop->visitor, member, arena, &(flow_error){0});
    flow_arena_free(arena);
    kube_view_release(member->view);
    member->view = NULL;
    return settled;
}

static bool visit_session(const fleet_loop *loop, const fleet_member *member, flow_arena *arena, flow_error *err)
{
    shoot_fleet *fleet = loop->fleet;
    const char *stopped = flow_cancel_reason(fleet->command.run.cancel);
    if (stopped)
        return flow_fail(err, FLOW_CANCELLED, "%s", stopped);
    shoot_session *session = fleet_open(arena, fleet, fleet->operation, member, err);
    if (!session)
        return false;
    fleet_notices_gather(fleet->notices, session);
    bool done = loop->visitor.visit(loop->visitor.user, member, session, err);
    fleet_note_contents(fleet, session);
    return done;
}

static void visit_member(fleet_loop *loop, fleet_member *member)
{
    flow_arena *arena = flow_arena_new();
    flow_error err;
    bool done = visit_session(loop, member, arena, &err);
    flow_arena_free(arena);
    if (done)
        return;
    pthread_mutex_lock(&loop->lock);
    member->error = flow_format(loop->errors, "%s", err.message);
    member->error_kind = err.kind;
    pthread_mutex_unlock(&loop->lock);
}

/* NULL if there is none. Otherwise the caller has a place in `loop->gate`. */
static fleet_member *begin_next(fleet_loop *loop)
{
    while (sem_wait(&loop->gate) != 0) {
    }
    size_t index = loop->next++;
    bool has_waited = index >= loop->fleet->max_shoots;
    if (index >= loop->count ||
        (has_waited && loop->visitor.has_enough && loop->visitor.has_enough(loop->visitor.user))) {
        sem_post(&loop->gate);
        return NULL;
    }
    if (loop->visitor.begin)
        loop->visitor.begin(loop->visitor.user, loop->members[index]);
    return loop->members[index];
}

/* A view tells all about a sleeping shoot, so checking many of those at once would only cost memory. Any other work
 * waits for a cluster, and leaves the gate first. */
static void *work(void *pointer)
{
    fleet_loop *loop = pointer;
    for (fleet_member *member; (member = begin_next(loop));) {
        bool settled = member->view && member->stored->sleep.asleep && is_settled_by_view(loop, member);
        sem_post(&loop->gate);
        settled = settled || (member->view && is_settled_by_view(loop, member));
        if (!settled && !member->error)
            visit_member(loop, member);
        if (loop->visitor.end)
            loop->visitor.end(loop->visitor.user, member);
    }
    return NULL;
}

void fleet_each_of(shoot_fleet *fleet, fleet_member *const *members, size_t count, fleet_visitor visitor)
{
    fleet_loop loop = {fleet, members, count, visitor, .lock = PTHREAD_MUTEX_INITIALIZER, .errors = flow_arena_new()};
    arena_adopt(fleet->arena, loop.errors);
    sem_init(&loop.gate, 0, SLEEPING_VIEWS_AT_ONCE);

    size_t workers = count < fleet->max_shoots ? count : fleet->max_shoots;
    pthread_t *threads = FLOW_NEW(fleet->arena, pthread_t, workers);
    size_t started = 0; /* this thread is a worker too */
    while (started + 1 < workers && pthread_create(&threads[started], NULL, work, &loop) == 0)
        started++;
    work(&loop);
    while (started)
        pthread_join(threads[--started], NULL);
}

fleet_member **fleet_list_members(const shoot_fleet *fleet)
{
    fleet_member **members = FLOW_NEW(fleet->arena, fleet_member *, fleet->count);
    for (size_t i = 0; i < fleet->count; i++)
        members[i] = &fleet->members[i];
    return members;
}

void fleet_each(shoot_fleet *fleet, fleet_visitor visitor)
{
    fleet_each_of(fleet, fleet_list_members(fleet), fleet->count, visitor);
}
