using System;
using System.Collections.Generic;

namespace Worldmesh
{
    internal enum ArgumentKind { Zero, Bool, Negative, Natural, Float, Id, Reference }

    /// <summary>
    /// The value of a field in an <see cref="GameInput"/>, to which C#'s own values convert. The default, or null, is the
    /// field's zero, which for an optional is none. It does not copy an array that it is given.
    /// </summary>
    public readonly struct Argument
    {
        private Argument(ArgumentKind kind, ulong bits) => (Kind, Bits, Reference) = (kind, bits, null);

        private Argument(object? reference) => (Kind, Bits, Reference) = (reference == null ? ArgumentKind.Zero : ArgumentKind.Reference, 0, reference);

        internal ArgumentKind Kind { get; }
        internal ulong Bits { get; }
        internal object? Reference { get; }

        public static implicit operator Argument(bool value) => new Argument(ArgumentKind.Bool, value ? 1UL : 0);
        public static implicit operator Argument(byte value) => (ulong)value;
        public static implicit operator Argument(ushort value) => (ulong)value;
        public static implicit operator Argument(uint value) => (ulong)value;
        public static implicit operator Argument(ulong value) => new Argument(ArgumentKind.Natural, value);
        public static implicit operator Argument(int value) => (long)value;
        public static implicit operator Argument(long value) => new Argument(value < 0 ? ArgumentKind.Negative : ArgumentKind.Natural, (ulong)value);
        public static implicit operator Argument(double value) => new Argument(ArgumentKind.Float, (ulong)BitConverter.DoubleToInt64Bits(value));
        public static implicit operator Argument(EntityId value) => new Argument(ArgumentKind.Id, value.Bits);
        public static implicit operator Argument(string? value) => new Argument(value);
        public static implicit operator Argument(byte[]? value) => new Argument(value);

        /// <summary>A struct.</summary>
        public static implicit operator Argument(Fields? value) => new Argument(value);

        /// <summary>An array or a list.</summary>
        public static implicit operator Argument(Argument[]? value) => new Argument(value);

        /// <summary>A map, in any order.</summary>
        public static implicit operator Argument(KeyValuePair<Argument, Argument>[]? value) => new Argument(value);

        /// <summary>Copies a value that the server has sent.</summary>
        public static Argument From(Value value) => value.Wire switch
        {
            WireType.Bool => (Argument)value.AsBool(),
            WireType.Int => (Argument)value.AsInt64(),
            WireType.Uint or WireType.Timer => (Argument)value.AsUInt64(),
            WireType.Float => (Argument)value.AsDouble(),
            WireType.Id => (Argument)value.AsId(),
            WireType.Text or WireType.String => (Argument)value.AsString(),
            WireType.Bytes => (Argument)value.AsBytes().ToArray(),
            WireType.Struct => (Argument)CopyFields(value, new Fields()),
            WireType.Array or WireType.List => (Argument)CopyItems(value),
            WireType.Map => (Argument)CopyEntries(value),
            WireType.Optional => From(value.Unwrap()),
            _ => default,
        };

        internal static Fields CopyFields(Value value, Fields to)
        {
            foreach (FieldType field in value.Type!.Fields) to[field.Name] = From(value[field.Name]);
            return to;
        }

        /// <summary>It leaves out an array's last zeros, as the wire does, so that the copy fits a shorter array.</summary>
        private static Argument[] CopyItems(Value value)
        {
            var items = new Argument[new Reader(value.Encoded).Uvarint()];
            ItemEnumerator from = value.GetEnumerator();
            for (int i = 0; i < items.Length && from.MoveNext(); i++) items[i] = From(from.Current);
            return items;
        }

        private static KeyValuePair<Argument, Argument>[] CopyEntries(Value value)
        {
            var entries = new List<KeyValuePair<Argument, Argument>>();
            foreach (MapEntry entry in value.Entries) entries.Add(KeyValuePair.Create(From(entry.Key), From(entry.Value)));
            return entries.ToArray();
        }
    }
}
