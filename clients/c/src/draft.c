/* The input that the game is writing. A mistake ends the draft, which turns all further calls on it into nothing. */
#include <string.h>

#include "client.h"
#include "geometry.h"

void wmi_end_draft(wm_client *client) {
    wmi_drafting *draft = &client->draft;
    if (draft->value.type) wmi_clear(&client->memory, &draft->value);
    draft->value.type = NULL;
    draft->serial++;
}

static bool is_live(wm_draft draft) { return draft.value && draft.serial == draft.client->draft.serial; }

/* Moves on to a place inside a draft. NULL, for lack of memory, ends it. */
static wm_draft inside(wm_draft draft, wm_value *value) {
    if (!value) wmi_end_draft(draft.client);
    draft.value = value;
    return draft;
}

static wm_draft refuse(wm_draft draft, const char *problem, const char *detail) {
    const wm_type *input = draft.client->draft.value.type, *type = draft.value->type;
    wmi_end_draft(draft.client);
    wmi_mistake(draft.client, "the input \"%s\" is not sent: the %s \"%s\" %s%s", input->name, wm_tag_name(type->tag),
                type->name, problem, detail);
    return draft;
}

/* Whether a draft is live and can be set so. */
static bool takes(wm_draft draft, bool (*is_right)(const wm_type *), const char *setter) {
    if (is_live(draft) && !is_right(draft.value->type)) refuse(draft, "cannot be given to ", setter);
    return is_live(draft);
}

static bool is_bool(const wm_type *type) { return type->tag == WM_BOOL; }
static bool is_float(const wm_type *type) { return type->tag == WM_FLOAT; }
static bool is_collection(const wm_type *type) { return type->of != NULL; }
static bool is_map(const wm_type *type) { return type->tag == WM_MAP; }

wm_draft wm_input(wm_client *client, const char *name) {
    wmi_end_draft(client);
    wm_draft draft = {client, NULL, client->draft.serial};
    const wm_type *type = client->world ? wm_type_field(&client->world->described.inputs, name) : NULL;
    if (type) {
        client->draft.value = wmi_zero(type);
        draft.value = &client->draft.value;
    } else if (client->world) {
        wmi_mistake(client, "the game \"%s\" has no input \"%s\"", client->world->described.game, name);
    } else {
        wmi_mistake(client, "the input \"%s\" is not sent: wait for the first welcome", name);
    }
    return draft;
}

wm_draft wm_at(wm_draft draft, const char *field) {
    if (!is_live(draft)) return draft;
    const wm_type *type = draft.value->type, *found = wm_type_field(type, field);
    if (!found) return refuse(draft, "has no field ", field);
    return inside(draft, wmi_edit(&draft.client->memory, draft.value, (size_t)(found - type->fields)));
}

wm_draft wm_add(wm_draft collection) {
    if (!takes(collection, is_collection, "wm_add")) return collection;
    wm_value *value = collection.value;
    size_t stride = is_map(value->type) ? 2 : 1;
    if (value->count / stride >= value->type->max) return refuse(collection, "is full", "");
    return inside(collection, wmi_edit(&collection.client->memory, value, value->count + stride - 1));
}

wm_draft wm_added_key(wm_draft map) {
    if (!takes(map, is_map, "wm_added_key")) return map;
    if (map.value->count == 0) return refuse(map, "has no item yet: call wm_add first", "");
    return inside(map, &map.value->as.items[map.value->count - 2]);
}

void wm_set_bool(wm_draft draft, bool value) {
    if (takes(draft, is_bool, "wm_set_bool")) draft.value->as.integer = value;
}

static void set_integer(wm_draft draft, uint64_t bits, bool negative, const char *setter) {
    if (!takes(draft, wmi_is_integer, setter)) return;
    const wm_type *type = draft.value->type;
    bool reads_negative = type->tag == WM_INT && bits > INT64_MAX;
    if (negative == reads_negative && wmi_integer_fits(type, bits)) draft.value->as.integer = bits;
    else refuse(draft, "cannot hold that number", "");
}

void wm_set_int(wm_draft draft, int64_t value) { set_integer(draft, (uint64_t)value, value < 0, "wm_set_int"); }

void wm_set_uint(wm_draft draft, uint64_t value) { set_integer(draft, value, false, "wm_set_uint"); }

void wm_set_float(wm_draft draft, double value) {
    if (!takes(draft, is_float, "wm_set_float")) return;
    if (fabs(value) <= WMI_MAX_FLOAT) draft.value->as.real = draft.value->type->size == 4 ? (float)value : value;
    else refuse(draft, "must be a number from -1e12 to 1e12", "");
}

void wm_set_bytes(wm_draft draft, const void *data, size_t size) {
    if (!takes(draft, wmi_has_bytes, "wm_set_text or wm_set_bytes")) return;
    wm_value *value = draft.value;
    if (!wmi_bytes_fit(value->type, data, size))
        refuse(draft, "is too long", value->type->tag == WM_BYTES ? "" : ", or is not UTF-8");
    else if (!wmi_splice(&draft.client->memory, value, 0, value->count, data, size)) wmi_end_draft(draft.client);
}

void wm_set_text(wm_draft draft, const char *text) { wm_set_bytes(draft, text, text ? strlen(text) : 0); }

const char *wmi_encode_input(wm_client *client, wm_value *input) {
    const wm_type *type = input->type;
    wmi_buffer *item = &client->scratch;
    item->size = 0;
    wmi_write_fixed(item, (uint64_t)(type - client->world->described.inputs.fields), 1);
    wmi_write_value(item, input);
    if (client->memory.failed) return "there is no memory for it";
    wmi_reader from = wmi_reader_of(item->data + 1, item->size - 1);
    wmi_read_value(&client->memory, &from, input);
    if (from.error) return "a map has a key twice, or a value is out of its range";
    double size = fmax((double)item->size - 1, wmi_packed_size(input));
    if (type->reliable)
        return size > WMI_MAX_RELIABLE_INPUT ? "it has over 65,536 bytes: send it in several parts" : NULL;
    return size > WMI_MAX_INPUT ? "it has over 120 bytes: send less, or make it a reliable input" : NULL;
}

static uint16_t tick_on_screen(const wm_client *client) {
    return (uint16_t)(int64_t)wmi_clamp(round(wm_screen_tick(client)), 0, 1e18);
}

bool wm_send(wm_draft input) {
    wm_client *client = input.client;
    if (!is_live(input) || !wmi_running(client)) return false;
    wm_value value = client->draft.value;
    client->draft.value.type = NULL;
    wmi_end_draft(client);

    const char *error = client->session.leaving ? "the player is logging out" : wmi_encode_input(client, &value);
    if (!error && !value.type->reliable) {
        wmi_outbox_add(client, value, &client->scratch, tick_on_screen(client));
    } else {
        if (!error && !wmi_reliable_add(client, &client->scratch, tick_on_screen(client)))
            error = "reliable inputs are being sent faster than the server takes them: send it later";
        wmi_clear(&client->memory, &value);
    }
    if (error) wmi_mistake(client, "the input \"%s\" is not sent: %s", value.type->name, error);
    else wmi_flush(client);
    return !error;
}
