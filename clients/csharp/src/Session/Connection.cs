using System;
using System.Text;

namespace Worldmesh
{
    /// <summary>One transport, as whole messages and the datagrams of the current era.</summary>
    internal sealed class Connection : ISink
    {
        // Enough for a server that has been restarted to answer with a reset.
        private const int PaddingBytes = 48;

        private readonly ITransport _transport;
        private readonly Stats _stats;
        private readonly Writer _received = new Writer(4096);
        private readonly Writer _frame = new Writer();
        private int _consumed;
        private int _era;
        private Connection? _second;

        public Connection(ServerAddress server, ITransport transport, Stats stats, double now) =>
            (Server, _transport, _stats, HeardAt) = (server, transport, stats, now);

        public ServerAddress Server { get; }

        /// <summary>Whether the server has ever answered.</summary>
        public bool HasOpened { get; private set; }

        public double HeardAt { get; set; }

        /// <summary>Why it has ended, once it has.</summary>
        public CloseReason? Error { get; private set; }

        /// <summary>While it is set, the stream's messages wait.</summary>
        public bool HoldsStream { get; set; }

        /// <summary>The connection of a transfer. It keeps this one's era, and repeats its inputs.</summary>
        public Connection? Second
        {
            get => _second;
            set
            {
                _second = value;
                if (value != null) value._era = _era;
            }
        }

        /// <summary>Returns false when nothing more has arrived. The data holds until the next call.</summary>
        public bool TryReceive(double now, out ReadOnlySpan<byte> data, out bool isDatagram)
        {
            data = default;
            isDatagram = false;
            while (Error == null)
            {
                if (!HoldsStream && TryTakeFrame(out data))
                {
                    if (data.IsEmpty) continue;
                    if (data[0] != StreamType.Close) return true;
                    Close(CloseReason.Read(data.Slice(1)));
                    break;
                }
                TransportEvent next = _transport.Receive(out data);
                if (next == TransportEvent.None) break;
                HeardAt = now;
                _stats.BytesReceived += data.Length;
                switch (next)
                {
                    case TransportEvent.Opened:
                        HasOpened = true;
                        break;
                    case TransportEvent.Stream:
                        _received.DropFront(_consumed);
                        _consumed = 0;
                        _received.Raw(data);
                        break;
                    case TransportEvent.Datagram when !data.IsEmpty && data[0] >> 4 == _era:
                        return isDatagram = true;
                    case TransportEvent.Closed:
                        Close(CloseReason.Read(data));
                        break;
                    case TransportEvent.Failed:
                        Fail(Encoding.UTF8.GetString(data));
                        break;
                }
            }
            return false;
        }

        /// <summary>Answers a welcome after the first.</summary>
        public void BeginEra()
        {
            _era = (_era + 1) & 15;
            if (_second != null) _second._era = _era;
            SendMessage(new[] { StreamType.Ready });
        }

        public void SendMessage(ReadOnlySpan<byte> message)
        {
            _frame.Clear().Bytes(message);
            Send(_frame.Span);
        }

        public void SendDatagram(Span<byte> datagram)
        {
            if (Error != null) return;
            if (datagram[0] != DatagramType.Relay) _second?.SendDatagram(datagram);
            datagram[0] |= (byte)(_era << 4);
            _stats.BytesSent += datagram.Length;
            _transport.SendDatagram(datagram);
        }

        public void Pad() => Send(stackalloc byte[PaddingBytes]);

        public void Fail(string why) => Close(HasOpened
            ? new CloseReason(CloseCode.Lost, $"the connection to {Server.Address} was lost: {why}")
            : new CloseReason(CloseCode.Unreachable, $"cannot reach the server at {Server.Address}: {why}"));

        public void Close(CloseReason reason)
        {
            if (Error != null) return;
            Error = reason;
            _transport.Dispose();
        }

        private void Send(ReadOnlySpan<byte> bytes)
        {
            if (Error != null) return;
            _stats.BytesSent += bytes.Length;
            _transport.SendStream(bytes);
        }

        private bool TryTakeFrame(out ReadOnlySpan<byte> message)
        {
            message = default;
            var from = new Reader(_received.Span.Slice(_consumed));
            int prefix = 0;
            while (prefix < from.Rest.Length && from.Rest[prefix] >= 0x80) prefix++;
            if (prefix == from.Rest.Length && prefix < 10) return false;
            ulong length = from.Uvarint();
            if (length > Protocol.MaxMessage) throw new ProtocolException($"a message has {length} bytes");
            if (length > (ulong)from.Rest.Length) return false;
            message = from.Take(length);
            _consumed = _received.Length - from.Rest.Length;
            return true;
        }
    }
}
