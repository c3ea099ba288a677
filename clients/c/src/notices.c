/* Notices. Those from the stream travel apart from snapshots, and wait until the view has caught up. */
#include <string.h>

#include "client.h"

/* The longest that a notice waits for the spawn of its source. */
#define HOLD_TICKS 30
#define RELAY 0

/* Returns false, with nothing to free, if the reader has failed. */
static bool read_fields(wm_client *client, wmi_reader *from, uint8_t number, wm_value *fields) {
    const wm_type *notices = &client->world->described.notices;
    if (number == RELAY || number > notices->field_count) wmi_fail(from, "the game has no such notice");
    if (from->error) return false;
    *fields = wmi_zero(&notices->fields[number - 1]);
    wmi_read_value(&client->memory, from, fields);
    if (from->left > 0) wmi_fail(from, "a notice is too long");
    if (from->error) wmi_clear(&client->memory, fields);
    return !from->error;
}

static void release(wm_client *client, uint32_t count) {
    wmi_view *view = &client->view;
    if (count == 0) return;
    for (size_t i = 0; i < count; i++) wmi_tell_notice(client, view->notices[i]);
    view->notice_count -= count;
    memmove(view->notices, view->notices + count, view->notice_count * sizeof *view->notices);
}

void wmi_notice_from_stream(wm_client *client, wmi_reader *from) {
    wmi_view *view = &client->view;
    wmi_notice notice = {.tick = wmi_nearest_tick(view->tick, wmi_read_u16(from))};
    notice.source = wmi_read_fixed(from, 8);
    wmi_notice *held =
        wmi_grow(&client->memory, view->notices, &view->notice_capacity, view->notice_count + 1, sizeof *held);
    if (!held) return;
    view->notices = held;
    if (!read_fields(client, from, wmi_read_u8(from), &notice.fields)) return;
    held[view->notice_count++] = notice;
    wmi_release_due_notices(client, view->reached);
}

void wmi_notice_from_block(wm_client *client, wmi_reader *from, wmi_entity *source, int64_t tick) {
    wmi_notice notice = {.source = source->shown.id, .tick = tick};
    uint8_t number = wmi_read_u8(from);
    if (number == RELAY) wmi_tell_relay(client, source, *from);
    else if (read_fields(client, from, number, &notice.fields)) wmi_tell_notice(client, notice);
}

/* If snapshots have been lost or cut short, a notice also waits a while for its source to appear. */
static bool is_due(const wmi_view *view, const wmi_notice *notice, int64_t tick) {
    if (notice->tick > tick) return false;
    return notice->source == 0 || view->unsettled == 0 || tick >= notice->tick + HOLD_TICKS ||
           wmi_find(view, notice->source);
}

void wmi_release_due_notices(wm_client *client, int64_t tick) {
    wmi_view *view = &client->view;
    uint32_t count = 0;
    view->reached = tick;
    while (count < view->notice_count && is_due(view, &view->notices[count], tick)) count++;
    release(client, count);
}

void wmi_release_notices_of(wm_client *client, wm_id source) {
    const wmi_view *view = &client->view;
    uint32_t count = view->notice_count;
    while (count > 0 && !(view->notices[count - 1].source == source && view->notices[count - 1].tick <= view->tick))
        count--;
    release(client, count);
}

void wmi_release_all_notices(wm_client *client) { release(client, client->view.notice_count); }

void wmi_drop_notices(wm_client *client) {
    wmi_view *view = &client->view;
    for (size_t i = 0; i < view->notice_count; i++) wmi_clear(&client->memory, &view->notices[i].fields);
    wmi_free(&client->memory, view->notices, view->notice_capacity * sizeof *view->notices);
    view->notices = NULL;
    view->notice_count = view->notice_capacity = 0;
}
