/* Joins the reference game, walks east for a second, and logs out.
 *
 *     worldmesh serve --bots 25
 *     walk 127.0.0.1:7777 CERTIFICATE_SHA256
 */
#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include <worldmesh.h>

static void on_enter(wm_client *client, wm_entity *entity) {
    wm_vec pos = wm_entity_at(client, entity, wm_screen_tick(client)).pos;
    printf("%s %016" PRIx64 " is at %.0f, %.0f\n", entity->kind->name, entity->id, pos.x, pos.y);
}

static void on_tick(wm_client *client) {
    int *steps = wm_user(client);
    if (++*steps <= 30) {
        wm_draft control = wm_input(client, "control");
        wm_set_float(wm_at(control, "X"), 1);
        wm_send(control);
    } else {
        wm_vec pos = wm_confirmed(client).pos;
        printf("walked to %.0f, %.0f\n", pos.x, pos.y);
        wm_logout(client);
    }
}

static void on_mistake(wm_client *client, const char *message) { wm_close(client, message); }

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("usage: walk HOST:PORT [CERTIFICATE_SHA256]\n", stderr);
        return 2;
    }
    int steps = 0;
    wm_options options = {
        .address = argv[1],
        .certificate_sha256 = argv[2],
        .guest = "ada",
        .transport = wm_quic_transport(),
        .handlers = {.enter = on_enter, .tick = on_tick, .mistake = on_mistake},
        .user = &steps,
    };
    wm_client *client = wm_client_new(&options);
    if (!client) return 1;

    const struct timespec frame = {.tv_nsec = 16000000};
    while (wm_poll(client, now_ms()) != WM_CLOSED) nanosleep(&frame, NULL);

    const wm_error *error = wm_client_error(client);
    printf("%s: %s\n", wm_code_name(error->code), error->reason);
    int status = error->code == WM_CODE_LOGGED_OUT ? 0 : 1;
    wm_client_free(client);
    return status;
}
