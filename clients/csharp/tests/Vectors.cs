using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;

namespace Worldmesh.Tests
{
    /// <summary>docs/vectors.json, and one text form for its JSON and for the library's values, to compare them by.</summary>
    internal static class Vectors
    {
        public static readonly JsonValue All = JsonValue.Parse(File.ReadAllBytes("docs/vectors.json"));

        public static byte[] Bytes(string hex) => Enumerable.Range(0, hex.Length / 2).Select(i => Convert.ToByte(hex.Substring(2 * i, 2), 16)).ToArray();

        public static byte[] Bytes(JsonValue hex) => Bytes(hex.AsString());

        public static string Hex(ReadOnlySpan<byte> data) => string.Concat(data.ToArray().Select(next => $"{next:x2}"));

        public static Welcome WelcomeOf(JsonValue welcome) => new Welcome(Bytes(welcome["hex"]), Array.Empty<World>());

        public static Replica ReplicaOf(JsonValue welcome)
        {
            var replica = new Replica();
            replica.Begin(WelcomeOf(welcome), false);
            return replica;
        }

        public static FieldType TypeOf(JsonValue type) => FieldType.Read(type, "it", new NameCheck(WelcomeOf(All["welcome"]).World, "test", null));

        public static string Number(double value) => $"{value + 0.0:R}";

        public static string List(IEnumerable<string> items) => $"[{string.Join(",", items)}]";

        public static string Object(params (string Key, string Value)[] members) =>
            "{" + string.Join(",", members.OrderBy(member => member.Key, StringComparer.Ordinal).Select(member => $"{member.Key}:{member.Value}")) + "}";

        public static string Show(Vec3 v) => List(new[] { v.X, v.Y, v.Z }.Select(Number));

        public static string Show(bool value) => value ? "true" : "false";

        public static string Show(JsonValue json) => json.Kind switch
        {
            JsonKind.Bool => Show(json.AsBool()),
            JsonKind.Number => Number(json.AsDouble()),
            JsonKind.String => json.AsString(),
            JsonKind.Array => List(json.Items.Select(Show)),
            JsonKind.Object => Object(json.Members.Select(member => (member.Key, Show(member.Value))).ToArray()),
            _ => "null",
        };

        public static string Show(Record record) => Object(record.Type!.Fields.Select(field => (field.Name, Show(record[field.Name]))).ToArray());

        public static string Show(Value value) => value.Type?.TypeName switch
        {
            "bool" => Show(value.AsBool()),
            "int" => Number(value.AsInt64()),
            "uint" or "timer" => Number(value.AsUInt64()),
            "float" => Number(value.AsDouble()),
            "id" => value.AsId().ToString(),
            "text" or "string" => value.AsString(),
            "bytes" => Convert.ToBase64String(value.AsBytes()),
            "optional" => Show(value.Unwrap()),
            "array" or "list" => ShowItems(value),
            "struct" or "map" => ShowMembers(value),
            _ => "null",
        };

        private static string ShowItems(Value value)
        {
            var items = new List<string>();
            foreach (Value item in value) items.Add(Show(item));
            Assert.Equal(value.Count, items.Count);
            string zero = Show(new Value(value.Type!.Of, value.Type.Of!.Zero));
            while (value.Type.TypeName == "array" && items.LastOrDefault() == zero) items.RemoveAt(items.Count - 1);
            return List(items);
        }

        private static string ShowMembers(Value value)
        {
            var members = new List<(string, string)>();
            foreach (FieldType field in value.Type!.Fields) members.Add((field.Name, Show(value[field.Name])));
            if (value.Type.Key != null)
            {
                foreach (MapEntry entry in value.Entries) members.Add((Show(entry.Key), Show(entry.Value)));
            }
            return Object(members.ToArray());
        }
    }
}
