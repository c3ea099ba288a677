using System;
using System.Text;

namespace Worldmesh
{
    /// <summary>
    /// A field's value, or a part of one. It points into the client's buffers, so it holds until the next poll or, if
    /// a handler was given it, until that returns. A field that is missing, or of a later server's type, reads as zero.
    /// A getter for another type throws <see cref="InvalidOperationException"/>.
    /// </summary>
    public readonly ref struct Value
    {
        internal Value(FieldType? type, ReadOnlySpan<byte> encoded)
        {
            Type = type;
            Encoded = encoded;
        }

        /// <summary>It is null if there is no such field.</summary>
        public FieldType? Type { get; }

        /// <summary>Whether an optional holds something. For any other type, whether the field exists.</summary>
        public bool HasValue => Wire == WireType.Optional ? Encoded[0] == 1 : Wire != WireType.Unknown;

        /// <summary>The items of an array, a list or a map.</summary>
        public int Count => Wire switch
        {
            WireType.Array => Type!.Length,
            WireType.List or WireType.Map => (int)new Reader(Encoded).Uvarint(),
            WireType.Unknown => 0,
            _ => throw Not("a collection"),
        };

        /// <summary>The entries of a map, in the order of their keys.</summary>
        public EntryEnumerator Entries => new EntryEnumerator(Is(WireType.Map, "a map") ? this : default);

        internal ReadOnlySpan<byte> Encoded { get; }

        internal WireType Wire => Type?.Wire ?? WireType.Unknown;

        /// <summary>A field of a struct.</summary>
        public Value this[string name]
        {
            get
            {
                int index = Is(WireType.Struct, "a struct") ? Type!.IndexOf(name) : -1;
                if (index < 0) return default;
                var from = new Reader(Encoded);
                for (int i = 0; i < index; i++) Decoder.Read(ref from, Type!.Fields[i]);
                return new Value(Type!.Fields[index], Decoder.Read(ref from, Type.Fields[index]));
            }
        }

        /// <summary>An item of an array or a list. It passes over those before it, so use foreach to read them all.</summary>
        public Value this[int index]
        {
            get
            {
                int at = 0;
                foreach (Value item in this)
                {
                    if (at++ == index) return item;
                }
                throw new ArgumentOutOfRangeException(nameof(index), $"{Type?.Path} has {at} items, so none at {index}");
            }
        }

        public bool AsBool() => Is(WireType.Bool, "a bool") && Encoded[0] == 1;

        /// <summary>An integer, or the tick on which a timer is due.</summary>
        public long AsInt64() => Wire == WireType.Int ? new Reader(Encoded).Varint() : checked((long)AsUInt64());

        /// <inheritdoc cref="AsInt64"/>
        public ulong AsUInt64() => Wire switch
        {
            WireType.Uint or WireType.Timer => new Reader(Encoded).Uvarint(),
            WireType.Int => checked((ulong)AsInt64()),
            WireType.Unknown => 0,
            _ => throw Not("an integer"),
        };

        public double AsDouble()
        {
            var from = new Reader(Encoded);
            return Is(WireType.Float, "a float") ? Decoder.ReadFloat(ref from, Type!) : 0;
        }

        public EntityId AsId() => Is(WireType.Id, "an id") ? new EntityId(new Reader(Encoded).U64()) : default;

        /// <summary>A text or a string, as a new object. It can be another player's words, so never show it as markup.</summary>
        public string AsString() => Wire == WireType.Text || Is(WireType.String, "a string") ? Encoding.UTF8.GetString(AsBytes()) : "";

        /// <summary>Bytes, or the UTF-8 of a text or a string.</summary>
        public ReadOnlySpan<byte> AsBytes() =>
            Wire is WireType.Text or WireType.String || Is(WireType.Bytes, "bytes") ? new Reader(Encoded).Bytes() : default;

        /// <summary>What an optional holds. That of an empty one reads as zero.</summary>
        public Value Unwrap() => Is(WireType.Optional, "an optional") && HasValue ? new Value(Type!.Of, Encoded.Slice(1)) : default;

        /// <summary>The items of an array or a list.</summary>
        public ItemEnumerator GetEnumerator() => new ItemEnumerator(Wire == WireType.Array || Is(WireType.List, "a list") ? this : default);

        internal bool SameAs(Value other) => Encoded.SequenceEqual(other.Encoded);

        private bool Is(WireType wire, string what) => Wire == wire || (Wire == WireType.Unknown ? false : throw Not(what));

        private InvalidOperationException Not(string what) =>
            new InvalidOperationException($"{Type!.Path} is read as {what}, but its type is {Type.TypeName}");
    }

    /// <summary>Goes through an array or a list.</summary>
    public ref struct ItemEnumerator
    {
        private readonly FieldType? _of;
        private Reader _from;
        private int _left;

        internal ItemEnumerator(Value collection)
        {
            _of = collection.Type?.Of;
            _from = new Reader(collection.Encoded);
            _left = collection.Count;
            if (_left > 0) _from.Uvarint();
            Current = default;
        }

        public Value Current { get; private set; }

        public bool MoveNext()
        {
            if (_left == 0) return false;
            _left--;
            Current = new Value(_of, _from.AtEnd ? _of!.Zero : Decoder.Read(ref _from, _of!)); // arrays leave out their last zeros
            return true;
        }
    }

    /// <summary>A key of a map and its value, which hold as long as the map does.</summary>
    public readonly ref struct MapEntry
    {
        internal MapEntry(Value key, Value value)
        {
            Key = key;
            Value = value;
        }

        public Value Key { get; }
        public Value Value { get; }
    }

    /// <summary>Goes through a map.</summary>
    public ref struct EntryEnumerator
    {
        private readonly FieldType? _map;
        private Reader _from;

        internal EntryEnumerator(Value map)
        {
            _map = map.Type;
            _from = new Reader(map.Encoded);
            if (_map != null) _from.Uvarint();
            Current = default;
        }

        public MapEntry Current { get; private set; }

        public EntryEnumerator GetEnumerator() => this;

        public bool MoveNext()
        {
            if (_from.AtEnd) return false;
            var key = new Value(_map!.Key, Decoder.Read(ref _from, _map.Key!));
            Current = new MapEntry(key, new Value(_map.Of, Decoder.Read(ref _from, _map.Of!)));
            return true;
        }
    }
}
