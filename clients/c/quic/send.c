#include "connection.h"

/* Few, since a late datagram is worth less than the next, which makes up for it. */
#define MAX_WAITING_DATAGRAMS 16
/* A larger one might never fit in a packet, and would hold up those behind it. */
#define MAX_DATAGRAM 1150
#define MAX_VECTORS 16

static ngtcp2_ssize write_datagram(wm_quic *quic, uint8_t *packet, ngtcp2_tstamp now) {
    ngtcp2_vec data = {quic->datagrams.first->data, quic->datagrams.first->size};
    int accepted = 0;
    ngtcp2_ssize size = ngtcp2_conn_writev_datagram(quic->conn, NULL, NULL, packet, WMQ_PACKET_SIZE, &accepted,
                                                    NGTCP2_WRITE_DATAGRAM_FLAG_NONE, 0, &data, 1, now);
    if (accepted) wmq_pop(&quic->datagrams);
    return size;
}

/* Writes a packet of whatever QUIC itself has to say, and of the stream if that can go on. */
static ngtcp2_ssize write_stream(wm_quic *quic, uint8_t *packet, ngtcp2_tstamp now) {
    ngtcp2_vec data[MAX_VECTORS] = {{NULL, 0}};
    size_t count = 0, from = quic->unsent_from;
    for (wmq_piece *piece = quic->unsent; piece && quic->stream >= 0 && count < MAX_VECTORS; piece = piece->next) {
        data[count++] = (ngtcp2_vec){piece->data + from, piece->size - from};
        from = 0;
    }
    ngtcp2_ssize taken = -1;
    ngtcp2_ssize size =
        ngtcp2_conn_writev_stream(quic->conn, NULL, NULL, packet, WMQ_PACKET_SIZE, &taken,
                                  NGTCP2_WRITE_STREAM_FLAG_NONE, count > 0 ? quic->stream : -1, data, count, now);
    /* A server that stops reading is about to close, and says why then. */
    bool stopped = size == NGTCP2_ERR_STREAM_SHUT_WR || size == NGTCP2_ERR_STREAM_NOT_FOUND;
    if (stopped) quic->stream = -1;
    if (stopped || size == NGTCP2_ERR_STREAM_DATA_BLOCKED)
        return ngtcp2_conn_write_pkt(quic->conn, NULL, NULL, packet, WMQ_PACKET_SIZE, now);
    if (taken > 0) quic->unsent_from += (size_t)taken;
    for (; quic->unsent && quic->unsent_from >= quic->unsent->size; quic->unsent = quic->unsent->next) {
        quic->unsent_from -= quic->unsent->size;
    }
    return size;
}

void wmq_flush(wm_quic *quic) {
    ngtcp2_tstamp now = wmq_now();
    while (quic->end == WM_IO_NONE) {
        uint8_t packet[WMQ_PACKET_SIZE];
        ngtcp2_ssize size = quic->datagrams.first ? write_datagram(quic, packet, now) : 0;
        if (size == 0) size = write_stream(quic, packet, now);
        if (size == 0) {
            ngtcp2_conn_update_pkt_tx_time(quic->conn, now);
            return;
        }
        if (size < 0) wmq_abort(quic, (int)size);
        else wmq_socket_send(quic->udp, packet, (size_t)size);
    }
}

void wmq_acknowledge(wm_quic *quic, size_t size) {
    quic->acknowledged += size;
    while (quic->written.first && quic->acknowledged >= quic->written.first->size) {
        quic->acknowledged -= quic->written.first->size;
        wmq_pop(&quic->written);
    }
}

void wmq_send_close(wm_quic *quic, const ngtcp2_ccerr *error) {
    uint8_t packet[WMQ_PACKET_SIZE];
    ngtcp2_ssize size =
        ngtcp2_conn_write_connection_close(quic->conn, NULL, NULL, packet, sizeof packet, error, wmq_now());
    if (size > 0) wmq_socket_send(quic->udp, packet, (size_t)size);
}

void wm_quic_send(wm_quic *connection, wm_io channel, const uint8_t *data, size_t size) {
    if (connection->end != WM_IO_NONE || size == 0) return;
    if (channel == WM_IO_STREAM) {
        wmq_piece *piece = wmq_push(&connection->written, channel, data, size);
        if (!piece) wmq_abort(connection, NGTCP2_ERR_NOMEM);
        if (!connection->unsent) connection->unsent = piece;
    } else if (connection->open && size <= MAX_DATAGRAM) {
        if (connection->datagrams.count == MAX_WAITING_DATAGRAMS) wmq_pop(&connection->datagrams);
        wmq_push(&connection->datagrams, channel, data, size);
    }
    wmq_flush(connection);
}
