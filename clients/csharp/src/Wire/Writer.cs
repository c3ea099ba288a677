using System;
using System.Buffers.Binary;
using System.Collections.Generic;

namespace Worldmesh
{
    /// <summary>A buffer that grows and is used again, with the protocol's encodings.</summary>
    internal sealed class Writer
    {
        public Writer(int capacity = 256) => Array = new byte[capacity];

        public byte[] Array { get; private set; }

        /// <summary>It may be set to less, which drops the end.</summary>
        public int Length { get; set; }

        public Span<byte> Span => new Span<byte>(Array, 0, Length);

        public static int SizeOf(int uvarint) => uvarint < 0x80 ? 1 : 1 + SizeOf(uvarint >> 7);

        public Writer Clear()
        {
            Length = 0;
            return this;
        }

        /// <summary>Adds bytes for the caller to fill.</summary>
        public Span<byte> Extend(int count)
        {
            if (count > Array.Length - Length)
            {
                var larger = new byte[Math.Max(2 * Array.Length, Length + count)];
                Span.CopyTo(larger);
                Array = larger;
            }
            Length += count;
            return new Span<byte>(Array, Length - count, count);
        }

        public void DropFront(int count)
        {
            if (count == 0) return;
            Span.Slice(count).CopyTo(Array);
            Length -= count;
        }

        public void Raw(ReadOnlySpan<byte> data) => data.CopyTo(Extend(data.Length));

        public void U8(int value) => Extend(1)[0] = (byte)value;

        public void U16(ushort value) => BinaryPrimitives.WriteUInt16LittleEndian(Extend(2), value);

        public void U32(uint value) => BinaryPrimitives.WriteUInt32LittleEndian(Extend(4), value);

        public void U64(ulong value) => BinaryPrimitives.WriteUInt64LittleEndian(Extend(8), value);

        public void Uvarint(ulong value)
        {
            for (; value >= 0x80; value >>= 7) U8((byte)value | 0x80);
            U8((byte)value);
        }

        public void Varint(long value) => Uvarint((ulong)((value << 1) ^ (value >> 63)));

        public void Bytes(ReadOnlySpan<byte> data)
        {
            Uvarint((ulong)data.Length);
            Raw(data);
        }

        /// <summary>Puts a count before items that had to be written to be counted.</summary>
        public void InsertCount(int at, int count)
        {
            int items = Length - at, size = SizeOf(count);
            Extend(size);
            Span.Slice(at, items).CopyTo(Span.Slice(at + size));
            Length = at;
            Uvarint((ulong)count);
            Length += items;
        }
    }

    /// <summary>Lends buffers for messages that have to wait.</summary>
    internal sealed class BufferPool
    {
        private const int MaxKeptBytes = 1 << 16;
        private const int MaxKeptBuffers = 64;

        private readonly Stack<Writer> _free = new Stack<Writer>();

        public Writer Copy(ReadOnlySpan<byte> data)
        {
            Writer buffer = _free.Count > 0 ? _free.Pop().Clear() : new Writer(Protocol.MaxDatagram);
            buffer.Raw(data);
            return buffer;
        }

        public void Return(Writer buffer)
        {
            if (buffer.Array.Length <= MaxKeptBytes && _free.Count < MaxKeptBuffers) _free.Push(buffer);
        }
    }
}
