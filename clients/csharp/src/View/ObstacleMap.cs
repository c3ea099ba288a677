using System;
using System.Collections.Generic;

namespace Worldmesh
{
    /// <summary>Where a moving circle meets an obstacle.</summary>
    public readonly struct Hit
    {
        internal Hit(Vec3 position, Obstacle obstacle, EntityId entity) => (Position, Obstacle, Entity) = (position, obstacle, entity);

        /// <summary>The circle's centre, just short of touching.</summary>
        public Vec3 Position { get; }

        /// <summary>The unit vector that points away from the obstacle there.</summary>
        public Vec3 Normal => Obstacle.Surface(Position).Outward;

        public Obstacle Obstacle { get; }

        /// <summary>The building, or none for a static obstacle.</summary>
        public EntityId Entity { get; }
    }

    /// <summary>
    /// A space's static obstacles and the buildings in view, with the queries of the server's package terrain. They
    /// ignore height. Use it on the thread that polls.
    /// </summary>
    public sealed class ObstacleMap
    {
        // The gap at which a circle stops, so that rounding never leaves it overlapping.
        private const double Skin = 1.0 / 64;

        // Turns a slide slightly away from its surface, so that rounding does not stop it there.
        private const double Lift = Skin / 16;

        // How near a line may come to an obstacle, so that rounding opens no gap between two that touch.
        private const double Seam = Skin / 16;
        private const int MaxSlides = 3;

        private readonly List<(EntityId Entity, Obstacle Obstacle)> _all = new List<(EntityId, Obstacle)>();
        private readonly int _static;

        internal ObstacleMap(Obstacle[] fixedObstacles)
        {
            foreach (Obstacle obstacle in fixedObstacles) _all.Add((default, obstacle));
            _static = _all.Count;
        }

        /// <summary>The static obstacles, whose entity is none, and then the buildings.</summary>
        public IReadOnlyList<(EntityId Entity, Obstacle Obstacle)> Obstacles => _all;

        /// <summary>Whether a circle overlaps no obstacle. A point on an edge is not free.</summary>
        public bool IsFree(Vec3 centre, double radius)
        {
            foreach ((_, Obstacle obstacle) in _all)
            {
                if (obstacle.Surface(centre).Distance < Math.Max(radius, Seam)) return false;
            }
            return true;
        }

        /// <summary>Whether the line between two points is clear of obstacles. One that grazes an edge is not.</summary>
        public bool Sees(Vec3 from, Vec3 to)
        {
            foreach ((_, Obstacle obstacle) in _all)
            {
                if (obstacle.Surface(from).Distance <= Seam || obstacle.Cast(from, (to - from).Flat, Seam) <= 1) return false;
            }
            return true;
        }

        /// <summary>
        /// Moves a circle in a straight line, and returns the first obstacle that stops it. One that the circle already
        /// overlaps stops only a move that leads deeper, and a building that has its centre inside stops none.
        /// </summary>
        public Hit? Cast(Vec3 from, Vec3 to, double radius)
        {
            Hit? first = null;
            Vec3 move = (to - from).Flat;
            double earliest = double.PositiveInfinity;
            foreach ((EntityId entity, Obstacle obstacle) in _all)
            {
                double fraction = obstacle.Cast(from, move, radius + Skin);
                bool sooner = fraction < earliest || (fraction == earliest && entity.Bits < first?.Entity.Bits);
                if (sooner && (entity.IsNone || obstacle.Surface(from).Distance >= 0)) (first, earliest) = (new Hit(Vec3.Lerp(from, to, fraction), obstacle, entity), fraction);
            }
            return first;
        }

        /// <summary>Moves a circle towards a point, along whatever it meets, and returns where it ends.</summary>
        public Vec3 Slide(Vec3 from, Vec3 to, double radius)
        {
            Vec3 intent = (to - from).Flat;
            for (int slides = 0; slides < MaxSlides; slides++)
            {
                if (Cast(from, to, radius) is not Hit hit) return to;
                Vec3 left = to - hit.Position, rest = left + hit.Normal * (Lift - Vec3.Dot(left, hit.Normal));
                if (Vec3.Dot(rest, intent) <= 0) return hit.Position; // wedged: to go on would be to go back, and to jitter
                (from, to) = (hit.Position, hit.Position + rest);
            }
            return from;
        }

        /// <summary>Takes the buildings from a view, but for its avatar, and reports whether any has changed.</summary>
        internal bool PlaceBuildings(List<Entity?> slots)
        {
            int next = _static;
            bool changed = false;
            for (int slot = 1; slot < slots.Count; slot++)
            {
                if (slots[slot] is not { Kind: { Obstacle: Obstacle shape } } entity) continue;
                Body body = entity.Body;
                changed |= Place(next++, entity.Id, shape.PlacedAt(body.Position, body.Yaw));
            }
            changed |= next < _all.Count;
            _all.RemoveRange(next, _all.Count - next);
            return changed;
        }

        internal bool Place(int index, EntityId entity, Obstacle obstacle)
        {
            if (index == _all.Count) _all.Add(default);
            (EntityId was, Obstacle old) = _all[index];
            _all[index] = (entity, obstacle);
            return was != entity || old.Centre != obstacle.Centre || old.Width != obstacle.Width;
        }
    }
}
