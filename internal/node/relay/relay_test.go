package relay_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/node/relay"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// network is two processes on one fake clock, with a pipe from the first to the second.
type network struct {
	loop.Driver
	now     time.Time
	events  map[time.Time][]func()
	members []grid.NodeID
	// losing drops the frames that are sent.
	losing bool
	ends   [2]*end
}

type end struct {
	*network
	id      grid.NodeID
	receive func(grid.NodeID, []byte)
	pipe    *relay.Pipe
	heard   []string
}

func newNetwork() (n *network, near, far *end) {
	n = &network{events: map[time.Time][]func(){}, members: []grid.NodeID{0, 1}}
	near, far = &end{network: n, id: 0}, &end{network: n, id: 1}
	n.ends = [2]*end{near, far}
	relay.NewHub(loop.NewScope(n), far, slog.Default(), func(p *relay.Pipe) relay.Handler { far.pipe = p; return far })
	near.pipe = relay.NewHub(loop.NewScope(n), near, slog.Default(), nil).Open(far.id, near)
	near.say("hello")
	n.pass(time.Second)
	return n, near, far
}

const step = 50 * time.Millisecond

func (n *network) Now() time.Time    { return n.now }
func (n *network) Post(event func()) { n.After(0, event) }

func (n *network) After(delay time.Duration, event func()) {
	at := n.now.Add(max(delay, step)).Truncate(step)
	n.events[at] = append(n.events[at], event)
}

func (n *network) pass(duration time.Duration) {
	for range duration / step {
		n.now = n.now.Add(step)
		for _, event := range n.events[n.now] {
			event()
		}
		delete(n.events, n.now)
	}
}

func (e *end) Self() grid.NodeID                                  { return e.id }
func (e *end) Members() []grid.NodeID                             { return e.members }
func (e *end) Handle(_ string, receive func(grid.NodeID, []byte)) { e.receive = receive }
func (e *end) Broken(dead bool)                                   { e.heard = append(e.heard, fmt.Sprint("broken, dead ", dead)) }
func (e *end) say(text string)                                    { e.pipe.Send(relay.FirstKind, []byte(text)) }

func (e *end) Send(to grid.NodeID, _ string, body []byte) {
	if body := bytes.Clone(body); !e.losing {
		e.Post(func() { e.ends[to].receive(e.id, body) })
	}
}

func (e *end) Receive(_ byte, body []byte) error {
	e.heard = append(e.heard, string(body))
	return nil
}

func (e *end) want(t *testing.T, heard ...string) {
	t.Helper()
	if !slices.Equal(e.heard, heard) {
		t.Errorf("end %d has heard %q, want %q", e.id, e.heard, heard)
	}
}

func TestAnIdlePipeLastsAndAClosedOneLeavesNoTimer(t *testing.T) {
	n, near, far := newNetwork()
	n.pass(time.Minute)
	far.say("bye")
	far.pipe.Close()
	n.pass(time.Second)
	near.want(t, "bye", "broken, dead false")
	if far.want(t, "hello"); len(n.events) > 0 {
		t.Error("a hub without pipes has a timer")
	}
}

func TestNothingIsDeliveredAfterALoss(t *testing.T) {
	for _, next := range []string{"", "after"} {
		n, near, far := newNetwork()
		n.losing = true
		near.say("lost")
		if n.losing = false; next != "" {
			near.say(next)
		}
		n.pass(time.Second)
		near.want(t, "broken, dead false")
		far.want(t, "hello", "broken, dead false")
	}
}

func TestAPipeBreaksWhenTheOtherProcessIsSilentOrGone(t *testing.T) {
	n, near, _ := newNetwork()
	n.losing = true
	n.pass(5 * time.Second)
	near.want(t)
	n.pass(6 * time.Second)
	near.want(t, "broken, dead false")

	n, near, _ = newNetwork()
	n.losing, n.members = true, n.members[:1]
	n.pass(time.Second / 2)
	near.want(t, "broken, dead true")
}
