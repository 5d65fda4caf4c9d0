/* Cuts a file into its documents before libyaml sees them, so that each fails or succeeds alone. */
#ifndef TASKS_BASE_YAML_SPLIT_H
#define TASKS_BASE_YAML_SPLIT_H

#include "flow/source.h"

typedef struct {
    const char *text; /* for libyaml; not NUL-ended */
    size_t size;
    unsigned lines_before;
    bool json;
    bool confidential; /* it may hold a credential */
} yaml_piece;

/* Start with {.rest = source->text}. */
typedef struct {
    const char *rest;
    unsigned lines;
} yaml_splitter;

/* Takes the next document off `rest`, which is not empty. */
yaml_piece yaml_split(flow_arena *arena, yaml_splitter *splitter);

/* What in the lines up to a syntax error is likely to have caused it, such as a tab; or NULL. */
const char *yaml_suspect(flow_arena *arena, const yaml_piece *piece, unsigned error_line);

#endif
