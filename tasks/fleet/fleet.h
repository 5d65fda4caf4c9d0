/* The shoots that a command acts on, and the loop over them. One shoot is a fleet of one. A fleet belongs to the thread
 * that made it, and lives in its arena. */
#ifndef TASKS_FLEET_FLEET_H
#define TASKS_FLEET_FLEET_H

#include "tasks/fleet/notices.h"
#include "tasks/session/session.h"
#include "tasks/state/listing.h"

#include <stdatomic.h>

/* Narrows the shoots by their labels and their maintenance windows. */
typedef struct {
    const char *selector; /* a checked label selector; or NULL */
    bool in_window;
} fleet_selection;

static inline bool fleet_selection_narrows(fleet_selection selection)
{
    return selection.selector || selection.in_window;
}

/* `manifest` is NULL if it is unknown. A shoot that cannot be judged matches nothing, and `*doubt` then gives the
 * reason, as a constant. Otherwise that is NULL. */
bool fleet_selection_keeps(fleet_selection selection, const cJSON *manifest, flow_time now, const char **doubt);

typedef struct {
    unsigned index, count;
} fleet_shard;

/* Reads "I/N", or "N" with the index from `job_index`, which may be NULL. */
bool fleet_shard_parse(const char *text, const char *job_index, fleet_shard *shard, flow_error *err);

/* Depends on the label and the count alone, so shoots that come and go move no other. A count of 0 holds
 * every shoot. */
bool fleet_shard_holds(fleet_shard shard, const char *label);

/* Which shoots are wanted: set one of `paths`, `names` and `all`. */
typedef struct {
    const char *const *paths; /* NULL-ended: manifests, or folders of them */
    bool recursive;           /* with the subfolders of those */
    const char *const *names; /* NULL-ended: stored shoots, each NAME or NAMESPACE/NAME */
    bool all;
    const char *namespace; /* narrows `all` and bare names, and is for manifests that name none; or NULL */
    fleet_shard shard;     /* a count of 0 for no sharding */
    fleet_selection selection;
} fleet_choice;

typedef struct {
    const char *label; /* NAMESPACE/NAME, or FILE:LINE for a manifest without a readable name */
    size_t index;      /* among the fleet's members */
    shoot_id id;
    const shoot_manifest *manifest; /* NULL for a stored shoot */
    const shoot_state *stored;      /* its outline (see shoot_listed), once fleet_members_load_stored has found one */
    kube_view *view;                /* from views_prepare until its visit begins to read live; else NULL */

    const char *error; /* why it could not be read, opened or visited; NULL if all went well */
    flow_error_kind error_kind;
} fleet_member;

typedef struct {
    flow_arena *arena;
    const shoot_operation *operation;
    shoot_command command;
    fleet_choice choice;
    size_t max_shoots;      /* at once */
    flow_time list_timeout; /* for asking the seed which shoots it stores */

    /* Set by the functions of members.h. */
    fleet_member *members;
    size_t count; /* 0 is possible with `all`, a shard or a selection */
    bool single;  /* exactly one shoot was named, and not by a folder, `all` or a shard */
    bool from_folder;
    cJSON *unread_folders; /* an array of the subfolders, and the links to folders, that were passed over */
    bool stored_loaded;
    const char *seed_version;       /* the answer to /version, once views_prepare has asked */
    const fleet_member *unselected; /* those that the selection left out, sorted like the members */
    size_t unselected_count;
    cJSON *doubts; /* for each reason why the selection could not judge a shoot, an array of their labels */

    fleet_notices *notices; /* optional: gathers those of the shoots that are opened */

    atomic_bool contents_may_be_unused; /* see fleet_clean_up */
} shoot_fleet;

/* For asking the seed about the fleet as a whole. */
flow_attempt *fleet_attempt(const shoot_fleet *fleet);

/* Opens a member's session, through its view if it has one. */
shoot_session *fleet_open(flow_arena *arena, const shoot_fleet *fleet, const shoot_operation *operation,
    const fleet_member *member, flow_error *err);

typedef struct fleet_visitor {
    /* Works on one shoot. The session and its arena are freed afterwards, so copy what must last. */
    bool (*visit)(void *user, const fleet_member *member, shoot_session *session, flow_error *err);
    void *user;
    /* Optional: before a member's session is opened, and after its lock is released and its `error` is final. */
    void (*begin)(void *user, const fleet_member *member);
    void (*end)(void *user, const fleet_member *member);
    /* Optional: once this is true, the members that still wait for a free thread are not begun. */
    bool (*has_enough)(void *user);
    /* Optional, both or neither: the graph that `visit` runs, and what takes the place of `visit` for a shoot whose
     * precheck found nothing to do. It gets the events of that dry run. */
    const flow_graph *graph;
    void (*show_unchanged)(
        void *user, const fleet_member *member, shoot_session *session, const flow_event *events, size_t count);
    /* For the members that have a view: comes first, and reads through that. If it returns true, they need no visit.
     * Its error is dropped, as the visit will meet the cause. The arena is freed afterwards. */
    bool (*settles)(shoot_fleet *fleet, const struct fleet_visitor *visitor, const fleet_member *member,
        flow_arena *arena, flow_error *err);
} fleet_visitor;

/* Opens a session for each member that has no error yet and visits it, on up to max_shoots threads at once. Failures
 * stay with their members. */
void fleet_each(shoot_fleet *fleet, fleet_visitor visitor);

/* Pointers to all members, to be put in another order. */
fleet_member **fleet_list_members(const shoot_fleet *fleet);

/* As fleet_each, for some of the fleet's members. */
void fleet_each_of(shoot_fleet *fleet, fleet_member *const *members, size_t count, fleet_visitor visitor);

/* After the runs: removes the add-ons' files that no shoot uses any more, if a run may have left some. It reads every
 * stored state, so it is done once for the whole command. */
bool fleet_clean_up(const shoot_fleet *fleet, flow_error *err);
/* Notes whether this session's run may have left such files. */
void fleet_note_contents(shoot_fleet *fleet, const shoot_session *session);

#endif
