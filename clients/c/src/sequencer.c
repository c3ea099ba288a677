#include "sequencer.h"

#include <string.h>

#include "geometry.h"

enum { INCOMPLETE = 0x01, HAS_INPUT = 0x02, HAS_SLOWDOWN = 0x04, HAS_HEIGHT = 0x08, HAS_STATE = 0x10 };

double wmi_read_coordinate(wmi_reader *from) { return (double)wmi_read_varint(from) / 8; }

wm_vec wmi_read_coordinates(wmi_reader *from) {
    double x = wmi_read_coordinate(from);
    return (wm_vec){x, wmi_read_coordinate(from), 0};
}

double wmi_read_yaw(wmi_reader *from) { return wmi_ahead(wmi_read_u16(from), 0) * (WMI_PI / 32768); }

wmi_header wmi_read_header(wmi_reader *from) {
    wmi_header header = {.seq = wmi_read_u16(from)};
    header.receipt = (uint32_t)wmi_read_fixed(from, 4);
    header.tick = wmi_read_u16(from);
    uint8_t flags = wmi_read_u8(from);
    header.teleports = flags >> 5;
    header.incomplete = flags & INCOMPLETE;
    header.has_input = flags & HAS_INPUT;
    header.has_state = flags & HAS_STATE;
    if (header.has_input) header.input = wmi_read_u16(from);
    if (flags & HAS_SLOWDOWN) header.slowdown = wmi_read_u8(from);
    if (header.has_state) header.state = wmi_read_u16(from);
    header.body.pos = wmi_read_coordinates(from);
    header.body.vel = wmi_read_coordinates(from);
    if (flags & HAS_HEIGHT) {
        header.body.pos.z = wmi_read_coordinate(from);
        header.body.vel.z = wmi_read_coordinate(from);
    }
    header.body.yaw = wmi_read_yaw(from);
    return header;
}

void wmi_sequencer_reset(wmi_memory *memory, wmi_sequencer *sequencer) {
    while (sequencer->messages) wmi_drop_message(memory, sequencer);
    sequencer->snapshot_count = 0;
    sequencer->arrived = WMI_FIRST_SEQ - 1;
    sequencer->started = false;
}

static void drop_snapshots(wmi_sequencer *sequencer, size_t count) {
    sequencer->snapshot_count -= count;
    memmove(sequencer->snapshots, sequencer->snapshots + count, sequencer->snapshot_count * sizeof(wmi_snapshot));
}

bool wmi_add_snapshot(wmi_sequencer *sequencer, wmi_reader *from) {
    wmi_snapshot *held = sequencer->snapshots;
    if (from->left >= WMI_MAX_DATAGRAM) wmi_fail(from, "a snapshot is too long");
    wmi_header header = wmi_read_header(from);
    if (from->error || (sequencer->started && wmi_ahead(header.seq, sequencer->applied) <= 0)) return false;
    size_t place = sequencer->snapshot_count;
    while (place > 0 && wmi_ahead(held[place - 1].header.seq, header.seq) > 0) place--;
    if (place > 0 && held[place - 1].header.seq == header.seq) return false;
    memmove(held + place + 1, held + place, (sequencer->snapshot_count++ - place) * sizeof *held);
    held[place].header = header;
    held[place].size = from->left;
    memcpy(held[place].records, from->at, from->left);
    if (sequencer->snapshot_count > WMI_MAX_HELD_SNAPSHOTS) drop_snapshots(sequencer, 1);
    return true;
}

void wmi_add_state_message(wmi_memory *memory, wmi_sequencer *sequencer, wmi_reader *from) {
    uint16_t number = wmi_read_u16(from);
    uint16_t tick = wmi_read_u16(from);
    if (wmi_ahead(number, sequencer->arrived) != 1) wmi_fail(from, "a state message is out of turn");
    wmi_state_message *message = from->error ? NULL : wmi_alloc(memory, sizeof *message + from->left);
    if (!message) return;
    message->number = sequencer->arrived = number;
    message->tick = tick;
    message->size = from->left;
    memcpy(message->records, from->at, from->left);
    if (sequencer->messages) sequencer->last_message->next = message;
    else sequencer->messages = message;
    sequencer->last_message = message;
}

bool wmi_next_snapshot(wmi_sequencer *sequencer, wmi_snapshot *snapshot) {
    for (size_t i = 0; i < sequencer->snapshot_count; i++) {
        const wmi_header *header = &sequencer->snapshots[i].header;
        if (header->has_state && wmi_ahead(header->state, sequencer->arrived) > 0) continue;
        *snapshot = sequencer->snapshots[i];
        sequencer->applied = header->seq;
        sequencer->started = true;
        drop_snapshots(sequencer, i + 1);
        return true;
    }
    return false;
}

const wmi_state_message *wmi_due_message(const wmi_sequencer *sequencer, const wmi_header *header) {
    const wmi_state_message *oldest = sequencer->messages;
    return oldest && header->has_state && wmi_ahead(oldest->number, header->state) <= 0 ? oldest : NULL;
}

void wmi_drop_message(wmi_memory *memory, wmi_sequencer *sequencer) {
    wmi_state_message *message = sequencer->messages;
    sequencer->messages = message->next;
    wmi_free(memory, message, sizeof *message + message->size);
}
