/* Follows a command's runs: keeps their tallies and shows their progress. The calls between begin and finish are safe
 * from any thread. The command's arena owns it. */
#ifndef CLI_OUTPUT_PROGRESS_H
#define CLI_OUTPUT_PROGRESS_H

#include "cli/arguments/context.h"
#include "cli/output/tally.h"
#include "tasks/fleet/waves/waves.h"

typedef struct cli_progress cli_progress;

/* `single` is false for a fleet, whatever its size. */
cli_progress *cli_progress_start(cli_context *cli, const flow_graph *graph, size_t runs, bool single);

/* `shoot` is NULL, or outlives the progress. */
void cli_progress_begin(cli_progress *progress, size_t run, const char *shoot);

/* Sets the observer of `options`, so that their run is shown as run number `run`. */
void cli_progress_observe(cli_progress *progress, size_t run, flow_run_options *options);

/* Marks the run as that of a paused shoot, before its first event. If `substitute` is not NULL, the events are its. */
void cli_progress_pause(cli_progress *progress, size_t run, const flow_graph *substitute);

/* Marks the run as one that creates its shoot, before its first event. */
void cli_progress_creating(cli_progress *progress, size_t run);

/* Keeps a copy of what has come of such a run. */
void cli_progress_created(cli_progress *progress, size_t run, cli_new_shoot created);

/* Completes the error of a run that failed: names every failed task, and corrects the kind if any task has ended. */
void cli_progress_explain(cli_progress *progress, size_t run, flow_error *err);

/* `error` is NULL for success, or outlives the progress. */
void cli_progress_end(cli_progress *progress, size_t run, const char *error, flow_error_kind kind);

/* What the event points to outlives the progress. */
void cli_progress_wave(cli_progress *progress, const wave_event *event);

/* In place of begin and end, for a shoot whose wave never came. */
void cli_progress_hold_back(cli_progress *progress, size_t run, const char *shoot);

/* Counts a run that has ended well as failed, because its shoot is not healthy. `error` outlives the progress. */
void cli_progress_mark_unhealthy(cli_progress *progress, size_t run, const char *error);

/* Only the thread that works on a run may use its tally before the finish, and set nothing but the wall-clock times. */
cli_tally *cli_progress_tally(cli_progress *progress, size_t run);

/* Writes what is left and removes the footer. Only this call waits for a reader that has stalled. */
void cli_progress_finish(cli_progress *progress);

#endif
