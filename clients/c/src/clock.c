#include "clock.h"

#include "geometry.h"

/* Keeps the screen within what the server will rewind. */
#define MAX_DELAY_TICKS 6
/* How much faster or slower than real time the screen may run while it catches up. */
#define MAX_SLEW 0.1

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
    if (first || fabs(off) > WMI_RESYNC_TICKS) {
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
    clock->screen =
        steady + (fabs(off) > WMI_RESYNC_TICKS ? off : wmi_clamp(off, -MAX_SLEW * passed, MAX_SLEW * passed));
    clock->screen_at = now;
}
