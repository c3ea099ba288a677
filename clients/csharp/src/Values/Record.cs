using System;

namespace Worldmesh
{
    /// <summary>The fields of an entity, a component or a global. It follows the server. Use it on the thread that polls.</summary>
    public sealed class Record
    {
        /// <summary>Stands for a component that an entity lacks.</summary>
        internal static readonly Record Missing = new Record(null);

        // Any number fits, so that none allocates when it grows.
        private const int LeastCapacity = 16;

        private readonly Writer[] _values;

        internal Record(FieldType? type)
        {
            Type = type;
            _values = new Writer[type?.Fields.Count ?? 0];
            Saved = new Range?[_values.Length];
            for (int i = 0; i < _values.Length; i++)
            {
                _values[i] = new Writer(LeastCapacity);
                _values[i].Raw(type!.Fields[i].Zero);
            }
        }

        /// <summary>It is null for a component that the entity lacks, whose fields all read as zero.</summary>
        public FieldType? Type { get; }

        /// <summary>The name of the kind, the component or the global.</summary>
        public string Name => Type?.Name ?? "";

        /// <summary>Where <see cref="EventQueue"/> keeps the values that the game has last seen, for the fields that have changed since.</summary>
        internal Range?[] Saved { get; }

        public Value this[string name]
        {
            get
            {
                int index = Type?.IndexOf(name) ?? -1;
                return index < 0 ? default : this[index];
            }
        }

        /// <summary>A field by its index in <see cref="FieldType.Fields"/>.</summary>
        public Value this[int index] => new Value(Type!.Fields[index], _values[index].Span);

        /// <summary>Tests for a field, without the report of a misspelt one.</summary>
        public bool Has(string name) => Type?.Find(name) != null;

        internal void Set(int index, ReadOnlySpan<byte> encoded) => _values[index].Clear().Raw(encoded);
    }
}
