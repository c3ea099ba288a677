/* Takes what the server says of the world, one snapshot at a time. */
#include "client.h"

void wmi_replica_begin(wm_client *client, int64_t tick) {
    wmi_view *view = &client->view;
    view->tick = tick;
    view->gap = 1;
    view->reached = INT64_MIN;
    view->globals = wmi_zero(&client->world->described.globals);
    view->parts.memory = &client->memory;
    client->clock = wmi_clock_at(tick);
    client->prediction = (wmi_prediction){0};
    wmi_sequencer_reset(&client->memory, &client->sequencer);
}

void wmi_replica_end(wm_client *client, bool undone) {
    wmi_view *view = &client->view;
    if (client->world) {
        if (!undone) wmi_release_all_notices(client);
        wmi_deliver(client);
        wmi_drop_notices(client);
        for (size_t slot = view->slot_capacity; slot-- > 0;) {
            if (!view->slots[slot]) continue;
            wmi_despawn(client, view->slots[slot], WM_LEFT_RESET);
            wmi_deliver(client);
        }
        wmi_clear(&client->memory, &view->globals);
        wmi_buffer_free(&view->parts);
        wmi_free(&client->memory, view->slots, view->slot_capacity * sizeof *view->slots);
        wmi_free(&client->memory, view->events, view->event_capacity * sizeof *view->events);
        *view = (wmi_view){0};
    }
    wmi_sequencer_reset(&client->memory, &client->sequencer);
    wmi_outbox_reset(client);
    wmi_end_draft(client);
}

double wmi_tick_ms(const wm_client *client) {
    return client->world->described.tick_ms / (1 - client->view.header.slowdown / 256.0);
}

/* Returns whether a login or a teleport has put the avatar where it is. */
static bool apply_header(wm_client *client, const wmi_header *header) {
    wmi_view *view = &client->view;
    int64_t tick = wmi_nearest_tick(view->tick, header->tick);
    bool first = view->ack_bits == 0, new_tick = first || tick != view->tick;
    bool placed = first || header->teleports != view->header.teleports;
    int skipped = wmi_ahead(header->seq, view->header.seq);
    wmi_audit_header(client, header, tick, placed);
    if (new_tick && !first) view->gap = tick - view->tick;
    view->ack_bits = (skipped > 0 && skipped < 32 ? view->ack_bits << skipped : 0) | 1;
    view->header = *header;
    view->tick = tick;
    view->behind = false;
    bool rested = view->rest_ticks > 0; /* Then the gap is no reason to draw later. */
    view->rest_ticks = 0;
    wmi_entity *avatar = wmi_in_slot(view, 0);
    if (avatar && placed) avatar->keyframe_count = 0;
    if (avatar) wmi_follow_header(client, avatar);
    if (new_tick) {
        client->stats.snapshots++;
        wmi_clock_observe(&client->clock, tick, rested ? 1 : view->gap, client->now, wmi_tick_ms(client));
        wmi_schedule_observe(&client->outbox.schedule, (double)tick, client->now, wmi_tick_ms(client));
    }
    return placed;
}

static void apply_snapshot(wm_client *client, const wmi_snapshot *snapshot, wmi_reader *cause) {
    wmi_view *view = &client->view;
    bool placed = apply_header(client, &snapshot->header);
    wmi_fail(cause, wmi_apply_records(client, snapshot));
    if (cause->error) return; /* The client ends, and the game is not shown half a snapshot. */
    wmi_audit_cap(client);
    if (!view->behind) wmi_release_due_notices(client, view->tick);
    client->outbox.unacknowledged++;
    wmi_outbox_confirm(client);
    wmi_reconcile(client, placed, wmi_place_buildings(view));
    wmi_deliver(client);
    if (client->handlers.snapshot && wmi_running(client)) client->handlers.snapshot(client);
}

static void apply_snapshots(wm_client *client, wmi_reader *cause) {
    wmi_snapshot snapshot;
    while (!cause->error && wmi_running(client) && wmi_next_snapshot(&client->sequencer, &snapshot)) {
        apply_snapshot(client, &snapshot, cause);
    }
}

void wmi_receive_snapshot(wm_client *client, wmi_reader *from) {
    if (wmi_add_snapshot(&client->sequencer, from)) apply_snapshots(client, from);
    else client->stats.stale_snapshots++;
}

void wmi_receive_message(wm_client *client, uint8_t type, wmi_reader *from) {
    switch (type) {
    case WMI_MESSAGE_STATE:
        wmi_add_state_message(&client->memory, &client->sequencer, from);
        apply_snapshots(client, from);
        break;
    case WMI_MESSAGE_NOTICE: wmi_notice_from_stream(client, from); break;
    case WMI_MESSAGE_TAKEN:
        /* After the last count no snapshot will come to release them. */
        if (wmi_reliable_confirm(client, from)) wmi_release_all_notices(client);
        break;
    case WMI_MESSAGE_REFUSED:
        wmi_mistake(client, "the server has dropped an input: %.*s", (int)from->left, (const char *)from->at);
        break;
    default: break; /* It is a later server's. */
    }
    if (!from->error) wmi_deliver(client);
}

const wm_value *wm_global(const wm_client *client, const char *name) {
    return client->world ? wm_field(&client->view.globals, name) : NULL;
}

const wm_json *wm_shared(const wm_client *client, const char *name) {
    return client->world ? wm_json_get(client->world->shared, name) : NULL;
}

bool wm_is_unsent(const wm_client *client, const char *name) {
    uint32_t hash = 2166136261u; /* FNV-1a */
    for (; *name; name++) hash = (hash ^ (uint8_t)*name) * 16777619u;
    const wm_json *unsent = client->world ? client->world->unsent : NULL;
    while (unsent && unsent->number != hash) unsent = unsent->next;
    return unsent != NULL;
}

int64_t wm_tick(const wm_client *client) { return client->view.tick; }

bool wm_at_rest(const wm_client *client) { return client->view.rest_ticks > 0; }

double wm_screen_tick(const wm_client *client) { return client->clock.screen; }

double wm_server_tick(const wm_client *client) {
    return wmi_clock_arrival(&client->clock, client->now + client->outbox.least_latency_ms / 2);
}

wm_body wm_confirmed(const wm_client *client) { return client->view.header.body; }
