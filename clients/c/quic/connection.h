#ifndef WORLDMESH_QUIC_CONNECTION_H
#define WORLDMESH_QUIC_CONNECTION_H

#include "system.h"
#include "tls.h"
#include "worldmesh.h"

/* QUIC's minimum, which every path carries. The protocol needs no more. */
#define WMQ_PACKET_SIZE 1200

/* ngtcp2 renamed these before its version 1. */
#if NGTCP2_VERSION_NUM < 0x010000
typedef ngtcp2_connection_close_error ngtcp2_ccerr;
#define NGTCP2_CCERR_TYPE_APPLICATION NGTCP2_CONNECTION_CLOSE_ERROR_CODE_TYPE_APPLICATION
#define ngtcp2_ccerr_set_application_error ngtcp2_connection_close_error_set_application_error
#define ngtcp2_ccerr_set_liberr ngtcp2_connection_close_error_set_transport_error_liberr
#endif

typedef struct wmq_piece {
    struct wmq_piece *next;
    wm_io channel;
    size_t size;
    uint8_t data[];
} wmq_piece;

typedef struct wmq_queue {
    wmq_piece *first, *last;
    size_t count;
} wmq_queue;

struct wm_quic {
    char address[300];
    wmq_peer peer;
    wmq_socket *udp;
    wmq_tls *tls;
    ngtcp2_conn *conn;
    bool open;
    int64_t stream; /* -1 while it cannot be written to. */

    wmq_queue received;
    bool lent; /* The caller has the first of them. */

    wmq_queue datagrams;
    /* ngtcp2 keeps pointers into the stream's bytes until they are acknowledged. */
    wmq_queue written;
    size_t acknowledged; /* Bytes from the start of the first piece. */
    wmq_piece *unsent;   /* The first piece that ngtcp2 has not had whole. */
    size_t unsent_from;

    wm_io end; /* WM_IO_NONE until it has ended. */
    char end_data[512];
    size_t end_size;
};

/* queue.c */
/* Returns NULL for lack of memory. */
wmq_piece *wmq_push(wmq_queue *queue, wm_io channel, const uint8_t *data, size_t size);
void wmq_pop(wmq_queue *queue);
void wmq_empty(wmq_queue *queue);

/* connection.c */
/* Only the first end counts. */
void wmq_fail(wm_quic *quic, const char *why);
/* Ends the connection over an error of ngtcp2's. */
void wmq_abort(wm_quic *quic, int error);

/* send.c */
/* Sends what the connection may. */
void wmq_flush(wm_quic *quic);
void wmq_acknowledge(wm_quic *quic, size_t size);
void wmq_send_close(wm_quic *quic, const ngtcp2_ccerr *error);

#endif
