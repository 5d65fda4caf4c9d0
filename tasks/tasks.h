/* The built-in functions, facts and graphs. */
#ifndef TASKS_TASKS_H
#define TASKS_TASKS_H

#include "flow/graph.h"

/* The catalog for loading graphs, with `extra` functions (or NULL) after the built-in ones. Fails if a name is taken.
 * The arena owns it. */
const flow_catalog *tasks_catalog(flow_arena *arena, const flow_function *extra, flow_error *err);

#endif
