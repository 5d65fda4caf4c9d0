/* The functions that any graph may use. */
#ifndef TASKS_GENERAL_GENERAL_H
#define TASKS_GENERAL_GENERAL_H

#include "flow/task.h"

extern const flow_function general_noop, general_sleep, general_exec, general_apply, general_wait_for;

#endif
