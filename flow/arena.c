#include "flow/arena.h"

#include "flow/memory.h"

#include <pthread.h>
#include <sodium.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* AddressSanitizer sees an overrun only if each allocation is a block of its own. */
#ifdef __SANITIZE_ADDRESS__
enum { BLOCK_SIZE = 0 };
#else
enum { BLOCK_SIZE = 16 * 1024 };
#endif
enum { MANY_PAGES = 256 * 1024, MOST_SPARES = 128 };

typedef struct block {
    struct block *next;
    size_t used, capacity;
    alignas(max_align_t) char bytes[];
} block;

typedef struct deferred {
    struct deferred *next;
    void (*release)(void *);
    void *pointer;
} deferred;

struct flow_arena {
    block *blocks; /* the first is being filled */
    deferred *deferred;
};

/* Most arenas live for one task and use part of one block. A block that was wiped is as good as a new one, which would
 * have to be cleared whole. */
static struct {
    pthread_mutex_t lock;
    block *first;
    size_t count;
} spares = {.lock = PTHREAD_MUTEX_INITIALIZER};

static block *new_block(size_t capacity)
{
    pthread_mutex_lock(&spares.lock);
    block *spare = capacity == BLOCK_SIZE ? spares.first : NULL;
    if (spare) {
        spares.first = spare->next;
        spares.count--;
    }
    pthread_mutex_unlock(&spares.lock);
    return spare ? spare : flow_or_abort(capacity < SIZE_MAX / 2 ? calloc(1, sizeof(block) + capacity) : NULL);
}

static void free_block(block *used)
{
    sodium_memzero(used->bytes, used->used);
    pthread_mutex_lock(&spares.lock);
    bool kept = BLOCK_SIZE && used->capacity == BLOCK_SIZE && spares.count < MOST_SPARES;
    if (kept) {
        used->next = spares.first;
        spares.first = used;
        spares.count++;
    }
    pthread_mutex_unlock(&spares.lock);
    if (!kept)
        free(used);
}

flow_arena *flow_arena_new(void)
{
    return flow_or_abort(calloc(1, sizeof(flow_arena)));
}

void flow_arena_free(flow_arena *arena)
{
    if (!arena)
        return;
    while (arena->deferred) {
        deferred *call = arena->deferred;
        arena->deferred = call->next;
        call->release(call->pointer);
    }
    while (arena->blocks) {
        block *first = arena->blocks;
        arena->blocks = first->next;
        free_block(first);
    }
    free(arena);
}

void flow_defer(flow_arena *arena, void (*release)(void *), void *pointer)
{
    deferred *call = FLOW_NEW(arena, deferred, 1);
    *call = (deferred){arena->deferred, release, pointer};
    arena->deferred = call;
}

/* A large allocation gets a block of its own, behind the one that is being filled. */
static void *take_from_new_block(flow_arena *arena, size_t size)
{
    bool large = size > BLOCK_SIZE / 4;
    size_t capacity = large ? size : BLOCK_SIZE;
    block *fresh = new_block(capacity);
    block **place = large && arena->blocks ? &arena->blocks->next : &arena->blocks;
    fresh->next = *place;
    fresh->used = size;
    fresh->capacity = capacity;
    *place = fresh;
    return fresh->bytes;
}

static void *take(flow_arena *arena, size_t size, size_t alignment)
{
    block *current = arena->blocks;
    size_t start = current ? (current->used + alignment - 1) & ~(alignment - 1) : 0;
    if (!current || start > current->capacity || size > current->capacity - start)
        return take_from_new_block(arena, size);
    current->used = start + size;
    return current->bytes + start;
}

/* Maps all pages at once: the wipe will touch each of them anyway, and one request costs less than a fault for each. */
static void ask_for_pages(char *bytes, size_t size)
{
    size_t into_page = (uintptr_t)bytes % (size_t)getpagesize();
    madvise(bytes - into_page, size + into_page, MADV_POPULATE_WRITE);
}

void *flow_alloc(flow_arena *arena, size_t size)
{
    char *bytes = take(arena, size, alignof(max_align_t));
    if (size >= MANY_PAGES)
        ask_for_pages(bytes, size);
    return bytes;
}

char *flow_copy(flow_arena *arena, const void *bytes, size_t size)
{
    char *copy = take(arena, size + 1, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

void flow_reserve(flow_buffer *buffer, size_t more)
{
    size_t needed = buffer->size + more + 1;
    if (needed <= buffer->capacity)
        return;
    buffer->capacity = needed > 2 * buffer->capacity ? needed : 2 * buffer->capacity;
    char *text = take(buffer->arena, buffer->capacity, alignof(max_align_t));
    if (buffer->size)
        memcpy(text, buffer->text, buffer->size);
    buffer->text = text;
}

FLOW_PRINTF(2, 0) static void append_formatted(flow_buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char brief[256]; /* most texts fit, and are then formatted only once */
    int measured = vsnprintf(brief, sizeof brief, format, arguments);
    size_t size = measured > 0 ? (size_t)measured : 0;
    flow_reserve(buffer, size);
    if (size < sizeof brief)
        memcpy(buffer->text + buffer->size, brief, size);
    else
        vsnprintf(buffer->text + buffer->size, size + 1, format, again);
    sodium_memzero(brief, size < sizeof brief ? size : sizeof brief);
    buffer->text[buffer->size + size] = '\0';
    buffer->size += size;
    va_end(again);
}

void flow_appendf(flow_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append_formatted(buffer, format, arguments);
    va_end(arguments);
}

char *flow_vformat(flow_arena *arena, const char *format, va_list arguments)
{
    flow_buffer buffer = {.arena = arena};
    append_formatted(&buffer, format, arguments);
    return buffer.text;
}

char *flow_format(flow_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = flow_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

/* Other threads are still at work, so no exit handler may run. A core file would hold keys. */
void flow_out_of_memory(void)
{
    static const char message[] = "error: out of memory; allow the process more, and run the command again\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_FAILURE);
}

void *flow_or_abort(void *allocated)
{
    if (!allocated)
        flow_out_of_memory();
    return allocated;
}

void *flow_grow(void *array, size_t count, size_t element_size)
{
    bool full = (count & (count - 1)) == 0; /* the capacity is the next power of two */
    return full ? flow_or_abort(reallocarray(array, count ? 2 * count : 1, element_size)) : array;
}
