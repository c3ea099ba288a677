package mesh

import (
	"errors"
	"slices"

	"github.com/worldmesh/worldmesh/internal/codec"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/exchange"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

// parcel is what one node has for another when the layout changes. Every node sends every other
// one, if only an empty one, so its arrival also says that nothing more comes under the old layout.
type parcel struct {
	// shares have the Transfers and Events of the receiver's new blocks.
	shares map[int]*exchange.Batch
	// around has the Ghosts that those may need, and buried a Tombstone for each of its Ghosts.
	around, buried *exchange.Batch
	// legacy is that of a node that leaves. One that joins gets the posts that it has not heard but
	// needs, and who is online.
	legacy core.Backlog
	posts  []*exchange.Far
	online []world.ID
}

// pack sends every other node its parcel.
func (p *port) pack(old *topology, v *move) {
	next := v.top.layout
	p.mu.Lock()
	var underWay [][]byte
	for _, day := range p.posts {
		if day.tick+p.mesh.rules.FarTicks >= v.top.first {
			underWay = append(underWay, day.posts...)
		}
	}
	p.mu.Unlock()

	for _, node := range p.others(old.layout, next) {
		var legacy core.Backlog
		if node == next.Leader() && !next.Has(p.mesh.Node()) {
			legacy, v.legacy = v.legacy, core.Backlog{}
		}
		var missed [][]byte
		var online []world.ID
		if !old.layout.Has(node) {
			if missed = underWay; old.leads {
				missed, online = slices.Concat(missed, encodeEvents(v.posts)), v.common.Online
			}
		}
		b := appendLegacy(v.appendShares(nil, old, node), legacy)
		b = codec.AppendList(b, missed, func(b []byte, post *[]byte) []byte { return codec.AppendBytes(b, *post) })
		b = codec.AppendList(b, online, func(b []byte, id *world.ID) []byte { return codec.AppendU64(b, *id) })
		p.send(p.peer(node), parcelMessage, b, true)
	}
}

// encodeEvents encodes posts that have arrived, of which only the events are still of use.
func encodeEvents(posts []*exchange.Far) (encoded [][]byte) {
	for _, far := range posts {
		encoded = append(encoded, mustEncode((&exchange.Far{Stamp: far.Stamp, Events: far.Events}).AppendBinary(nil)))
	}
	return encoded
}

func (v *move) appendShares(b []byte, old *topology, node space.NodeID) []byte {
	var indexes []int
	var around, buried exchange.Batch
	for i, block := range v.top.layout.Blocks {
		if block.Node == node && !old.keeps(block) {
			indexes = append(indexes, i)
		}
	}
	b = codec.AppendList(b, indexes, func(b []byte, i *int) []byte {
		batch := exchange.Batch{Events: v.shares[*i].Events}
		for _, row := range v.shares[*i].Owned {
			batch.Transfers = append(batch.Transfers, exchange.Transfer{Row: row, Rider: v.seats[row.Head().ID]})
		}
		return appendBatch(codec.AppendU16(b, uint16(*i)), &batch)
	})

	rules := v.mesh.rules
	for _, row := range v.common.Around {
		if slices.ContainsFunc(indexes, func(i int) bool {
			return rules.Grid.Box(v.top.layout.Blocks[i].Rect).Grow(rules.Halo()).Covers(row.Head().Pos)
		}) {
			around.Ghosts = append(around.Ghosts, row...)
		}
	}
	for i := 0; len(indexes) > 0 && i < len(v.common.Buried); i++ {
		gone := v.common.Buried[i]
		buried.Ghosts, buried.Tombstones = append(buried.Ghosts, gone.Row...), append(buried.Tombstones, exchange.Tombstone{Reason: gone.Reason})
	}
	return appendBatch(appendBatch(b, &around), &buried)
}

func appendBatch(b []byte, batch *exchange.Batch) []byte {
	return codec.AppendBytes(b, mustEncode(batch.AppendBinary(nil)))
}

func appendLegacy(b []byte, legacy core.Backlog) []byte {
	b = appendBatch(codec.AppendU64(codec.AppendU64(b, legacy.Ledger.Born), legacy.Ledger.Died), &exchange.Batch{Events: legacy.DeadLetters})
	return codec.AppendList(b, legacy.Posted, func(b []byte, post **exchange.Far) []byte {
		far := **post
		far.Travellers = slices.Clone(far.Travellers)
		for i := range far.Travellers {
			far.Travellers[i].Rider = nil // the board has those that are still needed
		}
		return codec.AppendBytes(b, mustEncode(far.AppendBinary(nil)))
	})
}

func (p *port) takeParcel(from space.NodeID, r *codec.Reader) error {
	rules := p.mesh.rules
	readBatch := func(r *codec.Reader) *exchange.Batch { return readWith(r, rules, exchange.DecodeBatch) }
	readFar := func(r *codec.Reader) *exchange.Far { return readWith(r, rules, exchange.DecodeFar) }
	got := &parcel{shares: map[int]*exchange.Batch{}}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		index := int(r.U16())
		got.shares[index] = readBatch(r)
	}
	got.around, got.buried = readBatch(r), readBatch(r)
	got.legacy = core.Backlog{Ledger: core.Ledger{Born: r.U64(), Died: r.U64()}, DeadLetters: readBatch(r).Events, Posted: codec.ReadList(r, readFar)}
	got.posts = codec.ReadList(r, readFar)
	got.online = codec.ReadList(r, func(r *codec.Reader) world.ID { return world.ID(r.U64()) })
	if n, _ := rules.CountRows(got.buried.Ghosts); n != len(got.buried.Tombstones) {
		r.Fail(errors.New("an entity is gone without a reason"))
	}
	if err := r.Finish(); err != nil {
		return err
	}
	p.mu.Lock()
	p.parcels[from] = got
	p.mu.Unlock()
	p.mesh.Stations()[0].ring()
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

// unpack adds the parcels to a move, and reports false if any is still to come.
func (p *port) unpack(v *move) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	senders := p.others(p.mesh.Layout(), v.top.layout)
	if slices.ContainsFunc(senders, func(node space.NodeID) bool { return p.parcels[node] == nil }) {
		return false
	}
	for _, node := range senders {
		v.takeParcel(p.parcels[node])
	}
	clear(p.parcels)
	return true
}

func (v *move) takeParcel(got *parcel) {
	for _, index := range v.top.local {
		if batch, share := got.shares[index], &v.shares[index]; batch != nil {
			for _, transfer := range batch.Transfers {
				share.Owned, v.seats[transfer.Row.Head().ID] = append(share.Owned, transfer.Row), transfer.Rider
			}
			share.Events = append(share.Events, batch.Events...)
		}
	}
	var row world.Row
	for rows := got.around.Ghosts; len(rows) > 0; {
		row, rows = v.mesh.rules.CutRow(rows)
		v.common.Around = append(v.common.Around, row)
	}
	rows := got.buried.Ghosts
	for _, stone := range got.buried.Tombstones {
		row, rows = v.mesh.rules.CutRow(rows)
		v.common.Buried = append(v.common.Buried, core.Buried{Row: row, Reason: stone.Reason})
	}
	v.takeBacklog(got.legacy)
	v.posts, v.common.Online = append(v.posts, got.posts...), append(v.common.Online, got.online...)
}
