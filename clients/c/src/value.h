/* Values as trees, and their encodings. */
#ifndef WORLDMESH_VALUE_H
#define WORLDMESH_VALUE_H

#include "wire.h"

#define WMI_MAX_FLOAT 1e12

/* A zero value of any type owns no memory: a struct or an array stores its items only up to count, and the rest are
 * zero. A map stores each key before its item, so its count is twice its length. Bytes end with an extra zero. */
struct wm_value {
    const wm_type *type;
    union {
        uint64_t integer;
        double real;
        uint8_t *bytes;
        wm_value *items;
    } as;
    uint32_t count, capacity;
};

static inline wm_value wmi_zero(const wm_type *type) { return (wm_value){.type = type}; }

static inline bool wmi_has_bytes(const wm_type *type) { return type->tag >= WM_TEXT && type->tag <= WM_BYTES; }
static inline bool wmi_has_items(const wm_type *type) { return type->tag >= WM_STRUCT; }
static inline bool wmi_is_integer(const wm_type *type) {
    return type->tag == WM_INT || type->tag == WM_UINT || type->tag == WM_ID || type->tag == WM_DUE_TICK;
}

/* Frees what a value owns, and leaves it zero. */
void wmi_clear(wmi_memory *memory, wm_value *value);
wm_value wmi_copy(wmi_memory *memory, const wm_value *value);
/* Returns a stored item to write to, after storing zeros up to it. It is NULL for lack of memory. */
wm_value *wmi_edit(wmi_memory *memory, wm_value *value, size_t index);
/* Replaces removed bytes from start on. Returns false for lack of memory. */
bool wmi_splice(wmi_memory *memory, wm_value *value, size_t start, size_t removed, const uint8_t *added, size_t size);
int wmi_compare_keys(const wm_value *a, const wm_value *b);

/* Whether the bits of an integer, signed for an int, are in the range of its type. */
bool wmi_integer_fits(const wm_type *type, uint64_t bits);
bool wmi_bytes_fit(const wm_type *type, const uint8_t *data, size_t size);

/* If the reader fails, these two leave some value that can be cleared. */
void wmi_read_value(wmi_memory *memory, wmi_reader *from, wm_value *value);
void wmi_read_difference(wmi_memory *memory, wmi_reader *from, wm_value *value);

/* It puts the keys of maps in order first. Whether the result is valid shows when it is read back. */
void wmi_write_value(wmi_buffer *to, wm_value *value);
/* The bytes that a value takes as the server holds it. It is a double since arrays of arrays can overflow. */
double wmi_packed_size(const wm_value *value);

#endif
