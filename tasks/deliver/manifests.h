/* Reads the Kubernetes objects that a user wrote, as `kubectl apply -f` does. Errors name the file, the line and the
 * cause. Safe from any thread; results belong to the arena. */
#ifndef TASKS_DELIVER_MANIFESTS_H
#define TASKS_DELIVER_MANIFESTS_H

#include "tasks/input/placeholders.h"

/* The files of a folder that hold manifests, for flow_folder_list (flow/source.h). NULL-ended. */
extern const char *const manifest_suffixes[];

/* An array of the objects in a NULL-ended list of YAML or JSON texts. It may be empty. `known` fills the placeholders;
 * with NULL the texts stay as they are. Hooks that are not for an installation or an upgrade are left out, and each
 * gets a sentence in the array `notes`, unless that is NULL. */
typedef cJSON *manifests_reader(
    flow_arena *arena, const flow_source *const *sources, const placeholders *known, cJSON *notes, flow_error *err);
manifests_reader manifests_read;

/* The same with every check, but of each object other than a Job it keeps only apiVersion, kind and metadata. */
manifests_reader manifests_outline;

#endif
