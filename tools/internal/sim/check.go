package sim

import (
	"fmt"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// stepOf returns a tick's place in the run, from 1.
func stepOf(tick world.Tick) int { return int(tick-firstTick) + 1 }

func describeTick(tick world.Tick) string {
	return fmt.Sprintf("tick %d (step %d)", tick, stepOf(tick))
}

// violate counts something that a check found wrong, and describes it if it is among the first.
func (r *Result) violate(tick world.Tick, check, format string, args ...any) {
	if r.Violations++; len(r.Problems) < maxProblems {
		r.add(0, fmt.Sprintf("%s: %s: %s", describeTick(tick), check, fmt.Sprintf(format, args...)))
	}
}

// checkers judge each tick in turn. They know only what its state tells them.
type checkers struct {
	rules  *world.Rules
	result *Result
	// roster has the avatars that should be in the world.
	roster    map[world.ID]bool
	owners    map[world.ID]*ownership
	reference referenceWorld
}

// ownership is who should own an entity, and at which epoch.
type ownership struct {
	epoch  uint64
	region grid.RegionID
	node   grid.NodeID
	// placed is false until the entity has had an owner. untraced allows for one handoff without a record.
	placed, untraced bool
	seen             world.Tick
}

func newCheckers(rules *world.Rules, result *Result) checkers {
	return checkers{rules: rules, result: result, roster: map[world.ID]bool{}, owners: map[world.ID]*ownership{}, reference: newReference(rules)}
}

// inherit starts from the entities of a checkpoint.
func (c *checkers) inherit(state *tickio.State) {
	saved := tickState{tick: state.Tick}
	for _, row := range state.Rows {
		saved.owned = append(saved.owned, heldRow{row: row})
	}
	c.reference.update(&saved)
	for _, row := range state.Entities(c.rules) {
		if c.ownership(row.Head().ID).epoch = row.Meta().Epoch; row.Head().IsAvatar() {
			c.roster[row.Head().ID] = true
		}
	}
}

// judge returns how many entities there are.
func (c *checkers) judge(m *tickState) int {
	verdict := audit.Judge(c.rules, m.censuses)
	c.result.Violations += verdict.Violations()
	for _, problem := range verdict.Problems {
		c.result.add(0, describeTick(m.tick)+": audit: "+problem)
	}
	c.checkRoster(m)
	c.checkEpochs(m)
	c.checkShared(m)
	c.checkSleep(m)
	c.reference.update(m)
	for i := range m.looks {
		m.looks[i].viewer.judge(&m.looks[i], &c.reference, c.result)
	}
	return verdict.Entities
}

// checkRoster holds the avatars against the simulator's own list, which unlike the ledger owes
// nothing to the regions.
func (c *checkers) checkRoster(m *tickState) {
	for _, id := range m.joined {
		c.roster[id] = true
	}
	for _, id := range m.left {
		delete(c.roster, id)
	}
	absent := maps.Clone(c.roster)
	for _, rows := range [][]heldRow{m.owned, m.travelling} {
		for _, h := range rows {
			if head := h.row.Head(); head.IsAvatar() {
				if delete(absent, head.ID); !c.roster[head.ID] {
					c.result.violate(m.tick, "roster", "the avatar %s is in the world, and its player is not logged in", head.ID)
				}
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(absent)) {
		c.result.violate(m.tick, "roster", "the avatar %s is missing, and its player is logged in", id)
	}
}

// checkEpochs follows each entity through the tick's handoffs, in the order in which they can
// happen to it: being rebalanced, landing from a teleport, walking over a border, leaving by
// teleport. Its owner and epoch must then be what those records add up to.
func (c *checkers) checkEpochs(m *tickState) {
	c.result.Handoffs += len(m.handoffs)
	if len(m.untraced) > 0 {
		for _, d := range c.owners {
			d.untraced = slices.Contains(m.untraced, d.node)
		}
	}
	for _, cause := range []handoff.Cause{handoff.Rebalanced, handoff.Teleported, handoff.Walked} {
		for _, record := range m.handoffs {
			if record.Reason != cause {
				continue
			}
			d := c.ownership(record.Entity)
			if cause != handoff.Teleported {
				d.epoch++ // a teleport raised it as it left
			}
			if cause == handoff.Rebalanced {
				c.result.Rebalanced++
			}
			c.checkOwner(m.tick, record.Entity, d, record.From, record.Epoch)
			d.region = record.To
		}
	}
	for _, h := range m.travelling {
		id, epoch := h.row.Head().ID, h.row.Meta().Epoch
		spawned := c.owners[id] == nil && epoch == 0 && !h.row.Head().IsAvatar()
		d := c.ownership(id)
		if d.seen = m.tick; h.since == m.tick && !spawned {
			d.epoch++
			c.checkOwner(m.tick, id, d, h.region, epoch)
			c.result.Teleports++
		}
	}
	for _, h := range m.owned {
		d := c.ownership(h.row.Head().ID)
		if d.node != h.node && d.node != 0 {
			c.result.Cluster.Handoffs++
		}
		d.seen, d.node = m.tick, h.node
		c.checkOwner(m.tick, h.row.Head().ID, d, h.region, h.row.Meta().Epoch)
	}
	maps.DeleteFunc(c.owners, func(_ world.ID, d *ownership) bool { return d.seen != m.tick })
}

func (c *checkers) ownership(id world.ID) *ownership {
	d := c.owners[id]
	if d == nil {
		d = &ownership{}
		c.owners[id] = d
	}
	return d
}

func (c *checkers) checkOwner(tick world.Tick, id world.ID, d *ownership, region grid.RegionID, epoch uint64) {
	switch {
	case d.untraced && epoch == d.epoch+1:
	case epoch != d.epoch:
		c.result.violate(tick, "epoch", "%s has epoch %d, and its handoffs add up to %d", id, epoch, d.epoch)
	case d.placed && region != d.region:
		c.result.violate(tick, "epoch", "%s went from region %d to %d without a handoff", id, d.region, region)
	}
	d.epoch, d.region, d.placed, d.untraced = epoch, region, true, false
}
