using System;

namespace Worldmesh
{
    /// <summary>
    /// Times per-tick inputs to reach the server just before its tick, by the rule in docs/protocol.md. The input for a
    /// tick is due a lead before that tick's snapshot. Its numbers are in ticks.
    /// </summary>
    internal sealed class Schedule
    {
        // A search shortens the lead by a step with each confirmation, and ends Safety before inputs stay late. A late
        // one outside a search adds LateStep.
        private const double SearchStep = 1.0 / 32, Safety = 1.0 / 8, LateStep = 1.0 / 16;

        // Is kept to the very next snapshot. With less, QUIC would acknowledge the last one in a packet of its own.
        private const double LeastLead = 0.3;

        // LateRun late inputs in a row are no accident. A stall of either end takes SettleAfter snapshots to work off.
        private const int LateRun = 4, SettleAfter = 16;

        // A search costs one late input, so searches become rare.
        private const int FirstSearchEvery = 32, LastSearchEvery = 2048;

        // As many inputs as the server takes on one tick. A game that has stalled makes up for no more.
        private const int MaxAtOnce = 3;

        // The last snapshots. The clock is not used, since it takes seconds to follow a server that has stalled.
        private readonly (double Tick, double At)[] _arrivals = new (double, double)[8];
        private long _count;
        private double _tickMs;

        // The mean time by which a snapshot comes after it is expected, and by which a poll comes after an input is due.
        private double _jitter, _overshoot;

        // The part of the lead that is learnt from late inputs.
        private double _base = 1;

        // How many ticks after its own the last input was confirmed.
        private double? _delay;

        // _untilSearch counts down confirmations, and is zero during a search for a shorter lead.
        private int _untilSearch, _searchEvery = FirstSearchEvery;

        // Counts down while a search waits to see whether inputs stay late: the first one's lead, and the delay before it.
        private int _doubts;
        private double _lateLead, _lateFrom;

        // Counts down the snapshots after a stall, from which nothing is learnt.
        private int _unsettled;

        /// <summary>The last tick whose input has been due.</summary>
        public double Tick { get; private set; }

        /// <summary>Takes the first snapshot of a tick.</summary>
        public void Observe(long tick, double now, double tickMs)
        {
            if (_count == 0) Tick = tick;
            double behind = Math.Max(Expected(now) - tick, 0);
            if (behind > Clock.ResyncTicks) _count = 0; // inputs must wait for the server to catch up
            (_arrivals[_count++ % _arrivals.Length], _tickMs) = ((tick, now), tickMs);
            _jitter += (Math.Min(behind, 0.25) - _jitter) / 16;
            _unsettled = Math.Max(_unsettled - 1, 0);
            if (behind > 1) (_unsettled, _doubts, _delay) = (SettleAfter, 0, null);
        }

        /// <summary>The tick whose snapshot would arrive at a time, if it were as prompt as any of the last.</summary>
        public double Expected(double now)
        {
            double tick = 0;
            for (int i = 0; i < _arrivals.Length && i < _count; i++) tick = Math.Max(tick, _arrivals[i].Tick + (now - _arrivals[i].At) / _tickMs);
            return tick;
        }

        /// <summary>Returns whether an input is due, and counts it.</summary>
        public bool Take(double now)
        {
            // The margins are bounded, since an input that is too early arrives for the tick before.
            double lead = _base + Math.Min(2 * _jitter, 0.375) + Math.Min(2 * _overshoot, 0.5);
            if (_untilSearch > 0) lead = Math.Max(lead, Math.Floor(lead) + LeastLead);
            double overdue = Expected(now) + lead - (Tick + 1);
            // The world was paused during a rest, and has no inputs to catch up on.
            if (overdue < -Clock.MaxAhead - 1) Tick += Math.Ceiling(overdue);
            if (overdue < 0) return false;
            Tick += 1 + Math.Max(Math.Floor(overdue) + 1 - MaxAtOnce, 0);
            _overshoot += (Math.Min(overdue, 0.5) - _overshoot) / 16;
            return true;
        }

        /// <summary>Takes the oldest input that was sent and that the snapshot of a tick does not confirm.</summary>
        public void Missing(PendingInput input, long tick)
        {
            if (_delay is not double delay || tick - input.Tick < delay) return;
            _delay = null;
            if (_untilSearch > 0) _base += LateStep;
            else if (_doubts == 0) (_doubts, _lateLead, _lateFrom) = (LateRun, input.Lead, delay);
        }

        /// <summary>Takes the newest input that the snapshot of a tick confirms, after <see cref="Missing"/> has had its turn.</summary>
        public void Confirmed(PendingInput input, long tick)
        {
            if (_unsettled > 0) return;
            _delay = tick - input.Tick;
            if (_untilSearch > 0) _untilSearch--;
            else if (_doubts == 0 && _delay + _base - SearchStep < LeastLead - Safety) EndSearch(_base + Safety);
            else if (_doubts == 0) _base -= SearchStep;
            else if (_delay <= _lateFrom) _doubts = 0;
            else if (--_doubts == 0) EndSearch(_lateLead + Safety);
        }

        private void EndSearch(double lead) => (_base, _untilSearch, _searchEvery) = (lead, _searchEvery, Math.Min(4 * _searchEvery, LastSearchEvery));
    }
}
