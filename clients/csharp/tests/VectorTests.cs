using System;
using System.Collections.Generic;
using System.Linq;
using static Worldmesh.Tests.Vectors;

namespace Worldmesh.Tests
{
    internal static class VectorTests
    {
        public static void ValuesDecodeAndEncode()
        {
            foreach (JsonValue vector in Some("values"))
            {
                FieldType type = TypeOf(vector["type"]);
                Value value = Decode(type, vector["hex"]);
                Assert.Equal(Show(vector["value"]), Show(value));
                var encoded = new Writer();
                Encoder.Write(encoded, type, Argument.From(value));
                Assert.Equal(vector["hex"].AsString(), Hex(encoded.Span));
            }
        }

        public static void DifferencesApply()
        {
            foreach (JsonValue vector in Some("differences"))
            {
                FieldType type = TypeOf(vector["type"]);
                Assert.Equal(Show(vector["old"]), Show(Decode(type, vector["old_hex"])));
                Assert.Equal(Show(vector["new"]), Show(Differ(type, vector)));
            }
        }

        public static void InvalidValuesAndDifferencesAreRefused()
        {
            foreach (JsonValue vector in Some("invalid_values"))
            {
                FieldType type = TypeOf(vector["type"]);
                string name = vector["name"].AsString();
                if (vector["old_hex"].Kind == JsonKind.Null) Assert.Throws<ProtocolException>(() => Decode(type, vector["hex"]), what: name);
                else Assert.Throws<ProtocolException>(() => Differ(type, vector), what: name);
            }
        }

        public static void InvalidSnapshotsAreRefused()
        {
            foreach (JsonValue vector in Some("invalid"))
            {
                Replica replica = ReplicaOf(All["welcome"]);
                Assert.Throws<ProtocolException>(() => replica.ReceiveDatagram(Bytes(vector["hex"])), what: vector["name"].AsString());
            }
        }

        public static void TheLoginIsAsTheVectorsSay()
        {
            Assert.Equal(All["hello"]["hex"].AsString(), Hex(Hello.Encode("guest", "ada", Array.Empty<string>(), null)));
            Assert.Equal(Show(All["welcome"]["means"]), Show(JsonValue.Parse(Bytes(All["welcome"]["hex"]).AsSpan(1))));
            var nodes = new Nodes(JsonValue.Parse(Bytes(All["nodes"]["hex"]).AsSpan(1)));
            JsonValue other = All["nodes"]["means"]["others"][0];
            Assert.Equal((other["address"].AsString(), other["certificate_sha256"].AsString()), (nodes.Others[0].Address, nodes.Others[0].CertificateSha256!));
            Assert.Equal(All["nodes"]["means"]["patience_ms"].AsDouble(), nodes.PatienceMs);
            Assert.Equal(All["unsent"]["hash"].AsInt64(), NameCheck.Hash(All["unsent"]["name"].AsString()));
            Assert.Equal(All["certificate"]["sha256"].AsString(), ServerAddress.HashOf(Bytes(All["certificate"]["der_hex"])));
        }

        public static void AResumeKeepsTheWorld()
        {
            using var rig = new Rig();
            World world = rig.Replica.World;
            rig.Link.Break();
            FakeTransport next = rig.AcceptDial();
            Assert.Equal(All["resume"]["hello"]["hex"].AsString(), Hex(next.Messages[0]));
            next.Message(Bytes(All["resume"]["next_welcome"]["hex"]));
            rig.Poll();
            Assert.True(rig.Client.State == ClientState.Connected && rig.Replica.World == world, "the client is back in its world");
        }

        public static void DatagramsCarryTheEra()
        {
            foreach (JsonValue vector in Some("eras"))
            {
                using var rig = new Rig();
                long restarts = vector["restarts"].AsInt64();
                for (int i = 0; i < restarts; i++) rig.Link.Message(Rig.Welcome());
                byte[] snapshot = Rig.Snapshot(0, Rig.OwnSpawn);
                snapshot[0] = (byte)(vector["snapshot"].AsInt64() + 16);
                rig.Link.Datagram(snapshot);
                rig.Poll();
                Assert.True(rig.Replica.Self == null, "a snapshot of another era is dropped");
                snapshot[0] = (byte)vector["snapshot"].AsInt64();
                rig.Link.Datagram(snapshot);
                rig.Poll();
                Assert.True(rig.Replica.Self != null, "a snapshot of this era is applied");
                rig.Replica.Send(new GameInput("walk"));
                rig.Replica.Relay(new byte[1]);
                Assert.Equal($"{vector["inputs"].AsInt64()},{vector["relay"].AsInt64()}", string.Join(",", rig.Link.Datagrams.Select(sent => sent[0])));
                Assert.Equal(restarts, rig.Link.Messages.Count(message => message[0] == StreamType.Ready));
            }
        }

        public static void TakenMessagesCountReliableInputs()
        {
            const int Sent = 310;
            foreach (JsonValue vector in Some("taken"))
            {
                using var rig = new Rig();
                var reasons = new List<UndeliveredReason>();
                rig.Replica.Undelivered += (_, reason) => reasons.Add(reason);
                for (int i = 0; i < Sent; i++) rig.Replica.Send(new GameInput("buy"));
                rig.Link.Message(Bytes(vector["hex"]));
                rig.Poll();
                rig.Client.Dispose();
                long count = vector["means"]["count"].AsInt64(), read = vector["means"]["read"].Kind == JsonKind.Null ? Sent : vector["means"]["read"].AsInt64();
                Assert.Equal(read - count, reasons.Count(reason => reason == UndeliveredReason.InDoubt));
                Assert.Equal(Sent - read, reasons.Count(reason => reason == UndeliveredReason.Closed));
            }
        }

        public static void ATransferIsAsTheVectorsSay()
        {
            JsonValue vectors = All["transfer"], to = vectors["transfer"]["means"]["to"];
            int[] items = Enumerable.Range(0, 310).Select(n => n % 100).ToArray();
            using var rig = new Rig();
            FakeTransport first = rig.Link;
            foreach (int item in items) rig.Replica.Send(new GameInput("buy") { ["Item"] = item });
            first.Message(Bytes(vectors["transfer"]["hex"]));
            FakeTransport second = rig.AcceptDial();
            Assert.Equal((to["address"].AsString(), to["certificate_sha256"].AsString()), (second.Server.Address, second.Server.CertificateSha256!));
            Assert.Equal(vectors["hello"]["hex"].AsString(), Hex(second.Messages.Single()));

            first.Message(Bytes(vectors["switch"]["hex"]));
            rig.Poll();
            Assert.True(first.Disposed && rig.Client.State == ClientState.Connected, "the client has switched");
            Assert.Equal(string.Join(",", items.Skip(vectors["switch"]["means"]["read"].AsInt32())), string.Join(",", second.Messages.Skip(1).Select(again => again[^1])));
        }

        public static void AReplicaFollowsTheSessions()
        {
            Assert.Equal(1, Follow(All["welcome"], All["session"]).Stats.StaleSnapshots);
            foreach (JsonValue session in Some("sessions")) Follow(session["welcome"], session["steps"]);
        }

        public static void PredictionIsAsTheVectorsSay()
        {
            Replica replica = ReplicaOf(All["welcome"]);
            replica.Predict((body, walk) =>
            {
                Vec3 to = body.Position + new Vec3(walk["X"].AsDouble(), walk["Y"].AsDouble()) * replica.Shared("speed").AsDouble();
                return body.MovedTo(new Vec3(Math.Min(to.X, replica.World.Max.X), to.Y));
            });
            foreach (JsonValue step in Some("prediction"))
            {
                if (step["snapshot"].Kind != JsonKind.Null)
                {
                    replica.ReceiveDatagram(Bytes(step["snapshot"]));
                }
                else
                {
                    var encoded = new Writer();
                    Encoder.WriteInput(encoded, replica.World, InputOf("walk", step["walk"]));
                    Assert.Equal(step["hex"].AsString(), Hex(encoded.Span.Slice(1)));
                    replica.Send(InputOf("walk", step["walk"]));
                    replica.Flush(new Said());
                }
                var want = new Vec3(step["pos"][0].AsDouble(), step["pos"][1].AsDouble());
                Assert.True(Vec3.Distance(want, replica.Predicted.Position) < 1e-9, $"predicted {replica.Predicted.Position}, want {want}");
            }
            replica.Guard.Rethrow();
        }

        public static void DamagedBytesAreRefusedOrLeaveAViewThatCanBeRead()
        {
            var random = new Random(1);
            int refused = 0;
            foreach ((JsonValue hex, JsonValue steps) in Some("sessions").Select(session => (session["welcome"], session["steps"])).Append((All["welcome"], All["session"])))
            {
                Welcome welcome = WelcomeOf(hex);
                (bool Stream, byte[] Data)[] sent = steps.Items.Where(step => step["from"].AsString() == "server")
                    .Select(step => (step["via"].AsString() == "stream", Bytes(step["hex"]))).ToArray();
                for (int round = 0; round < 150; round++)
                {
                    var replica = new Replica();
                    replica.Mistake += _ => { };
                    replica.ItemChanged += (_, change) => Show(change.After);
                    replica.Begin(welcome, false);
                    int victim = random.Next(sent.Length);
                    try
                    {
                        for (int i = 0; i < sent.Length; i++)
                        {
                            var data = (byte[])sent[i].Data.Clone();
                            if (i == victim) data[random.Next(data.Length)] = (byte)random.Next(256);
                            if (sent[i].Stream) replica.ReceiveMessage(data);
                            else replica.ReceiveDatagram(data);
                        }
                    }
                    catch (ProtocolException)
                    {
                        refused++;
                    }
                    ShowView(replica);
                    replica.Guard.Rethrow();
                }
            }
            Assert.True(refused > 100, $"only {refused} were refused");
        }

        private static IReadOnlyList<JsonValue> Some(string key)
        {
            Assert.True(All[key].Items.Count > 0, $"the vectors have no {key}");
            return All[key].Items;
        }

        private static Value Decode(FieldType type, JsonValue hex)
        {
            var from = new Reader(Bytes(hex));
            var value = new Value(type, Decoder.Read(ref from, type));
            Assert.True(from.AtEnd, "bytes are left over");
            return value;
        }

        private static Value Differ(FieldType type, JsonValue vector)
        {
            var from = new Reader(Bytes(vector["hex"]));
            var to = new Writer();
            Difference.Apply(ref from, type, Bytes(vector["old_hex"]), to);
            Assert.True(from.AtEnd, "bytes are left over");
            return new Value(type, to.Span);
        }

        private static GameInput InputOf(string name, JsonValue fields)
        {
            var input = new GameInput(name);
            foreach ((string field, JsonValue value) in fields.Members)
            {
                input[field] = value.Kind == JsonKind.String ? (Argument)value.AsString() : value.AsDouble() % 1 == 0 ? (Argument)value.AsInt64() : (Argument)value.AsDouble();
            }
            return input;
        }

        private static Replica Follow(JsonValue welcome, JsonValue steps)
        {
            Replica replica = ReplicaOf(welcome);
            var events = new List<string>();
            replica.Entered += entity => events.Add(Object(("enter", $"{entity.Id}")));
            replica.Left += (entity, reason) => events.Add(Object(("leave", $"{entity.Id}"), ("reason", $"{(int)reason}")));
            replica.NoticeReceived += notice => events.Add(Object(("notice", notice.Name), ("source", $"{notice.Source}"), ("tick", $"{notice.Tick}"), ("fields", Show(notice.Fields))));
            replica.RelayReceived += (from, data) => events.Add(Object(("relay", Hex(data)), ("source", $"{from.Id}")));
            replica.GlobalChanged += global => events.Add(Object(("global", global.Name), ("fields", Show(global))));
            replica.ViewError += events.Add;
            ushort newest = Protocol.FirstSeq - 1;
            foreach (JsonValue step in steps.Items)
            {
                (string name, JsonValue means, bool stream) = (step["name"].AsString(), step["means"], step["via"].AsString() == "stream");
                if (step["from"].AsString() == "client")
                {
                    int fresh = stream ? 1 : 0;
                    if (means["newest"].Kind != JsonKind.Null) (fresh, newest) = (Protocol.Ahead((ushort)means["newest"].AsInt64(), newest), (ushort)means["newest"].AsInt64());
                    foreach (JsonValue input in means["inputs"].Items.Take(fresh).Reverse()) replica.Send(InputOf(input["name"].AsString(), input["fields"]));
                    if (means["relay"].Kind != JsonKind.Null) replica.Relay(Bytes(means["relay"]));
                    var said = new Said();
                    replica.Flush(said);
                    Assert.Equal(step["hex"].AsString(), (stream ? said.Messages : said.Datagrams).FirstOrDefault(), name);
                    continue;
                }
                if (stream) replica.ReceiveMessage(Bytes(step["hex"]));
                else replica.ReceiveDatagram(Bytes(step["hex"]));
                replica.Guard.Rethrow();
                Assert.Equal(Show(means["events"]), List(events), name);
                Assert.Equal(means["tick"].AsInt64(), replica.Tick, name);
                Assert.Equal(means["rest"].Kind != JsonKind.Null, replica.AtRest, name);
                Assert.Equal(Show(means["view"]), ShowView(replica), name);
                if (means["header"].Kind != JsonKind.Null) Assert.Equal(Show(means["header"]), ShowHeader(Bytes(step["hex"])), name);
                events.Clear();
            }
            return replica;
        }

        private static string Turns(double yaw) => $"{(int)Math.Round(yaw * 32768 / Math.PI) & 0xffff}";

        private static string ShowView(Replica replica) => List(replica.Others.Prepend(replica.Self).OfType<Entity>().Select(entity =>
        {
            (string, string)[] members =
            {
                ("id", $"{entity.Id}"), ("kind", entity.Kind.Name), ("mine", Show(entity.Mine)), ("fields", Show(entity.Fields)),
                ("pos", Show(entity.Body.Position)), ("yaw", Turns(entity.Body.Yaw)),
            };
            (string, string)[] components = entity.Kind.Components.Select(type => (type.Name, Show(entity.Component(type.Name)))).ToArray();
            return Object(components.Length == 0 ? members : members.Append(("components", Object(components))).ToArray());
        }));

        private static string ShowHeader(byte[] snapshot)
        {
            var from = new Reader(snapshot.AsSpan(1));
            Header h = Header.Read(ref from);
            return Object(
                ("seq", $"{h.Seq}"), ("receipt", $"{h.Receipt}"), ("tick", $"{h.Tick}"), ("incomplete", Show(h.Incomplete)), ("teleports", $"{h.Teleports}"),
                ("input", h.Input == null ? "null" : $"{h.Input}"), ("slowdown", $"{h.Slowdown}"), ("state", h.State == null ? "null" : $"{h.State}"),
                ("pos", Show(h.Body.Position)), ("vel", Show(h.Body.Velocity)), ("yaw", Turns(h.Body.Yaw)));
        }

        private sealed class Said : ISink
        {
            public List<string> Messages { get; } = new List<string>();
            public List<string> Datagrams { get; } = new List<string>();

            public void SendMessage(ReadOnlySpan<byte> message) => Messages.Add(Hex(message));

            public void SendDatagram(Span<byte> datagram) => Datagrams.Add(Hex(datagram));
        }
    }
}
