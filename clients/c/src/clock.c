#include "clock.h"

#include "geometry.h"

/* The error beyond which the clock is set, not steered. */
#define RESYNC_TICKS 6
/* Keeps the screen within what the server will rewind. */
#define MAX_DELAY_TICKS 6
/* How much faster or slower than real time the screen may run while it catches up. */
#define MAX_SLEW 0.1
/* How many ticks inputs go on without a snapshot. The server would skip more. */
#define MAX_AHEAD 8
/* The server takes no more late inputs on one tick, so a game that has stalled does not make up for all of it. */
#define MAX_OWED 3

wmi_clock wmi_clock_at(int64_t tick) { return (wmi_clock){.tick = (double)tick, .screen = (double)tick, .widest = 1}; }

double wmi_clock_arrival(const wmi_clock *clock, double now) {
    return clock->tick + (now - clock->at) * clock->ticks_per_ms;
}

static double screen_target(const wmi_clock *clock, double now) {
    return wmi_clock_arrival(clock, now) - fmin(clock->widest + 3 * clock->jitter, MAX_DELAY_TICKS);
}

void wmi_clock_observe(wmi_clock *clock, int64_t tick, int64_t gap, double now, double tick_ms) {
    bool first = clock->ticks_per_ms == 0;
    double expected = wmi_clock_arrival(clock, now), off = (double)tick - expected;
    if (first || fabs(off) > RESYNC_TICKS) {
        clock->tick = (double)tick;
    } else {
        clock->tick = expected + off / 16;
        clock->jitter += (fabs(off) - clock->jitter) / 16;
    }
    clock->at = now;
    clock->ticks_per_ms = 1 / tick_ms;
    clock->widest = fmax(fmin((double)gap, MAX_DELAY_TICKS), 1 + (clock->widest - 1) * 0.99);
    if (first) {
        clock->screen = screen_target(clock, now);
        clock->screen_at = now;
    }
}

void wmi_clock_advance(wmi_clock *clock, double now) {
    if (clock->ticks_per_ms == 0) return;
    double passed = (now - clock->screen_at) * clock->ticks_per_ms;
    double steady = clock->screen + passed, off = screen_target(clock, now) - steady;
    clock->screen = steady + (fabs(off) > RESYNC_TICKS ? off : wmi_clamp(off, -MAX_SLEW * passed, MAX_SLEW * passed));
    clock->screen_at = now;
}

void wmi_pacer_observe(wmi_pacer *pacer, int64_t tick, double now, double tick_ms) {
    /* The next snapshot may be a little late before the clock takes over. */
    pacer->due = now + 1.5 * tick_ms;
    /* If the clock has run ahead of a server that stalled, this lets the server catch up. */
    if (pacer->started && tick <= pacer->tick) return;
    /* A snapshot can be lost and the next one here within one long frame. */
    int64_t owed = pacer->owed + (pacer->started ? tick - pacer->tick : 1);
    pacer->owed = owed < MAX_OWED ? (int)owed : MAX_OWED;
    pacer->started = true;
    pacer->tick = tick;
}

int wmi_pacer_take(wmi_pacer *pacer, int64_t tick, double now, double tick_ms) {
    int owed = pacer->owed;
    for (; pacer->started && pacer->due <= now && pacer->tick < tick + MAX_AHEAD && owed < MAX_OWED; owed++) {
        pacer->due += tick_ms;
        pacer->tick++;
    }
    if (pacer->due <= now) pacer->due = now + tick_ms;
    pacer->owed = 0;
    return owed;
}
