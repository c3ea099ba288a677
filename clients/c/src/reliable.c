/* Keeps each reliable input until the server says that the world has taken it. */
#include <string.h>

#include "client.h"

/* The protocol's bound on the inputs that the server has not confirmed. */
#define MAX_BYTES (1 << 20)
/* At least what a frame adds to an input. */
#define FRAMING 8

static void push(wmi_queue *queue, wmi_queued *input) {
    input->next = NULL;
    if (queue->first) queue->last->next = input;
    else queue->first = input;
    queue->last = input;
    queue->count++;
    queue->bytes += input->size + FRAMING;
}

static wmi_queued *pop(wmi_queue *queue) {
    wmi_queued *input = queue->first;
    queue->first = input->next;
    queue->count--;
    queue->bytes -= input->size + FRAMING;
    return input;
}

static void drop(wm_client *client, wmi_queued *input) {
    wmi_world_release(input->world);
    wmi_free(&client->memory, input, sizeof *input + input->size);
}

static void give_up(wmi_reliable *reliable, wmi_queued *input, wm_undelivered why) {
    input->why = why;
    push(&reliable->given_up, input);
}

static wm_value decode(wm_client *client, const wmi_queued *input) {
    wmi_reader from = wmi_reader_of(input->item + 1, input->size - 1);
    wm_value value = wmi_zero(&input->world->described.inputs.fields[input->item[0]]);
    wmi_read_value(&client->memory, &from, &value);
    return value;
}

bool wmi_reliable_add(wm_client *client, const wmi_buffer *item, uint16_t seen) {
    wmi_reliable *reliable = &client->reliable;
    if (reliable->sent.bytes + reliable->waiting.bytes + item->size + FRAMING > MAX_BYTES) return false;
    wmi_queued *input = wmi_alloc(&client->memory, sizeof *input + item->size);
    if (!input) return false;
    input->world = wmi_world_hold(client->world);
    input->seen = seen;
    input->size = item->size;
    memcpy(input->item, item->data, item->size);
    push(&reliable->waiting, input);
    return true;
}

/* Queues an input again for the client's world, unless it would mean something else there. */
static bool adapt(wm_client *client, const wmi_queued *input) {
    const wm_world *old = &input->world->described, *world = &client->world->described;
    const wm_type *was = &old->inputs.fields[input->item[0]], *type = wm_type_field(&world->inputs, was->name);
    if (!type || !type->reliable || strcmp(old->game, world->game) != 0 || !wmi_means_the_same(was, type)) return false;
    wm_value value = decode(client, input), converted = wmi_zero(type);
    wmi_convert(&client->memory, &value, &converted);
    bool fits = !wmi_encode_input(client, &converted) &&
                wmi_reliable_add(client, &client->scratch, (uint16_t)client->view.tick);
    wmi_clear(&client->memory, &value);
    wmi_clear(&client->memory, &converted);
    return fits;
}

/* The inputs that may have run must not run twice. */
static void end_connection(wmi_reliable *reliable) {
    while (reliable->sent.first) give_up(reliable, pop(&reliable->sent), WM_IN_DOUBT);
    reliable->confirmed = 0;
    reliable->shut = false;
}

void wmi_reliable_begin(wm_client *client, bool restart) {
    wmi_reliable *reliable = &client->reliable;
    if (!restart) end_connection(reliable);
    for (size_t left = reliable->waiting.count; left > 0; left--) {
        wmi_queued *input = pop(&reliable->waiting);
        input->seen = (uint16_t)client->view.tick;
        if (input->world == client->world) push(&reliable->waiting, input);
        else if (adapt(client, input)) drop(client, input);
        else give_up(reliable, input, WM_GAME_CHANGED);
    }
}

void wmi_reliable_end(wm_client *client) {
    wmi_reliable *reliable = &client->reliable;
    end_connection(reliable);
    while (reliable->waiting.first) give_up(reliable, pop(&reliable->waiting), WM_NEVER_SENT);
}

void wmi_reliable_report(wm_client *client) {
    while (client->reliable.given_up.first) {
        wmi_queued *input = pop(&client->reliable.given_up);
        wm_value value = decode(client, input);
        if (client->handlers.undelivered) client->handlers.undelivered(client, &value, input->why);
        else if (input->why == WM_GAME_CHANGED)
            wmi_mistake(client, "the input \"%s\" was dropped: it means something else to the server's new build",
                        value.type->name);
        wmi_clear(&client->memory, &value);
        drop(client, input);
    }
}

/* Puts the sent inputs after the first count back in front of the waiting ones. */
static void take_back(wmi_reliable *reliable, uint64_t count) {
    wmi_queue sent = reliable->sent, waiting = reliable->waiting;
    reliable->sent = reliable->waiting = (wmi_queue){0};
    while (sent.first) push(reliable->sent.count < count ? &reliable->sent : &reliable->waiting, pop(&sent));
    while (waiting.first) push(&reliable->waiting, pop(&waiting));
}

bool wmi_reliable_confirm(wm_client *client, wmi_reader *from) {
    wmi_reliable *reliable = &client->reliable;
    uint64_t count = wmi_read_uvarint(from);
    bool last = from->left > 0;
    uint64_t read = last ? wmi_read_uvarint(from) : count;
    if (read < count || read > reliable->confirmed + reliable->sent.count)
        wmi_fail(from, "it counts inputs that were never sent");
    if (from->error) return false;
    for (; reliable->confirmed < count; reliable->confirmed++) drop(client, pop(&reliable->sent));
    if (last) {
        take_back(reliable, read > reliable->confirmed ? read - reliable->confirmed : 0);
        reliable->shut = true;
    }
    return last;
}

void wmi_reliable_flush(wm_client *client) {
    wmi_reliable *reliable = &client->reliable;
    while (reliable->waiting.first && !reliable->shut) {
        wmi_queued *input = pop(&reliable->waiting);
        uint8_t head[] = {WMI_MESSAGE_INPUT, (uint8_t)input->seen, (uint8_t)(input->seen >> 8)};
        push(&reliable->sent, input);
        wmi_send_message(client, client->session.link, head, sizeof head, input->item, input->size);
    }
}
