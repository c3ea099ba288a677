using System;

namespace Worldmesh
{
    /// <summary>Spares sending the same input on every tick while the view is at rest: the server repeats it instead.</summary>
    internal sealed class Hold
    {
        /// <summary>A time between inputs that is surely more than one tick.</summary>
        public const double PauseTicks = 1.75;

        // The run of equal inputs that shows a game to send on every tick.
        private const int HoldAfter = 8;

        // How many inputs in a row have equalled the last, a tick apart.
        private int _run;

        // Whether the game has sent an input since the last flush, and when the last flush after one was.
        private bool _offered;
        private double _offeredAt = double.NegativeInfinity;

        /// <summary>Set while the newest numbered input is one that the server repeats.</summary>
        public bool Held { get; private set; }

        /// <summary>The game's last input.</summary>
        public PendingInput Last { get; } = new PendingInput();

        /// <summary>Takes a per-tick input, and returns whether it must be sent.</summary>
        public bool Offer(MessageType type, ReadOnlySpan<byte> item, bool atRest)
        {
            bool wasHeld = Held;
            _run = item.SequenceEqual(Last.Item.Span) ? Math.Min(_run + 1, HoldAfter) : 0;
            (Last.Type, _offered, Held) = (type, true, atRest && _run == HoldAfter);
            Last.Item.Clear().Raw(item);
            return !wasHeld || !Held;
        }

        /// <summary>Returns whether the game has stopped sending the held input. Sending it once more ends the hold.</summary>
        public bool Release(double now, double pauseMs)
        {
            bool paused = now - _offeredAt > pauseMs, ended = paused && Held && !_offered;
            if (paused) _run = 0;
            if (ended) Held = false;
            if (_offered) (_offered, _offeredAt) = (false, now);
            return ended;
        }
    }
}
