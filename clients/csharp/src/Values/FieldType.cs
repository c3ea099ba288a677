using System;
using System.Collections.Generic;
using System.Linq;

namespace Worldmesh
{
    internal enum WireType { Unknown, Bool, Int, Uint, Float, Id, Timer, Text, String, Bytes, Struct, Array, List, Map, Optional }

    /// <summary>The type of a field, or of the items of one, as the server describes it. It never changes.</summary>
    public sealed class FieldType
    {
        private static readonly string[] TypeNames =
            { "", "bool", "int", "uint", "float", "id", "timer", "text", "string", "bytes", "struct", "array", "list", "map", "optional" };

        private readonly Dictionary<string, int> _indexes = new Dictionary<string, int>();

        private FieldType(JsonValue json, string typeName, string path, NameCheck names)
        {
            Name = json["name"].AsString();
            Path = path;
            Names = names;
            TypeName = typeName;
            Wire = (WireType)Math.Max(Array.IndexOf(TypeNames, typeName), 0);
            if (Wire != WireType.Unknown) // whose keys can mean anything
            {
                Size = json["size"].AsInt32();
                Step = json["step"].AsDouble();
                Max = json["max"].AsInt32();
                Length = json["len"].AsInt32();
            }
            if (Wire == WireType.Map) Key = Read(json["key"], path + "[key]", names);
            if (Wire is WireType.Array or WireType.List or WireType.Map or WireType.Optional) Of = Read(json["of"], path + "[]", names);
            Fields = (Wire == WireType.Struct ? json["fields"] : JsonValue.Null).Map(field => Read(field, $"{path}.{field["name"].AsString()}", names));
            for (int i = 0; i < Fields.Count; i++) _indexes[Fields[i].Name] = i;
            names.Add(Name);
            if (!IsValid()) throw new ProtocolException($"the type of {path} is not valid");

            Zero = new byte[Wire switch
            {
                WireType.Struct => Fields.Sum(field => field.Zero.Length),
                WireType.Id => 8,
                WireType.Float when Step == 0 => Size,
                _ => 1,
            }];
            PackedZero = Wire switch
            {
                WireType.Struct => Fields.Sum(field => field.PackedZero),
                WireType.Array => Length * Of!.PackedZero,
                >= WireType.Bool and <= WireType.Text => Size,
                _ => 1,
            };
        }

        /// <summary>The field's name. It is empty for the type of an item or a key.</summary>
        public string Name { get; }

        /// <summary>The name with those of what it is in, such as "hero.bag.Items".</summary>
        public string Path { get; }

        /// <summary>The protocol's word for it, such as "int" or "list".</summary>
        public string TypeName { get; }

        /// <summary>The bytes of a number, or the most of a text.</summary>
        public int Size { get; }

        /// <summary>What a float is rounded to, or 0.</summary>
        public double Step { get; }

        /// <summary>The most bytes of a string or of bytes, or the most items of a list or a map.</summary>
        public int Max { get; }

        /// <summary>The items of an array.</summary>
        public int Length { get; }

        /// <summary>The type of a map's keys.</summary>
        public FieldType? Key { get; }

        /// <summary>The type of the items of an array, a list, a map or an optional.</summary>
        public FieldType? Of { get; }

        /// <summary>The fields of a struct.</summary>
        public IReadOnlyList<FieldType> Fields { get; }

        internal WireType Wire { get; }
        internal NameCheck Names { get; }

        /// <summary>The zero value on the wire, and its size as the server holds it.</summary>
        internal byte[] Zero { get; }
        internal long PackedZero { get; }

        /// <summary>The most bytes or items that a count on the wire may give.</summary>
        internal int Limit => Wire switch { WireType.Text => Size, WireType.Array => Length, WireType.Unknown => int.MaxValue, _ => Max };

        /// <summary>Returns a struct's field, or null.</summary>
        public FieldType? Find(string name) => _indexes.TryGetValue(name, out int index) ? Fields[index] : null;

        internal static FieldType Read(JsonValue json, string path, NameCheck names) => new FieldType(json, json["type"].AsString(), path, names);

        /// <summary>Reads what has a name and fields: a kind, a component, a global, an input or a notice.</summary>
        internal static FieldType Struct(JsonValue json, string prefix, NameCheck names) =>
            new FieldType(json, "struct", prefix + json["name"].AsString(), names);

        /// <summary>Returns -1 for a field that the struct lacks, and reports that if it is a mistake.</summary>
        internal int IndexOf(string name)
        {
            if (_indexes.TryGetValue(name, out int index)) return index;
            Names.Missing(name, "field", this, Fields);
            return -1;
        }

        private bool IsValid() => Size >= 0 && Max >= 0 && Length >= 0 && Step >= 0 && Wire switch
        {
            WireType.Int or WireType.Uint => Size is >= 1 and <= 8,
            WireType.Float => Size is 4 or 8,
            WireType.Map => Key!.Wire is WireType.Int or WireType.Uint or WireType.Id or WireType.String,
            _ => true,
        };
    }
}
