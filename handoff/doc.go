// Package handoff holds the parts with which an entity passes from one region to another: the rules
// for when it moves and who owns it, the two queues that carry it, and the [Record] of the move.
// A game never needs this package. A tool that reads "handoffs --json" does.
//
// # How a handoff works
//
// One region owns each entity, and only the owner writes it. Nearby regions hold a ghost, which is
// a read-only copy that the owner sends on every tick. An entity that walks over a border changes
// owner within one tick:
//
//  1. The owner simulates it, and finds that it has left the region's [Territory]. The owner raises
//     its epoch with [NextEpoch], keeps it as a ghost so that no player's view has a gap, and puts
//     it in the batch for the neighbour that it now stands in (share, in region/commit.go).
//  2. The engine adds the player's view and pending inputs to an avatar, and pushes the batch to the
//     neighbour's [Mailbox] (internal/engine/exchange.go). A batch for another node is encoded
//     (internal/border/encoding.go) and sent over the link (internal/engine/remote.go).
//  3. The neighbour waits for all of that tick's batches (internal/engine/runner.go). It refuses a
//     copy that is [Stale], and otherwise owns the entity from the next tick on and reports a
//     [Record] (takeEntities, in region/publish.go).
//
// Nothing is acknowledged or retried. Regions tick in step with their neighbours, so each batch is
// read once, and a cluster that loses a node replays its journal on a checkpoint.
//
// # Teleports and layout changes
//
// An entity that teleports may land in any region, so it travels on the [FarLog]. It leaves the world
// (depart, in region/commit.go), and far_ticks later the region at its destination takes it
// (region/far.go).
//
// When regions split, merge or move a border, all of them stop between two ticks, and each entity
// goes to the region that now covers it (internal/engine/move.go).
package handoff
