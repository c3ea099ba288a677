/* Fuzzes a whole client with mutations of the vectors' sessions, under the sanitizers. It keeps the scripts that reach
 * new code. A seed gives the same runs every time.
 *
 * Usage: fuzz VECTORS RUNS SEED
 */
#include <stdlib.h>

#include "coverage.h"
#include "support.h"

#define MAX_STEPS 32
#define MAX_PIECE 8192
#define MAX_SCRIPTS 4096
#define HEAP_LIMIT (4 << 20)

typedef enum action { MESSAGE, DATAGRAM, RAW_STREAM, CLOSE, WAIT, ACTIONS } action;

/* Steps never change, so scripts share their bytes. */
typedef struct step {
    action action;
    const uint8_t *data;
    size_t size;
} step;

typedef struct script {
    step steps[MAX_STEPS];
    size_t count;
} script;

static script scripts[MAX_SCRIPTS];
static size_t script_count;
static uint64_t random_state;
static wmi_memory memory;
static wmi_arena kept = {&memory, NULL};

static size_t below(size_t limit) {
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(random_state >> 33) % limit;
}

/* Reads a value as a game would, but for the zero items of a long array. */
static void read_all(const wm_value *value) {
    CHECK(value && wm_equal(value, value));
    if (wmi_has_bytes(value->type)) CHECK(wm_text(value)[wm_count(value)] == '\0');
    for (size_t i = 0; i < 8 && wm_item(value, i); i++) read_all(wm_item(value, i));
}

static void on_enter(wm_client *client, wm_entity *entity) {
    CHECK(!entity->user);
    entity->user = client;
    ++*(int *)wm_user(client);
    read_all(entity->fields);
    read_all(entity->components);
}

static void on_leave(wm_client *client, wm_entity *entity, wm_reason reason) {
    (void)reason;
    CHECK(entity->user == client);
    entity->user = NULL;
    --*(int *)wm_user(client);
}

static void on_change(wm_client *client, wm_entity *entity, const wm_change *change) {
    CHECK(entity->user == client && change->field == wm_type_of(change->value));
    read_all(change->before);
    read_all(change->value);
}

static void on_global(wm_client *client, const char *name, const wm_value *before, const wm_value *value) {
    CHECK(wm_global(client, name));
    read_all(before);
    read_all(value);
}

static void on_notice(wm_client *client, const wm_notice *notice) {
    CHECK(!notice->entity || notice->entity->user == client);
    read_all(notice->fields);
}

static void on_relay(wm_client *client, wm_entity *from, const uint8_t *data, size_t size) {
    CHECK(from->user == client && data[size] == 0);
}

static void on_text(wm_client *client, const char *message) { CHECK(client && *message); }

static void on_undelivered(wm_client *client, const wm_value *input, wm_undelivered why) {
    (void)client, (void)why;
    read_all(input);
}

static void on_tick(wm_client *client) {
    const wm_type *inputs = &wm_last_welcome(client)->world->inputs;
    for (size_t i = 0; i < inputs->field_count; i++) wm_send(wm_input(client, inputs->fields[i].name));
    for (const wm_entity *entity = NULL; (entity = wm_next(client, entity));)
        wm_entity_at(client, entity, wm_screen_tick(client));
}

static void predict(const wm_client *client, wm_body *body, const wm_value *input) {
    read_all(input);
    body->pos = wm_terrain_slide(client, body->pos, (wm_vec){body->pos.x + 5, body->pos.y, 0}, 1);
}

static void take(rig *r, step s) {
    static const wm_io channels[] = {[DATAGRAM] = WM_IO_DATAGRAM, [RAW_STREAM] = WM_IO_STREAM, [CLOSE] = WM_IO_CLOSED};
    wire *w = newest(r);
    queue(w, WM_IO_OPEN, NULL, 0);
    wm_poll(r->client, r->now += s.action == WAIT ? 1500 : 20);
    if (s.action == MESSAGE) give_message(r, w, wmi_reader_of(s.data, s.size));
    else if (s.action != WAIT) queue(w, channels[s.action], s.data, s.size);
    wm_poll(r->client, r->now);
}

/* Returns how many allocations the client has asked for. */
static size_t run(const script *s, size_t failing_call) {
    static const wm_handlers handlers = {.enter = on_enter,
                                         .leave = on_leave,
                                         .change = on_change,
                                         .global = on_global,
                                         .notice = on_notice,
                                         .relay = on_relay,
                                         .mistake = on_text,
                                         .view_error = on_text,
                                         .undelivered = on_undelivered,
                                         .tick = on_tick,
                                         .predict = predict};
    int in_view = 0;
    rig r = {.heap = {.failing_call = failing_call, .limit = HEAP_LIMIT}};
    rig_start(&r, (wm_options){.handlers = handlers, .user = &in_view});
    for (size_t i = 0; i < s->count && r.client && wm_client_state(r.client) != WM_CLOSED; i++) take(&r, s->steps[i]);
    if (failing_call > 0 && r.client)
        CHECK(wm_client_state(r.client) == WM_CLOSED && wm_client_error(r.client)->code == WM_CODE_NO_MEMORY);
    size_t calls = r.heap.calls;
    rig_stop(&r);
    CHECK(in_view == 0);
    return calls;
}

static step keep(step s) {
    s.data = memcpy(wmi_arena_alloc(&kept, s.size, 1), s.data, s.size);
    return s;
}

static void add_step(script *s, action a, const char *hex) {
    wmi_reader bytes = from_hex(hex);
    CHECK(s->count < MAX_STEPS && bytes.left < MAX_PIECE);
    s->steps[s->count++] = keep((step){a, bytes.at, bytes.left});
}

/* The session ends with a restart and a move to another node. */
static void add_session(const wm_json *vectors, const wm_json *welcome, const wm_json *steps) {
    script *s = &scripts[script_count++];
    add_step(s, MESSAGE, wmi_text_at(welcome, "hex"));
    add_step(s, MESSAGE, wmi_text_at(wm_json_get(vectors, "nodes"), "hex"));
    EACH(json, steps) {
        if (strcmp(wmi_text_at(json, "from"), "server") != 0) continue;
        add_step(s, strcmp(wmi_text_at(json, "via"), "stream") == 0 ? MESSAGE : DATAGRAM, wmi_text_at(json, "hex"));
    }
    add_step(s, MESSAGE, "090000");
    add_step(s, MESSAGE, wmi_text_at(welcome, "hex"));
    add_step(s, CLOSE, "0b");
    add_step(s, MESSAGE, wmi_text_at(wm_json_get(vectors, "welcome"), "hex"));
}

static step any_step(void) {
    const script *s = &scripts[below(script_count)];
    return s->steps[below(s->count)];
}

static size_t mutate_bytes(uint8_t *data, size_t size) {
    static const uint8_t telling[] = {0, 1, 2, 3, 0x7f, 0x80, 0xff, '0', '9', '-', 'e', '"', '\\', '[', '{'};
    static const uint8_t huge[] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01};
    size_t at = below(size + 1), length = 1 + below(12);
    step donor = below(4) == 0 ? (step){MESSAGE, huge, sizeof huge} : any_step();
    size_t from = below(donor.size + 1);
    switch (at == size ? 5 : below(6)) {
    case 0: data[at] ^= (uint8_t)(1u << below(8)); return size;
    case 1: data[at] = telling[below(sizeof telling)]; return size;
    case 2: data[at] = (uint8_t)(data[at] + below(9) - 4); return size;
    case 3: return at;
    case 4:
        if (length > size - at) length = size - at;
        memmove(data + at, data + at + length, size - at - length);
        return size - length;
    default:
        if (length > donor.size - from) length = donor.size - from;
        if (size + length > MAX_PIECE) return size;
        memmove(data + at + length, data + at, size - at);
        memcpy(data + at, donor.data + from, length);
        return size + length;
    }
}

static void fuzz_once(void) {
    static uint8_t bytes[MAX_PIECE];
    script s = scripts[below(script_count)];
    step *changed = &s.steps[below(s.count)];
    size_t known = edge_count, choice = below(16);
    if (choice == 0) changed->action = (action)below(ACTIONS);
    if (choice == 1 || choice == 2) *changed = any_step();
    changed->data = memcpy(bytes, changed->data, changed->size);
    for (size_t n = choice > 1 ? 1 + below(3) : 0; n > 0; n--) changed->size = mutate_bytes(bytes, changed->size);
    run(&s, 0);
    if (edge_count == known || script_count == MAX_SCRIPTS) return;
    *changed = keep(*changed);
    scripts[script_count++] = s;
}

int main(int argc, char **argv) {
    static char label[96];
    CHECK(argc == 4);
    const wm_json *vectors = load_json(argv[1]);
    unsigned long runs = strtoul(argv[2], NULL, 10);
    random_state = strtoul(argv[3], NULL, 10);
    memory = wmi_memory_of((wm_allocator){NULL, NULL});
    doing = label;
    add_session(vectors, wm_json_get(vectors, "welcome"), wm_json_get(vectors, "session"));
    EACH(session, wm_json_get(vectors, "sessions"))
    add_session(vectors, wm_json_get(session, "welcome"), wm_json_get(session, "steps"));

    size_t failures = 0, seeds = script_count;
    for (size_t i = 0; i < seeds; i++) {
        for (size_t call = run(&scripts[i], 0); call > 0; call--, failures++) {
            snprintf(label, sizeof label, "session %zu, failing allocation %zu", i, call);
            run(&scripts[i], call);
        }
    }
    for (unsigned long i = 0; i < runs; i++) {
        snprintf(label, sizeof label, "run %lu", i);
        fuzz_once();
    }
    printf("%zu failed allocations, %lu runs, %zu scripts, %zu edges\n", failures, runs, script_count, edge_count);
    CHECK(script_count > seeds);
    return 0;
}
