#include "wire.h"

#include <string.h>

void wmi_fail(wmi_reader *from, const char *error) {
    if (!error) return;
    if (!from->error) from->error = error;
    from->left = 0;
}

wmi_reader wmi_take(wmi_reader *from, uint64_t size) {
    if (size > from->left) wmi_fail(from, "it ends too soon");
    if (from->error || size == 0) return (wmi_reader){from->at, 0, from->error};
    wmi_reader part = wmi_reader_of(from->at, (size_t)size);
    from->at += part.left;
    from->left -= part.left;
    return part;
}

wmi_reader wmi_read_bytes(wmi_reader *from) { return wmi_take(from, wmi_read_uvarint(from)); }

uint64_t wmi_read_fixed(wmi_reader *from, size_t size) {
    wmi_reader part = wmi_take(from, size);
    uint64_t value = 0;
    for (size_t i = 0; i < part.left; i++) value |= (uint64_t)part.at[i] << (8 * i);
    return value;
}

uint64_t wmi_read_uvarint(wmi_reader *from) {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
        uint8_t byte = wmi_read_u8(from);
        if (shift == 63 && byte > 1) wmi_fail(from, "a number has more than 64 bits");
        if (from->error) return 0;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
}

int64_t wmi_read_varint(wmi_reader *from) {
    uint64_t zigzag = wmi_read_uvarint(from);
    int64_t half = (int64_t)(zigzag >> 1);
    return zigzag & 1 ? -half - 1 : half;
}

void wmi_write_fixed(wmi_buffer *to, uint64_t value, size_t size) {
    uint8_t bytes[8];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)(value >> (8 * i));
    wmi_append(to, bytes, size);
}

void wmi_write_uvarint(wmi_buffer *to, uint64_t value) {
    for (; value >= 0x80; value >>= 7) wmi_write_fixed(to, value | 0x80, 1);
    wmi_write_fixed(to, value, 1);
}

void wmi_write_varint(wmi_buffer *to, int64_t value) {
    uint64_t doubled = (uint64_t)value << 1;
    wmi_write_uvarint(to, value < 0 ? ~doubled : doubled);
}

void wmi_write_bytes(wmi_buffer *to, const void *data, size_t size) {
    wmi_write_uvarint(to, size);
    wmi_append(to, data, size);
}

static bool continues(uint8_t byte) { return (byte & 0xc0) == 0x80; }

bool wmi_is_utf8(const uint8_t *data, size_t size) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    for (size_t i = 0; i < size;) {
        uint8_t first = data[i++];
        if (first < 0x80) continue;
        size_t more = first >= 0xf0 ? 3 : first >= 0xe0 ? 2 : 1;
        if (continues(first) || first >= 0xf8 || size - i < more) return false;
        uint32_t code = first & (0x3fu >> more);
        for (size_t end = i + more; i < end; i++) {
            if (!continues(data[i])) return false;
            code = code << 6 | (data[i] & 0x3fu);
        }
        if (code < least[more] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return false;
    }
    return true;
}

void wmi_copy_text(char *to, size_t room, const uint8_t *text, size_t size) {
    if (size >= room) {
        size = room - 1;
        while (size > 0 && continues(text[size])) size--;
    }
    if (size > 0) memcpy(to, text, size);
    to[size] = '\0';
}
