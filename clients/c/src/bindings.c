/* What the code from the "bindings" command needs: the comparison with the server's game, and a place for its handlers. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "client.h"

wm_client *wm_client_new_bound(const wm_options *options, const wm_bindings *bindings) {
    wm_client *client = wm_client_new(options);
    if (!client) return NULL;
    client->bindings = *bindings;
    client->typed_handlers = bindings->typed ? wmi_alloc(&client->memory, bindings->typed_size) : NULL;
    if (client->typed_handlers) memcpy(client->typed_handlers, bindings->typed, bindings->typed_size);
    client->bindings.typed = client->typed_handlers;
    return client;
}

const wm_bindings *wm_client_bindings(const wm_client *client) { return &client->bindings; }

const wm_value *wm_field_at(const wm_value *value, size_t index, const char *name) {
    const wm_type *type = wm_type_of(value);
    bool there = type && index < type->field_count && strcmp(type->fields[index].name, name) == 0;
    return there ? wm_item(value, index) : wm_field(value, name);
}

wm_bytes wm_bytes_of(const wm_value *value) {
    return (wm_bytes){(const uint8_t *)wm_text(value), value && wmi_has_bytes(value->type) ? wm_count(value) : 0};
}

/* It has room for the description of a type of the deepest nesting. */
typedef struct text {
    char bytes[1024];
} text;

static void append(text *to, const char *format, ...) WMI_PRINTF(2);

static void append(text *to, const char *format, ...) {
    size_t used = strlen(to->bytes);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(to->bytes + used, sizeof to->bytes - used, format, arguments);
    va_end(arguments);
}

static void describe(text *to, const wm_type *type) {
    switch (type->tag) {
    case WM_INT:
    case WM_UINT:
    case WM_FLOAT: append(to, "%s%u", wm_tag_name(type->tag), 8 * (unsigned)type->size); break;
    case WM_TEXT: append(to, "string"); break;
    case WM_ARRAY: append(to, "array of %u ", (unsigned)type->max); break;
    case WM_LIST: append(to, "list of "); break;
    case WM_MAP:
        append(to, "map of ");
        describe(to, type->key);
        append(to, " to ");
        break;
    case WM_OPTIONAL: append(to, "optional "); break;
    default: append(to, "%s", wm_tag_name(type->tag));
    }
    if (type->of) describe(to, type->of);
}

static const wm_type *field_at(const wm_type *type, const char *path) {
    size_t length = strcspn(path, ".");
    while (type && type->of) type = type->of;
    for (size_t i = 0; type && i < type->field_count; i++) {
        const wm_type *field = &type->fields[i];
        if (strncmp(field->name, path, length) != 0 || field->name[length] != '\0') continue;
        return path[length] ? field_at(field, path + length + 1) : field;
    }
    return NULL;
}

/* What the parts so far have named. */
typedef struct place {
    const wm_kind *kind;
    const wm_type *record;
    text owner;
} place;

/* Moves on to a part that is no field, and says how the server has it. */
static void enter(place *at, const wm_world *world, const wm_binding *part, text *found) {
    at->owner.bytes[0] = '\0';
    append(&at->owner, "the %s \"%s\"", part->sort, part->name);
    if (strcmp(part->sort, "kind") == 0) {
        at->kind = NULL;
        for (size_t i = 0; i < world->kind_count; i++) {
            if (strcmp(world->kinds[i].name, part->name) == 0) at->kind = &world->kinds[i];
        }
        at->record = at->kind ? &at->kind->fields : NULL;
        append(found, "%sthe avatar", at->kind && at->kind->avatar ? "" : "not ");
    } else if (strcmp(part->sort, "component") == 0) {
        at->record = at->kind ? wm_type_field(&at->kind->components, part->name) : NULL;
        append(&at->owner, " of the kind \"%s\"", at->kind ? at->kind->name : "");
    } else if (strcmp(part->sort, "input") == 0) {
        const wm_type *input = at->record = wm_type_field(&world->inputs, part->name);
        if (input) append(found, "%s%s", input->reliable ? "reliable" : "per-tick", input->bare ? " and bare" : "");
    } else {
        at->record = wm_type_field(strcmp(part->sort, "global") == 0 ? &world->globals : &world->notices, part->name);
    }
}

bool wmi_check_bindings(wm_client *client, const wm_world *world) {
    place at = {NULL, NULL, {""}};
    for (size_t i = 0; i < client->bindings.part_count; i++) {
        const wm_binding *part = &client->bindings.parts[i];
        text found = {""}, reason = {""};
        if (strcmp(part->sort, "field") == 0) {
            const wm_type *field = field_at(at.record, part->name);
            if (field) describe(&found, field);
            else append(&found, "missing");
            append(&reason, "the field %s of ", part->name);
        } else {
            enter(&at, world, part, &found);
        }
        if (at.record && strcmp(found.bytes, part->type) == 0) continue;
        if (at.record) append(&reason, "%s is %s in the bindings, but %s", at.owner.bytes, part->type, found.bytes);
        else append(&reason, "%s is in the bindings, but missing", at.owner.bytes);
        append(&reason, " on the server: generate the bindings again");
        wmi_end(client, WM_CODE_MISMATCH, reason.bytes);
        return false;
    }
    return true;
}
