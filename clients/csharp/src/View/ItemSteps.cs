using System;

namespace Worldmesh
{
    /// <summary>Finds steps from one value of a collection to the next, which may have come whole or in several differences.</summary>
    internal static class ItemSteps
    {
        public static void Tell(Entity entity, FieldChange change, ItemHandler handler)
        {
            if (change.After.Wire == WireType.Map) TellEntries(entity, change, handler);
            else if (change.After.Wire is WireType.Array or WireType.List) TellItems(entity, change, handler);
        }

        private static void TellItems(Entity entity, FieldChange change, ItemHandler handler)
        {
            // Without their common end, one insertion or removal is one step, and not a change of every item after it.
            int common = CommonEnd(change.Before, change.After), had = change.Before.Count - common, has = change.After.Count - common;
            ItemEnumerator old = change.Before.GetEnumerator(), now = change.After.GetEnumerator();
            for (int i = 0; i < Math.Max(had, has); i++)
            {
                Value before = i < had && old.MoveNext() ? old.Current : default, after = i < has && now.MoveNext() ? now.Current : default;
                if (!before.SameAs(after)) handler(entity, new ItemChange(change, Math.Min(i, has), default, before, after));
            }
        }

        private static int CommonEnd(Value a, Value b)
        {
            ItemEnumerator first = a.GetEnumerator(), second = b.GetEnumerator();
            for (int extra = a.Count - b.Count; extra > 0; extra--) first.MoveNext();
            for (int extra = b.Count - a.Count; extra > 0; extra--) second.MoveNext();
            int common = 0;
            while (first.MoveNext() && second.MoveNext()) common = first.Current.SameAs(second.Current) ? common + 1 : 0;
            return common;
        }

        private static void TellEntries(Entity entity, FieldChange change, ItemHandler handler)
        {
            EntryEnumerator old = change.Before.Entries, now = change.After.Entries;
            for (bool inOld = old.MoveNext(), inNow = now.MoveNext(); inOld || inNow;)
            {
                int order = !inNow ? -1 : !inOld ? 1 : Decoder.CompareKeys(change.After.Type!.Key!, old.Current.Key.Encoded, now.Current.Key.Encoded);
                Value before = order <= 0 ? old.Current.Value : default, after = order >= 0 ? now.Current.Value : default;
                Value key = order <= 0 ? old.Current.Key : now.Current.Key;
                if (order != 0 || !before.SameAs(after)) handler(entity, new ItemChange(change, 0, key, before, after));
                if (order <= 0) inOld = old.MoveNext();
                if (order >= 0) inNow = now.MoveNext();
            }
        }
    }
}
