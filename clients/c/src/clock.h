/* Maps local time to the server's ticks, from when snapshots arrive. */
#ifndef WORLDMESH_CLOCK_H
#define WORLDMESH_CLOCK_H

#include "worldmesh.h"

/* The error beyond which the clock is set, not steered. */
#define WMI_RESYNC_TICKS 6
/* How many ticks inputs go on without a snapshot. The server would skip more. */
#define WMI_MAX_AHEAD 8

typedef struct wmi_clock {
    double tick, at;     /* A snapshot of tick arrives at about at. */
    double ticks_per_ms; /* 0 until the first snapshot. */
    /* The mean error of that estimate, and a slowly fading maximum of the gap between snapshots, in ticks. */
    double jitter, widest;
    double screen, screen_at;
} wmi_clock;

wmi_clock wmi_clock_at(int64_t tick);
/* Notes a snapshot that is gap ticks after the one before. */
void wmi_clock_observe(wmi_clock *clock, int64_t tick, int64_t gap, double now, double tick_ms);
/* The tick whose snapshot is due to arrive at now. */
double wmi_clock_arrival(const wmi_clock *clock, double now);
/* Moves screen on to a frame. */
void wmi_clock_advance(wmi_clock *clock, double now);

#endif
