/* The flowrun command as a library, for programs that add task functions of their own. */
#ifndef CLI_FLOWRUN_H
#define CLI_FLOWRUN_H

#include "flow/task.h"

/* Runs the command line and returns its exit code. `functions` (NULL, or ended by an entry without a name) joins the
 * built-in ones and must outlive the call. Call it once, before starting any thread: it takes over signal handling. */
int flowrun_main(int argc, char **argv, const flow_function *functions);

#endif
