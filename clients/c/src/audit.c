/* Finds view errors: what a client can prove wrong by itself. */
#include <stdio.h>

#include "client.h"
#include "geometry.h"

/* More snapshots than the server sends without hearing back. After that many it has made up for a loss. */
#define SETTLE_SNAPSHOTS 32
/* Covers the wire's precision at both ends of a comparison. */
#define ROUNDING 1
/* How many ticks lie between the server's reports on a distant entity. */
#define REPORT_EVERY 4

void wmi_audit_header(wm_client *client, const wmi_header *header, int64_t tick, bool placed) {
    wmi_view *view = &client->view;
    uint16_t expected = view->ack_bits == 0 ? WMI_FIRST_SEQ : (uint16_t)(view->header.seq + 1);
    if (header->seq != expected || header->incomplete) view->unsettled = SETTLE_SNAPSHOTS;
    else if (view->unsettled > 0) view->unsettled--;
    if (placed) return;
    double reach = client->world->max_step * (double)(tick - view->tick) + ROUNDING;
    if (tick < view->tick) wmi_tell_view_error(client, NULL, "a newer snapshot is of an earlier tick");
    else if (wmi_distance(header->body.pos, view->header.body.pos) > reach)
        wmi_tell_view_error(client, NULL, "the avatar jumped without a teleport");
}

/* Either keyframe may be an extrapolation, off by the tolerance, and for a distant entity by as far as it goes while a
 * report travels. */
void wmi_audit_move(wm_client *client, const wmi_entity *entity, wmi_keyframe to) {
    const wmi_world *world = client->world;
    if (entity->keyframe_count == 0) return;
    wmi_keyframe from = wmi_motion(entity);
    double ticks = (double)(to.tick - from.tick);
    if (entity->shown.mine || entity->kind->distant) ticks += 6 * (world->far_ticks + REPORT_EVERY);
    if (wmi_distance(to.pos, from.pos) > world->max_step * ticks + 2 * world->tolerance + ROUNDING)
        wmi_tell_view_error(client, entity, "jumped without a teleport");
}

/* Normally an entity's extrapolation was within the tolerance a snapshot ago. After a disturbance, all that is sure is
 * how fast anything can move. */
static bool may_be_out_of_range(const wm_client *client, const wmi_entity *entity) {
    const wmi_world *world = client->world;
    const wmi_view *view = &client->view;
    bool calm = view->unsettled == 0;
    wmi_keyframe last = calm ? wmi_motion_on(entity, view->tick) : wmi_motion(entity);
    wm_vec apart = wmi_sub(last.pos, view->header.body.pos);
    double doubt =
        world->tolerance + 2 * world->max_step * (double)(calm ? view->gap : view->tick - last.tick) + ROUNDING;
    double leave = entity->shown.kind->view_distance * world->leave_factor;
    if (world->sphere) return wmi_length(apart) + doubt > leave;
    return hypot(apart.x, apart.y) + doubt > leave ||
           (world->view_height > 0 && fabs(apart.z) + doubt > world->view_height * world->leave_factor);
}

static bool can_leave_for(const wm_client *client, const wmi_entity *entity, wm_reason reason) {
    const wmi_kind *kind = entity->kind;
    bool mine = entity->shown.mine, can_leave = !mine || kind->owner_near_only;
    switch (reason) {
    case WM_LEFT_RANGE: return can_leave && (kind->distant || may_be_out_of_range(client, entity));
    case WM_LEFT_CAP: return kind->distant ? can_leave : !mine;
    case WM_LEFT_SIGHT: return kind->distant && can_leave;
    case WM_LEFT_FILTER: return !mine && kind->filtered;
    case WM_LEFT_DESPAWN:
    case WM_LEFT_OWNER: return !entity->shown.kind->avatar;
    case WM_LEFT_LOGOUT: return entity->shown.kind->avatar;
    default: return true;
    }
}

void wmi_audit_despawn(wm_client *client, const wmi_entity *entity, wm_reason reason) {
    /* A kind's budget and the contest among reports can leave room in the view. */
    if (reason == WM_LEFT_CAP && !entity->kind->distant && !entity->kind->has_budget) client->view.evicted = true;
    if (entity->slot != 0 && can_leave_for(client, entity, reason)) return;
    char what[80];
    snprintf(what, sizeof what, "was despawned for the reason %d, which cannot be", (int)reason);
    wmi_tell_view_error(client, entity, what);
}

void wmi_audit_cap(wm_client *client) {
    wmi_view *view = &client->view;
    size_t others = view->entity_count - (wm_self(client) ? 1 : 0);
    if (view->evicted && view->unsettled == 0 && (double)others < client->world->max_visible)
        wmi_tell_view_error(client, NULL, "an entity was despawned for the view cap, though the view has room");
    view->evicted = false;
}
