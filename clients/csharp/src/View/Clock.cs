using System;

namespace Worldmesh
{
    /// <summary>
    /// Maps local time to the server's ticks, from when snapshots arrive. It needs no messages of its own: what a player
    /// can be shown depends on when snapshots get here, not on when they left.
    /// </summary>
    internal sealed class Clock
    {
        /// <summary>How many ticks inputs go on without a snapshot. The server would skip more.</summary>
        public const int MaxAhead = 8;

        /// <summary>The error beyond which the clock is set, not steered.</summary>
        public const double ResyncTicks = 6;

        // Keeps the screen within what the server will rewind.
        private const double MaxDelayTicks = 6;

        // How much faster or slower than real time the screen may run while it catches up.
        private const double MaxSlew = 0.1;

        // A snapshot of _tick arrives at about _at.
        private double _tick, _at, _ticksPerMs;

        // The mean error of that estimate, and a slowly fading maximum of the gap between snapshots, in ticks.
        private double _jitter, _widest = 1;
        private double _screenAt;

        public Clock(long tick) => _tick = tick;

        /// <summary>The tick to draw, once there has been a snapshot and a frame.</summary>
        public double? Screen { get; private set; }

        /// <summary>Notes a snapshot that is gap ticks after the one before.</summary>
        public void Observe(long tick, long gap, double now, double tickMs)
        {
            double off = tick - Arrival(now);
            bool resync = _ticksPerMs == 0 || Math.Abs(off) > ResyncTicks;
            _tick = resync ? tick : Arrival(now) + off / 16;
            if (!resync) _jitter += (Math.Abs(off) - _jitter) / 16;
            (_at, _ticksPerMs) = (now, 1 / tickMs);
            _widest = Math.Max(Math.Min(gap, MaxDelayTicks), 1 + (_widest - 1) * 0.99);
        }

        /// <summary>The tick whose snapshot is due to arrive at a time.</summary>
        public double Arrival(double now) => _tick + (now - _at) * _ticksPerMs;

        /// <summary>Whether snapshots are long overdue since that of a tick. At rest, two may be lost first.</summary>
        public bool IsSilent(double now, long tick, int restTicks) => Arrival(now) > tick + MaxAhead + 3 * restTicks;

        public void AdvanceScreen(double now)
        {
            if (_ticksPerMs == 0) return;
            double target = Arrival(now) - Math.Min(_widest + 3 * _jitter, MaxDelayTicks);
            double passed = Math.Max(now - _screenAt, 0) * _ticksPerMs, steady = Screen + passed ?? target, off = target - steady;
            Screen = Math.Abs(off) > ResyncTicks ? target : steady + Math.Clamp(off, -MaxSlew * passed, MaxSlew * passed);
            _screenAt = now;
        }
    }
}
