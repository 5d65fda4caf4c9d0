/* Turns bytes, as editors and shells write them, into clean UTF-8. */
#include "flow/source.h"

#include "flow/internal/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Bytes on the heap, with room for a NUL. */
typedef struct {
    unsigned char *bytes;
    size_t size;
} content;

static void release_content(void *pointer)
{
    content *text = pointer;
    sodium_memzero(text->bytes, text->size);
    free(text->bytes);
}

static content *content_new(flow_arena *arena, size_t capacity)
{
    content *text = FLOW_NEW(arena, content, 1);
    text->bytes = flow_must(malloc(capacity + 1));
    flow_defer(arena, release_content, text);
    return text;
}

static size_t put_utf8(unsigned char *out, uint32_t code)
{
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        out[i] = (unsigned char)(0x80 | (code & 0x3F));
    out[0] = (unsigned char)(size == 1 ? code : (0xFF00U >> size) | code);
    return size;
}

/* Which byte of each pair is the high one, or -1 if this is not UTF-16. Without a mark, the text starts in ASCII. */
static int utf16_high_byte(const content *text)
{
    const unsigned char *b = text->bytes;
    if (text->size >= 2 && ((b[0] == 0xFF && b[1] == 0xFE) || (b[0] == 0xFE && b[1] == 0xFF)))
        return b[0] == 0xFF;
    if (text->size >= 4 && !b[0] != !b[1] && !b[0] == !b[2] && !b[1] == !b[3])
        return b[0] != 0;
    return -1;
}

static uint32_t utf16_unit(const content *text, size_t at, int high)
{
    return at + 1 < text->size ? (uint32_t)text->bytes[at + !!high] << 8 | text->bytes[at + !high] : 0xDC00;
}

/* Half a pair, or half a unit, comes out as a surrogate, which the check of the UTF-8 then refuses in its place. */
static void convert_utf16(content *text, int high)
{
    content utf8 = {flow_must(malloc(text->size / 2 * 3 + 4)), 0};
    for (size_t at = 0; at < text->size; at += 2) {
        uint32_t code = utf16_unit(text, at, high);
        if (code >> 10 == 0x36 && at + 3 < text->size && utf16_unit(text, at + 2, high) >> 10 == 0x37) {
            at += 2;
            code = 0x10000 + ((code & 0x3FF) << 10 | (utf16_unit(text, at, high) & 0x3FF));
        }
        utf8.size += put_utf8(utf8.bytes + utf8.size, code);
    }
    release_content(text);
    *text = utf8;
}

static size_t unify_line_ends(char *text, size_t size)
{
    char *out = memchr(text, '\r', size);
    if (!out)
        return size;
    for (const char *in = out; in < text + size; in++) {
        if (*in != '\r')
            *out++ = *in;
        else if (in[1] != '\n')
            *out++ = '\n';
    }
    *out = '\0';
    return (size_t)(out - text);
}

size_t flow_utf8_decode(const char *text, uint32_t *code)
{
    const unsigned char *c = (const unsigned char *)text;
    *code = c[0];
    if (c[0] < 0xC2 || c[0] > 0xF4)
        return c[0] && c[0] < 0x80;
    size_t size = 2U + (c[0] >= 0xE0) + (c[0] >= 0xF0);
    *code &= 0x7FU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((c[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (c[i] & 0x3FU);
    }
    size_t shortest = 2U + (*code >= 0x800) + (*code >= 0x10000);
    bool surrogate = *code >= 0xD800 && *code <= 0xDFFF;
    return size == shortest && *code <= 0x10FFFF && !surrogate ? size : 0;
}

/* Eight bytes at a time: subtracting 1 from each sets the high bit of a NUL. */
static const unsigned char *skip_ascii(const unsigned char *c, const unsigned char *end)
{
    for (uint64_t word; end - c >= 8; c += 8) {
        memcpy(&word, c, sizeof word);
        if ((word | (word - UINT64_C(0x0101010101010101))) & UINT64_C(0x8080808080808080))
            break;
    }
    while (*c && *c < 0x80)
        c++;
    return c;
}

static bool check_text(const flow_source *source, flow_error *err)
{
    const unsigned char *c = (const unsigned char *)source->text, *end = c + source->size;
    for (size_t size = 1; size; c += size) {
        c = skip_ascii(c, end);
        size = flow_utf8_decode((const char *)c, &(uint32_t){0});
    }
    if (c == end)
        return true;

    flow_position position = flow_position_of(source, (const char *)c);
    position.source = &(flow_source){.name = source->name}; /* no excerpt: it is unprintable, and may be a key */
    return flow_fail_at(
        err, position, *c ? "not valid UTF-8 or UTF-16; save the file as UTF-8" : "a NUL byte: not text");
}

static const flow_source *decode(flow_arena *arena, const char *name, content *raw, flow_error *err)
{
    int high = utf16_high_byte(raw);
    if (high >= 0)
        convert_utf16(raw, high);
    raw->bytes[raw->size] = '\0';
    size_t mark = strncmp((char *)raw->bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    char *text = (char *)raw->bytes + mark;

    flow_source *source = FLOW_NEW(arena, flow_source, 1);
    *source = (flow_source){flow_copy(arena, name, strlen(name)), text, unify_line_ends(text, raw->size - mark)};
    return check_text(source, err) ? source : NULL;
}

const flow_source *flow_source_new(flow_arena *arena, const char *name, const void *bytes, size_t size, flow_error *err)
{
    content *raw = content_new(arena, size);
    if (size)
        memcpy(raw->bytes, bytes, size);
    raw->size = size;
    return decode(arena, name, raw, err);
}

/* NULL and errno on failure, which is EFBIG past the limit. */
static content *read_all(flow_arena *arena, int fd, size_t limit)
{
    struct stat status;
    size_t expected = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
    size_t capacity = expected && expected <= limit ? expected + 1 : 65536;
    content *raw = content_new(arena, capacity);
    while (expected <= limit && raw->size <= limit) {
        if (raw->size == capacity) {
            capacity = capacity > limit / 2 ? limit + 1 : 2 * capacity;
            raw->bytes = flow_must(realloc(raw->bytes, capacity + 1));
        }
        ssize_t got = read(fd, raw->bytes + raw->size, capacity - raw->size);
        if (got == 0)
            return raw;
        if (got < 0 && errno != EINTR)
            return NULL;
        raw->size += got > 0 ? (size_t)got : 0;
    }
    errno = EFBIG;
    return NULL;
}

const flow_source *flow_source_read(flow_arena *arena, const char *path, size_t limit, flow_error *err)
{
    bool standard_input = strcmp(path, "-") == 0;
    const char *name = standard_input ? "<stdin>" : path;
    int fd = standard_input ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    content *raw = fd < 0 ? NULL : read_all(arena, fd, limit);
    int cause = errno;
    if (fd >= 0 && !standard_input)
        close(fd);
    if (raw)
        return decode(arena, name, raw, err);

    if (cause != EFBIG)
        flow_fail(err, FLOW_INVALID, "%s: %s", name, strerror(cause));
    else if (limit >> 20)
        flow_fail(err, FLOW_INVALID, "%s: larger than the limit of %zu MiB", name, limit >> 20);
    else
        flow_fail(err, FLOW_INVALID, "%s: larger than the limit of %zu bytes", name, limit);
    return NULL;
}
