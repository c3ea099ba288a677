using System;
using System.Collections.Generic;
using System.Linq;

namespace Worldmesh
{
    /// <summary>What the code from the "bindings" command needs of a server and of the library. It never changes.</summary>
    public sealed class Bindings
    {
        private readonly (string Sort, string Name, string Type)[] _parts;

        /// <summary>
        /// A component belongs to the kind before it, and a field, whose name is a path through structs and collections,
        /// to whatever came last that is no field.
        /// </summary>
        public Bindings((string Sort, string Name, string Type)[] parts) => _parts = parts.ToArray();

        /// <summary>Returns the fields that the last input had in this place, or new ones.</summary>
        public static Fields Struct(Argument last) => last.Reference as Fields ?? new Fields();

        /// <summary>Converts a list, into the last input's array if that has the same length.</summary>
        public static Argument List<T>(IReadOnlyList<T>? list, Argument last, Func<T, Argument, Argument> convert)
        {
            if (list == null) return default;
            Argument[] items = last.Reference is Argument[] old && old.Length == list.Count ? old : new Argument[list.Count];
            for (int i = 0; i < items.Length; i++) items[i] = convert(list[i], items[i]);
            return items;
        }

        public static Argument Map<TKey, TValue>(IReadOnlyDictionary<TKey, TValue>? map, Func<TKey, Argument> key, Func<TValue, Argument> value) =>
            map?.Select(entry => KeyValuePair.Create(key(entry.Key), value(entry.Value))).ToArray();

        /// <summary>Makes a client that checks these bindings, and then what the options check.</summary>
        public Client NewClient(ClientOptions options)
        {
            ClientOptions own = options.Copy();
            Func<World, string?>? next = options.CheckWorld;
            own.CheckWorld = world => Check(world) ?? next?.Invoke(world);
            return new Client(own);
        }

        /// <summary>Names the first part that the server lacks, or has with another type.</summary>
        private string? Check(World world)
        {
            (KindType? kind, FieldType? record, string owner) = (null, null, "");
            foreach ((string sort, string name, string wanted) in _parts)
            {
                string what = $"the {sort} \"{name}\"", found = "";
                switch (sort)
                {
                    case "field":
                        what = $"the field {name} of {owner}";
                        found = FieldAt(record, name) is FieldType field ? Describe(field) : "missing";
                        break;
                    case "kind":
                        kind = world.Kinds.FirstOrDefault(known => known.Name == name);
                        (record, found) = (kind?.Fields, kind?.IsAvatar == true ? "the avatar" : "not the avatar");
                        break;
                    case "component":
                        record = kind?.Components.FirstOrDefault(known => known.Name == name);
                        what += $" of the kind \"{kind?.Name}\"";
                        break;
                    case "input":
                        MessageType? input = world.Inputs.FirstOrDefault(known => known.Name == name);
                        (record, found) = (input?.Fields, (input?.Reliable == true ? "reliable" : "per-tick") + (input?.Bare == true ? " and bare" : ""));
                        break;
                    default:
                        record = (sort == "global" ? world.Globals : world.Notices.Select(notice => notice.Fields)).FirstOrDefault(known => known.Name == name);
                        break;
                }
                if (sort != "field") owner = what;
                if (record != null && found == wanted) continue;
                string difference = record != null ? $"{wanted} in the bindings, but {found}" : "in the bindings, but missing";
                return $"{what} is {difference} on the server: generate the bindings again";
            }
            return null;
        }

        private static FieldType? FieldAt(FieldType? type, string path)
        {
            foreach (string name in path.Split('.'))
            {
                while (type?.Of != null) type = type.Of;
                type = type?.Find(name);
            }
            return type;
        }

        private static string Describe(FieldType type) => type.Wire switch
        {
            WireType.Int or WireType.Uint or WireType.Float => $"{type.TypeName}{8 * type.Size}",
            WireType.Text => "string",
            WireType.Array => $"array of {type.Length} {Describe(type.Of!)}",
            WireType.List => $"list of {Describe(type.Of!)}",
            WireType.Map => $"map of {Describe(type.Key!)} to {Describe(type.Of!)}",
            WireType.Optional => $"optional {Describe(type.Of!)}",
            _ => type.TypeName,
        };
    }
}
