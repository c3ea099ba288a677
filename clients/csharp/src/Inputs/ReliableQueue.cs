using System;
using System.Collections.Generic;

namespace Worldmesh
{
    /// <summary>Why the client has given up on a reliable input.</summary>
    public enum UndeliveredReason
    {
        /// <summary>Its connection ended before the server had confirmed it. It may have run.</summary>
        InDoubt,

        /// <summary>It would mean something else to the build that the client has reconnected to. It has not run.</summary>
        Changed,

        /// <summary>The client ended first. It has not run.</summary>
        Closed,
    }

    /// <summary>Keeps each reliable input until the world has taken it, through any number of connections.</summary>
    internal sealed class ReliableQueue
    {
        private const int MaxWaitingBytes = 1 << 20;

        private readonly Action<GameInput, UndeliveredReason, string> _giveUp;
        private readonly Writer _scratch = new Writer();

        // Oldest first. The first _sent of them have gone out on this connection, after _confirmed others.
        private readonly List<Queued> _inputs = new List<Queued>();
        private int _sent;
        private long _confirmed;
        private int _bytes;

        // Set from when the server reads no more on a connection until the next one.
        private bool _stopped;

        public ReliableQueue(Action<GameInput, UndeliveredReason, string> giveUp) => _giveUp = giveUp;

        /// <summary>Encodes the inputs that have yet to go out for the game of a welcome.</summary>
        public void Begin(Welcome welcome, bool sameConnection)
        {
            List<Queued> inDoubt = Take(0, sameConnection ? 0 : _sent);
            if (!sameConnection) (_sent, _confirmed, _stopped) = (0, 0, false);
            var refused = new List<(Queued, string)>();
            foreach (Queued input in Take(_sent, _inputs.Count - _sent))
            {
                try
                {
                    MessageType type = Adapt(input, welcome.World);
                    Append(new Queued(welcome.World, type, _scratch.Span.ToArray(), (ushort)welcome.Tick));
                }
                catch (ArgumentException error)
                {
                    refused.Add((input, $"was encoded for another build of the game: {error.Message}"));
                }
            }
            // Last, so that what a handler sends goes after all that was waiting.
            GiveUpInDoubt(inDoubt);
            foreach ((Queued input, string why) in refused) GiveUp(input, UndeliveredReason.Changed, why);
        }

        public void End()
        {
            List<Queued> inDoubt = Take(0, _sent), waiting = Take(0, _inputs.Count);
            _sent = 0;
            GiveUpInDoubt(inDoubt);
            foreach (Queued input in waiting) GiveUp(input, UndeliveredReason.Closed, "was not sent before the client ended");
        }

        public void Add(World world, MessageType type, ReadOnlySpan<byte> item, ushort seen)
        {
            var input = new Queued(world, type, item.ToArray(), seen);
            if (_bytes + input.Size > MaxWaitingBytes) throw new InvalidOperationException("reliable inputs are being sent faster than the server takes them: send this one later");
            Append(input);
        }

        public void Flush(ISink sink)
        {
            for (; !_stopped && _sent < _inputs.Count; _sent++)
            {
                _scratch.Clear().U8(StreamType.Input);
                _scratch.U16(_inputs[_sent].Seen);
                _scratch.Raw(_inputs[_sent].Item);
                sink.SendMessage(_scratch.Span);
            }
        }

        /// <summary>Takes a taken message after its type, and reports whether it is the connection's last.</summary>
        public bool Confirm(ref Reader from)
        {
            ulong count = from.Uvarint();
            bool last = !from.AtEnd;
            ulong read = last ? from.Uvarint() : count;
            if (read < count || read > (ulong)(_confirmed + _sent)) throw new ProtocolException("the server counts inputs that were never sent");
            int taken = (int)Math.Max((long)count - _confirmed, 0);
            Remove(0, taken);
            _confirmed += taken;
            _sent = last ? (int)Math.Max((long)read - _confirmed, 0) : _sent - taken;
            _stopped |= last;
            return last;
        }

        /// <summary>Takes a switch message after its type. What the old connection has not read goes on the new one.</summary>
        public void Switch(ref Reader from)
        {
            Confirm(ref from);
            _stopped = false;
        }

        /// <summary>Allows new fields and other sizes. Whether a value still fits is for the encoder to say.</summary>
        private static void RequireSameMeaning(FieldType old, FieldType? now)
        {
            if (now == null) throw new ArgumentException($"there is no {old.Path}");
            bool texts = old.Wire is WireType.Text or WireType.String && now.Wire is WireType.Text or WireType.String;
            bool rounded = old.Wire == WireType.Float && (old.Step != now.Step || now.Size < old.Size);
            if ((old.TypeName != now.TypeName && !texts) || rounded) throw new ArgumentException($"{old.Path} has another type");
            if (old.Key != null) RequireSameMeaning(old.Key, now.Key);
            if (old.Of != null) RequireSameMeaning(old.Of, now.Of);
            foreach (FieldType field in old.Fields) RequireSameMeaning(field, now.Find(field.Name));
        }

        /// <summary>Encodes an input into the scratch buffer, by name.</summary>
        private MessageType Adapt(Queued input, World world)
        {
            int index = world.IndexOfInput(input.Type.Name);
            if (index < 0 || !world.Inputs[index].Reliable || world.Game != input.World.Game) throw new ArgumentException("the game has no such reliable input");
            RequireSameMeaning(input.Type.Fields, world.Inputs[index].Fields);
            return Encoder.WriteInput(_scratch.Clear(), world, input.ToInput());
        }

        private void Append(Queued input)
        {
            _inputs.Add(input);
            _bytes += input.Size;
        }

        private List<Queued> Take(int start, int count)
        {
            List<Queued> taken = _inputs.GetRange(start, count);
            Remove(start, count);
            return taken;
        }

        private void Remove(int start, int count)
        {
            for (int i = start; i < start + count; i++) _bytes -= _inputs[i].Size;
            _inputs.RemoveRange(start, count);
        }

        private void GiveUpInDoubt(List<Queued> inputs)
        {
            foreach (Queued input in inputs) GiveUp(input, UndeliveredReason.InDoubt, "was not confirmed, and may have run");
        }

        private void GiveUp(Queued input, UndeliveredReason reason, string why) => _giveUp(input.ToInput(), reason, $"the input \"{input.Type.Name}\" {why}");

        private sealed class Queued
        {
            public Queued(World world, MessageType type, byte[] item, ushort seen) => (World, Type, Item, Seen) = (world, type, item, seen);

            public World World { get; }
            public MessageType Type { get; }
            public byte[] Item { get; }
            public ushort Seen { get; }

            /// <summary>At least that of its frame.</summary>
            public int Size => Item.Length + 8;

            public GameInput ToInput() => new Message(Type, Item.AsSpan(1)).ToInput();
        }
    }
}
