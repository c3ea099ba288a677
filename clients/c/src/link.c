/* One connection: its frames, its era, and its end. */
#include "client.h"

#include <stdio.h>
#include <string.h>

/* Bounds the time of one poll. */
#define MAX_RECEIVES 4096
/* A larger buffer is given back once its message is read. */
#define KEPT_CAPACITY 65536
/* Enough to make a server that has been restarted reset the connection. */
#define PADDING 48

wmi_link *wmi_dial(wm_client *client, wm_server server) {
    wmi_link *link = wmi_alloc(&client->memory, sizeof *link);
    if (!link) return NULL;
    link->strings.memory = link->unread.memory = &client->memory;
    link->server.address = wmi_arena_string(&link->strings, server.address);
    link->server.certificate_sha256 = wmi_arena_string(&link->strings, server.certificate_sha256);
    link->server.websocket_url = wmi_arena_string(&link->strings, server.websocket_url);
    wmi_set_phase(client, link, WMI_DIALING);
    if (!client->memory.failed) link->connection = client->transport.dial(client->transport.user, &link->server);
    if (link->connection) return link;
    client->memory.failed = true;
    wmi_link_free(client, &link);
    return NULL;
}

void wmi_set_phase(const wm_client *client, wmi_link *link, wmi_phase phase) {
    link->phase = phase;
    link->phase_at = link->heard_at = client->now;
}

static void end_with(wmi_link *link, wm_code code, const uint8_t *reason, size_t size) {
    if (link->phase == WMI_ENDED) return;
    link->phase = WMI_ENDED;
    link->error.code = code;
    wmi_copy_text(link->error.reason, sizeof link->error.reason, reason, size);
}

void wmi_link_end(wmi_link *link, wm_code code, const char *reason) {
    end_with(link, code, (const uint8_t *)reason, strlen(reason));
}

static void check(wmi_link *link, const char *what, const wmi_reader *from) {
    if (!from->error) return;
    char reason[256];
    snprintf(reason, sizeof reason, "the server broke the protocol in %s: %s", what, from->error);
    wmi_link_end(link, WM_CODE_PROTOCOL, reason);
}

static void take_close(wmi_link *link, wmi_reader *from) {
    wm_code code = (wm_code)wmi_read_u8(from);
    check(link, "a close", from);
    end_with(link, code, from->at, from->left);
}

static bool is_open(wm_client *client, const wmi_link *link) { return link->phase != WMI_ENDED && wmi_running(client); }

/* Returns false if the frame has not all arrived. */
static bool take_frame(wm_client *client, wmi_link *link, wmi_reader *stream) {
    wmi_reader rest = *stream;
    uint64_t size = wmi_read_uvarint(&rest);
    if (size > WMI_MAX_MESSAGE || (rest.error && stream->left >= 10))
        wmi_link_end(link, WM_CODE_PROTOCOL, "the server broke the protocol: a message is too long");
    wmi_reader message = wmi_take(&rest, size);
    if (rest.error) return false;
    *stream = rest;
    if (size == 0 || link->phase == WMI_ENDED) return true;
    if (*message.at == WMI_MESSAGE_CLOSE) {
        wmi_read_u8(&message);
        take_close(link, &message);
    } else {
        wmi_session_message(client, link, &message);
        check(link, "a message", &message);
    }
    return true;
}

void wmi_link_read_frames(wm_client *client, wmi_link *link) {
    wmi_buffer *unread = &link->unread;
    wmi_reader stream = wmi_reader_of(unread->data, unread->size);
    while (stream.left > 0 && is_open(client, link) && take_frame(client, link, &stream)) continue;
    if (stream.left > 0 && stream.left < unread->size) memmove(unread->data, stream.at, stream.left);
    unread->size = stream.left;
    if (unread->size == 0 && unread->capacity > KEPT_CAPACITY) wmi_buffer_free(unread);
}

static void take_stream(wm_client *client, wmi_link *link, wmi_reader bytes) {
    wmi_append(&link->unread, bytes.at, bytes.left);
    if (link != client->session.transfer) wmi_link_read_frames(client, link);
}

static bool carries_datagrams(const wm_client *client, const wmi_link *link) {
    return link->phase == (link == client->session.transfer ? WMI_GREETING : WMI_JOINED);
}

/* It drops one that has overtaken its welcome, and one of a later server's types. */
static void take_datagram(wm_client *client, wmi_link *link, wmi_reader from) {
    if (!carries_datagrams(client, link) || wmi_read_u8(&from) != (WMI_DATAGRAM_SNAPSHOT | link->era << 4)) return;
    wmi_receive_snapshot(client, &from);
    check(link, "a snapshot", &from);
}

void wmi_link_receive(wm_client *client, wmi_link *link) {
    for (int i = 0; i < MAX_RECEIVES && is_open(client, link); i++) {
        wmi_reader from = wmi_reader_of(NULL, 0);
        wm_io io = client->transport.receive(link->connection, &from.at, &from.left);
        if (io == WM_IO_STREAM || io == WM_IO_DATAGRAM) {
            link->heard_at = client->now;
            client->stats.bytes_received += from.left;
        }
        switch (io) {
        case WM_IO_NONE: return;
        case WM_IO_OPEN:
            if (link->phase == WMI_DIALING) wmi_set_phase(client, link, WMI_ANSWERED);
            break;
        case WM_IO_STREAM: take_stream(client, link, from); break;
        case WM_IO_DATAGRAM: take_datagram(client, link, from); break;
        case WM_IO_CLOSED: take_close(link, &from); break;
        case WM_IO_FAILED:
            end_with(link, link->phase == WMI_DIALING ? WM_CODE_UNREACHABLE : WM_CODE_LOST, from.at, from.left);
            break;
        }
    }
}

static void send_on(wm_client *client, const wmi_link *link, wm_io channel, const uint8_t *data, size_t size) {
    if (!is_open(client, link)) return;
    client->stats.bytes_sent += size;
    client->transport.send(link->connection, channel, data, size);
}

void wmi_send_message(wm_client *client, wmi_link *link, const uint8_t *head, size_t head_size, const uint8_t *rest,
                      size_t rest_size) {
    wmi_buffer *frame = &client->scratch;
    frame->size = 0;
    wmi_write_uvarint(frame, head_size + rest_size);
    wmi_append(frame, head, head_size);
    wmi_append(frame, rest, rest_size);
    send_on(client, link, WM_IO_STREAM, frame->data, frame->size);
}

void wmi_send_datagram(wm_client *client, wmi_link *link, uint8_t *data, size_t size) {
    if (!is_open(client, link)) return;
    const wmi_link *transfer = client->session.transfer;
    bool repeat = data[0] != WMI_DATAGRAM_RELAY && transfer && carries_datagrams(client, transfer);
    data[0] = (uint8_t)(data[0] | link->era << 4);
    send_on(client, link, WM_IO_DATAGRAM, data, size);
    if (repeat) send_on(client, transfer, WM_IO_DATAGRAM, data, size);
}

void wmi_send_padding(wm_client *client, wmi_link *link) {
    static const uint8_t empty_frames[PADDING] = {0};
    send_on(client, link, WM_IO_STREAM, empty_frames, sizeof empty_frames);
}

void wmi_hang_up(wm_client *client, wmi_link *link) {
    if (link->connection) client->transport.close(link->connection);
    link->connection = NULL;
    wmi_buffer_free(&link->unread);
}

void wmi_link_free(wm_client *client, wmi_link **link) {
    if (!*link) return;
    wmi_hang_up(client, *link);
    wmi_arena_free(&(*link)->strings);
    wmi_free(&client->memory, *link, sizeof **link);
    *link = NULL;
}
