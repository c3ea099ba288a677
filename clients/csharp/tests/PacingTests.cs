using System;
using System.Collections.Generic;
using System.Linq;

namespace Worldmesh.Tests
{
    internal static class PacingTests
    {
        private const int TickMs = 33;
        private const string Rest = "0017010c";

        public static void InputsArriveJustBeforeTheTickByAMarginThatFollowsTheJitter()
        {
            double steady = Play(0), shaky = Play(8);
            Assert.True(steady > 42 && steady < 47, $"{steady} ms on a steady link");
            Assert.True(shaky > steady + 8 && shaky < 60, $"{shaky} ms with jitter");
        }

        public static void AtRestAnUnchangedInputIsHeldUntilItChangesOrStops()
        {
            using var rig = new Rig();
            rig.Link.Datagram(Rig.Snapshot(0, Rig.OwnSpawn + Rest));
            rig.Poll();
            int tick = 0, calls = 0;
            rig.Client.Tick += () => calls++;

            // Returns the type of each tick's datagram. The server confirms the inputs up to confirm first.
            string Types(int ticks, int? walk, int? confirm = null)
            {
                if (confirm != null) rig.Link.Datagram(Rig.Snapshot(tick, Rest, confirm));
                rig.Poll();
                string types = "";
                for (; ticks > 0; ticks--, tick++)
                {
                    rig.Link.Datagrams.Clear();
                    rig.Link.Stream(new byte[1]);
                    rig.Poll(TickMs);
                    if (walk != null) rig.Replica.Send(new GameInput("walk") { ["X"] = walk.Value });
                    types += rig.Link.Datagrams.Count == 0 ? '-' : (char)('0' + rig.Link.Datagrams[0][0]);
                }
                return types;
            }

            Assert.Equal("222222224-4-", Types(12, 0));
            Assert.Equal(new string('-', 24), Types(24, 0, 8));
            Assert.Equal("222222224", Types(9, 1));
            Assert.Equal("-2-2", Types(4, null, 17));
            Assert.True(Math.Abs(calls - tick) <= 1, $"{calls} calls in {tick} ticks");
            Assert.True(rig.Replica.AtRest && rig.Replica.Tick + 4 - rig.Replica.ScreenTick < 1.1, "the rest has delayed the screen");
        }

        /// <summary>Plays for 20 s with a round trip of 40 ms and snapshots that are up to jitter later, and returns the latency.</summary>
        private static double Play(int jitter)
        {
            using var rig = new Rig();
            var arrivals = new List<int>();
            int now = 0, taken = 0;
            rig.Client.Tick += () =>
            {
                rig.Replica.Send(new GameInput("walk") { ["X"] = 1 });
                arrivals.Add(now + 40);
            };
            for (; now < 600 * TickMs; now++)
            {
                int tick = now / TickMs;
                if (now % TickMs == 0)
                {
                    int arrived = arrivals.Count(at => at <= now);
                    Assert.True(tick <= 300 || arrived == taken + 1, $"tick {tick} has {arrived - taken} inputs");
                    taken = arrived;
                }
                if (now % TickMs == tick * 7 % (jitter + 1)) rig.Link.Datagram(Rig.Snapshot(tick, tick == 0 ? Rig.OwnSpawn : "", taken > 0 ? taken - 1 : null));
                rig.Poll(1);
            }
            return rig.Replica.Stats.InputLatencyMs;
        }
    }
}
