/* Reads values, and the differences that turn one into the next. */
#include "value.h"

#include <math.h>
#include <string.h>

enum { CHANGED = 1, INSERTED, REMOVED };

static const char invalid[] = "a value is not valid for its type";
static const char misfit[] = "a difference does not fit the value that it is for";
static const char no_memory[] = "there is no memory for a value";

static double read_float(wmi_reader *from, const wm_type *type) {
    double real;
    if (type->step > 0) {
        real = (double)wmi_read_varint(from) * type->step;
    } else if (type->size == 4) {
        uint32_t bits = (uint32_t)wmi_read_fixed(from, 4);
        float single;
        memcpy(&single, &bits, sizeof single);
        real = single;
    } else {
        uint64_t bits = wmi_read_fixed(from, 8);
        memcpy(&real, &bits, sizeof real);
    }
    if (type->size == 4 && fabs(real) <= 2 * WMI_MAX_FLOAT) real = (float)real;
    if (fabs(real) <= WMI_MAX_FLOAT) return real;
    wmi_fail(from, invalid);
    return 0;
}

static wm_value *edit(wmi_memory *memory, wmi_reader *from, wm_value *value, size_t index) {
    wm_value *item = from->error ? NULL : wmi_edit(memory, value, index);
    if (!item) wmi_fail(from, no_memory);
    return item;
}

static void read_item(wmi_memory *memory, wmi_reader *from, wm_value *value, size_t index) {
    wm_value *item = edit(memory, from, value, index);
    if (item) wmi_read_value(memory, from, item);
}

static void change_item(wmi_memory *memory, wmi_reader *from, wm_value *value, size_t index) {
    wm_value *item = edit(memory, from, value, index);
    if (item) wmi_read_difference(memory, from, item);
}

static void check_keys(wmi_reader *from, const wm_value *map) {
    for (size_t i = 1; i < wm_count(map); i++) {
        if (wmi_compare_keys(wm_key(map, i - 1), wm_key(map, i)) >= 0) wmi_fail(from, "a map's keys do not ascend");
    }
}

static void read_collection(wmi_memory *memory, wmi_reader *from, wm_value *value) {
    const wm_type *type = value->type;
    uint64_t count = type->tag == WM_OPTIONAL ? wmi_read_u8(from) : wmi_read_uvarint(from);
    /* Items take a byte or more, so a count cannot ask for much more memory than its message has bytes. */
    if (count > type->max || (count > from->left && type->tag != WM_OPTIONAL)) wmi_fail(from, invalid);
    if (type->tag == WM_MAP) count *= 2;
    wmi_clear(memory, value);
    for (size_t i = 0; i < count && !from->error; i++) read_item(memory, from, value, i);
    if (type->tag == WM_MAP) check_keys(from, value);
}

void wmi_read_value(wmi_memory *memory, wmi_reader *from, wm_value *value) {
    const wm_type *type = value->type;
    switch (type->tag) {
    case WM_BOOL:
        value->as.integer = wmi_read_u8(from);
        if (value->as.integer > 1) wmi_fail(from, invalid);
        break;
    case WM_INT:
    case WM_UINT:
    case WM_DUE_TICK:
        value->as.integer = type->tag == WM_INT ? (uint64_t)wmi_read_varint(from) : wmi_read_uvarint(from);
        if (!wmi_integer_fits(type, value->as.integer)) wmi_fail(from, invalid);
        break;
    case WM_ID: value->as.integer = wmi_read_fixed(from, 8); break;
    case WM_FLOAT: value->as.real = read_float(from, type); break;
    case WM_TEXT:
    case WM_STRING:
    case WM_BYTES: {
        wmi_reader bytes = wmi_read_bytes(from);
        if (!wmi_bytes_fit(type, bytes.at, bytes.left)) wmi_fail(from, invalid);
        else if (!wmi_splice(memory, value, 0, value->count, bytes.at, bytes.left)) wmi_fail(from, no_memory);
        break;
    }
    case WM_STRUCT:
        for (size_t i = 0; i < type->field_count; i++) read_item(memory, from, value, i);
        break;
    case WM_ARRAY:
    case WM_LIST:
    case WM_MAP:
    case WM_OPTIONAL: read_collection(memory, from, value); break;
    case WM_UNKNOWN: wmi_read_bytes(from); break;
    }
}

static void change_fields(wmi_memory *memory, wmi_reader *from, wm_value *value) {
    for (uint64_t last = 0, number; (number = wmi_read_uvarint(from)) != 0; last = number) {
        if (number <= last || number > value->type->field_count) wmi_fail(from, misfit);
        else change_item(memory, from, value, (size_t)number - 1);
    }
}

static void change_array(wmi_memory *memory, wmi_reader *from, wm_value *value) {
    for (uint64_t least = 0, code; (code = wmi_read_uvarint(from)) != 0; least = code / 4 + 1) {
        if (code % 4 != CHANGED || code / 4 < least || code / 4 >= value->type->max) wmi_fail(from, misfit);
        else change_item(memory, from, value, (size_t)(code / 4));
    }
}

/* A list or a map is rebuilt from front to back, so that many steps cost no more than one pass. */
typedef struct rebuild {
    wmi_memory *memory;
    wmi_reader *from;
    wm_value old, *value;
    size_t next; /* The first of old's stored items that has been neither kept nor removed. */
} rebuild;

static rebuild begin_rebuild(wmi_memory *memory, wmi_reader *from, wm_value *value) {
    rebuild r = {memory, from, *value, value, 0};
    *value = wmi_zero(value->type);
    return r;
}

static bool has_old(const rebuild *r) { return r->next < r->old.count && !r->from->error; }

/* Moves an item to the end of the new value. */
static void put(rebuild *r, wm_value *item) {
    wm_value *place = edit(r->memory, r->from, r->value, r->value->count);
    if (!place) return;
    *place = *item;
    *item = wmi_zero(item->type);
}

static void keep(rebuild *r) { put(r, &r->old.as.items[r->next++]); }

static void make_step(rebuild *r, uint64_t op) {
    if (op == INSERTED) {
        read_item(r->memory, r->from, r->value, r->value->count);
    } else if (op == REMOVED && has_old(r)) {
        r->next++;
    } else if (op == CHANGED && has_old(r)) {
        keep(r);
        change_item(r->memory, r->from, r->value, r->value->count - 1);
    } else {
        wmi_fail(r->from, misfit);
    }
}

static void end_rebuild(rebuild *r) {
    while (has_old(r)) keep(r);
    wmi_clear(r->memory, &r->old);
    if (wm_count(r->value) > r->value->type->max) wmi_fail(r->from, misfit);
}

static void change_list(wmi_memory *memory, wmi_reader *from, wm_value *value) {
    rebuild r = begin_rebuild(memory, from, value);
    for (uint64_t code; (code = wmi_read_uvarint(from)) != 0;) {
        while (value->count < code / 4 && has_old(&r)) keep(&r);
        if (value->count != code / 4) wmi_fail(from, misfit);
        make_step(&r, code % 4);
    }
    end_rebuild(&r);
}

static void change_map(wmi_memory *memory, wmi_reader *from, wm_value *value) {
    rebuild r = begin_rebuild(memory, from, value);
    wm_value key = wmi_zero(value->type->key);
    for (uint8_t op; (op = wmi_read_u8(from)) != 0;) {
        wmi_read_value(memory, from, &key);
        while (has_old(&r) && wmi_compare_keys(&r.old.as.items[r.next], &key) < 0) {
            keep(&r);
            keep(&r);
        }
        bool present = has_old(&r) && wmi_compare_keys(&r.old.as.items[r.next], &key) == 0;
        if (present == (op == INSERTED)) wmi_fail(from, misfit);
        if (present) r.next++;
        if (op != REMOVED) put(&r, &key);
        make_step(&r, op);
    }
    wmi_clear(memory, &key);
    end_rebuild(&r);
    check_keys(from, value);
}

static void change_optional(wmi_memory *memory, wmi_reader *from, wm_value *value) {
    uint8_t op = wmi_read_u8(from);
    if (op == INSERTED && value->count == 0) read_item(memory, from, value, 0);
    else if (op == CHANGED && value->count > 0) change_item(memory, from, value, 0);
    else if (op == REMOVED && value->count > 0) wmi_clear(memory, value);
    else wmi_fail(from, misfit);
}

static void change_bytes(wmi_memory *memory, wmi_reader *from, wm_value *value) {
    uint64_t start = wmi_read_uvarint(from);
    uint64_t removed = wmi_read_uvarint(from);
    wmi_reader added = wmi_read_bytes(from);
    if (start > value->count || removed > value->count - start ||
        value->count - removed + added.left > value->type->max)
        wmi_fail(from, misfit);
    else if (!wmi_splice(memory, value, (size_t)start, (size_t)removed, added.at, added.left))
        wmi_fail(from, no_memory);
}

void wmi_read_difference(wmi_memory *memory, wmi_reader *from, wm_value *value) {
    switch (value->type->tag) {
    case WM_STRUCT: change_fields(memory, from, value); break;
    case WM_ARRAY: change_array(memory, from, value); break;
    case WM_LIST: change_list(memory, from, value); break;
    case WM_MAP: change_map(memory, from, value); break;
    case WM_OPTIONAL: change_optional(memory, from, value); break;
    case WM_BYTES: change_bytes(memory, from, value); break;
    default: wmi_read_value(memory, from, value);
    }
}
