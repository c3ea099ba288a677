// Package outbox passes durable messages between a world and the outside: calls.go makes the calls to the
// game's services, commands.go answers commands, and mail.go posts mail and takes it. None lets anything out
// before its tick is durable.
//
// The messages themselves lie in the regions, so an outbox has nothing that a crash could lose. It looks
// after those whose home is on its node, and a new one finds them again.
package outbox

import (
	"log/slog"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// DefaultTimeout is the Timeout of a server.
const DefaultTimeout = 10 * time.Second

// Options are all that an outbox has of its node. All but Office are required.
type Options struct {
	Loop    *loop.Scope
	Engine  *engine.Engine
	RPC     *rpc.Endpoint
	Store   store.Accounts
	Office  PostOffice
	Metrics Metrics
	Log     *slog.Logger
	// Timeout bounds a new call's wait for its turn, each try of it, and one wait for a command's answer.
	Timeout time.Duration
}

// Metrics counts what an outbox does. Any goroutine may use it.
type Metrics interface {
	Service(name string, took time.Duration, err error)
	Dropped(queue string)
	Outbox(levels Levels)
}

// Levels are what a node holds. They are a plain value.
type Levels struct {
	tickio.HeldSummary
	// Oldest is how long the node has known of its oldest open call.
	Oldest time.Duration
}

// Outbox is one node's, for one generation of the world. It belongs to the loop, except where a method says otherwise.
type Outbox struct {
	Options
	// base is the tick that the world was made from.
	base    world.Tick
	rules   *world.Rules
	durable world.Tick
	calls
	commands
	mail
}

// New must be called before the engine's first tick.
func New(options Options) *Outbox {
	o := &Outbox{Options: options, rules: options.Engine.Rules(), base: options.Engine.Tick()}
	o.defineCalls()
	o.defineCommands()
	if o.rules.Mail != nil {
		o.defineMail()
	}
	return o
}

// measureEvery is how often the metrics are brought up to date.
const measureEvery = time.Second

// Start takes up the calls that were open in the state which the world was made from.
func (o *Outbox) Start() {
	if !o.rules.HasDurable() {
		return
	}
	if o.Engine.Layout().Has(o.Engine.Node()) {
		o.SetDurable(o.Engine.Tick())
	}
	if len(o.rules.Services) > 0 {
		o.needSalts()
		o.findCalls(func(c tickio.Call) { o.take(c, true) })
	}
	if o.rules.Mail != nil {
		o.collect()
	}
	o.measure(tickio.HeldSummary{})
}

// SetDurable notes that the world up to a tick would survive a crash, which releases what it has said until then.
func (o *Outbox) SetDurable(tick world.Tick) {
	o.durable = max(o.durable, tick)
	o.releaseCalls()
	o.releaseAnswers()
	o.releaseReaders()
	o.postDurable()
}

// Called is engine.Hooks.Call. Any goroutine may call it. A call that was still on the far path when the
// world was recovered may have been made before the crash.
func (o *Outbox) Called(c tickio.Call) { o.Loop.Post(func() { o.take(c, c.Reply.Sent <= o.base) }) }

// Settled is engine.Hooks.Settled. Any goroutine may call it.
func (o *Outbox) Settled(e world.Event) {
	o.Loop.Post(func() {
		switch role, c := o.rules.Events[e.Type].Role, o.open[e.EventKey]; {
		case e.IsOutgoing():
			o.collect()
		case role == world.RoleNote:
			o.noteRead(&e)
		case role == world.RoleReceipt:
			o.takeReceipt(e)
		case c != nil:
			o.set(c, gone)
		}
	})
}

// Rearranged follows the messages whose homes a new layout has moved to or from this node.
func (o *Outbox) Rearranged() {
	o.dismissSenders()
	if o.rules.Mail != nil {
		o.followMailHome()
	}
	if len(o.rules.Services) > 0 {
		o.passMoved()
		o.findCalls(o.inherit)
	}
}

func (o *Outbox) isHomeOf(e *world.Event) bool { return o.Engine.Home(e) == o.Engine.Node() }

// findCalls calls found for every call that this node's regions hold.
func (o *Outbox) findCalls(found func(tickio.Call)) {
	for _, runner := range o.Engine.Runners() {
		if runner.Enqueue(func(s *engine.Runner) {
			var open []tickio.Call
			backlog := s.Region().Backlog()
			for i := 0; len(open) < backlog.HeldSummary.Calls; i++ {
				if e := &backlog.Held[i]; o.rules.Events[e.Type].Role == world.RoleRequest {
					open = append(open, tickio.CallOf(o.rules, e))
				}
			}
			for _, c := range open {
				o.Loop.Post(func() { found(c) })
			}
		}) != nil && o.Engine.Layout().Has(o.Engine.Node()) {
			o.Loop.After(o.rules.Period, func() { o.findCalls(found) })
			return
		}
	}
}

// measure reports the levels, with what the regions last said, and asks those again.
func (o *Outbox) measure(last tickio.HeldSummary) {
	levels := Levels{HeldSummary: last}
	for _, c := range o.open {
		levels.Oldest = max(levels.Oldest, o.Loop.Now().Sub(c.known))
	}
	o.Metrics.Outbox(levels)
	var sum tickio.HeldSummary
	for _, runner := range o.Engine.Runners() {
		_ = runner.Enqueue(func(s *engine.Runner) { // a region that is too busy is left out this once
			held := s.Region().Backlog().HeldSummary
			o.Loop.Post(func() {
				sum.Calls, sum.Waiting, sum.Receipts = sum.Calls+held.Calls, sum.Waiting+held.Waiting, sum.Receipts+held.Receipts
			})
		})
	}
	o.Loop.After(measureEvery, func() { o.measure(sum) })
}
