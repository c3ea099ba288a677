/* What the client has to say: inputs, from their drafts to their confirmation, and what it predicts of them. */
#ifndef WORLDMESH_INPUTS_H
#define WORLDMESH_INPUTS_H

#include "schedule.h"
#include "value.h"
#include "world.h"

/* Bounds the per-tick inputs that are kept while the server is silent. */
#define WMI_MAX_UNCONFIRMED 128

typedef struct wmi_drafting {
    wm_value value;  /* Its type is NULL while there is no draft. */
    uint64_t serial; /* It goes up whenever a draft ends, which voids the game's places in it. */
} wmi_drafting;

typedef struct wmi_sent {
    wm_value value; /* As the server will read it. */
    uint16_t seq;
    double at;
    wmi_timing timing;
    wm_body predicted; /* Where it was expected to leave the avatar. */
    size_t size;
    uint8_t item[1 + WMI_MAX_INPUT];
} wmi_sent;

/* Spares sending the same input on every tick while the view is at rest: the server repeats it instead. */
typedef struct wmi_hold {
    bool held; /* The newest numbered input is one that the server repeats. Then value is a copy of it. */
    wm_value value;
    int run; /* How many inputs in a row have equalled the last, a tick apart. */
    /* Whether the game has sent an input since the last flush, and when the last flush after one was. */
    bool offered;
    double offered_at;
    size_t size;
    uint8_t item[1 + WMI_MAX_INPUT];
} wmi_hold;

/* A ring of per-tick inputs. The last unsent of them are new. */
typedef struct wmi_outbox {
    wmi_sent inputs[WMI_MAX_UNCONFIRMED];
    size_t first, count, unsent;
    uint16_t next_seq, seen;
    int unacknowledged; /* Snapshots since the last datagram. */
    double sent_at;     /* When that went. */
    wmi_schedule schedule;
    wmi_hold hold;
    double least_latency_ms;
    uint64_t confirmed;
} wmi_outbox;

typedef struct wmi_queued {
    struct wmi_queued *next;
    wmi_world *world; /* The one that it is encoded for. */
    wm_undelivered why;
    uint16_t seen;
    size_t size;
    uint8_t item[];
} wmi_queued;

typedef struct wmi_queue {
    wmi_queued *first, *last;
    size_t count, bytes;
} wmi_queue;

/* Reliable inputs outlast connections. Those in sent have gone out on this one, after confirmed others. */
typedef struct wmi_reliable {
    wmi_queue sent, waiting, given_up;
    uint64_t confirmed;
    bool shut; /* The server reads no more on this connection. */
} wmi_reliable;

typedef struct wmi_prediction {
    wm_body body, settled; /* Where the last input leads, and where the last confirmed one did. */
    wm_vec offset;         /* What was left to hide of past corrections, at offset_at. */
    wm_vec stride;         /* What the screen had yet to show of the latest steps, at stride_at. */
    double offset_at, stride_at, stride_ms;
} wmi_prediction;

/* draft.c */
void wmi_end_draft(wm_client *client);
/* Leaves an input's index and fields in the client's scratch buffer, and the value as the server will read it. Returns
 * an error or NULL. */
const char *wmi_encode_input(wm_client *client, wm_value *input);

/* outbox.c */
void wmi_outbox_reset(wm_client *client);
/* The oldest unconfirmed input is 0. */
wmi_sent *wmi_unconfirmed(wmi_outbox *outbox, size_t index);
/* It takes over the value. */
void wmi_outbox_add(wm_client *client, wm_value value, const wmi_buffer *item, uint16_t seen);
/* Drops the inputs that the view's header includes. */
void wmi_outbox_confirm(wm_client *client);
/* Returns whether a per-tick input is due, and counts it. */
bool wmi_outbox_take_tick(wm_client *client);
void wmi_outbox_flush(wm_client *client);

/* reliable.c */
/* Returns false if too many are waiting, or for lack of memory. */
bool wmi_reliable_add(wm_client *client, const wmi_buffer *item, uint16_t seen);
/* Takes up a welcome, and encodes the waiting inputs for its world. */
void wmi_reliable_begin(wm_client *client, bool restart);
/* Gives up on all inputs. */
void wmi_reliable_end(wm_client *client);
/* Tells the game of the inputs that those two have given up on. */
void wmi_reliable_report(wm_client *client);
/* Takes a taken message, and returns whether it is the connection's last. */
bool wmi_reliable_confirm(wm_client *client, wmi_reader *from);
void wmi_reliable_flush(wm_client *client);

/* convert.c */
/* Whether values of one build's type mean the same in another's. It allows new fields and other sizes. */
bool wmi_means_the_same(const wm_type *old, const wm_type *now);
/* Sets a zero value from one of such a type. Whether it still fits shows when it is encoded. */
void wmi_convert(wmi_memory *memory, const wm_value *old, wm_value *now);

/* prediction.c */
/* Predicts a new input, and returns where it leads. */
wm_body wmi_predict(wm_client *client, const wm_value *input);
/* Holds the view's header against the prediction. placed is set after a login or a teleport, and rebuilt if buildings
 * have changed. */
void wmi_reconcile(wm_client *client, bool placed, bool rebuilt);

#endif
