using System;
using System.Collections.Generic;
using System.Globalization;

namespace Worldmesh
{
    public enum JsonKind { Null, Bool, Number, String, Array, Object }

    /// <summary>
    /// A JSON value, such as a game's shared data. It never changes, so any thread may read it. A key that is missing
    /// gives null, which reads as zero or empty. Any other value read as what it is not throws <see cref="FormatException"/>.
    /// </summary>
    public sealed class JsonValue
    {
        internal static readonly JsonValue Null = new JsonValue(JsonKind.Null, null);

        private static readonly Dictionary<string, JsonValue> NoMembers = new Dictionary<string, JsonValue>();

        // A number is kept as its text, since a double cannot hold every integer.
        private readonly object? _content;

        internal JsonValue(JsonKind kind, object? content)
        {
            Kind = kind;
            _content = content;
        }

        public JsonKind Kind { get; }

        public IReadOnlyList<JsonValue> Items => As<List<JsonValue>>(JsonKind.Array) ?? (IReadOnlyList<JsonValue>)Array.Empty<JsonValue>();

        public IReadOnlyDictionary<string, JsonValue> Members => As<Dictionary<string, JsonValue>>(JsonKind.Object) ?? NoMembers;

        public JsonValue this[string key] => Members.TryGetValue(key, out JsonValue? member) ? member : Null;

        public JsonValue this[int index] => Items[index];

        /// <summary>Parses UTF-8, or throws <see cref="FormatException"/>.</summary>
        public static JsonValue Parse(ReadOnlySpan<byte> utf8) => new JsonParser(utf8).ParseAll();

        public bool AsBool() => As<string>(JsonKind.Bool) == "true";

        public double AsDouble() => double.Parse(As<string>(JsonKind.Number) ?? "0", NumberStyles.Float, CultureInfo.InvariantCulture);

        public long AsInt64() => long.Parse(As<string>(JsonKind.Number) ?? "0", NumberStyles.AllowLeadingSign, CultureInfo.InvariantCulture);

        public string AsString() => As<string>(JsonKind.String) ?? "";

        internal int AsInt32() => checked((int)AsInt64());

        internal T[] Map<T>(Func<JsonValue, T> read)
        {
            var all = new T[Items.Count];
            for (int i = 0; i < all.Length; i++) all[i] = read(this[i]);
            return all;
        }

        private T? As<T>(JsonKind kind) where T : class =>
            Kind == kind || Kind == JsonKind.Null ? (T?)_content : throw new FormatException($"a JSON {Kind} is read as {kind}");
    }
}
