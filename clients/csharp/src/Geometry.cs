using System;

namespace Worldmesh
{
    /// <summary>A position in world units, or a velocity in units a second. The ground is XY and Z is up.</summary>
    public readonly struct Vec3 : IEquatable<Vec3>
    {
        public Vec3(double x, double y, double z = 0) => (X, Y, Z) = (x, y, z);

        public double X { get; }
        public double Y { get; }
        public double Z { get; }

        public double Length => Math.Sqrt(Dot(this, this));

        /// <summary>This at the length 1, or zero if it is zero.</summary>
        public Vec3 Unit => Length > 0 ? this * (1 / Length) : default;

        /// <summary>This without its height.</summary>
        public Vec3 Flat => new Vec3(X, Y);

        public static Vec3 operator +(Vec3 a, Vec3 b) => new Vec3(a.X + b.X, a.Y + b.Y, a.Z + b.Z);
        public static Vec3 operator -(Vec3 a, Vec3 b) => new Vec3(a.X - b.X, a.Y - b.Y, a.Z - b.Z);
        public static Vec3 operator *(Vec3 v, double k) => new Vec3(v.X * k, v.Y * k, v.Z * k);
        public static bool operator ==(Vec3 a, Vec3 b) => a.Equals(b);
        public static bool operator !=(Vec3 a, Vec3 b) => !a.Equals(b);

        public static double Dot(Vec3 a, Vec3 b) => a.X * b.X + a.Y * b.Y + a.Z * b.Z;
        public static double Distance(Vec3 a, Vec3 b) => (a - b).Length;
        public static Vec3 Lerp(Vec3 a, Vec3 b, double t) => a + (b - a) * t;

        public bool Equals(Vec3 other) => X.Equals(other.X) && Y.Equals(other.Y) && Z.Equals(other.Z);
        public override bool Equals(object? obj) => obj is Vec3 other && Equals(other);
        public override int GetHashCode() => HashCode.Combine(X, Y, Z);
        public override string ToString() => FormattableString.Invariant($"({X:0.###}, {Y:0.###}, {Z:0.###})");
    }

    /// <summary>Where something is, how it moves and which way it faces.</summary>
    public readonly struct Body
    {
        public Body(Vec3 position, Vec3 velocity, double yaw) => (Position, Velocity, Yaw) = (position, velocity, yaw);

        public Vec3 Position { get; }

        /// <summary>In units a second.</summary>
        public Vec3 Velocity { get; }

        /// <summary>In radians, from +X towards +Y.</summary>
        public double Yaw { get; }

        public Body MovedTo(Vec3 position) => new Body(position, Velocity, Yaw);
    }
}
