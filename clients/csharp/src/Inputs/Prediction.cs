using System;

namespace Worldmesh
{
    /// <summary>The game's rule for what one per-tick input does to the avatar. It is run again on corrections, so it must change nothing.</summary>
    public delegate Body MovementRule(Body body, Message input);

    /// <summary>Runs the avatar ahead of the server.</summary>
    internal sealed class Prediction
    {
        // How far off, in units, a prediction may be without being corrected.
        private const double Slack = 1;

        // The time constant with which a correction is blended in.
        private const double SmoothingMs = 100;

        // How many ticks a step is spread over on screen. More than one hides an input that comes a little late.
        private const double StrideTicks = 1.25;

        private readonly MovementRule _rule;
        private readonly Outbox _pending;

        // Where the last confirmed input was expected to lead.
        private Body _settled;

        // What the screen had yet to show of past corrections at _offsetAt, and of the latest steps at _strideAt.
        private Vec3 _offset, _stride;
        private double _offsetAt, _strideAt, _strideMs = 1;

        public Prediction(MovementRule rule, Outbox pending, Body actual)
        {
            (_rule, _pending) = (rule, pending);
            Replay(actual);
        }

        /// <summary>Where the last input leads.</summary>
        public Body Body { get; private set; }

        public void Advance(PendingInput input, double now, double tickMs)
        {
            Vec3 before = Body.Position;
            input.Predicted = Body = _rule(Body, input.Message);
            _stride = Stride(now) + (Body.Position - before);
            (_strideAt, _strideMs) = (now, StrideTicks * tickMs);
        }

        public void Confirm(PendingInput input) => _settled = input.Predicted;

        /// <summary>Starts again, without smoothing, from where a login or a teleport has put the avatar.</summary>
        public void Place(Body actual)
        {
            Replay(actual);
            _offset = _stride = default;
        }

        /// <summary>Whether the server's body is not what was predicted for the same input.</summary>
        public bool Differs(Body actual, double tickMs) =>
            Vec3.Distance(_settled.Position, actual.Position) > Slack || Vec3.Distance(_settled.Velocity, actual.Velocity) * tickMs / 1000 > Slack;

        /// <summary>Predicts the pending inputs again, and leaves the difference to be blended in.</summary>
        public void Correct(Body actual, double now)
        {
            Vec3 before = Body.Position;
            Replay(actual);
            (_offset, _offsetAt) = (Offset(now) + (before - Body.Position), now);
        }

        public Body Smoothed(double now) => Body.MovedTo(Body.Position + Offset(now) - Stride(now));

        private Vec3 Offset(double now) => _offset * Math.Exp(-Math.Max(now - _offsetAt, 0) / SmoothingMs);

        private Vec3 Stride(double now) => _stride * Math.Clamp(1 - (now - _strideAt) / _strideMs, 0, 1);

        private void Replay(Body actual)
        {
            Body = _settled = actual;
            for (int i = 0; i < _pending.Count; i++) _pending[i].Predicted = Body = _rule(Body, _pending[i].Message);
        }
    }
}
