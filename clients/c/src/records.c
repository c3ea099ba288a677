/* How the records of snapshots and state messages change the view. */
#include "client.h"
#include "geometry.h"

#define MAX_SLOT 0xffff

enum { UPDATE, SPAWN, DESPAWN, BLOCK };
enum { HAS_MOTION = 0x04, MOVING = 0x08, HAS_HEIGHT = 0x10, HAS_FIELDS = 0x20, MINE = 0x40, HAS_EXTENSION = 0x80 };
enum { BLOCK_NOTICE, BLOCK_VALUES, BLOCK_PART, BLOCK_BEHIND, BLOCK_GLOBAL, BLOCK_REST };
enum { FIRST_PART = 0x01, LAST_PART = 0x02 };

/* What records have come in, and the tick and the position that their motion counts from. */
typedef struct source {
    enum { IN_SNAPSHOT, IN_MESSAGE, IN_PARTS } in;
    int64_t tick;
    wm_vec origin;
} source;

static void apply_all(wm_client *client, wmi_reader *from, source where);

static wm_value *edit(wm_client *client, wmi_reader *from, wm_value *record, uint64_t index, const char *missing) {
    wm_value *field = NULL;
    if (!from->error && index < record->type->field_count) field = wmi_edit(&client->memory, record, (size_t)index);
    if (!field) wmi_fail(from, missing);
    return field;
}

static void read_motion(wm_client *client, wmi_reader *from, wmi_entity *entity, uint8_t op, source where) {
    wmi_keyframe keyframe = {.tick = where.tick, .pos = wmi_read_coordinates(from)};
    if (op & MOVING) keyframe.move = wmi_read_coordinates(from);
    if (op & HAS_HEIGHT) {
        keyframe.pos.z = wmi_read_coordinate(from);
        keyframe.move.z = wmi_read_coordinate(from);
    }
    keyframe.pos = wmi_add(keyframe.pos, where.origin);
    keyframe.yaw = wmi_read_yaw(from);
    wmi_audit_move(client, entity, keyframe);
    wmi_follow(entity, keyframe);
}

/* A spawn has all small fields, so those that it leaves out become zero. */
static void read_update(wm_client *client, wmi_reader *from, wmi_entity *entity, uint8_t op, source where) {
    if (op & HAS_MOTION) read_motion(client, from, entity, op, where);
    uint64_t mask = op & HAS_FIELDS ? wmi_read_uvarint(from) : 0;
    bool whole = (op & 3) == SPAWN && entity->fields.count > 0;
    for (size_t i = 0; i < entity->kind->small_count && (mask != 0 || whole); i++, mask >>= 1) {
        if (!(mask & 1) && !whole) continue;
        wm_value *field = edit(client, from, &entity->fields, entity->kind->order[i], "a field cannot be kept");
        if (!field) return;
        wmi_tell_change(client, entity, NULL, field);
        if (mask & 1) wmi_read_value(&client->memory, from, field);
        else wmi_clear(&client->memory, field);
    }
    if (mask != 0) wmi_fail(from, "a record has a field that its kind does not");
    if (op & HAS_EXTENSION) wmi_read_bytes(from);
}

/* The server repeats a spawn until it is acknowledged. */
static void read_spawn(wm_client *client, wmi_reader *from, size_t slot, uint8_t op, source where) {
    const wm_world *world = &client->world->described;
    wm_id id = wmi_read_fixed(from, 8);
    uint8_t kind = wmi_read_u8(from);
    if (kind >= world->kind_count) wmi_fail(from, "a spawn is of a kind that the game does not have");
    if (from->error) return;
    wmi_entity *entity = wmi_in_slot(&client->view, slot);
    if (!entity || entity->shown.id != id || entity->shown.kind != &world->kinds[kind]) {
        for (wmi_entity *other; (other = wmi_in_slot(&client->view, slot)) || (other = wmi_find(&client->view, id));) {
            wmi_tell_view_error(client, other, "was still in view when a spawn took its slot or its id");
            wmi_despawn(client, other, WM_LEFT_DESPAWN);
        }
        entity = wmi_spawn(client, slot, id, kind, op & MINE);
    }
    if (entity) read_update(client, from, entity, op, where);
    else wmi_fail(from, "there is no memory for an entity");
}

/* The entries of a block count among a record's fields, or among the large ones if it is an entity's own. */
static void read_entries(wm_client *client, wmi_reader *from, wmi_entity *entity, wm_value *record) {
    bool large = entity && record == &entity->fields;
    while (from->left > 0) {
        uint64_t code = wmi_read_uvarint(from), index = code / 2;
        if (large) {
            index += entity->kind->small_count;
            if (index < record->type->field_count) index = entity->kind->order[index];
        }
        wm_value *field = edit(client, from, record, index, "a value is for a field that is not there");
        if (!field) return;
        if (entity) wmi_tell_change(client, entity, large ? NULL : record->type, field);
        if (code % 2 == 1) wmi_read_difference(&client->memory, from, field);
        else wmi_read_value(&client->memory, from, field);
    }
}

static void read_values(wm_client *client, wmi_reader *from, wmi_entity *entity) {
    uint8_t number = wmi_read_u8(from);
    wm_value *record = &entity->fields;
    if (number > 0) record = edit(client, from, &entity->components, number - 1u, "the kind has no such component");
    if (record) read_entries(client, from, entity, record);
}

static void read_global(wm_client *client, wmi_reader *from) {
    wm_value *global = edit(client, from, &client->view.globals, wmi_read_u8(from), "the game has no such global");
    if (!global) return;
    wmi_tell_global(client, global);
    read_entries(client, from, NULL, global);
}

static void read_part(wm_client *client, wmi_reader *from, source where) {
    wmi_buffer *parts = &client->view.parts;
    uint8_t flags = wmi_read_u8(from);
    if (flags & FIRST_PART) parts->size = 0;
    wmi_append(parts, from->at, from->left);
    if (!(flags & LAST_PART)) return;
    wmi_reader records = wmi_reader_of(parts->data, parts->size);
    where.in = IN_PARTS;
    apply_all(client, &records, where);
    wmi_fail(from, records.error);
    wmi_buffer_free(parts);
}

static void read_block(wm_client *client, wmi_reader *from, int type, wmi_entity *entity, source where) {
    if (where.in == IN_SNAPSHOT && (type == BLOCK_VALUES || type == BLOCK_PART || type == BLOCK_GLOBAL))
        wmi_fail(from, "a snapshot has a block that belongs in a state message");
    if (from->error) return;
    switch (type) {
    case BLOCK_NOTICE:
        if (entity) wmi_notice_from_block(client, from, entity, where.tick);
        break;
    case BLOCK_VALUES:
        if (entity) read_values(client, from, entity);
        else wmi_fail(from, "there are values for an empty slot");
        break;
    case BLOCK_PART: read_part(client, from, where); break;
    case BLOCK_BEHIND: client->view.behind = true; break;
    case BLOCK_REST: client->view.rest_ticks = wmi_read_u8(from); break;
    case BLOCK_GLOBAL: read_global(client, from); break;
    default: break; /* It is a later server's. */
    }
}

static void apply_one(wm_client *client, wmi_reader *from, source where) {
    uint64_t slot = wmi_read_uvarint(from);
    uint8_t op = wmi_read_u8(from);
    if (slot > MAX_SLOT) wmi_fail(from, "a slot is out of range");
    if (where.in == IN_PARTS && ((op & 3) != BLOCK || op >> 2 == BLOCK_PART))
        wmi_fail(from, "parts hold a record that does not belong there");
    if (from->error) return;
    wmi_entity *entity = wmi_in_slot(&client->view, (size_t)slot);
    switch (op & 3) {
    case SPAWN: read_spawn(client, from, (size_t)slot, op, where); break;
    case UPDATE:
        if (entity) {
            read_update(client, from, entity, op, where);
        } else {
            /* Without the kind its fields cannot be skipped, so the rest of the records are lost. */
            wmi_tell_view_error(client, NULL, "an update is for an empty slot");
            wmi_take(from, from->left);
        }
        break;
    case DESPAWN:
        if (!entity) break; /* The spawn may have been lost, or this may be a repeat. */
        wmi_audit_despawn(client, entity, (wm_reason)(op >> 2));
        wmi_despawn(client, entity, (wm_reason)(op >> 2));
        break;
    default: {
        wmi_reader block = wmi_read_bytes(from);
        read_block(client, &block, op >> 2, entity, where);
        wmi_fail(from, block.error);
    }
    }
}

static void apply_all(wm_client *client, wmi_reader *from, source where) {
    while (from->left > 0) apply_one(client, from, where);
}

const char *wmi_apply_records(wm_client *client, const wmi_snapshot *snapshot) {
    const wmi_view *view = &client->view;
    for (const wmi_state_message *message; (message = wmi_due_message(&client->sequencer, &snapshot->header));) {
        wmi_reader from = wmi_reader_of(message->records, message->size);
        apply_all(client, &from, (source){.in = IN_MESSAGE, .tick = wmi_nearest_tick(view->tick, message->tick)});
        wmi_drop_message(&client->memory, &client->sequencer);
        if (from.error) return from.error;
    }
    wmi_reader from = wmi_reader_of(snapshot->records, snapshot->size);
    apply_all(client, &from, (source){IN_SNAPSHOT, view->tick, view->header.body.pos});
    return from.error;
}
