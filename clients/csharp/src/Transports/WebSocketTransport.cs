using System;
using System.IO;
using System.Security.Cryptography;
using System.Text;

namespace Worldmesh
{
    /// <summary>The default transport, which needs no native code. It has two background threads, which run none of the game's code.</summary>
    public sealed class WebSocketTransport : ITransport
    {
        // A message's first byte.
        private const byte StreamChannel = 0, DatagramChannel = 1;

        // Behind this many bytes a datagram would be late, and the next one makes up for it.
        private const int MaxBacklog = 16 << 10;

        private readonly SocketPump _pump;
        private readonly Writer _received = new Writer(16 << 10);
        private readonly Writer _message = new Writer(4096);
        private readonly Writer _frame = new Writer(4096);
        private readonly byte[] _masks = new byte[4096];
        private int _consumed, _nextMask;
        private bool _opened, _midMessage;

        private WebSocketTransport(ServerAddress server) => _pump = new SocketPump(server);

        /// <summary>For <see cref="ClientOptions.Transport"/>.</summary>
        public static ITransport Dial(ServerAddress server) => new WebSocketTransport(server);

        public TransportEvent Receive(out ReadOnlySpan<byte> data)
        {
            try
            {
                TransportEvent next = TakeMessage(out data);
                if (next != TransportEvent.None) return next;
                _received.DropFront(_consumed);
                _consumed = 0;
                (bool open, string? failure) = _pump.Read(_received);
                if (open && !_opened)
                {
                    _opened = true;
                    return TransportEvent.Opened;
                }
                next = TakeMessage(out data);
                if (next != TransportEvent.None || failure == null) return next;
                data = Encoding.UTF8.GetBytes(failure);
            }
            catch (IOException error)
            {
                data = Encoding.UTF8.GetBytes(error.Message);
            }
            return TransportEvent.Failed;
        }

        public void SendStream(ReadOnlySpan<byte> data)
        {
            ReadOnlySpan<byte> channel = stackalloc[] { StreamChannel };
            for (int count; !data.IsEmpty; data = data.Slice(count))
            {
                count = Math.Min(data.Length, WebSocketFrames.MaxPayload - 1);
                Send(WebSocketFrames.Binary, channel, data.Slice(0, count));
            }
        }

        public void SendDatagram(ReadOnlySpan<byte> data)
        {
            if (_pump.Backlog <= MaxBacklog) Send(WebSocketFrames.Binary, stackalloc[] { DatagramChannel }, data);
        }

        public void Dispose()
        {
            if (_opened) Send(WebSocketFrames.Close, default, default);
            _opened = false;
            _pump.Close();
        }

        private TransportEvent TakeMessage(out ReadOnlySpan<byte> data)
        {
            data = default;
            for (int size; (size = WebSocketFrames.TryRead(_received.Span.Slice(_consumed), out int opcode, out bool final, out ReadOnlySpan<byte> payload)) > 0;)
            {
                _consumed += size;
                if (opcode == WebSocketFrames.Close) throw new IOException("the server has hung up");
                if (opcode == WebSocketFrames.Ping) Send(WebSocketFrames.Pong, default, payload);
                if (opcode is WebSocketFrames.Ping or WebSocketFrames.Pong) continue;
                if (opcode != (_midMessage ? WebSocketFrames.Continuation : WebSocketFrames.Binary)) throw new IOException("a WebSocket message is not binary");

                (_midMessage ? _message : _message.Clear()).Raw(payload);
                if (_message.Length > WebSocketFrames.MaxPayload) throw new IOException("a WebSocket message is too large");
                _midMessage = !final;
                if (_midMessage || _message.Length == 0 || _message.Span[0] > DatagramChannel) continue;
                data = _message.Span.Slice(1);
                return _message.Span[0] == StreamChannel ? TransportEvent.Stream : TransportEvent.Datagram;
            }
            return TransportEvent.None;
        }

        private void Send(int opcode, ReadOnlySpan<byte> head, ReadOnlySpan<byte> body)
        {
            if (_nextMask == 0) RandomNumberGenerator.Fill(_masks);
            WebSocketFrames.Write(_frame.Clear(), opcode, head, body, _masks.AsSpan(_nextMask, 4));
            _nextMask = (_nextMask + 4) % _masks.Length;
            _pump.Write(_frame.Span);
        }
    }
}
