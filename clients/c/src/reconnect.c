/* When to dial, whom, and when to give up. */
#include "client.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A living node is never quiet for the first, and after the second it is worth dialling the same node again. */
#define DOUBT_MS 1000
#define REDIAL_MS 5000
#define PAD_MS 250
#define FIRST_DIAL_MS 10000
#define DIAL_MS 4000
/* The server's time for a login, and the longest between two messages about the queue. */
#define LOGIN_MS 12000
/* The wait between rounds doubles from one to the other. */
#define SHORTEST_WAIT_MS 250
#define LONGEST_WAIT_MS 2000
/* How soon after its login a connection must end to count as a failed attempt. */
#define SHORT_LIVED_MS 1000

/* From 0 to under 1. The avatar's id makes it differ among the clients that have lost one node. */
static double chance(wm_client *client) {
    uint64_t *state = &client->session.random;
    *state = (*state + client->welcome.avatar) * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (double)(*state >> 32) / 4294967296.0;
}

static void wait_up_to(wm_client *client, double ms) {
    client->session.dial_at = client->now + ms * (1 + chance(client)) / 2;
}

static double silent_ms(const wm_client *client) {
    const wmi_link *link = client->session.link;
    return link && link->phase == WMI_JOINED ? client->now - link->heard_at : HUGE_VAL;
}

static bool needs_connection(const wm_client *client) { return silent_ms(client) >= DOUBT_MS; }

static bool may_retry(wm_code code) {
    switch (code) {
    case WM_CODE_UNREACHABLE:
    case WM_CODE_LOST:
    case WM_CODE_FULL:
    case WM_CODE_UNAVAILABLE:
    case WM_CODE_SHUTDOWN:
    case WM_CODE_TOO_SLOW:
    case WM_CODE_MOVED:
    case WM_CODE_LIMIT: return true;
    default: return false;
    }
}

/* Forgets a session that is over, and returns whether the player can log in afresh. */
static bool forget_session(wm_client *client) {
    wmi_set_string(&client->memory, &client->resume, NULL);
    return client->token || client->guest;
}

static void begin_outage(wm_client *client, const wm_error *cause) {
    wmi_session *session = &client->session;
    client->error = *cause;
    if (client->state == WM_RECONNECTING) return;
    session->turn = 0;
    session->wait_ms = SHORTEST_WAIT_MS;
    session->dial_at = client->now;
    session->give_up_at = client->now + client->reconnect_ms;
    bool short_lived = client->now - session->link->phase_at < SHORT_LIVED_MS && cause->code != WM_CODE_MOVED;
    if (short_lived || cause->code == WM_CODE_LIMIT) wait_up_to(client, LONGEST_WAIT_MS);
    wmi_enter_state(client, WM_RECONNECTING);
}

static void on_link_end(wm_client *client, wmi_link *link) {
    const wmi_session *session = &client->session;
    wm_code code = link->error.code;
    wmi_hang_up(client, link);
    bool worth_it = may_retry(code) || (code == WM_CODE_SESSION_ENDED && forget_session(client)) ||
                    (code == WM_CODE_REPLACED && session->displacing);
    if (worth_it && !session->leaving && client->reconnect_ms > 0) begin_outage(client, &link->error);
    else wmi_end(client, code, link->error.reason);
}

static void watch_link(wm_client *client, wmi_link *link) {
    static const wm_error silence = {WM_CODE_LOST, "the server has gone silent"};
    wmi_session *session = &client->session;
    if (link->phase == WMI_ENDED) {
        if (link->connection) on_link_end(client, link);
        return;
    }
    /* The server repeats a close that was lost only in answer to a packet. */
    if ((session->leaving || needs_connection(client)) && client->now - session->padded_at >= PAD_MS) {
        session->padded_at = client->now;
        wmi_send_padding(client, link);
    }
    if (!needs_connection(client)) {
        session->displacing = session->displacing && session->candidate;
        wmi_enter_state(client, WM_CONNECTED);
    } else if (client->state == WM_CONNECTED && client->reconnect_ms > 0 && !session->leaving) {
        begin_outage(client, &silence);
    }
}

static void on_candidate_end(wm_client *client) {
    wmi_session *session = &client->session;
    wmi_link *failed = session->candidate;
    const wm_error *error = &failed->error;
    session->candidate = NULL;
    wmi_hang_up(client, failed);
    if (error->code == WM_CODE_SESSION_ENDED && failed->resuming && needs_connection(client) &&
        forget_session(client)) {
        session->candidate = wmi_dial(client, failed->server);
    } else if (session->link && may_retry(error->code)) {
        client->error = *error;
        if (error->code == WM_CODE_LIMIT) wait_up_to(client, LONGEST_WAIT_MS);
    } else if (needs_connection(client)) {
        wmi_end(client, error->code, error->reason);
    }
    wmi_link_free(client, &failed);
}

static void time_out(wmi_link *link, wm_code code, const char *hint) {
    char reason[sizeof link->error.reason];
    snprintf(reason, sizeof reason, "the server at %.255s did not answer in time%s", link->server.address, hint);
    wmi_link_end(link, code, reason);
}

static void watch_candidate(wm_client *client, wmi_link *link) {
    wmi_session *session = &client->session;
    double waited_ms = client->now - link->heard_at;
    if (session->leaving || (link->phase < WMI_GREETING && !needs_connection(client))) {
        wmi_link_free(client, &session->candidate);
        return;
    }
    if (link->phase == WMI_DIALING && waited_ms >= (session->link ? DIAL_MS : FIRST_DIAL_MS)) {
        time_out(link, WM_CODE_UNREACHABLE, ": check the address, and that UDP gets through");
    } else if (link->phase == WMI_GREETING && waited_ms >= LOGIN_MS) {
        time_out(link, WM_CODE_LOST, "");
    } else if (link->phase == WMI_ANSWERED && silent_ms(client) >= session->patience_ms) {
        session->displacing = true;
        wmi_say_hello(client, link);
    }
    if (link->phase == WMI_ENDED) on_candidate_end(client);
}

static wm_server given_server(const wm_client *client) {
    return (wm_server){client->address, client->pin ? client->pin : "", ""};
}

/* Picks the next server of the round, and returns false if there is none. */
static bool next_server(wm_client *client, wm_server *server) {
    wmi_session *session = &client->session;
    size_t turn = session->turn++;
    if (turn < session->other_count) {
        size_t pick = turn + (size_t)(chance(client) * (double)(session->other_count - turn));
        *server = session->others[pick];
        session->others[pick] = session->others[turn];
        session->others[turn] = *server;
        return true;
    }
    if (silent_ms(client) < REDIAL_MS) return false;
    wm_server same = session->self.address ? session->self : session->link->server, given = given_server(client);
    same.address = session->link->server.address;
    *server = turn == session->other_count ? same : given;
    bool differs =
        strcmp(given.address, same.address) != 0 || strcmp(given.certificate_sha256, same.certificate_sha256) != 0;
    return turn == session->other_count || (turn == session->other_count + 1 && differs);
}

static void dial_next(wm_client *client) {
    wmi_session *session = &client->session;
    wm_server server;
    if (client->now < session->dial_at) return;
    if (next_server(client, &server)) {
        session->candidate = wmi_dial(client, server);
    } else if (client->now >= session->give_up_at) {
        wmi_end(client, client->error.code, client->error.reason);
    } else {
        wait_up_to(client, session->wait_ms);
        if (session->turn > 1) session->wait_ms = fmin(2 * session->wait_ms, LONGEST_WAIT_MS);
        session->turn = 0;
    }
}

void wmi_supervise(wm_client *client) {
    wmi_session *session = &client->session;
    if (session->link) watch_link(client, session->link);
    if (session->candidate && wmi_running(client)) watch_candidate(client, session->candidate);
    if (session->candidate || !wmi_running(client)) return;
    if (!session->link) session->candidate = wmi_dial(client, given_server(client));
    else if (!session->leaving && client->state == WM_RECONNECTING) dial_next(client);
    else if (session->link->phase == WMI_ENDED) wmi_end(client, WM_CODE_LOST, "there is no connection to log out on");
}
