#include "cli/flowrun.h"

int main(int argc, char **argv)
{
    return flowrun_main(argc, argv, NULL);
}
