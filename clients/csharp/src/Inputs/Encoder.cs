using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;

namespace Worldmesh
{
    /// <summary>Encodes inputs. Whatever the server would refuse throws an <see cref="ArgumentException"/> that names the field.</summary>
    internal static class Encoder
    {
        /// <summary>Appends the input's index and its fields.</summary>
        public static MessageType WriteInput(Writer to, World world, GameInput input)
        {
            int index = world.IndexOfInput(input.Name);
            if (index < 0) throw new ArgumentException($"the game \"{world.Game}\" has no input \"{input.Name}\"; it has: {string.Join(", ", world.Inputs.Select(known => known.Name))}");
            MessageType type = world.Inputs[index];
            to.U8(index);
            int start = to.Length, most = type.Reliable ? Protocol.MaxReliableInput : Protocol.MaxInput;
            long size = Math.Max(Write(to, type.Fields, input), to.Length - start);
            if (size <= most) return type;
            string remedy = type.Reliable ? "send it in several parts" : "send less, or make it a reliable input";
            throw new ArgumentException($"the input \"{input.Name}\" takes {size} bytes, and the most is {most}: {remedy}");
        }

        /// <summary>Appends a value, and returns its size as the server holds it.</summary>
        public static long Write(Writer to, FieldType type, Argument value)
        {
            if (value.Kind == ArgumentKind.Zero || type.Wire == WireType.Unknown)
            {
                to.Raw(type.Zero);
                return type.PackedZero;
            }
            switch (type.Wire)
            {
                case WireType.Text or WireType.String when value.Reference is string text:
                    return WriteText(to, type, text);
                case WireType.Bytes when value.Reference is byte[] bytes:
                    RequireCount(type, bytes.Length, "bytes");
                    to.Bytes(bytes);
                    return Writer.SizeOf(bytes.Length) + bytes.Length;
                case WireType.Struct when value.Reference is Fields fields:
                    return WriteFields(to, type, fields);
                case WireType.Array or WireType.List when value.Reference is Argument[] items:
                    return WriteItems(to, type, items);
                case WireType.Map when value.Reference is KeyValuePair<Argument, Argument>[] entries:
                    return WriteEntries(to, type, entries);
                case WireType.Optional:
                    to.U8(1);
                    return 1 + Write(to, type.Of!, value);
                default:
                    WriteScalar(to, type, value);
                    return type.Size;
            }
        }

        private static void WriteScalar(Writer to, FieldType type, Argument value)
        {
            bool negative = value.Kind == ArgumentKind.Negative, integer = negative || value.Kind == ArgumentKind.Natural;
            switch (type.Wire)
            {
                case WireType.Bool when value.Kind == ArgumentKind.Bool:
                    to.U8((int)value.Bits);
                    break;
                case WireType.Id when value.Kind == ArgumentKind.Id:
                    to.U64(value.Bits);
                    break;
                case WireType.Int when integer:
                    if ((long)value.Bits < 0 != negative || !Decoder.Fits((long)value.Bits, type.Size)) throw Refuse(type, $"does not fit an int of {type.Size} bytes");
                    to.Varint((long)value.Bits);
                    break;
                case WireType.Uint or WireType.Timer when integer:
                    if (negative || !Decoder.Fits(value.Bits, type.Size)) throw Refuse(type, $"does not fit a uint of {type.Size} bytes");
                    to.Uvarint(value.Bits);
                    break;
                case WireType.Float when integer:
                    WriteFloat(to, type, negative ? (long)value.Bits : (double)value.Bits);
                    break;
                case WireType.Float when value.Kind == ArgumentKind.Float:
                    WriteFloat(to, type, BitConverter.Int64BitsToDouble((long)value.Bits));
                    break;
                default:
                    throw Refuse(type, $"must be of the type {type.TypeName}");
            }
        }

        private static void WriteFloat(Writer to, FieldType type, double value)
        {
            if (type.Size == 4) value = (float)value;
            double steps = type.Step == 0 ? 0 : Math.Round(value / type.Step, MidpointRounding.AwayFromZero);
            if (!(Math.Max(Math.Abs(value), Math.Abs(steps * type.Step)) <= Protocol.MaxFloat)) throw Refuse(type, "must be a number within ±1e12");
            if (Math.Abs(steps) >= long.MaxValue) throw Refuse(type, "has too many steps");
            if (type.Step != 0) to.Varint((long)steps);
            else if (type.Size == 4) to.U32((uint)BitConverter.SingleToInt32Bits((float)value));
            else to.U64((ulong)BitConverter.DoubleToInt64Bits(value));
        }

        private static long WriteText(Writer to, FieldType type, string text)
        {
            int length;
            try
            {
                length = Decoder.StrictUtf8.GetByteCount(text);
            }
            catch (EncoderFallbackException)
            {
                throw Refuse(type, "has half of a surrogate pair");
            }
            RequireCount(type, length, "bytes");
            if (type.Wire == WireType.Text && text.Contains('\0', StringComparison.Ordinal)) throw Refuse(type, "has a zero byte");
            to.Uvarint((ulong)length);
            if (length > 0) Decoder.StrictUtf8.GetBytes(text, to.Extend(length));
            return type.Wire == WireType.Text ? type.Size : Writer.SizeOf(length) + length;
        }

        private static long WriteFields(Writer to, FieldType type, Fields fields)
        {
            foreach (KeyValuePair<string, Argument> given in fields.Arguments)
            {
                if (type.Find(given.Key) == null) throw Refuse(type, $"has no field \"{given.Key}\"; it has: {string.Join(", ", type.Fields.Select(field => field.Name))}");
            }
            long packed = 0;
            for (int i = 0; i < type.Fields.Count; i++) packed += Write(to, type.Fields[i], fields[type.Fields[i].Name]);
            return packed;
        }

        private static long WriteItems(Writer to, FieldType type, Argument[] items)
        {
            RequireCount(type, items.Length, "items");
            bool array = type.Wire == WireType.Array;
            int start = to.Length, end = start, count = 0;
            long packed = array ? (type.Length - items.Length) * type.Of!.PackedZero : Writer.SizeOf(items.Length);
            for (int i = 0; i < items.Length; i++)
            {
                int at = to.Length;
                packed += Write(to, type.Of!, items[i]);
                if (!array || !to.Span.Slice(at).SequenceEqual(type.Of!.Zero)) (end, count) = (to.Length, i + 1);
            }
            to.Length = end;
            to.InsertCount(start, count);
            return packed;
        }

        private static long WriteEntries(Writer to, FieldType type, KeyValuePair<Argument, Argument>[] entries)
        {
            RequireCount(type, entries.Length, "entries");
            long packed = Writer.SizeOf(entries.Length);
            var sorted = new (Writer Key, Argument Value)[entries.Length];
            for (int i = 0; i < entries.Length; i++)
            {
                sorted[i] = (new Writer(16), entries[i].Value);
                packed += Write(sorted[i].Key, type.Key!, entries[i].Key);
            }
            Array.Sort(sorted, (a, b) => Decoder.CompareKeys(type.Key!, a.Key.Span, b.Key.Span));
            to.Uvarint((ulong)sorted.Length);
            for (int i = 0; i < sorted.Length; i++)
            {
                if (i > 0 && sorted[i].Key.Span.SequenceEqual(sorted[i - 1].Key.Span)) throw Refuse(type, "has a key twice");
                to.Raw(sorted[i].Key.Span);
                packed += Write(to, type.Of!, sorted[i].Value);
            }
            return packed;
        }

        private static void RequireCount(FieldType type, int count, string unit)
        {
            if (count > type.Limit) throw Refuse(type, $"has {count} {unit}, and the most is {type.Limit}");
        }

        private static ArgumentException Refuse(FieldType type, string why) => new ArgumentException($"{type.Path} {why}");
    }
}
