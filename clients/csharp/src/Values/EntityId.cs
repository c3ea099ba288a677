using System;
using System.Globalization;

namespace Worldmesh
{
    /// <summary>Names an entity for its whole life. The default names nothing.</summary>
    public readonly struct EntityId : IEquatable<EntityId>
    {
        public EntityId(ulong bits) => Bits = bits;

        public ulong Bits { get; }

        public bool IsNone => Bits == 0;

        public static bool operator ==(EntityId a, EntityId b) => a.Equals(b);
        public static bool operator !=(EntityId a, EntityId b) => !a.Equals(b);

        /// <summary>Reads the 16 hexadecimal digits that <see cref="ToString"/> gives.</summary>
        public static EntityId Parse(string hex) => new EntityId(ulong.Parse(hex, NumberStyles.AllowHexSpecifier, CultureInfo.InvariantCulture));

        public bool Equals(EntityId other) => Bits == other.Bits;
        public override bool Equals(object? obj) => obj is EntityId other && Equals(other);
        public override int GetHashCode() => Bits.GetHashCode();
        public override string ToString() => Bits.ToString("x16", CultureInfo.InvariantCulture);
    }
}
