/* Small things done to strings and bytes. Results belong to the arena; safe from any thread. */
#ifndef TASKS_BASE_TEXT_H
#define TASKS_BASE_TEXT_H

#include "flow/time.h"

#include <string.h>
#include <time.h>

/* False if either is NULL. */
static inline bool text_equal(const char *a, const char *b)
{
    return a && b && *a == *b && strcmp(a, b) == 0;
}

static inline bool text_starts(const char *text, const char *prefix)
{
    return text && prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix);

static inline const char *text_or(const char *text, const char *fallback)
{
    return text ? text : fallback;
}

/* NULL stays NULL. */
static inline char *text_copy(flow_arena *arena, const char *text)
{
    return text ? flow_copy(arena, text, strlen(text)) : NULL;
}

/* A copy with its ASCII letters in lower case. NULL stays NULL. */
char *text_lower(flow_arena *arena, const char *text);
/* Whether a NULL-ended list holds the text. */
bool text_among(const char *text, const char *const *list);
/* The text itself if it is valid UTF-8, else a copy with U+FFFD for each stray byte. */
const char *text_utf8(flow_arena *arena, const char *text);
/* The text as one word for a POSIX shell, in quotes only if it needs them. */
const char *text_shell_word(flow_arena *arena, const char *text);

char *text_base64(flow_arena *arena, const void *bytes, size_t size);
/* NULL unless it is base64. The result has a NUL after it; `size` may be NULL. */
char *text_unbase64(flow_arena *arena, const char *text, size_t *size);
/* In lower-case hex. */
char *text_sha256(flow_arena *arena, const void *bytes, size_t size);
/* Letters and digits from libsodium's random source. */
char *text_random(flow_arena *arena, size_t length);

/* For people: "512 B", "1.5 MiB". */
char *text_size(flow_arena *arena, int64_t bytes);

/* RFC 3339 in UTC, with 0 to 9 fractional digits, to and from flow_wall_clock's scale. */
char *text_timestamp(flow_arena *arena, flow_time time, int digits);
bool text_parse_timestamp(const char *text, flow_time *time);
/* The same, with 0 for a text that is NULL or no time. */
flow_time text_time(const char *text);

/* As Go's ParseBool reads it, and so as Gardener reads an annotation. NULL is false. */
bool text_is_true(const char *text);

#endif
