/* Facts about a control plane that must outlive any run, kept as annotations of its namespace. Any task may call these.
 */
#ifndef TASKS_SHOOT_NOTES_H
#define TASKS_SHOOT_NOTES_H

#include "tasks/shoot/shoot.h"

#define NOTE_OWNER "flowrun/shoot" /* NAMESPACE/NAME */
#define NOTE_SERVICE_RANGE "flowrun/service-range"
#define NOTE_ETCD_MEMBERS "flowrun/etcd-members"
#define NOTE_VERSION "flowrun/kubernetes-version"    /* the last that ran; absent until an API server was ready */
#define NOTE_ADDRESS "flowrun/address"               /* HOST:PORT, from outside the seed */
#define NOTE_ENCRYPTED "flowrun/encrypted-resources" /* a comma list of what may be stored encrypted */

/* On the API server's Deployment: the version that it was last given. */
#define ANNOTATION_VERSION NOTE_VERSION
/* That version, if the Deployment serves with it; else NULL. The note follows a rollout, so a run that was killed in
 * between leaves this as the only witness. */
const char *shoot_serving_version(flow_arena *arena, const cJSON *api_server);

/* `*value` is NULL if there is no such note. */
bool shoot_note_read(flow_attempt *at, const char *key, const char **value, flow_error *err);
/* Writes only if the value differs. */
bool shoot_note_write(flow_attempt *at, const char *key, const char *value, flow_error *err);

#endif
