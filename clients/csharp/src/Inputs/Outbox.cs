using System;
using System.Collections.Generic;

namespace Worldmesh
{
    /// <summary>A per-tick input that no snapshot has confirmed.</summary>
    internal sealed class PendingInput
    {
        public MessageType Type { get; set; } = null!;
        public ushort Seq { get; set; }
        public double SentAt { get; set; }

        /// <summary>The tick that it was made for.</summary>
        public double Tick { get; set; }

        /// <summary>How many ticks before that tick's snapshot it was sent.</summary>
        public double Lead { get; set; }

        /// <summary>Where it was expected to leave the avatar.</summary>
        public Body Predicted { get; set; }

        /// <summary>Its index and its fields.</summary>
        public Writer Item { get; } = new Writer(1 + Protocol.MaxInput);

        public Message Message => new Message(Type, Item.Span.Slice(1));
    }

    /// <summary>What a replica has to say in datagrams.</summary>
    internal sealed class Outbox
    {
        private const int MaxPending = 128;
        private const int MaxRepeats = 8;
        private const int MaxRelays = 64;

        // How many snapshots may go by without an input to carry their acknowledgement.
        private const int AckEvery = 3;

        private readonly PendingInput[] _ring = new PendingInput[MaxPending];
        private readonly Queue<Writer> _relays = new Queue<Writer>();
        private readonly BufferPool _pool = new BufferPool();
        private readonly Writer _datagram = new Writer(Protocol.MaxDatagram);
        private ushort _next = Protocol.FirstSeq;
        private ushort _seen;
        private int _unsent;

        public Outbox()
        {
            for (int i = 0; i < _ring.Length; i++) _ring[i] = new PendingInput();
        }

        public int Count { get; private set; }
        public Schedule Schedule { get; } = new Schedule();
        public Hold Hold { get; } = new Hold();

        /// <summary>When the last datagram of inputs went.</summary>
        public double SentAt { get; private set; }

        /// <summary>The oldest input that has been sent and not confirmed.</summary>
        public PendingInput? Oldest => Count > _unsent ? this[0] : null;

        /// <summary>Counts the snapshots since the last datagram.</summary>
        public int Unacknowledged { get; set; }

        /// <summary>The pending inputs, oldest first.</summary>
        public PendingInput this[int index] => _ring[(ushort)(_next - Count + index) % MaxPending];

        public PendingInput Add(MessageType type, ReadOnlySpan<byte> item, ushort seen)
        {
            PendingInput input = _ring[_next % MaxPending];
            (input.Type, input.Seq, input.Tick, _seen) = (type, _next++, Schedule.Tick, seen);
            input.Item.Clear().Raw(item);
            Count = Math.Min(Count + 1, MaxPending);
            _unsent = Math.Min(_unsent + 1, Count);
            return input;
        }

        public void AddRelay(ReadOnlySpan<byte> data)
        {
            if (data.Length is 0 or > Protocol.MaxRelay) throw new ArgumentException($"a relayed message has {data.Length} bytes: it must have from 1 to {Protocol.MaxRelay}");
            if (_relays.Count < MaxRelays) _relays.Enqueue(_pool.Copy(data));
        }

        /// <summary>Removes the oldest input if the server is done with it. It holds until the next is added.</summary>
        public PendingInput? TakeConfirmed(ushort last)
        {
            if (Count == _unsent || Protocol.Ahead(this[0].Seq, last) > 0) return null;
            PendingInput input = this[0];
            Count--;
            return input;
        }

        /// <summary>If it is urgent, a datagram goes even with nothing new.</summary>
        public void Flush(double now, in Ack ack, bool urgent, ISink sink)
        {
            while (_relays.TryDequeue(out Writer? relay))
            {
                _datagram.Clear().U8(DatagramType.Relay);
                _datagram.Raw(relay.Span);
                sink.SendDatagram(_datagram.Span);
                _pool.Return(relay);
            }
            if (!urgent && _unsent == 0 && Unacknowledged < AckEvery) return;
            for (int i = Count - _unsent; i < Count; i++) (this[i].SentAt, this[i].Lead) = (now, this[i].Tick - Schedule.Expected(now));
            // More new inputs than a datagram holds go in several, oldest first.
            do
            {
                _unsent = Math.Max(_unsent - MaxRepeats, 0);
                WriteInputs(ack, Count - _unsent - 1);
                sink.SendDatagram(_datagram.Span);
            }
            while (_unsent > 0);
            (Unacknowledged, SentAt) = (0, now);
        }

        private void WriteInputs(in Ack ack, int newest)
        {
            _datagram.Clear().U8(Hold.Held && _unsent == 0 && newest >= 0 ? DatagramType.Held : DatagramType.Inputs);
            _datagram.U16(ack.Seq);
            _datagram.U32(ack.Receipt);
            _datagram.U32(ack.Bits);
            if (newest < 0) return;
            _datagram.U16(this[newest].Seq);
            _datagram.U16(_seen);
            for (int i = newest; i >= 0 && i > newest - MaxRepeats; i--)
            {
                bool repeat = i < newest && this[i].Item.Span.SequenceEqual(this[i + 1].Item.Span);
                _datagram.Bytes(repeat ? default : this[i].Item.Span);
            }
        }
    }
}
