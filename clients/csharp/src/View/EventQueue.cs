using System;
using System.Collections.Generic;

namespace Worldmesh
{
    internal enum EventKind { Enter, Leave, Change, Global, Notice, Relay, ViewError }

    internal struct Event
    {
        public EventKind Kind;

        /// <summary>An entity, a global's record, a notice's type or a text.</summary>
        public object Subject;
        public LeaveReason Reason;
        public EntityId Source;
        public long Tick;
        public Range Data;
    }

    /// <summary>
    /// Keeps events until a snapshot and its state messages have all been applied. In between, an item can be in a bag
    /// and on the ground at once.
    /// </summary>
    internal sealed class EventQueue
    {
        private readonly List<Event> _events = new List<Event>(64);
        private readonly Writer _data = new Writer(4096);

        public int Count => _events.Count;

        public Event this[int index] => _events[index];

        public ReadOnlySpan<byte> Data(Range range) => _data.Span[range];

        public void Clear()
        {
            _events.Clear();
            _data.Clear();
        }

        public void Enter(Entity entity)
        {
            entity.EnterIsQueued = true;
            _events.Add(new Event { Kind = EventKind.Enter, Subject = entity });
        }

        public void Leave(Entity entity, LeaveReason reason) => _events.Add(new Event { Kind = EventKind.Leave, Subject = entity, Reason = reason });

        public void Notice(MessageType type, ReadOnlySpan<byte> fields, EntityId source, long tick) =>
            _events.Add(new Event { Kind = EventKind.Notice, Subject = type, Source = source, Tick = tick, Data = Keep(fields) });

        public void Relay(Entity from, ReadOnlySpan<byte> data) => _events.Add(new Event { Kind = EventKind.Relay, Subject = from, Data = Keep(data) });

        public void ViewError(string message) => _events.Add(new Event { Kind = EventKind.ViewError, Subject = message });

        /// <summary>Sets a field of an entity's record, or without an entity of a global, and keeps what it was.</summary>
        public void Set(Entity? entity, Record record, int index, ReadOnlySpan<byte> value)
        {
            ReadOnlySpan<byte> old = record[index].Encoded;
            if (old.SequenceEqual(value)) return;
            if (entity?.EnterIsQueued != true && record.Saved[index] == null)
            {
                if (entity == null && !Array.Exists(record.Saved, saved => saved != null)) _events.Add(new Event { Kind = EventKind.Global, Subject = record });
                if (entity?.ChangeIsQueued == false) _events.Add(new Event { Kind = EventKind.Change, Subject = entity });
                if (entity != null) entity.ChangeIsQueued = true;
                record.Saved[index] = Keep(old);
            }
            record.Set(index, value);
        }

        /// <summary>Forgets the old values of fields that have changed back, and reports whether any others remain.</summary>
        public bool HasChanged(Record record)
        {
            bool changed = false;
            for (int i = 0; i < record.Saved.Length; i++)
            {
                if (record.Saved[i] is Range saved && Data(saved).SequenceEqual(record[i].Encoded)) record.Saved[i] = null;
                changed |= record.Saved[i] != null;
            }
            return changed;
        }

        private Range Keep(ReadOnlySpan<byte> data)
        {
            _data.Raw(data);
            return (_data.Length - data.Length).._data.Length;
        }
    }
}
