/* Makes a fleet from the command line, and the command's result from the fleet. For the main thread. */
#ifndef CLI_COMMANDS_FLEET_H
#define CLI_COMMANDS_FLEET_H

#include "cli/arguments/context.h"
#include "tasks/fleet/members.h"
#include "tasks/fleet/waves/wave_run.h"

/* Reads and checks the settings, the manifests and the kubeconfigs, and only then asks the seed for the shoots given by
 * name or by --all. A bad manifest or an unknown name is that member's error, not this one. The command's arena owns
 * the fleet. */
shoot_fleet *cli_fleet_find(cli_context *cli, const shoot_operation *operation, flow_error *err);

/* Reads --selector, whose repeats must all match, and --in-window. */
bool cli_read_selection(const cli_context *cli, fleet_selection *selection, flow_error *err);

/* Reads --waves and the flags that go with it. Without --waves, rules->sizes is NULL. */
bool cli_read_waves(const cli_context *cli, wave_rules *rules, flow_error *err);

/* For a reconcile or plan of a folder: an array of the stored shoots that the folder lacks. Otherwise NULL. */
const cJSON *cli_fleet_unlisted(const shoot_fleet *fleet);

/* True if no member has an error. Otherwise this sets the exit code, and `err` holds the causes, for the command to
 * return. */
bool cli_fleet_verdict(cli_context *cli, const shoot_fleet *fleet, flow_error *err);

/* Sets fleet->command.cron_jobs. If the seed does not list them, that is only a warning. */
void cli_find_cron_jobs(const cli_context *cli, shoot_fleet *fleet, flow_time timeout);

/* From any thread. */
void cli_show_warnings(const shoot_session *session);

/* The session (operation_inspect) of the only shoot that the command line names, in the command's arena. */
shoot_session *cli_inspect_one(cli_context *cli, flow_error *err);

/* The limit for requests outside a run: --timeout, or else half a minute. */
flow_time cli_request_timeout(const cli_context *cli);

/* Sets `settings` from --config, and `overrides` from the flags that stand in for settings. */
bool cli_read_settings(const cli_context *cli, shoot_command *command, flow_error *err);

/* Sets `io` alone, for a command that needs no seed. */
bool cli_start_io(const cli_context *cli, shoot_command *command, flow_error *err);

/* Loads the kubeconfigs, and sets `io`, `seed` and `garden`. Sends no request. */
bool cli_connect(const cli_context *cli, shoot_command *command, flow_error *err);

/* The options of a run that the command line sets. `resume_within` counts unless --resume-within was given. */
flow_run_options cli_run_options(const cli_context *cli, flow_time resume_within);

#endif
