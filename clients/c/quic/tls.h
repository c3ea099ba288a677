/* All that the QUIC transport needs of a TLS library. Another one takes another file like tls_gnutls.c. */
#ifndef WORLDMESH_QUIC_TLS_H
#define WORLDMESH_QUIC_TLS_H

#include <stdbool.h>

#include <ngtcp2/ngtcp2_crypto.h>

#define WMQ_ALPN "worldmesh"
#define WMQ_PIN_SIZE 32

typedef struct wmq_tls wmq_tls;

typedef struct wmq_peer {
    char host[256];
    bool is_name; /* The host is no IP address, so it is sent as the server's name. */
    /* With a pin, the leaf certificate must have that SHA-256, and nothing else is checked. Otherwise an authority of
     * the system's must vouch for the host. */
    bool pinned;
    uint8_t pin[WMQ_PIN_SIZE];
} wmq_peer;

/* Makes a TLS 1.3 client session for ngtcp2, or returns NULL. Both arguments outlast it. */
wmq_tls *wmq_tls_new(const wmq_peer *peer, ngtcp2_crypto_conn_ref *owner);
/* Returns what ngtcp2_conn_set_tls_native_handle takes. */
void *wmq_tls_handle(wmq_tls *tls);
/* Whether the handshake has failed over the server's certificate. */
bool wmq_tls_distrusts(const wmq_tls *tls);
void wmq_tls_free(wmq_tls *tls);
/* Fills in bytes that nobody can guess. */
bool wmq_random(uint8_t *data, size_t size);

#endif
