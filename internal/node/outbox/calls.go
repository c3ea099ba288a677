package outbox

import (
	"container/list"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Each service has its own queue and its own share of goroutines, so that none can delay another.
const maxWaiting, maxRunning = 4096, 64

var (
	errBusy    = errors.New("too many calls to the service are waiting")
	errTimeout = errors.New("the service did not answer in time")
)

type callState uint8

const (
	// inherited has come with a region from another node, which may be making the call. That node sends
	// the reply or passes the call on, unless it fails.
	inherited callState = iota
	// undurable waits for its tick to be durable, queued for its turn, and pausing for its next try.
	undurable
	queued
	pausing
	running
	// answered waits for its reply to enter the world.
	answered
	gone
)

// call is an open call as one node knows it.
type call struct {
	tickio.Call
	state callState
	// step counts its changes of state, so that a timer from before the last is ignored.
	step int
	// line is the list that it waits in, if any, and place its element there.
	line  *list.List
	place *list.Element
	// tried is set if the service may have had it. Then only the service can say that it has failed.
	tried bool
	known time.Time
	pause time.Duration
}

// service is the state of one of the game's.
type service struct {
	queue list.List
	// waiting counts the calls that are undurable, queued or pausing, and workers the goroutines in the service.
	waiting, workers int
	// failing is set from a request to try again until the next answer.
	failing bool
}

type calls struct {
	open      map[world.EventKey]*call
	services  map[*world.Service]*service
	undurable list.List
	// unsettled counts the calls that are running or answered.
	unsettled int
	// salts is nil until the store has answered, and closed is set once no more calls are to begin.
	salts                 salts
	closed, askedForSalts bool
	pass                  loop.Method[[]passedCall, rpc.None]
}

// passedCall is a call on its way to the node that has become its home.
type passedCall struct {
	Request []byte
	Reply   world.Event
	Tried   bool
}

func (o *Outbox) defineCalls() {
	o.open, o.services = map[world.EventKey]*call{}, map[*world.Service]*service{}
	for _, s := range o.rules.Services {
		o.services[s] = &service{}
	}
	o.pass = loop.NewMethod(o.Loop, o.RPC, "outbox.pass", func(passed []passedCall, reply func(rpc.None, error)) {
		for _, p := range passed {
			o.take(tickio.Call{Service: o.rules.Services[o.rules.Events[p.Reply.Type].Of], Request: p.Request, Reply: p.Reply}, p.Tried)
		}
		reply(false, nil)
	})
}

// set moves a call to a state, and keeps the lists and the counts.
func (o *Outbox) set(c *call, next callState) {
	s := o.services[c.Service]
	count := func(n int) {
		switch c.state {
		case undurable, queued, pausing:
			s.waiting += n
		case running, answered:
			o.unsettled += n
		default:
		}
	}
	if count(-1); c.line != nil {
		c.line.Remove(c.place)
	}
	c.state, c.step, c.line = next, c.step+1, nil
	switch count(1); next {
	case undurable:
		c.line, c.place = &o.undurable, o.undurable.PushBack(c)
	case queued:
		c.line, c.place = &s.queue, s.queue.PushBack(c)
	case gone:
		delete(o.open, c.Reply.EventKey)
	default:
	}
}

// after runs an event after a delay, unless the call has changed its state by then.
func (o *Outbox) after(c *call, delay time.Duration, event func()) {
	step := c.step
	o.Loop.After(delay, func() {
		if c.step == step {
			event()
		}
	})
}

func (o *Outbox) add(found tickio.Call) *call {
	c := &call{Call: found, known: o.Loop.Now()}
	o.open[c.Reply.EventKey] = c
	return c
}

// take makes a call this node's to make, unless it already is.
func (o *Outbox) take(found tickio.Call, tried bool) {
	c := o.open[found.Reply.EventKey]
	if c == nil {
		c = o.add(found)
	}
	if c.state == inherited {
		c.tried = tried
		o.line(c)
	}
}

// longestTry gives a service that heeds its context the time to return its own error.
func (o *Outbox) longestTry() time.Duration { return o.Timeout + o.Timeout/10 }

// inherit waits for the node that a call has come from for as long as that can be making it.
func (o *Outbox) inherit(found tickio.Call) {
	if o.open[found.Reply.EventKey] == nil && o.isHomeOf(&found.Reply) {
		o.after(o.add(found), o.longestTry()+o.Timeout/2, func() { o.take(found, true) })
	}
}

// line puts a call in the line that it belongs in.
func (o *Outbox) line(c *call) {
	switch s := o.services[c.Service]; {
	case !o.isHomeOf(&c.Reply):
		o.passOn([]*call{c})
	case !c.tried && c.state == inherited && s.waiting >= maxWaiting:
		o.Metrics.Dropped("service_calls")
		o.answer(c, c.Service.Refuse(errBusy), errBusy)
	case c.Reply.Sent > o.durable:
		o.set(c, undurable)
	default:
		o.set(c, queued)
		if o.begin(s); c.state == queued && !c.tried {
			o.after(c, o.Timeout, func() { o.answer(c, c.Service.Refuse(errBusy), errBusy) })
		}
	}
}

func (o *Outbox) releaseCalls() {
	for next := o.undurable.Front(); next != nil; {
		c, _ := next.Value.(*call)
		if next = next.Next(); c.Reply.Sent <= o.durable {
			o.line(c)
		}
	}
}

// begin makes as many of a service's calls as it has room for.
func (o *Outbox) begin(s *service) {
	for s.workers < maxRunning && s.queue.Len() > 0 && o.salts != nil && !o.closed {
		c, _ := s.queue.Front().Value.(*call)
		o.try(s, c)
	}
}

// try answers in time even for a service that ignores its context. That keeps its worker, so a service
// that hangs cannot pile goroutines up.
func (o *Outbox) try(s *service, c *call) {
	o.set(c, running)
	s.workers, c.tried = s.workers+1, true
	o.after(c, o.longestTry(), func() { o.answer(c, c.Service.Refuse(errTimeout), errTimeout) })
	var payload []byte
	step, key := c.step, o.salts.keyOf(o.Engine.Rules(), c.Reply.EventKey)
	o.Loop.Do(o.Timeout, func(ctx context.Context) (err error) {
		payload, err = c.Service.Serve(world.WithCallKey(ctx, key), c.Request)
		return err
	}, func(err error) {
		switch s.workers--; {
		case c.step != step:
		case errors.Is(err, world.ErrRetry):
			o.retry(s, c, err)
		default:
			s.failing = false
			o.answer(c, payload, err)
		}
		o.begin(s)
	})
}

func (o *Outbox) retry(s *service, c *call, err error) {
	if !s.failing {
		s.failing = true
		o.Log.Warn("a service has no answer yet", "service", c.Service.Name, "error", err)
	}
	o.Metrics.Service(c.Service.Name, o.Loop.Now().Sub(c.known), err)
	if !o.isHomeOf(&c.Reply) {
		o.passOn([]*call{c})
		return
	}
	c.pause = min(max(2*c.pause, o.Timeout/100), o.Timeout)
	o.set(c, pausing)
	o.after(c, c.pause, func() { o.line(c) })
}

func (o *Outbox) answer(c *call, payload []byte, err error) {
	o.Metrics.Service(c.Service.Name, o.Loop.Now().Sub(c.known), err)
	o.set(c, answered)
	o.submit(c, payload)
}

// submit gives the world a reply until it has entered, or is another node's concern.
func (o *Outbox) submit(c *call, payload []byte) {
	switch err := o.Engine.Reply(c.Call, payload); {
	case errors.Is(err, engine.ErrQueueFull):
		o.after(c, o.rules.Period, func() { o.submit(c, payload) })
	case o.isHomeOf(&c.Reply):
		o.after(c, o.Timeout, func() { o.submit(c, payload) })
	default:
		o.set(c, gone)
	}
}

// passMoved lets go of the calls whose home has left this node. One that is running is finished here.
func (o *Outbox) passMoved() {
	var moved []*call
	for _, c := range o.open {
		switch {
		case c.state == running || o.isHomeOf(&c.Reply):
		case c.state == inherited || c.state == answered:
			o.set(c, gone)
		default:
			moved = append(moved, c)
		}
	}
	slices.SortFunc(moved, func(a, b *call) int { return a.Reply.Compare(&b.Reply.EventKey) })
	o.passOn(moved)
}

// passOn needs no answer: the home has the calls too, and makes them when it has heard nothing.
func (o *Outbox) passOn(moved []*call) {
	var homes []grid.NodeID
	passed := map[grid.NodeID][]passedCall{}
	for _, c := range moved {
		home := o.Engine.Home(&c.Reply)
		if passed[home] == nil {
			homes = append(homes, home)
		}
		passed[home] = append(passed[home], passedCall{c.Request, c.Reply, c.tried})
		o.set(c, gone)
	}
	for _, home := range homes {
		o.pass.CallOne(home, passed[home], func(rpc.None) {})
	}
}

// Close begins no more calls, and waits until those that are running have their replies in the world, or
// for the limit if that is not zero. So a node that stops cleanly has no service called twice.
func (o *Outbox) Close(limit time.Duration, done func()) {
	o.closed = true
	o.passMoved()
	began := o.Loop.Now()
	o.Loop.When(o.rules.Period, func() bool { return o.unsettled == 0 || limit > 0 && o.Loop.Now().Sub(began) > limit }, done)
}
