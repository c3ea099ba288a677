/* All that the QUIC transport needs of the operating system: a UDP socket and a clock. */
#ifndef WORLDMESH_QUIC_SYSTEM_H
#define WORLDMESH_QUIC_SYSTEM_H

#include <stdbool.h>

#include <ngtcp2/ngtcp2.h>

typedef struct wmq_socket wmq_socket;

/* Returns a socket that never blocks, or NULL and why. is_name is set unless the host is an IP address. */
wmq_socket *wmq_socket_open(const char *host, const char *port, bool *is_name, const char **error);
const ngtcp2_path *wmq_socket_path(const wmq_socket *udp);
/* Returns the size of the next packet, or 0 if there is none. */
size_t wmq_socket_receive(wmq_socket *udp, uint8_t *packet, size_t room);
/* A packet that cannot be sent is lost. */
void wmq_socket_send(wmq_socket *udp, const uint8_t *packet, size_t size);
/* Whether the host has said that nothing listens on the port. */
bool wmq_socket_refused(const wmq_socket *udp);
void wmq_socket_close(wmq_socket *udp);

ngtcp2_tstamp wmq_now(void);

#endif
