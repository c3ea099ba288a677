using System.Collections;
using System.Collections.Generic;

namespace Worldmesh
{
    /// <summary>The entities in view but for the avatar. A foreach over it allocates nothing. It holds until the next poll.</summary>
    public struct EntityEnumerator : IEnumerable<Entity>, IEnumerator<Entity>
    {
        private readonly List<Entity?>? _slots;
        private int _slot;

        internal EntityEnumerator(List<Entity?>? slots) => (_slots, _slot) = (slots, 0);

        public readonly Entity Current => _slots![_slot]!;

        readonly object IEnumerator.Current => Current;

        public readonly EntityEnumerator GetEnumerator() => this;

        readonly IEnumerator<Entity> IEnumerable<Entity>.GetEnumerator() => this;

        readonly IEnumerator IEnumerable.GetEnumerator() => this;

        public bool MoveNext()
        {
            while (++_slot < _slots?.Count)
            {
                if (_slots[_slot] != null) return true;
            }
            return false;
        }

        public void Reset() => _slot = 0;

        public readonly void Dispose() { }
    }
}
