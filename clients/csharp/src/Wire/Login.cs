using System;
using System.Collections.Generic;
using System.Globalization;
using System.Text;

namespace Worldmesh
{
    internal static class Hello
    {
        /// <summary>The key is "token", "guest", "resume" or "ticket".</summary>
        public static byte[] Encode(string key, string value, string[] capabilities, string? worldSha256)
        {
            string json = $"{{\"version\":{Protocol.Version},\"{key}\":{Quote(value)}";
            if (capabilities.Length > 0) json += $",\"capabilities\":[{string.Join(",", Array.ConvertAll(capabilities, Quote))}]";
            if (worldSha256 != null) json += $",\"world_sha256\":{Quote(worldSha256)}";
            return Encoding.UTF8.GetBytes((char)StreamType.Hello + json + "}");
        }

        public static string Quote(string text)
        {
            var json = new StringBuilder("\"");
            foreach (char c in text)
            {
                if (c is < ' ' or '"' or '\\') json.Append("\\u").Append(((int)c).ToString("x4", CultureInfo.InvariantCulture));
                else json.Append(c);
            }
            return json.Append('"').ToString();
        }
    }

    internal sealed class Welcome
    {
        /// <summary>Reads a whole message. A world that it leaves out must be among those that are known.</summary>
        public Welcome(ReadOnlySpan<byte> message, IEnumerable<World> known)
        {
            JsonValue json = JsonValue.Parse(message.Slice(1));
            if (json["version"].AsInt64() != Protocol.Version) throw new ProtocolException("the welcome is of another version");
            Player = json["player"].AsString();
            Avatar = EntityId.Parse(json["avatar"].AsString());
            ResumeToken = json["resume_token"].AsString();
            Tick = json["tick"].AsInt64();
            Space = json["space"].Kind == JsonKind.Null ? "world" : json["space"].AsString();
            Instance = json["instance"].AsString();
            string hash = json["world_sha256"].AsString();
            World = json["world"].Kind == JsonKind.Null ? Find(known, hash) : new World(json["world"], hash);
        }

        public string Player { get; }
        public EntityId Avatar { get; }
        public string ResumeToken { get; }
        public long Tick { get; }
        public string Space { get; }
        public string Instance { get; }
        public World World { get; }

        private static World Find(IEnumerable<World> known, string hash)
        {
            foreach (World world in known)
            {
                if (world.Sha256 == hash) return world;
            }
            throw new ProtocolException("the welcome leaves out a world that the client does not have");
        }
    }

    /// <summary>The nodes that take players.</summary>
    internal sealed class Nodes
    {
        public static readonly Nodes None = new Nodes(JsonValue.Null);

        public Nodes(JsonValue json)
        {
            SelfSha256 = OrNull(json["self"]["certificate_sha256"]);
            Others = json["others"].Map(AddressOf);
            PatienceMs = json["patience_ms"].AsDouble();
        }

        public string? SelfSha256 { get; }
        public ServerAddress[] Others { get; }
        public double PatienceMs { get; }

        public static ServerAddress AddressOf(JsonValue node) =>
            new ServerAddress(node["address"].AsString(), OrNull(node["certificate_sha256"]), OrNull(node["websocket_url"]));

        private static string? OrNull(JsonValue text) => text.AsString().Length > 0 ? text.AsString() : null;
    }
}
