using System;
using System.Buffers.Binary;

namespace Worldmesh
{
    /// <summary>Bytes that break the protocol. The client catches it, and ends with <see cref="CloseCode.Protocol"/>.</summary>
    public sealed class ProtocolException : Exception
    {
        public ProtocolException(string message) : base(message) { }
    }

    /// <summary>Reads the protocol's encodings, and throws <see cref="ProtocolException"/> at the end of its bytes.</summary>
    internal ref struct Reader
    {
        public Reader(ReadOnlySpan<byte> data) => Rest = data;

        public ReadOnlySpan<byte> Rest { get; private set; }

        public bool AtEnd => Rest.IsEmpty;

        public ReadOnlySpan<byte> Take(ulong count)
        {
            if (count > (ulong)Rest.Length) throw new ProtocolException("a message is cut short");
            ReadOnlySpan<byte> taken = Rest.Slice(0, (int)count);
            Rest = Rest.Slice((int)count);
            return taken;
        }

        public byte U8() => Take(1)[0];

        public ushort U16() => BinaryPrimitives.ReadUInt16LittleEndian(Take(2));

        public uint U32() => BinaryPrimitives.ReadUInt32LittleEndian(Take(4));

        public ulong U64() => BinaryPrimitives.ReadUInt64LittleEndian(Take(8));

        public ulong Uvarint()
        {
            ulong value = 0;
            for (int shift = 0; ; shift += 7)
            {
                byte next = U8();
                if (shift == 63 && next > 1) throw new ProtocolException("a number has more than 64 bits");
                value |= (ulong)(next & 0x7f) << shift;
                if (next < 0x80) return value;
            }
        }

        public long Varint()
        {
            ulong zigzag = Uvarint();
            return (long)(zigzag >> 1) ^ -(long)(zigzag & 1);
        }

        public ReadOnlySpan<byte> Bytes() => Take(Uvarint());

        public double Coordinate() => Varint() / 8.0;

        /// <summary>In radians, from -π up to π.</summary>
        public double Yaw() => (short)U16() * (Math.PI / 32768);
    }
}
