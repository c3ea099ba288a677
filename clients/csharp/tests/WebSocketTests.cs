using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Text;
using System.Threading;
using static Worldmesh.Tests.Vectors;

namespace Worldmesh.Tests
{
    /// <summary>What a proxy may do and the server never does. The scripted run has the real server.</summary>
    internal static class WebSocketTests
    {
        private const int PatienceMs = 120_000;

        public static void TheAcceptKeyIsThatOfTheRfc() => Assert.Equal("s3pPLMBiTxaQ9kYGzzhZRbK+xOo=", WebSocketFrames.AcceptFor("dGhlIHNhbXBsZSBub25jZQ=="));

        public static void FragmentsAndPingsPassAndTheLastMessageOutlivesTheSocket()
        {
            using var peer = new Peer("101 Switching Protocols");
            peer.Write(Bytes("020200aa" + "890107" + "8001bb" + "820201cc"));
            Assert.Equal("Opened ,Stream aabb,Datagram cc", string.Join(",", peer.Events(3)));
            Assert.Equal((WebSocketFrames.Pong, "07"), (peer.ReadFrame(out byte[] pong), Hex(pong)));
            peer.Write(Bytes("820200dd"));
            peer.HangUp();
            Assert.Equal("Stream dd,Failed the server has hung up", string.Join(",", peer.Events(2)));
        }

        public static void ALongMessageIsCutToTheServersLimit()
        {
            using var peer = new Peer("101 Switching Protocols");
            peer.Events(1);
            var sent = new byte[70_000];
            new Random(1).NextBytes(sent);
            peer.Transport.SendStream(sent);
            peer.ReadFrame(out byte[] first);
            peer.ReadFrame(out byte[] second);
            Assert.True(first.Skip(1).Concat(second.Skip(1)).SequenceEqual(sent), "the pieces make the whole");
        }

        public static void DatagramsAllocateNothingOnThePollingThread()
        {
            using var peer = new Peer("101 Switching Protocols");
            peer.Events(1);
            byte[] frame = Bytes("820201cc");
            long allocated = 0;
            for (int n = 0; n < 1100; n++) // enough to draw masks a second time
            {
                peer.Write(frame);
                long before = GC.GetAllocatedBytesForCurrentThread();
                TransportEvent next;
                while ((next = peer.Transport.Receive(out _)) == TransportEvent.None) Thread.Yield();
                peer.Transport.SendDatagram(frame);
                if (n >= 10) allocated += GC.GetAllocatedBytesForCurrentThread() - before;
                Assert.Equal((TransportEvent.Datagram, WebSocketFrames.Binary), (next, peer.ReadFrame(out _)));
            }
            Assert.Equal(0, allocated);
        }

        public static void ARefusalSaysWhatWasAnswered()
        {
            using var peer = new Peer("403 Forbidden");
            Assert.Equal("Failed it answered \"HTTP/1.1 403 Forbidden\"", peer.Events(1)[0]);
        }

        public static void OnlyLoopbackWithoutAPinIsDialledInTheClear()
        {
            static string Target(string address, string? pin = null, string? url = null) => $"{new ServerAddress(address, pin, url).WebSocketTarget()}";
            Assert.Equal("(ws://127.0.0.1:7777/play, )", Target("127.0.0.1:7777"));
            Assert.Equal("(wss://127.0.0.1:7777/play, aa)", Target("127.0.0.1:7777", "aa"));
            Assert.Equal("(wss://a.test:7777/play, )", Target("a.test:7777"));
            Assert.Equal("(wss://a.test/play, )", Target("wss://a.test"));
            Assert.Equal("(wss://proxy.test/b, )", Target("b.test:7777", "bb", "wss://proxy.test/b"));
        }

        /// <summary>A listener on loopback that has answered a transport's request.</summary>
        private sealed class Peer : IDisposable
        {
            private readonly TcpClient _socket;
            private readonly BinaryReader _from;

            public Peer(string status)
            {
                var listener = new TcpListener(IPAddress.Loopback, 0);
                listener.Start();
                Transport = WebSocketTransport.Dial(new ServerAddress(listener.LocalEndpoint.ToString()));
                Assert.True(listener.Server.Poll(PatienceMs * 1000, SelectMode.SelectRead), "the transport connects");
                _socket = listener.AcceptTcpClient();
                listener.Stop();
                _socket.ReceiveTimeout = PatienceMs;
                _from = new BinaryReader(_socket.GetStream());
                string request = "";
                while (!request.EndsWith("\r\n\r\n", StringComparison.Ordinal)) request += (char)_from.ReadByte();
                string key = request.Split("Sec-WebSocket-Key: ")[1].Split('\r')[0];
                Write(Encoding.ASCII.GetBytes($"HTTP/1.1 {status}\r\nsec-websocket-accept: {WebSocketFrames.AcceptFor(key)}\r\nSec-WebSocket-Protocol: worldmesh\r\n\r\n"));
            }

            public ITransport Transport { get; }

            public void Write(byte[] data) => _socket.GetStream().Write(data);

            public void HangUp() => _socket.Client.Shutdown(SocketShutdown.Send);

            public int ReadFrame(out byte[] payload)
            {
                int opcode = _from.ReadByte() & 15, length = _from.ReadByte() & 127;
                if (length == 126) length = (_from.ReadByte() << 8) | _from.ReadByte();
                byte[] mask = _from.ReadBytes(4);
                payload = _from.ReadBytes(length).Select((next, i) => (byte)(next ^ mask[i & 3])).ToArray();
                return opcode;
            }

            public List<string> Events(int count)
            {
                var events = new List<string>();
                for (var waited = Stopwatch.StartNew(); events.Count < count && waited.ElapsedMilliseconds < PatienceMs;)
                {
                    TransportEvent next = Transport.Receive(out ReadOnlySpan<byte> data);
                    if (next == TransportEvent.None) Thread.Sleep(1);
                    else events.Add($"{next} {(next == TransportEvent.Failed ? Encoding.UTF8.GetString(data) : Hex(data))}");
                }
                return events;
            }

            public void Dispose()
            {
                Transport.Dispose();
                _from.Dispose();
                _socket.Dispose();
            }
        }
    }
}
