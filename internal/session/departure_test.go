package session_test

import (
	"testing"

	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// hostCounting returns a session, and the rows with which it is told that its avatar has left.
func (w *town) hostCounting(gateway grid.NodeID) (*session.Session, *[]world.Row) {
	var rows []world.Row
	w.call(gateway)
	session := session.NewSession(w.rules, ann, func(news session.Departure) { rows = append(rows, news.Row) })
	w.nodes[gateway].Host(session, "ann")
	return session, &rows
}

func (w *town) deliverAll() {
	for range 3 {
		w.deliver(a, b, c)
		w.deliver(b, a, c)
		w.deliver(c, a, b)
	}
}

func TestAnAvatarThatIsTakenOutDuringATakeoverLeavesNoSessionBehind(t *testing.T) {
	for name, first := range map[string]grid.NodeID{"the old gateway hears of the avatar first": c, "it hears of the takeover first": b} {
		t.Run(name, func(t *testing.T) {
			w := newTown(t, compile(t).Rules(), a, b, c)
			w.hostCounting(a)
			w.nodes[c].Session(ann)
			w.deliverAll()
			_, heard := w.hostCounting(b)
			w.nodes[c].Session(ann).Left(session.Departure{Row: w.rules.NewAvatar("ann"), Tick: 3})
			w.deliver(first, a)
			if w.deliverAll(); len(*heard) != 1 || (*heard)[0].IsZero() {
				t.Errorf("the new gateway has heard %v", *heard)
			}
		})
	}
}

func TestARefusedJoinThatOutrunsItsLoginEndsThatOneOnly(t *testing.T) {
	w := newTown(t, compile(t).Rules(), a, b, c)
	first, heard := w.hostCounting(a)
	w.nodes[c].Session(ann).Left(session.Departure{Tick: 3})
	if w.deliverAll(); len(*heard) != 1 || !(*heard)[0].IsZero() {
		t.Errorf("its gateway has heard %v", *heard)
	}
	w.nodes[a].Forget(first)
	w.deliver(a, b)
	_, next := w.hostCounting(b)
	w.deliver(b, a, c)
	if w.deliverAll(); len(*next) > 0 {
		t.Error("the next login has been ended too")
	}
}
