#include "memory.h"

#include <stdlib.h>
#include <string.h>

/* No block is larger, so that sizes cannot overflow on 32 bits. */
#define MAX_BLOCK ((size_t)1 << 30)
#define CHUNK_SIZE 4096

struct wmi_chunk {
    struct wmi_chunk *next;
    size_t size, used; /* In words. */
    uint64_t words[];
};

static void *system_resize(void *user, void *block, size_t old_size, size_t new_size) {
    (void)user, (void)old_size;
    if (new_size > 0) return realloc(block, new_size);
    free(block);
    return NULL;
}

wmi_memory wmi_memory_of(wm_allocator allocator) {
    static const wm_allocator standard = {system_resize, NULL};
    return (wmi_memory){allocator.resize ? allocator : standard, false};
}

static void *refuse(wmi_memory *memory) {
    memory->failed = true;
    return NULL;
}

static void *resize(wmi_memory *memory, void *block, size_t old_size, size_t new_size) {
    void *resized = memory->allocator.resize(memory->allocator.user, block, old_size, new_size);
    return resized ? resized : refuse(memory);
}

void *wmi_alloc(wmi_memory *memory, size_t size) {
    void *block = resize(memory, NULL, 0, size);
    return block ? memset(block, 0, size) : NULL;
}

void wmi_free(wmi_memory *memory, void *block, size_t size) {
    if (block) memory->allocator.resize(memory->allocator.user, block, size, 0);
}

void *wmi_grow(wmi_memory *memory, void *items, uint32_t *capacity, size_t count, size_t item_size) {
    if (count <= *capacity) return items;
    if (count > MAX_BLOCK / item_size) return refuse(memory);
    size_t doubled = 2 * (size_t)*capacity;
    if (count < doubled) count = doubled;
    items = resize(memory, items, *capacity * item_size, count * item_size);
    if (items) *capacity = (uint32_t)count;
    return items;
}

void wmi_set_string(wmi_memory *memory, char **string, const char *text) {
    size_t size = text && *text ? strlen(text) + 1 : 0;
    char *copy = size > 0 ? wmi_alloc(memory, size) : NULL;
    if (copy) memcpy(copy, text, size);
    if (*string) wmi_free(memory, *string, strlen(*string) + 1);
    *string = copy;
}

void wmi_append(wmi_buffer *buffer, const void *data, size_t size) {
    if (size == 0) return;
    uint8_t *grown = wmi_grow(buffer->memory, buffer->data, &buffer->capacity, buffer->size + size, 1);
    if (!grown) return;
    memcpy(grown + buffer->size, data, size);
    buffer->data = grown;
    buffer->size += size;
}

void wmi_buffer_free(wmi_buffer *buffer) {
    wmi_free(buffer->memory, buffer->data, buffer->capacity);
    *buffer = (wmi_buffer){.memory = buffer->memory};
}

static size_t chunk_bytes(size_t words) { return sizeof(struct wmi_chunk) + words * sizeof(uint64_t); }

void *wmi_arena_alloc(wmi_arena *arena, size_t count, size_t item_size) {
    if (count > MAX_BLOCK / item_size) return refuse(arena->memory);
    size_t words = (count * item_size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    struct wmi_chunk *chunk = arena->chunks;
    if (!chunk || chunk->size - chunk->used < words) {
        size_t size = words > CHUNK_SIZE / sizeof(uint64_t) ? words : CHUNK_SIZE / sizeof(uint64_t);
        chunk = wmi_alloc(arena->memory, chunk_bytes(size));
        if (!chunk) return NULL;
        chunk->next = arena->chunks;
        chunk->size = size;
        arena->chunks = chunk;
    }
    chunk->used += words;
    return chunk->words + chunk->used - words;
}

const char *wmi_arena_string(wmi_arena *arena, const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = wmi_arena_alloc(arena, size, 1);
    return copy ? memcpy(copy, text, size) : "";
}

void wmi_arena_free(wmi_arena *arena) {
    while (arena->chunks) {
        struct wmi_chunk *chunk = arena->chunks;
        arena->chunks = chunk->next;
        wmi_free(arena->memory, chunk, chunk_bytes(chunk->size));
    }
}
