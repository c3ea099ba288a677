using System;
using System.Collections.Generic;
using System.Runtime.ExceptionServices;

namespace Worldmesh
{
    /// <summary>
    /// Calls the game's code, and keeps what that throws until the end of the poll. An exception in the middle of a
    /// snapshot would leave the rest of it acknowledged but not delivered.
    /// </summary>
    internal sealed class Guard
    {
        private readonly List<Exception> _thrown = new List<Exception>();

        public void Rethrow()
        {
            if (_thrown.Count == 0) return;
            Exception error = _thrown.Count == 1 ? _thrown[0] : new AggregateException(_thrown);
            _thrown.Clear();
            ExceptionDispatchInfo.Throw(error);
        }

        public void Call(Action? handler)
        {
            try { handler?.Invoke(); }
            catch (Exception error) { _thrown.Add(error); }
        }

        public void Call<T>(Action<T>? handler, T argument)
        {
            try { handler?.Invoke(argument); }
            catch (Exception error) { _thrown.Add(error); }
        }

        public void Call<T1, T2>(Action<T1, T2>? handler, T1 first, T2 second)
        {
            try { handler?.Invoke(first, second); }
            catch (Exception error) { _thrown.Add(error); }
        }

        // Ref structs cannot be type arguments, so each of these needs its own.
        public void Call(NoticeHandler? handler, Notice notice)
        {
            try { handler?.Invoke(notice); }
            catch (Exception error) { _thrown.Add(error); }
        }

        public void Call(RelayHandler? handler, Entity from, ReadOnlySpan<byte> data)
        {
            try { handler?.Invoke(from, data); }
            catch (Exception error) { _thrown.Add(error); }
        }

        public void Call(FieldHandler? handler, Entity entity, FieldChange change)
        {
            try { handler?.Invoke(entity, change); }
            catch (Exception error) { _thrown.Add(error); }
        }

        public void Call(ItemHandler? handler, Entity entity, ItemChange change)
        {
            try { handler?.Invoke(entity, change); }
            catch (Exception error) { _thrown.Add(error); }
        }

        public Body Call(MovementRule rule, Body body, Message input)
        {
            try { return rule(body, input); }
            catch (Exception error) { _thrown.Add(error); }
            return body;
        }
    }
}
