using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using static Worldmesh.Tests.Vectors;

namespace Worldmesh.Tests
{
    internal static class ReplicaTests
    {
        // Gives heroes a bag with a list of ints and a map from int to int.
        private static readonly byte[] WithBags = Rig.Welcome("'avatar':true,", "'avatar':true,'components':[{'name':'bag','fields':["
            + "{'name':'Items','type':'list','max':99,'of':{'type':'int','size':1}},"
            + "{'name':'Quests','type':'map','max':99,'key':{'type':'int','size':1},'of':{'type':'int','size':1}}]}],");

        public static void ASteadySnapshotAllocatesNothing()
        {
            const int WarmUp = 100, Measured = 300;
            using var rig = new Rig(welcome: WithBags);
            (Replica replica, FakeTransport link) = (rig.Replica, rig.Link);
            var walk = new GameInput("walk");
            long calls = 0;
            double sum = 0;
            replica.FieldChanged += (_, change) => calls += change.After.HasValue ? 1 : 0;
            replica.ItemChanged += (_, change) => calls += change.After.AsInt64() > 0 ? 1 : 0;
            replica.NoticeReceived += notice => calls += notice["Amount"].AsInt64();
            replica.Predict((body, input) => body.MovedTo(body.Position + new Vec3(input["X"].AsDouble(), 0) * 20));
            rig.Client.Tick += () =>
            {
                walk["X"] = 1.0;
                replica.Send(walk);
            };
            link.Recording = false;
            link.Datagram(Rig.Snapshot(0, Rig.OwnSpawn + "0105" + "0100000000000000" + "01" + "00000000"));

            // On each tick the bag and the health change, a chest moves and gets a label, and there are two notices.
            (byte[] Stream, byte[] Snapshot)[] ticks = Enumerable.Range(1, WarmUp + Measured).Select(n => (
                FakeTransport.Frame(Rig.State(n - 1, $"000704010001{2 + n % 2 * 2:x2}")).Concat(Bytes($"0d04{(65533 + n) & 255:x2}{((65533 + n) >> 8) & 255:x2}00000000000000000202")).ToArray(),
                Rig.Snapshot(n, $"002001{n % 2 * 2 + 2:x2}" + $"012c{n % 50 * 2:x2}0002000000" + $"800202c3a{n % 2 + 8}" + "0103020102", input: n - 3, state: n - 1))).ToArray();
            long before = 0;
            for (int n = 0; n < ticks.Length; n++)
            {
                if (n == WarmUp) (before, calls) = (GC.GetAllocatedBytesForCurrentThread(), 0);
                link.Datagram(ticks[n].Snapshot);
                link.Stream(ticks[n].Stream);
                rig.Poll(33);
                sum += replica.Smoothed.Position.X + replica.Self!["Health"].AsInt64();
                foreach (Value item in replica.Self.Component("bag")["Items"]) sum += item.AsInt64();
                foreach (Entity other in replica.Others) sum += other.At(replica.ScreenTick).Position.X;
            }
            long allocated = GC.GetAllocatedBytesForCurrentThread() - before;
            Assert.Equal((ClientState.Connected, 6L * Measured, 0L), (rig.Client.State, calls, replica.Stats.ViewErrors), $"{rig.Client.Reason}");
            Assert.True(sum > 0 && replica.Stats.Corrections > Measured, "the avatar was predicted and corrected");
            Assert.Equal(0, allocated);
            GC.KeepAlive(new byte[100_000]);
            Assert.True(GC.GetAllocatedBytesForCurrentThread() > before, "this runtime does not count allocations");
        }

        public static void ItemStepsLeadToTheNewValue()
        {
            using var rig = new Rig(welcome: WithBags);
            var random = new Random(1);
            var list = new List<long>();
            var map = new SortedDictionary<long, long>();
            rig.Replica.ItemChanged += (_, change) =>
            {
                if (change.Field == "Quests")
                {
                    Assert.Equal(change.Op != ItemOp.Inserted, map.Remove(change.Key.AsInt64()));
                    if (change.Op != ItemOp.Removed) map[change.Key.AsInt64()] = change.After.AsInt64();
                    return;
                }
                if (change.Op != ItemOp.Inserted) Assert.Equal(list[change.Index], change.Before.AsInt64());
                if (change.Op != ItemOp.Inserted) list.RemoveAt(change.Index);
                if (change.Op != ItemOp.Removed) list.Insert(change.Index, change.After.AsInt64());
            };
            rig.Link.Datagram(Rig.Snapshot(0, Rig.OwnSpawn));
            for (int n = 0; n < 200; n++)
            {
                int[] items = Enumerable.Range(0, random.Next(6)).Select(_ => random.Next(3)).ToArray();
                (int Key, int Value)[] quests = Enumerable.Range(0, 5).Where(_ => random.Next(2) == 0).Select(key => (key, random.Next(2))).ToArray();
                string block = $"0100{items.Length:x2}{string.Concat(items.Select(item => $"{2 * item:x2}"))}02{quests.Length:x2}{string.Concat(quests.Select(q => $"{2 * q.Key:x2}{2 * q.Value:x2}"))}";
                rig.Link.Message(Rig.State(n, $"0007{block.Length / 2:x2}{block}"));
                rig.Link.Datagram(Rig.Snapshot(n + 1, state: n));
                rig.Poll();
                Assert.Equal(string.Join(",", items) + string.Concat(quests), string.Join(",", list) + string.Concat(map.Select(q => (q.Key, q.Value))));
            }
        }

        public static void TicksKeepPaceThroughLossAndStopWithTheServer()
        {
            using var rig = new Rig();
            int ticks = 0;
            rig.Client.Tick += () => ticks++;
            for (int n = 0; n <= 100; n++)
            {
                if (n % 5 < 2) rig.Link.Datagram(Rig.Snapshot(n, n == 0 ? Rig.OwnSpawn : ""));
                for (int frame = 0; frame < 3; frame++) rig.Poll(11);
            }
            Assert.Equal(101, ticks);
            rig.Pass(900);
            Assert.Equal(109, ticks);
        }

        public static void OthersAreDrawnSmoothlyBehindTheNewestSnapshot()
        {
            using var rig = new Rig();
            double last = 0;
            for (int n = 0; n < 60; n++)
            {
                // A chest that goes 1 unit a tick, with a keyframe only at the start.
                if (n % 7 != 6) rig.Link.Datagram(Rig.Snapshot(n, n == 0 ? Rig.OwnSpawn + "010d" + "0100000000000000" + "01" + "000010000000" : ""));
                for (int frame = 0; frame < 3; frame++)
                {
                    rig.Poll(11);
                    double x = rig.Replica.Others.Single().At(rig.Replica.ScreenTick).Position.X;
                    if (n > 5) Assert.True(x - last is > 0.29 and < 0.38 && x < n, $"drawn at {x} after {last}, on tick {n}");
                    last = x;
                }
            }
        }

        public static void ACorrectionIsBlendedIn()
        {
            using var rig = new Rig();
            rig.Replica.Predict((body, _) => body);
            rig.Link.Datagram(Rig.Snapshot(0, Rig.OwnSpawn));
            rig.Link.Datagram(Rig.Snapshot(1, x: 50));
            rig.Poll();
            Assert.Equal((50.0, 0.0), (rig.Replica.Predicted.Position.X, rig.Replica.Smoothed.Position.X));
            rig.Pass(500);
            Assert.True(rig.Replica.Smoothed.Position.X > 49, "the avatar is drawn where it is");
        }

        public static void AJumpWithoutATeleportIsAViewError()
        {
            using var rig = new Rig();
            var errors = new List<string>();
            rig.Replica.ViewError += errors.Add;
            rig.Link.Datagram(Rig.Snapshot(0, Rig.OwnSpawn));
            rig.Link.Datagram(Rig.Snapshot(1, x: 500));
            rig.Poll();
            Assert.Equal("tick 65533: the avatar jumped 500 units without a teleport", errors.Single());
        }

        public static void OnlyMisspeltNamesAreReportedAndOnce()
        {
            using var rig = new Rig(welcome: Rig.Welcome("'shared'", $"'unsent':[{NameCheck.Hash("Secret")}],'shared'"));
            var mistakes = new List<string>();
            rig.Replica.Mistake += mistakes.Add;
            rig.Link.Datagram(Rig.Snapshot(0, Rig.OwnSpawn));
            rig.Poll();
            foreach (string name in "Helth Helth Depth Secret".Split(' ')) Assert.Equal(0, rig.Replica.Self![name].AsInt64());
            Assert.Equal("no kind has a field \"Helth\"; hero has: Health, Gold", mistakes.Single());
            Assert.Throws<InvalidOperationException>(() => rig.Replica.Self!["Gold"].AsString(), "hero.Gold is read as a string");
        }

        public static void AnInputThatTheServerWouldDropIsRefusedByName()
        {
            using var rig = new Rig(welcome: Rig.Welcome("'inputs':[", "'inputs':[{'name':'odd','fields':[{'name':'Name','type':'text','size':4},"
                + "{'name':'Path','type':'list','max':99,'of':{'type':'int','size':8}}]},"));
            void Refused(string part, string name, string field, Argument value) =>
                Assert.Throws<ArgumentException>(() => rig.Replica.Send(new GameInput(name) { [field] = value }), part);
            Refused("has no input \"run\"", "run", "X", 1);
            Refused("walk has no field \"Z\"", "walk", "Z", 1);
            Refused("walk.X must be a number", "walk", "X", double.NaN);
            Refused("walk.X must be of the type float", "walk", "X", "far");
            Refused("buy.Item does not fit", "buy", "Item", 256);
            Refused("buy.Item does not fit", "buy", "Item", -1);
            Refused("odd.Path[] does not fit", "odd", "Path", new Argument[] { ulong.MaxValue });
            Refused("odd.Name has 5 bytes", "odd", "Name", "Zoëy");
            Refused("surrogate", "odd", "Name", "\ud83d");
            Refused("takes 125 bytes", "odd", "Path", new Argument[15]);
            Assert.Equal((1, 0), (rig.Link.Messages.Count, rig.Link.Datagrams.Count));
        }

        public static void TerrainAnswersAsTheServers()
        {
            static Vec3 At(JsonValue pair) => new Vec3(pair[0].AsDouble(), pair[1].AsDouble());
            JsonValue answers = JsonValue.Parse(File.ReadAllBytes("transport/web/test/terrain.json"));
            var terrain = new ObstacleMap(answers["Static"].Map(Obstacle.Read));
            for (int i = answers["Buildings"].Items.Count - 1; i >= 0; i--)
            {
                JsonValue b = answers["Buildings"][i];
                terrain.Place(terrain.Obstacles.Count, new EntityId((ulong)i + 1), Obstacle.Read(b["Shape"]).PlacedAt(new Vec3(b["X"].AsDouble(), b["Y"].AsDouble()), b["Yaw"].AsDouble()));
            }
            Assert.True(answers["Queries"].Items.Count > 100, "there are queries");
            foreach (JsonValue query in answers["Queries"].Items)
            {
                (Vec3 from, Vec3 to, double radius) = (At(query["From"]), At(query["To"]), query["Radius"].AsDouble());
                Assert.True(Vec3.Distance(terrain.Slide(from, to, radius), At(query["End"])) < 1e-3, Show(query));
                Assert.Equal((query["Sees"].AsBool(), query["Free"].AsBool(), query["Hit"].AsInt64()),
                    (terrain.Sees(from, to), terrain.IsFree(from, radius), (long?)terrain.Cast(from, to, radius)?.Entity.Bits ?? -1), Show(query));
            }
        }

        public static void PendingInputsMeetABuildingAsSoonAsItIsInView()
        {
            using var rig = new Rig(welcome: Rig.Welcome("'name':'chest',", "'name':'chest','obstacle':{'width':40,'depth':400},"));
            Replica replica = rig.Replica;
            replica.Predict((body, _) => body.MovedTo(replica.Terrain.Slide(body.Position, body.Position + new Vec3(30, 0), 10)));
            double After(int n, string records)
            {
                rig.Link.Datagram(Rig.Snapshot(n, records));
                rig.Poll();
                return Math.Round(replica.Predicted.Position.X);
            }
            After(0, Rig.OwnSpawn);
            for (int i = 0; i < 5; i++) replica.Send(new GameInput("walk"));
            Assert.Equal((70.0, 150.0), (After(1, "0105" + "0100000000000000" + "01" + "c00c000000"), After(2, "0112")));
        }
    }
}
