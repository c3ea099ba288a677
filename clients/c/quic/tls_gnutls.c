#include "tls.h"

#include <stdlib.h>
#include <string.h>

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <ngtcp2/ngtcp2_crypto_gnutls.h>

/* QUIC has only TLS 1.3, without its compatibility mode. */
#define PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:%DISABLE_TLS13_COMPAT_MODE"

struct wmq_tls {
    ngtcp2_crypto_conn_ref owner; /* It comes first, since ngtcp2 and verify share the session's one pointer. */
    const wmq_peer *peer;
    gnutls_certificate_credentials_t credentials;
    gnutls_session_t session;
    bool distrusts;
};

static bool has_pin(gnutls_session_t session, const uint8_t *pin) {
    unsigned count = 0;
    const gnutls_datum_t *chain = gnutls_certificate_get_peers(session, &count);
    uint8_t hash[WMQ_PIN_SIZE];
    return chain && count > 0 && gnutls_hash_fast(GNUTLS_DIG_SHA256, chain->data, chain->size, hash) == 0 &&
           memcmp(hash, pin, sizeof hash) == 0;
}

static bool has_authority(gnutls_session_t session, const char *host) {
    gnutls_typed_vdata_st wanted[] = {{GNUTLS_DT_DNS_HOSTNAME, (unsigned char *)host, 0},
                                      {GNUTLS_DT_KEY_PURPOSE_OID, (unsigned char *)GNUTLS_KP_TLS_WWW_SERVER, 0}};
    unsigned faults = 0;
    return gnutls_certificate_verify_peers(session, wanted, 2, &faults) == 0 && faults == 0;
}

static int verify(gnutls_session_t session) {
    wmq_tls *tls = gnutls_session_get_ptr(session);
    tls->distrusts = !(tls->peer->pinned ? has_pin(session, tls->peer->pin) : has_authority(session, tls->peer->host));
    return tls->distrusts ? GNUTLS_E_CERTIFICATE_ERROR : 0;
}

static bool set_up(wmq_tls *tls) {
    const wmq_peer *peer = tls->peer;
    const gnutls_datum_t alpn = {(unsigned char *)WMQ_ALPN, sizeof WMQ_ALPN - 1};
    if (gnutls_certificate_allocate_credentials(&tls->credentials) != 0) return false;
    /* If the system has no authorities, verify trusts nobody. */
    if (!peer->pinned) gnutls_certificate_set_x509_system_trust(tls->credentials);
    if (gnutls_init(&tls->session, GNUTLS_CLIENT | GNUTLS_NO_END_OF_EARLY_DATA) != 0) return false;
    gnutls_session_set_ptr(tls->session, tls);
    gnutls_session_set_verify_function(tls->session, verify);
    return ngtcp2_crypto_gnutls_configure_client_session(tls->session) == 0 &&
           gnutls_priority_set_direct(tls->session, PRIORITIES, NULL) == 0 &&
           gnutls_credentials_set(tls->session, GNUTLS_CRD_CERTIFICATE, tls->credentials) == 0 &&
           gnutls_alpn_set_protocols(tls->session, &alpn, 1, GNUTLS_ALPN_MANDATORY) == 0 &&
           (!peer->is_name ||
            gnutls_server_name_set(tls->session, GNUTLS_NAME_DNS, peer->host, strlen(peer->host)) == 0);
}

wmq_tls *wmq_tls_new(const wmq_peer *peer, ngtcp2_crypto_conn_ref *owner) {
    wmq_tls *tls = calloc(1, sizeof *tls);
    if (!tls) return NULL;
    tls->owner = *owner;
    tls->peer = peer;
    if (set_up(tls)) return tls;
    wmq_tls_free(tls);
    return NULL;
}

void *wmq_tls_handle(wmq_tls *tls) { return tls->session; }

bool wmq_tls_distrusts(const wmq_tls *tls) { return tls->distrusts; }

void wmq_tls_free(wmq_tls *tls) {
    if (tls->session) gnutls_deinit(tls->session);
    if (tls->credentials) gnutls_certificate_free_credentials(tls->credentials);
    free(tls);
}

bool wmq_random(uint8_t *data, size_t size) { return gnutls_rnd(GNUTLS_RND_RANDOM, data, size) == 0; }
