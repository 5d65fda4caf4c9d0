/* Brings a shoot to its manifest: for real, as a plan or a precheck against the seed, or rendered with no seed. */
#ifndef TASKS_OPERATIONS_RECONCILE_RECONCILE_H
#define TASKS_OPERATIONS_RECONCILE_RECONCILE_H

#include "tasks/session/session.h"
#include "tasks/shoot/component.h"

extern const shoot_operation operation_reconcile, operation_plan, operation_precheck, operation_render;

/* The facts that users' graphs ask for. */
extern const component reconcile_procedure;

/* The operation that a graph given to `reconcile` or `run` stands for, by its file's name. */
const shoot_operation *reconcile_operation_of_graph(const char *path);

#endif
