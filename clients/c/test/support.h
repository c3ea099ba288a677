/* What the tests share: checks, the vectors, and a client on a transport and an allocator that a test controls. */
#ifndef WORLDMESH_TEST_SUPPORT_H
#define WORLDMESH_TEST_SUPPORT_H

#include <stdio.h>
#include <string.h>

#include "client.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define CHECK_TEXT(got, want) check_text(__FILE__, __LINE__, got, want)
#define RUN(test) (doing = #test, test())
#define EACH(item, array) for (const wm_json *item = first_of(array); item; item = item->next)

/* It is printed when a check fails. */
extern const char *doing;
void fail(const char *file, int line, const char *what);
void check_text(const char *file, int line, const char *got, const char *want);

/* It lasts as long as the program. */
const wm_json *load_json(const char *path);
/* Fails for an array that is missing or empty, so that no test goes over nothing. */
const wm_json *first_of(const wm_json *array);
/* Each result lasts for the next few calls. */
wmi_reader from_hex(const char *hex);
const char *to_hex(const uint8_t *data, size_t size);

/* An allocator that checks the sizes that it is given. */
typedef struct heap {
    size_t live_bytes, calls;
    size_t failing_call; /* Counts from 1. */
    size_t limit;        /* Of live_bytes, unless it is 0. */
} heap;

wm_allocator allocator_of(heap *h);

#define MAX_WIRES 64

/* One connection that the client has dialled. */
typedef struct wire {
    char address[64], pin[72];
    bool closed;
    wmi_buffer inbox; /* For each event a byte, and its data as bytes. */
    size_t inbox_read;
    wmi_buffer stream; /* What the client has sent. */
    size_t stream_read;
    wmi_buffer datagram; /* The last one. */
    size_t datagram_count;
} wire;

typedef struct rig {
    wm_client *client;
    heap heap;
    double now;
    wire wires[MAX_WIRES];
    size_t wire_count;
} rig;

/* Fills in the transport, the allocator, and unless they are given, an address and a guest. Then it polls once. */
void rig_start(rig *r, wm_options options);
/* Frees the client, and checks that it has left no memory and no connection behind. */
void rig_stop(rig *r);
wire *newest(rig *r);
void wait_ms(rig *r, double ms);
/* Queues an event for the next poll. */
void queue(wire *w, wm_io io, const void *data, size_t size);
/* Each of these queues an event, and polls. */
void give(rig *r, wire *w, wm_io io, const char *hex);
void give_message(rig *r, wire *w, wmi_reader message);
void give_json(rig *r, wire *w, uint8_t type, const char *json);
/* Returns the next message that the client has sent but for padding, which is empty if there is none. */
wmi_reader sent_message(wire *w);
const char *sent_hex(wire *w);

#endif
