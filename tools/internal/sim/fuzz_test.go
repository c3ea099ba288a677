package sim

import (
	"bytes"
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/cluster/stream"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// A node's frame is its sender, its receiver, its era and a count, and then a type and a body.
const (
	frameType                   = 40
	joinGrantFrame, engineFrame = 3, 4
)

// capture is what came to one node in a run with changes of layout, and how that run began.
type capture struct {
	program            tickio.Program
	rules              *world.Rules
	frames, joinGrants [][]byte
	record             store.Membership
	layout             grid.Layout
}

func newCapture(f *testing.F) *capture {
	options, c := onNodes(2), &capture{}
	options.Rebalance, options.Ticks = true, 200
	options.rig = func(run *simulator) {
		c.program, c.rules = run.program, run.rules
		run.tap = func(to *process, frame []byte) {
			if t := to.runtime; c.layout.Version == 0 && t != nil {
				c.layout, c.record = t.engine.Layout(), run.store.record
			}
			if frame[frameType] == joinGrantFrame {
				c.joinGrants = append(c.joinGrants, bytes.Clone(frame[frameType+1:]))
			} else if to.machine.index == 1 {
				c.frames = append(c.frames, bytes.Clone(frame))
			}
		}
	}
	if _, err := Run(f.Context(), meadow{}.game(1), options); err != nil || len(c.joinGrants) == 0 {
		f.Fatalf("the run had %d join grants: %v", len(c.joinGrants), err)
	}
	return c
}

// sample returns the first few frames, and then one for each size.
func (c *capture) sample() (frames [][]byte) {
	sizes := map[int]bool{}
	for i, frame := range c.frames {
		if size := min(len(frame)/8, 20+len(frame)/512); i < 12 || !sizes[size] {
			frames, sizes[size] = append(frames, frame), true
		}
	}
	return frames
}

// newEngine returns one that has an endpoint with a barrier query, as a server's has.
func (c *capture) newEngine(options engine.Options) *engine.Engine {
	var endpoint *rpc.Endpoint
	options.CommandQueue = 4
	options.Progress = func(grid.NodeID, []byte) error { return nil }
	options.RPC = func(message []byte) error { return endpoint.Receive(message) }
	m := engine.New(c.program, options)
	endpoint = rpc.NewEndpoint(rpc.Options{Engine: m, Name: func(grid.NodeID) string { return "" }, Send: m.SendRPC})
	rpc.HandleBarrier(endpoint, "checkpoint.part", func(rpc.None, *engine.Runner) bool { return true }, func(_ rpc.None, _ []bool, reply func(bool, error)) { reply(true, nil) })
	return m
}

// void is a link that leads nowhere.
type void struct{}

func (void) Send(grid.NodeID, []byte)   {}
func (void) Invite(grid.NodeID, []byte) {}
func (void) Broken(grid.NodeID, error)  {}
func (void) Enrolled(grid.NodeID) bool  { return true }

func FuzzEngineReceive(f *testing.F) {
	c := newCapture(f)
	var last []byte
	for _, frame := range c.sample() {
		if frame[frameType] == engineFrame {
			frame[frameType+1] = 1 // the version of the layout, so that it is read at once
			f.Add(last, frame[frameType+1:])
			last = frame[frameType+1:]
		}
	}
	f.Fuzz(func(_ *testing.T, first, second []byte) {
		m := c.newEngine(engine.Options{Layout: c.layout, First: firstTick, Node: c.layout.Nodes[1], Link: void{}})
		m.Receive(c.layout.Leader(), first)
		m.Receive(c.layout.Leader(), second)
	})
}

func FuzzJoinGrant(f *testing.F) {
	c := newCapture(f)
	for _, joinGrant := range c.joinGrants {
		f.Add(joinGrant)
	}
	f.Fuzz(func(_ *testing.T, data []byte) {
		if joinGrant, err := engine.ReadJoinGrant(data, c.rules); err == nil {
			c.newEngine(engine.Options{JoinGrant: joinGrant, Node: 2, Link: void{}}).Rearrange()
		}
	})
}

// bareHost is the store, the network and the host of a node that is told nothing but frames.
type bareHost struct{ *capture }

func (h bareHost) ReadMembership(context.Context) (store.Membership, bool, error) {
	return h.record, true, nil
}
func (bareHost) SwapMembership(context.Context, store.Membership, store.Membership) error { return nil }
func (bareHost) RenewLease(context.Context, store.WorldLease, time.Duration) error        { return nil }
func (bareHost) Open(uint64, string)                                                      {}
func (bareHost) Send(uint64, stream.Class, []byte)                                        {}
func (bareHost) Drop(uint64)                                                              {}
func (bareHost) Failure(uint64) error                                                     { return nil }
func (bareHost) End(bool)                                                                 {}

func (h bareHost) Begin(_ context.Context, start membership.Start) (membership.Prepared, error) {
	return membership.Prepared{Engine: h.newEngine(start.Engine), Origin: originOf(nil), Start: func(open func()) { open() }}, nil
}

func FuzzNodeReceive(f *testing.F) {
	c := newCapture(f)
	frames, identity := c.sample(), membership.Identify("sim", c.rules)
	for i, frame := range frames[1:] {
		f.Add(frames[i], frame)
	}
	f.Fuzz(func(t *testing.T, early, late []byte) {
		h := bareHost{c}
		node := membership.New(membership.Options{
			Rules: c.rules, World: identity, Timeout: time.Second, Store: h, Network: h, Host: h, Log: slog.New(slog.DiscardHandler),
			Shape: func(int, int) (int, int) { return 2, 2 }, FirstTick: func() world.Tick { return firstTick },
			Now: func() time.Time { return time.Unix(1, 0) }, Random: func() uint64 { return uint64(c.layout.Nodes[1]) },
		})
		for _, frame := range [][]byte{early, late} {
			node.Receive(frame)
			_ = node.Poll(t.Context())
			node.Beat()
		}
		if !node.Needed() {
			t.Error("the node has not begun its era")
		}
	})
}
