/* What the libFuzzer targets share. Each defines fuzz_one, and aborts if a property does not hold. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "flow/arena.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

/* `text` is a copy of the input with a NUL after it. */
static void fuzz_one(flow_arena *arena, char *text, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    flow_arena *arena = flow_arena_new();
    fuzz_one(arena, flow_copy(arena, data, size), size);
    flow_arena_free(arena);
    return 0;
}

#endif
