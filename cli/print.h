/* Writing for people. Results go to stdout and everything else to stderr. A failed write to stdout is noticed when the
 * command ends, so callers don't check. Safe from any thread: one call is never interleaved with another. */
#ifndef CLI_PRINT_H
#define CLI_PRINT_H

#include "flow/arena.h"

#include <stdio.h>

typedef enum { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_RED, STYLE_GREEN, STYLE_YELLOW, STYLE_CYAN } cli_style;

/* Control characters other than newlines and tabs, and bytes that are not UTF-8, come out as \xNN. The style is dropped
 * unless the stream is a terminal and NO_COLOR is unset. */
void cli_print(FILE *stream, cli_style style, const char *format, ...) FLOW_PRINTF(3, 4);

/* Writes a document that has its own quoting (YAML, JSON, a script) to stdout, as it is. */
void cli_put(const char *text);

/* "warning: ..." and a newline, on stderr. */
void cli_warn(const char *format, ...) FLOW_PRINTF(1, 2);

/* Appends what cli_print would write. */
void cli_append(flow_buffer *buffer, FILE *stream, cli_style style, const char *text);

/* The text up to its first newline. */
const char *cli_first_line(flow_arena *arena, const char *text);

/* "1 task", "2 tasks". */
const char *cli_count(flow_arena *arena, size_t count, const char *noun);

/* Whether the stream is a terminal that understands escape sequences. */
bool cli_is_terminal(FILE *stream);

typedef struct {
    unsigned columns, rows;
} cli_size;

/* 80 by 24 where it is unknown. */
cli_size cli_terminal_size(FILE *stream);

/* The columns that text without control characters takes, and how many of its bytes fit in `columns`. */
size_t cli_width(const char *text);
size_t cli_fit(const char *text, size_t columns);

#endif
