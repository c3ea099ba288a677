using System;
using System.Collections.Generic;

namespace Worldmesh
{
    /// <summary>A game and one of its spaces, as the server describes them. Use it on the thread that polls.</summary>
    public sealed class World
    {
        private readonly JsonValue _shared;

        internal World(JsonValue json, string sha256)
        {
            Sha256 = sha256;
            Game = json["game"].AsString();
            TickMs = json["tick_us"].AsDouble() / 1000;
            if (TickMs <= 0) throw new ProtocolException("the world has no tick_us");
            Min = Corner(json["min"]);
            Max = Corner(json["max"]);
            Sphere = json["sphere"].AsBool();
            ViewHeight = json["view_height"].AsDouble();
            LeaveFactor = json["leave_factor"].AsDouble();
            MaxVisible = json["max_visible"].AsInt32();
            MaxStep = json["max_step"].AsDouble();
            Tolerance = json["tolerance"].AsDouble();
            FarTicks = json["far_ticks"].AsInt32();
            StaticObstacles = json["terrain"].Map(Obstacle.Read);
            _shared = json["shared"];

            var unsent = new HashSet<long>(json["unsent"].Map(hash => hash.AsInt64()));
            NameCheck kinds = new NameCheck(this, "kind", unsent), globals = new NameCheck(this, "global", unsent);
            NameCheck inputs = new NameCheck(this, "input", null), notices = new NameCheck(this, "notice", null);
            Kinds = json["kinds"].Map(kind => new KindType(kind, kinds));
            Globals = json["globals"].Map(global => FieldType.Struct(global, "", globals));
            Inputs = json["inputs"].Map(input => new MessageType(input, inputs));
            Notices = json["notices"].Map(notice => new MessageType(notice, notices));
        }

        public string Game { get; }

        /// <summary>The length of a tick in game time.</summary>
        public double TickMs { get; }

        /// <summary>The corners between which the server keeps every position.</summary>
        public Vec3 Min { get; }

        /// <inheritdoc cref="Min"/>
        public Vec3 Max { get; }

        public IReadOnlyList<KindType> Kinds { get; }
        public IReadOnlyList<MessageType> Inputs { get; }
        public IReadOnlyList<MessageType> Notices { get; }

        /// <summary>Each is a struct that has the global's name.</summary>
        public IReadOnlyList<FieldType> Globals { get; }

        internal string Sha256 { get; }
        internal bool Sphere { get; }
        internal double ViewHeight { get; }
        internal double LeaveFactor { get; }
        internal int MaxVisible { get; }
        internal double MaxStep { get; }
        internal double Tolerance { get; }
        internal int FarTicks { get; }
        internal Obstacle[] StaticObstacles { get; }
        internal Action<string>? OnMistake { get; set; }

        /// <summary>Returns the game's static data of that name, or throws <see cref="KeyNotFoundException"/>.</summary>
        public JsonValue Shared(string name) => _shared.Members.TryGetValue(name, out JsonValue? value)
            ? value
            : throw new KeyNotFoundException($"the game \"{Game}\" shares nothing named \"{name}\"; it shares: {string.Join(", ", _shared.Members.Keys)}");

        /// <summary>Returns -1 if there is no such input.</summary>
        internal int IndexOfInput(string name)
        {
            for (int i = 0; i < Inputs.Count; i++)
            {
                if (Inputs[i].Name == name) return i;
            }
            return -1;
        }

        private static Vec3 Corner(JsonValue json) => json.Items.Count == 3
            ? new Vec3(json[0].AsDouble(), json[1].AsDouble(), json[2].AsDouble())
            : throw new ProtocolException("a corner of the world is not [x, y, z]");
    }

    /// <summary>A kind of entity. It never changes.</summary>
    public sealed class KindType
    {
        internal KindType(JsonValue json, NameCheck names)
        {
            Fields = FieldType.Struct(json, "", names);
            Components = json["components"].Map(component => FieldType.Struct(component, Name + ".", names));
            IsAvatar = json["avatar"].AsBool();
            ViewDistance = json["view_distance"].AsDouble();
            Filtered = json["filtered"].AsBool();
            Distant = json["distant"].AsBool();
            OwnerNearOnly = json["owner_near_only"].AsBool();
            HasBudget = json["max_visible"].AsInt64() > 0;
            if (json["obstacle"].Kind != JsonKind.Null) Obstacle = Worldmesh.Obstacle.Read(json["obstacle"]);

            var large = new HashSet<string>(json["large"].Map(name => name.AsString()));
            for (int i = 0; i < Fields.Fields.Count; i++) (large.Contains(Fields.Fields[i].Name) ? Large : Small).Add(i);
        }

        public string Name => Fields.Name;

        /// <summary>A struct of the entity's own fields.</summary>
        public FieldType Fields { get; }

        /// <summary>Each is a struct that has the component's name.</summary>
        public IReadOnlyList<FieldType> Components { get; }

        public bool IsAvatar { get; }
        public double ViewDistance { get; }

        /// <summary>What a building of this kind blocks, relative to the entity.</summary>
        public Obstacle? Obstacle { get; }

        internal bool Filtered { get; }
        internal bool Distant { get; }
        internal bool OwnerNearOnly { get; }
        internal bool HasBudget { get; }

        /// <summary>The indexes of the fields that come in snapshots, and of those that come in state messages.</summary>
        internal List<int> Small { get; } = new List<int>();
        internal List<int> Large { get; } = new List<int>();
    }

    /// <summary>A type of input or of notice. It never changes.</summary>
    public sealed class MessageType
    {
        internal MessageType(JsonValue json, NameCheck names)
        {
            Fields = FieldType.Struct(json, "", names);
            Reliable = json["reliable"].AsBool();
            Bare = json["bare"].AsBool();
        }

        public string Name => Fields.Name;

        /// <summary>A struct of its fields.</summary>
        public FieldType Fields { get; }

        public bool Reliable { get; }

        /// <summary>Whether it is a single value, in the field "Value".</summary>
        public bool Bare { get; }
    }
}
