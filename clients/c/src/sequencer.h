/* Puts snapshots and state messages, which overtake each other, into the order in which the server made them. */
#ifndef WORLDMESH_SEQUENCER_H
#define WORLDMESH_SEQUENCER_H

#include "wire.h"

#define WMI_MAX_HELD_SNAPSHOTS 32

typedef struct wmi_header {
    uint16_t seq, tick, input, state;
    uint32_t receipt;
    uint8_t slowdown, teleports;
    bool incomplete, has_input, has_state;
    wm_body body;
} wmi_header;

typedef struct wmi_snapshot {
    wmi_header header;
    size_t size;
    uint8_t records[WMI_MAX_DATAGRAM];
} wmi_snapshot;

typedef struct wmi_state_message {
    struct wmi_state_message *next;
    uint16_t number, tick;
    size_t size;
    uint8_t records[];
} wmi_state_message;

/* Both lists are oldest first. */
typedef struct wmi_sequencer {
    wmi_snapshot snapshots[WMI_MAX_HELD_SNAPSHOTS + 1];
    size_t snapshot_count;
    wmi_state_message *messages, *last_message;
    uint16_t arrived; /* The number of the last state message. */
    uint16_t applied; /* That of the last snapshot to be handed out, if started. */
    bool started;
} wmi_sequencer;

/* Reads x and y. */
wm_vec wmi_read_coordinates(wmi_reader *from);
double wmi_read_coordinate(wmi_reader *from);
double wmi_read_yaw(wmi_reader *from);
wmi_header wmi_read_header(wmi_reader *from);

void wmi_sequencer_reset(wmi_memory *memory, wmi_sequencer *sequencer);
/* Each takes what follows the first byte. The first returns false for a snapshot that has come late or twice. */
bool wmi_add_snapshot(wmi_sequencer *sequencer, wmi_reader *from);
void wmi_add_state_message(wmi_memory *memory, wmi_sequencer *sequencer, wmi_reader *from);
/* Hands out the oldest snapshot that can be applied, if there is one. Any before it count as lost. */
bool wmi_next_snapshot(wmi_sequencer *sequencer, wmi_snapshot *snapshot);
/* Returns the oldest state message if it goes with that snapshot. Drop it once it is applied. */
const wmi_state_message *wmi_due_message(const wmi_sequencer *sequencer, const wmi_header *header);
void wmi_drop_message(wmi_memory *memory, wmi_sequencer *sequencer);

#endif
