using System;
using System.Collections.Generic;
using System.Linq;

namespace Worldmesh
{
    /// <summary>
    /// What the player sees, and where their inputs go. A client keeps the same one for its whole life, and each welcome
    /// empties it. It does no I/O. Use it on the thread that polls.
    /// </summary>
    public sealed partial class Replica
    {
        private readonly Writer _item = new Writer();
        private readonly ReliableQueue _reliable;
        private MovementRule? _rule;
        private State? _state;
        private double _now;
        private double _leastLatencyMs = double.PositiveInfinity;
        private bool _ended;

        internal Replica()
        {
            _reliable = new ReliableQueue(GiveUp);
            _tellItem = (entity, change) => Guard.Call(ItemChanged, entity, change);
        }

        /// <summary>The game and the current space. Like <see cref="Send"/>, it throws before the first welcome.</summary>
        public World World => Current.View.World;

        public string Player => _state?.Welcome.Player ?? "";
        public EntityId Avatar => _state?.Welcome.Avatar ?? default;

        /// <summary>The space that the player is in. The main one is "world".</summary>
        public string Space => _state?.Welcome.Space ?? "";

        /// <summary>The key of the space's instance, which is empty in a map.</summary>
        public string Instance => _state?.Welcome.Instance ?? "";

        /// <summary>The avatar. It is null from a welcome until the first snapshot.</summary>
        public Entity? Self => _state?.View.Slots[0];

        /// <summary>Everything else in view.</summary>
        public EntityEnumerator Others => new EntityEnumerator(_state?.View.Slots);

        public ObstacleMap Terrain => Current.Terrain;

        /// <summary>The tick of the newest snapshot.</summary>
        public long Tick => _state?.View.Tick ?? 0;

        /// <summary>The time to draw others at in this frame. It trails the newest snapshot by as much as the link requires.</summary>
        public double ScreenTick => _state?.Clock.Screen ?? Tick;

        /// <summary>About the tick that the server is on now, for countdowns.</summary>
        public double ServerTick => _state?.Clock.Arrival(_now + (double.IsInfinity(_leastLatencyMs) ? 0 : _leastLatencyMs / 2)) ?? 0;

        /// <summary>
        /// Whether nothing in view has changed for a while. The server then sends only two or three snapshots a second, so
        /// <see cref="Tick"/> moves in steps. The other ticks and <see cref="Client.Tick"/> go on as ever.
        /// </summary>
        public bool AtRest => _state?.View.RestTicks > 0;

        /// <summary>How fast game time runs: 1, or less on a server that is overloaded.</summary>
        public double Speed => 1 - (_state?.View.Header.Slowdown ?? 0) / 256.0;

        /// <summary>The avatar as the newest snapshot has it.</summary>
        public Body Confirmed => _state?.View.Header.Body ?? default;

        /// <summary>The avatar after every input that has been sent.</summary>
        public Body Predicted => _state?.Prediction?.Body ?? Confirmed;

        /// <summary>Where to draw the avatar in this frame: <see cref="Predicted"/>, with steps and corrections blended in.</summary>
        public Body Smoothed => _state?.Prediction?.Smoothed(_now) ?? Confirmed;

        public Stats Stats { get; } = new Stats();

        internal Guard Guard { get; } = new Guard();

        /// <summary>Is told when there is something new to flush.</summary>
        internal Action? OnSend { get; set; }

        private State Current => _state ?? throw new InvalidOperationException("the client has not been welcomed yet: poll it, and wait for its Welcomed event");

        private double TickMs => World.TickMs / Speed;

        private ushort Seen => (ushort)(long)Math.Round(ScreenTick);

        private bool IsSilent => Current.Clock.IsSilent(_now, Tick, Current.View.RestTicks);

        /// <summary>Returns an entity in view, or null. In the handler of a notice, its source counts even if it is about to leave.</summary>
        public Entity? Find(EntityId id) => _state != null && _state.View.ById.TryGetValue(id, out Entity? entity) ? entity : Leaving(id);

        /// <summary>Returns shared state, or throws <see cref="KeyNotFoundException"/>. The record holds until the next welcome.</summary>
        public Record Global(string name)
        {
            foreach (Record global in Current.View.Globals)
            {
                if (global.Name == name) return global;
            }
            throw new KeyNotFoundException($"no global named \"{name}\" has a field tagged all; the game sends: {string.Join(", ", World.Globals.Select(global => global.Name))}");
        }

        /// <inheritdoc cref="World.Shared"/>
        public JsonValue Shared(string name) => World.Shared(name);

        /// <summary>Makes the avatar answer per-tick inputs at once, by a copy of the game's rule. It lasts through welcomes.</summary>
        public void Predict(MovementRule rule)
        {
            _rule = (body, input) => Guard.Call(rule, body, input);
            if (_state != null) _state.Prediction = new Prediction(_rule, _state.Outbox, Confirmed);
        }

        /// <summary>Sends an input, without blocking. While the client reconnects, reliable inputs wait and others are lost.</summary>
        /// <exception cref="ArgumentException">The server would refuse it.</exception>
        /// <exception cref="InvalidOperationException">The client has ended or is logging out, or 1 MiB of reliable inputs are waiting.</exception>
        public void Send(GameInput input)
        {
            MessageType type = Encoder.WriteInput(_item.Clear(), World, input);
            if (type.Reliable)
            {
                if (_ended) throw new InvalidOperationException($"the input \"{input.Name}\" cannot be sent, since the client has ended or is logging out");
                _reliable.Add(World, type, _item.Span, Seen);
            }
            else if (!_ended && Current.Outbox.Hold.Offer(type, _item.Span, AtRest))
            {
                QueueLastInput();
            }
            OnSend?.Invoke();
        }

        /// <summary>Sends up to 400 bytes to the players who see the avatar. They may be lost.</summary>
        public void Relay(ReadOnlySpan<byte> data)
        {
            Current.Outbox.AddRelay(data);
            OnSend?.Invoke();
        }

        internal void SetTime(double now) => _now = now;

        /// <summary>Lets every entity leave, the avatar last, and starts afresh.</summary>
        internal void Begin(Welcome welcome, bool sameConnection)
        {
            if (_state?.View is View old)
            {
                // On the same connection the world has undone the ticks of held notices.
                if (sameConnection) old.Notices.DropAll();
                else old.Notices.ReleaseAll();
                Deliver();
                for (int slot = old.Slots.Count - 1; slot >= 0; slot--)
                {
                    old.Despawn(slot, LeaveReason.Reset);
                    Deliver();
                }
            }
            welcome.World.OnMistake = ReportMistake;
            _state = new State(welcome, _events);
            if (_rule != null) _state.Prediction = new Prediction(_rule, _state.Outbox, default);
            _leastLatencyMs = double.PositiveInfinity;
            _reliable.Begin(welcome, sameConnection);
        }

        /// <summary>Refuses further inputs.</summary>
        internal void StopSending() => _ended = true;

        /// <summary>Gives up on the reliable inputs that are left.</summary>
        internal void End()
        {
            _ended = true;
            _reliable.End();
        }

        /// <summary>A snapshot that is older than the newest is never acknowledged, so reordering looks like loss, which the server makes up for.</summary>
        internal void ReceiveDatagram(ReadOnlySpan<byte> datagram)
        {
            if (datagram.IsEmpty || (datagram[0] & 15) != DatagramType.Snapshot) return;
            if (!Current.Sequencer.AddSnapshot(new Reader(datagram.Slice(1)))) Stats.StaleSnapshots++;
            ApplySnapshots();
        }

        internal void ReceiveMessage(ReadOnlySpan<byte> message)
        {
            var from = new Reader(message);
            switch (from.U8())
            {
                case StreamType.State:
                    Current.Sequencer.AddMessage(from);
                    break;
                case StreamType.Notice:
                    Current.View.Notices.FromStream(from);
                    break;
                case StreamType.Taken:
                    // After the last count no snapshot will come to release them.
                    if (_reliable.Confirm(ref from)) Current.View.Notices.ReleaseAll();
                    break;
                case StreamType.Switch:
                    _reliable.Switch(ref from);
                    break;
                case StreamType.Refused:
                    ReportMistake("the server has dropped an input: " + System.Text.Encoding.UTF8.GetString(from.Rest));
                    break;
            }
            Deliver();
            ApplySnapshots();
        }

        /// <summary>Returns whether a per-tick input is due, and counts it.</summary>
        internal bool TakeTick() => Self != null && !_ended && !IsSilent && Current.Outbox.Schedule.Take(_now);

        internal void AdvanceScreen() => _state?.Clock.AdvanceScreen(_now);

        internal void Flush(ISink sink)
        {
            _reliable.Flush(sink);
            if (_state?.Outbox is not Outbox outbox) return;
            double pauseMs = Hold.PauseTicks * TickMs;
            if (outbox.Hold.Release(_now, pauseMs)) QueueLastInput();
            // At rest there are no snapshots whose acknowledgements would repeat a lost input.
            bool repeat = AtRest && outbox.Count > 0 && _now - outbox.SentAt > pauseMs && !IsSilent;
            // The rest of an incomplete snapshot waits for the acknowledgement.
            outbox.Flush(_now, _state.View.Ack, repeat || (_state.View.Header.Incomplete && outbox.Unacknowledged > 0), sink);
        }

        private void QueueLastInput()
        {
            PendingInput last = Current.Outbox.Hold.Last, pending = Current.Outbox.Add(last.Type, last.Item.Span, Seen);
            Current.Prediction?.Advance(pending, _now, TickMs);
        }

        private void ApplySnapshots()
        {
            State state = Current;
            while (state.Sequencer.TryPeek(out Header header))
            {
                bool rested = AtRest; // then the gap is no reason to draw later
                (bool newTick, bool placed) = state.View.BeginSnapshot(header);
                if (newTick)
                {
                    Stats.Snapshots++;
                    state.Clock.Observe(Tick, rested ? 1 : state.View.Gap, _now, TickMs);
                    state.Outbox.Schedule.Observe(Tick, _now, TickMs);
                }
                state.Outbox.Unacknowledged++;
                state.Sequencer.ApplyTo(state.View);
                Reconcile(state, header, placed);
                Deliver();
                Guard.Call(SnapshotApplied);
            }
        }

        private void Reconcile(State state, in Header header, bool placed)
        {
            bool rebuilt = state.HasBuildings && state.Terrain.PlaceBuildings(state.View.Slots);
            PendingInput? newest = null;
            while (header.Input is ushort last && state.Outbox.TakeConfirmed(last) is PendingInput input)
            {
                _leastLatencyMs = Math.Min(_leastLatencyMs, _now - input.SentAt);
                Stats.InputLatencyMs += (_now - input.SentAt - Stats.InputLatencyMs) / Math.Min(++Stats.ConfirmedInputs, 16);
                state.Prediction?.Confirm(input);
                newest = input;
            }
            if (state.Outbox.Oldest is PendingInput missing) state.Outbox.Schedule.Missing(missing, Tick);
            if (newest != null) state.Outbox.Schedule.Confirmed(newest, Tick);
            if (state.Prediction is not Prediction prediction) return;
            bool wrong = !placed && prediction.Differs(header.Body, World.TickMs);
            if (wrong) Stats.Corrections++;
            if (placed) prediction.Place(header.Body);
            // Pending inputs will meet the new buildings, which their confirmation would show only a round trip later.
            else if (wrong || rebuilt) prediction.Correct(header.Body, _now);
        }

        /// <summary>All that starts afresh with a welcome.</summary>
        private sealed class State
        {
            public State(Welcome welcome, EventQueue events)
            {
                Welcome = welcome;
                View = new View(welcome.World, welcome.Tick, events);
                Clock = new Clock(welcome.Tick);
                Terrain = new ObstacleMap(welcome.World.StaticObstacles);
                HasBuildings = welcome.World.Kinds.Any(kind => kind.Obstacle != null);
            }

            public Welcome Welcome { get; }
            public View View { get; }
            public Clock Clock { get; }
            public ObstacleMap Terrain { get; }
            public bool HasBuildings { get; }
            public Sequencer Sequencer { get; } = new Sequencer();
            public Outbox Outbox { get; } = new Outbox();
            public Prediction? Prediction { get; set; }
        }
    }
}
