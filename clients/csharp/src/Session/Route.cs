using System;
using System.Collections.Generic;

namespace Worldmesh
{
    /// <summary>Says which node to dial during an outage, and when: the others in random order, then the same one, then a pause.</summary>
    internal sealed class Route
    {
        private const double FirstPauseMs = 100, LongestPauseMs = 1000;

        // Seeded apart, since Mono seeds by the time, and the clients of one node all lose it at once.
        private readonly Random _random = new Random(Guid.NewGuid().GetHashCode());
        private readonly List<ServerAddress> _round = new List<ServerAddress>();
        private double _pauseMs, _notBefore;
        private bool _inRound;

        public void Begin(double now, bool pauseFirst)
        {
            _round.Clear();
            (_pauseMs, _inRound) = (FirstPauseMs, false);
            _notBefore = pauseFirst ? now + Jittered(2 * LongestPauseMs) : now;
        }

        /// <summary>Returns null while there is nothing to dial. The same node is null if it is not to be tried yet.</summary>
        public ServerAddress? Next(double now, ServerAddress[] others, ServerAddress? same)
        {
            if (_round.Count == 0 && _inRound)
            {
                (_notBefore, _inRound) = (now + Jittered(_pauseMs), false);
                _pauseMs = Math.Min(2 * _pauseMs, LongestPauseMs);
            }
            if (now < _notBefore) return null;
            if (_round.Count == 0)
            {
                foreach (ServerAddress other in others) _round.Insert(_random.Next(_round.Count + 1), other);
                if (same != null) _round.Add(same);
                if (_round.Count == 0) return null;
            }
            ServerAddress next = _round[0];
            _round.RemoveAt(0);
            _inRound = true;
            return next;
        }

        private double Jittered(double ms) => ms * (0.5 + _random.NextDouble() / 2);
    }
}
