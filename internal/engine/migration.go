package engine

import (
	"errors"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// migration is what one node has for another when the layout changes. Every node sends every other
// one, if only an empty one, so its arrival also says that all the ticks of the old layout have come.
type migration struct {
	// shares have the Transfers and Events of the receiver's new blocks.
	shares map[int]*border.Batch
	// held has the durable messages whose home those are.
	held []world.Event
	// around has the Ghosts that those may need, and removed a Tombstone for each of its Ghosts.
	around, removed *border.Batch
	// leftovers is that of a node that leaves. farEntries are the sender's that are under way.
	// A node that joins gets who is online, and what all regions share.
	leftovers  tickio.Backlog
	farEntries []*border.Far
	online     []world.ID
	shared     []world.Event
}

// pack sends every other node its migration.
func (p *remote) pack(old *topology, v *move) {
	next := v.top.layout
	underWay := p.takeUnderWay(old, v)
	for _, node := range p.others(old.layout, next) {
		var leftovers tickio.Backlog
		if node == next.Leader() && !next.Has(p.engine.Node()) {
			leftovers, v.leftovers = v.leftovers, tickio.Backlog{}
		}
		if node == next.Leader() {
			leftovers.Steps = old.stepsDone()
		}
		var online []world.ID
		var shared border.Batch
		if !old.layout.Has(node) && old.leads {
			online, shared.Events = v.common.Online, v.common.Shared
		}
		b := v.appendLeftovers(v.appendShares(nil, old, node), leftovers)
		b = codec.AppendList(b, underWay, func(b []byte, farEntry *[]byte) []byte { return codec.AppendBytes(b, *farEntry) })
		b = codec.AppendList(b, online, func(b []byte, id *world.ID) []byte { return codec.AppendU64(b, *id) })
		p.sendBulk(p.peer(node), migrationMessage, v.appendBatch(b, &shared))
	}
}

// takeUnderWay puts this node's entries that the next far log needs in the move, and returns them encoded for all
// other nodes. What those were sent was addressed for the old layout.
func (p *remote) takeUnderWay(old *topology, v *move) (encoded [][]byte) {
	rules := p.engine.rules
	take := func(entry sentEntry) {
		v.farEntries, encoded = append(v.farEntries, entry.local), append(encoded, mustEncode(entry.encoded.Append(nil, rules)))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, slot := range p.farEntries {
		for i := 0; slot.tick+rules.FarTicks >= v.top.first && i < len(slot.farEntries); i++ {
			take(slot.farEntries[i])
		}
	}
	// Of those that have arrived, an entity that is about to land may have missed some events.
	for _, s := range old.runners {
		for _, far := range s.region.Backlog().Published {
			if far == nil || far.Tick+rules.FarTicks >= v.top.first {
				continue
			}
			if missed := slices.DeleteFunc(slices.Clone(far.Events), func(e world.Event) bool { return e.Target != 0 && !e.Returned }); len(missed) > 0 {
				rest := &border.Far{Stamp: far.Stamp, Events: missed}
				take(sentEntry{rest, rest})
			}
		}
	}
	return encoded
}

func (v *move) appendShares(b []byte, old *topology, node grid.NodeID) []byte {
	var indexes []int
	var around, removed, held border.Batch
	for i, block := range v.top.layout.Blocks {
		if block.Node == node && !old.keeps(block) {
			indexes, held.Events = append(indexes, i), append(held.Events, v.shares[i].Held...)
		}
	}
	b = codec.AppendList(b, indexes, func(b []byte, i *int) []byte {
		batch := border.Batch{Events: v.shares[*i].Events}
		for _, row := range v.shares[*i].Owned {
			batch.Transfers = append(batch.Transfers, border.Transfer{Row: row, ClientState: v.clientStates[row.Head().ID]})
		}
		return v.appendBatch(codec.AppendU16(b, uint16(*i)), &batch)
	})

	rules := v.engine.rules
	for _, row := range v.common.Around {
		if slices.ContainsFunc(indexes, func(i int) bool {
			return rules.Grid.Box(v.top.layout.Blocks[i].Rect).Grow(rules.Halo()).Covers(row.Head().Pos)
		}) {
			kind := rules.KindOf(row)
			around.Ghosts.Add(kind, kind.Ghost(row, nil))
		}
	}
	for i := 0; len(indexes) > 0 && i < len(v.common.Removed); i++ {
		gone := v.common.Removed[i]
		kind := rules.KindOf(gone.Row)
		removed.Ghosts.Add(kind, kind.Ghost(gone.Row, gone.Row.Extra))
		removed.Tombstones = append(removed.Tombstones, border.Tombstone{Reason: gone.Reason})
	}
	return v.appendBatch(v.appendBatch(v.appendBatch(b, &around), &removed), &held)
}

func (v *move) appendBatch(b []byte, batch *border.Batch) []byte {
	return codec.AppendBytes(b, mustEncode(batch.Append(nil, v.engine.rules)))
}

func (v *move) appendLeftovers(b []byte, leftovers tickio.Backlog) []byte {
	b = v.appendBatch(codec.AppendU64(codec.AppendU64(b, leftovers.Ledger.Born), leftovers.Ledger.Died), &border.Batch{Events: leftovers.DeadLetters})
	b = v.appendBatch(b, &border.Batch{Events: leftovers.Held})
	b = codec.AppendList(b, leftovers.Steps, func(b []byte, name *string) []byte { return codec.AppendBytes(b, *name) })
	// The node that takes these entries over puts their travellers in its checkpoints, with their names.
	var travellers []world.ID
	for _, far := range leftovers.Published {
		for i := 0; far.Tick+v.engine.rules.FarTicks >= v.top.first && i < len(far.Travellers); i++ {
			if head := far.Travellers[i].Row.Head(); head.IsAvatar() {
				travellers = append(travellers, head.ID)
			}
		}
	}
	b = codec.AppendList(b, travellers, func(b []byte, id *world.ID) []byte {
		return codec.AppendBytes(codec.AppendU64(b, *id), v.engine.directory.Name(*id))
	})
	return codec.AppendList(b, leftovers.Published, func(b []byte, farEntry **border.Far) []byte {
		far := **farEntry
		far.Travellers = slices.Clone(far.Travellers)
		for i := range far.Travellers {
			far.Travellers[i].ClientState = nil // the far log has those that are still needed
		}
		return codec.AppendBytes(b, mustEncode(far.Append(nil, v.engine.rules)))
	})
}

func (p *remote) takeMigration(from grid.NodeID, r *codec.Reader) error {
	rules := p.engine.rules
	readBatch := func(r *codec.Reader) *border.Batch { return readWith(r, rules, border.DecodeBatch) }
	readFar := func(r *codec.Reader) *border.Far { return readWith(r, rules, border.DecodeFar) }
	got := &migration{shares: map[int]*border.Batch{}}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		index := int(r.U16())
		got.shares[index] = readBatch(r)
	}
	got.around, got.removed, got.held = readBatch(r), readBatch(r), readBatch(r).Events
	got.leftovers = tickio.Backlog{
		Ledger: tickio.Ledger{Born: r.U64(), Died: r.U64()}, DeadLetters: readBatch(r).Events, Held: readBatch(r).Events,
		Steps: codec.ReadList(r, func(r *codec.Reader) string { return string(r.Bytes()) }),
	}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		p.engine.directory.Know(world.ID(r.U64()), string(r.Bytes()))
	}
	got.leftovers.Published = codec.ReadList(r, readFar)
	got.farEntries = codec.ReadList(r, readFar)
	got.online = codec.ReadList(r, func(r *codec.Reader) world.ID { return world.ID(r.U64()) })
	got.shared = readBatch(r).Events
	if got.removed.Ghosts.Len() != len(got.removed.Tombstones) {
		r.Fail(errors.New("an entity is gone without a reason"))
	}
	if err := r.Finish(); err != nil {
		return err
	}
	p.mu.Lock()
	p.migrations[from] = got
	p.mu.Unlock()
	p.engine.Runners()[0].wake()
	return nil
}

// readWith returns an empty value after an error.
func readWith[T any](r *codec.Reader, rules *world.Rules, decode func([]byte, *world.Rules) (*T, error)) *T {
	v, err := decode(r.Bytes(), rules)
	if err != nil {
		r.Fail(err)
		return new(T)
	}
	return v
}

// unpack adds the migrations to a move, and reports false if any is still to come.
func (p *remote) unpack(v *move) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	senders := p.others(p.engine.Layout(), v.top.layout)
	if slices.ContainsFunc(senders, func(node grid.NodeID) bool { return p.migrations[node] == nil }) {
		return false
	}
	for _, node := range senders {
		v.takeMigration(p.migrations[node])
	}
	clear(p.migrations)
	return true
}

func (v *move) takeMigration(got *migration) {
	for _, index := range v.top.local {
		if batch, share := got.shares[index], &v.shares[index]; batch != nil {
			for _, transfer := range batch.Transfers {
				share.Owned, v.clientStates[transfer.Row.Head().ID] = append(share.Owned, transfer.Row), transfer.ClientState
			}
			share.Events = append(share.Events, batch.Events...)
		}
	}
	rules, stones := v.engine.rules, got.removed.Tombstones
	v.common.Around = slices.AppendSeq(v.common.Around, got.around.Ghosts.All(rules))
	for row := range got.removed.Ghosts.All(rules) {
		v.common.Removed, stones = append(v.common.Removed, tickio.Removed{Row: row, Reason: stones[0].Reason}), stones[1:]
	}
	v.takeBacklog(got.leftovers)
	v.takeHeld(got.held)
	v.common.Shared = slices.Concat(v.common.Shared, got.shared)
	v.farEntries, v.common.Online = append(v.farEntries, got.farEntries...), append(v.common.Online, got.online...)
}
