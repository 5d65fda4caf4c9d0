#include "tasks/fleet/waves/waves.h"

#include "tasks/base/index.h"
#include "tasks/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum { MOST_WAVES = 100, MOST_DIGITS = 6 };

const char *const wave_state_names[] = {"running", "soaking", "checking", "passed", "failed", "cancelled"};

static bool parse_size(const char *text, size_t length, wave_size *size, flow_error *err)
{
    size_t digits = strspn(text, "0123456789");
    *size = (wave_size){strtoul(text, NULL, 10), .percent = text[digits] == '%'};
    bool valid = digits > 0 && digits <= MOST_DIGITS && digits + size->percent == length && size->number > 0;
    return (valid && (!size->percent || size->number <= 100)) ||
           flow_fail(err, FLOW_INVALID, "\"%.*s\" is not a number of shoots, or a share from 1%% to 100%%",
               (int)MIN(length, 40), text);
}

const wave_size *wave_sizes_parse(flow_arena *arena, const char *text, flow_error *err)
{
    wave_size *sizes = FLOW_NEW(arena, wave_size, MOST_WAVES + 1);
    size_t largest[2] = {0}; /* number, and share */
    for (wave_size *size = sizes; size < sizes + MOST_WAVES; size++) {
        text += strspn(text, " ");
        size_t length = strcspn(text, ",");
        if (!parse_size(text, length, size, err))
            return NULL;
        if (size->number <= largest[size->percent] || largest[true] == 100) {
            flow_fail(
                err, FLOW_INVALID, "each size includes the waves before it, so %.*s adds nothing", (int)length, text);
            return NULL;
        }
        largest[size->percent] = size->number;
        if (!text[length])
            return sizes;
        text += length + 1;
    }
    flow_fail(err, FLOW_INVALID, "past the limit of %d waves", MOST_WAVES);
    return NULL;
}

/* How much a shoot proves by passing with a change. A canary must show at least as much as those that follow it. */
typedef enum {
    PROOF_NONE,
    PROOF_RUN,     /* its run has ended, but it was unhealthy before, or the change does not reach it */
    PROOF_OBJECTS, /* the seed takes its objects, but it sleeps */
    PROOF_NO_PODS, /* it takes an add-on's objects too, but has no Node to run them */
    PROOF_FULL,
} wave_proof;

typedef struct {
    const wave_place *first; /* in line, of those that have or await it */
    bool shared;             /* other shoots have or await it too */
    const wave_place *first_due;
    wave_proof tried; /* by the waves so far */
    size_t takers;    /* its canaries in the wave that is being filled */
    const wave_place *last_taker;
    bool proven;
} change_kind;

struct wave_place {
    wave_shoot *shoot;
    size_t index; /* among the given shoots */
    wave_reach reach;
    wave_proof proof;
    bool reached; /* by the change, as far as anybody can tell */
    bool counts;  /* for the sizes */
    change_kind **kinds;
    size_t kind_count;
};

#define EACH_KIND(kind, place) \
    for (change_kind * *(kind) = (place)->kinds; (kind) < (place)->kinds + (place)->kind_count; (kind)++)

static bool is_apart(const wave_shoot *shoot)
{
    return shoot->refused || (shoot->paused && !shoot->holds);
}

static int rank_of(const wave_place *place)
{
    const wave_shoot *shoot = place->shoot;
    const bool delays[] = {!shoot->failing, !place->counts, shoot->production, shoot->unhealthy, shoot->asleep,
        shoot->lacks_nodes, place->reach < REACH_OBJECTS};
    int rank = 0;
    for (size_t i = 0; i < sizeof delays; i++)
        rank = 2 * rank + delays[i];
    return rank;
}

static int by_rank(const void *left, const void *right)
{
    const wave_place *a = left, *b = right;
    return rank_of(a) != rank_of(b) ? rank_of(a) - rank_of(b) : (a->index > b->index) - (a->index < b->index);
}

/* The sizes count the shoots that the change reaches. If it reaches none, they count those that it comes closest to. */
static wave_place *line_up(flow_arena *arena, wave_shoot *shoots, size_t count)
{
    wave_place *places = FLOW_NEW(arena, wave_place, count + 1);
    wave_reach furthest = REACH_NONE;
    for (size_t i = 0; i < count; i++) {
        places[i] = (wave_place){&shoots[i], i, .reach = MAX(shoots[i].planned_reach, shoots[i].received_reach)};
        furthest = MAX(furthest, is_apart(&shoots[i]) ? REACH_NONE : places[i].reach);
    }
    for (wave_place *place = places; place < places + count; place++) {
        const wave_shoot *shoot = place->shoot;
        place->reached = place->reach >= REACH_TASKS || furthest == REACH_NONE;
        place->counts = !is_apart(shoot) && (place->reached || place->reach == furthest);
        place->proof = !place->reached || shoot->unhealthy ? PROOF_RUN
                       : shoot->asleep                     ? PROOF_OBJECTS
                       : shoot->lacks_nodes                ? PROOF_NO_PODS
                                                           : PROOF_FULL;
    }
    qsort(places, count, sizeof *places, by_rank);
    return places;
}

/* Notes that the shoot has the change, and so each beginning of it: "a", "a/b" and "a/b/c". Returns the longest that
 * another shoot has too, or else the shortest. */
static change_kind *note_change(flow_arena *arena, text_index *kinds, const wave_place *place, const char *change)
{
    change_kind *longest = NULL;
    for (size_t length = 0; !longest || change[length];) {
        length += change[length] == '/';
        length += strcspn(change + length, "/");
        char beginning[64];
        snprintf(beginning, sizeof beginning, "%.*s", (int)length, change);
        change_kind *kind = index_get(kinds, beginning);
        if (!kind) {
            kind = FLOW_NEW(arena, change_kind, 1);
            kind->first = place;
            index_set(kinds, flow_copy(arena, change, length), kind);
        }
        kind->shared |= kind->first != place;
        longest = !longest || kind->shared ? kind : longest;
    }
    return longest;
}

static void find_kinds_of(flow_arena *arena, text_index *kinds, wave_place *place)
{
    const cJSON *lists[] = {place->shoot->planned, place->shoot->received};
    if (!place->kinds)
        place->kinds = FLOW_NEW(arena, change_kind *, json_count(lists[0]) + json_count(lists[1]) + 1);
    place->kind_count = 0;
    for (size_t i = 0; i < 2 && !is_apart(place->shoot); i++)
        JSON_EACH (change, lists[i])
            place->kinds[place->kind_count++] = note_change(arena, kinds, place, text_or(json_text(change), ""));
}

static void find_kinds(flow_arena *arena, wave_place *places, size_t count)
{
    text_index *kinds = index_new(arena);
    for (size_t i = 0; i < count; i++) /* The first round learns what is shared. */
        find_kinds_of(arena, kinds, &places[i]);
    for (size_t i = 0; i < count; i++) {
        find_kinds_of(arena, kinds, &places[i]);
        EACH_KIND (kind, &places[i])
            if (!(*kind)->first_due && wave_is_due(places[i].shoot))
                (*kind)->first_due = &places[i];
    }
}

typedef struct {
    wave_place *places;
    size_t count;
    size_t canaries; /* the first size */
    size_t waves, counted;
} division_work;

static void join_next_wave(division_work *work, const wave_place *place)
{
    place->shoot->wave = work->waves + 1;
    work->counted += place->counts;
    EACH_KIND (kind, place) {
        (*kind)->takers += (*kind)->tried < place->proof && (*kind)->last_taker != place;
        (*kind)->last_taker = place;
    }
}

/* Returns false if the wave has stayed empty. */
static bool close_wave(division_work *work)
{
    bool filled = false;
    for (const wave_place *place = work->places; place < work->places + work->count; place++) {
        if (place->shoot->wave != work->waves + 1)
            continue;
        filled = true;
        EACH_KIND (kind, place) {
            (*kind)->tried = MAX((*kind)->tried, place->proof);
            (*kind)->takers = 0;
        }
    }
    work->waves += filled;
    return filled;
}

static bool is_waiting(const wave_place *place)
{
    return !place->shoot->wave && !is_apart(place->shoot);
}

static bool must_await_canary(const division_work *work, const wave_place *place)
{
    EACH_KIND (kind, place)
        if ((*kind)->tried < place->proof && (*kind)->takers >= work->canaries)
            return true;
    return false;
}

typedef enum { GROUP_FAILING, GROUP_COUNTED, GROUP_REST } wave_group;

static wave_group group_of(const wave_place *place)
{
    return place->shoot->failing ? GROUP_FAILING : place->counts ? GROUP_COUNTED : GROUP_REST;
}

/* Takes shoots of the group in their order, until `goal` are counted. Production overtakes no shoot that has to wait.
 */
static void fill_wave(division_work *work, wave_group group, size_t goal)
{
    bool other_waits = false;
    for (const wave_place *place = work->places; place < work->places + work->count && work->counted < goal; place++) {
        if (!is_waiting(place) || group_of(place) != group || (other_waits && place->shoot->production))
            continue;
        if (must_await_canary(work, place))
            other_waits |= !place->shoot->production;
        else
            join_next_wave(work, place);
    }
}

static void add_waves(division_work *work, wave_group group, size_t goal)
{
    do
        fill_wave(work, group, goal);
    while (close_wave(work));
}

/* Changes that have nothing in common cannot fail for one cause, so their canaries need not wait for each other. */
static void add_unrelated_canaries(division_work *work)
{
    for (const wave_place *place = work->places; place < work->places + work->count; place++) {
        bool unrelated = is_waiting(place) && place->counts && place->kind_count && !place->shoot->production;
        EACH_KIND (kind, place)
            unrelated &= (*kind)->first_due == place && (*kind)->tried < place->proof;
        if (unrelated)
            join_next_wave(work, place);
    }
}

static size_t goal_of(const wave_size *size, size_t total)
{
    return size->percent ? (total * size->number + 99) / 100 : MIN(size->number, total);
}

wave_division waves_divide(flow_arena *arena, const wave_size *sizes, wave_shoot *shoots, size_t count)
{
    wave_place *places = line_up(arena, shoots, count);
    find_kinds(arena, places, count);
    wave_shoot **line = FLOW_NEW(arena, wave_shoot *, count + 1);
    size_t counted = 0, present = 0;
    bool has_change = false;
    for (size_t i = 0; i < count; i++) {
        line[i] = places[i].shoot;
        counted += places[i].counts;
        present += !is_apart(line[i]);
        has_change |= wave_is_due(line[i]);
    }
    division_work work = {places, count, .canaries = MAX(goal_of(sizes, counted), 1)};

    /* Shoots that have the change must pass again before another gets it. If no plan shows a change, it can only be in
     * what a task does, and all stay in line. */
    for (size_t i = 0; i < count; i++)
        if (is_waiting(&places[i]) && line[i]->holds && !wave_is_due(line[i]) && has_change)
            join_next_wave(&work, &places[i]);
    close_wave(&work);
    add_waves(&work, GROUP_FAILING, SIZE_MAX);

    fill_wave(&work, GROUP_COUNTED, work.canaries);
    add_unrelated_canaries(&work);
    close_wave(&work);
    const wave_size *size = sizes;
    for (; size->number; size++)
        add_waves(&work, GROUP_COUNTED, goal_of(size, counted));

    const wave_size *last = size - 1;
    if (last->number >= (last->percent ? 100 : present))
        add_waves(&work, GROUP_REST, SIZE_MAX);
    return (wave_division){work.waves, has_change, line, places, count};
}

bool waves_prove(const wave_division *division, const bool *passed, bool *unproven)
{
    const wave_place *end = division->places + division->shoot_count;
    bool some = false, all = true;
    for (const wave_place *place = division->places; place < end; place++) {
        bool proves = passed[place->index] && place->reached;
        some |= proves;
        EACH_KIND (kind, place)
            (*kind)->proven |= proves;
    }
    for (const wave_place *place = division->places; place < end; place++) {
        /* A change that is only stored does nothing in an awake shoot, but may when a sleeping one wakes. */
        bool matters = place->reached || place->shoot->asleep;
        unproven[place->index] = false;
        EACH_KIND (kind, place)
            unproven[place->index] |= matters && !(*kind)->proven;
        all &= !unproven[place->index];
    }
    return some && all;
}
