using System;

namespace Worldmesh
{
    /// <summary>Applies the difference between two values to the wire form of the first.</summary>
    internal static class Difference
    {
        private const int Changed = 1, Inserted = 2, Removed = 3;

        /// <summary>Appends the new value to a buffer, which must not hold the old one.</summary>
        public static void Apply(ref Reader from, FieldType type, ReadOnlySpan<byte> old, Writer to)
        {
            switch (type.Wire)
            {
                case WireType.Struct:
                    ApplyToStruct(ref from, type, new Reader(old), to);
                    break;
                case WireType.Array:
                    ApplyToArray(ref from, type, new Reader(old), to);
                    break;
                case WireType.List:
                    ApplyToList(ref from, type, new Reader(old), to);
                    break;
                case WireType.Map:
                    ApplyToMap(ref from, type, new Reader(old), to);
                    break;
                case WireType.Optional:
                    ApplyToOptional(ref from, type, old, to);
                    break;
                case WireType.Bytes:
                    ApplyToBytes(ref from, type, new Reader(old).Bytes(), to);
                    break;
                default:
                    to.Raw(Decoder.Read(ref from, type));
                    break;
            }
        }

        private static void ApplyToStruct(ref Reader from, FieldType type, Reader old, Writer to)
        {
            ulong next = from.Uvarint();
            for (int i = 0; i < type.Fields.Count; i++)
            {
                ReadOnlySpan<byte> field = Decoder.Read(ref old, type.Fields[i]);
                if (next != (ulong)i + 1)
                {
                    to.Raw(field);
                    continue;
                }
                Apply(ref from, type.Fields[i], field, to);
                next = from.Uvarint();
            }
            Require(next == 0, type);
        }

        private static void ApplyToArray(ref Reader from, FieldType type, Reader old, Writer to)
        {
            int start = to.Length, end = start, count = 0;
            ulong had = old.Uvarint(), step = from.Uvarint();
            for (ulong i = 0; i < had || step != 0; i++)
            {
                Require(i < (ulong)type.Length, type);
                ReadOnlySpan<byte> item = i < had ? Decoder.Read(ref old, type.Of!) : type.Of!.Zero;
                int at = to.Length;
                if (step == ((i << 2) | Changed))
                {
                    Apply(ref from, type.Of!, item, to);
                    step = from.Uvarint();
                }
                else
                {
                    to.Raw(item);
                }
                if (!to.Span.Slice(at).SequenceEqual(type.Of!.Zero)) (end, count) = (to.Length, (int)i + 1);
            }
            to.Length = end; // equal arrays must have equal bytes, so zeros at the end go
            to.InsertCount(start, count);
        }

        private static void ApplyToList(ref Reader from, FieldType type, Reader old, Writer to)
        {
            int start = to.Length, count = 0, left = (int)old.Uvarint();
            for (ulong step; (step = from.Uvarint()) != 0;)
            {
                for (; (ulong)count < step >> 2 && left > 0; count++, left--) to.Raw(Decoder.Read(ref old, type.Of!));
                int op = (int)(step & 3);
                Require((ulong)count == step >> 2 && op != 0 && (op == Inserted || left > 0), type);
                if (op != Inserted) left--;
                if (op != Removed) count++;
                ApplyToItem(ref from, type.Of!, op, ref old, to);
            }
            Finish(type, old, to, start, count + left);
        }

        private static void ApplyToMap(ref Reader from, FieldType type, Reader old, Writer to)
        {
            int start = to.Length, count = (int)old.Uvarint();
            ReadOnlySpan<byte> lastKey = default;
            for (int op; (op = from.U8()) != 0;)
            {
                ReadOnlySpan<byte> key = Decoder.Read(ref from, type.Key!);
                Require(op <= Removed && (lastKey.IsEmpty || Decoder.CompareKeys(type.Key!, lastKey, key) < 0), type);
                lastKey = key;
                Require(CopyUpTo(key, type, ref old, to) != (op == Inserted), type);
                if (op != Removed) to.Raw(key);
                count += op == Inserted ? 1 : op == Removed ? -1 : 0;
                ApplyToItem(ref from, type.Of!, op, ref old, to);
            }
            Finish(type, old, to, start, count);
        }

        /// <summary>Copies the entries before a key. If the key is there, it returns true and stops at its value.</summary>
        private static bool CopyUpTo(ReadOnlySpan<byte> key, FieldType type, ref Reader old, Writer to)
        {
            while (!old.AtEnd)
            {
                Reader ahead = old;
                ReadOnlySpan<byte> next = Decoder.Read(ref ahead, type.Key!);
                int order = Decoder.CompareKeys(type.Key!, next, key);
                if (order > 0) break;
                old = ahead;
                if (order == 0) return true;
                to.Raw(next);
                to.Raw(Decoder.Read(ref old, type.Of!));
            }
            return false;
        }

        private static void ApplyToItem(ref Reader from, FieldType type, int op, ref Reader old, Writer to)
        {
            if (op == Inserted) to.Raw(Decoder.Read(ref from, type));
            else if (op == Changed) Apply(ref from, type, Decoder.Read(ref old, type), to);
            else Decoder.Read(ref old, type);
        }

        private static void Finish(FieldType type, Reader old, Writer to, int start, int count)
        {
            Require(count <= type.Max, type);
            to.Raw(old.Rest);
            to.InsertCount(start, count);
        }

        private static void ApplyToOptional(ref Reader from, FieldType type, ReadOnlySpan<byte> old, Writer to)
        {
            int op = from.U8();
            Require(op is Inserted or Removed || (op == Changed && old[0] == 1), type);
            to.U8(op == Removed ? 0 : 1);
            if (op == Inserted) to.Raw(Decoder.Read(ref from, type.Of!));
            if (op == Changed) Apply(ref from, type.Of!, old.Slice(1), to);
        }

        private static void ApplyToBytes(ref Reader from, FieldType type, ReadOnlySpan<byte> old, Writer to)
        {
            ulong offset = from.Uvarint(), gone = from.Uvarint();
            ReadOnlySpan<byte> added = from.Bytes();
            Require(offset <= (ulong)old.Length && gone <= (ulong)old.Length - offset, type);
            int length = old.Length - (int)gone + added.Length;
            Require(length <= type.Max, type);
            to.Uvarint((ulong)length);
            to.Raw(old.Slice(0, (int)offset));
            to.Raw(added);
            to.Raw(old.Slice((int)(offset + gone)));
        }

        private static void Require(bool fits, FieldType type)
        {
            if (!fits) throw new ProtocolException($"a difference does not fit the value of {type.Path}");
        }
    }
}
