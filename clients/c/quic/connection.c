/* A QUIC connection from its dial to its end, and what it receives. */
#include "connection.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STREAM_WINDOW (1 << 20)
#define ID_SIZE 8
#define MAX_PACKET 1500
/* Bounds the time of one receive. */
#define MAX_PACKETS 256

void wmq_fail(wm_quic *quic, const char *why) {
    if (quic->end != WM_IO_NONE) return;
    quic->end = WM_IO_FAILED;
    snprintf(quic->end_data, sizeof quic->end_data, "%s %s: %.160s",
             quic->open ? "lost the connection to" : "cannot connect to", quic->address, why);
    quic->end_size = strlen(quic->end_data);
}

static void take_close(wm_quic *quic) {
    ngtcp2_ccerr error;
#if NGTCP2_VERSION_NUM < 0x010000
    ngtcp2_conn_get_connection_close_error(quic->conn, &error);
#else
    error = *ngtcp2_conn_get_ccerr(quic->conn);
#endif
    if (error.type != NGTCP2_CCERR_TYPE_APPLICATION) {
        wmq_fail(quic, quic->open ? "the server has reset it" : "the server has refused the handshake");
        return;
    }
    size_t size = error.reasonlen < sizeof quic->end_data ? error.reasonlen : sizeof quic->end_data - 1;
    quic->end = WM_IO_CLOSED;
    quic->end_data[0] = (char)(error.error_code < WM_CODE_MAX ? error.error_code : WM_CODE_MAX);
    if (size > 0) memcpy(quic->end_data + 1, error.reason, size);
    quic->end_size = 1 + size;
}

void wmq_abort(wm_quic *quic, int error) {
    if (error == NGTCP2_ERR_DRAINING) {
        take_close(quic);
    } else if (error == NGTCP2_ERR_IDLE_CLOSE || error == NGTCP2_ERR_HANDSHAKE_TIMEOUT) {
        wmq_fail(quic, "the server does not answer: check the address, and that UDP gets through");
    } else {
        ngtcp2_ccerr close = {0};
        ngtcp2_ccerr_set_liberr(&close, error, NULL, 0);
        wmq_send_close(quic, &close);
        if (!wmq_tls_distrusts(quic->tls)) wmq_fail(quic, ngtcp2_strerror(error));
        else if (quic->peer.pinned)
            wmq_fail(quic, "its certificate is not the pinned one: get the certificate_sha256 that it has now");
        else wmq_fail(quic, "no authority vouches for its certificate: pin it with its certificate_sha256");
    }
}

static int hand_over(wm_quic *quic, wm_io channel, const uint8_t *data, size_t size) {
    return wmq_push(&quic->received, channel, data, size) ? 0 : NGTCP2_ERR_CALLBACK_FAILURE;
}

static int on_handshake(ngtcp2_conn *conn, void *user) {
    wm_quic *quic = user;
    if (ngtcp2_conn_open_bidi_stream(conn, &quic->stream, NULL) != 0) return NGTCP2_ERR_CALLBACK_FAILURE;
    quic->open = true;
    return hand_over(quic, WM_IO_OPEN, NULL, 0);
}

/* The next packet is read only once the caller has taken all of the last, so the window can open at once. */
static int on_stream(ngtcp2_conn *conn, uint32_t flags, int64_t stream, uint64_t offset, const uint8_t *data,
                     size_t size, void *user, void *stream_user) {
    (void)flags, (void)offset, (void)stream_user;
    if (ngtcp2_conn_extend_max_stream_offset(conn, stream, size) != 0) return NGTCP2_ERR_CALLBACK_FAILURE;
    ngtcp2_conn_extend_max_offset(conn, size);
    return size > 0 ? hand_over(user, WM_IO_STREAM, data, size) : 0;
}

static int on_datagram(ngtcp2_conn *conn, uint32_t flags, const uint8_t *data, size_t size, void *user) {
    const wm_quic *quic = user;
    (void)conn, (void)flags;
    return quic->open ? hand_over(user, WM_IO_DATAGRAM, data, size) : 0;
}

static int on_acknowledged(ngtcp2_conn *conn, int64_t stream, uint64_t offset, uint64_t size, void *user,
                           void *stream_user) {
    (void)conn, (void)stream, (void)offset, (void)stream_user;
    wmq_acknowledge(user, (size_t)size);
    return 0;
}

/* ngtcp2 uses these bytes for nothing secret, and takes no failure. */
static void on_random(uint8_t *data, size_t size, const ngtcp2_rand_ctx *context) {
    (void)context;
    if (!wmq_random(data, size)) memset(data, 0, size);
}

static int on_new_id(ngtcp2_conn *conn, ngtcp2_cid *id, uint8_t *token, size_t size, void *user) {
    (void)conn, (void)user;
    id->datalen = size;
    return wmq_random(id->data, size) && wmq_random(token, NGTCP2_STATELESS_RESET_TOKENLEN)
               ? 0
               : NGTCP2_ERR_CALLBACK_FAILURE;
}

static const ngtcp2_callbacks callbacks = {
    .client_initial = ngtcp2_crypto_client_initial_cb,
    .recv_crypto_data = ngtcp2_crypto_recv_crypto_data_cb,
    .encrypt = ngtcp2_crypto_encrypt_cb,
    .decrypt = ngtcp2_crypto_decrypt_cb,
    .hp_mask = ngtcp2_crypto_hp_mask_cb,
    .recv_retry = ngtcp2_crypto_recv_retry_cb,
    .update_key = ngtcp2_crypto_update_key_cb,
    .delete_crypto_aead_ctx = ngtcp2_crypto_delete_crypto_aead_ctx_cb,
    .delete_crypto_cipher_ctx = ngtcp2_crypto_delete_crypto_cipher_ctx_cb,
    .get_path_challenge_data = ngtcp2_crypto_get_path_challenge_data_cb,
    .version_negotiation = ngtcp2_crypto_version_negotiation_cb,
    .handshake_completed = on_handshake,
    .recv_stream_data = on_stream,
    .recv_datagram = on_datagram,
    .acked_stream_data_offset = on_acknowledged,
    .rand = on_random,
    .get_new_connection_id = on_new_id,
};

static ngtcp2_conn *conn_of(ngtcp2_crypto_conn_ref *owner) { return ((wm_quic *)owner->user_data)->conn; }

static bool begin_handshake(wm_quic *quic) {
    ngtcp2_settings settings;
    ngtcp2_settings_default(&settings);
    settings.initial_ts = wmq_now();
    settings.handshake_timeout = 10 * NGTCP2_SECONDS;
    settings.no_pmtud = 1;

    ngtcp2_transport_params parameters;
    ngtcp2_transport_params_default(&parameters);
    parameters.initial_max_data = parameters.initial_max_stream_data_bidi_local = STREAM_WINDOW;
    parameters.max_idle_timeout = 30 * NGTCP2_SECONDS;
    parameters.max_udp_payload_size = MAX_PACKET;
    parameters.max_datagram_frame_size = WMQ_PACKET_SIZE;

    ngtcp2_cid ours = {.datalen = ID_SIZE}, theirs = {.datalen = ID_SIZE};
    ngtcp2_crypto_conn_ref owner = {conn_of, quic};
    quic->tls = wmq_tls_new(&quic->peer, &owner);
    if (!quic->tls || !wmq_random(ours.data, ID_SIZE) || !wmq_random(theirs.data, ID_SIZE)) return false;
    ngtcp2_conn *conn;
    if (ngtcp2_conn_client_new(&conn, &theirs, &ours, wmq_socket_path(quic->udp), NGTCP2_PROTO_VER_V1, &callbacks,
                               &settings, &parameters, NULL, quic) != 0)
        return false;
    quic->conn = conn;
    ngtcp2_conn_set_tls_native_handle(conn, wmq_tls_handle(quic->tls));
    return true;
}

/* It allows the colons that tools print between the bytes. */
static bool parse_pin(const char *text, uint8_t *pin) {
    for (size_t i = 0; i < WMQ_PIN_SIZE; i++, text += 2) {
        if (i > 0 && *text == ':') text++;
        if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1])) return false;
        const char digits[] = {text[0], text[1], '\0'};
        pin[i] = (uint8_t)strtoul(digits, NULL, 16);
    }
    return *text == '\0';
}

/* Returns the port, or NULL if the address is not HOST:PORT or [HOST]:PORT. */
static const char *split_address(const char *address, wmq_peer *peer) {
    const char *colon = strrchr(address, ':');
    if (!colon) return NULL;
    const char *port = colon + 1;
    size_t size = (size_t)(colon - address), digits = strspn(port, "0123456789");
    if (digits == 0 || digits > 5 || port[digits] != '\0' || strtoul(port, NULL, 10) > 65535) return NULL;
    if (size >= 2 && address[0] == '[' && colon[-1] == ']') {
        address++;
        size -= 2;
    } else if (memchr(address, ':', size)) {
        return NULL;
    }
    if (size == 0 || size >= sizeof peer->host) return NULL;
    memcpy(peer->host, address, size);
    return port;
}

/* Returns an error or NULL. */
static const char *connect_to(wm_quic *quic, const char *address, const char *pin) {
    wmq_peer *peer = &quic->peer;
    const char *port = split_address(address, peer), *error = NULL;
    if (!port) return "an address must be HOST:PORT";
    peer->pinned = pin && *pin;
    if (peer->pinned && !parse_pin(pin, peer->pin)) return "a certificate's hash must be 64 hexadecimal digits";
    quic->udp = wmq_socket_open(peer->host, port, &peer->is_name, &error);
    if (!quic->udp) return error;
    return begin_handshake(quic) ? NULL : "TLS cannot be set up";
}

wm_quic *wm_quic_dial(const char *address, const char *certificate_sha256) {
    wm_quic *quic = calloc(1, sizeof *quic);
    if (!quic) return NULL;
    quic->stream = -1;
    snprintf(quic->address, sizeof quic->address, "%s", address ? address : "");
    const char *error = connect_to(quic, quic->address, certificate_sha256);
    if (error) wmq_fail(quic, error);
    wmq_flush(quic);
    return quic;
}

/* Reads packets until one has something for the caller. With none left, it runs the timers and sends. */
static void advance(wm_quic *quic) {
    int error = 0;
    for (int i = 0; i < MAX_PACKETS && error == 0; i++) {
        uint8_t packet[MAX_PACKET];
        const ngtcp2_pkt_info info = {0};
        size_t size = wmq_socket_receive(quic->udp, packet, sizeof packet);
        if (size == 0) break;
        error = ngtcp2_conn_read_pkt(quic->conn, wmq_socket_path(quic->udp), &info, packet, size, wmq_now());
        if (error == 0 && quic->received.first) return;
    }
    ngtcp2_tstamp now = wmq_now();
    if (error == 0 && ngtcp2_conn_get_expiry(quic->conn) <= now) error = ngtcp2_conn_handle_expiry(quic->conn, now);
    if (error != 0) wmq_abort(quic, error);
    /* Anybody can forge a refusal, so it does not end a connection that is open. */
    if (!quic->open && wmq_socket_refused(quic->udp)) wmq_fail(quic, "nothing listens on that UDP port");
    wmq_flush(quic);
}

wm_io wm_quic_receive(wm_quic *connection, const uint8_t **data, size_t *size) {
    if (connection->lent) wmq_pop(&connection->received);
    if (!connection->received.first && connection->end == WM_IO_NONE) advance(connection);
    const wmq_piece *piece = connection->received.first;
    connection->lent = piece != NULL;
    *data = piece ? piece->data : (const uint8_t *)connection->end_data;
    *size = piece ? piece->size : connection->end_size;
    return piece ? piece->channel : connection->end;
}

void wm_quic_close(wm_quic *connection) {
    if (!connection) return;
    if (connection->end == WM_IO_NONE) {
        ngtcp2_ccerr close = {0};
        ngtcp2_ccerr_set_application_error(&close, 0, NULL, 0);
        wmq_send_close(connection, &close);
    }
    if (connection->conn) ngtcp2_conn_del(connection->conn);
    if (connection->tls) wmq_tls_free(connection->tls);
    if (connection->udp) wmq_socket_close(connection->udp);
    wmq_empty(&connection->received);
    wmq_empty(&connection->datagrams);
    wmq_empty(&connection->written);
    free(connection);
}
