/* What the client says in datagrams: acknowledgements, per-tick inputs and relays. */
#include <string.h>

#include "client.h"

/* How many snapshots may go by without an input to carry their acknowledgement. */
#define ACK_EVERY 3
#define MAX_ITEMS 8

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
    outbox->least_latency_ms = 0;
}

void wmi_outbox_add(wm_client *client, wm_value value, const wmi_buffer *item, uint16_t seen) {
    wmi_outbox *outbox = &client->outbox;
    if (outbox->count == WMI_MAX_UNCONFIRMED) drop_oldest(client);
    wmi_sent *input = wmi_unconfirmed(outbox, outbox->count++);
    *input = (wmi_sent){.value = value, .seq = outbox->next_seq++, .at = client->now, .size = item->size};
    memcpy(input->item, item->data, item->size);
    outbox->unsent++;
    outbox->seen = seen;
    input->predicted = wmi_predict(client, &input->value);
}

void wmi_outbox_confirm(wm_client *client) {
    wmi_outbox *outbox = &client->outbox;
    const wmi_header *header = &client->view.header;
    while (header->has_input && outbox->count > outbox->unsent) {
        const wmi_sent *input = wmi_unconfirmed(outbox, 0);
        if (wmi_ahead(input->seq, header->input) > 0) return;
        double latency = client->now - input->at, *mean = &client->stats.input_latency_ms;
        if (outbox->confirmed++ == 0 || latency < outbox->least_latency_ms) outbox->least_latency_ms = latency;
        *mean += (latency - *mean) / (outbox->confirmed < 16 ? (double)outbox->confirmed : 16);
        client->prediction.settled = input->predicted;
        drop_oldest(client);
    }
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
    /* The rest of an incomplete snapshot waits for the acknowledgement. */
    if (outbox->unsent == 0 && outbox->unacknowledged < (view->header.incomplete ? 1 : ACK_EVERY)) return;
    outbox->unacknowledged = 0;
    /* More new inputs than a datagram holds go in several, oldest first. */
    do {
        outbox->unsent -= outbox->unsent < MAX_ITEMS ? outbox->unsent : MAX_ITEMS;
        datagram->size = 0;
        wmi_write_fixed(datagram, WMI_DATAGRAM_INPUTS, 1);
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
