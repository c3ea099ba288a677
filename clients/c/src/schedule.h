/* Times per-tick inputs to reach the server just before its tick, by the rule in docs/protocol.md. The input for a tick
 * is due a lead before that tick's snapshot. The numbers are in ticks. */
#ifndef WORLDMESH_SCHEDULE_H
#define WORLDMESH_SCHEDULE_H

#include "worldmesh.h"

#define WMI_ARRIVALS 8

/* The tick that an input was made for, and how long before that tick's snapshot it was sent. */
typedef struct wmi_timing {
    double tick, lead;
} wmi_timing;

/* It starts as zero. */
typedef struct wmi_schedule {
    /* The last snapshots. The clock is not used, since it takes seconds to follow a server that has stalled. */
    struct {
        double tick, at;
    } arrivals[WMI_ARRIVALS];
    uint64_t count;
    double tick_ms;
    /* The mean time by which a snapshot comes after it is expected, and by which a poll comes after an input is due. */
    double jitter, overshoot;

    double tick;  /* The last whose input has been due. */
    double base;  /* The part of the lead that is learnt from late inputs. */
    double delay; /* How many ticks after its own the last input was confirmed. */
    bool has_delay;
    int until_search, search_every; /* until_search counts down confirmations, and is 0 during a search. */
    /* Counts down while a search waits to see whether inputs stay late: the first one's lead, and the delay before. */
    int doubts;
    double late_lead, late_from;
    int unsettled; /* Counts down the snapshots after a stall, from which nothing is learnt. */
} wmi_schedule;

/* Takes the first snapshot of a tick. */
void wmi_schedule_observe(wmi_schedule *schedule, double tick, double now, double tick_ms);
/* The tick whose snapshot would arrive at now, if it were as prompt as any of the last. */
double wmi_schedule_expected(const wmi_schedule *schedule, double now);
/* Returns whether an input is due, and counts it. */
bool wmi_schedule_take(wmi_schedule *schedule, double now);
/* Takes the oldest input that was sent and that the snapshot of tick does not confirm. */
void wmi_schedule_missing(wmi_schedule *schedule, wmi_timing input, double tick);
/* Takes the newest input that the snapshot of tick confirms, after wmi_schedule_missing has had its turn. */
void wmi_schedule_confirmed(wmi_schedule *schedule, wmi_timing input, double tick);

#endif
