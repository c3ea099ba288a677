using System;
using System.Text;

namespace Worldmesh
{
    /// <summary>Checks values and finds their ends. The client keeps them in their wire form, which takes no objects.</summary>
    internal static class Decoder
    {
        /// <summary>Throws on what is not Unicode, where the default would put a replacement.</summary>
        public static readonly UTF8Encoding StrictUtf8 = new UTF8Encoding(false, true);

        /// <summary>Returns the bytes of the next value.</summary>
        public static ReadOnlySpan<byte> Read(ref Reader from, FieldType type)
        {
            ReadOnlySpan<byte> start = from.Rest;
            if (!Skip(ref from, type)) throw new ProtocolException($"a value of {type.Path} is not valid");
            return start.Slice(0, start.Length - from.Rest.Length);
        }

        public static double ReadFloat(ref Reader from, FieldType type)
        {
            if (type.Step == 0) return type.Size == 4 ? BitConverter.Int32BitsToSingle((int)from.U32()) : BitConverter.Int64BitsToDouble((long)from.U64());
            double value = from.Varint() * type.Step;
            return type.Size == 4 ? (float)value : value;
        }

        public static bool Fits(long value, int size) => value >> (8 * size - 1) is 0 or -1;

        public static bool Fits(ulong value, int size) => size == 8 || value >> (8 * size) == 0;

        public static int CompareKeys(FieldType type, ReadOnlySpan<byte> a, ReadOnlySpan<byte> b) => type.Wire switch
        {
            WireType.Int => new Reader(a).Varint().CompareTo(new Reader(b).Varint()),
            WireType.Uint => new Reader(a).Uvarint().CompareTo(new Reader(b).Uvarint()),
            WireType.Id => new Reader(a).U64().CompareTo(new Reader(b).U64()),
            _ => new Reader(a).Bytes().SequenceCompareTo(new Reader(b).Bytes()),
        };

        private static bool Skip(ref Reader from, FieldType type)
        {
            switch (type.Wire)
            {
                case WireType.Bool:
                    return from.U8() <= 1;
                case WireType.Int:
                    return Fits(from.Varint(), type.Size);
                case WireType.Uint:
                    return Fits(from.Uvarint(), type.Size);
                case WireType.Float:
                    return Math.Abs(ReadFloat(ref from, type)) <= Protocol.MaxFloat;
                case WireType.Id:
                    from.U64();
                    return true;
                case WireType.Timer:
                    from.Uvarint();
                    return true;
                case WireType.Struct:
                    for (int i = 0; i < type.Fields.Count; i++) Read(ref from, type.Fields[i]);
                    return true;
                case WireType.Array or WireType.List or WireType.Map:
                    return SkipItems(ref from, type);
                case WireType.Optional:
                    int present = from.U8();
                    return present == 0 || (present == 1 && Skip(ref from, type.Of!));
                default:
                    ReadOnlySpan<byte> bytes = from.Bytes();
                    if (bytes.Length > type.Limit || (type.Wire == WireType.Text && bytes.IndexOf((byte)0) >= 0)) return false;
                    return type.Wire is WireType.Bytes or WireType.Unknown || IsUtf8(bytes);
            }
        }

        private static bool SkipItems(ref Reader from, FieldType type)
        {
            ulong count = from.Uvarint();
            if (count > (ulong)Math.Min(type.Limit, from.Rest.Length)) return false;
            ReadOnlySpan<byte> lastKey = default;
            for (ulong i = 0; i < count; i++)
            {
                if (type.Key != null)
                {
                    ReadOnlySpan<byte> key = Read(ref from, type.Key);
                    if (i > 0 && CompareKeys(type.Key, lastKey, key) >= 0) return false;
                    lastKey = key;
                }
                Read(ref from, type.Of!);
            }
            return true;
        }

        // By hand, since Mono's decoder allocates for each call.
        private static bool IsUtf8(ReadOnlySpan<byte> bytes)
        {
            for (int i = 0; i < bytes.Length;)
            {
                int first = bytes[i++];
                if (first < 0x80) continue;
                int more = first >= 0xf0 ? 3 : first >= 0xe0 ? 2 : 1;
                if (first is < 0xc2 or > 0xf4 || i + more > bytes.Length) return false;
                int code = first & (0x3f >> more);
                for (int end = i + more; i < end; i++)
                {
                    if ((bytes[i] & 0xc0) != 0x80) return false;
                    code = (code << 6) | (bytes[i] & 0x3f);
                }
                bool overlong = code < (more == 3 ? 0x10000 : more == 2 ? 0x800 : 0x80);
                if (overlong || code is > 0x10ffff or (>= 0xd800 and <= 0xdfff)) return false;
            }
            return true;
        }
    }
}
