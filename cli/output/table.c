#include "cli/output/table.h"

enum { GAP = 3, PIECE_SIZE = 64 << 10 };

/* Each cell is its style in a byte, and then its text with the NUL, so that a long table takes little more memory than
 * its text. */
typedef struct row {
    struct row *next;
    const char *cells;
} row;

struct cli_table {
    flow_arena *arena;
    size_t columns, column; /* the latter is the next cell's */
    size_t *widths;
    row *first, **end;
    flow_buffer unfinished; /* the cells of the next row */
};

cli_table *cli_table_new(flow_arena *arena, const char *const *headings)
{
    cli_table *table = FLOW_NEW(arena, cli_table, 1);
    *table = (cli_table){.arena = arena, .columns = 1, .end = &table->first, .unfinished.arena = arena};
    while (headings[table->columns])
        table->columns++;
    table->widths = FLOW_NEW(arena, size_t, table->columns);
    for (size_t i = 0; *headings[0] && headings[i]; i++)
        cli_table_cell(table, STYLE_BOLD, "%s", headings[i]);
    return table;
}

void cli_table_cell(cli_table *table, cli_style style, const char *format, ...)
{
    flow_arena *scratch = flow_arena_new();
    va_list arguments;
    va_start(arguments, format);
    const char *text = cli_one_line(scratch, flow_vformat(scratch, format, arguments));
    va_end(arguments);
    flow_append(&table->unfinished, &(char){(char)style}, 1);
    flow_append(&table->unfinished, text, strlen(text) + 1);
    size_t *widest = &table->widths[table->column], width = cli_width(text);
    if (width > *widest)
        *widest = width;
    flow_arena_free(scratch);
    if (++table->column < table->columns)
        return;

    row *added = *table->end = FLOW_NEW(table->arena, row, 1);
    added->cells = flow_copy(table->arena, table->unfinished.text, table->unfinished.size);
    table->end = &added->next;
    table->column = table->unfinished.size = 0;
}

static void append_row(flow_buffer *lines, const cli_table *table, const char *cells, size_t count)
{
    size_t padding = 0; /* put off until text follows it, so that no line ends in spaces */
    for (size_t column = 0; column < count; column++) {
        const char *text = cells + 1;
        if (*text) {
            flow_appendf(lines, "%*s", (int)padding, "");
            cli_append(lines, stdout, (cli_style)*cells, text);
            padding = 0;
        }
        padding += table->widths[column] - cli_width(text) + GAP;
        cells = text + strlen(text) + 1;
    }
    flow_append(lines, "\n", 1);
}

void cli_table_print(const cli_table *table)
{
    flow_buffer lines = {.arena = table->arena};
    for (const row *each = table->first; each; each = each->next) {
        append_row(&lines, table, each->cells, table->columns);
        if (lines.size >= PIECE_SIZE) {
            cli_write(stdout, lines.text, lines.size);
            lines.size = 0;
        }
    }
    if (table->column)
        append_row(&lines, table, table->unfinished.text, table->column);
    cli_write(stdout, lines.text, lines.size);
}
