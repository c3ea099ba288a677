#include "value.h"

#include <string.h>

static const wm_type *type_at(const wm_type *type, size_t index) {
    if (type->tag == WM_STRUCT) return &type->fields[index];
    return type->tag == WM_MAP && index % 2 == 0 ? type->key : type->of;
}

static const wm_value *stored_or_zero(const wm_value *value, size_t index) {
    return index < value->count ? &value->as.items[index] : type_at(value->type, index)->zero;
}

void wmi_clear(wmi_memory *memory, wm_value *value) {
    if (value->capacity > 0 && wmi_has_bytes(value->type)) {
        wmi_free(memory, value->as.bytes, value->capacity);
    } else if (value->capacity > 0) {
        for (size_t i = 0; i < value->count; i++) wmi_clear(memory, &value->as.items[i]);
        wmi_free(memory, value->as.items, value->capacity * sizeof(wm_value));
    }
    *value = wmi_zero(value->type);
}

wm_value wmi_copy(wmi_memory *memory, const wm_value *value) {
    if (value->capacity == 0) return *value;
    wm_value copy = wmi_zero(value->type);
    if (wmi_has_bytes(value->type)) {
        wmi_splice(memory, &copy, 0, 0, value->as.bytes, value->count);
    } else if (value->count > 0 && wmi_edit(memory, &copy, value->count - 1)) {
        for (size_t i = 0; i < value->count; i++) copy.as.items[i] = wmi_copy(memory, &value->as.items[i]);
    }
    return copy;
}

wm_value *wmi_edit(wmi_memory *memory, wm_value *value, size_t index) {
    if (index < value->count) return &value->as.items[index];
    /* The fields of a struct never move. */
    size_t count = value->type->tag == WM_STRUCT ? value->type->field_count : index + 1;
    wm_value *items = wmi_grow(memory, value->as.items, &value->capacity, count, sizeof *items);
    if (!items) return NULL;
    value->as.items = items;
    for (; value->count < count; value->count++) items[value->count] = wmi_zero(type_at(value->type, value->count));
    return &items[index];
}

bool wmi_splice(wmi_memory *memory, wm_value *value, size_t start, size_t removed, const uint8_t *added, size_t size) {
    if (removed == 0 && size == 0) return true;
    size_t count = value->count - removed + size;
    uint8_t *bytes = wmi_grow(memory, value->as.bytes, &value->capacity, count + 1, 1);
    if (!bytes) return false;
    memmove(bytes + start + size, bytes + start + removed, value->count - start - removed);
    if (size > 0) memcpy(bytes + start, added, size);
    bytes[count] = 0;
    value->as.bytes = bytes;
    value->count = (uint32_t)count;
    return true;
}

int wmi_compare_keys(const wm_value *a, const wm_value *b) {
    if (a->type->tag == WM_INT) return (wm_int(a) > wm_int(b)) - (wm_int(a) < wm_int(b));
    if (!wmi_has_bytes(a->type)) return (a->as.integer > b->as.integer) - (a->as.integer < b->as.integer);
    int order = memcmp(wm_text(a), wm_text(b), a->count < b->count ? a->count : b->count);
    return order != 0 ? order : (a->count > b->count) - (a->count < b->count);
}

bool wmi_integer_fits(const wm_type *type, uint64_t bits) {
    if (type->size >= 8 || type->tag == WM_ID || type->tag == WM_DUE_TICK) return true;
    uint64_t range = (uint64_t)1 << (8 * type->size);
    return (type->tag == WM_INT ? bits + range / 2 : bits) < range;
}

bool wmi_bytes_fit(const wm_type *type, const uint8_t *data, size_t size) {
    if (size == 0) return true;
    if (type->tag == WM_TEXT ? size > type->size || memchr(data, 0, size) : size > type->max) return false;
    return type->tag == WM_BYTES || wmi_is_utf8(data, size);
}

const wm_type *wm_type_of(const wm_value *value) { return value ? value->type : NULL; }

bool wm_bool(const wm_value *value) { return value && value->type->tag == WM_BOOL && value->as.integer != 0; }

uint64_t wm_uint(const wm_value *value) { return value && wmi_is_integer(value->type) ? value->as.integer : 0; }

int64_t wm_int(const wm_value *value) {
    uint64_t bits = wm_uint(value);
    return bits <= INT64_MAX ? (int64_t)bits : -(int64_t)~bits - 1;
}

double wm_float(const wm_value *value) {
    if (!value) return 0;
    if (value->type->tag == WM_FLOAT) return value->as.real;
    return value->type->tag == WM_INT ? (double)wm_int(value) : (double)wm_uint(value);
}

const char *wm_text(const wm_value *value) {
    return value && wmi_has_bytes(value->type) && value->count > 0 ? (const char *)value->as.bytes : "";
}

size_t wm_count(const wm_value *value) {
    if (!value) return 0;
    switch (value->type->tag) {
    case WM_STRUCT: return value->type->field_count;
    case WM_ARRAY: return value->type->max;
    case WM_MAP: return value->count / 2;
    default: return value->count;
    }
}

const wm_value *wm_field(const wm_value *value, const char *name) {
    const wm_type *field = wm_type_field(wm_type_of(value), name);
    return field ? stored_or_zero(value, (size_t)(field - value->type->fields)) : NULL;
}

const wm_value *wm_item(const wm_value *value, size_t index) {
    if (index >= wm_count(value) || !wmi_has_items(value->type)) return NULL;
    return stored_or_zero(value, value->type->tag == WM_MAP ? 2 * index + 1 : index);
}

const wm_value *wm_key(const wm_value *map, size_t index) {
    return index < wm_count(map) && map->type->tag == WM_MAP ? &map->as.items[2 * index] : NULL;
}

bool wm_equal(const wm_value *a, const wm_value *b) {
    if (!a || !b) return a == b;
    if (a->type->tag != b->type->tag || wm_count(a) != wm_count(b)) return false;
    /* Floats too are compared by their bits, since -0 is not a zero item. */
    if (!wmi_has_items(a->type)) return wmi_compare_keys(a, b) == 0;
    for (size_t i = 0; i < a->count || i < b->count; i++) {
        if (!wm_equal(stored_or_zero(a, i), stored_or_zero(b, i))) return false;
    }
    return true;
}
