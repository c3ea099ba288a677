using System.Collections.Generic;

namespace Worldmesh
{
    /// <summary>Puts snapshots and state messages, which overtake each other, into the order in which the server made them.</summary>
    internal sealed class Sequencer
    {
        private const int MaxHeldSnapshots = 32;

        private readonly BufferPool _pool = new BufferPool();

        // Both are oldest first.
        private readonly List<(Header Header, Writer Records)> _snapshots = new List<(Header, Writer)>();
        private readonly Queue<Writer> _messages = new Queue<Writer>();

        // The numbers of the last message to have arrived, and of the last snapshot to have been applied.
        private ushort _arrived = Protocol.FirstSeq - 1;
        private ushort? _applied;

        /// <summary>Takes a snapshot after its type. It returns false for one that has come late or twice.</summary>
        public bool AddSnapshot(Reader from)
        {
            Header header = Header.Read(ref from);
            if (_applied is ushort applied && Protocol.Ahead(header.Seq, applied) <= 0) return false;
            int at = _snapshots.Count;
            while (at > 0 && Protocol.Ahead(_snapshots[at - 1].Header.Seq, header.Seq) > 0) at--;
            if (at > 0 && _snapshots[at - 1].Header.Seq == header.Seq) return false;
            _snapshots.Insert(at, (header, _pool.Copy(from.Rest)));
            if (_snapshots.Count > MaxHeldSnapshots) Drop(1);
            return true;
        }

        /// <summary>Takes a state message after its type.</summary>
        public void AddMessage(Reader from)
        {
            ushort number = from.U16();
            if (Protocol.Ahead(number, _arrived) != 1) throw new ProtocolException($"the state message {number} is out of turn");
            _arrived = number;
            _messages.Enqueue(_pool.Copy(from.Rest));
        }

        /// <summary>Finds the oldest snapshot that can be applied. Any before it count as lost.</summary>
        public bool TryPeek(out Header header)
        {
            for (int i = 0; i < _snapshots.Count; i++)
            {
                header = _snapshots[i].Header;
                if (header.State is ushort state && Protocol.Ahead(state, _arrived) > 0) continue;
                Drop(i);
                return true;
            }
            header = default;
            return false;
        }

        /// <summary>Applies the state messages and the records of the snapshot that TryPeek has found.</summary>
        public void ApplyTo(View view)
        {
            (Header header, Writer records) = _snapshots[0];
            _applied = header.Seq;
            while (header.State is ushort state && _messages.Count > Protocol.Ahead(_arrived, state))
            {
                Writer message = _messages.Dequeue();
                view.ApplyMessage(new Reader(message.Span));
                _pool.Return(message);
            }
            view.FinishSnapshot(new Reader(records.Span));
            Drop(1);
        }

        private void Drop(int count)
        {
            for (int i = 0; i < count; i++) _pool.Return(_snapshots[i].Records);
            _snapshots.RemoveRange(0, count);
        }
    }
}
