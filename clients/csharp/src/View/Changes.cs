using System;

namespace Worldmesh
{
    public delegate void NoticeHandler(Notice notice);

    public delegate void RelayHandler(Entity from, ReadOnlySpan<byte> data);

    public delegate void FieldHandler(Entity entity, FieldChange change);

    public delegate void ItemHandler(Entity entity, ItemChange change);

    /// <summary>Something that the game says. It holds until the handler returns.</summary>
    public readonly ref struct Notice
    {
        internal Notice(MessageType type, ReadOnlySpan<byte> encoded, EntityId source, long tick)
        {
            Type = type;
            Fields = new Value(type.Fields, encoded);
            Source = source;
            Tick = tick;
        }

        public MessageType Type { get; }
        public string Name => Type.Name;
        public Value Fields { get; }

        /// <summary>It can be out of view, and is none for the world.</summary>
        public EntityId Source { get; }

        public long Tick { get; }

        public Value this[string name] => Fields[name];
    }

    /// <summary>A field of an entity or of one of its components that has changed. It holds until the handler returns.</summary>
    public readonly ref struct FieldChange
    {
        internal FieldChange(string? component, Value before, Value after)
        {
            Component = component;
            Before = before;
            After = after;
        }

        /// <summary>It is null for a field of the entity itself.</summary>
        public string? Component { get; }

        public string Field => After.Type!.Name;
        public Value Before { get; }
        public Value After { get; }
    }

    public enum ItemOp { Changed, Inserted, Removed }

    /// <summary>One step from the old value of an array, a list or a map to the new. It holds until the handler returns.</summary>
    public readonly ref struct ItemChange
    {
        internal ItemChange(FieldChange of, int index, Value key, Value before, Value after)
        {
            Component = of.Component;
            Field = of.Field;
            Index = index;
            Key = key;
            Before = before;
            After = after;
        }

        /// <inheritdoc cref="FieldChange.Component"/>
        public string? Component { get; }

        public string Field { get; }
        public ItemOp Op => Before.Type == null ? ItemOp.Inserted : After.Type == null ? ItemOp.Removed : ItemOp.Changed;

        /// <summary>In an array or a list, as the steps before have left it.</summary>
        public int Index { get; }

        /// <summary>In a map.</summary>
        public Value Key { get; }

        public Value Before { get; }
        public Value After { get; }
    }
}
