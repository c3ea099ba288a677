using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using static Worldmesh.Tests.Vectors;

namespace Worldmesh.Tests
{
    /// <summary>A transport whose far end is the test.</summary>
    internal sealed class FakeTransport : ITransport
    {
        private readonly Queue<(TransportEvent, byte[])> _events = new Queue<(TransportEvent, byte[])>();

        public FakeTransport(ServerAddress server) => Server = server;

        public ServerAddress Server { get; }
        public bool Disposed { get; private set; }
        public bool Recording { get; set; } = true;

        /// <summary>What the client has sent, without padding.</summary>
        public List<byte[]> Messages { get; } = new List<byte[]>();
        public List<byte[]> Datagrams { get; } = new List<byte[]>();

        public string Hello => Encoding.UTF8.GetString(Messages[0].AsSpan(1));

        public static byte[] Frame(byte[] message)
        {
            var frame = new Writer();
            frame.Bytes(message);
            return frame.Span.ToArray();
        }

        public void Open() => _events.Enqueue((TransportEvent.Opened, Array.Empty<byte>()));

        public void Stream(byte[] data) => _events.Enqueue((TransportEvent.Stream, data));

        public void Message(byte[] message) => Stream(Frame(message));

        public void Datagram(byte[] datagram) => _events.Enqueue((TransportEvent.Datagram, datagram));

        public void Close(CloseCode code) => Message(new[] { StreamType.Close, (byte)code });

        public void Break() => _events.Enqueue((TransportEvent.Failed, Encoding.UTF8.GetBytes("broken")));

        public TransportEvent Receive(out ReadOnlySpan<byte> data)
        {
            _events.TryDequeue(out (TransportEvent Event, byte[] Data) next);
            data = next.Data;
            return next.Event;
        }

        public void SendStream(ReadOnlySpan<byte> data)
        {
            if (Recording && data[0] != 0) Messages.Add(new Reader(data).Bytes().ToArray());
        }

        public void SendDatagram(ReadOnlySpan<byte> data)
        {
            if (Recording) Datagrams.Add(data.ToArray());
        }

        public void Dispose() => Disposed = true;
    }

    /// <summary>A client of the vectors' game, on fake transports and fake time.</summary>
    internal sealed class Rig : IDisposable
    {
        public const string OwnSpawn = "0041d006120934396cd300";
        public const string OtherNode = "b.test:7777";

        private TimeSpan _now;

        /// <summary>Unless told otherwise, it logs in.</summary>
        public Rig(Action<ClientOptions>? configure = null, byte[]? welcome = null, bool logIn = true)
        {
            var options = new ClientOptions { Address = "a.test:7777", Guest = "ada", Transport = Dial };
            configure?.Invoke(options);
            Client = new Client(options);
            if (!logIn) return;
            AcceptDial().Message(welcome ?? Welcome());
            Poll();
        }

        public Client Client { get; }
        public Replica Replica => Client.Replica;
        public List<FakeTransport> Dials { get; } = new List<FakeTransport>();
        public FakeTransport Link => Dials[^1];

        public static byte[] JsonMessage(byte type, string json) => Encoding.UTF8.GetBytes((char)type + json.Replace('\'', '"'));

        /// <summary>The vectors' welcome, with pairs of texts replaced. Single quotes stand for double ones.</summary>
        public static byte[] Welcome(params string[] replacements)
        {
            string json = Encoding.UTF8.GetString(Bytes(All["welcome"]["hex"]).AsSpan(1)).Replace('"', '\'');
            for (int i = 0; i < replacements.Length; i += 2)
            {
                Assert.True(json.Contains(replacements[i], StringComparison.Ordinal), $"the welcome lacks {replacements[i]}");
                json = json.Replace(replacements[i], replacements[i + 1], StringComparison.Ordinal);
            }
            return JsonMessage(StreamType.Welcome, json);
        }

        /// <summary>The nth snapshot, of the nth tick, with the avatar at rest. Its input and state count from the first.</summary>
        public static byte[] Snapshot(int n, string records = "", int? input = null, int? state = null, int x = 0)
        {
            var to = new Writer();
            to.U8(DatagramType.Snapshot);
            to.U16(Seq(n));
            to.U32((uint)n);
            to.U16((ushort)(All["welcome"]["means"]["tick"].AsInt64() + n));
            to.U8((input == null ? 0 : 0x02) | (state == null ? 0 : 0x10));
            if (input != null) to.U16(Seq(input.Value));
            if (state != null) to.U16(Seq(state.Value));
            to.Varint(8 * x);
            to.Raw(Bytes("0000000000" + records));
            return to.Span.ToArray();
        }

        /// <summary>The nth state message.</summary>
        public static byte[] State(int n, string records)
        {
            var to = new Writer();
            to.U8(StreamType.State);
            to.U16(Seq(n));
            to.U16((ushort)(All["welcome"]["means"]["tick"].AsInt64() + n));
            to.Raw(Bytes(records));
            return to.Span.ToArray();
        }

        /// <summary>Polls once after some time.</summary>
        public void Poll(int ms = 0) => Client.Poll(_now += TimeSpan.FromMilliseconds(ms));

        /// <summary>Polls a hundred times a second.</summary>
        public void Pass(int ms)
        {
            for (; ms > 0; ms -= 10) Poll(10);
        }

        public FakeTransport AwaitDial()
        {
            int before = Dials.Count;
            for (int i = 0; i < 1000 && Dials.Count == before; i++) Poll(10);
            Assert.True(Dials.Count > before, $"the client does not dial: it is {Client.State}, {Client.Reason}");
            return Link;
        }

        /// <summary>Waits for a dial, answers it, and lets the client say hello.</summary>
        public FakeTransport AcceptDial()
        {
            AwaitDial().Open();
            Poll();
            return Link;
        }

        public void NameOtherNode() => Link.Message(JsonMessage(StreamType.Nodes, $"{{'others':[{{'address':'{OtherNode}','certificate_sha256':'bb'}}],'patience_ms':3000}}"));

        public void Dispose()
        {
            Client.Dispose();
            Assert.True(Dials.All(dial => dial.Disposed), "a transport is left open");
        }

        private static ushort Seq(int n) => (ushort)(Protocol.FirstSeq + n);

        private FakeTransport Dial(ServerAddress server)
        {
            Dials.Add(new FakeTransport(server));
            return Link;
        }
    }
}
