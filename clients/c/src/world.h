/* The game's description, as a welcome gives it. */
#ifndef WORLDMESH_WORLD_H
#define WORLDMESH_WORLD_H

#include "json.h"

/* What the client needs of a kind beyond wm_kind. */
typedef struct wmi_kind {
    /* The indexes of its fields: the small ones, and then the large ones. */
    const size_t *order;
    size_t small_count;
    bool filtered, distant, has_budget, owner_near_only;
} wmi_kind;

/* Whoever keeps one of its types, or a value of one, holds a reference. */
typedef struct wmi_world {
    wm_world described;
    const wmi_kind *kinds;
    const char *sha256;
    const wm_json *shared, *unsent;
    bool sphere;
    double view_height, leave_factor, max_visible, max_step, tolerance, far_ticks;

    wmi_arena arena;
    size_t references;
    struct wmi_world *next; /* In the session's list of the worlds that the server need not send again. */
} wmi_world;

/* Describes the world of a welcome, and takes over the arena that has its JSON. If it fails, it fails the reader and
 * returns NULL. */
wmi_world *wmi_world_new(wmi_arena *arena, const wm_json *welcome, wmi_reader *from);
wmi_world *wmi_world_hold(wmi_world *world);
/* It takes NULL. */
void wmi_world_release(wmi_world *world);

/* Describes one type. It may be used only if the reader has not failed. */
void wmi_describe_type(wmi_arena *arena, const wm_json *json, wm_type *type, wmi_reader *from);
wm_obstacle wmi_describe_obstacle(const wm_json *json);

#endif
