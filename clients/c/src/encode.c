/* Writes the values of inputs. */
#include "value.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Any more steps would not convert. They read back as a float that is not valid. */
#define MAX_STEPS 9e18

static void write_float(wmi_buffer *to, const wm_type *type, double real) {
    if (type->step > 0) {
        wmi_write_varint(to, (int64_t)fmax(fmin(round(real / type->step), MAX_STEPS), -MAX_STEPS));
    } else if (type->size == 4) {
        float single = (float)real;
        uint32_t bits;
        memcpy(&bits, &single, sizeof bits);
        wmi_write_fixed(to, bits, 4);
    } else {
        uint64_t bits;
        memcpy(&bits, &real, sizeof bits);
        wmi_write_fixed(to, bits, 8);
    }
}

static int compare_entries(const void *a, const void *b) { return wmi_compare_keys(a, b); }

static void write_items(wmi_buffer *to, wm_value *value, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (i < value->count) {
            wmi_write_value(to, &value->as.items[i]);
        } else {
            wm_value zero = *wm_item(value, i);
            wmi_write_value(to, &zero);
        }
    }
}

void wmi_write_value(wmi_buffer *to, wm_value *value) {
    const wm_type *type = value->type;
    size_t count = value->count;
    switch (type->tag) {
    case WM_BOOL: wmi_write_fixed(to, value->as.integer, 1); break;
    case WM_INT: wmi_write_varint(to, wm_int(value)); break;
    case WM_UINT:
    case WM_DUE_TICK: wmi_write_uvarint(to, value->as.integer); break;
    case WM_ID: wmi_write_fixed(to, value->as.integer, 8); break;
    case WM_FLOAT: write_float(to, type, value->as.real); break;
    case WM_TEXT:
    case WM_STRING:
    case WM_BYTES:
    case WM_UNKNOWN: wmi_write_bytes(to, wm_text(value), count); break;
    case WM_STRUCT: write_items(to, value, type->field_count); break;
    case WM_ARRAY:
    case WM_LIST:
    case WM_MAP:
    case WM_OPTIONAL:
        while (type->tag == WM_ARRAY && count > 0 && wm_equal(&value->as.items[count - 1], type->of->zero)) count--;
        if (type->tag == WM_MAP && count > 0) qsort(value->as.items, count / 2, 2 * sizeof *value, compare_entries);
        wmi_write_uvarint(to, type->tag == WM_MAP ? count / 2 : count);
        write_items(to, value, count);
        break;
    }
}

static double count_size(size_t count) { return count < 0x80 ? 1 : 1 + count_size(count >> 7); }

double wmi_packed_size(const wm_value *value) {
    const wm_type *type = value->type;
    double size = 0;
    for (size_t i = 0; wmi_has_items(type) && i < value->count; i++) size += wmi_packed_size(&value->as.items[i]);
    switch (type->tag) {
    case WM_STRING:
    case WM_BYTES:
    case WM_UNKNOWN: return count_size(value->count) + value->count;
    case WM_STRUCT:
        for (size_t i = value->count; i < type->field_count; i++) size += wmi_packed_size(type->fields[i].zero);
        return size;
    case WM_ARRAY: return size + (double)(type->max - value->count) * wmi_packed_size(type->of->zero);
    case WM_LIST:
    case WM_MAP:
    case WM_OPTIONAL: return size + count_size(wm_count(value));
    default: return (double)type->size;
    }
}
