/* Moves circles among obstacles as the server's package terrain does. */
#include "client.h"
#include "geometry.h"

/* The gap at which a circle stops, so that rounding never leaves it overlapping. */
#define SKIN (1.0 / 64)
/* Turns a slide slightly away from its surface, so that rounding does not stop it there. */
#define LIFT (SKIN / 16)
/* How near a line may come to an obstacle, so that rounding opens no gap between two that touch. */
#define SEAM (SKIN / 16)
#define MAX_SLIDES 3
/* The fraction of a move that meets nothing. */
#define MISS HUGE_VAL

static wm_obstacle placed(wm_obstacle o, wm_vec pos, double yaw) {
    for (int turns = ((int)floor(yaw / (WMI_PI / 2) + 0.5) + 4) % 4; turns > 0; turns--) {
        o = (wm_obstacle){-o.y, o.x, o.depth, o.width, o.radius};
    }
    o.x += pos.x;
    o.y += pos.y;
    return o;
}

bool wmi_place_buildings(wmi_view *view) {
    bool changed = view->buildings_changed;
    for (wmi_entity *building = view->buildings; building; building = building->next_building) {
        wmi_keyframe motion = wmi_motion_on(building, view->tick);
        wm_obstacle was = building->obstacle, now = placed(*building->shown.kind->obstacle, motion.pos, motion.yaw);
        changed = changed || was.x != now.x || was.y != now.y || was.width != now.width;
        building->obstacle = now;
    }
    view->buildings_changed = false;
    return changed;
}

/* Goes through at least the obstacles within a margin of a line. */
typedef struct search {
    const wm_obstacle *fixed;
    size_t fixed_left;
    const wmi_entity *building;
    wm_vec middle, reach;
    wm_obstacle obstacle; /* What next has found. */
    wm_id entity;
} search;

static search search_along(const wm_client *client, wm_vec a, wm_vec b, double margin) {
    search s = {.building = client->view.buildings, .middle = wmi_lerp(a, b, 0.5)};
    s.reach = (wm_vec){fabs(a.x - b.x) / 2 + margin + SKIN, fabs(a.y - b.y) / 2 + margin + SKIN, 0};
    if (client->world) {
        s.fixed = client->world->described.terrain;
        s.fixed_left = client->world->described.terrain_count;
    }
    return s;
}

static bool next(search *s) {
    while (s->fixed_left > 0 || s->building) {
        const wm_obstacle *o;
        if (s->fixed_left > 0) {
            s->fixed_left--;
            o = s->fixed++;
        } else {
            o = &s->building->obstacle;
            s->entity = s->building->shown.id;
            s->building = s->building->next_building;
        }
        if (fabs(o->x - s->middle.x) <= s->reach.x + o->width / 2 + o->radius &&
            fabs(o->y - s->middle.y) <= s->reach.y + o->depth / 2 + o->radius) {
            s->obstacle = *o;
            return true;
        }
    }
    return false;
}

static wm_vec flat(wm_vec v) { return (wm_vec){v.x, v.y, 0}; }
static wm_vec local(wm_obstacle o, wm_vec p) { return (wm_vec){p.x - o.x, p.y - o.y, 0}; }
static double with_sign(double size, double of) { return of < 0 ? -size : size; }

/* The distance of a local point from an obstacle, and the direction in which that grows. */
typedef struct surface {
    double distance;
    wm_vec outward;
} surface;

static surface surface_at(wm_obstacle o, wm_vec p) {
    double x = fabs(p.x) - o.width / 2, y = fabs(p.y) - o.depth / 2;
    if (x > 0 && y > 0) {
        wm_vec from_corner = {with_sign(x, p.x), with_sign(y, p.y), 0};
        double length = wmi_length(from_corner);
        return (surface){length - o.radius, wmi_scale(from_corner, 1 / length)};
    }
    if (x > y) return (surface){x - o.radius, {with_sign(1, p.x), 0, 0}};
    return (surface){y - o.radius, {0, with_sign(1, p.y), 0}};
}

static double distance_of(wm_obstacle o, wm_vec p) { return surface_at(o, local(o, p)).distance; }

/* Narrows enter and leave to the fractions of a move along one axis between which it is within half of zero. */
static void cross(double from, double move, double half, double *enter, double *leave) {
    if (move == 0) {
        if (fabs(from) > half) *leave = -1;
        return;
    }
    double a = (-half - from) / move, b = (half - from) / move;
    *enter = fmax(*enter, fmin(a, b));
    *leave = fmin(*leave, fmax(a, b));
}

/* The fraction of a move at which a point comes within margin of an obstacle. */
static double meet(wm_obstacle o, wm_vec from, wm_vec move, double margin) {
    wm_vec p = local(o, from);
    double rounding = o.radius + margin, half_x = o.width / 2, half_y = o.depth / 2, enter = 0, leave = 1;
    cross(p.x, move.x, half_x + rounding, &enter, &leave);
    cross(p.y, move.y, half_y + rounding, &enter, &leave);
    if (enter > leave) return MISS;
    surface start = surface_at(o, p);
    if (start.distance <= margin) return wmi_dot(move, start.outward) < 0 ? 0 : MISS;
    wm_vec at = wmi_add(p, wmi_scale(move, enter));
    if (fabs(at.x) <= half_x || fabs(at.y) <= half_y)
        return wmi_dot(move, surface_at(o, at).outward) < 0 ? enter : MISS;

    /* The move enters the enclosing box by a corner, where the obstacle is a circle. */
    wm_vec corner = wmi_sub(p, (wm_vec){with_sign(half_x, at.x), with_sign(half_y, at.y), 0});
    double closing = -wmi_dot(corner, move), outside = wmi_dot(corner, corner) - rounding * rounding;
    double discriminant = closing * closing - wmi_dot(move, move) * outside;
    if (closing <= 0 || discriminant < 0) return MISS;
    double fraction = fmax(outside / (closing + sqrt(discriminant)), 0);
    return fraction <= 1 ? fraction : MISS;
}

bool wm_terrain_free(const wm_client *client, wm_vec centre, double radius) {
    double least = fmax(radius, SEAM);
    for (search s = search_along(client, centre, centre, least); next(&s);) {
        if (distance_of(s.obstacle, centre) < least) return false;
    }
    return true;
}

bool wm_terrain_sees(const wm_client *client, wm_vec from, wm_vec to) {
    for (search s = search_along(client, from, to, SEAM); next(&s);) {
        if (distance_of(s.obstacle, from) <= SEAM || meet(s.obstacle, from, flat(wmi_sub(to, from)), SEAM) <= 1)
            return false;
    }
    return true;
}

bool wm_terrain_cast(const wm_client *client, wm_vec from, wm_vec to, double radius, wm_hit *hit) {
    wm_hit first = {.entity = 0};
    double earliest = MISS;
    for (search s = search_along(client, from, to, radius + SKIN); next(&s);) {
        double fraction = meet(s.obstacle, from, flat(wmi_sub(to, from)), radius + SKIN);
        bool sooner = fraction < earliest || (fraction == earliest && s.entity < first.entity);
        /* A building that has been put on top of the centre stops no move. */
        if (!sooner || (s.entity != 0 && distance_of(s.obstacle, from) < 0)) continue;
        earliest = fraction;
        first.obstacle = s.obstacle;
        first.entity = s.entity;
    }
    if (earliest == MISS) return false;
    first.pos = wmi_lerp(from, to, earliest);
    first.normal = surface_at(first.obstacle, local(first.obstacle, first.pos)).outward;
    *hit = first;
    return true;
}

wm_vec wm_terrain_slide(const wm_client *client, wm_vec from, wm_vec to, double radius) {
    wm_vec intent = flat(wmi_sub(to, from));
    for (int slides = 0; slides < MAX_SLIDES; slides++) {
        wm_hit hit;
        if (!wm_terrain_cast(client, from, to, radius, &hit)) return to;
        wm_vec left = wmi_sub(to, hit.pos);
        wm_vec rest = wmi_add(left, wmi_scale(hit.normal, LIFT - wmi_dot(left, hit.normal)));
        if (wmi_dot(rest, intent) <= 0) return hit.pos; /* It is wedged: to go on would be to go back, and to jitter. */
        from = hit.pos;
        to = wmi_add(hit.pos, rest);
    }
    return from;
}
