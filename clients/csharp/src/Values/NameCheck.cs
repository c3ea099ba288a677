using System.Collections.Generic;
using System.Linq;
using System.Text;

namespace Worldmesh
{
    /// <summary>
    /// Tells a misspelt name from one that another kind (or notice, input or global) has, as in a loop over all
    /// entities, and from one that the server keeps to itself.
    /// </summary>
    internal sealed class NameCheck
    {
        private readonly World _world;
        private readonly string _sort;
        private readonly HashSet<long>? _unsent;
        private readonly HashSet<string> _needNoReport = new HashSet<string>();

        public NameCheck(World world, string sort, HashSet<long>? unsent) => (_world, _sort, _unsent) = (world, sort, unsent);

        /// <summary>The 32-bit FNV-1a of a name.</summary>
        public static uint Hash(string name) => Encoding.UTF8.GetBytes(name).Aggregate(0x811c9dc5, (hash, next) => (hash ^ next) * 0x01000193);

        public void Add(string name) => _needNoReport.Add(name);

        public void Missing(string name, string what, FieldType owner, IReadOnlyList<FieldType> has)
        {
            if (!_needNoReport.Add(name) || _unsent?.Contains(Hash(name)) == true) return;
            _world.OnMistake?.Invoke($"no {_sort} has a {what} \"{name}\"; {owner.Path} has: {string.Join(", ", has.Select(field => field.Name))}");
        }
    }
}
