/* A client's life, and its poll. */
#include "client.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_RECONNECT_MS 120000

const char *wm_code_name(wm_code code) {
    static const char *const names[] = {"no_memory",  "options",  "unreachable", "lost",     "closed",
                                        "logged_out", "protocol", "version",     "denied",   "session_ended",
                                        "replaced",   "full",     "unavailable", "shutdown", "too_slow",
                                        "unreadable", "moved",    "limit",       "kicked",   "banned"};
    if (code == WM_CODE_MISMATCH) return "mismatch";
    return code >= WM_CODE_NO_MEMORY && code <= WM_CODE_BANNED ? names[code - WM_CODE_NO_MEMORY] : "unknown";
}

static void check_options(wm_client *client) {
    const wm_transport *transport = &client->transport;
    if (!transport->dial || !transport->receive || !transport->send || !transport->close)
        wmi_end(client, WM_CODE_OPTIONS, "the options have no transport: give wm_quic_transport(), or your own");
    if (!client->address) wmi_end(client, WM_CODE_OPTIONS, "the options have no address: give the server's HOST:PORT");
    if (!client->token && !client->guest && !client->resume)
        wmi_end(client, WM_CODE_OPTIONS, "the options do not say who the player is: give token, guest or resume");
}

wm_client *wm_client_new(const wm_options *options) {
    wmi_memory first = wmi_memory_of(options->allocator);
    wm_client *client = wmi_alloc(&first, sizeof *client);
    if (!client) return NULL;
    client->memory = first;
    wmi_memory *memory = &client->memory;
    client->scratch.memory = client->welcome_memory.memory = client->session.node_memory.memory = memory;
    client->transport = options->transport;
    client->handlers = options->handlers;
    client->user = options->user;
    client->reconnect_ms = options->reconnect_ms == 0 ? DEFAULT_RECONNECT_MS : options->reconnect_ms;
    wmi_set_string(memory, &client->address, options->address);
    wmi_set_string(memory, &client->pin, options->certificate_sha256);
    wmi_set_string(memory, &client->token, options->token);
    wmi_set_string(memory, &client->guest, options->guest);
    wmi_set_string(memory, &client->resume, options->resume);
    if (wmi_running(client)) check_options(client);
    return client;
}

bool wmi_running(wm_client *client) {
    if (client->memory.failed) wmi_end(client, WM_CODE_NO_MEMORY, "the allocator has no more memory");
    return client->state != WM_CLOSED;
}

void wmi_end(wm_client *client, wm_code code, const char *reason) {
    if (client->state == WM_CLOSED) return;
    wm_error error = {.code = code}; /* reason may be the client's own. */
    wmi_copy_text(error.reason, sizeof error.reason, (const uint8_t *)reason, strlen(reason));
    client->error = error;
    client->state = WM_CLOSED;
}

void wmi_enter_state(wm_client *client, wm_state state) {
    if (client->state == state || !wmi_running(client)) return;
    client->state = state;
    if (client->handlers.state) client->handlers.state(client, state, wm_client_error(client));
}

/* Hangs up and tells the game, if the client has ended. The last view stays. */
static void settle(wm_client *client) {
    if (client->busy || client->settled || wmi_running(client)) return;
    client->settled = true;
    wmi_link_free(client, &client->session.link);
    wmi_link_free(client, &client->session.candidate);
    wmi_link_free(client, &client->session.transfer);
    wmi_reliable_end(client);
    wmi_reliable_report(client);
    if (client->handlers.state) client->handlers.state(client, WM_CLOSED, &client->error);
}

void wm_client_free(wm_client *client) {
    if (!client) return;
    wm_close(client, NULL);
    wmi_replica_end(client, true);
    wmi_world_release(client->world);
    wmi_forget_worlds(&client->session, NULL, NULL);
    wmi_arena_free(&client->session.node_memory);
    wmi_arena_free(&client->welcome_memory);
    wmi_buffer_free(&client->scratch);
    wmi_free(&client->memory, client->typed_handlers, client->bindings.typed_size);
    char **strings[] = {&client->address, &client->pin, &client->token, &client->guest, &client->resume};
    for (size_t i = 0; i < sizeof strings / sizeof *strings; i++) wmi_set_string(&client->memory, strings[i], NULL);
    wmi_memory last = client->memory;
    wmi_free(&last, client, sizeof *client);
}

static bool can_send(wm_client *client) {
    const wmi_link *link = client->session.link;
    return wmi_running(client) && link && link->phase == WMI_JOINED;
}

void wmi_flush(wm_client *client) {
    if (client->busy || !can_send(client)) return;
    wmi_reliable_flush(client);
    wmi_outbox_flush(client);
}

static void run_ticks(wm_client *client) {
    wmi_clock_advance(&client->clock, client->now);
    while (!client->session.leaving && wmi_running(client) && wmi_outbox_take_tick(client)) {
        if (client->handlers.tick) client->handlers.tick(client);
        /* The server takes two new inputs in a datagram for loss. */
        if (can_send(client)) wmi_outbox_flush(client);
    }
}

wm_state wm_poll(wm_client *client, double now_ms) {
    if (client->busy) {
        wmi_end(client, WM_CODE_CLOSED, "a handler has called wm_poll: call it only from the game's loop");
        return client->state;
    }
    wmi_session *session = &client->session;
    client->now = now_ms;
    client->busy = true;
    /* Receiving comes first, so that a long frame of the game's is not taken for a silent server. */
    if (session->link) wmi_link_receive(client, session->link);
    if (wmi_running(client)) wmi_transfer_poll(client);
    if (session->candidate) wmi_link_receive(client, session->candidate);
    if (wmi_running(client)) wmi_supervise(client);
    if (client->world) run_ticks(client);
    client->busy = false;
    wmi_flush(client);
    settle(client);
    return client->state;
}

void wm_logout(wm_client *client) {
    static const uint8_t logout = WMI_MESSAGE_LOGOUT;
    wmi_session *session = &client->session;
    if (session->leaving || !wmi_running(client)) return;
    session->leaving = true;
    if (!session->link) {
        wm_close(client, "the player has logged out before the login was complete");
    } else if (session->link->phase == WMI_JOINED) {
        wmi_reliable_flush(client);
        wmi_outbox_flush(client);
        wmi_send_message(client, session->link, &logout, 1, NULL, 0);
    }
}

void wm_close(wm_client *client, const char *reason) {
    wmi_end(client, WM_CODE_CLOSED, reason ? reason : "the client has closed");
    settle(client);
}

bool wm_set_token(wm_client *client, const char *token) {
    wmi_set_string(&client->memory, &client->token, token);
    return !client->memory.failed;
}

void wmi_mistake(wm_client *client, const char *format, ...) {
    if (!client->handlers.mistake) return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    client->handlers.mistake(client, message);
}

wm_state wm_client_state(const wm_client *client) { return client->state; }

const wm_error *wm_client_error(const wm_client *client) {
    return client->state == WM_RECONNECTING || client->state == WM_CLOSED ? &client->error : NULL;
}

wm_stats wm_client_stats(const wm_client *client) { return client->stats; }

void *wm_user(const wm_client *client) { return client->user; }
