/* Kubernetes quantities such as "1000m" and "2Gi". Nothing here keeps state. */
#ifndef TASKS_BASE_QUANTITY_H
#define TASKS_BASE_QUANTITY_H

#include <stdbool.h>

bool quantity_valid(const char *text);
/* False unless both are quantities. */
bool quantity_equal(const char *a, const char *b);

#endif
