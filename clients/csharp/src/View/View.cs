using System;
using System.Collections.Generic;

namespace Worldmesh
{
    /// <summary>The entities in view since one welcome, and how snapshots and state messages change them.</summary>
    internal sealed class View
    {
        private const int FirstPart = 0x01, LastPart = 0x02;

        private readonly Writer _scratch = new Writer(4096);
        private readonly Writer _parts = new Writer();
        private Ack _ack;

        // Set by a snapshot whose tick is later than its values.
        private bool _behind;

        public View(World world, long tick, EventQueue events)
        {
            (World, Tick, Events) = (world, tick, events);
            Audit = new Audit(this);
            Notices = new HeldNotices(this);
            Globals = new Record[world.Globals.Count];
            for (int i = 0; i < Globals.Length; i++) Globals[i] = new Record(world.Globals[i]);
        }

        private enum Carrier { Snapshot, Message, Parts }

        public World World { get; }
        public EventQueue Events { get; }
        public Audit Audit { get; }
        public HeldNotices Notices { get; }
        public Record[] Globals { get; }
        public long Tick { get; private set; }

        /// <summary>The ticks between the last two snapshots.</summary>
        public long Gap { get; private set; } = 1;

        /// <summary>How far off the next snapshot may be, if the newest has said that the view is at rest.</summary>
        public int RestTicks { get; private set; }

        public Header Header { get; private set; }
        public Ack Ack => _ack;

        /// <summary>Indexed as on the wire. Slot 0 is the avatar.</summary>
        public List<Entity?> Slots { get; } = new List<Entity?> { null };

        public Dictionary<EntityId, Entity> ById { get; } = new Dictionary<EntityId, Entity>();

        /// <summary>Placed is set if a login or a teleport has put the avatar where it is.</summary>
        public (bool NewTick, bool Placed) BeginSnapshot(in Header header)
        {
            bool first = _ack.Bits == 0, placed = first || header.Teleports != Header.Teleports;
            long tick = Protocol.NearestTick(Tick, header.Tick);
            bool newTick = first || tick != Tick;
            Audit.CheckHeader(header, tick, placed);
            if (newTick && !first) Gap = tick - Tick;
            (Header, Tick, _behind, RestTicks) = (header, tick, false, 0);
            _ack.Add(header);
            if (Slots[0] is Entity self)
            {
                if (placed) self.KeyframeCount = 0;
                self.Follow(OwnMotion());
            }
            return (newTick, placed);
        }

        /// <summary>Applies a state message, from after its number.</summary>
        public void ApplyMessage(Reader from)
        {
            long tick = Protocol.NearestTick(Tick, from.U16());
            ApplyRecords(from, Carrier.Message, tick);
        }

        public void FinishSnapshot(Reader records)
        {
            ApplyRecords(records, Carrier.Snapshot, Tick);
            Audit.CheckCap();
            if (!_behind) Notices.ReleaseDue(Tick);
        }

        public void Despawn(int slot, LeaveReason reason)
        {
            if (Slots[slot] is not Entity entity) return;
            Notices.ReleaseOf(entity.Id);
            Slots[slot] = null;
            ById.Remove(entity.Id);
            Events.Leave(entity, reason);
        }

        private Keyframe OwnMotion() => new Keyframe(Tick, Header.Body.Position, Header.Body.Velocity * (World.TickMs / 1000), Header.Body.Yaw);

        private void ApplyRecords(Reader from, Carrier carrier, long tick)
        {
            Vec3 origin = carrier == Carrier.Snapshot ? Header.Body.Position : default;
            while (!from.AtEnd)
            {
                ulong number = from.Uvarint();
                if (number > ushort.MaxValue) throw new ProtocolException("a slot is out of range");
                int slot = (int)number, op = from.U8();
                if (carrier == Carrier.Parts && ((op & Op.Mask) != Op.Block || op >> 2 == BlockType.Part)) throw new ProtocolException("parts hold a record that does not belong there");
                Entity? entity = slot < Slots.Count ? Slots[slot] : null;
                switch (op & Op.Mask)
                {
                    case Op.Spawn:
                        Update(ref from, Spawn(ref from, slot, op), op, tick, origin);
                        break;
                    case Op.Update when entity != null:
                        Update(ref from, entity, op, tick, origin);
                        break;
                    case Op.Update:
                        // Without the kind its fields cannot be skipped, so the rest of the records are lost.
                        Audit.Fail($"an update for slot {slot}, which holds nothing");
                        return;
                    case Op.Despawn when entity != null: // otherwise the spawn was lost, or this is a repeat
                        Audit.CheckDespawn(entity, (LeaveReason)(op >> 2));
                        Despawn(slot, (LeaveReason)(op >> 2));
                        break;
                    case Op.Block:
                        ApplyBlock(new Reader(from.Bytes()), op >> 2, entity, carrier, tick);
                        break;
                }
            }
        }

        /// <summary>The server repeats a spawn until it is acknowledged, and a repeat keeps the entity.</summary>
        private Entity Spawn(ref Reader from, int slot, int op)
        {
            var id = new EntityId(from.U64());
            int index = from.U8();
            if (index >= World.Kinds.Count) throw new ProtocolException($"there is no kind {index}");
            while (Slots.Count <= slot) Slots.Add(null);
            if (Slots[slot] is Entity held && held.Id == id && held.Kind == World.Kinds[index]) return held;

            if (Slots[slot] != null) Displace(slot, id);
            if (ById.TryGetValue(id, out Entity? twin)) Displace(Slots.IndexOf(twin), id);
            var entity = new Entity(this, id, World.Kinds[index], (op & Op.Mine) != 0);
            if (slot == 0) entity.Follow(OwnMotion());
            Slots[slot] = ById[id] = entity;
            Events.Enter(entity);
            return entity;
        }

        private void Displace(int slot, EntityId by)
        {
            Audit.Fail($"a spawn of {by}, while slot {slot} holds {Slots[slot]!.Id}");
            Despawn(slot, LeaveReason.Despawn);
        }

        private void Update(ref Reader from, Entity entity, int op, long tick, Vec3 origin)
        {
            if ((op & Op.Motion) != 0)
            {
                bool moving = (op & Op.Moving) != 0, height = (op & Op.Height) != 0;
                double x = from.Coordinate(), y = from.Coordinate(), vx = moving ? from.Coordinate() : 0, vy = moving ? from.Coordinate() : 0;
                double z = height ? from.Coordinate() : 0, vz = height ? from.Coordinate() : 0;
                var keyframe = new Keyframe(tick, origin + new Vec3(x, y, z), new Vec3(vx, vy, vz), from.Yaw());
                Audit.CheckMove(entity, keyframe);
                entity.Follow(keyframe);
            }

            ulong mask = (op & Op.Fields) != 0 ? from.Uvarint() : 0;
            bool spawn = (op & Op.Mask) == Op.Spawn; // which has all small fields: those left out are zero
            List<int> small = entity.Kind.Small;
            for (int i = 0; i < small.Count && (spawn || mask != 0); i++, mask >>= 1)
            {
                FieldType type = entity.Kind.Fields.Fields[small[i]];
                if ((mask & 1) != 0) Events.Set(entity, entity.Fields, small[i], Decoder.Read(ref from, type));
                else if (spawn) Events.Set(entity, entity.Fields, small[i], type.Zero);
            }
            if (mask != 0) throw new ProtocolException($"a record has a field that the kind \"{entity.Kind.Name}\" lacks");
            if ((op & Op.Extension) != 0) from.Bytes();
        }

        /// <summary>A block of a later server's is skipped.</summary>
        private void ApplyBlock(Reader from, int type, Entity? entity, Carrier carrier, long tick)
        {
            switch (type)
            {
                case BlockType.Values or BlockType.Part or BlockType.Global when carrier == Carrier.Snapshot:
                    throw new ProtocolException("a snapshot has a block that belongs in a state message");
                case BlockType.Notice when entity != null:
                    Notices.FromBlock(from, entity, tick);
                    break;
                case BlockType.Values:
                    int number = from.U8();
                    if (entity == null || number > entity.Components.Length) throw new ProtocolException("there are values for what is not in view");
                    if (number == 0) ApplyEntries(from, entity, entity.Fields, entity.Kind.Large);
                    else ApplyEntries(from, entity, entity.Components[number - 1], null);
                    break;
                case BlockType.Part:
                    int flags = from.U8();
                    if ((flags & FirstPart) != 0) _parts.Clear();
                    _parts.Raw(from.Rest);
                    if ((flags & LastPart) != 0) ApplyRecords(new Reader(_parts.Span), Carrier.Parts, tick);
                    break;
                case BlockType.Global:
                    int index = from.U8();
                    if (index >= Globals.Length) throw new ProtocolException($"there is no global {index}");
                    ApplyEntries(from, null, Globals[index], null);
                    break;
                case BlockType.Rest:
                    RestTicks = from.U8();
                    break;
                case BlockType.Behind:
                    _behind = true;
                    break;
            }
        }

        /// <summary>The entries count among some of the record's fields or, if that is null, among all.</summary>
        private void ApplyEntries(Reader from, Entity? entity, Record record, List<int>? among)
        {
            while (!from.AtEnd)
            {
                ulong code = from.Uvarint();
                if (code >> 1 >= (ulong)(among?.Count ?? record.Type!.Fields.Count)) throw new ProtocolException($"a value is for a field that {record.Type!.Path} lacks");
                int index = among?[(int)(code >> 1)] ?? (int)(code >> 1);
                FieldType type = record.Type!.Fields[index];
                if ((code & 1) != 0) Difference.Apply(ref from, type, record[index].Encoded, _scratch.Clear());
                Events.Set(entity, record, index, (code & 1) != 0 ? _scratch.Span : Decoder.Read(ref from, type));
            }
        }
    }
}
