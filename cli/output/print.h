/* Writing for people. Results go to stdout and everything else to stderr. A failed write to stdout is noticed when the
 * command ends, so callers don't check. Safe from any thread: one call is never interleaved with another. */
#ifndef CLI_OUTPUT_PRINT_H
#define CLI_OUTPUT_PRINT_H

#include "cli/output/characters.h"
#include "flow/error.h"
#include "tasks/base/json.h"

#include <stdio.h>

typedef enum { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_RED, STYLE_GREEN, STYLE_YELLOW, STYLE_CYAN } cli_style;

/* Control characters other than newlines and tabs, and bytes that are not UTF-8, come out as \xNN. The style is dropped
 * unless the stream is a terminal and NO_COLOR is unset. */
void cli_print(FILE *stream, cli_style style, const char *format, ...) FLOW_PRINTF(3, 4);

/* Writes a document that has its own quoting (YAML, JSON, a script) to stdout, as it is. */
void cli_put(const char *text);

/* Writes bytes that are safe as they are, at once. */
void cli_write(FILE *stream, const char *bytes, size_t size);

/* Writes `lines`, and beneath them a footer that the next write to stderr removes. For a terminal; each of the footer's
 * lines must fit it and end with a newline. */
void cli_write_with_footer(const flow_buffer *lines, const flow_buffer *footer);

/* Flushes stdout. Returns the errno of the first write to it that failed, or 0. */
int cli_flush_output(void);

/* "warning: ..." and a newline, on stderr. */
void cli_warn(const char *format, ...) FLOW_PRINTF(1, 2);

/* Appends what cli_print would write. */
void cli_append(flow_buffer *buffer, FILE *stream, cli_style style, const char *text);

/* Prints a paragraph to stdout, broken at spaces to fit the terminal. The cursor is at `indent`, as later lines will
 * be. */
void cli_print_wrapped(size_t indent, const char *text);

/* "1 task", "2 tasks". */
const char *cli_count(flow_arena *arena, size_t count, const char *noun);

/* Whether the stream is a terminal that understands escape sequences. */
bool cli_is_terminal(FILE *stream);

/* The first if the locale is a UTF-8 one, else the second. */
const char *cli_glyph(const char *unicode, const char *ascii);

typedef struct {
    unsigned columns, rows;
} cli_size;

/* 80 by 24 where it is unknown. */
cli_size cli_terminal_size(FILE *stream);

/* Fails, as FLOW_INVALID, if standard input is no terminal, and with the message `declined` unless the user types
 * "yes". */
bool cli_confirm(const char *command, const char *declined, flow_error *err);

/* An array of objects as text for cli_put_objects, which takes far less memory than they do. */
const char *cli_objects_text(flow_arena *arena, const cJSON *objects, bool as_json);
/* Prints an array of such texts as YAML documents or as one JSON List. */
void cli_put_objects(const cJSON *texts, bool as_json);

/* Prints a value on one line. */
void cli_put_json(flow_arena *arena, const cJSON *value);

/* "a, b, c" from an array of strings; NULL if it is empty. */
const char *cli_list(flow_arena *arena, const cJSON *texts);

#endif
