/* The ways to show runs while they go on. A view turns events into text; progress.c locks, buffers and writes. */
#ifndef CLI_OUTPUT_VIEW_H
#define CLI_OUTPUT_VIEW_H

#include "cli/output/print.h"
#include "cli/output/tally.h"
#include "tasks/fleet/waves/waves.h"

#include <string.h>

typedef struct {
    flow_buffer text; /* to be written; its arena lasts as long as the runs */
    cli_tally *runs;
    size_t run_count;
    bool single, quiet, verbose;
    flow_time now, clock_offset; /* flow_now at the event or frame, and flow_wall_clock less that */
    wave_event wave;             /* the latest; its number is 0 without waves */

    flow_time stamped; /* the millisecond that `stamp` shows */
    char stamp[32];

    /* The live view's own: */
    struct cli_activity *activities;
    size_t activity_count;
    size_t *ended_in_subgraph; /* a count of tasks for each outermost subgraph */
} cli_screen;

typedef struct {
    /* The tally already includes the event. */
    void (*event)(cli_screen *screen, const cli_tally *run, const flow_event *event);
    void (*run_ended)(cli_screen *screen, const cli_tally *run);
    void (*wave_entered)(cli_screen *screen); /* see screen->wave */
    /* Optional: lines to stand beneath the text, redrawn several times a second. */
    void (*footer)(cli_screen *screen, flow_buffer *footer);
} cli_view;

extern const cli_view cli_json_view, cli_plain_view, cli_live_view;

/* These run for every event of graphs with millions of tasks, and so avoid printf. */
static inline void cli_add(flow_buffer *buffer, const char *text)
{
    flow_append(buffer, text, strlen(text));
}

/* A number with a fixed point: 1500 with 3 decimals is "1.500". */
void cli_add_decimal(flow_buffer *buffer, uint64_t number, unsigned decimals);

/* The screen's `now` in RFC 3339, with milliseconds. */
void cli_add_timestamp(cli_screen *screen);

/* What the screen's wave is at, for people: "3 shoots, 4m10s of soak left". */
const char *cli_wave_detail(flow_arena *arena, const cli_screen *screen);

/* The detail of a failure is shown with it, unless it will close the output anyway. */
static inline bool cli_shows_detail(const cli_screen *screen, const cli_tally *run, const flow_event *event)
{
    return event->kind != FLOW_EVENT_TASK ||
           (event->state == FLOW_STATE_FAILED && (!screen->single || run->ends[FLOW_STATE_FAILED] > 1));
}

#endif
