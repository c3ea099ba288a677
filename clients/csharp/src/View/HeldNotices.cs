using System.Collections.Generic;

namespace Worldmesh
{
    /// <summary>Passes notices on. Those from the stream travel apart from snapshots, and wait until the view has caught up.</summary>
    internal sealed class HeldNotices
    {
        // The longest that a notice waits for the spawn of its source.
        private const int HoldTicks = 30;
        private const int RelayNumber = 0;

        private readonly View _view;
        private readonly BufferPool _pool = new BufferPool();
        private readonly List<(MessageType Type, Writer Fields, EntityId Source, long Tick)> _held = new List<(MessageType, Writer, EntityId, long)>();

        // The last tick for which the view has had all values.
        private long _reached = long.MinValue;

        public HeldNotices(View view) => _view = view;

        /// <summary>Takes a notice message, after its type.</summary>
        public void FromStream(Reader from)
        {
            long tick = Protocol.NearestTick(_view.Tick, from.U16());
            var source = new EntityId(from.U64());
            int number = from.U8();
            _held.Add((Check(number, from), _pool.Copy(from.Rest), source, tick));
            ReleaseDue(_reached);
        }

        public void FromBlock(Reader from, Entity source, long tick)
        {
            int number = from.U8();
            if (number == RelayNumber) _view.Events.Relay(source, from.Rest);
            else _view.Events.Notice(Check(number, from), from.Rest, source.Id, tick);
        }

        /// <summary>If snapshots have been lost or cut short, a notice also waits a while for its source to appear.</summary>
        public void ReleaseDue(long tick)
        {
            _reached = tick;
            int due = 0;
            for (; due < _held.Count && _held[due].Tick <= tick; due++)
            {
                bool unseen = !_held[due].Source.IsNone && !_view.ById.ContainsKey(_held[due].Source);
                if (unseen && !_view.Audit.Settled && tick < _held[due].Tick + HoldTicks) break;
            }
            Release(due);
        }

        /// <summary>Passes on an entity's last notices before it leaves.</summary>
        public void ReleaseOf(EntityId source)
        {
            int count = _held.Count;
            while (count > 0 && (_held[count - 1].Source != source || _held[count - 1].Tick > _view.Tick)) count--;
            Release(count);
        }

        /// <summary>For when no snapshot will come to release them.</summary>
        public void ReleaseAll() => Release(_held.Count);

        public void DropAll() => _held.Clear();

        private void Release(int count)
        {
            for (int i = 0; i < count; i++)
            {
                _view.Events.Notice(_held[i].Type, _held[i].Fields.Span, _held[i].Source, _held[i].Tick);
                _pool.Return(_held[i].Fields);
            }
            _held.RemoveRange(0, count);
        }

        private MessageType Check(int number, Reader fields)
        {
            if (number < 1 || number > _view.World.Notices.Count) throw new ProtocolException($"there is no notice {number}");
            MessageType type = _view.World.Notices[number - 1];
            Decoder.Read(ref fields, type.Fields);
            return fields.AtEnd ? type : throw new ProtocolException($"the notice \"{type.Name}\" is too long");
        }
    }
}
