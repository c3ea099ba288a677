namespace Worldmesh
{
    /// <summary>The start of a snapshot.</summary>
    internal struct Header
    {
        public ushort Seq;
        public uint Receipt;
        public ushort Tick;
        public bool Incomplete;
        public int Teleports;
        public ushort? Input;
        public int Slowdown;
        public ushort? State;
        public Body Body;

        /// <summary>Reads it from after the datagram's type.</summary>
        public static Header Read(ref Reader from)
        {
            var header = new Header { Seq = from.U16(), Receipt = from.U32(), Tick = from.U16() };
            int flags = from.U8();
            header.Incomplete = (flags & 0x01) != 0;
            header.Teleports = flags >> 5;
            if ((flags & 0x02) != 0) header.Input = from.U16();
            if ((flags & 0x04) != 0) header.Slowdown = from.U8();
            if ((flags & 0x10) != 0) header.State = from.U16();
            double x = from.Coordinate(), y = from.Coordinate(), vx = from.Coordinate(), vy = from.Coordinate();
            bool height = (flags & 0x08) != 0;
            double z = height ? from.Coordinate() : 0, vz = height ? from.Coordinate() : 0;
            header.Body = new Body(new Vec3(x, y, z), new Vec3(vx, vy, vz), from.Yaw());
            return header;
        }
    }

    /// <summary>Which snapshots have been applied. Bits is zero before the first.</summary>
    internal struct Ack
    {
        public ushort Seq;
        public uint Receipt;
        public uint Bits;

        public void Add(in Header header)
        {
            int gap = (ushort)(header.Seq - Seq);
            Bits = gap < 32 ? (Bits << gap) | 1 : 1; // C# shifts by the gap modulo 32
            Seq = header.Seq;
            Receipt = header.Receipt;
        }
    }
}
