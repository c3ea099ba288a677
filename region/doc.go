// Package region is the API that a game is written on, and the tick that runs it.
//
// A game is ordinary single-threaded Go that never meets a border. It follows three rules, and
// the API leaves little room to break them:
//
//   - It reads other entities as they were at the end of the last tick, within its reach.
//   - It writes only the entity that is being stepped.
//   - It affects others by events.
//
// Regions call game code concurrently, so whatever it captures, such as settings or terrain, must
// be read-only. It must not read a clock, use randomness other than [Ctx.Rand], or depend on the
// order of a map. Then the same inputs give the same world on any layout and any number of cores,
// and "sim --compare" names the place where they do not.
//
// # Declaring
//
// A define function receives a [Game]. It declares kinds of entity with [NewKind], makes one the
// players' with [Kind.Avatar], and gives them work with [Game.Phase] and [Kind.Each].
// Package cmd turns that function into a server, and package regiontest into a test.
//
// # Game data
//
// A kind's own state holds numbers, strings, ids, timers, and arrays and structs of those. A [Component]
// holds what is large or grows. It and every message may also have slices, a [Map], []byte, and pointers
// for what is optional. A string takes at most 4,096 bytes and a collection 65,536 items, unless a tag
// such as `mesh:"max=100"` says otherwise.
//
// # Moving, creating and removing
//
// Change [Ctx.Body] to move. See also [Ctx.Teleport], [Kind.Spawn], [Ctx.Despawn] and [Timer].
// [Ctx.Terrain] has the obstacles, buildings among them. [KindOptions] can make a spawn claim a tile, and
// [Ctx.SetOwner] gives an entity away.
//
// # Looking around
//
// [Ctx.Find], [Ctx.Within], [Ctx.Nearest] and [Ctx.Sweep] see across borders, and [Kind.Read]
// returns the state of what they find. [Ctx.SetTeam] and the Sight of [KindOptions] decide what players are sent.
//
// # Messages
//
// An [Input] goes from a player to their avatar, an [Event] from entity to entity, and a [Notice]
// from an entity to clients. A [Service] is a call to the world outside, and a [Command] one from there.
// [Mail] is durable, and reaches any space, a player who is offline, or a [Record], such as a guild.
//
// # Saving
//
// Fields tagged "saved" last from one login to the next. See [Kind], [AvatarHooks] and
// [Kind.Migrate].
//
// # Faults
//
// If game code panics, or leaves a NaN in an entity, that entity's tick is undone and logged, and run
// again without the input or event that caused it. A player whose code keeps failing is logged out.
// The world goes on.
package region
