/* A second connection, to the avatar's node, that is to continue the first. Until the first says to switch, snapshots
 * are taken from both and per-tick inputs go on both, but the second's stream is only kept. */
#include "client.h"

/* How long the server's ticket is good for. */
#define TRANSFER_MS 15000

void wmi_transfer_begin(wm_client *client, wm_server to, const char *ticket) {
    wmi_session *session = &client->session;
    wmi_link_free(client, &session->transfer);
    session->transfer = wmi_dial(client, to);
    session->transfer_at = client->now;
    if (session->transfer) session->transfer->ticket = wmi_arena_string(&session->transfer->strings, ticket);
}

void wmi_transfer_switch(wm_client *client, wmi_link *link, wmi_reader *from) {
    wmi_reliable_confirm(client, from);
    if (from->error) return;
    link->switched = true;
    wmi_link_end(link, WM_CODE_MOVED, "the connection goes on at another node");
}

/* If the second connection has ended meanwhile, the session then deals with that as with any other. */
static void switch_over(wm_client *client) {
    static const uint8_t logout = WMI_MESSAGE_LOGOUT;
    wmi_session *session = &client->session;
    wmi_link *next = session->transfer;
    next->era = session->link->era;
    next->phase_at = session->link->phase_at;
    next->heard_at = client->now;
    if (next->phase != WMI_ENDED) next->phase = WMI_JOINED;
    wmi_link_free(client, &session->link);
    session->link = next;
    session->transfer = NULL;
    session->self = (wm_server){NULL, NULL, NULL};
    client->stats.transfers++;
    client->reliable.shut = false;
    if (next->phase == WMI_JOINED) wmi_reliable_flush(client);
    if (session->leaving) wmi_send_message(client, next, &logout, 1, NULL, 0);
    wmi_link_read_frames(client, next);
}

void wmi_transfer_poll(wm_client *client) {
    wmi_session *session = &client->session;
    wmi_link *next = session->transfer;
    if (next && session->link->switched && next->resuming) {
        switch_over(client);
        wmi_link_receive(client, next);
    } else if (!next) {
        return;
    } else if (session->link->phase == WMI_ENDED || session->displacing ||
               client->now - session->transfer_at >= TRANSFER_MS) {
        wmi_link_free(client, &session->transfer);
    } else {
        next->era = session->link->era;
        wmi_link_receive(client, next);
        if (next->phase == WMI_ANSWERED) wmi_present_ticket(client, next);
    }
}
