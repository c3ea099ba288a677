#include "world.h"

#include <string.h>

#include "value.h"

#define MAX_COUNT 2147483647.0

static const char *const tag_names[] = {"unknown", "bool",  "int",    "uint",  "float", "id",  "timer",   "text",
                                        "string",  "bytes", "struct", "array", "list",  "map", "optional"};

const char *wm_tag_name(wm_tag tag) { return tag_names[tag <= WM_OPTIONAL ? tag : WM_UNKNOWN]; }

const wm_type *wm_type_field(const wm_type *type, const char *name) {
    for (size_t i = 0; type && i < type->field_count; i++) {
        if (strcmp(type->fields[i].name, name) == 0) return &type->fields[i];
    }
    return NULL;
}

/* Where a description goes, and where its first error does. */
typedef struct builder {
    wmi_arena *arena;
    wmi_reader *from;
} builder;

typedef void describer(builder b, const wm_json *json, wm_type *type, const char *name);

/* Returns NULL after any error. */
static void *make(builder b, size_t count, size_t size) {
    void *items = b.from->error ? NULL : wmi_arena_alloc(b.arena, count, size);
    if (!items) wmi_fail(b.from, "there is no memory for the game's description");
    return items;
}

static bool flag_at(const wm_json *json, const char *key) { return wmi_number_at(json, key) != 0; }

static void begin_type(builder b, const wm_json *json, wm_type *type, const char *name, wm_tag tag) {
    wm_value *zero = make(b, 1, sizeof *zero);
    if (zero) zero->type = type;
    *type = (wm_type){.name = name, .tag = tag, .audience = wmi_text_at(json, "audience"), .zero = zero};
}

static void describe_fields(builder b, const wm_json *first, wm_type *type, describer *describe) {
    wm_type *fields = make(b, wmi_json_length(first), sizeof *fields);
    for (const wm_json *field = first; field && fields; field = field->next) {
        describe(b, field, &fields[type->field_count++], wmi_text_at(field, "name"));
    }
    type->fields = fields;
}

static describer describe_type;

static const wm_type *describe_part(builder b, const wm_json *json, const char *name) {
    if (!json) wmi_fail(b.from, "a collection does not say what it holds");
    wm_type *type = make(b, 1, sizeof *type);
    if (type) describe_type(b, json, type, name);
    return type;
}

static bool is_usable(const wm_type *type) {
    switch (type->tag) {
    case WM_INT:
    case WM_UINT: return type->size >= 1 && type->size <= 8;
    case WM_FLOAT: return type->size == 4 || type->size == 8;
    case WM_MAP: return type->key && (wmi_is_integer(type->key) || type->key->tag == WM_STRING);
    default: return true;
    }
}

static void describe_type(builder b, const wm_json *json, wm_type *type, const char *name) {
    int tag = WM_OPTIONAL;
    while (tag != WM_UNKNOWN && strcmp(tag_names[tag], wmi_text_at(json, "type")) != 0) tag--;
    begin_type(b, json, type, name, (wm_tag)tag);
    type->size = (size_t)wmi_count_at(json, "size", MAX_COUNT);
    type->max = tag == WM_OPTIONAL ? 1 : (size_t)wmi_count_at(json, tag == WM_ARRAY ? "len" : "max", MAX_COUNT);
    type->step = wmi_number_at(json, "step");
    if (tag == WM_STRUCT) describe_fields(b, wmi_first_at(json, "fields"), type, describe_type);
    if (tag > WM_STRUCT) type->of = describe_part(b, wm_json_get(json, "of"), name);
    if (tag == WM_MAP) type->key = describe_part(b, wm_json_get(json, "key"), name);
    if (!is_usable(type)) wmi_fail(b.from, "a type has a size or a key that none can have");
}

void wmi_describe_type(wmi_arena *arena, const wm_json *json, wm_type *type, wmi_reader *from) {
    describe_type((builder){arena, from}, json, type, wmi_text_at(json, "name"));
}

/* Describes what has a name and fields: a kind, a component, an input, a notice or a global. */
static void describe_record(builder b, const wm_json *json, wm_type *type, const char *name) {
    begin_type(b, json, type, name, WM_STRUCT);
    type->reliable = flag_at(json, "reliable");
    type->bare = flag_at(json, "bare");
    describe_fields(b, wmi_first_at(json, "fields"), type, describe_type);
}

static void describe_records(builder b, const wm_json *json, wm_type *type, const char *key) {
    begin_type(b, NULL, type, key, WM_STRUCT);
    describe_fields(b, wmi_first_at(json, key), type, describe_record);
    if (type->field_count > 256) wmi_fail(b.from, "a list has more entries than a byte can number");
}

wm_obstacle wmi_describe_obstacle(const wm_json *json) {
    return (wm_obstacle){wmi_number_at(json, "x"), wmi_number_at(json, "y"), wmi_number_at(json, "width"),
                         wmi_number_at(json, "depth"), wmi_number_at(json, "radius")};
}

static bool is_large(const wm_json *kind, const wm_type *field) {
    const wm_json *name = wmi_first_at(kind, "large");
    while (name && strcmp(name->text, field->name) != 0) name = name->next;
    return name != NULL;
}

static void describe_kind(builder b, const wm_json *json, wm_kind *kind, wmi_kind *more) {
    kind->name = wmi_text_at(json, "name");
    kind->view_distance = wmi_number_at(json, "view_distance");
    kind->avatar = flag_at(json, "avatar");
    describe_record(b, json, &kind->fields, kind->name);
    describe_records(b, json, &kind->components, "components");
    more->filtered = flag_at(json, "filtered");
    more->distant = flag_at(json, "distant");
    more->has_budget = flag_at(json, "max_visible");
    more->owner_near_only = flag_at(json, "owner_near_only");

    const wm_json *shape = wm_json_get(json, "obstacle");
    wm_obstacle *obstacle = shape && shape->tag == WM_JSON_OBJECT ? make(b, 1, sizeof *obstacle) : NULL;
    if (obstacle) *obstacle = wmi_describe_obstacle(shape);
    kind->obstacle = obstacle;

    size_t *order = make(b, kind->fields.field_count, sizeof *order);
    if (!order) return;
    more->order = order;
    for (size_t i = 0; i < kind->fields.field_count; i++) {
        if (!is_large(json, &kind->fields.fields[i])) order[more->small_count++] = i;
    }
    for (size_t i = 0, next = more->small_count; i < kind->fields.field_count; i++) {
        if (is_large(json, &kind->fields.fields[i])) order[next++] = i;
    }
}

static wm_vec vec_at(const wm_json *json, const char *key) {
    const wm_json *x = wmi_first_at(json, key), *y = x ? x->next : NULL, *z = y ? y->next : NULL;
    return (wm_vec){wm_json_number(x), wm_json_number(y), wm_json_number(z)};
}

static void describe_world(builder b, const wm_json *json, wmi_world *world) {
    wm_world *described = &world->described;
    described->game = wmi_text_at(json, "game");
    described->tick_ms = wmi_number_at(json, "tick_us") / 1000;
    if (described->tick_ms < 0.001) wmi_fail(b.from, "a tick has no length");
    described->min = vec_at(json, "min");
    described->max = vec_at(json, "max");
    describe_records(b, json, &described->inputs, "inputs");
    describe_records(b, json, &described->notices, "notices");
    describe_records(b, json, &described->globals, "globals");

    const wm_json *kind = wmi_first_at(json, "kinds");
    described->kind_count = wmi_json_length(kind);
    wm_kind *kinds = make(b, described->kind_count, sizeof *kinds);
    wmi_kind *more = make(b, described->kind_count, sizeof *more);
    for (size_t i = 0; kind && more; kind = kind->next, i++) describe_kind(b, kind, &kinds[i], &more[i]);
    described->kinds = kinds;
    world->kinds = more;

    const wm_json *shape = wmi_first_at(json, "terrain");
    wm_obstacle *terrain = make(b, wmi_json_length(shape), sizeof *terrain);
    for (; shape && terrain; shape = shape->next) terrain[described->terrain_count++] = wmi_describe_obstacle(shape);
    described->terrain = terrain;

    world->shared = wm_json_get(json, "shared");
    world->unsent = wmi_first_at(json, "unsent");
    world->sphere = flag_at(json, "sphere");
    world->view_height = wmi_number_at(json, "view_height");
    world->leave_factor = wmi_number_at(json, "leave_factor");
    world->max_visible = wmi_number_at(json, "max_visible");
    world->max_step = wmi_number_at(json, "max_step");
    world->tolerance = wmi_number_at(json, "tolerance");
    world->far_ticks = wmi_number_at(json, "far_ticks");
}

wmi_world *wmi_world_new(wmi_arena *arena, const wm_json *welcome, wmi_reader *from) {
    builder b = {arena, from};
    wmi_world *world = make(b, 1, sizeof *world);
    if (!world) return NULL;
    describe_world(b, wm_json_get(welcome, "world"), world);
    if (from->error) return NULL;
    world->sha256 = wmi_text_at(welcome, "world_sha256");
    world->references = 1;
    world->arena = *arena;
    arena->chunks = NULL;
    return world;
}

wmi_world *wmi_world_hold(wmi_world *world) {
    world->references++;
    return world;
}

void wmi_world_release(wmi_world *world) {
    if (!world || --world->references > 0) return;
    wmi_arena arena = world->arena; /* The world is inside it. */
    wmi_arena_free(&arena);
}
