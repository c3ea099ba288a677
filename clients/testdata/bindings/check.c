/* Plays the game of bindings_game_test.go through its bindings. It is both C99 and C++. */
#define _POSIX_C_SOURCE 200809L

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "zoo.h"

enum { ENTER, UNTYPED_ENTER, NOTICE, COMPONENT, SCORE, NAME, GLOBAL, PREDICT, STEPS, LEAVE };
static unsigned seen;

static void see(int what, bool right) {
    if (!right) exit(fprintf(stderr, "event %d is wrong\n", what));
    seen |= 1u << what;
}

static bool same(const char *a, const char *b) { return strcmp(a, b) == 0; }

static bool send_sample(wm_client *client) {
    static const zoo_entity sword = {"sword", 2};
    static const uint8_t blob[] = {0, 1};
    static const int16_t slots[] = {4, 5};
    static const char *const row[] = {"a", "b"};
    static const zoo_list_of_string grid[] = {{NULL, 0, NULL}, {row, 2, NULL}};
    static const zoo_map_of_string_to_int32_entry counts[] = {{"y", 2}, {"x", 1}};
    static const zoo_map_of_id_to_entity_entry by_id = {0xab, {"sword", 2}};
    static const zoo_optional_uint16 maybes[] = {{false, 0}, {true, 3}};
    static const zoo_map_of_int8_to_list_of_optional_uint16_entry lists = {-1, {maybes, 2, NULL}};
    static const zoo_vec3 point = {1, 2, 3};
    zoo_echo_input v;
    memset(&v, 0, sizeof v);
    v.items.items = &sword, v.items.count = 1;
    v.flag = true;
    v.i8 = INT8_MIN, v.i16 = INT16_MIN, v.i32 = INT32_MIN, v.i64 = INT64_MIN;
    v.u8 = UINT8_MAX, v.u16 = UINT16_MAX, v.u32 = UINT32_MAX, v.u64 = UINT64_MAX;
    v.f32 = 1.25f, v.f64 = 0.1, v.who = 0xab, v.label = "label", v.words = "w\303\266rds";
    v.blob.data = blob, v.blob.size = 2;
    v.slots.items = slots, v.slots.count = 2;
    v.grid.items = grid, v.grid.count = 2;
    v.counts.items = counts, v.counts.count = 2;
    v.by_id.items = &by_id, v.by_id.count = 1;
    v.lists.items = &lists, v.lists.count = 1;
    v.maybe.present = v.note.present = v.some.present = true;
    v.some.value.items = &point, v.some.value.count = 1;
    v.awkward.class_ = 1, v.awkward.gru00f6u00dfe = 4, v.awkward.n1 = 5, v.awkward.errno_ = 6, v.awkward.int32_t_ = 7;
    v.awkward.pair.first = sword;
    return zoo_send_echo(client, v);
}

static bool is_sample(zoo_every v) {
    zoo_map_of_string_to_int32_entry count = zoo_map_of_string_to_int32_at(v.counts, 1);
    zoo_list_of_optional_uint16 maybes = zoo_map_of_int8_to_list_of_optional_uint16_at(v.lists, 0).value;
    zoo_awkward a = v.awkward;
    return v.items.count == 1 && same(zoo_list_of_entity_at(v.items, 0).name, "sword") &&
           zoo_list_of_entity_at(v.items, 1).count == 0 && v.flag && v.i8 == INT8_MIN && v.i16 == INT16_MIN &&
           v.i32 == INT32_MIN && v.i64 == INT64_MIN && v.u8 == UINT8_MAX && v.u16 == UINT16_MAX &&
           v.u32 == UINT32_MAX && v.u64 == UINT64_MAX && v.f32 == 1.25f && v.f64 == 0.1 && v.who == 0xab &&
           v.due == 0 && same(v.label, "label") && same(v.words, "w\303\266rds") && v.blob.size == 2 &&
           v.blob.data[1] == 1 && v.slots.count == 3 && zoo_list_of_int16_at(v.slots, 1) == 5 &&
           same(zoo_list_of_string_at(zoo_list_of_list_of_string_at(v.grid, 1), 1), "b") && same(count.key, "y") &&
           count.value == 2 && zoo_map_of_id_to_entity_at(v.by_id, 0).value.count == 2 &&
           !zoo_list_of_optional_uint16_at(maybes, 0).present && zoo_list_of_optional_uint16_at(maybes, 1).value == 3 &&
           v.maybe.present && !v.never.present && v.note.present && zoo_list_of_vec3_at(v.some.value, 0).z == 3 &&
           a.class_ == 1 && a.gru00f6u00dfe == 4 && a.n1 == 5 && a.errno_ == 6 && a.int32_t_ == 7 && a.pair.first.count == 2;
}

static void on_enter(wm_client *client, zoo_hero_entity hero) {
    zoo_set_name_input name = {"ada"};
    zoo_new_input nothing = {0};
    zoo_class_entity other;
    see(ENTER, hero.entity->mine && !hero.entity_ && hero.score_component.items.count == 0 &&
                   !zoo_as_class(hero.entity, &other) && zoo_as_hero(wm_self(client), &hero) &&
                   zoo_send_set_name(client, name) && zoo_send_new(client, nothing) && send_sample(client));
}

#define HANDLER(name, what, right, ...)                                                                                \
    static void name(wm_client *client, __VA_ARGS__) {                                                                 \
        (void)client;                                                                                                  \
        see(what, right);                                                                                              \
    }

HANDLER(on_any_enter, UNTYPED_ENTER, entity->id != 0, wm_entity *entity)
HANDLER(on_leave, LEAVE, hero.score == 7 && reason != WM_LEFT_RANGE, zoo_hero_entity hero, wm_reason reason)
HANDLER(on_score, SCORE, before == 0 && hero.score == 7, zoo_hero_entity hero, int32_t before)
HANDLER(on_name, NAME, same(before, "") && same(hero.name, "ada"), zoo_hero_entity hero, const char *before)
HANDLER(on_steps, STEPS, hero.steps > before, zoo_hero_entity hero, uint32_t before)
HANDLER(on_pack, COMPONENT, !before.flag && is_sample(hero.pack.all), zoo_hero_entity hero, zoo_every before)
HANDLER(on_echoed, NOTICE, notice->source != 0 && v.u64 == UINT64_MAX, zoo_echoed_notice v, const wm_notice *notice)
HANDLER(on_tally, GLOBAL, before.total == 0 && now.total == 9 && zoo_get_tally(client).total == 9, zoo_tally_global now,
        zoo_tally_global before)
HANDLER(on_mistake, 0, fputs(message, stderr) < 0, const char *message)

static void predict(const wm_client *client, wm_body *body, zoo_step_input step) {
    see(PREDICT, client && body && step.to.y == 2 && zoo_list_of_bool_at(step.keys, 1));
}

static void on_tick(wm_client *client) {
    static const bool keys[] = {false, true};
    zoo_step_input step = {{1, 2, 3}, {keys, 2, NULL}};
    if (seen == (1u << LEAVE) - 1) wm_logout(client);
    else zoo_send_step(client, step);
}

static void play(const char *address, const char *pin) {
    wm_options options;
    memset(&options, 0, sizeof options);
    options.address = address, options.certificate_sha256 = pin, options.guest = "ada";
    options.transport = wm_quic_transport();
    options.handlers.enter = on_any_enter, options.handlers.tick = on_tick, options.handlers.mistake = on_mistake;
    zoo_handlers on;
    memset(&on, 0, sizeof on);
    on.hero.enter = on_enter, on.hero.leave = on_leave;
    on.hero.score_changed = on_score, on.hero.name_changed = on_name, on.hero.steps_changed = on_steps;
    on.hero.pack_all_changed = on_pack;
    on.echoed_received = on_echoed, on.tally_changed = on_tally, on.predict_step = predict;
    wm_client *client = zoo_client_new(&options, &on);
    memset(&on, 0, sizeof on); /* The client has a copy. */

    seen = 0;
    struct timespec now = {0, 0}, frame = {0, 5000000};
    do {
        nanosleep(&frame, NULL);
        clock_gettime(CLOCK_MONOTONIC, &now);
    } while (wm_poll(client, (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6) != WM_CLOSED);
    wm_error error = *wm_client_error(client);
    wm_client_free(client);
    if (error.code == WM_CODE_LOGGED_OUT && seen >> LEAVE) puts("played");
    else printf("%s: %s\n", wm_code_name(error.code), error.reason);
}

int main(int argc, char **argv) {
    for (int i = 1; i + 1 < argc; i += 2) play(argv[i], argv[i + 1]);
    return 0;
}
