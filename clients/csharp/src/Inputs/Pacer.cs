using System;

namespace Worldmesh
{
    /// <summary>Counts the server's ticks, however its clock drifts or stalls and whichever snapshots are lost.</summary>
    internal struct Pacer
    {
        // How many ticks it goes on without a snapshot. The server would skip more.
        private const int MaxAhead = 8;

        // As many inputs as the server takes in one tick. A game that has stalled must not make up for more.
        private const int MaxAtOnce = 3;

        private bool _started;

        // The last tick that has been counted, and when the next should have been.
        private long _tick;
        private double _due;

        /// <summary>Returns how many ticks have begun since the last call.</summary>
        public int Poll(double now, bool hadSnapshot, long serverTick, double tickMs)
        {
            if (hadSnapshot)
            {
                // The next snapshot may be a little late before the clock takes over.
                _due = now + 1.5 * tickMs;
                // If the clock has run ahead of a server that stalled, this lets the server catch up.
                long ticks = _started ? Math.Max(serverTick - _tick, 0) : 1;
                (_started, _tick) = (true, Math.Max(_tick, serverTick));
                return (int)Math.Min(ticks, MaxAtOnce);
            }
            if (!_started || now < _due || _tick >= serverTick + MaxAhead) return 0;
            _due = _due + tickMs < now ? now + tickMs : _due + tickMs;
            _tick++;
            return 1;
        }
    }
}
