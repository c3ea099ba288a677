/* Holds the client to the protocol's vectors, and its terrain to the server's answers. */
#include <inttypes.h>
#include <stdlib.h>

#include "geometry.h"
#include "support.h"

static const wm_json *vectors, *answers;

static const wm_json *at(const wm_json *object, const char *key) { return wm_json_get(object, key); }
static wm_id id_of(const wm_json *json) { return strtoull(wm_json_text(json), NULL, 16); }

static wm_vec vec_of(const wm_json *json) {
    const wm_json *x = first_of(json);
    return (wm_vec){x->number, x->next->number, wm_json_number(x->next->next)};
}

static void check_base64(const wm_value *value, const char *text) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size = 0;
    for (unsigned bits = 0, count = 0; *text && *text != '='; text++) {
        bits = bits << 6 | (unsigned)(strchr(digits, *text) - digits);
        if ((count += 6) < 8) continue;
        count -= 8;
        CHECK(size < wm_count(value) && (uint8_t)wm_text(value)[size++] == (uint8_t)(bits >> count));
    }
    CHECK(size == wm_count(value));
}

static const wm_json *member_for(const wm_json *object, const wm_value *key) {
    char text[24];
    if (wm_type_of(key)->tag == WM_STRING) return at(object, wm_text(key));
    if (wm_type_of(key)->tag == WM_ID) snprintf(text, sizeof text, "%016" PRIx64, wm_uint(key));
    else snprintf(text, sizeof text, "%" PRId64, wm_int(key));
    return at(object, text);
}

static void check_value(const wm_value *value, const wm_json *json) {
    CHECK(value && json);
    const wm_type *type = wm_type_of(value);
    const wm_json *member = json->first;
    switch (type->tag) {
    case WM_UNKNOWN: CHECK(json->tag == WM_JSON_NULL); break;
    case WM_BOOL: CHECK(json->tag == WM_JSON_BOOL && wm_bool(value) == (json->number == 1)); break;
    case WM_ID: CHECK(wm_uint(value) == id_of(json)); break;
    case WM_TEXT:
    case WM_STRING:
        CHECK(wm_count(value) == json->count && memcmp(wm_text(value), json->text, json->count + 1) == 0);
        break;
    case WM_BYTES: check_base64(value, json->text); break;
    case WM_STRUCT:
        CHECK(wm_count(value) == json->count);
        for (; member; member = member->next) check_value(wm_field(value, member->key), member);
        break;
    case WM_ARRAY:
    case WM_LIST:
        CHECK(wm_count(value) == (type->tag == WM_LIST ? json->count : type->max));
        for (size_t i = 0; i < wm_count(value); i++, member = member ? member->next : NULL) {
            if (member) check_value(wm_item(value, i), member);
            else CHECK(wm_equal(wm_item(value, i), type->of->zero));
        }
        break;
    case WM_MAP:
        CHECK(wm_count(value) == json->count);
        for (size_t i = 0; i < wm_count(value); i++) check_value(wm_item(value, i), member_for(json, wm_key(value, i)));
        break;
    case WM_OPTIONAL:
        if (wm_count(value) > 0) check_value(wm_item(value, 0), json);
        else CHECK(json->tag == WM_JSON_NULL);
        break;
    default: CHECK(json->tag == WM_JSON_NUMBER && wm_float(value) == json->number);
    }
}

/* Serves the entries of values, differences and invalid_values. */
static void check_encoding(const wm_json *entry, bool valid) {
    heap h = {0};
    wmi_memory memory = wmi_memory_of(allocator_of(&h));
    wmi_arena arena = {&memory, NULL};
    wmi_buffer again = {.memory = &memory};
    wmi_reader from = from_hex(wmi_text_at(entry, "hex")), old = from_hex(wmi_text_at(entry, "old_hex"));
    wm_type type;
    doing = wmi_text_at(entry, "hex");
    wmi_describe_type(&arena, at(entry, "type"), &type, &from);
    CHECK(!from.error);
    wm_value value = wmi_zero(&type);
    if (at(entry, "old_hex")) {
        wmi_read_value(&memory, &old, &value);
        CHECK(!old.error && old.left == 0);
        if (valid) check_value(&value, at(entry, "old"));
        wmi_read_difference(&memory, &from, &value);
    } else {
        wmi_read_value(&memory, &from, &value);
    }
    CHECK(valid ? !from.error && from.left == 0 : from.error != NULL);
    if (valid) check_value(&value, at(entry, "value") ? at(entry, "value") : at(entry, "new"));
    if (at(entry, "value")) {
        wmi_write_value(&again, &value);
        CHECK_TEXT(to_hex(again.data, again.size), doing);
    }
    wmi_buffer_free(&again);
    wmi_clear(&memory, &value);
    wmi_arena_free(&arena);
    CHECK(h.live_bytes == 0);
}

static void values_and_differences(void) {
    EACH(entry, at(vectors, "values")) check_encoding(entry, true);
    EACH(entry, at(vectors, "differences")) check_encoding(entry, true);
    EACH(entry, at(vectors, "invalid_values")) check_encoding(entry, false);
}

/* The events that the step being taken has yet to give. */
static const wm_json *expected;

static const wm_json *next_event(const char *key) {
    const wm_json *event = expected;
    CHECK(at(event, key));
    expected = event->next;
    return event;
}

static void on_enter(wm_client *client, wm_entity *entity) {
    CHECK(entity->id == id_of(at(next_event("enter"), "enter")) && wm_client_state(client) == WM_CONNECTED);
}

static void on_leave(wm_client *client, wm_entity *entity, wm_reason reason) {
    if (wm_client_state(client) == WM_CLOSED) return;
    const wm_json *event = next_event("leave");
    CHECK(entity->id == id_of(at(event, "leave")) && reason == wmi_number_at(event, "reason"));
}

static void on_notice(wm_client *client, const wm_notice *notice) {
    const wm_json *event = next_event("notice");
    CHECK_TEXT(notice->name, wmi_text_at(event, "notice"));
    CHECK(notice->source == id_of(at(event, "source")) && (double)notice->tick == wmi_number_at(event, "tick"));
    CHECK(notice->entity ? notice->entity->id == notice->source : !wm_find(client, notice->source));
    check_value(notice->fields, at(event, "fields"));
}

static void on_relay(wm_client *client, wm_entity *from, const uint8_t *data, size_t size) {
    const wm_json *event = next_event("relay");
    (void)client;
    CHECK(from->id == id_of(at(event, "source")));
    CHECK_TEXT(to_hex(data, size), wmi_text_at(event, "relay"));
}

static void on_global(wm_client *client, const char *name, const wm_value *before, const wm_value *value) {
    const wm_json *event = next_event("global");
    CHECK_TEXT(name, wmi_text_at(event, "global"));
    CHECK(value == wm_global(client, name) && !wm_equal(before, value));
    check_value(value, at(event, "fields"));
}

static void on_wrong(wm_client *client, const char *message) {
    (void)client;
    CHECK_TEXT(message, "");
}

static wire *log_in(rig *r, const wm_json *welcome, wm_handlers handlers) {
    rig_start(r, (wm_options){.handlers = handlers});
    wire *w = newest(r);
    give(r, w, WM_IO_OPEN, "");
    CHECK(sent_message(w).left > 0);
    give_message(r, w, from_hex(wmi_text_at(welcome, "hex")));
    CHECK(wm_client_state(r->client) == WM_CONNECTED);
    return w;
}

static double turns_of(double yaw) { return fmod(round(yaw * 32768 / WMI_PI) + 65536, 65536); }

static void check_view(const wm_client *client, const wm_json *view) {
    const wm_entity *entity = wm_next(client, NULL);
    for (const wm_json *want = view->first; want; want = want->next, entity = wm_next(client, entity)) {
        CHECK(entity && entity == wm_find(client, id_of(at(want, "id"))) &&
              entity->mine == (wmi_number_at(want, "mine") == 1));
        CHECK_TEXT(entity->kind->name, wmi_text_at(want, "kind"));
        check_value(entity->fields, at(want, "fields"));
        if (at(want, "components") || wm_count(entity->components) > 0)
            check_value(entity->components, at(want, "components"));
        wm_body body = wm_entity_at(client, entity, (double)wm_tick(client));
        CHECK(wmi_distance(body.pos, vec_of(at(want, "pos"))) == 0 && turns_of(body.yaw) == wmi_number_at(want, "yaw"));
    }
    CHECK(!entity);
}

static void check_header(const char *hex, const wm_json *want) {
    wmi_reader from = from_hex(hex + 2);
    wmi_header h = wmi_read_header(&from);
    CHECK(h.seq == wmi_number_at(want, "seq") && h.receipt == wmi_number_at(want, "receipt") &&
          h.tick == wmi_number_at(want, "tick"));
    CHECK(h.has_input == (at(want, "input")->tag != WM_JSON_NULL) && h.input == wmi_number_at(want, "input"));
    CHECK(h.has_state == (at(want, "state")->tag != WM_JSON_NULL) && h.state == wmi_number_at(want, "state"));
    CHECK(h.slowdown == wmi_number_at(want, "slowdown") && h.teleports == wmi_number_at(want, "teleports"));
    CHECK(h.incomplete == (wmi_number_at(want, "incomplete") == 1) &&
          turns_of(h.body.yaw) == wmi_number_at(want, "yaw"));
    CHECK(wmi_distance(h.body.pos, vec_of(at(want, "pos"))) == 0 &&
          wmi_distance(h.body.vel, vec_of(at(want, "vel"))) == 0);
}

static void send_input(wm_client *client, const char *name, const wm_json *fields) {
    wm_draft input = wm_input(client, name);
    EACH(field, fields) {
        wm_draft place = wm_at(input, field->key);
        if (field->tag == WM_JSON_STRING) wm_set_text(place, field->text);
        else if (wm_type_of(place.value)->tag == WM_FLOAT) wm_set_float(place, field->number);
        else wm_set_int(place, (int64_t)field->number);
    }
    CHECK(wm_send(input));
}

/* The vectors list the newest first. */
static void send_oldest_first(wm_client *client, const wm_json *input, int count) {
    if (!input || count == 0) return;
    send_oldest_first(client, input->next, count - 1);
    send_input(client, wmi_text_at(input, "name"), at(input, "fields"));
}

static void take_client_step(wm_client *client, wire *w, const wm_json *step) {
    const wm_json *means = at(step, "means");
    bool on_stream = strcmp(wmi_text_at(step, "via"), "stream") == 0;
    if (at(means, "relay")) {
        wmi_reader relay = from_hex(wmi_text_at(means, "relay"));
        CHECK(wm_relay(client, relay.at, relay.left));
    } else {
        /* As from a handler, with the vector's tick on the screen and an acknowledgement due. */
        int fresh = on_stream ? 1 : wmi_ahead((uint16_t)wmi_number_at(means, "newest"), client->outbox.next_seq) + 1;
        client->busy = true;
        client->clock.screen = wmi_number_at(means, "seen");
        send_oldest_first(client, wmi_first_at(means, "inputs"), fresh);
        client->outbox.unacknowledged = on_stream ? 0 : 3;
        client->busy = false;
        wmi_flush(client);
    }
    CHECK_TEXT(on_stream ? sent_hex(w) : to_hex(w->datagram.data, w->datagram.size), wmi_text_at(step, "hex"));
}

static void follow(const wm_json *welcome, const wm_json *steps) {
    rig r = {0};
    wire *w = log_in(&r, welcome,
                     (wm_handlers){.enter = on_enter,
                                   .leave = on_leave,
                                   .notice = on_notice,
                                   .relay = on_relay,
                                   .global = on_global,
                                   .mistake = on_wrong,
                                   .view_error = on_wrong});
    EACH(step, steps) {
        const wm_json *means = at(step, "means");
        const char *hex = wmi_text_at(step, "hex");
        doing = wmi_text_at(step, "name");
        if (strcmp(wmi_text_at(step, "from"), "client") == 0) {
            take_client_step(r.client, w, step);
            continue;
        }
        expected = wmi_first_at(means, "events");
        if (strcmp(wmi_text_at(step, "via"), "stream") == 0) give_message(&r, w, from_hex(hex));
        else give(&r, w, WM_IO_DATAGRAM, hex);
        CHECK_TEXT(r.client->error.reason, "");
        CHECK(!expected && (double)wm_tick(r.client) == wmi_number_at(means, "tick"));
        CHECK(wm_at_rest(r.client) == (at(means, "rest") != NULL) &&
              r.client->view.rest_ticks == wmi_number_at(means, "rest"));
        check_view(r.client, at(means, "view"));
        if (at(means, "header")) check_header(hex, at(means, "header"));
    }
    rig_stop(&r);
}

static void sessions(void) {
    follow(at(vectors, "welcome"), at(vectors, "session"));
    EACH(session, at(vectors, "sessions")) follow(at(session, "welcome"), at(session, "steps"));
}

static void invalid_snapshots(void) {
    EACH(entry, at(vectors, "invalid")) {
        rig r = {0};
        doing = wmi_text_at(entry, "name");
        expected = NULL;
        give(&r, log_in(&r, at(vectors, "welcome"), (wm_handlers){.enter = on_enter}), WM_IO_DATAGRAM,
             wmi_text_at(entry, "hex"));
        CHECK(wm_client_state(r.client) == WM_CLOSED && wm_client_error(r.client)->code == WM_CODE_PROTOCOL);
        rig_stop(&r);
    }
}

static void login_and_resume(void) {
    const wm_json *means = at(at(vectors, "welcome"), "means"), *resume = at(vectors, "resume");
    rig r = {0};
    wire *w = log_in(&r, at(vectors, "welcome"), (wm_handlers){0});
    const wm_welcome *welcome = wm_last_welcome(r.client);
    const wm_world *world = welcome->world;
    CHECK(welcome->avatar == id_of(at(means, "avatar")) && (double)wm_tick(r.client) == wmi_number_at(means, "tick"));
    CHECK_TEXT(welcome->player, "ada");
    CHECK_TEXT(welcome->space, "world");
    CHECK(world->tick_ms == 33 && world->max.x == 11999.999999999998 && world->min.y == -12000);

    give_message(&r, w, from_hex(wmi_text_at(at(vectors, "nodes"), "hex")));
    CHECK(r.client->session.patience_ms == wmi_number_at(at(at(vectors, "nodes"), "means"), "patience_ms"));
    give(&r, w, WM_IO_CLOSED, "0b");
    w = newest(&r);
    CHECK_TEXT(w->address, "[2001:db8::2]:7777");
    give(&r, w, WM_IO_OPEN, "");
    CHECK_TEXT(to_hex(w->stream.data, 2), wmi_text_at(at(resume, "hello"), "frame_prefix"));
    CHECK_TEXT(sent_hex(w), wmi_text_at(at(resume, "hello"), "hex"));
    give_message(&r, w, from_hex(wmi_text_at(at(resume, "next_welcome"), "hex")));
    CHECK(wm_client_state(r.client) == WM_CONNECTED && welcome->world == world && !welcome->new_space);
    rig_stop(&r);
}

static void eras(void) {
    EACH(era, at(vectors, "eras")) {
        rig r = {0};
        wire *w = log_in(&r, at(vectors, "welcome"), (wm_handlers){0});
        for (int i = 0; i < wmi_number_at(era, "restarts"); i++) {
            give_message(&r, w, from_hex(wmi_text_at(at(vectors, "welcome"), "hex")));
            CHECK_TEXT(sent_hex(w), "06");
        }
        for (unsigned first = 1; first < 256; first += 16) {
            char hex[64];
            snprintf(hex, sizeof hex, "%02x fbff 00000000 feff 01 00000000 0000", first);
            give(&r, w, WM_IO_DATAGRAM, hex);
            CHECK(wm_client_stats(r.client).snapshots == (first >= wmi_number_at(era, "snapshot")));
        }
        CHECK(wm_client_stats(r.client).stale_snapshots == 0 && w->datagram.data[0] == wmi_number_at(era, "inputs"));
        CHECK(wm_relay(r.client, "hi", 2) && w->datagram.data[0] == wmi_number_at(era, "relay"));
        rig_stop(&r);
    }
}

static void taken(void) {
    EACH(entry, at(vectors, "taken")) {
        const wm_json *means = at(entry, "means");
        rig r = {0};
        wire *w = log_in(&r, at(vectors, "welcome"), (wm_handlers){0});
        for (int i = 0; i < 310; i++) CHECK(wm_send(wm_input(r.client, "buy")));
        give_message(&r, w, from_hex(wmi_text_at(entry, "hex")));
        CHECK((double)r.client->reliable.confirmed == wmi_number_at(means, "count"));
        CHECK((double)r.client->reliable.waiting.count == (at(means, "read") ? 310 - wmi_number_at(means, "read") : 0));
        rig_stop(&r);
    }
}

static void transfer(void) {
    enum { SENT = 310 };
    const wm_json *all = at(vectors, "transfer"), *to = at(at(at(all, "transfer"), "means"), "to");
    const wm_json *counts = at(at(all, "switch"), "means");
    rig r = {0};
    wire *first = log_in(&r, at(vectors, "welcome"), (wm_handlers){0});
    wmi_set_string(&r.client->memory, &r.client->pin, "aa"); /* Only a client that pins takes the node's pin. */
    for (int i = 0; i < SENT; i++) {
        wm_draft buy = wm_input(r.client, "buy");
        wm_set_int(wm_at(buy, "Item"), i % 100);
        CHECK(wm_send(buy));
    }
    give_message(&r, first, from_hex(wmi_text_at(at(all, "transfer"), "hex")));
    wire *second = newest(&r);
    CHECK_TEXT(second->address, wmi_text_at(to, "address"));
    CHECK_TEXT(second->pin, wmi_text_at(to, "certificate_sha256"));
    give(&r, second, WM_IO_OPEN, "");
    CHECK_TEXT(sent_hex(second), wmi_text_at(at(all, "hello"), "hex"));
    CHECK(!first->closed && sent_message(second).left == 0);

    give_message(&r, first, from_hex(wmi_text_at(at(all, "switch"), "hex")));
    CHECK(first->closed && wm_client_state(r.client) == WM_CONNECTED && wm_client_stats(r.client).transfers == 1);
    CHECK((double)r.client->reliable.confirmed == wmi_number_at(counts, "count"));
    for (int i = (int)wmi_number_at(counts, "read"); i < SENT; i++) {
        wmi_reader again = sent_message(second);
        CHECK(again.left > 0 && again.at[again.left - 1] == i % 100);
    }
    CHECK(sent_message(second).left == 0);
    rig_stop(&r);
}

static void walk(const wm_client *client, wm_body *body, const wm_value *input) {
    double speed = wm_json_number(wm_shared(client, "speed"));
    body->pos.x = fmin(body->pos.x + wm_float(wm_field(input, "X")) * speed, wm_last_welcome(client)->world->max.x);
    body->pos.y += wm_float(wm_field(input, "Y")) * speed;
}

static void prediction(void) {
    rig r = {0};
    wire *w = log_in(&r, at(vectors, "welcome"), (wm_handlers){.predict = walk});
    EACH(step, at(vectors, "prediction")) {
        if (at(step, "snapshot")) give(&r, w, WM_IO_DATAGRAM, wmi_text_at(step, "snapshot"));
        if (at(step, "walk")) {
            send_input(r.client, "walk", at(step, "walk"));
            CHECK_TEXT(to_hex(w->datagram.data + 17, w->datagram.data[15] - 1u), wmi_text_at(step, "hex"));
        }
        CHECK(wmi_distance(wm_predicted(r.client).pos, vec_of(at(step, "pos"))) <= 0.125);
    }
    rig_stop(&r);
}

static void unsent(void) {
    char welcome[128];
    rig r = {0};
    snprintf(welcome, sizeof welcome, "{'version':2,'world':{'tick_us':1,'unsent':[1,%.0f]}}",
             wmi_number_at(at(vectors, "unsent"), "hash"));
    rig_start(&r, (wm_options){0});
    give(&r, newest(&r), WM_IO_OPEN, "");
    give_json(&r, newest(&r), WMI_MESSAGE_WELCOME, welcome);
    CHECK(wm_is_unsent(r.client, wmi_text_at(at(vectors, "unsent"), "name")) && !wm_is_unsent(r.client, "Tresor"));
    rig_stop(&r);
}

static void terrain(void) {
    enum { MOST = 16 };
    static wm_client client;
    static wmi_world world;
    static wmi_entity buildings[MOST];
    static wm_kind kinds[MOST];
    static wm_obstacle fixed[MOST], shapes[MOST];
    size_t count = 0;
    client.world = &world;
    world.described.terrain = fixed;
    EACH(shape, at(answers, "Static")) fixed[world.described.terrain_count++] = wmi_describe_obstacle(shape);
    EACH(building, at(answers, "Buildings")) {
        wm_vec pos = {wmi_number_at(building, "X"), wmi_number_at(building, "Y"), 0};
        shapes[count] = wmi_describe_obstacle(at(building, "Shape"));
        kinds[count].obstacle = &shapes[count];
        buildings[count] =
            (wmi_entity){.shown = {.id = count + 1, .kind = &kinds[count]}, .next_building = client.view.buildings};
        wmi_follow(&buildings[count],
                   (wmi_keyframe){.pos = pos, .yaw = wmi_wrap_angle(wmi_number_at(building, "Yaw"))});
        client.view.buildings = &buildings[count++];
    }
    CHECK(wmi_place_buildings(&client.view) && !wmi_place_buildings(&client.view));
    EACH(query, at(answers, "Queries")) {
        wm_vec from = vec_of(at(query, "From")), to = vec_of(at(query, "To"));
        double radius = wmi_number_at(query, "Radius");
        wm_hit hit;
        CHECK(wmi_distance(wm_terrain_slide(&client, from, to, radius), vec_of(at(query, "End"))) < 1e-3);
        CHECK(wm_terrain_sees(&client, from, to) == (wmi_number_at(query, "Sees") == 1));
        CHECK(wm_terrain_free(&client, from, radius) == (wmi_number_at(query, "Free") == 1));
        CHECK((wm_terrain_cast(&client, from, to, radius, &hit) ? (double)hit.entity : -1) ==
              wmi_number_at(query, "Hit"));
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    vectors = load_json(argv[1]);
    answers = load_json(argv[2]);
    CHECK(wmi_number_at(vectors, "version") == WMI_VERSION);
    RUN(values_and_differences);
    RUN(sessions);
    RUN(invalid_snapshots);
    RUN(login_and_resume);
    RUN(eras);
    RUN(taken);
    RUN(transfer);
    RUN(prediction);
    RUN(unsent);
    RUN(terrain);
    return 0;
}
