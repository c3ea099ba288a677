using System;

namespace Worldmesh
{
    /// <summary>Finds view errors: what a client can prove wrong by itself.</summary>
    internal sealed class Audit
    {
        // More than the server sends without hearing back. After that many it has made up for a loss.
        private const int SettleDatagrams = 32;

        // Covers the wire's precision at both ends of a comparison.
        private const double Rounding = 1;

        // How many ticks lie between the server's reports on a distant entity.
        private const int ReportEvery = 4;

        private readonly View _view;

        // Counts down the datagrams after one that was missing or cut short.
        private int _unsettled;

        // Set from a despawn for the view cap until the end of its snapshot.
        private bool _evicted;

        public Audit(View view) => _view = view;

        /// <summary>Whether the view is sure to have all that the server knows of it.</summary>
        public bool Settled => _unsettled == 0;

        private World World => _view.World;

        public void Fail(string message) => _view.Events.ViewError($"tick {_view.Tick}: {message}");

        /// <summary>Comes before the view takes the header.</summary>
        public void CheckHeader(in Header header, long tick, bool placed)
        {
            ushort expected = _view.Ack.Bits == 0 ? Protocol.FirstSeq : (ushort)(_view.Ack.Seq + 1);
            _unsettled = header.Seq != expected || header.Incomplete ? SettleDatagrams : Math.Max(_unsettled - 1, 0);
            if (placed) return;
            double moved = Vec3.Distance(header.Body.Position, _view.Header.Body.Position);
            if (tick < _view.Tick) Fail($"a newer snapshot is of the earlier tick {tick}");
            else if (moved > World.MaxStep * (tick - _view.Tick) + Rounding) Fail($"the avatar jumped {moved:0} units without a teleport");
        }

        /// <summary>
        /// Holds a keyframe against the one before. Either may be an extrapolation, off by the tolerance, and for a
        /// distant entity by as far as it goes while a report travels.
        /// </summary>
        public void CheckMove(Entity entity, in Keyframe to)
        {
            if (entity.KeyframeCount == 0) return;
            long ticks = to.Tick - entity.Motion.Tick + (entity.Mine || entity.Kind.Distant ? 6 * (World.FarTicks + ReportEvery) : 0);
            double moved = Vec3.Distance(to.Position, entity.Motion.Position);
            if (moved > World.MaxStep * ticks + 2 * World.Tolerance + Rounding) Fail($"{entity.Kind.Name} {entity.Id} jumped {moved:0} units without a teleport");
        }

        public void CheckDespawn(Entity entity, LeaveReason reason)
        {
            // A kind's budget and the contest among reports can leave room in the view.
            _evicted |= reason == LeaveReason.Cap && !entity.Kind.Distant && !entity.Kind.HasBudget;
            if (entity != _view.Slots[0] && Fits(entity, reason)) return;
            double away = Vec3.Distance(entity.Body.Position, _view.Header.Body.Position);
            Fail($"{entity.Kind.Name} {entity.Id}, {away:0} units away, was despawned for the reason {reason}");
        }

        /// <summary>Makes sure that a view which lost something to the cap is full.</summary>
        public void CheckCap()
        {
            int others = _view.ById.Count - (_view.Slots[0] != null ? 1 : 0);
            if (_evicted && Settled && others < World.MaxVisible) Fail($"an entity was despawned for the view cap, with {others} of {World.MaxVisible} in view");
            _evicted = false;
        }

        private bool Fits(Entity entity, LeaveReason reason)
        {
            bool distant = entity.Kind.Distant, canLeave = !entity.Mine || entity.Kind.OwnerNearOnly;
            return reason switch
            {
                LeaveReason.Range => canLeave && (distant || MayBeOutOfRange(entity)),
                LeaveReason.Cap => distant ? canLeave : !entity.Mine,
                LeaveReason.Sight => distant && canLeave,
                LeaveReason.Filter => !entity.Mine && entity.Kind.Filtered,
                LeaveReason.Despawn or LeaveReason.Owner => !entity.Kind.IsAvatar,
                LeaveReason.Logout => entity.Kind.IsAvatar,
                _ => true,
            };
        }

        /// <summary>
        /// Normally an entity's extrapolation was within the tolerance a snapshot ago. After a loss, all that is sure is
        /// how fast anything can move.
        /// </summary>
        private bool MayBeOutOfRange(Entity entity)
        {
            Vec3 apart = (Settled ? entity.Body.Position : entity.Motion.Position) - _view.Header.Body.Position;
            double doubt = World.Tolerance + 2 * World.MaxStep * (Settled ? _view.Gap : _view.Tick - entity.Motion.Tick) + Rounding;
            double leave = entity.Kind.ViewDistance * World.LeaveFactor;
            if (World.Sphere) return apart.Length + doubt > leave;
            return apart.Flat.Length + doubt > leave || (World.ViewHeight > 0 && Math.Abs(apart.Z) + doubt > World.ViewHeight * World.LeaveFactor);
        }
    }
}
