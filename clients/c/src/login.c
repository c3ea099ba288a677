/* The messages of a login: hello, queue, welcome, nodes and transfer. */
#include "client.h"

#include <stdlib.h>
#include <string.h>

/* The largest whole number of which a double has every bit. */
#define MAX_TICK 9007199254740992.0

static void write_text(wmi_buffer *to, const char *text) { wmi_append(to, text, strlen(text)); }

static void write_member(wmi_buffer *to, const char *key, const char *text) {
    write_text(to, ",");
    wmi_json_write_string(to, key);
    write_text(to, ":");
    wmi_json_write_string(to, text);
}

void wmi_say_hello(wm_client *client, wmi_link *link) {
    wmi_buffer hello = {.memory = &client->memory};
    link->resuming = client->resume != NULL;
    link->known_world = wmi_arena_string(&link->strings, client->world ? client->world->sha256 : "");
    wmi_write_fixed(&hello, WMI_MESSAGE_HELLO, 1);
    write_text(&hello, "{\"version\":2");
    if (client->resume) write_member(&hello, "resume", client->resume);
    else if (client->token) write_member(&hello, "token", client->token);
    else if (client->guest) write_member(&hello, "guest", client->guest);
    write_text(&hello, ",\"capabilities\":[\"spaces\",\"transfer\",\"rest\"");
    write_text(&hello, client->handlers.queued ? ",\"queue\"]" : "]");
    if (*link->known_world) write_member(&hello, "world_sha256", link->known_world);
    write_text(&hello, "}");
    wmi_set_phase(client, link, WMI_GREETING);
    if (hello.size > WMI_MAX_HELLO)
        wmi_link_end(link, WM_CODE_OPTIONS, "the token is too long: a hello has at most 8,192 bytes");
    wmi_send_message(client, link, hello.data, hello.size, NULL, 0);
    wmi_buffer_free(&hello);
}

void wmi_present_ticket(wm_client *client, wmi_link *link) {
    wmi_buffer hello = {.memory = &client->memory};
    wmi_write_fixed(&hello, WMI_MESSAGE_HELLO, 1);
    write_text(&hello, "{\"version\":2");
    write_member(&hello, "ticket", link->ticket);
    write_text(&hello, ",\"capabilities\":[\"transfer\"]}");
    link->resuming = true;
    wmi_set_phase(client, link, WMI_GREETING);
    wmi_send_message(client, link, hello.data, hello.size, NULL, 0);
    wmi_buffer_free(&hello);
}

void wmi_forget_worlds(wmi_session *session, const char *keep, const char *keep_too) {
    for (wmi_world **at = &session->worlds; *at;) {
        wmi_world *world = *at;
        if (keep && (strcmp(world->sha256, keep) == 0 || strcmp(world->sha256, keep_too) == 0)) {
            at = &world->next;
        } else {
            *at = world->next;
            wmi_world_release(world);
        }
    }
}

/* Returns the session's own, or NULL if the reader has failed. */
static wmi_world *world_of(wmi_session *session, wmi_arena *arena, const wm_json *welcome, wmi_reader *from) {
    for (wmi_world *known = session->worlds; known; known = known->next) {
        if (strcmp(known->sha256, wmi_text_at(welcome, "world_sha256")) == 0) return known;
    }
    if (!wm_json_get(welcome, "world")) wmi_fail(from, "a welcome leaves out a world that the client has never had");
    wmi_world *world = wmi_world_new(arena, welcome, from);
    if (!world) return NULL;
    world->next = session->worlds;
    return session->worlds = world;
}

static void replace_welcome(wm_client *client, const wm_json *json, wmi_world *world) {
    wmi_arena strings = {.memory = &client->memory};
    const wm_welcome *last = wm_last_welcome(client);
    const char *space = wmi_text_at(json, "space");
    wm_welcome welcome = {.world = &world->described};
    welcome.player = wmi_arena_string(&strings, wmi_text_at(json, "player"));
    welcome.avatar = strtoull(wmi_text_at(json, "avatar"), NULL, 16);
    welcome.space = wmi_arena_string(&strings, *space ? space : "world");
    welcome.instance = wmi_arena_string(&strings, wmi_text_at(json, "instance"));
    welcome.resume_token = wmi_arena_string(&strings, wmi_text_at(json, "resume_token"));
    welcome.new_space =
        !last || strcmp(last->space, welcome.space) != 0 || strcmp(last->instance, welcome.instance) != 0;
    wmi_set_string(&client->memory, &client->resume, welcome.resume_token);
    wmi_arena_free(&client->welcome_memory);
    client->welcome_memory = strings;
    client->welcome = welcome;
    wmi_world_hold(world);
    wmi_world_release(client->world);
    client->world = world;
}

/* Makes the candidate the session's link. */
static void adopt(wm_client *client, wmi_link *link) {
    wmi_session *session = &client->session;
    if (session->link) client->stats.reconnects++;
    wmi_link_free(client, &session->link);
    wmi_link_free(client, &session->transfer);
    session->link = link;
    session->candidate = NULL;
    session->displacing = false;
    session->self = (wm_server){NULL, NULL, NULL};
    wmi_set_phase(client, link, WMI_JOINED);
    wmi_forget_worlds(session, client->world->sha256, link->known_world);
}

static void take_welcome(wm_client *client, wmi_link *link, wmi_arena *arena, const wm_json *json, wmi_reader *from) {
    static const uint8_t ready = WMI_MESSAGE_READY;
    if (wmi_number_at(json, "version") != WMI_VERSION) wmi_fail(from, "a welcome is of another version");
    wmi_world *world = from->error ? NULL : world_of(&client->session, arena, json, from);
    if (!world || !wmi_check_bindings(client, &world->described)) return;
    bool restart = link->phase == WMI_JOINED;
    wmi_replica_end(client, restart);
    replace_welcome(client, json, world);
    wmi_replica_begin(client, (int64_t)wmi_count_at(json, "tick", MAX_TICK));
    if (restart) {
        link->era = (link->era + 1) & 15;
        wmi_send_message(client, link, &ready, 1, NULL, 0);
    } else {
        adopt(client, link);
    }
    wmi_reliable_begin(client, restart);
    if (client->handlers.welcome && wmi_running(client)) client->handlers.welcome(client, &client->welcome);
    wmi_enter_state(client, WM_CONNECTED);
    wmi_reliable_report(client);
}

/* A client that pins nothing verifies every node by authority. */
static wm_server server_of(const wm_client *client, const wm_json *node) {
    const char *named = wmi_text_at(node, "certificate_sha256");
    const char *pin = !client->pin ? "" : *named ? named : client->pin;
    return (wm_server){wmi_text_at(node, "address"), pin, wmi_text_at(node, "websocket_url")};
}

static void take_nodes(wm_client *client, wmi_arena *arena, const wm_json *json) {
    wmi_session *session = &client->session;
    const wm_json *node = wmi_first_at(json, "others");
    wm_server *others = wmi_arena_alloc(arena, wmi_json_length(node), sizeof *others);
    if (!others) return;
    session->others = others;
    for (session->other_count = 0; node; node = node->next) others[session->other_count++] = server_of(client, node);
    session->self = server_of(client, wm_json_get(json, "self"));
    session->patience_ms = wmi_number_at(json, "patience_ms");
    wmi_arena old = session->node_memory;
    session->node_memory = *arena;
    *arena = old;
}

static void take_place(wm_client *client, const wm_json *json) {
    if (!client->handlers.queued) return;
    client->handlers.queued(client, (int)wmi_count_at(json, "place", 1e9), (int)wmi_count_at(json, "length", 1e9));
}

void wmi_session_message(wm_client *client, wmi_link *link, wmi_reader *from) {
    uint8_t type = wmi_read_u8(from);
    bool joined = link->phase == WMI_JOINED;
    if (!joined && link->phase != WMI_GREETING) {
        wmi_fail(from, "it has come before the hello");
    } else if (type == WMI_MESSAGE_WELCOME || type == (joined ? WMI_MESSAGE_NODES : WMI_MESSAGE_QUEUE) ||
               (joined && type == WMI_MESSAGE_TRANSFER)) {
        wmi_arena arena = {.memory = &client->memory};
        const wm_json *json = wmi_json_parse(&arena, from);
        if (json && type == WMI_MESSAGE_WELCOME) take_welcome(client, link, &arena, json, from);
        if (json && type == WMI_MESSAGE_NODES) take_nodes(client, &arena, json);
        if (json && type == WMI_MESSAGE_QUEUE) take_place(client, json);
        if (json && type == WMI_MESSAGE_TRANSFER)
            wmi_transfer_begin(client, server_of(client, wm_json_get(json, "to")), wmi_text_at(json, "ticket"));
        wmi_arena_free(&arena);
    } else if (joined && type == WMI_MESSAGE_SWITCH) {
        wmi_transfer_switch(client, link, from);
    } else if (joined) {
        wmi_receive_message(client, type, from);
    }
}

const wm_welcome *wm_last_welcome(const wm_client *client) { return client->world ? &client->welcome : NULL; }
