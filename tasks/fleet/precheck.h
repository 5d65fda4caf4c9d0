/* Check first, and lock only to write. Most shoots of a large fleet need nothing. A precheck is a dry run over a
 * snapshot of the seed. If that neither writes nor has to wait, it stands for the shoot's run. It leaves no trace. */
#ifndef TASKS_FLEET_PRECHECK_H
#define TASKS_FLEET_PRECHECK_H

#include "tasks/fleet/fleet.h"

/* Gives the visitor of a reconcile a precheck, if it names its graph. The members may change their order. */
void precheck_prepare(shoot_fleet *fleet, fleet_member **members, size_t count, fleet_visitor *visitor);

#endif
