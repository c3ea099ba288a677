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
	// attendedPages are those with an entity that Attended yields.
	attendedPages pageSet
	// aside has, by player, the entities that Unattend has set aside, so that a login looks at no others.
	// Some may have gone or changed hands since.
	aside map[world.ID][]Handle
	// changed are the entities that got another owner on changedAt, the last tick on which any did.
	changed   []Handle
	changedAt world.Tick
}

func (t *table) addPossession(h Handle, head *world.Head) {
	if p, i := t.pageOf(h); p.kind.Reported(head) {
		p.possessed, p.attended = p.possessed|1<<i, p.attended|1<<i
		t.owners.attendedPages.set(p, true)
		t.owners.counts[head.Owner]++
	}
}

func (t *table) removePossession(h Handle) {
	if p, i := t.pageOf(h); p.possessed>>i&1 != 0 {
		p.possessed, p.attended = p.possessed&^(1<<i), p.attended&^(1<<i)
		t.owners.attendedPages.set(p, p.attended != 0)
		owner := t.Row(h).Head().Owner
		if t.owners.counts[owner]--; t.owners.counts[owner] == 0 {
			delete(t.owners.counts, owner)
			delete(t.owners.aside, owner)
		}
	}
}

// SetOwner gives an entity that this region writes to another player, or to nobody, as of the next frame.
func (f *Frame) SetOwner(h Handle, owner world.ID) {
	head := f.Row(h).Head()
	f.removePossession(h)
	head.Owner = owner
	f.addPossession(h, head)
	f.noteNewOwner(h)
}

func (f *Frame) noteNewOwner(h Handle) {
	if o := &f.owners; o.changedAt <= f.Tick {
		o.changed, o.changedAt = o.changed[:0], f.Tick+1
	}
	f.owners.changed = append(f.owners.changed, h)
}

// OwnerChangedAfter reports whether any entity of the frame has got another owner after tick.
func (f *Frame) OwnerChangedAfter(tick world.Tick) bool { return f.owners.changedAt > tick }

// HasNewOwner reports whether an entity got its owner on the frame's tick.
func (f *Frame) HasNewOwner(h Handle) bool {
	return f.owners.changedAt == f.Tick && slices.Contains(f.owners.changed, h)
}

// SetOnline notes that an avatar has entered or left the world.
func (t *table) SetOnline(avatar world.ID, online bool) {
	if !online {
		delete(t.owners.online, avatar)
		return
	}
	t.owners.online[avatar] = struct{}{}
	for _, h := range t.owners.aside[avatar] {
		if p, i := t.pageOf(h); t.possesses(avatar, h) {
			p.attended |= 1 << i
			t.owners.attendedPages.set(p, true)
		}
	}
	delete(t.owners.aside, avatar)
}

func (t *table) possesses(player world.ID, h Handle) bool {
	p, i := t.pageOf(h)
	return p.possessed>>i&1 != 0 && t.Row(h).Head().Owner == player
}

// IsOnline reports what SetOnline last said of an avatar.
func (t *table) IsOnline(avatar world.ID) bool {
	_, online := t.owners.online[avatar]
	return online
}

// Online returns the avatars that are online, in order.
func (t *table) Online() []world.ID { return slices.Sorted(maps.Keys(t.owners.online)) }

// Attended yields the owned entities that are Kind.Reported, but for those
// that Unattend has set aside. Only the region's goroutine may call it.
func (t *table) Attended() iter.Seq[Handle] {
	return t.handlesIn(t.owners.attendedPages, func(p *page) uint64 { return p.attended })
}

// Unattend leaves an entity out of Attended until its owner comes online.
func (t *table) Unattend(h Handle) {
	p, i := t.pageOf(h)
	p.attended &^= 1 << i
	t.owners.attendedPages.set(p, p.attended != 0)
	owner := t.Row(h).Head().Owner
	aside := t.owners.aside[owner]
	aside = append(aside, h)
	if len(aside) > 2*t.owners.counts[owner] { // entities that come and go must not make it grow for ever
		slices.Sort(aside)
		aside = slices.DeleteFunc(slices.Compact(aside), func(h Handle) bool { return !t.possesses(owner, h) })
	}
	t.owners.aside[owner] = aside
}
