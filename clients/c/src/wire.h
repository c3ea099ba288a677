/* The protocol's numbers, and its basic encodings. */
#ifndef WORLDMESH_WIRE_H
#define WORLDMESH_WIRE_H

#include "memory.h"

enum {
    WMI_VERSION = 2,
    WMI_FIRST_SEQ = 65531,
    WMI_MAX_DATAGRAM = 1150,
    WMI_MAX_HELLO = 8192,
    WMI_MAX_INPUT = 120,
    WMI_MAX_RELIABLE_INPUT = 65536,
    WMI_MAX_RELAY = 400,
    WMI_MAX_MESSAGE = (32 << 20) + (64 << 10)
};

enum {
    WMI_MESSAGE_HELLO = 1,
    WMI_MESSAGE_WELCOME,
    WMI_MESSAGE_INPUT,
    WMI_MESSAGE_NOTICE,
    WMI_MESSAGE_LOGOUT,
    WMI_MESSAGE_READY,
    WMI_MESSAGE_NODES,
    WMI_MESSAGE_CLOSE,
    WMI_MESSAGE_TAKEN,
    WMI_MESSAGE_STATE,
    WMI_MESSAGE_REFUSED,
    WMI_MESSAGE_QUEUE,
    WMI_MESSAGE_TRANSFER,
    WMI_MESSAGE_SWITCH
};

enum { WMI_DATAGRAM_SNAPSHOT = 1, WMI_DATAGRAM_INPUTS, WMI_DATAGRAM_RELAY, WMI_DATAGRAM_HELD };

/* After its first error a reader is empty and reads zeros, so a caller checks once, at the end. */
typedef struct wmi_reader {
    const uint8_t *at;
    size_t left;
    const char *error;
} wmi_reader;

static inline wmi_reader wmi_reader_of(const uint8_t *data, size_t size) { return (wmi_reader){data, size, NULL}; }

/* Keeps the first error. NULL is none, which lets a reader take over the outcome of a part of it. */
void wmi_fail(wmi_reader *from, const char *error);
wmi_reader wmi_take(wmi_reader *from, uint64_t size);
wmi_reader wmi_read_bytes(wmi_reader *from);
uint64_t wmi_read_fixed(wmi_reader *from, size_t size);
uint64_t wmi_read_uvarint(wmi_reader *from);
int64_t wmi_read_varint(wmi_reader *from);

static inline uint8_t wmi_read_u8(wmi_reader *from) { return (uint8_t)wmi_read_fixed(from, 1); }
static inline uint16_t wmi_read_u16(wmi_reader *from) { return (uint16_t)wmi_read_fixed(from, 2); }

void wmi_write_fixed(wmi_buffer *to, uint64_t value, size_t size);
void wmi_write_uvarint(wmi_buffer *to, uint64_t value);
void wmi_write_varint(wmi_buffer *to, int64_t value);
void wmi_write_bytes(wmi_buffer *to, const void *data, size_t size);

/* How far the sequence number a is after b. */
static inline int wmi_ahead(uint16_t a, uint16_t b) {
    int distance = (uint16_t)(a - b);
    return distance < 0x8000 ? distance : distance - 0x10000;
}

static inline int64_t wmi_nearest_tick(int64_t known, uint16_t low) { return known + wmi_ahead(low, (uint16_t)known); }

bool wmi_is_utf8(const uint8_t *data, size_t size);
/* Copies as much of a text as fits, without half a character, and ends it. */
void wmi_copy_text(char *to, size_t room, const uint8_t *text, size_t size);

#endif
