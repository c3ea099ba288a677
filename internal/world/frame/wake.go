package frame

import (
	"container/heap"
	"math/bits"

	"github.com/worldmesh/worldmesh/internal/base/rangefilter"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

// WakeDue wakes the owned sleepers whose timer is due on the coming tick, or that have an entity near which
// wakes others. It must come before any game code.
func (f *Frame) WakeDue() {
	f.woken = world.Emptied(f.woken)
	for a := &f.alarms; len(a.queue) > 0 && a.queue[0].due <= f.Tick+1; {
		h := a.queue[0].handle
		if a.set(h, 0); f.Owns(h) && f.Row(h).Head().Sleep.Asleep() {
			f.Wake(h)
			f.setAlarm(h) // it may fall asleep again unchanged, with a later timer running
		}
	}
	if f.sleepers.watchful > 0 {
		f.wakeNear()
	}
	f.wokenDue = len(f.woken)
}

// wakeNear looks from each entity that wakes others, since those are awake and cost a tick something anyway.
func (f *Frame) wakeNear() {
	s, worldGrid := &f.sleepers, &f.rules.Grid
	if s.epoch++; s.epoch == 0 {
		clear(s.marks)
		s.epoch = 1
	}
	half := geom.Vec3{X: s.widest + 0.01, Y: s.widest + 0.01, Z: s.widest + 0.01} // so that rounding cannot leave out a cell
	low, high := grid.Cell{Z: -1}, grid.Cell{}
	awake := f.Awake()
	for i := range awake {
		if kind := f.rules.Kinds[awake[i].Kind]; kind != f.rules.Avatar && !kind.Wakes && kind.Sight == 0 {
			continue
		}
		at := awake[i].Pos
		from, to := worldGrid.CellOf(worldGrid.Bounds.Clamp(at.Sub(half))), worldGrid.CellOf(worldGrid.Bounds.Clamp(at.Add(half)))
		if from != low || to != high {
			low, high, s.around = from, to, s.around[:0]
			for cell := range s.cellsIn(low, high) {
				if cell.watchful > 0 {
					s.around = append(s.around, cell)
				}
			}
		}
		for _, cell := range s.around {
			f.wakeInCell(cell, at)
		}
	}
	clear(s.around[:cap(s.around)])
}

func (f *Frame) wakeInCell(cell *sleepingCell, at geom.Vec3) {
	s, circle := &f.sleepers, rangefilter.Around(at.X, at.Y, cell.widest)
	for first := cell.Start; first < cell.End; first += rangefilter.Run {
		end := min(first+rangefilter.Run, cell.End)
		for found := circle.Unmarked(f.X[first:end], f.Y[first:end], s.marks[first:end], s.epoch); found != 0; found &= found - 1 {
			place := int(first) + bits.TrailingZeros64(found)
			entry, radius := &f.Index[place], s.radii[place]
			if radius == 0 {
				s.marks[place] = s.epoch
			} else if apart := entry.Pos.Sub(at); apart.Dot(apart) <= radius*radius {
				s.marks[place] = s.epoch
				f.Wake(entry.Handle)
			}
		}
	}
}

// setAlarm notes when a timer is to wake an owned entity that is asleep in the coming frame.
func (f *Frame) setAlarm(h Handle) {
	f.alarms.set(h, f.Kind(h).NextTimer(f.Row(h), f.Tick+1, &f.alarms.scratch))
}

// alarms is a heap with at most one item for each handle. An item stays when its entity wakes or leaves.
type alarms struct {
	queue []alarm
	// places has, by handle, the index in queue plus one.
	places  []int32
	scratch []byte
}

type alarm struct {
	due    world.Tick
	handle Handle
}

// set replaces an entity's alarm. With a due of zero it has none.
func (a *alarms) set(h Handle, due world.Tick) {
	i := -1
	if int(h) < len(a.places) {
		i = int(a.places[h]) - 1
	}
	switch {
	case due == 0 && i < 0:
	case due == 0:
		heap.Remove(a, i)
	case i < 0:
		a.places = append(a.places, make([]int32, max(int(h)+1-len(a.places), 0))...)
		heap.Push(a, alarm{due, h})
	default:
		a.queue[i].due = due
		heap.Fix(a, i)
	}
}

// Len implements heap.Interface.
func (a *alarms) Len() int { return len(a.queue) }

// Less implements heap.Interface.
func (a *alarms) Less(i, j int) bool { return a.queue[i].due < a.queue[j].due }

// Swap implements heap.Interface.
func (a *alarms) Swap(i, j int) {
	a.queue[i], a.queue[j] = a.queue[j], a.queue[i]
	a.places[a.queue[i].handle], a.places[a.queue[j].handle] = int32(i+1), int32(j+1)
}

// Push implements heap.Interface.
func (a *alarms) Push(item any) {
	added, _ := item.(alarm)
	a.queue = append(a.queue, added)
	a.places[added.handle] = int32(len(a.queue))
}

// Pop implements heap.Interface. Nobody needs the item.
func (a *alarms) Pop() any {
	last := len(a.queue) - 1
	a.places[a.queue[last].handle], a.queue = 0, a.queue[:last]
	return nil
}
