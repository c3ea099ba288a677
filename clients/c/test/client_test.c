/* What the vectors do not cover, in fake time. A log has one word for each call of a handler. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#include "support.h"

#define KINDS                                                                                                          \
    "'game':'g','tick_us':30000,'max_step':100,'kinds':["                                                              \
    "{'name':'hero','avatar':true,'fields':[{'name':'Score','type':'int','size':4}],"                                  \
    "'components':[{'name':'bag','fields':[{'name':'Items','type':'list','max':9,'of':{'type':'int','size':1}}]}]},"   \
    "{'name':'wall','obstacle':{'width':40,'depth':400}}]"
#define WALK "{'name':'walk','fields':[{'name':'X','type':'float','size':4}]}"
#define GIVE "{'name':'give','reliable':true,'fields':[{'name':'N','type':'int','size':2}]}"
#define SAY "{'name':'say','reliable':true,'fields':[{'name':'Text','type':'string','max':70000}]}"
#define ORDER                                                                                                          \
    "{'name':'order','reliable':true,'fields':[{'name':'Counts','type':'map','max':2,"                                 \
    "'key':{'type':'int','size':1},'of':{'type':'uint','size':1}}]}"
#define WELCOME(rest) "{'version':2,'avatar':'01','resume_token':'r','tick':100," rest "}"
#define FIRST_WELCOME WELCOME("'world_sha256':'w','world':{" KINDS ",'inputs':[" WALK "," GIVE "," SAY "," ORDER "]}")
#define NODES                                                                                                          \
    "{'self':{'certificate_sha256':'a2'},'others':[{'address':'other:1','certificate_sha256':'b'}],'patience_ms':"     \
    "2000}"
#define OWN_SPAWN "00 41 0100000000000000 00"

static char calls[2048];
static int ticks;

static void note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(calls + strlen(calls), sizeof calls - strlen(calls), format, arguments);
    va_end(arguments);
}

#define CHECK_CALLS(want) (CHECK_TEXT(calls, want), (void)(*calls = '\0'))

static void on_welcome(wm_client *client, const wm_welcome *welcome) {
    CHECK(!wm_next(client, NULL));
    note("welcome:%s%s ", welcome->space, welcome->new_space ? ":new" : "");
}

static void on_state(wm_client *client, wm_state state, const wm_error *error) {
    static const char *const names[] = {"connecting", "connected", "reconnecting:", "closed:"};
    CHECK(state == wm_client_state(client));
    note("%s%s ", names[state], error ? wm_code_name(error->code) : "");
}

static void on_leave(wm_client *client, wm_entity *entity, wm_reason reason) {
    (void)client;
    note("leave:%s:%d ", entity->kind->name, reason);
}

static void on_change(wm_client *client, wm_entity *entity, const wm_change *change) {
    (void)client, (void)entity;
    if (change->component)
        note("%s.%s:%zu>%zu ", change->component->name, change->field->name, wm_count(change->before),
             wm_count(change->value));
    else note("%s:%" PRId64 ">%" PRId64 " ", change->field->name, wm_int(change->before), wm_int(change->value));
}

static void on_undelivered(wm_client *client, const wm_value *input, wm_undelivered why) {
    static const char *const names[] = {"in_doubt", "changed", "never_sent"};
    (void)client;
    note("%s:%s%" PRId64 " ", names[why], wm_type_of(input)->name, wm_int(wm_field(input, "N")));
}

static void on_text(wm_client *client, const char *message) {
    (void)client;
    note("%s", message);
}

static void on_queued(wm_client *client, int place, int length) {
    (void)client;
    note("queued:%d/%d ", place, length);
}

static void on_tick(wm_client *client) {
    (void)client;
    ticks++;
}

static void slide(const wm_client *client, wm_body *body, const wm_value *input) {
    wm_vec to = body->pos;
    to.x += wm_float(wm_field(input, "X"));
    body->pos = wm_terrain_slide(client, body->pos, to, 10);
}

static const wm_handlers handlers = {.welcome = on_welcome,
                                     .state = on_state,
                                     .leave = on_leave,
                                     .change = on_change,
                                     .undelivered = on_undelivered,
                                     .mistake = on_text,
                                     .view_error = on_text,
                                     .tick = on_tick,
                                     .predict = slide};

static const char *sent_hello(wire *w) {
    static char hello[256];
    wmi_reader message = sent_message(w);
    CHECK(wmi_read_u8(&message) == WMI_MESSAGE_HELLO);
    wmi_copy_text(hello, sizeof hello, message.at, message.left);
    for (char *quote; (quote = strchr(hello, '"'));) *quote = '\'';
    return hello;
}

/* Snapshots count from 0, and the nth is of the tick 100 + n. rest starts with the flags. */
static void snapshot(rig *r, wire *w, unsigned n, const char *rest) {
    char hex[256];
    unsigned seq = (WMI_FIRST_SEQ + n) & 0xffff, tick = 100 + n;
    snprintf(hex, sizeof hex, "01 %02x%02x 00000000 %02x%02x %s", seq & 0xff, seq >> 8, tick & 0xff, tick >> 8, rest);
    give(r, w, WM_IO_DATAGRAM, hex);
}

#define AT_REST "00 00000000 0000 "

/* Leaves a client that has played for two seconds, with its avatar in view. */
static wire *play(rig *r, wm_options options) {
    *calls = '\0';
    if (!options.handlers.state) options.handlers = handlers;
    options.certificate_sha256 = "a";
    rig_start(r, options);
    wire *w = newest(r);
    give(r, w, WM_IO_OPEN, "");
    sent_hello(w);
    give_json(r, w, WMI_MESSAGE_WELCOME, FIRST_WELCOME);
    give_json(r, w, WMI_MESSAGE_NODES, NODES);
    r->now += 2000;
    snapshot(r, w, 0, AT_REST OWN_SPAWN);
    CHECK_CALLS("welcome:world:new connected ");
    return w;
}

static bool give_n(rig *r, int n) {
    wm_draft input = wm_input(r->client, "give");
    wm_set_int(wm_at(input, "N"), n);
    return wm_send(input);
}

static void walk(rig *r, double x) {
    wm_draft input = wm_input(r->client, "walk");
    wm_set_float(wm_at(input, "X"), x);
    CHECK(wm_send(input));
}

static void a_silent_node_keeps_the_player_for_its_patience(void) {
    rig r = {0};
    wire *old = play(&r, (wm_options){0});
    wait_ms(&r, 990);
    CHECK(r.wire_count == 1);
    wait_ms(&r, 20);
    CHECK_CALLS("reconnecting:lost ");
    wire *w = newest(&r);
    CHECK_TEXT(w->address, "other:1");
    CHECK_TEXT(w->pin, "b");
    give(&r, w, WM_IO_OPEN, "");
    wait_ms(&r, 980);
    CHECK(w->stream.size == 0 && old->stream.size >= old->stream_read + 3 * 48);
    wait_ms(&r, 20);
    CHECK_TEXT(sent_hello(w),
               "{'version':2,'resume':'r','capabilities':['spaces','transfer','rest'],'world_sha256':'w'}");
    give(&r, old, WM_IO_CLOSED, "05"); /* Its own resume has replaced it. */
    give_json(&r, w, WMI_MESSAGE_WELCOME, WELCOME("'world_sha256':'w'"));
    CHECK_CALLS("leave:hero:-1 welcome:world connected ");
    CHECK(old->closed && !w->closed && wm_client_stats(r.client).reconnects == 1);
    rig_stop(&r);
}

#define INVITATION "{'to':{'address':'other:1','certificate_sha256':'b'},'ticket':'t'}"

static void a_transfer_calls_no_handler_and_sends_unread_inputs_again(void) {
    rig r = {0};
    wire *old = play(&r, (wm_options){0});
    give_json(&r, old, WMI_MESSAGE_TRANSFER, INVITATION);
    wire *w = newest(&r);
    give(&r, w, WM_IO_OPEN, "");
    CHECK_TEXT(sent_hello(w), "{'version':2,'ticket':'t','capabilities':['transfer']}");
    CHECK(wm_send(wm_input(r.client, "give")));
    give(&r, w, WM_IO_STREAM, "02 09 01");
    CHECK(w->stream.size == w->stream_read);
    give(&r, old, WM_IO_STREAM, "03 0e 00 00");
    CHECK(*sent_message(w).at == WMI_MESSAGE_INPUT);
    CHECK_CALLS("");
    CHECK(old->closed && !w->closed && wm_client_stats(r.client).transfers == 1);
    rig_stop(&r);
}

static void a_transfer_that_is_refused_changes_nothing(void) {
    rig r = {0};
    wire *old = play(&r, (wm_options){0});
    give_json(&r, old, WMI_MESSAGE_TRANSFER, INVITATION);
    give(&r, newest(&r), WM_IO_OPEN, "");
    give(&r, newest(&r), WM_IO_CLOSED, "07");
    for (int i = 0; i < 40; i++) {
        wait_ms(&r, 500);
        give(&r, old, WM_IO_STREAM, "00");
    }
    CHECK_CALLS("");
    CHECK(!old->closed && r.wire_count == 2 && newest(&r)->closed);
    rig_stop(&r);
}

static void a_node_that_speaks_again_is_not_left(void) {
    rig r = {0};
    wire *old = play(&r, (wm_options){0});
    wait_ms(&r, 1500);
    give(&r, newest(&r), WM_IO_OPEN, "");
    give(&r, old, WM_IO_STREAM, "00");
    CHECK_CALLS("reconnecting:lost connected ");
    CHECK(newest(&r)->closed && newest(&r)->stream.size == 0 && wm_self(r.client));
    give(&r, old, WM_IO_CLOSED, "05");
    CHECK_CALLS("closed:replaced ");
    rig_stop(&r);
}

static void a_long_frame_is_no_outage(void) {
    rig r = {0};
    wire *w = play(&r, (wm_options){0});
    r.now += 8000;
    ticks = 0;
    snapshot(&r, w, 266, AT_REST);
    CHECK_CALLS("");
    CHECK(r.wire_count == 1 && ticks == 3);
    rig_stop(&r);
}

static void an_outage_is_tried_in_rounds_until_its_time_is_up(void) {
    rig r = {0};
    give(&r, play(&r, (wm_options){.reconnect_ms = 10000}), WM_IO_FAILED, "");
    double began = r.now;
    for (; wm_client_state(r.client) != WM_CLOSED; wait_ms(&r, 10)) {
        if (!newest(&r)->closed) give(&r, newest(&r), WM_IO_FAILED, "");
    }
    CHECK_CALLS("reconnecting:lost closed:unreachable ");
    CHECK(r.now - began >= 10000 && r.now - began < 12100 && r.wire_count > 15 && r.wire_count < 45);
    for (size_t i = 1; i < 7; i++) note("%s=%s ", r.wires[i].address, r.wires[i].pin);
    CHECK_CALLS("other:1=b first:1=a2 first:1=a other:1=b first:1=a2 first:1=a ");
    rig_stop(&r);
}

static void only_some_closes_are_retried(void) {
    for (uint8_t code = 0; code < 17; code++) {
        const uint8_t message[] = {WMI_MESSAGE_CLOSE, code, 'n', 'o'};
        rig r = {0};
        give_message(&r, play(&r, (wm_options){0}), wmi_reader_of(message, sizeof message));
        bool retried = code == 4 || (code >= 6 && code <= 9) || code == 11 || code == 12;
        CHECK(wm_client_state(r.client) == (retried ? WM_RECONNECTING : WM_CLOSED) &&
              wm_client_error(r.client)->code == (wm_code)code);
        CHECK_TEXT(wm_client_error(r.client)->reason, "no");
        CHECK(r.wire_count == (retried && code != WM_CODE_LIMIT ? 2 : 1));
        rig_stop(&r);
    }
}

static void an_ended_session_logs_in_afresh(void) {
    rig r = {0};
    rig_start(&r, (wm_options){.resume = "old", .token = "stale"});
    CHECK(wm_set_token(r.client, "a\"b"));
    give(&r, newest(&r), WM_IO_OPEN, "");
    CHECK_TEXT(sent_hello(newest(&r)), "{'version':2,'resume':'old','capabilities':['spaces','transfer','rest']}");
    give(&r, newest(&r), WM_IO_CLOSED, "04");
    give(&r, newest(&r), WM_IO_OPEN, "");
    CHECK_TEXT(sent_hello(newest(&r)), "{'version':2,'token':'a\\u0022b','capabilities':['spaces','transfer','rest']}");
    give(&r, newest(&r), WM_IO_CLOSED, "04");
    CHECK(wm_client_state(r.client) == WM_CLOSED && r.wire_count == 2);
    rig_stop(&r);
}

static void a_queue_outlasts_the_time_for_a_login(void) {
    rig r = {0};
    *calls = '\0';
    rig_start(&r, (wm_options){.handlers = {.queued = on_queued, .state = on_state}});
    give(&r, newest(&r), WM_IO_OPEN, "");
    CHECK_TEXT(sent_hello(newest(&r)),
               "{'version':2,'guest':'ada','capabilities':['spaces','transfer','rest','queue']}");
    for (int i = 0; i < 2; i++) {
        give_json(&r, newest(&r), WMI_MESSAGE_QUEUE, "{'place':2,'length':5}");
        wait_ms(&r, 11000);
    }
    CHECK_CALLS("queued:2/5 queued:2/5 ");
    wait_ms(&r, 1100);
    CHECK_CALLS("closed:lost ");
    rig_stop(&r);
}

static void a_space_is_described_once(void) {
    rig r = {0};
    wire *w = play(&r, (wm_options){0});
    CHECK(give_n(&r, 1) && sent_message(w).left > 0);
    give_json(&r, w, WMI_MESSAGE_WELCOME,
              WELCOME("'space':'cave','world_sha256':'c','world':{" KINDS ",'shared':{'dark':true}}"));
    CHECK(wm_json_number(wm_shared(r.client, "dark")) == 1);
    give_json(&r, w, WMI_MESSAGE_WELCOME, WELCOME("'space':'world','world_sha256':'w'"));
    CHECK(!wm_shared(r.client, "dark"));
    CHECK_CALLS("leave:hero:-1 welcome:cave:new welcome:world:new ");
    CHECK_TEXT(to_hex(w->stream.data + w->stream_read, w->stream.size - w->stream_read), "01060106");
    give_json(&r, w, WMI_MESSAGE_WELCOME, WELCOME("'world_sha256':'unknown'"));
    CHECK_CALLS("in_doubt:give1 closed:protocol ");
    rig_stop(&r);
}

static void no_reliable_input_runs_twice_or_with_another_meaning(void) {
    rig r = {0};
    wire *w = play(&r, (wm_options){0});
    for (int n = 1; n <= 3; n++) CHECK(give_n(&r, n));
    give(&r, w, WM_IO_STREAM, "03 09 01 02  02 08 0b");
    CHECK(give_n(&r, 300) && wm_send(wm_input(r.client, "say")) && give_n(&r, 4));
    w = newest(&r);
    give(&r, w, WM_IO_OPEN, "");
    sent_hello(w);
    give_json(&r, w, WMI_MESSAGE_WELCOME,
              WELCOME("'world_sha256':'v2','world':{" KINDS ",'inputs':[{'name':'give','reliable':true,'fields':["
                      "{'name':'New','type':'bool'},{'name':'N','type':'int','size':1}]}]}"));
    CHECK_CALLS(
        "reconnecting:moved leave:hero:-1 welcome:world connected in_doubt:give2 changed:give300 changed:say0 ");
    CHECK_TEXT(sent_hex(w), "036400000006");
    CHECK_TEXT(sent_hex(w), "036400000008");
    give(&r, w, WM_IO_FAILED, "");
    CHECK(give_n(&r, 5));
    wm_close(r.client, NULL);
    CHECK_CALLS("reconnecting:lost in_doubt:give3 in_doubt:give4 never_sent:give5 closed:closed ");
    rig_stop(&r);
}

static void a_wrong_input_is_named_and_not_sent(void) {
    static char long_text[65536];
    rig r = {0};
    wire *w = play(&r, (wm_options){0});
    CHECK(!wm_send(wm_input(r.client, "gift")));
    CHECK_CALLS("the game \"g\" has no input \"gift\"");
    CHECK(!give_n(&r, 32768));
    CHECK_CALLS("the input \"give\" is not sent: the int \"N\" cannot hold that number");
    wm_draft input = wm_input(r.client, "walk");
    wm_set_float(wm_at(input, "x"), 1);
    wm_set_int(wm_at(input, "X"), 1);
    CHECK(!wm_send(input));
    CHECK_CALLS("the input \"walk\" is not sent: the struct \"walk\" has no field x");
    wm_set_float(wm_at(input = wm_input(r.client, "walk"), "X"), NAN);
    CHECK_CALLS("the input \"walk\" is not sent: the float \"X\" must be a number from -1e12 to 1e12");
    wm_set_text(wm_at(input = wm_input(r.client, "say"), "Text"), "\xff");
    CHECK_CALLS("the input \"say\" is not sent: the string \"Text\" is too long, or is not UTF-8");
    wm_set_bytes(wm_at(input = wm_input(r.client, "say"), "Text"), long_text, sizeof long_text);
    CHECK(!wm_send(input));
    CHECK_CALLS("the input \"say\" is not sent: it has over 65,536 bytes: send it in several parts");
    CHECK_TEXT(sent_hex(w), "");

    int sent = 0;
    do wm_set_bytes(wm_at(input = wm_input(r.client, "say"), "Text"), long_text, 60000);
    while (wm_send(input) && ++sent < 100);
    CHECK(sent == 17);
    rig_stop(&r);
}

static void a_map_is_sent_in_order(void) {
    rig r = {0};
    wire *w = play(&r, (wm_options){0});
    for (int second = -1; second <= 1; second += 2) {
        wm_draft input = wm_input(r.client, "order"), counts = wm_at(input, "Counts");
        wm_set_uint(wm_add(counts), 7);
        wm_set_int(wm_added_key(counts), 1);
        wm_set_uint(wm_add(counts), 8);
        wm_set_int(wm_added_key(counts), second);
        CHECK(wm_send(input) == (second != 1));
    }
    CHECK_TEXT(sent_hex(w) + 6, "030201080207");
    CHECK_CALLS("the input \"order\" is not sent: a map has a key twice, or a value is out of its range");
    rig_stop(&r);
}

static void a_change_is_told_once_and_only_if_it_is_one(void) {
    rig r = {0};
    wire *w = play(&r, (wm_options){0});
    give_message(&r, w, from_hex("0a fbff 6500  00 20 01 02  00 07 08 01 00 01 02 01 06 04 00"));
    CHECK_CALLS("");
    snapshot(&r, w, 1, "10 fbff 00000000 0000  00 20 01 0a");
    CHECK_CALLS("Score:0>5 bag.Items:0>2 ");
    snapshot(&r, w, 2, AT_REST "00 20 01 0a");
    CHECK_CALLS("");
    snapshot(&r, w, 3, AT_REST OWN_SPAWN);
    CHECK_CALLS("Score:5>0 ");
    snapshot(&r, w, 4, "00 807d 000000 0000");
    CHECK_CALLS("tick 103: the avatar jumped without a teleport");
    rig_stop(&r);
}

static void ticks_keep_their_rate_and_the_screen_its_pace_under_loss(void) {
    rig r = {0};
    wire *w = play(&r, (wm_options){0});
    size_t allocations = 0;
    ticks = 0;
    for (unsigned n = 1; n <= 100; n++) {
        double screen = wm_screen_tick(r.client);
        wait_ms(&r, 30);
        if (n % 7 != 3 && n % 7 != 4) snapshot(&r, w, n, n % 2 ? AT_REST "00 20 01 02" : AT_REST "00 20 01 04");
        CHECK(fabs(wm_screen_tick(r.client) - screen - 1) < 0.11 && wm_screen_tick(r.client) < 100 + n);
        if (n == 10) allocations = r.heap.calls;
    }
    CHECK(ticks == 100 && r.heap.calls == allocations && w->datagram_count == 24);
    wait_ms(&r, 900);
    CHECK(ticks == 108);
    rig_stop(&r);
}

static double arrivals[1024];
static size_t sent;

static void walk_with_a_round_trip_of_40_ms(wm_client *client) {
    wm_draft input = wm_input(client, "walk");
    CHECK(wm_send(input) && sent < sizeof arrivals / sizeof *arrivals);
    arrivals[sent++] = client->now + 40;
}

/* Sends a snapshot that confirms that many inputs. */
static void confirm(rig *r, wire *w, unsigned n, size_t inputs, const char *records) {
    char rest[64];
    unsigned seq = (unsigned)(WMI_FIRST_SEQ + inputs - 1) & 0xffff;
    snprintf(rest, sizeof rest, "02 %02x%02x 00000000 0000 %s", seq & 0xff, seq >> 8, records);
    snapshot(r, w, n, rest);
}

/* Plays for 18 s with snapshots that are up to jitter ms late. */
static double latency_with(unsigned jitter) {
    rig r = {0};
    wm_options options = {.handlers = handlers};
    options.handlers.tick = walk_with_a_round_trip_of_40_ms;
    size_t taken = sent = 0;
    wire *w = play(&r, options);
    for (unsigned ms = 1; ms < 600 * 30; ms++) {
        unsigned n = ms / 30;
        size_t before = taken;
        r.now++;
        while (ms % 30 == 0 && taken < sent && arrivals[taken] <= r.now) taken++;
        CHECK(ms % 30 != 0 || n <= 300 || taken == before + 1);
        if (n > 0 && ms % 30 == n * 7 % (jitter + 1)) confirm(&r, w, n, taken, "");
        else wm_poll(r.client, r.now);
    }
    double latency = wm_client_stats(r.client).input_latency_ms;
    rig_stop(&r);
    return latency;
}

static void inputs_arrive_just_before_the_tick_by_a_margin_that_follows_the_jitter(void) {
    double steady = latency_with(0), shaky = latency_with(8);
    CHECK(steady > 42 && steady < 47);
    CHECK(shaky > steady + 8 && shaky < 60);
}

/* Returns the type of each tick's datagram. The game walks by x, unless that is negative. */
static const char *datagram_types(rig *r, wire *w, size_t count, double x) {
    static char types[32];
    memset(types, 0, sizeof types);
    for (size_t i = 0; i < count; i++) {
        size_t before = w->datagram_count;
        r->client->now = r->now += 30; /* As for a handler. */
        if (x >= 0) walk(r, x);
        give(r, w, WM_IO_STREAM, "00");
        types[i] = w->datagram_count == before ? '-' : (char)('0' + w->datagram.data[0]);
    }
    return types;
}

#define REST_BLOCK "00 17 01 0c"

static void at_rest_an_unchanged_input_is_held_until_it_changes_or_stops(void) {
    rig r = {0};
    wire *w = play(&r, (wm_options){0});
    r.now += 30;
    snapshot(&r, w, 1, AT_REST REST_BLOCK);
    ticks = 0;
    CHECK_TEXT(datagram_types(&r, w, 12, 0), "222222224-4-");
    confirm(&r, w, 13, 9, REST_BLOCK);
    CHECK_TEXT(datagram_types(&r, w, 24, 0), "------------------------");
    CHECK_TEXT(datagram_types(&r, w, 9, 1), "222222224");
    confirm(&r, w, 46, 18, REST_BLOCK);
    CHECK_TEXT(datagram_types(&r, w, 4, -1), "-2-2");
    CHECK(wm_at_rest(r.client) && ticks >= 48 && ticks <= 50 && 150 - wm_screen_tick(r.client) < 1.1);
    rig_stop(&r);
}

static void an_entity_moves_between_its_keyframes(void) {
    rig r = {0};
    wire *w = play(&r, (wm_options){0});
    snapshot(&r, w, 1, AT_REST "01 0d 0200000000000000 00  00 00 10 00 00f0");
    snapshot(&r, w, 2, AT_REST "01 04 50 00 0010");
    wm_body body = wm_entity_at(r.client, wm_find(r.client, 2), 101.5);
    CHECK(body.pos.x == 2.5 && fabs(body.yaw) < 1e-9 && fabs(body.vel.x - 1 / 0.03) < 1e-9);
    rig_stop(&r);
}

static void inputs_under_way_meet_a_new_building_without_a_jump_on_screen(void) {
    rig r = {0};
    wire *w = play(&r, (wm_options){0});
    for (int i = 0; i < 5; i++) walk(&r, 30);
    wait_ms(&r, 100);
    snapshot(&r, w, 1, AT_REST "01 05 0200000000000000 01  c00c 00 0000");
    CHECK(round(wm_predicted(r.client).pos.x) == 70 && fabs(wm_smoothed(r.client).pos.x - 150) < 1e-9);
    wait_ms(&r, 800);
    CHECK(round(wm_smoothed(r.client).pos.x) == 70);
    snapshot(&r, w, 2, AT_REST "01 12");
    CHECK(wm_predicted(r.client).pos.x == 150 && wm_client_stats(r.client).corrections == 0);
    snapshot(&r, w, 3, "02 fbff a001 000000 0000"); /* The first input has led to 10, not 30. */
    CHECK(wm_predicted(r.client).pos.x == 130 && wm_client_stats(r.client).corrections == 1);
    rig_stop(&r);
}

static void close_on_enter(wm_client *client, wm_entity *entity) {
    if (entity->id == 2) wm_close(client, "enough");
    CHECK(entity->id < 3);
}

static void a_handler_can_close_the_client(void) {
    rig r = {0};
    wm_options options = {.handlers = handlers};
    options.handlers.enter = close_on_enter;
    snapshot(&r, play(&r, options), 1, AT_REST "01 01 0200000000000000 01  02 01 0300000000000000 01");
    CHECK_TEXT(wm_client_error(r.client)->reason, "enough");
    rig_stop(&r);
    CHECK_CALLS("closed:closed leave:wall:-1 leave:hero:-1 ");
}

static void a_logout_waits_for_the_server_and_never_reconnects(void) {
    rig r = {0};
    wire *w = play(&r, (wm_options){0});
    wm_logout(r.client);
    CHECK_TEXT(sent_hex(w), "05");
    wait_ms(&r, 6000);
    give(&r, w, WM_IO_STREAM, "02 08 07");
    CHECK_CALLS("closed:unavailable ");
    CHECK(r.wire_count == 1);
    rig_stop(&r);
}

static void options_that_cannot_work_say_why(void) {
    wm_client *client = wm_client_new(&(wm_options){.address = "first:1", .guest = "ada"});
    CHECK(wm_poll(client, 0) == WM_CLOSED && wm_client_error(client)->code == WM_CODE_OPTIONS);
    CHECK(strstr(wm_client_error(client)->reason, "wm_quic_transport") && !wm_self(client) &&
          !wm_global(client, "any"));
    wm_client_free(client);
}

int main(void) {
    RUN(a_silent_node_keeps_the_player_for_its_patience);
    RUN(a_transfer_calls_no_handler_and_sends_unread_inputs_again);
    RUN(a_transfer_that_is_refused_changes_nothing);
    RUN(a_node_that_speaks_again_is_not_left);
    RUN(a_long_frame_is_no_outage);
    RUN(an_outage_is_tried_in_rounds_until_its_time_is_up);
    RUN(only_some_closes_are_retried);
    RUN(an_ended_session_logs_in_afresh);
    RUN(a_queue_outlasts_the_time_for_a_login);
    RUN(a_space_is_described_once);
    RUN(no_reliable_input_runs_twice_or_with_another_meaning);
    RUN(a_wrong_input_is_named_and_not_sent);
    RUN(a_map_is_sent_in_order);
    RUN(a_change_is_told_once_and_only_if_it_is_one);
    RUN(ticks_keep_their_rate_and_the_screen_its_pace_under_loss);
    RUN(inputs_arrive_just_before_the_tick_by_a_margin_that_follows_the_jitter);
    RUN(at_rest_an_unchanged_input_is_held_until_it_changes_or_stops);
    RUN(an_entity_moves_between_its_keyframes);
    RUN(inputs_under_way_meet_a_new_building_without_a_jump_on_screen);
    RUN(a_handler_can_close_the_client);
    RUN(a_logout_waits_for_the_server_and_never_reconnects);
    RUN(options_that_cannot_work_say_why);
    return 0;
}
