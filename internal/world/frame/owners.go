package frame

import (
	"iter"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
)

// owners keeps track of whose entities need reports, so that the rest cost nothing on a tick.
type owners struct {
	// online has every avatar of the world, as far as the far path has told.
	online map[world.ID]struct{}
	// counts has, by player, how many of their entities this region writes.
	counts map[world.ID]int
	// stale is set if one of those players has come online since the last call of Attended.
	stale bool
}

func (o *owners) release(owner world.ID) {
	if o.counts[owner]--; o.counts[owner] == 0 {
		delete(o.counts, owner)
	}
}

// SetOnline notes that an avatar has entered or left the world.
func (t *table) SetOnline(avatar world.ID, online bool) {
	if !online {
		delete(t.owners.online, avatar)
		return
	}
	t.owners.online[avatar] = struct{}{}
	t.owners.stale = t.owners.stale || t.owners.counts[avatar] > 0
}

// IsOnline reports what SetOnline last said of an avatar.
func (t *table) IsOnline(avatar world.ID) bool {
	_, online := t.owners.online[avatar]
	return online
}

// Online returns the avatars that are online, in order.
func (t *table) Online() []world.ID { return slices.Sorted(maps.Keys(t.owners.online)) }

// Attended yields the owned entities that belong to a player and are not avatars, but for those
// that Unattend has set aside. Only the region's goroutine may call it.
func (t *table) Attended() iter.Seq[Handle] {
	if t.owners.stale {
		t.owners.stale = false
		for h := range handles(t.pages, func(p *page) uint64 { return p.possessed &^ p.attended }) {
			if p, i := t.pageOf(h); t.IsOnline(t.Row(h).Head().Owner) {
				p.attended |= 1 << i
			}
		}
	}
	return handles(t.pages, func(p *page) uint64 { return p.attended })
}

// Unattend leaves an entity out of Attended until its owner comes online.
func (t *table) Unattend(h Handle) {
	p, i := t.pageOf(h)
	p.attended &^= 1 << i
}
