/* QUIC connections as a client's transport. */
#include "worldmesh.h"

static void *dial(void *user, const wm_server *server) {
    (void)user;
    return wm_quic_dial(server->address, server->certificate_sha256);
}

static wm_io receive(void *connection, const uint8_t **data, size_t *size) {
    return wm_quic_receive(connection, data, size);
}

static void send_on(void *connection, wm_io channel, const uint8_t *data, size_t size) {
    wm_quic_send(connection, channel, data, size);
}

static void hang_up(void *connection) { wm_quic_close(connection); }

wm_transport wm_quic_transport(void) { return (wm_transport){dial, receive, send_on, hang_up, NULL}; }
