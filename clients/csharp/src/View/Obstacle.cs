using System;

namespace Worldmesh
{
    /// <summary>The ground within a radius of a rectangle, which has its width along X and its depth along Y.</summary>
    public readonly struct Obstacle
    {
        public Obstacle(Vec3 centre, double width, double depth, double radius) => (Centre, Width, Depth, Radius) = (centre.Flat, width, depth, radius);

        public Vec3 Centre { get; }
        public double Width { get; }
        public double Depth { get; }
        public double Radius { get; }

        /// <summary>Turns an obstacle that is relative to an entity by the quarter turns nearest to its yaw, and moves it there.</summary>
        public Obstacle PlacedAt(Vec3 position, double yaw)
        {
            (double x, double y, double width, double depth) = (Centre.X, Centre.Y, Width, Depth);
            for (int turns = (int)Math.Floor(yaw / (Math.PI / 2) + 0.5) & 3; turns > 0; turns--) (x, y, width, depth) = (-y, x, depth, width);
            return new Obstacle(position + new Vec3(x, y), width, depth, Radius);
        }

        internal static Obstacle Read(JsonValue json) =>
            new Obstacle(new Vec3(json["x"].AsDouble(), json["y"].AsDouble()), json["width"].AsDouble(), json["depth"].AsDouble(), json["radius"].AsDouble());

        /// <summary>How far a point is from the edge, negative inside, and the direction in which that grows.</summary>
        internal (double Distance, Vec3 Outward) Surface(Vec3 point)
        {
            Vec3 p = point - Centre;
            double x = Math.Abs(p.X) - Width / 2, y = Math.Abs(p.Y) - Depth / 2;
            if (x > 0 && y > 0)
            {
                var fromCorner = new Vec3(WithSign(x, p.X), WithSign(y, p.Y));
                return (fromCorner.Length - Radius, fromCorner.Unit);
            }
            return x > y ? (x - Radius, new Vec3(WithSign(1, p.X), 0)) : (y - Radius, new Vec3(0, WithSign(1, p.Y)));
        }

        /// <summary>The fraction of a flat move at which a point comes within a margin of the obstacle, or infinity.</summary>
        internal double Cast(Vec3 from, Vec3 move, double margin)
        {
            const double Never = double.PositiveInfinity;
            Vec3 p = (from - Centre).Flat;
            double round = Radius + margin, halfX = Width / 2, halfY = Depth / 2;
            (double enterX, double leaveX) = Crossing(p.X, move.X, halfX + round);
            (double enterY, double leaveY) = Crossing(p.Y, move.Y, halfY + round);
            double enter = Math.Max(Math.Max(enterX, enterY), 0);
            if (enter > Math.Min(Math.Min(leaveX, leaveY), 1)) return Never;
            (double distance, Vec3 outward) = Surface(from);
            if (distance <= margin) return Vec3.Dot(move, outward) < 0 ? 0 : Never;
            Vec3 at = p + move * enter;
            if (Math.Abs(at.X) <= halfX || Math.Abs(at.Y) <= halfY) return Vec3.Dot(move, Surface(at + Centre).Outward) < 0 ? enter : Never;

            // The move enters the enclosing box by a corner, where the obstacle is a circle.
            Vec3 corner = p - new Vec3(WithSign(halfX, at.X), WithSign(halfY, at.Y));
            double closing = -Vec3.Dot(corner, move), outside = Vec3.Dot(corner, corner) - round * round;
            double discriminant = closing * closing - Vec3.Dot(move, move) * outside;
            if (closing <= 0 || discriminant < 0) return Never;
            double fraction = Math.Max(outside / (closing + Math.Sqrt(discriminant)), 0);
            return fraction <= 1 ? fraction : Never;
        }

        private static double WithSign(double size, double of) => of < 0 ? -size : size;

        /// <summary>The fractions of a move along one axis between which it is within half of zero.</summary>
        private static (double Enter, double Leave) Crossing(double from, double move, double half)
        {
            if (move == 0) return Math.Abs(from) <= half ? (0, 1) : (1, 0);
            double a = (-half - from) / move, b = (half - from) / move;
            return (Math.Min(a, b), Math.Max(a, b));
        }
    }
}
