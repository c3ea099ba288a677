using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Threading.Tasks;
using static Worldmesh.Tests.Vectors;

namespace Worldmesh.Tests
{
    internal static class SessionTests
    {
        public static void AWelcomeMayBeCutAnywhereAndTakeLong()
        {
            using var rig = new Rig(logIn: false);
            FakeTransport link = rig.AcceptDial();
            foreach (byte next in FakeTransport.Frame(Rig.Welcome()))
            {
                link.Stream(new[] { next });
                rig.Poll(400);
            }
            Assert.Equal(ClientState.Connected, rig.Client.State);
        }

        public static void AFirstLoginThatFailsIsNotTriedAgain()
        {
            using var refused = new Rig(logIn: false);
            refused.AcceptDial().Close(CloseCode.Full);
            using var unanswered = new Rig(logIn: false);
            foreach ((Rig rig, CloseCode code) in new[] { (refused, CloseCode.Full), (unanswered, CloseCode.Unreachable) })
            {
                rig.Pass(11_000);
                Assert.Equal((ClientState.Closed, code, 1), (rig.Client.State, rig.Client.Reason!.Code, rig.Dials.Count));
            }
        }

        public static void TheQueueOutlastsTheLoginsTimeout()
        {
            using var rig = new Rig(logIn: false);
            var places = new List<int>();
            rig.Client.Queued += (place, _) => places.Add(place);
            Assert.True(rig.AcceptDial().Hello.Contains("\"queue\"", StringComparison.Ordinal), "the hello offers to wait");
            for (int place = 20; place > 0; place--)
            {
                rig.Link.Message(Rig.JsonMessage(StreamType.Queue, $"{{'place':{place},'length':20}}"));
                rig.Pass(2000);
            }
            rig.Link.Message(Rig.Welcome());
            rig.Poll();
            Assert.Equal((ClientState.Connected, 20, 1), (rig.Client.State, places.Count, places[^1]));
        }

        public static void ADrainSendsUnreadInputsOnTheNextNodeOnce()
        {
            using var rig = new Rig();
            rig.NameOtherNode();
            for (int item = 1; item <= 3; item++) rig.Replica.Send(Buy(item));
            rig.Link.Message(Bytes("090101"));
            rig.Link.Close(CloseCode.Moved);
            FakeTransport next = rig.AcceptDial();
            rig.Replica.Send(Buy(4));
            next.Message(Rig.Welcome());
            rig.Poll();
            Assert.Equal((Rig.OtherNode, "bb"), (next.Server.Address, next.Server.CertificateSha256!));
            Assert.Equal("2,3,4", string.Join(",", next.Messages.Skip(1).Select(message => message[^1])));
            Assert.Equal((1L, 0L), (rig.Replica.Stats.Reconnects, rig.Replica.Stats.UndeliveredInputs));
        }

        public static void ATransferIsNoReconnectionAndSendsUnreadInputsAgain()
        {
            using var rig = new Rig();
            FakeTransport first = rig.Link, second = Invite(rig);
            for (int item = 1; item <= 3; item++) rig.Replica.Send(Buy(item));
            rig.Poll();
            first.Message(Bytes("0e0001"));
            rig.Poll();
            Assert.Equal("2,3", string.Join(",", second.Messages.Skip(1).Select(message => message[^1])));
            Assert.Equal((ClientState.Connected, true, 1L, 0L), (rig.Client.State, first.Disposed, rig.Replica.Stats.Transfers, rig.Replica.Stats.Reconnects));
        }

        public static void ATransferThatIsRefusedChangesNothing()
        {
            using var rig = new Rig();
            FakeTransport first = rig.Link;
            Invite(rig).Break();
            for (int i = 0; i < 40; i++)
            {
                first.Stream(new byte[1]);
                rig.Pass(500);
            }
            Assert.Equal((ClientState.Connected, false, 2), (rig.Client.State, first.Disposed, rig.Dials.Count));
        }

        private static FakeTransport Invite(Rig rig)
        {
            rig.Link.Message(Rig.JsonMessage(StreamType.Transfer, $"{{'to':{{'address':'{Rig.OtherNode}'}},'ticket':'t'}}"));
            return rig.AcceptDial();
        }

        public static void AnInputThatMayHaveRunIsNotSentAgain()
        {
            using var rig = new Rig();
            var given = new List<(string, UndeliveredReason)>();
            rig.Replica.Undelivered += (input, reason) => given.Add((input.Name, reason));
            rig.Replica.Send(Buy(1));
            rig.Link.Break();
            rig.AcceptDial().Message(Rig.Welcome());
            rig.Poll();
            Assert.Equal((1, ("buy", UndeliveredReason.InDoubt)), (rig.Link.Messages.Count, given.Single()));
        }

        public static void AWaitingInputNeverRunsAsAnotherInANewBuild()
        {
            const string Buys = "{'name':'buy','reliable':true,'fields':[", Item = "{'name':'Item','type':'uint','size':1}";
            (string Now, string Sent)[] builds =
            {
                ("{'name':'sell','reliable':true,'fields':[]}," + Buys + "{'name':'Gift','type':'bool','size':1}," + Item, "020007"),
                (Buys + "{'name':'Item','type':'int','size':1}", "Changed"),
                (Buys + "{'name':'Slot','type':'uint','size':1}", "Changed"),
                ("{'name':'buy','fields':[" + Item, "Changed"),
            };
            foreach ((string now, string sent) in builds)
            {
                using var rig = new Rig();
                var outcomes = new List<string>();
                rig.Replica.Undelivered += (_, reason) => outcomes.Add($"{reason}");
                rig.Link.Close(CloseCode.Shutdown);
                FakeTransport next = rig.AcceptDial();
                rig.Replica.Send(Buy(7));
                next.Message(Rig.Welcome(Buys + Item, now));
                rig.Poll();
                Assert.Equal(sent, outcomes.Concat(next.Messages.Skip(1).Select(message => Hex(message.AsSpan(3)))).Single(), now);
            }
        }

        public static void ASilentNodeIsLeftOnlyAfterItsPatience()
        {
            using var rig = new Rig();
            rig.NameOtherNode();
            FakeTransport old = rig.Link, next = rig.AcceptDial();
            rig.Pass(900);
            Assert.Equal((ClientState.Reconnecting, 0), (rig.Client.State, next.Messages.Count));
            rig.Pass(200);
            Assert.True(next.Messages.Count == 1 && !old.Disposed, "the hello is out, and the old connection is kept");
            old.Close(CloseCode.Replaced);
            rig.Pass(100);
            next.Message(Rig.Welcome());
            rig.Poll();
            Assert.Equal(ClientState.Connected, rig.Client.State);
        }

        public static void ALinkThatComesBackLosesNothing()
        {
            using var rig = new Rig();
            rig.NameOtherNode();
            FakeTransport old = rig.Link, spare = rig.AcceptDial();
            old.Stream(new byte[1]);
            rig.Pass(500);
            Assert.Equal((ClientState.Connected, false, true, 0), (rig.Client.State, old.Disposed, spare.Disposed, spare.Messages.Count));
        }

        public static void AGameThatStallsDoesNotBlameTheServer()
        {
            using var rig = new Rig();
            rig.Poll(60_000);
            Assert.Equal(ClientState.Connected, rig.Client.State);
        }

        public static void AnEndedSessionLogsInWithANewToken()
        {
            var fetch = new TaskCompletionSource<string>();
            using var rig = new Rig(options => (options.Token, options.NewToken) = ("first", () => fetch.Task));
            Assert.True(rig.Link.Hello.Contains("\"token\":\"first\"", StringComparison.Ordinal), rig.Link.Hello);
            rig.Link.Break();
            rig.AcceptDial().Close(CloseCode.SessionEnded);
            Assert.Equal(0, rig.AcceptDial().Messages.Count);
            fetch.SetResult("second");
            rig.Poll();
            Assert.True(rig.Link.Hello.Contains("\"token\":\"second\"", StringComparison.Ordinal), rig.Link.Hello);
        }

        public static void AFinalCloseIsNotFollowedByADial()
        {
            foreach (CloseCode code in new[] { CloseCode.Replaced, CloseCode.Kicked, CloseCode.Banned, CloseCode.Denied, (CloseCode)99 })
            {
                using var rig = new Rig();
                rig.Link.Close(code);
                rig.Pass(5000);
                Assert.Equal((ClientState.Closed, code, 1), (rig.Client.State, rig.Client.Reason!.Code, rig.Dials.Count));
                Assert.Throws<InvalidOperationException>(() => rig.Replica.Send(Buy(1)), "has ended");
            }
        }

        public static void AnOutageIsTriedWithPausesAndGivenUpInTime()
        {
            using var rig = new Rig(options => options.ReconnectFor = TimeSpan.FromSeconds(20));
            int ms = 0;
            for (; rig.Client.State != ClientState.Closed && ms < 30_000; ms += 10)
            {
                rig.Link.Break();
                rig.Poll(10);
            }
            Assert.True(ms is >= 20_000 and <= 20_100 && rig.Dials.Count is >= 15 and <= 50, $"{rig.Dials.Count} dials in {ms} ms");
            Assert.Equal(CloseCode.Unreachable, rig.Client.Reason!.Code);
        }

        public static void AMoveEmptiesTheViewAndKeepsEachSpacesWorld()
        {
            using var rig = new Rig();
            World main = rig.Replica.World;
            var events = new List<string>();
            rig.Replica.Left += (_, reason) => events.Add($"{reason}");
            rig.Client.SpaceChanged += () => events.Add($"{rig.Replica.Space} {rig.Replica.Shared("speed").AsInt64()}");
            rig.Link.Datagram(Rig.Snapshot(0, Rig.OwnSpawn));
            rig.Link.Message(Rig.Welcome("'player'", "'space':'crypt','player'", main.Sha256, "cc", "'speed':20", "'speed':5"));
            rig.Link.Message(Bytes(All["resume"]["next_welcome"]["hex"]));
            rig.Poll();
            Assert.Equal("Reset,crypt 5,world 20", string.Join(",", events));
        }

        public static void ALogoutFollowsTheInputsBeforeIt()
        {
            using var rig = new Rig();
            rig.Client.Tick += () =>
            {
                rig.Replica.Send(Buy(1));
                rig.Client.Logout();
            };
            rig.Link.Datagram(Rig.Snapshot(0, Rig.OwnSpawn));
            rig.Pass(500);
            Assert.Equal("1,3,5", string.Join(",", rig.Link.Messages.Select(message => message[0])));
            rig.Link.Close(CloseCode.LoggedOut);
            rig.Poll();
            Assert.Equal(CloseCode.LoggedOut, rig.Client.Reason!.Code);
        }

        public static void AGameThatDoesNotFitEndsTheClientBeforeAnyEvent()
        {
            using var rig = new Rig(options => options.CheckWorld = world => world.Kinds[0].Fields.Find("Mana") == null ? "hero.Mana is gone" : null);
            Assert.Equal(("Mismatch: hero.Mana is gone", ""), (rig.Client.Reason!.ToString(), rig.Replica.Player));
        }

        public static void ABrokenServerEndsTheClientAndThrowsNothing()
        {
            foreach (byte[] frame in new[] { Bytes("ffffffff7f"), Bytes("ffffffffffffffffffff"), Bytes("02027b"), Bytes("020905"), Bytes("0108"), FakeTransport.Frame(Rig.Welcome("'size':2", "'size':'two'")) })
            {
                using var rig = new Rig();
                rig.Link.Stream(frame);
                rig.Poll();
                Assert.Equal(CloseCode.Protocol, rig.Client.Reason?.Code, Hex(frame));
            }
        }

        public static void AHandlerThatThrowsLosesNoOtherEvent()
        {
            using var rig = new Rig();
            int snapshots = 0;
            rig.Replica.Entered += _ => throw new InvalidDataException("the game's own");
            rig.Replica.SnapshotApplied += () => snapshots++;
            rig.Link.Datagram(Rig.Snapshot(0, Rig.OwnSpawn));
            rig.Link.Datagram(Rig.Snapshot(1));
            Assert.Throws<InvalidDataException>(() => rig.Poll(), "the game's own");
            rig.Poll();
            Assert.Equal((2, ClientState.Connected), (snapshots, rig.Client.State));
        }

        public static void OptionsThatCannotWorkAreRefusedAtOnce()
        {
            static void Refused(string part, string address, string? pin = null, string? guest = "ada") =>
                Assert.Throws<ArgumentException>(() => new Client(new ClientOptions { Address = address, CertificateSha256 = pin, Guest = guest }).Dispose(), part);
            Refused("HOST:PORT", "");
            Refused("HOST:PORT", "a.test");
            Refused("HOST:PORT", "https://a.test");
            Refused("in the clear", "ws://a.test:7777");
            Refused("64 hexadecimal", "a.test:7777", "ab");
            Refused("who the player is", "a.test:7777", guest: null);
        }

        private static GameInput Buy(int item) => new GameInput("buy") { ["Item"] = item };
    }
}
