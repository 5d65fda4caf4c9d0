/* Before compression, the content is each file's name and then its text, each followed by a NUL. */
#include "tasks/components/addons/content.h"

#include "tasks/base/text.h"
#include "tasks/input/addons.h"

#include <zstd.h>

#define CONTENT_KEY "files.zst"
enum { SECRET_LIMIT = 1 << 20, QUICK_LEVEL = 1, THOROUGH_LEVEL = 9 };

static const char *digest_of(flow_arena *arena, const char *bytes, size_t size)
{
    return flow_copy(arena, text_sha256(arena, bytes, size), ADDON_DIGEST_LENGTH);
}

/* NULL if it does not fit. Every run with settings packs the files, so only those that need it get the effort. */
static const char *compress(flow_arena *arena, const flow_buffer *plain, size_t *size)
{
    size_t room = ZSTD_compressBound(plain->size) < SECRET_LIMIT ? ZSTD_compressBound(plain->size) : SECRET_LIMIT;
    char *packed = flow_alloc(arena, room);
    *size = ZSTD_compress(packed, room, plain->text, plain->size, QUICK_LEVEL);
    if (ZSTD_isError(*size))
        *size = ZSTD_compress(packed, room, plain->text, plain->size, THOROUGH_LEVEL);
    return ZSTD_isError(*size) ? NULL : packed;
}

cJSON *addon_content_pack(flow_arena *arena, const flow_source *const *files, flow_error *err)
{
    size_t total = 0;
    for (const flow_source *const *file = files; *file; file++)
        total += strlen((*file)->name) + 1 + (*file)->size + 1;
    flow_buffer plain = {.arena = arena};
    flow_reserve(&plain, total); /* a buffer that grows leaves each smaller one in the arena */
    for (; *files; files++) {
        flow_append(&plain, (*files)->name, strlen((*files)->name) + 1);
        flow_append(&plain, (*files)->text, (*files)->size + 1);
    }
    size_t size = 0;
    const char *packed = plain.size <= YAML_SIZE_LIMIT ? compress(arena, &plain, &size) : NULL;
    if (!packed) {
        flow_fail(err, FLOW_INVALID, "its files are past the limit of %d MiB, or of %d MiB when compressed; split it",
            YAML_SIZE_LIMIT >> 20, SECRET_LIMIT >> 20);
        return NULL;
    }
    const char *digest = digest_of(arena, plain.text, plain.size);
    return KUBE_OBJECT(arena, KUBE_REF(KUBE_SECRET, SHOOT_STATE_NAMESPACE, addon_content_secret(arena, digest)),
        LABELS(STR(ADDON_CONTENT_LABEL, digest)), BOOL("immutable", true),
        OBJ("data", STR(CONTENT_KEY, text_base64(arena, packed, size))));
}

/* NULL unless it decompresses to what its name promises. */
static const char *decompress(flow_arena *arena, const cJSON *secret, size_t *size)
{
    size_t packed_size = 0;
    const char *packed = text_unbase64(arena, text_or(JSON_TEXT(secret, "data", CONTENT_KEY), ""), &packed_size);
    unsigned long long promised = packed ? ZSTD_getFrameContentSize(packed, packed_size) : ZSTD_CONTENTSIZE_ERROR;
    if (promised > YAML_SIZE_LIMIT)
        return NULL;
    char *plain = flow_alloc(arena, promised + 2); /* the last name and text end within it, whatever it holds */
    *size = ZSTD_decompress(plain, promised, packed, packed_size);
    bool intact = !ZSTD_isError(*size) &&
                  text_equal(addon_content_secret(arena, digest_of(arena, plain, *size)), kube_name(secret));
    return intact ? plain : NULL;
}

const flow_source *const *addon_content_unpack(flow_arena *arena, const cJSON *secret, flow_error *err)
{
    size_t size = 0;
    const char *plain = decompress(arena, secret, &size);
    if (!plain) {
        flow_fail(err, FLOW_PERMANENT, "%s is damaged; delete it, then reconcile with --config",
            kube_describe(arena, kube_ref_of(secret)));
        return NULL;
    }
    flow_buffer files = {.arena = arena};
    for (const char *name = plain; name < plain + size;) {
        const char *text = name + strlen(name) + 1;
        flow_source *file = FLOW_NEW(arena, flow_source, 1);
        *file = (flow_source){name, text, strlen(text)};
        flow_append(&files, &file, sizeof(flow_source *));
        name = text + file->size + 1;
    }
    flow_append(&files, &(flow_source *){NULL}, sizeof(flow_source *));
    return (const flow_source *const *)(void *)files.text;
}

placeholders addon_placeholders(const cJSON *entry)
{
    return (placeholders){JSON_AT(entry, "values"), .typed = JSON_AT(entry, "typed")};
}
