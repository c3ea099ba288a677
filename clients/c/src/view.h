/* What the client knows of the world since the last welcome, and how the game is told of it. */
#ifndef WORLDMESH_VIEW_H
#define WORLDMESH_VIEW_H

#include "sequencer.h"
#include "value.h"
#include "world.h"

/* Enough to interpolate half a second back, with a keyframe on every tick. */
#define WMI_KEYFRAMES 17
#define WMI_BUCKETS 512

/* Where an entity was on a tick, and how far it goes on each tick after. */
typedef struct wmi_keyframe {
    int64_t tick;
    wm_vec pos, move;
    double yaw;
} wmi_keyframe;

typedef struct wmi_entity {
    wm_entity shown; /* It comes first, so that the game's pointer is one to the whole. */
    const wmi_kind *kind;
    wm_value fields, components;
    wmi_keyframe keyframes[WMI_KEYFRAMES]; /* Oldest first. */
    size_t keyframe_count;
    size_t slot;
    struct wmi_entity *next; /* In its bucket, and once it has left, among the gone. */
    struct wmi_entity *next_building;
    wm_obstacle obstacle; /* Where it stands, if it is a building. */
    bool announced;       /* The game has been told that it has entered, and not yet that it has left. */
    size_t last_change;   /* One more than the index of its latest change among the events, or 0. */
} wmi_entity;

typedef struct wmi_notice {
    wm_value fields;
    wm_id source;
    int64_t tick;
} wmi_notice;

typedef enum wmi_event_type {
    WMI_ENTER,
    WMI_LEAVE,
    WMI_CHANGE,
    WMI_GLOBAL,
    WMI_NOTICE,
    WMI_RELAY,
    WMI_VIEW_ERROR
} wmi_event_type;

/* A call of a handler. It waits until its snapshot is applied whole: in between, an item can be in a bag and on the
 * ground at once. */
typedef struct wmi_event {
    wmi_event_type type;
    wmi_entity *entity;
    wm_value value; /* It is owned, and what it is depends on the type: see events.c. */
    union {
        wm_reason reason;
        struct {
            const wm_type *component;
            const wm_value *value;
            size_t previous; /* As last_change. */
        } change;
        struct {
            wm_id source;
            int64_t tick;
        } notice;
    } of;
} wmi_event;

typedef struct wmi_view {
    int64_t tick, gap; /* gap is the ticks between the last two snapshots. */
    wmi_header header;
    uint32_t ack_bits; /* 0 before the first snapshot. */
    bool behind;       /* The snapshot's tick is later than its values. */
    int rest_ticks;    /* How far off the next snapshot may be, if the newest has said that the view is at rest. */

    wmi_entity **slots; /* As on the wire. Slot 0 is the avatar. */
    uint32_t slot_capacity;
    size_t entity_count;
    wmi_entity *buckets[WMI_BUCKETS]; /* By id. */
    wmi_entity *gone;                 /* They have left, and are freed after the events. */
    wmi_entity *buildings;
    bool buildings_changed; /* One has come or gone in this snapshot. */
    wm_value globals;
    wmi_buffer parts;

    wmi_event *events;
    uint32_t event_count, event_capacity;

    wmi_notice *notices; /* Those from the stream that wait for the view to catch up. */
    uint32_t notice_count, notice_capacity;
    int64_t reached; /* The last tick for which the view has had all values. */

    int unsettled; /* Counts down the snapshots after one that was missing or cut short. */
    bool evicted;  /* This snapshot has a despawn for the view cap. */
} wmi_view;

/* replica.c */
void wmi_replica_begin(wm_client *client, int64_t tick);
/* Lets every entity leave, and frees the view. Held notices are dropped if the world has undone them. */
void wmi_replica_end(wm_client *client, bool undone);
/* Each takes what follows the first byte. */
void wmi_receive_snapshot(wm_client *client, wmi_reader *from);
void wmi_receive_message(wm_client *client, uint8_t type, wmi_reader *from);
/* The real time that a tick takes now. */
double wmi_tick_ms(const wm_client *client);

/* records.c */
/* Applies a snapshot's records, after those of the state messages that go with it. Returns an error or NULL. */
const char *wmi_apply_records(wm_client *client, const wmi_snapshot *snapshot);

/* entity.c */
wmi_entity *wmi_in_slot(const wmi_view *view, size_t slot);
wmi_entity *wmi_find(const wmi_view *view, wm_id id);
/* Returns NULL for lack of memory. */
wmi_entity *wmi_spawn(wm_client *client, size_t slot, wm_id id, size_t kind, bool mine);
void wmi_despawn(wm_client *client, wmi_entity *entity, wm_reason reason);
void wmi_entity_free(wmi_memory *memory, wmi_entity *entity);
void wmi_follow(wmi_entity *entity, wmi_keyframe keyframe);
/* Gives the avatar the header's motion. */
void wmi_follow_header(const wm_client *client, wmi_entity *avatar);
/* The newest keyframe. */
wmi_keyframe wmi_motion(const wmi_entity *entity);
/* What the server's keyframes say of a tick. */
wmi_keyframe wmi_motion_on(const wmi_entity *entity, int64_t tick);

/* events.c */
void wmi_tell_enter(wm_client *client, wmi_entity *entity);
void wmi_tell_leave(wm_client *client, wmi_entity *entity, wm_reason reason);
/* Each of these two comes before the value changes. */
void wmi_tell_change(wm_client *client, wmi_entity *entity, const wm_type *component, const wm_value *value);
void wmi_tell_global(wm_client *client, const wm_value *global);
/* It takes over the notice's fields. */
void wmi_tell_notice(wm_client *client, wmi_notice notice);
void wmi_tell_relay(wm_client *client, wmi_entity *source, wmi_reader data);
/* entity may be NULL. */
void wmi_tell_view_error(wm_client *client, const wmi_entity *entity, const char *what);
void wmi_deliver(wm_client *client);

/* notices.c */
void wmi_notice_from_stream(wm_client *client, wmi_reader *from);
void wmi_notice_from_block(wm_client *client, wmi_reader *from, wmi_entity *source, int64_t tick);
void wmi_release_due_notices(wm_client *client, int64_t tick);
/* Delivers an entity's last words while it is still in view. */
void wmi_release_notices_of(wm_client *client, wm_id source);
void wmi_release_all_notices(wm_client *client);
void wmi_drop_notices(wm_client *client);

/* audit.c finds view errors: what a client can prove wrong by itself. Each comes before the view changes. */
void wmi_audit_header(wm_client *client, const wmi_header *header, int64_t tick, bool placed);
void wmi_audit_move(wm_client *client, const wmi_entity *entity, wmi_keyframe to);
void wmi_audit_despawn(wm_client *client, const wmi_entity *entity, wm_reason reason);
/* This one comes after a snapshot's records. */
void wmi_audit_cap(wm_client *client);

/* terrain.c */
/* Sets the obstacles of the buildings in view, and returns whether any has come, gone or moved. */
bool wmi_place_buildings(wmi_view *view);

#endif
