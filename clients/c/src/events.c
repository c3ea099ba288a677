/* Keeps the calls of the game's handlers, and makes them. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "client.h"

/* The type of an event's value if that is a relay, a view error's message, or nothing. */
static const wm_type plain_bytes = {.name = "", .tag = WM_BYTES, .audience = ""};

/* It takes over the value. Returns NULL for lack of memory. */
static wmi_event *add(wm_client *client, wmi_event_type type, wmi_entity *entity, wm_value value) {
    wmi_view *view = &client->view;
    wmi_event *events =
        wmi_grow(&client->memory, view->events, &view->event_capacity, view->event_count + 1, sizeof *events);
    if (!events) {
        wmi_clear(&client->memory, &value);
        return NULL;
    }
    view->events = events;
    events[view->event_count] = (wmi_event){.type = type, .entity = entity, .value = value};
    return &events[view->event_count++];
}

static void add_bytes(wm_client *client, wmi_event_type type, wmi_entity *entity, const void *data, size_t size) {
    wm_value bytes = wmi_zero(&plain_bytes);
    wmi_splice(&client->memory, &bytes, 0, 0, data, size);
    add(client, type, entity, bytes);
}

void wmi_tell_enter(wm_client *client, wmi_entity *entity) { add(client, WMI_ENTER, entity, wmi_zero(&plain_bytes)); }

void wmi_tell_leave(wm_client *client, wmi_entity *entity, wm_reason reason) {
    wmi_event *event = add(client, WMI_LEAVE, entity, wmi_zero(&plain_bytes));
    if (event) event->of.reason = reason;
}

/* The event's value is the field as the game last saw it. */
void wmi_tell_change(wm_client *client, wmi_entity *entity, const wm_type *component, const wm_value *value) {
    const wmi_view *view = &client->view;
    if (!client->handlers.change || !entity->announced) return;
    for (size_t at = entity->last_change; at > 0; at = view->events[at - 1].of.change.previous) {
        if (view->events[at - 1].of.change.value == value) return;
    }
    wmi_event *event = add(client, WMI_CHANGE, entity, wmi_copy(&client->memory, value));
    if (!event) return;
    event->of.change.component = component;
    event->of.change.value = value;
    event->of.change.previous = entity->last_change;
    entity->last_change = view->event_count;
}

/* The event's value is the global as the game last saw it. */
void wmi_tell_global(wm_client *client, const wm_value *global) {
    const wmi_view *view = &client->view;
    if (!client->handlers.global) return;
    for (size_t i = 0; i < view->event_count; i++) {
        if (view->events[i].type == WMI_GLOBAL && view->events[i].of.change.value == global) return;
    }
    wmi_event *event = add(client, WMI_GLOBAL, NULL, wmi_copy(&client->memory, global));
    if (event) event->of.change.value = global;
}

void wmi_tell_notice(wm_client *client, wmi_notice notice) {
    wmi_event *event = add(client, WMI_NOTICE, NULL, notice.fields);
    if (!event) return;
    event->of.notice.source = notice.source;
    event->of.notice.tick = notice.tick;
}

void wmi_tell_relay(wm_client *client, wmi_entity *source, wmi_reader data) {
    if (client->handlers.relay) add_bytes(client, WMI_RELAY, source, data.at, data.left);
}

void wmi_tell_view_error(wm_client *client, const wmi_entity *entity, const char *what) {
    char who[96] = "", message[256];
    client->stats.view_errors++;
    if (entity) snprintf(who, sizeof who, "%.64s %016" PRIx64 " ", entity->shown.kind->name, entity->shown.id);
    snprintf(message, sizeof message, "tick %" PRId64 ": %s%s", client->view.tick, who, what);
    add_bytes(client, WMI_VIEW_ERROR, NULL, message, strlen(message));
}

/* The source of a notice may leave later in the same snapshot. */
static wm_entity *source_of(const wmi_view *view, wm_id id) {
    wmi_entity *entity = wmi_find(view, id);
    if (entity && entity->announced) return &entity->shown;
    entity = view->gone;
    while (entity && !(entity->shown.id == id && entity->announced)) entity = entity->next;
    return (wm_entity *)entity;
}

static void leave(wm_client *client, wmi_entity *entity, wm_reason reason) {
    if (!entity->announced) return;
    entity->announced = false;
    if (client->handlers.leave) client->handlers.leave(client, &entity->shown, reason);
}

static void call(wm_client *client, const wmi_event *event) {
    const wm_handlers *handlers = &client->handlers;
    const wm_value *value = &event->value;
    wm_entity *entity = (wm_entity *)event->entity;
    switch (event->type) {
    case WMI_ENTER:
        event->entity->announced = true;
        if (handlers->enter) handlers->enter(client, entity);
        break;
    case WMI_LEAVE: leave(client, event->entity, event->of.reason); break;
    case WMI_CHANGE: {
        wm_change change = {event->of.change.component, value->type, value, event->of.change.value};
        if (!wm_equal(change.before, change.value)) handlers->change(client, entity, &change);
        break;
    }
    case WMI_GLOBAL:
        if (!wm_equal(value, event->of.change.value))
            handlers->global(client, value->type->name, value, event->of.change.value);
        break;
    case WMI_NOTICE: {
        wm_id source = event->of.notice.source;
        wm_notice notice = {value->type->name, value, source, source_of(&client->view, source), event->of.notice.tick};
        if (handlers->notice) handlers->notice(client, &notice);
        break;
    }
    case WMI_RELAY: handlers->relay(client, entity, (const uint8_t *)wm_text(value), wm_count(value)); break;
    case WMI_VIEW_ERROR:
        if (handlers->view_error) handlers->view_error(client, wm_text(value));
        break;
    }
}

void wmi_deliver(wm_client *client) {
    wmi_view *view = &client->view;
    for (size_t i = 0; i < view->event_count; i++) {
        wmi_event *event = &view->events[i];
        if (event->entity) event->entity->last_change = 0;
        if (wmi_running(client)) call(client, event);
        wmi_clear(&client->memory, &event->value);
    }
    view->event_count = 0;
    /* Every entity that has entered leaves, even from a client that has ended, since the game may own memory for it. */
    while (view->gone) {
        wmi_entity *entity = view->gone;
        view->gone = entity->next;
        leave(client, entity, WM_LEFT_RESET);
        wmi_entity_free(&client->memory, entity);
    }
}
