#define _POSIX_C_SOURCE 200809L

#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* Holds what arrives during a long frame of the game's. */
#define RECEIVE_BUFFER (1 << 20)

struct wmq_socket {
    int descriptor;
    ngtcp2_path_storage path;
    bool refused;
};

static bool connect_to(wmq_socket *udp, const struct addrinfo *remote) {
    const int room = RECEIVE_BUFFER;
    struct sockaddr_storage local;
    socklen_t local_size = sizeof local;
    int descriptor = udp->descriptor = socket(remote->ai_family, SOCK_DGRAM, 0);
    if (descriptor < 0 || fcntl(descriptor, F_SETFL, O_NONBLOCK) != 0 || fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0 ||
        connect(descriptor, remote->ai_addr, remote->ai_addrlen) != 0 ||
        getsockname(descriptor, (struct sockaddr *)&local, &local_size) != 0)
        return false;
    setsockopt(descriptor, SOL_SOCKET, SO_RCVBUF, &room, sizeof room); /* A smaller one only loses more. */
    ngtcp2_path_storage_init(&udp->path, (struct sockaddr *)&local, local_size, remote->ai_addr, remote->ai_addrlen,
                             NULL);
    return true;
}

wmq_socket *wmq_socket_open(const char *host, const char *port, bool *is_name, const char **error) {
    struct addrinfo hints = {.ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV}, *found;
    int status = getaddrinfo(host, port, &hints, &found);
    *is_name = status != 0;
    hints.ai_flags = AI_NUMERICSERV;
    if (*is_name) status = getaddrinfo(host, port, &hints, &found);
    if (status != 0) {
        *error = gai_strerror(status);
        return NULL;
    }
    /* IPv4 comes first, as it does for the server when it listens on a name. */
    const struct addrinfo *remote = found;
    while (remote && remote->ai_family != AF_INET) remote = remote->ai_next;
    wmq_socket *udp = calloc(1, sizeof *udp);
    if (!udp || !connect_to(udp, remote ? remote : found)) {
        *error = strerror(errno);
        if (udp) wmq_socket_close(udp);
        udp = NULL;
    }
    freeaddrinfo(found);
    return udp;
}

const ngtcp2_path *wmq_socket_path(const wmq_socket *udp) { return &udp->path.path; }

size_t wmq_socket_receive(wmq_socket *udp, uint8_t *packet, size_t room) {
    ssize_t size = recv(udp->descriptor, packet, room, 0);
    if (size < 0 && errno == ECONNREFUSED) udp->refused = true;
    return size > 0 ? (size_t)size : 0;
}

void wmq_socket_send(wmq_socket *udp, const uint8_t *packet, size_t size) {
    if (send(udp->descriptor, packet, size, 0) < 0 && errno == ECONNREFUSED) udp->refused = true;
}

bool wmq_socket_refused(const wmq_socket *udp) { return udp->refused; }

void wmq_socket_close(wmq_socket *udp) {
    if (udp->descriptor >= 0) close(udp->descriptor);
    free(udp);
}

ngtcp2_tstamp wmq_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (ngtcp2_tstamp)now.tv_sec * NGTCP2_SECONDS + (ngtcp2_tstamp)now.tv_nsec;
}
