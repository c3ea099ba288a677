using System;
using System.Collections.Generic;

namespace Worldmesh
{
    // The replica's events, and their delivery. None is raised before a whole snapshot has been applied.
    public sealed partial class Replica
    {
        private const int MaxRememberedMistakes = 256;

        private readonly EventQueue _events = new EventQueue();
        private readonly HashSet<string> _mistakes = new HashSet<string>();
        private readonly ItemHandler _tellItem;

        // The index of the event that is being delivered.
        private int _delivering;

        /// <summary>An entity has come into view, with all of its values. The avatar counts.</summary>
        public event Action<Entity>? Entered;

        public event Action<Entity, LeaveReason>? Left;

        /// <summary>Fields or components of an entity have changed. Motion does not count.</summary>
        public event Action<Entity>? Changed;

        /// <summary>Follows <see cref="Changed"/> for each field.</summary>
        public event FieldHandler? FieldChanged;

        /// <summary>Precedes <see cref="FieldChanged"/> of a collection. The steps lead to the right value, but need not be the game's own.</summary>
        public event ItemHandler? ItemChanged;

        /// <summary>Shared state has changed. It is zero at each welcome.</summary>
        public event Action<Record>? GlobalChanged;

        public event NoticeHandler? NoticeReceived;

        /// <summary>Another player has sent bytes, which nobody has checked.</summary>
        public event RelayHandler? RelayReceived;

        /// <summary>Follows the other events of each snapshot.</summary>
        public event Action? SnapshotApplied;

        /// <summary>The client has given up on a reliable input.</summary>
        public event Action<GameInput, UndeliveredReason>? Undelivered;

        /// <summary>The client can prove the server wrong.</summary>
        public event Action<string>? ViewError;

        /// <summary>
        /// The program has read a misspelt field, or sent an input that the server has dropped. Each is told once.
        /// Without a handler they go to standard error.
        /// </summary>
        public event Action<string>? Mistake;

        private void Deliver()
        {
            for (_delivering = 0; _delivering < _events.Count; _delivering++)
            {
                Event next = _events[_delivering];
                switch (next.Kind)
                {
                    case EventKind.Enter:
                        ((Entity)next.Subject).EnterIsQueued = false;
                        Guard.Call(Entered, (Entity)next.Subject);
                        break;
                    case EventKind.Leave:
                        Guard.Call(Left, (Entity)next.Subject, next.Reason);
                        break;
                    case EventKind.Change:
                        TellChanges((Entity)next.Subject);
                        break;
                    case EventKind.Global:
                        var global = (Record)next.Subject;
                        if (_events.HasChanged(global)) Guard.Call(GlobalChanged, global);
                        Array.Clear(global.Saved, 0, global.Saved.Length);
                        break;
                    case EventKind.Notice:
                        Guard.Call(NoticeReceived, new Notice((MessageType)next.Subject, _events.Data(next.Data), next.Source, next.Tick));
                        break;
                    case EventKind.Relay:
                        Guard.Call(RelayReceived, (Entity)next.Subject, _events.Data(next.Data));
                        break;
                    case EventKind.ViewError:
                        Stats.ViewErrors++;
                        Guard.Call(ViewError, (string)next.Subject);
                        break;
                }
            }
            _events.Clear();
        }

        private void TellChanges(Entity entity)
        {
            entity.ChangeIsQueued = false;
            bool changed = _events.HasChanged(entity.Fields);
            foreach (Record component in entity.Components) changed |= _events.HasChanged(component);
            if (!changed) return;
            Guard.Call(Changed, entity);
            TellFields(entity, entity.Fields, null);
            foreach (Record component in entity.Components) TellFields(entity, component, component.Name);
        }

        private void TellFields(Entity entity, Record record, string? component)
        {
            for (int i = 0; i < record.Saved.Length; i++)
            {
                if (record.Saved[i] is not Range saved) continue;
                record.Saved[i] = null;
                var change = new FieldChange(component, new Value(record[i].Type, _events.Data(saved)), record[i]);
                if (ItemChanged != null) ItemSteps.Tell(entity, change, _tellItem);
                Guard.Call(FieldChanged, entity, change);
            }
        }

        /// <summary>Finds an entity that has left in this snapshot, but of which the game has yet to be told.</summary>
        private Entity? Leaving(EntityId id)
        {
            for (int i = _delivering + 1; i < _events.Count; i++)
            {
                if (_events[i] is { Kind: EventKind.Leave, Subject: Entity entity } && entity.Id == id) return entity;
            }
            return null;
        }

        private void GiveUp(GameInput input, UndeliveredReason reason, string message)
        {
            Stats.UndeliveredInputs++;
            if (Undelivered != null) Guard.Call(Undelivered, input, reason);
            else if (reason == UndeliveredReason.Changed) ReportMistake(message); // no other event tells of it
        }

        private void ReportMistake(string message)
        {
            if (_mistakes.Count == MaxRememberedMistakes) _mistakes.Clear();
            if (!_mistakes.Add(message)) return;
            if (Mistake != null) Guard.Call(Mistake, message);
            else Console.Error.WriteLine("worldmesh: " + message);
        }
    }
}
