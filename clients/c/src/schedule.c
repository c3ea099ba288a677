#include "schedule.h"

#include <math.h>

#include "clock.h"

/* A search shortens the lead by a step with each confirmation, and ends SAFETY before inputs stay late. */
#define SEARCH_STEP (1.0 / 32)
#define SAFETY (1.0 / 8)
/* What a late input outside a search adds. */
#define LATE_STEP (1.0 / 16)
/* Is kept to the very next snapshot. With less, QUIC would acknowledge the last one in a packet of its own. */
#define LEAST_LEAD 0.3
/* That many late inputs in a row are no accident. */
#define LATE_RUN 4
/* How many snapshots a stall of either end takes to work off. */
#define SETTLE_AFTER 16
/* A search costs one late input, so searches become rare. */
#define FIRST_SEARCH_EVERY 32
#define LAST_SEARCH_EVERY 2048
/* As many inputs as the server takes on one tick. A game that has stalled makes up for no more. */
#define MAX_AT_ONCE 3

void wmi_schedule_observe(wmi_schedule *schedule, double tick, double now, double tick_ms) {
    if (schedule->count == 0) *schedule = (wmi_schedule){.tick = tick, .base = 1, .search_every = FIRST_SEARCH_EVERY};
    double behind = fmax(wmi_schedule_expected(schedule, now) - tick, 0);
    if (behind > WMI_RESYNC_TICKS) schedule->count = 0; /* Inputs must wait for the server to catch up. */
    size_t next = (size_t)(schedule->count++ % WMI_ARRIVALS);
    schedule->arrivals[next].tick = tick;
    schedule->arrivals[next].at = now;
    schedule->tick_ms = tick_ms;
    schedule->jitter += (fmin(behind, 0.25) - schedule->jitter) / 16;
    if (schedule->unsettled > 0) schedule->unsettled--;
    if (behind > 1) {
        schedule->unsettled = SETTLE_AFTER;
        schedule->doubts = 0;
        schedule->has_delay = false;
    }
}

double wmi_schedule_expected(const wmi_schedule *schedule, double now) {
    double tick = 0;
    for (size_t i = 0; i < WMI_ARRIVALS && i < schedule->count; i++)
        tick = fmax(tick, schedule->arrivals[i].tick + (now - schedule->arrivals[i].at) / schedule->tick_ms);
    return tick;
}

bool wmi_schedule_take(wmi_schedule *schedule, double now) {
    /* The margins are bounded, since an input that is too early arrives for the tick before. */
    double lead = schedule->base + fmin(2 * schedule->jitter, 0.375) + fmin(2 * schedule->overshoot, 0.5);
    if (schedule->until_search > 0) lead = fmax(lead, floor(lead) + LEAST_LEAD);
    double overdue = wmi_schedule_expected(schedule, now) + lead - (schedule->tick + 1);
    /* The world was paused during a rest, and has no inputs to catch up on. */
    if (overdue < -WMI_MAX_AHEAD - 1) schedule->tick += ceil(overdue);
    if (!(overdue >= 0)) return false;
    schedule->tick += 1 + fmax(floor(overdue) + 1 - MAX_AT_ONCE, 0);
    schedule->overshoot += (fmin(overdue, 0.5) - schedule->overshoot) / 16;
    return true;
}

void wmi_schedule_missing(wmi_schedule *schedule, wmi_timing input, double tick) {
    if (!schedule->has_delay || tick - input.tick < schedule->delay) return;
    schedule->has_delay = false;
    if (schedule->until_search > 0) {
        schedule->base += LATE_STEP;
    } else if (schedule->doubts == 0) {
        schedule->doubts = LATE_RUN;
        schedule->late_lead = input.lead;
        schedule->late_from = schedule->delay;
    }
}

static void end_search(wmi_schedule *schedule, double base) {
    schedule->base = base;
    schedule->until_search = schedule->search_every;
    if (schedule->search_every < LAST_SEARCH_EVERY) schedule->search_every *= 4;
}

void wmi_schedule_confirmed(wmi_schedule *schedule, wmi_timing input, double tick) {
    if (schedule->unsettled > 0) return;
    schedule->delay = tick - input.tick;
    schedule->has_delay = true;
    if (schedule->until_search > 0) {
        schedule->until_search--;
    } else if (schedule->doubts == 0) {
        if (schedule->delay + schedule->base - SEARCH_STEP < LEAST_LEAD - SAFETY)
            end_search(schedule, schedule->base + SAFETY);
        else schedule->base -= SEARCH_STEP;
    } else if (schedule->delay <= schedule->late_from) {
        schedule->doubts = 0;
    } else if (--schedule->doubts == 0) {
        end_search(schedule, schedule->late_lead + SAFETY);
    }
}
