#include "tasks/base/text.h"

#include "flow/source.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum { NANOSECONDS = 1000000000 };

bool text_ends(const char *text, const char *suffix)
{
    return text && suffix && strlen(text) >= strlen(suffix) && text_equal(text + strlen(text) - strlen(suffix), suffix);
}

char *text_lower(flow_arena *arena, const char *text)
{
    char *copy = text_copy(arena, text);
    for (char *c = copy; c && *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return copy;
}

bool text_among(const char *text, const char *const *list)
{
    for (; *list; list++)
        if (text_equal(text, *list))
            return true;
    return false;
}

const char *text_utf8(flow_arena *arena, const char *text)
{
    const char *end = text + strlen(text);
    const char *invalid = flow_utf8_end(text, end);
    if (invalid == end)
        return text;
    flow_buffer out = {.arena = arena};
    for (; invalid < end; text = invalid + 1, invalid = flow_utf8_end(text, end)) {
        flow_append(&out, text, (size_t)(invalid - text));
        flow_appendf(&out, "\uFFFD");
    }
    flow_append(&out, text, (size_t)(end - text));
    return out.text;
}

const char *text_shell_word(flow_arena *arena, const char *text)
{
    const char *safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
    if (*text && !text[strspn(text, safe)])
        return text;
    flow_buffer word = {.arena = arena};
    flow_append(&word, "'", 1);
    for (; *text; text++)
        flow_append(&word, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    flow_append(&word, "'", 1);
    return word.text;
}

char *text_base64(flow_arena *arena, const void *bytes, size_t size)
{
    size_t capacity = sodium_base64_encoded_len(size, sodium_base64_VARIANT_ORIGINAL);
    return sodium_bin2base64(flow_alloc(arena, capacity), capacity, bytes, size, sodium_base64_VARIANT_ORIGINAL);
}

char *text_unbase64(flow_arena *arena, const char *text, size_t *size)
{
    if (!text)
        return NULL;
    size_t length = strlen(text);
    size_t capacity = length / 4 * 3;
    unsigned char *bytes = flow_alloc(arena, capacity + 1);
    int failed = sodium_base642bin(bytes, capacity, text, length, "\r\n", size, NULL, sodium_base64_VARIANT_ORIGINAL);
    return failed ? NULL : (char *)bytes;
}

/* libcrypto's uses the processor's SHA instructions, and libsodium's does not. */
char *text_sha256(flow_arena *arena, const void *bytes, size_t size)
{
    unsigned char digest[crypto_hash_sha256_BYTES];
    if (!EVP_Digest(bytes, size, digest, NULL, EVP_sha256(), NULL))
        flow_out_of_memory();
    size_t capacity = 2 * sizeof digest + 1;
    return sodium_bin2hex(flow_alloc(arena, capacity), capacity, digest, sizeof digest);
}

char *text_random(flow_arena *arena, size_t length)
{
    static const char alphabet[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    if (sodium_init() < 0)
        abort(); /* no source of randomness */
    char *text = flow_alloc(arena, length + 1);
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[randombytes_uniform(sizeof alphabet - 1)];
    return text;
}

char *text_size(flow_arena *arena, int64_t bytes)
{
    if (bytes < 1024)
        return flow_format(arena, "%d B", (int)bytes);
    double amount = (double)bytes / 1024;
    const char *unit = "KMGTPE";
    for (; amount >= 1024; unit++)
        amount /= 1024;
    return flow_format(arena, "%.1f %ciB", amount, *unit);
}

char *text_timestamp(flow_arena *arena, flow_time time, int digits)
{
    flow_time fraction = (time % NANOSECONDS + NANOSECONDS) % NANOSECONDS;
    time_t seconds = time / NANOSECONDS - (time % NANOSECONDS < 0);
    struct tm parts;
    char whole[32];
    strftime(whole, sizeof whole, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    return flow_format(arena, "%s%.*sZ", whole, digits ? digits + 1 : 0, flow_format(arena, ".%09d", (int)fraction));
}

static const char *parse_fraction(const char *text, flow_time *fraction)
{
    if (text[0] != '.' || !isdigit((unsigned char)text[1]))
        return text;
    flow_time scale = NANOSECONDS;
    for (text++; isdigit((unsigned char)*text); text++) {
        scale /= 10;
        *fraction += (*text - '0') * scale;
    }
    return text;
}

bool text_parse_timestamp(const char *text, flow_time *time)
{
    struct tm parts = {0};
    struct tm zone = {0};
    flow_time fraction = 0;
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    rest = rest ? strptime(parse_fraction(rest, &fraction), "%z", &zone) : NULL;
    if (!rest || *rest)
        return false;
    flow_time whole = 0;
    return !__builtin_mul_overflow(timegm(&parts) - zone.tm_gmtoff, NANOSECONDS, &whole) &&
           !__builtin_add_overflow(whole, fraction, time);
}

flow_time text_time(const char *text)
{
    flow_time time = 0;
    return text_parse_timestamp(text, &time) ? time : 0;
}

bool text_is_true(const char *text)
{
    return text_among(text, (const char *const[]){"1", "t", "T", "true", "TRUE", "True", NULL});
}
