/* Keeps a player logged in, over as many connections as it takes. */
#ifndef WORLDMESH_SESSION_H
#define WORLDMESH_SESSION_H

#include "world.h"

typedef enum wmi_phase {
    WMI_DIALING,
    WMI_ANSWERED, /* The hello waits until the old connection's node has had its time. */
    WMI_GREETING, /* The hello has gone out. */
    WMI_JOINED,
    WMI_ENDED
} wmi_phase;

/* One connection, as messages and datagrams. */
typedef struct wmi_link {
    void *connection;
    wmi_arena strings;
    wm_server server;
    wmi_phase phase;
    wm_error error; /* Why it has ended. */
    double heard_at, phase_at;
    uint8_t era;
    bool resuming;           /* Its hello had a resume token, or a ticket. */
    bool switched;           /* It has said that the session's transfer continues it. */
    const char *ticket;      /* That of a transfer. */
    const char *known_world; /* The hash that its hello had. */
    wmi_buffer unread;       /* The start of a frame. */
} wmi_link;

typedef struct wmi_session {
    wmi_link *link;      /* That of the last welcome. */
    wmi_link *candidate; /* The one that is being made. */
    wmi_link *transfer;  /* The one to the avatar's node, since transfer_at. */
    double transfer_at;
    wmi_world *worlds;
    bool leaving;
    bool displacing; /* A hello has gone out that may have displaced link. */
    double padded_at;

    /* From the last nodes message. self has only a pin and a URL. */
    wmi_arena node_memory;
    wm_server self, *others;
    size_t other_count;
    double patience_ms;

    /* An outage is tried in rounds: the others, the same node, and the options' address. */
    size_t turn;
    double dial_at, wait_ms, give_up_at;
    uint64_t random;
} wmi_session;

/* link.c */
/* Returns NULL for lack of memory. */
wmi_link *wmi_dial(wm_client *client, wm_server server);
void wmi_set_phase(const wm_client *client, wmi_link *link, wmi_phase phase);
/* Passes on what has arrived, to wmi_receive_snapshot and wmi_session_message. */
void wmi_link_receive(wm_client *client, wmi_link *link);
/* Passes on the whole frames that the link has kept. */
void wmi_link_read_frames(wm_client *client, wmi_link *link);
void wmi_send_message(wm_client *client, wmi_link *link, const uint8_t *head, size_t head_size, const uint8_t *rest,
                      size_t rest_size);
/* It adds the era to the first byte, and repeats inputs on the transfer. */
void wmi_send_datagram(wm_client *client, wmi_link *link, uint8_t *data, size_t size);
void wmi_send_padding(wm_client *client, wmi_link *link);
/* Only the first end of a link counts. */
void wmi_link_end(wmi_link *link, wm_code code, const char *reason);
/* Hangs up, but keeps what the link knows. Not for a link that is receiving. */
void wmi_hang_up(wm_client *client, wmi_link *link);
/* Hangs up, frees the link and leaves NULL. It takes NULL. */
void wmi_link_free(wm_client *client, wmi_link **link);

/* login.c */
void wmi_say_hello(wm_client *client, wmi_link *link);
void wmi_present_ticket(wm_client *client, wmi_link *link);
void wmi_session_message(wm_client *client, wmi_link *link, wmi_reader *from);
/* Forgets the worlds but for those of the two hashes. */
void wmi_forget_worlds(wmi_session *session, const char *keep, const char *keep_too);

/* transfer.c */
void wmi_transfer_begin(wm_client *client, wm_server to, const char *ticket);
/* Takes a switch message. The next wmi_transfer_poll acts on it, since the link is receiving. */
void wmi_transfer_switch(wm_client *client, wmi_link *link, wmi_reader *from);
void wmi_transfer_poll(wm_client *client);

/* reconnect.c */
/* Acts on connections that have ended, gone silent or taken too long, and dials when that is due. */
void wmi_supervise(wm_client *client);

#endif
