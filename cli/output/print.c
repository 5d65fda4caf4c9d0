#include "cli/output/print.h"

#include "cli/output/spool.h"
#include "tasks/base/text.h"
#include "tasks/base/yaml.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { WIDEST_PARAGRAPH = 100, NARROWEST_PARAGRAPH = 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the footer */
static unsigned footer_lines;

/* A frame goes out in one write, so that the terminal does not flicker. */
void cli_write_with_footer(const flow_buffer *lines, const flow_buffer *footer)
{
    flow_buffer frame = {.arena = flow_arena_new()};
    pthread_mutex_lock(&lock);
    if (footer_lines) /* erases the old footer */
        flow_appendf(&frame, "\r\033[%uA\033[J", footer_lines);
    footer_lines = 0;
    flow_append(&frame, lines->text, lines->size);
    flow_append(&frame, footer->text, footer->size);
    for (size_t i = 0; i < footer->size; i++)
        footer_lines += footer->text[i] == '\n';
    spool_write(stderr, frame.text, frame.size, true);
    pthread_mutex_unlock(&lock);
    flow_arena_free(frame.arena);
}

static void emit(FILE *stream, const char *bytes, size_t size, bool flush)
{
    pthread_mutex_lock(&lock);
    bool under_footer = stream == stderr && footer_lines;
    if (!under_footer)
        spool_write(stream, bytes, size, flush);
    pthread_mutex_unlock(&lock);
    if (under_footer)
        cli_write_with_footer(&(flow_buffer){.text = (char *)bytes, .size = size}, &(flow_buffer){0});
}

void cli_write(FILE *stream, const char *bytes, size_t size)
{
    emit(stream, bytes, size, true);
}

void cli_put(const char *text)
{
    emit(stdout, text, strlen(text), false);
}

int cli_flush_output(void)
{
    spool_write(stdout, NULL, 0, true);
    return spool_output_failure();
}

bool cli_is_terminal(FILE *stream)
{
    return isatty(fileno(stream)) && !text_equal(getenv("TERM"), "dumb");
}

void cli_append(flow_buffer *buffer, FILE *stream, cli_style style, const char *text)
{
    static const int codes[] = {[STYLE_BOLD] = 1,
        [STYLE_DIM] = 2,
        [STYLE_RED] = 31,
        [STYLE_GREEN] = 32,
        [STYLE_YELLOW] = 33,
        [STYLE_CYAN] = 36};
    bool styled = style != STYLE_PLAIN && *text && !*text_or(getenv("NO_COLOR"), "") && cli_is_terminal(stream);
    if (styled)
        flow_appendf(buffer, "\033[%dm", codes[style]);
    cli_append_escaped(buffer, text);
    if (styled)
        flow_appendf(buffer, "\033[0m");
}

void cli_print(FILE *stream, cli_style style, const char *format, ...)
{
    flow_buffer text = {.arena = flow_arena_new()};
    va_list arguments;
    va_start(arguments, format);
    cli_append(&text, stream, style, flow_vformat(text.arena, format, arguments));
    va_end(arguments);
    emit(stream, text.text, text.size, false);
    flow_arena_free(text.arena);
}

void cli_warn(const char *format, ...)
{
    flow_buffer text = {.arena = flow_arena_new()};
    cli_append(&text, stderr, STYLE_YELLOW, "warning: ");
    va_list arguments;
    va_start(arguments, format);
    cli_append_escaped(&text, flow_vformat(text.arena, format, arguments));
    va_end(arguments);
    flow_append(&text, "\n", 1);
    cli_write(stderr, text.text, text.size);
    flow_arena_free(text.arena);
}

/* As many whole words as fit, and at least one. */
static size_t line_length(const char *text, size_t columns)
{
    size_t size = cli_fit(text, columns);
    while (size && text[size] && text[size] != ' ')
        size--;
    return size ? size : strcspn(text, " ");
}

void cli_print_wrapped(size_t indent, const char *text)
{
    size_t width = cli_is_terminal(stdout) ? cli_terminal_size(stdout).columns - 1 : WIDEST_PARAGRAPH;
    width = width > WIDEST_PARAGRAPH ? WIDEST_PARAGRAPH : width;
    width = width > indent + NARROWEST_PARAGRAPH ? width - indent : NARROWEST_PARAGRAPH;
    do {
        size_t size = line_length(text, width);
        const char *rest = text + size + strspn(text + size, " ");
        cli_print(stdout, STYLE_PLAIN, "%.*s\n%*s", (int)size, text, *rest ? (int)indent : 0, "");
        text = rest;
    } while (*text);
}

const char *cli_count(flow_arena *arena, size_t count, const char *noun)
{
    return flow_format(arena, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

const char *cli_glyph(const char *unicode, const char *ascii)
{
    const char *locale = "";
    for (const char *const *name = (const char *const[]){"LC_ALL", "LC_CTYPE", "LANG", NULL}; *name && !*locale; name++)
        locale = text_or(getenv(*name), "");
    return strcasestr(locale, "UTF-8") || strcasestr(locale, "utf8") ? unicode : ascii;
}

cli_size cli_terminal_size(FILE *stream)
{
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0 || !size.ws_col || !size.ws_row)
        return (cli_size){80, 24};
    return (cli_size){size.ws_col, size.ws_row};
}

bool cli_confirm(const char *command, const char *declined, flow_error *err)
{
    if (!isatty(STDIN_FILENO))
        return flow_fail(err, FLOW_INVALID, "%s asks first, and there is no terminal to ask on: pass --yes", command);
    char answer[8];
    cli_print(stderr, STYLE_BOLD, "Is that right? Type \"yes\" to go on: ");
    return (fgets(answer, sizeof answer, stdin) && strcmp(answer, "yes\n") == 0) ||
           flow_fail(err, FLOW_INVALID, "%s", declined);
}

const char *cli_objects_text(flow_arena *arena, const cJSON *objects, bool as_json)
{
    flow_buffer text = {.arena = arena};
    JSON_EACH (object, objects) {
        flow_arena *scratch = flow_arena_new();
        const char *separator = !as_json ? "---\n" : text.size ? "," : "";
        flow_appendf(&text, "%s%s", separator, as_json ? json_print(scratch, object) : yaml_print(scratch, object));
        flow_arena_free(scratch);
    }
    return text_or(text.text, "");
}

void cli_put_objects(const cJSON *texts, bool as_json)
{
    const char *separator = "";
    cli_put(as_json ? "{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[" : "");
    JSON_EACH (text, texts) {
        if (!*json_text(text))
            continue;
        cli_put(separator);
        cli_put(json_text(text));
        separator = as_json ? "," : "";
    }
    cli_put(as_json ? "]}\n" : "");
}

void cli_put_json(flow_arena *arena, const cJSON *value)
{
    cli_put(json_print(arena, value));
    cli_put("\n");
}

const char *cli_list(flow_arena *arena, const cJSON *texts)
{
    flow_buffer list = {.arena = arena};
    JSON_EACH (text, texts)
        flow_appendf(&list, "%s%s", list.size ? ", " : "", json_text(text));
    return list.text;
}
