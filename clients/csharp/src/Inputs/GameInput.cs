using System;
using System.Collections.Generic;

namespace Worldmesh
{
    /// <summary>The fields of a struct in an input, by name. Those left out are zero. Use it on one thread at a time.</summary>
    public class Fields
    {
        internal Dictionary<string, Argument> Arguments { get; } = new Dictionary<string, Argument>();

        public Argument this[string name]
        {
            get => Arguments.TryGetValue(name, out Argument argument) ? argument : default;
            set => Arguments[name] = value;
        }
    }

    /// <summary>
    /// An input to send: <c>new GameInput("walk") { ["X"] = 1.0 }</c>. Sending copies it, so one object can be changed and
    /// sent on every tick. An input that is a bare value has it in the field "Value".
    /// </summary>
    public sealed class GameInput : Fields
    {
        public GameInput(string name) => Name = name;

        public string Name { get; }
    }

    /// <summary>An input as the server will read it. It holds until the handler that was given it returns.</summary>
    public readonly ref struct Message
    {
        internal Message(MessageType type, ReadOnlySpan<byte> encoded)
        {
            Type = type;
            Fields = new Value(type.Fields, encoded);
        }

        public MessageType Type { get; }
        public string Name => Type.Name;
        public Value Fields { get; }

        public Value this[string name] => Fields[name];

        /// <summary>Makes a copy that can be kept, and sent again.</summary>
        public GameInput ToInput()
        {
            var input = new GameInput(Name);
            Argument.CopyFields(Fields, input);
            return input;
        }
    }
}
