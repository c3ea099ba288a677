/* Times the client on recorded snapshots, for BenchmarkDecoding in clients/, which describes the file.
 *   decoding FILE ROUNDS */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "worldmesh.h"

#define HEADER 9

/* A connection on which the packets from at to due have arrived. */
typedef struct playback {
    const uint8_t *at, *due;
    bool open;
} playback;

static uint32_t u32_at(const uint8_t *at) {
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static const uint8_t *after(const uint8_t *packet) { return packet + HEADER + u32_at(packet + 5); }

static void *dial(void *user, const wm_server *server) {
    (void)server;
    return user;
}

static wm_io receive(void *connection, const uint8_t **data, size_t *size) {
    playback *p = connection;
    const uint8_t *packet = p->at;
    if (!p->open) {
        p->open = true;
        return WM_IO_OPEN;
    }
    if (packet == p->due) return WM_IO_NONE;
    p->at = after(packet);
    *data = packet + HEADER;
    *size = (size_t)(p->at - *data);
    return packet[0] ? WM_IO_DATAGRAM : WM_IO_STREAM;
}

static void discard(void *connection, wm_io channel, const uint8_t *data, size_t size) {
    (void)connection, (void)channel, (void)data, (void)size;
}

static void hang_up(void *connection) { (void)connection; }

int main(int argc, char **argv) {
    static uint8_t recording[1 << 22];
    FILE *file = argc == 3 ? fopen(argv[1], "rb") : NULL;
    if (!file) return EXIT_FAILURE;
    const uint8_t *end = recording + fread(recording, 1, sizeof recording, file);
    fclose(file);

    double fastest = INFINITY;
    wm_stats stats = {0};
    int others = 0;
    for (int rounds = atoi(argv[2]); rounds > 0; rounds--) {
        playback p = {recording, recording, false};
        wm_options options = {.address = "recording:1", .guest = "ada", .transport = {dial, receive, discard, hang_up, &p}};
        wm_client *client = wm_client_new(&options);
        while (!p.open) wm_poll(client, 0);
        wm_poll(client, 0); /* It says hello, and then gets the welcome. */
        p.due = after(p.at);
        wm_poll(client, 0);
        clock_t began = clock();
        while (p.at < end) {
            p.due = after(p.at);
            if (wm_poll(client, u32_at(p.at + 1)) == WM_CLOSED) {
                puts(wm_client_error(client)->reason);
                return EXIT_FAILURE;
            }
        }
        fastest = fmin(fastest, 1000.0 * (double)(clock() - began) / CLOCKS_PER_SEC);
        stats = wm_client_stats(client);
        others = 0;
        for (wm_entity *e = wm_next(client, NULL); e; e = wm_next(client, e)) others += e != wm_self(client);
        wm_client_free(client);
    }
    printf("%f %d %d %d\n", fastest, (int)stats.snapshots, others, (int)stats.view_errors);
    return EXIT_SUCCESS;
}
