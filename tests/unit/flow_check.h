/* cmocka, with an arena and an error for each test. */
#ifndef TESTS_UNIT_FLOW_CHECK_H
#define TESTS_UNIT_FLOW_CHECK_H

#include "flow/arena.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static flow_arena *arena;
static flow_error error;

static inline int open_arena(void **state)
{
    (void)state;
    arena = flow_arena_new();
    return 0;
}

static inline int close_arena(void **state)
{
    (void)state;
    flow_arena_free(arena);
    return 0;
}

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define CASE(name) cmocka_unit_test_setup_teardown(name, open_arena, close_arena)

#define assert_contains(text, part) \
    do { \
        const char *haystack = (text), *needle = (part); \
        if (!haystack || !strstr(haystack, needle)) \
            fail_msg("\"%s\" is not in \"%s\"", needle, haystack ? haystack : "(NULL)"); \
    } while (0)

static inline int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static inline void leave_folder(void *path)
{
    assert_int_equal(chdir("/"), 0);
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* Moves into an empty folder, which goes with the test's arena. */
static inline void enter_new_folder(void)
{
    char *path = mkdtemp(flow_format(arena, "%s/flowrun-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp"));
    assert_int_equal(chdir(path ? path : ""), 0);
    flow_defer(arena, leave_folder, path);
}

static inline void write_bytes(const char *path, const void *bytes, size_t size)
{
    unlink(path);
    FILE *file = fopen(path, "w");
    assert_true(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static inline void write_text(const char *path, const char *text)
{
    write_bytes(path, text, strlen(text));
}

#endif
