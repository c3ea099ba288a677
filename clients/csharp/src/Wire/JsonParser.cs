using System;
using System.Buffers.Text;
using System.Collections.Generic;
using System.Text;

namespace Worldmesh
{
    /// <summary>Parses JSON, for which .NET Standard has nothing.</summary>
    internal ref struct JsonParser
    {
        private const int MaxDepth = 256;

        private readonly ReadOnlySpan<byte> _text;
        private int _at;

        public JsonParser(ReadOnlySpan<byte> text)
        {
            _text = text;
            _at = 0;
        }

        private int Peek => _at < _text.Length ? _text[_at] : -1;

        public JsonValue ParseAll()
        {
            JsonValue value = Parse(0);
            SkipSpace();
            return Peek < 0 ? value : throw Invalid();
        }

        private JsonValue Parse(int depth)
        {
            if (depth > MaxDepth) throw new FormatException($"JSON is nested more than {MaxDepth} deep");
            if (Accept('"')) return new JsonValue(JsonKind.String, RestOfString());
            if (Accept('[')) return new JsonValue(JsonKind.Array, RestOfArray(depth));
            if (Accept('{')) return new JsonValue(JsonKind.Object, RestOfObject(depth));

            int start = _at;
            while (Peek is (>= '0' and <= '9') or (>= 'a' and <= 'z') or 'E' or '+' or '-' or '.') _at++;
            ReadOnlySpan<byte> token = _text.Slice(start, _at - start);
            string word = Encoding.ASCII.GetString(token);
            if (word == "null") return JsonValue.Null;
            if (word is "true" or "false") return new JsonValue(JsonKind.Bool, word);
            bool number = Utf8Parser.TryParse(token, out double _, out int used) && used == token.Length;
            return number ? new JsonValue(JsonKind.Number, word) : throw Invalid();
        }

        private List<JsonValue> RestOfArray(int depth)
        {
            var items = new List<JsonValue>();
            while (!Accept(']'))
            {
                if (items.Count > 0) Expect(',');
                items.Add(Parse(depth + 1));
            }
            return items;
        }

        private Dictionary<string, JsonValue> RestOfObject(int depth)
        {
            var members = new Dictionary<string, JsonValue>();
            while (!Accept('}'))
            {
                if (members.Count > 0) Expect(',');
                Expect('"');
                string key = RestOfString();
                Expect(':');
                members[key] = Parse(depth + 1);
            }
            return members;
        }

        private string RestOfString()
        {
            StringBuilder? escaped = null;
            while (true)
            {
                int length = _text.Slice(_at).IndexOfAny((byte)'"', (byte)'\\');
                if (length < 0) throw Invalid();
                string plain = Encoding.UTF8.GetString(_text.Slice(_at, length));
                _at += length;
                if (_text[_at++] == '"') return escaped?.Append(plain).ToString() ?? plain;
                (escaped ??= new StringBuilder()).Append(plain).Append(RestOfEscape());
            }
        }

        private char RestOfEscape()
        {
            int letter = Peek;
            _at++;
            int simple = "\"\\/bfnrt".IndexOf((char)letter, StringComparison.Ordinal);
            if (simple >= 0) return "\"\\/\b\f\n\r\t"[simple];
            if (letter != 'u' || _at + 4 > _text.Length) throw Invalid();
            if (!Utf8Parser.TryParse(_text.Slice(_at, 4), out ushort unit, out int used, 'x') || used != 4) throw Invalid();
            _at += 4;
            return (char)unit;
        }

        private void SkipSpace()
        {
            while (Peek is ' ' or '\t' or '\r' or '\n') _at++;
        }

        private bool Accept(char mark)
        {
            SkipSpace();
            if (Peek != mark) return false;
            _at++;
            return true;
        }

        private void Expect(char mark)
        {
            if (!Accept(mark)) throw Invalid();
        }

        private FormatException Invalid() => new FormatException($"JSON is not valid at byte {_at}");
    }
}
