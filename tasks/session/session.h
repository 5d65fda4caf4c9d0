/* A session is one operation on one shoot: lock, load, decide, store, run, conclude. It belongs to one thread; a fleet
 * opens one for each shoot. */
#ifndef TASKS_SESSION_SESSION_H
#define TASKS_SESSION_SESSION_H

#include "tasks/kube/lease/lease.h"
#include "tasks/session/operation.h"
#include "tasks/shoot/notes.h"

/* What the sessions of a process share. Everything that it points to must outlive them. */
typedef struct {
    const char *name;      /* as the user typed it, for Events */
    const void *arguments; /* for the operation's steps; or NULL */
    http_io *io;
    kube_cluster *seed, *garden; /* garden may be NULL */
    const cJSON *settings;       /* from --config; NULL keeps the stored ones */
    const cJSON *addon_contents; /* an array of the Secrets that hold the files of their add-ons; or NULL */
    const cJSON *overrides;      /* from --exposure, --address and --delivery; or NULL */
    const char *state_dir;       /* the file store instead of the cluster's; or NULL */
    shoot_backup_request backup; /* without its reason, which is the operation's */
    flow_time lock_wait;
    bool forced;
    bool anew;              /* --new */
    bool whole_fleet;       /* the shoots were not named one by one, so none may hold up or fail the others */
    bool without_secrets;   /* the seed has already refused to show them */
    const cJSON *cron_jobs; /* those in the seed, if the command has looked; or NULL */
    flow_run_options run;   /* cancel, parallel, timeout, only, fresh and resume_within */
} shoot_command;

typedef struct {
    shoot_id id;
    const shoot_manifest *manifest; /* the one that the command gave, even if it only names the shoot; or NULL */
    kube_lease *lease;              /* if an earlier session still holds it; else NULL */
    kube_view *view;                /* for an operation that only reads, from a snapshot of the seed; else NULL */
    const char *seed_version;       /* the answer to /version, if it is known; else NULL */
} session_target;

struct shoot_session {
    flow_arena *arena;
    const shoot_command *command;
    const shoot_operation *operation; /* a step may replace it, and the steps of the new one then follow */
    session_target target;
    const char *label; /* NAMESPACE/NAME */
    kube_lease *lease;

    /* Loaded. */
    state_store store;
    bool stored;          /* a shoot that is not stored leaves no Lease behind either */
    bool without_secrets; /* the user may read none, so the state is only its public part */
    shoot_state loaded;   /* as it was stored when the session began */
    shoot_history *history;
    shoot_notes notes; /* as session_resolve found them */

    /* Decided by the steps. */
    shoot_state state;    /* as it is stored, or as it would be by an operation that stores nothing */
    shoot_state *interim; /* optional: what is stored in the place of `state` until a task stores that */
    shoot shoot;
    flow_run_options run;  /* complete but for the observer, which the caller may add */
    bool may_create;       /* the control plane's namespace */
    bool paused;           /* the command's operation is not carried out, since the shoot is paused */
    bool skipped;          /* and it has no `when_paused` either, so nothing is, and `shoot` has no spec */
    const cJSON *cuts_off; /* an array of the command's changes that joined machines cannot follow; or NULL */
    cJSON *impatient;      /* an array of the tasks whose waits give up early */
    /* Optional. Follows a failed run before that is reported, and may add to its error. */
    void (*after_failure)(shoot_session *session, flow_error *failure);

    /* What came of the run. */
    bool confirmed;  /* it has passed the end of the built-in tasks, whatever failed beside them */
    bool resumed;    /* an earlier run has done some task's work */
    cJSON *messages; /* an array of lines for the user, such as the fields that have no effect */
    cJSON *warnings; /* an array of what went wrong without failing the operation */
};

/* Locks, loads, decides and stores. On failure the shoot is unchanged, and the kind says why: FLOW_INVALID, FLOW_BUSY
 * or another. The refusal of a stored shoot goes into its history. Freeing the arena releases the lock. */
shoot_session *session_open(flow_arena *arena, const shoot_command *command, const shoot_operation *operation,
    session_target target, flow_error *err);

/* How long each stage before the run may take. */
flow_time session_setup_timeout(const shoot_command *command);

/* Gives the observer the session's messages, runs the graph, and reports a failure or a change. */
bool session_run(shoot_session *session, const flow_graph *graph, flow_error *err);

/* Does what the operation leaves until after its run, and returns whether both succeeded. `err` holds the run's error
 * if that did not. */
bool session_conclude(shoot_session *session, bool succeeded, flow_error *err);

/* Steps that most operations share. */

/* Reads in one round trip what the guards and a reconcile's tasks would otherwise read in turn. */
operation_step session_read_ahead;
/* Lays what the operation takes over the state, derives the spec, and checks that the namespace is this Shoot's. */
operation_step session_resolve;
/* Before that: lets the name be enough if nothing is stored, as after a run that was killed early or late. */
operation_step session_accept_unstored;
/* Works out the facts that take a look at the seed. Without this step they are false. */
operation_step session_observe_facts;

/* The manifest that replaces the stored one; or NULL. */
const shoot_manifest *session_new_manifest(const shoot_session *session);

/* For a shoot that is not stored: sets `err` to the reason, and returns whether its control plane is still there. */
bool session_explain_absence(flow_attempt *at, const shoot_session *session, flow_error *err);

/* Stores the history and the state, and sets the inputs of the run. */
bool session_store(shoot_session *session, flow_error *err);

/* Stores this state without the history, and returns its revision. A task's thread may call it. */
const char *session_store_state(
    flow_attempt *at, const shoot_session *session, const shoot_state *state, flow_error *err);

/* Telling people. What cannot be written to the seed becomes a warning. */

typedef enum { SESSION_CHANGED, SESSION_FAILED, SESSION_REFUSED } session_result;

void session_say(shoot_session *session, const char *format, ...) FLOW_PRINTF(2, 3);
void session_warn(shoot_session *session, const char *format, ...) FLOW_PRINTF(2, 3);
/* Gives the observer a line at once. */
void session_note(const shoot_session *session, const char *message);
/* The observer for a graph beside the operation's own, whose changes and notes become notes of `session`. */
void session_observe_as_notes(void *session, const flow_event *event);
/* Puts the certificates' summary into the history. If they cannot be read, the earlier one stays. */
void session_note_certificates(shoot_session *session);
/* Adds an entry to the history, and does both of the following. */
void session_report(shoot_session *session, session_result result, const char *message);
void session_save_history(shoot_session *session);
void session_post_event(shoot_session *session, session_result result, const char *message);

/* An attempt, in the session's arena, with which shoot_of and the functions of access.h work outside a run. */
static inline flow_attempt *session_attempt(shoot_session *session, flow_time timeout)
{
    return flow_attempt_new(session->arena, session->run.cancel, timeout, &session->shoot);
}

/* The wall clock by the seed, which all who run flowrun agree on. */
static inline flow_time session_now(const shoot_session *session)
{
    return kube_cluster_now(session->command->seed);
}

#endif
