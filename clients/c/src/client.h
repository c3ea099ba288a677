/* All of a client's state. */
#ifndef WORLDMESH_CLIENT_H
#define WORLDMESH_CLIENT_H

#include "clock.h"
#include "inputs.h"
#include "session.h"
#include "view.h"

#ifdef __GNUC__
#define WMI_PRINTF(at) __attribute__((format(printf, at, at + 1)))
#else
#define WMI_PRINTF(at)
#endif

struct wm_client {
    wmi_memory memory;
    wm_transport transport;
    wm_handlers handlers;
    wm_bindings bindings;
    void *typed_handlers; /* The copy that bindings points at. */
    void *user;
    char *address, *pin, *token, *guest, *resume; /* Each is NULL if there is none. */
    double reconnect_ms;

    double now;
    /* Handlers are running, so what they send and close waits until the client is done with its buffers. */
    bool busy;
    wm_state state;
    wm_error error;
    bool settled; /* The game has been told of WM_CLOSED. */
    wm_stats stats;
    wmi_buffer scratch; /* For what is being encoded. No handler runs while it is in use. */

    wmi_session session;
    wmi_reliable reliable;
    wmi_drafting draft;

    /* A welcome replaces all of these. world is NULL before the first. */
    wmi_world *world;
    wmi_arena welcome_memory;
    wm_welcome welcome;
    wmi_view view;
    wmi_clock clock;
    wmi_prediction prediction;
    wmi_sequencer sequencer;
    wmi_outbox outbox;
};

/* Whether the client goes on. A failed allocation is noticed here. */
bool wmi_running(wm_client *client);
/* Ends the client for good. Only the first end counts, and the game is told once no handler is running. */
void wmi_end(wm_client *client, wm_code code, const char *reason);
/* Changes to any state but WM_CLOSED, and tells the game. */
void wmi_enter_state(wm_client *client, wm_state state);
void wmi_mistake(wm_client *client, const char *format, ...) WMI_PRINTF(2);
/* Ends the client, and returns false, if its bindings do not fit a game. */
bool wmi_check_bindings(wm_client *client, const wm_world *world);
/* Sends what is waiting, unless handlers are running. */
void wmi_flush(wm_client *client);

#endif
