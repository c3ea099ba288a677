package sim

import (
	"bytes"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// waking is why a region says that it has woken an entity.
type waking uint8

const (
	notWoken waking = iota
	// wokenWhenDue is for a timer or for something near.
	wokenWhenDue
	wokenByMessage
)

func (m *tickState) takeWakings(f *frame.Frame) {
	due, others := f.Woken()
	if m.woken == nil {
		m.woken = map[world.ID]waking{}
	}
	for _, h := range due {
		m.woken[f.Row(h).Head().ID] = wokenWhenDue
	}
	for _, h := range others {
		m.woken[f.Row(h).Head().ID] = wokenByMessage
	}
}

// checkSleep works out by brute force, from the tick before, which sleepers a timer or an entity nearby should
// have woken. One that nothing has woken must be just as it was. It comes before the reference is updated.
func (c *checkers) checkSleep(m *tickState) {
	var sleepers, wakers []*entity
	for _, e := range c.reference.all {
		if e.row.Head().Sleep.Asleep() {
			sleepers = append(sleepers, e)
		} else if e.row.Head().IsAvatar() || e.kind.Sight > 0 || e.kind.Wakes {
			wakers = append(wakers, e)
		}
	}
	if len(sleepers) == 0 || c.reference.tick+1 != m.tick {
		return
	}
	now := make(map[world.ID]world.Row, len(m.owned))
	for _, h := range m.owned {
		now[h.row.Head().ID] = h.row
	}
	var packed []byte
	for _, e := range sleepers {
		cause, row := c.causeToWake(e, wakers, m.tick), now[e.id]
		switch woken := m.woken[e.id]; {
		case cause != "" && woken != wokenWhenDue:
			c.result.violate(m.tick, "sleep", "the %s %s has slept through %s", e.kind.Name, e.id, cause)
		case cause == "" && woken == wokenWhenDue:
			c.result.violate(m.tick, "sleep", "the %s %s was woken with no timer due and nothing near", e.kind.Name, e.id)
		case woken != notWoken:
			c.result.Wakings++
		case row.IsZero():
			c.result.violate(m.tick, "sleep", "the %s %s has gone in its sleep", e.kind.Name, e.id)
		default:
			c.result.TicksSlept++
			if packed = e.kind.Pack(packed[:0], row); !row.Head().Same(e.row.Head()) || !bytes.Equal(packed, e.packed) {
				c.result.violate(m.tick, "sleep", "the %s %s has changed in its sleep", e.kind.Name, e.id)
			}
		}
	}
}

// causeToWake names what should wake a sleeper on tick, apart from messages, or returns nothing.
func (c *checkers) causeToWake(e *entity, wakers []*entity, tick world.Tick) (cause string) {
	if radius := min(e.row.Head().Sleep.Radius(), c.rules.Reach); radius > 0 {
		for _, w := range wakers {
			if apart := e.pos.Sub(w.pos); apart.Dot(apart) <= radius*radius {
				return "the " + w.kind.Name + " " + w.id.String() + " near it"
			}
		}
	}
	e.kind.Whole.Leaves(e.packed, func(t *schema.Type, value []byte) {
		if t.Base == schema.Timer && world.Tick(t.Uint(value)) == tick {
			cause = "its timer"
		}
	})
	return cause
}
