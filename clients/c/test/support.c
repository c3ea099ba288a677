#include "support.h"

#include <stdlib.h>

#define FRAME_MS 10
#define RESULTS 4
#define MAX_RESULT 16384

const char *doing = "";
static wmi_memory memory;
static wmi_arena documents = {&memory, NULL};

static wmi_buffer new_buffer(void) {
    memory = wmi_memory_of((wm_allocator){NULL, NULL});
    return (wmi_buffer){.memory = &memory};
}

void fail(const char *file, int line, const char *what) {
    fprintf(stderr, "%s:%d: %s: failed: %s\n", file, line, doing, what);
    abort();
}

void check_text(const char *file, int line, const char *got, const char *want) {
    if (strcmp(got, want) == 0) return;
    fprintf(stderr, " got: %s\nwant: %s\n", got, want);
    fail(file, line, "the texts differ");
}

const wm_json *load_json(const char *path) {
    wmi_buffer text = new_buffer();
    char block[4096];
    FILE *file = fopen(path, "rb");
    CHECK(file);
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;) wmi_append(&text, block, size);
    fclose(file);
    wmi_reader from = wmi_reader_of(text.data, text.size);
    const wm_json *json = wmi_json_parse(&documents, &from);
    CHECK(json);
    wmi_buffer_free(&text);
    return json;
}

const wm_json *first_of(const wm_json *array) {
    CHECK(array && array->first);
    return array->first;
}

static void *next_result(size_t size) {
    static char results[RESULTS][MAX_RESULT];
    static size_t count;
    CHECK(size < MAX_RESULT);
    return results[count++ % RESULTS];
}

wmi_reader from_hex(const char *hex) {
    uint8_t *data = next_result(strlen(hex) / 2);
    size_t size = 0;
    while (*(hex += strspn(hex, " "))) {
        const char digits[] = {hex[0], hex[1], '\0'};
        data[size++] = (uint8_t)strtoul(digits, NULL, 16);
        hex += strlen(digits);
    }
    return wmi_reader_of(data, size);
}

const char *to_hex(const uint8_t *data, size_t size) {
    char *hex = next_result(2 * size);
    *hex = '\0';
    for (size_t i = 0; i < size; i++) snprintf(hex + 2 * i, 3, "%02x", data[i]);
    return hex;
}

/* Each block has its size in front of it. */
static void *resize(void *user, void *block, size_t old_size, size_t new_size) {
    heap *h = user;
    uint64_t *whole = block ? (uint64_t *)block - 1 : NULL;
    CHECK(old_size == (whole ? *whole : 0));
    if (new_size > 0 && (++h->calls == h->failing_call || (h->limit > 0 && h->live_bytes + new_size > h->limit)))
        return NULL;
    h->live_bytes += new_size - old_size;
    if (new_size == 0) {
        free(whole);
        return NULL;
    }
    uint64_t *resized = realloc(whole, sizeof *whole + new_size);
    CHECK(resized);
    *resized = new_size;
    return resized + 1;
}

wm_allocator allocator_of(heap *h) { return (wm_allocator){resize, h}; }

static void *dial(void *user, const wm_server *server) {
    rig *r = user;
    size_t open = 0;
    for (size_t i = 0; i < r->wire_count; i++) open += !r->wires[i].closed;
    CHECK(open < 2);
    if (r->wire_count == MAX_WIRES) return NULL;
    wire *w = &r->wires[r->wire_count++];
    w->inbox = w->stream = w->datagram = new_buffer();
    snprintf(w->address, sizeof w->address, "%s", server->address);
    snprintf(w->pin, sizeof w->pin, "%s", server->certificate_sha256);
    return w;
}

static wm_io receive(void *connection, const uint8_t **data, size_t *size) {
    wire *w = connection;
    CHECK(!w->closed);
    if (w->inbox_read == w->inbox.size) return WM_IO_NONE;
    wmi_reader from = wmi_reader_of(w->inbox.data + w->inbox_read, w->inbox.size - w->inbox_read);
    wm_io io = (wm_io)wmi_read_u8(&from);
    wmi_reader bytes = wmi_read_bytes(&from);
    w->inbox_read = w->inbox.size - from.left;
    *data = bytes.at;
    *size = bytes.left;
    return io;
}

static void send_on(void *connection, wm_io channel, const uint8_t *data, size_t size) {
    wire *w = connection;
    CHECK(!w->closed);
    if (channel == WM_IO_DATAGRAM) {
        CHECK(size <= WMI_MAX_DATAGRAM);
        w->datagram.size = 0;
        w->datagram_count++;
    }
    wmi_append(channel == WM_IO_DATAGRAM ? &w->datagram : &w->stream, data, size);
}

static void hang_up(void *connection) {
    wire *w = connection;
    CHECK(!w->closed);
    w->closed = true;
}

void rig_start(rig *r, wm_options options) {
    options.transport = (wm_transport){dial, receive, send_on, hang_up, r};
    options.allocator = allocator_of(&r->heap);
    if (!options.address) options.address = "first:1";
    if (!options.guest && !options.token && !options.resume) options.guest = "ada";
    r->client = wm_client_new(&options);
    if (r->client) wm_poll(r->client, r->now);
}

void rig_stop(rig *r) {
    wm_client_free(r->client);
    CHECK(r->heap.live_bytes == 0);
    for (size_t i = 0; i < r->wire_count; i++) {
        CHECK(r->wires[i].closed);
        wmi_buffer_free(&r->wires[i].inbox);
        wmi_buffer_free(&r->wires[i].stream);
        wmi_buffer_free(&r->wires[i].datagram);
    }
}

wire *newest(rig *r) {
    CHECK(r->wire_count > 0);
    return &r->wires[r->wire_count - 1];
}

void wait_ms(rig *r, double ms) {
    for (; ms > 0; ms -= FRAME_MS) wm_poll(r->client, r->now += ms < FRAME_MS ? ms : FRAME_MS);
}

void queue(wire *w, wm_io io, const void *data, size_t size) {
    wmi_write_fixed(&w->inbox, io, 1);
    wmi_write_bytes(&w->inbox, data, size);
}

void give(rig *r, wire *w, wm_io io, const char *hex) {
    wmi_reader bytes = from_hex(hex);
    queue(w, io, bytes.at, bytes.left);
    wm_poll(r->client, r->now);
}

/* The frame is cut after its first byte and before its last. */
void give_message(rig *r, wire *w, wmi_reader message) {
    wmi_buffer frame = new_buffer();
    wmi_write_bytes(&frame, message.at, message.left);
    queue(w, WM_IO_STREAM, frame.data, 1);
    if (frame.size > 1) {
        queue(w, WM_IO_STREAM, frame.data + 1, frame.size - 2);
        queue(w, WM_IO_STREAM, frame.data + frame.size - 1, 1);
    }
    wmi_buffer_free(&frame);
    wm_poll(r->client, r->now);
}

/* Apostrophes stand for quotes. */
void give_json(rig *r, wire *w, uint8_t type, const char *json) {
    wmi_buffer message = new_buffer();
    wmi_append(&message, &type, 1);
    for (; *json; json++) wmi_append(&message, *json == '\'' ? "\"" : json, 1);
    give_message(r, w, wmi_reader_of(message.data, message.size));
    wmi_buffer_free(&message);
}

wmi_reader sent_message(wire *w) {
    wmi_reader message = wmi_reader_of(NULL, 0);
    while (message.left == 0 && w->stream_read < w->stream.size) {
        wmi_reader from = wmi_reader_of(w->stream.data + w->stream_read, w->stream.size - w->stream_read);
        message = wmi_read_bytes(&from);
        CHECK(!from.error);
        w->stream_read = w->stream.size - from.left;
    }
    return message;
}

const char *sent_hex(wire *w) {
    wmi_reader message = sent_message(w);
    return to_hex(message.at, message.left);
}
