/* All of the core's memory comes through here, from the caller's allocator. */
#ifndef WORLDMESH_MEMORY_H
#define WORLDMESH_MEMORY_H

#include "worldmesh.h"

/* failed stays set once an allocation has failed. The client then closes, so code that meets a failure only has to
 * leave things fit to be freed. */
typedef struct wmi_memory {
    wm_allocator allocator;
    bool failed;
} wmi_memory;

wmi_memory wmi_memory_of(wm_allocator allocator);
/* The block is zeroed. */
void *wmi_alloc(wmi_memory *memory, size_t size);
void wmi_free(wmi_memory *memory, void *block, size_t size);
/* Returns an array with room for at least count items, or NULL with the old one left as it was. count is above 0. */
void *wmi_grow(wmi_memory *memory, void *items, uint32_t *capacity, size_t count, size_t item_size);

/* Replaces an owned string with a copy of text. NULL and "" both leave NULL. */
void wmi_set_string(wmi_memory *memory, char **string, const char *text);

typedef struct wmi_buffer {
    wmi_memory *memory;
    uint8_t *data;
    size_t size;
    uint32_t capacity;
} wmi_buffer;

void wmi_append(wmi_buffer *buffer, const void *data, size_t size);
/* Leaves the buffer empty, and ready for more. */
void wmi_buffer_free(wmi_buffer *buffer);

/* Holds many small blocks that are freed together. */
typedef struct wmi_arena {
    wmi_memory *memory;
    struct wmi_chunk *chunks;
} wmi_arena;

/* The block is zeroed. */
void *wmi_arena_alloc(wmi_arena *arena, size_t count, size_t item_size);
/* Returns "" for lack of memory. */
const char *wmi_arena_string(wmi_arena *arena, const char *text);
void wmi_arena_free(wmi_arena *arena);

#endif
