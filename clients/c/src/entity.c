/* The entities in view: where they are kept, and where they are. */
#include <string.h>

#include "client.h"
#include "geometry.h"

/* How many ticks beyond the newest snapshot an entity keeps going. */
#define MAX_EXTRAPOLATION 8

static size_t bucket_of(wm_id id) { return (size_t)((id * UINT64_C(0x9e3779b97f4a7c15)) >> 40) % WMI_BUCKETS; }

wmi_entity *wmi_in_slot(const wmi_view *view, size_t slot) {
    return slot < view->slot_capacity ? view->slots[slot] : NULL;
}

wmi_entity *wmi_find(const wmi_view *view, wm_id id) {
    wmi_entity *entity = view->buckets[bucket_of(id)];
    while (entity && entity->shown.id != id) entity = entity->next;
    return entity;
}

wmi_entity *wmi_spawn(wm_client *client, size_t slot, wm_id id, size_t kind, bool mine) {
    wmi_view *view = &client->view;
    size_t known = view->slot_capacity;
    wmi_entity **slots = wmi_grow(&client->memory, view->slots, &view->slot_capacity, slot + 1, sizeof *slots);
    if (!slots) return NULL;
    view->slots = slots;
    while (known < view->slot_capacity) slots[known++] = NULL;
    wmi_entity *entity = wmi_alloc(&client->memory, sizeof *entity);
    if (!entity) return NULL;
    const wm_kind *described = &client->world->described.kinds[kind];
    entity->shown = (wm_entity){id, described, mine, &entity->fields, &entity->components, NULL};
    entity->kind = &client->world->kinds[kind];
    entity->fields = wmi_zero(&described->fields);
    entity->components = wmi_zero(&described->components);
    entity->slot = slot;
    entity->next = view->buckets[bucket_of(id)];
    view->buckets[bucket_of(id)] = slots[slot] = entity;
    view->entity_count++;
    if (slot == 0) wmi_follow_header(client, entity);
    if (slot > 0 && described->obstacle) {
        entity->next_building = view->buildings;
        view->buildings = entity;
        view->buildings_changed = true;
    }
    wmi_tell_enter(client, entity);
    return entity;
}

void wmi_despawn(wm_client *client, wmi_entity *entity, wm_reason reason) {
    wmi_view *view = &client->view;
    wmi_release_notices_of(client, entity->shown.id);
    wmi_entity **at = &view->buckets[bucket_of(entity->shown.id)];
    while (*at != entity) at = &(*at)->next;
    *at = entity->next;
    if (entity->slot > 0 && entity->shown.kind->obstacle) {
        at = &view->buildings;
        while (*at != entity) at = &(*at)->next_building;
        *at = entity->next_building;
        view->buildings_changed = true;
    }
    view->slots[entity->slot] = NULL;
    view->entity_count--;
    entity->next = view->gone;
    view->gone = entity;
    wmi_tell_leave(client, entity, reason);
}

void wmi_entity_free(wmi_memory *memory, wmi_entity *entity) {
    wmi_clear(memory, &entity->fields);
    wmi_clear(memory, &entity->components);
    wmi_free(memory, entity, sizeof *entity);
}

void wmi_follow(wmi_entity *entity, wmi_keyframe keyframe) {
    wmi_keyframe *kept = entity->keyframes;
    if (entity->keyframe_count > 0 && wmi_motion(entity).tick == keyframe.tick) entity->keyframe_count--;
    if (entity->keyframe_count == WMI_KEYFRAMES) memmove(kept, kept + 1, --entity->keyframe_count * sizeof *kept);
    kept[entity->keyframe_count++] = keyframe;
}

void wmi_follow_header(const wm_client *client, wmi_entity *avatar) {
    wm_body body = client->view.header.body;
    wm_vec move = wmi_scale(body.vel, client->world->described.tick_ms / 1000);
    wmi_follow(avatar, (wmi_keyframe){client->view.tick, body.pos, move, body.yaw});
}

wmi_keyframe wmi_motion(const wmi_entity *entity) {
    return entity->keyframes[entity->keyframe_count > 0 ? entity->keyframe_count - 1 : 0];
}

wmi_keyframe wmi_motion_on(const wmi_entity *entity, int64_t tick) {
    size_t count = entity->keyframe_count;
    while (count > 1 && entity->keyframes[count - 1].tick > tick) count--;
    wmi_keyframe motion = entity->keyframes[count > 0 ? count - 1 : 0];
    if (tick > motion.tick) motion.pos = wmi_add(motion.pos, wmi_scale(motion.move, (double)(tick - motion.tick)));
    return motion;
}

wm_body wm_entity_at(const wm_client *client, const wm_entity *entity, double tick) {
    if (!entity) return (wm_body){.yaw = 0};
    double limited = wmi_clamp(tick, 0, (double)(client->view.tick + MAX_EXTRAPOLATION));
    double whole = floor(limited), part = limited - whole;
    wmi_keyframe from = wmi_motion_on((const wmi_entity *)entity, (int64_t)whole);
    wmi_keyframe to = wmi_motion_on((const wmi_entity *)entity, (int64_t)whole + 1);
    return (wm_body){wmi_lerp(from.pos, to.pos, part), wmi_scale(from.move, 1000 / client->world->described.tick_ms),
                     wmi_wrap_angle(from.yaw + part * wmi_wrap_angle(to.yaw - from.yaw))};
}

wm_entity *wm_self(const wm_client *client) { return (wm_entity *)wmi_in_slot(&client->view, 0); }

wm_entity *wm_find(const wm_client *client, wm_id id) { return (wm_entity *)wmi_find(&client->view, id); }

wm_entity *wm_next(const wm_client *client, const wm_entity *previous) {
    const wmi_view *view = &client->view;
    size_t slot = previous ? ((const wmi_entity *)previous)->slot + 1 : 0;
    while (slot < view->slot_capacity && !view->slots[slot]) slot++;
    return (wm_entity *)wmi_in_slot(view, slot);
}
