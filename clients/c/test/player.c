/* The C client's player in the scripted run: see clients/README.md. */
#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "worldmesh.h"

#define FRAME_MS 10

typedef struct player {
    double x, y;
    long steps;
} player;

static void print_text(const char *key, const char *text) {
    printf(",\"%s\":\"", key);
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\') printf("\\u%04x", (unsigned)*text);
        else putchar(*text);
    }
    putchar('"');
}

static void print_id(const char *key, wm_id id) { printf(",\"%s\":\"%016" PRIx64 "\"", key, id); }
static void print_pos(const char *key, wm_body body) { printf(",\"%s\":[%.17g,%.17g]", key, body.pos.x, body.pos.y); }
static void begin(const char *event) { printf("{\"event\":\"%s\"", event); }

static void end(void) {
    puts("}");
    fflush(stdout);
}

static void on_welcome(wm_client *client, const wm_welcome *welcome) {
    (void)client;
    begin("welcome");
    print_id("avatar", welcome->avatar);
    print_text("space", welcome->space);
    end();
}

static void on_state(wm_client *client, wm_state state, const wm_error *error) {
    (void)client;
    if (state != WM_CLOSED || error->code == WM_CODE_CLOSED) return;
    begin("closed");
    print_text("code", wm_code_name(error->code));
    print_text("text", error->reason);
    end();
}

static void on_enter(wm_client *client, wm_entity *entity) {
    (void)client;
    begin("enter");
    print_id("id", entity->id);
    end();
}

static void on_leave(wm_client *client, wm_entity *entity, wm_reason reason) {
    (void)reason;
    if (wm_client_state(client) == WM_CLOSED) return;
    begin("leave");
    print_id("id", entity->id);
    end();
}

static void on_notice(wm_client *client, const wm_notice *notice) {
    (void)client;
    begin("notice");
    print_text("text", wm_text(wm_field(notice->fields, "Text")));
    end();
}

static void on_error(wm_client *client, const char *message) {
    (void)client;
    begin("error");
    print_text("text", message);
    end();
}

static void on_tick(wm_client *client) {
    player *p = wm_user(client);
    if (p->steps == 0) return;
    wm_draft walk = wm_input(client, "walk");
    wm_set_float(wm_at(walk, "X"), p->x);
    wm_set_float(wm_at(walk, "Y"), p->y);
    wm_send(walk);
    if (--p->steps > 0) return;
    begin("walked");
    print_pos("predicted", wm_predicted(client));
    end();
}

static void predict(const wm_client *client, wm_body *body, const wm_value *walk) {
    double speed = wm_json_number(wm_shared(client, "speed"));
    body->pos.x += wm_float(wm_field(walk, "X")) * speed;
    body->pos.y += wm_float(wm_field(walk, "Y")) * speed;
}

static void print_entity(const wm_client *client, const wm_entity *entity) {
    const wm_value *items = wm_field(wm_field(entity->components, "bag"), "Items");
    printf("{\"score\":%" PRId64, wm_int(wm_field(entity->fields, "Score")));
    print_id("id", entity->id);
    print_pos("pos", wm_entity_at(client, entity, wm_screen_tick(client)));
    printf(",\"items\":[");
    for (size_t i = 0; i < wm_count(items); i++) printf("%s%" PRId64, i > 0 ? "," : "", wm_int(wm_item(items, i)));
    printf("]}");
}

static void print_view(const wm_client *client) {
    const wm_welcome *welcome = wm_last_welcome(client);
    begin("view");
    printf(",\"connected\":%s", wm_client_state(client) == WM_CONNECTED ? "true" : "false");
    printf(",\"transfers\":%d", (int)wm_client_stats(client).transfers);
    if (welcome) {
        print_id("avatar", welcome->avatar);
        print_text("space", welcome->space);
        print_text("resume_token", welcome->resume_token);
        print_pos("predicted", wm_predicted(client));
        printf(",\"total\":%" PRId64 ",\"entities\":[", wm_int(wm_field(wm_global(client, "tally"), "Total")));
        for (const wm_entity *entity = wm_next(client, NULL); entity;) {
            print_entity(client, entity);
            if ((entity = wm_next(client, entity))) putchar(',');
        }
        putchar(']');
    }
    end();
}

static void obey(wm_client *client, char *command) {
    player *p = wm_user(client);
    char *rest = command + strcspn(command, " ");
    if (*rest) *rest++ = '\0';
    if (strcmp(command, "view") == 0) {
        print_view(client);
    } else if (strcmp(command, "logout") == 0) {
        wm_logout(client);
    } else if (strcmp(command, "walk") == 0) {
        p->x = strtod(rest, &rest);
        p->y = strtod(rest, &rest);
        p->steps = strtol(rest, NULL, 10);
    } else {
        wm_draft input = wm_input(client, command);
        if (strcmp(command, "give") == 0) wm_set_int(wm_at(input, "N"), strtol(rest, NULL, 10));
        else wm_set_text(wm_at(input, strcmp(command, "say") == 0 ? "Text" : "Space"), rest);
        wm_send(input);
    }
}

/* Waits for a frame at most, and returns false once the input has ended. */
static bool read_commands(wm_client *client) {
    static char lines[65536];
    static size_t size;
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&input, 1, FRAME_MS) <= 0) return true;
    ssize_t more = read(STDIN_FILENO, lines + size, sizeof lines - size);
    if (more <= 0) return false;
    size += (size_t)more;
    for (char *newline; (newline = memchr(lines, '\n', size));) {
        *newline = '\0';
        obey(client, lines);
        size -= (size_t)(newline + 1 - lines);
        memmove(lines, newline + 1, size);
    }
    return true;
}

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv) {
    if (argc < 5 || strcmp(argv[1], "quic") != 0) {
        fputs("usage: player quic ADDRESS CERTIFICATE_SHA256 GUEST [RESUME_TOKEN]\n", stderr);
        return 2;
    }
    player p = {0};
    wm_options options = {
        .address = argv[2], .certificate_sha256 = argv[3], .transport = wm_quic_transport(), .user = &p};
    if (argc > 5) options.resume = argv[5];
    else options.guest = argv[4];
    options.handlers = (wm_handlers){.welcome = on_welcome,
                                     .state = on_state,
                                     .enter = on_enter,
                                     .leave = on_leave,
                                     .notice = on_notice,
                                     .tick = on_tick,
                                     .predict = predict,
                                     .mistake = on_error,
                                     .view_error = on_error};
    wm_client *client = wm_client_new(&options);
    if (!client) return 1;
    while (wm_poll(client, now_ms()) != WM_CLOSED && read_commands(client)) continue;
    wm_client_free(client);
    return 0;
}
