using System;

namespace Worldmesh
{
    /// <summary>Why an entity has left the view. A later server may give other numbers.</summary>
    public enum LeaveReason
    {
        /// <summary>A welcome has emptied the view.</summary>
        Reset = -1,
        Range = 1,

        /// <summary>It has given way to others in a full view.</summary>
        Cap = 2,
        Filter = 3,
        Despawn = 4,
        Teleport = 5,
        Logout = 6,

        /// <summary>It has become the player's, or ceased to be.</summary>
        Owner = 8,

        /// <summary>No viewpoint of the player or their team sees it any more.</summary>
        Sight = 9,

        /// <summary>It has changed teams, or the avatar has.</summary>
        Team = 10,
    }

    /// <summary>Where an entity was on a tick, and how far it goes on each tick after.</summary>
    internal readonly struct Keyframe
    {
        public Keyframe(long tick, Vec3 position, Vec3 move, double yaw) => (Tick, Position, Move, Yaw) = (tick, position, move, yaw);

        public long Tick { get; }
        public Vec3 Position { get; }
        public Vec3 Move { get; }
        public double Yaw { get; }

        public Vec3 On(long tick) => Position + Move * Math.Max(tick - Tick, 0);
    }

    /// <summary>Something in view. The same object follows the server until it leaves. Use it on the thread that polls.</summary>
    public sealed class Entity
    {
        // Enough to interpolate half a second back, with a keyframe on every tick.
        private const int KeptKeyframes = 17;

        // How many ticks beyond the newest snapshot an entity keeps going.
        private const int MaxExtrapolation = 8;

        private readonly View _view;
        private readonly Keyframe[] _keyframes = new Keyframe[KeptKeyframes];
        private int _newest;

        internal Entity(View view, EntityId id, KindType kind, bool mine)
        {
            (_view, Id, Kind, Mine) = (view, id, kind, mine);
            Fields = new Record(kind.Fields);
            Components = new Record[kind.Components.Count];
            for (int i = 0; i < Components.Length; i++) Components[i] = new Record(kind.Components[i]);
        }

        public EntityId Id { get; }
        public KindType Kind { get; }

        /// <summary>Whether it is the player's own.</summary>
        public bool Mine { get; }

        public Record Fields { get; }

        /// <summary>For the game's own use, such as the object that draws the entity.</summary>
        public object? Tag { get; set; }

        /// <summary>Where it is on the tick of the newest snapshot. Draw it where <see cref="At"/> says.</summary>
        public Body Body => At(_view.Tick);

        internal Record[] Components { get; }
        internal int KeyframeCount { get; set; }
        internal Keyframe Motion => _keyframes[_newest];

        /// <summary>Set while an event for its entry, or for its changes, waits for delivery.</summary>
        internal bool EnterIsQueued { get; set; }
        internal bool ChangeIsQueued { get; set; }

        public Value this[string field] => Fields[field];

        /// <summary>Returns a component. All fields of one that the kind lacks read as zero.</summary>
        public Record Component(string name)
        {
            foreach (Record component in Components)
            {
                if (component.Name == name) return component;
            }
            Kind.Fields.Names.Missing(name, "component", Kind.Fields, Kind.Components);
            return Record.Missing;
        }

        /// <summary>Interpolates to a time in ticks, usually <see cref="Replica.ScreenTick"/>.</summary>
        public Body At(double tick)
        {
            tick = Math.Min(tick, _view.Tick + MaxExtrapolation);
            long whole = (long)Math.Floor(tick);
            Keyframe from = Covering(whole), to = Covering(whole + 1);
            double part = tick - whole, yaw = WrapAngle(from.Yaw + part * WrapAngle(to.Yaw - from.Yaw));
            return new Body(Vec3.Lerp(from.On(whole), to.On(whole + 1), part), from.Move * (1000 / _view.World.TickMs), yaw);
        }

        internal void Follow(in Keyframe keyframe)
        {
            if (KeyframeCount == 0 || Motion.Tick != keyframe.Tick)
            {
                _newest = (_newest + 1) % KeptKeyframes;
                KeyframeCount = Math.Min(KeyframeCount + 1, KeptKeyframes);
            }
            _keyframes[_newest] = keyframe;
        }

        private static double WrapAngle(double angle) => Math.IEEERemainder(angle, 2 * Math.PI);

        /// <summary>The last keyframe up to a tick, or else the oldest.</summary>
        private Keyframe Covering(long tick)
        {
            int at = _newest;
            for (int left = KeyframeCount - 1; left > 0 && _keyframes[at].Tick > tick; left--) at = (at + KeptKeyframes - 1) % KeptKeyframes;
            return _keyframes[at];
        }
    }
}
