#include "tasks/general/general.h"
#include "tasks/shoot/shoot.h"

static bool noop(flow_attempt *at, flow_error *err)
{
    (void)at;
    (void)err;
    return true;
}

const flow_function general_noop = {
    .name = "Noop",
    .help = "Does nothing; gives a group of tasks one name to wait for",
    .run = noop,
    .tags = TASK_PLANNABLE,
};
