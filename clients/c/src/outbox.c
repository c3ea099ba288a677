/* What the client says in datagrams: acknowledgements, per-tick inputs and relays. */
#include <string.h>

#include "client.h"

/* How many snapshots may go by without an input to carry their acknowledgement. */
#define ACK_EVERY 3
#define MAX_ITEMS 8
/* The run of equal inputs that shows a game to send on every tick. */
#define HOLD_AFTER 8
/* A time between inputs that is surely more than one tick. */
#define PAUSE_TICKS 1.75

wmi_sent *wmi_unconfirmed(wmi_outbox *outbox, size_t index) {
    return &outbox->inputs[(outbox->first + index) % WMI_MAX_UNCONFIRMED];
}

static void drop_oldest(wm_client *client) {
    wmi_outbox *outbox = &client->outbox;
    wmi_clear(&client->memory, &wmi_unconfirmed(outbox, 0)->value);
    outbox->first = (outbox->first + 1) % WMI_MAX_UNCONFIRMED;
    if (outbox->unsent > --outbox->count) outbox->unsent--;
}

void wmi_outbox_reset(wm_client *client) {
    wmi_outbox *outbox = &client->outbox;
    while (outbox->count > 0) drop_oldest(client);
    outbox->next_seq = WMI_FIRST_SEQ;
    outbox->unacknowledged = 0;
    outbox->confirmed = 0;
    outbox->schedule = (wmi_schedule){0};
    if (outbox->hold.held) wmi_clear(&client->memory, &outbox->hold.value);
    outbox->hold = (wmi_hold){0};
    outbox->least_latency_ms = 0;
}

/* Numbers and predicts the game's last input. It takes over the value. */
static void queue_last(wm_client *client, wm_value value) {
    wmi_outbox *outbox = &client->outbox;
    if (outbox->count == WMI_MAX_UNCONFIRMED) drop_oldest(client);
    wmi_sent *input = wmi_unconfirmed(outbox, outbox->count++);
    *input = (wmi_sent){.value = value, .seq = outbox->next_seq++, .at = client->now, .size = outbox->hold.size};
    memcpy(input->item, outbox->hold.item, input->size);
    input->timing.tick = outbox->schedule.tick;
    outbox->unsent++;
    input->predicted = wmi_predict(client, &input->value);
}

void wmi_outbox_add(wm_client *client, wm_value value, const wmi_buffer *item, uint16_t seen) {
    wmi_hold *hold = &client->outbox.hold;
    bool was_held = hold->held;
    if (item->size != hold->size || memcmp(item->data, hold->item, item->size) != 0) hold->run = 0;
    else if (hold->run < HOLD_AFTER) hold->run++;
    memcpy(hold->item, item->data, item->size);
    hold->size = item->size;
    hold->offered = true;
    hold->held = wm_at_rest(client) && hold->run == HOLD_AFTER;
    client->outbox.seen = seen;
    if (hold->held && !was_held) hold->value = wmi_copy(&client->memory, &value);
    if (was_held && !hold->held) wmi_clear(&client->memory, &hold->value);
    if (was_held && hold->held) wmi_clear(&client->memory, &value);
    else queue_last(client, value);
}

/* If the game has stopped sending the held input, sending it once more ends the hold. */
static void release_hold(wm_client *client, double pause_ms) {
    wmi_hold *hold = &client->outbox.hold;
    bool paused = client->now - hold->offered_at > pause_ms;
    if (paused) hold->run = 0;
    if (hold->offered) hold->offered_at = client->now;
    if (paused && hold->held && !hold->offered) {
        hold->held = false;
        queue_last(client, hold->value);
    }
    hold->offered = false;
}

/* Whether snapshots are long overdue. At rest, two may be lost first. */
static bool is_silent(const wm_client *client) {
    const wmi_view *view = &client->view;
    return wmi_clock_arrival(&client->clock, client->now) > (double)view->tick + WMI_MAX_AHEAD + 3 * view->rest_ticks;
}

bool wmi_outbox_take_tick(wm_client *client) {
    return wm_self(client) && !is_silent(client) && wmi_schedule_take(&client->outbox.schedule, client->now);
}

void wmi_outbox_confirm(wm_client *client) {
    wmi_outbox *outbox = &client->outbox;
    const wmi_header *header = &client->view.header;
    wmi_timing newest = {0, 0};
    uint64_t before = outbox->confirmed;
    while (header->has_input && outbox->count > outbox->unsent) {
        const wmi_sent *input = wmi_unconfirmed(outbox, 0);
        if (wmi_ahead(input->seq, header->input) > 0) break;
        newest = input->timing;
        double latency = client->now - input->at, *mean = &client->stats.input_latency_ms;
        if (outbox->confirmed++ == 0 || latency < outbox->least_latency_ms) outbox->least_latency_ms = latency;
        *mean += (latency - *mean) / (outbox->confirmed < 16 ? (double)outbox->confirmed : 16);
        client->prediction.settled = input->predicted;
        drop_oldest(client);
    }
    double tick = (double)client->view.tick;
    if (outbox->count > outbox->unsent)
        wmi_schedule_missing(&outbox->schedule, wmi_unconfirmed(outbox, 0)->timing, tick);
    if (outbox->confirmed > before) wmi_schedule_confirmed(&outbox->schedule, newest, tick);
}

/* Writes the inputs before end, newest first. */
static void write_items(wmi_buffer *to, wmi_outbox *outbox, size_t end) {
    const wmi_sent *newer = NULL;
    wmi_write_fixed(to, wmi_unconfirmed(outbox, end - 1)->seq, 2);
    wmi_write_fixed(to, outbox->seen, 2);
    for (size_t i = 0; i < end && i < MAX_ITEMS; i++) {
        const wmi_sent *input = wmi_unconfirmed(outbox, end - 1 - i);
        bool same = newer && newer->size == input->size && memcmp(newer->item, input->item, input->size) == 0;
        wmi_write_bytes(to, input->item, same ? 0 : input->size);
        newer = input;
    }
}

void wmi_outbox_flush(wm_client *client) {
    wmi_outbox *outbox = &client->outbox;
    const wmi_view *view = &client->view;
    wmi_buffer *datagram = &client->scratch;
    double pause_ms = PAUSE_TICKS * wmi_tick_ms(client);
    release_hold(client, pause_ms);
    /* At rest there are no snapshots whose acknowledgements would repeat a lost input. */
    bool repeat =
        wm_at_rest(client) && outbox->count > 0 && client->now - outbox->sent_at > pause_ms && !is_silent(client);
    /* The rest of an incomplete snapshot waits for the acknowledgement. */
    if (!repeat && outbox->unsent == 0 && outbox->unacknowledged < (view->header.incomplete ? 1 : ACK_EVERY)) return;
    outbox->unacknowledged = 0;
    outbox->sent_at = client->now;
    for (size_t i = outbox->count - outbox->unsent; i < outbox->count; i++) {
        wmi_timing *timing = &wmi_unconfirmed(outbox, i)->timing;
        timing->lead = timing->tick - wmi_schedule_expected(&outbox->schedule, client->now);
    }
    /* More new inputs than a datagram holds go in several, oldest first. */
    do {
        outbox->unsent -= outbox->unsent < MAX_ITEMS ? outbox->unsent : MAX_ITEMS;
        datagram->size = 0;
        bool held = outbox->hold.held && outbox->unsent == 0 && outbox->count > 0;
        wmi_write_fixed(datagram, held ? WMI_DATAGRAM_HELD : WMI_DATAGRAM_INPUTS, 1);
        wmi_write_fixed(datagram, view->header.seq, 2);
        wmi_write_fixed(datagram, view->header.receipt, 4);
        wmi_write_fixed(datagram, view->ack_bits, 4);
        if (outbox->count > 0) write_items(datagram, outbox, outbox->count - outbox->unsent);
        wmi_send_datagram(client, client->session.link, datagram->data, datagram->size);
    } while (outbox->unsent > 0);
}

bool wm_relay(wm_client *client, const void *data, size_t size) {
    uint8_t datagram[1 + WMI_MAX_RELAY] = {WMI_DATAGRAM_RELAY};
    if (size == 0 || size > WMI_MAX_RELAY) {
        wmi_mistake(client, "a relay must have from 1 to %d bytes", WMI_MAX_RELAY);
        return false;
    }
    if (!client->session.link || !wmi_running(client)) return false;
    memcpy(datagram + 1, data, size);
    wmi_send_datagram(client, client->session.link, datagram, 1 + size);
    return true;
}
