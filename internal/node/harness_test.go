package node_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/cluster/stream"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/node/outbox"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/store/backend"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

const (
	grace          = 3 * time.Second
	failureTimeout = time.Second
)

// rig runs nodes on one goroutine and a fake clock, over a real embedded store. Its transcript has
// each change of state, each write to the store and all that clients are told.
type rig struct {
	*testing.T
	config  config.Config
	program tickio.Program
	db      store.Store
	random  *rand.Rand

	now        time.Time
	events     []event
	processes  []*process
	transcript []string

	liveUntil time.Time
	// failing names a request that the store fails.
	failing string
	streams map[string][][]byte
	sealed  map[string]bool
	// watch, if set, sees each frame between two nodes.
	watch func(to *process, frame []byte)
	// build is what the next process runs.
	build string
}

type event struct {
	at  time.Time
	run func()
}

// newRig returns one for a game of avatars that stand still, and of what more declares.
func newRig(t *testing.T, more ...func(*region.Game)) *rig {
	r := &rig{T: t, config: config.Default(), random: rand.New(rand.NewPCG(1, 1)), now: time.Unix(2e9, 0), streams: map[string][][]byte{}, sealed: map[string]bool{}}
	r.config.Store.CheckpointEvery = time.Hour // so that only a journal that lags and a stop cause one
	r.config.Store.SaveEvery = 0
	db, err := backend.Open(t.Context(), backend.Options{Folder: t.TempDir()})
	r.must(err)
	t.Cleanup(func() { r.must(db.Close()) })
	r.db = db
	r.program, err = tickio.Compile("still", r.config.Settings(), func(g *region.Game) error {
		region.NewKind[struct{}](g, "avatar", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		for _, declare := range more {
			declare(g)
		}
		return nil
	})
	r.must(err)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// until runs events until a condition holds.
func (r *rig) until(holds func() bool) {
	r.Helper()
	for deadline := r.now.Add(2 * time.Minute); !holds(); {
		if len(r.events) == 0 || r.now.After(deadline) {
			r.Fatalf("nothing more happens after:\n%s", strings.Join(r.transcript, "\n"))
		}
		next := r.events[0]
		r.events, r.now = r.events[1:], next.at
		next.run()
	}
}

func (r *rig) pass(duration time.Duration) {
	r.Helper()
	end := r.now.Add(duration)
	r.until(func() bool { return r.now.After(end) })
}

// forget empties the transcript, once what is under way has ended.
func (r *rig) forget() {
	r.pass(time.Second / 2)
	r.transcript = nil
}

// want holds the transcript against a text, of which indentation is no part.
func (r *rig) want(text string) {
	r.Helper()
	var want []string
	for line := range strings.Lines(strings.TrimSpace(text)) {
		want = append(want, strings.TrimSpace(line))
	}
	if !slices.Equal(r.transcript, want) {
		r.Errorf("the transcript is:\n%s", strings.Join(r.transcript, "\n"))
	}
	r.transcript = nil
}

// process is a node with its event loop, host, network, store and log.
type process struct {
	*rig
	store.Store
	slog.Handler
	name      string
	node      *node.Node
	addresses map[uint64]string
	loginStep string
	dead      bool
	// starved is how long each of its goroutines waits for a core.
	starved time.Duration
	// chunkTime is how long each chunk of a checkpoint takes to store.
	chunkTime time.Duration
	// logged has the messages above the debug level.
	logged []string
	// first is the first tick of its newest world.
	first world.Tick
}

// start returns a node whose ticks become durable. Unless it is linked, it runs alone.
func (r *rig) start(name string, linked bool) *process {
	r.Helper()
	p := r.launch(name, linked)
	r.until(func() bool {
		w := p.node.World()
		return w != nil && w.DurableLag() == 0 && w.Engine().Tick() >= p.first
	})
	return p
}

func (r *rig) launch(name string, linked bool) *process {
	p := &process{rig: r, Store: r.db, name: name, addresses: map[uint64]string{}}
	self, rules := membership.Member{Name: name, Cores: 1, Build: r.build}, r.program.Rules()
	if linked {
		self.Peer = name
	}
	p.node = node.New(node.Options{
		Config: r.config, Loop: p, Host: p, Store: p, Metrics: noMetrics{}, Log: slog.New(p),
		Program: r.program, JournalBuffer: 2 * time.Second,
		Login: login.Settings{Node: name, Guests: true, MaxPlayers: 10, Grace: grace, TTL: time.Hour, DelegateAfter: time.Second},
		Membership: membership.Options{
			Self: self, Rules: rules, World: membership.Identify("test", rules), Timeout: failureTimeout, Network: p,
			Shape: func(int, int) (int, int) { return 1, 1 }, FirstTick: func() world.Tick { return 1 },
		},
	})
	r.processes = append(r.processes, p)
	p.node.Start()
	return p
}

func (p *process) stop() {
	p.Helper()
	p.node.Stop()
	p.until(func() bool { return p.dead })
}

func (p *process) note(format string, args ...any) {
	p.transcript = append(p.transcript, p.name+" "+fmt.Sprintf(format, args...))
}

func (p *process) Now() time.Time  { return p.now }
func (p *process) Random() uint64  { return p.random.Uint64() }
func (p *process) Post(run func()) { p.After(0, run) }

func (p *process) After(delay time.Duration, run func()) {
	at := p.now.Add(delay + p.starved)
	i, _ := slices.BinarySearchFunc(p.events, at, func(e event, at time.Time) int { return cmp.Or(e.at.Compare(at), -1) })
	p.events = slices.Insert(p.events, i, event{at, func() {
		if !p.dead {
			run()
		}
	}})
}

func (p *process) Repeat(ctx context.Context, interval time.Duration, work func()) {
	if ctx.Err() == nil {
		work()
		p.After(interval, func() { p.Repeat(ctx, interval, work) })
	}
}

func (p *process) Go(ctx context.Context, _ time.Duration, work func(context.Context) error, done func(error)) {
	p.After(time.Millisecond, func() {
		err := work(ctx)
		p.Post(func() { done(err) })
	})
}

func (p *process) Endpoint() protocol.Endpoint   { return protocol.Endpoint{} }
func (p *process) Advertise([]protocol.Endpoint) {}
func (p *process) Joined()                       {}

func (p *process) Stopped(err error) {
	p.note("exits: %v", err)
	p.dead = true
}

func (p *process) Open(id uint64, address string) { p.addresses[id] = address }
func (p *process) Drop(id uint64)                 { delete(p.addresses, id) }
func (p *process) Failure(uint64) error           { return nil }

func (p *process) Send(id uint64, _ stream.Class, frame []byte) {
	for _, to := range p.processes {
		if frame := bytes.Clone(frame); to.name == p.addresses[id] {
			if p.watch != nil {
				p.watch(to, frame)
			}
			// A frame passes several goroutines at each end, where a timer has only its own.
			to.After(7*to.starved, func() { to.node.Receive(frame) })
		}
	}
}

func (p *process) Enabled(context.Context, slog.Level) bool { return true }
func (p *process) WithAttrs([]slog.Attr) slog.Handler       { return p }

// Handle notes the moves of the state machines, but not how often a login retries a step.
func (p *process) Handle(_ context.Context, record slog.Record) error {
	if record.Level == slog.LevelDebug && strings.Contains(record.Message, ": ") && record.Message != p.loginStep {
		p.note("%s", record.Message)
	}
	if record.Level > slog.LevelDebug {
		p.logged = append(p.logged, record.Message)
	}
	if strings.HasPrefix(record.Message, "login: ") {
		p.loginStep = record.Message
	}
	return nil
}

func (p *process) request(what string) error {
	if p.failing == what {
		p.note("store: %s fails", what)
		return errors.New("the store is down")
	}
	p.note("store: %s", what)
	return nil
}

func (p *process) Under(store.WorldLease) store.Store { return p }

func (p *process) Claim(ctx context.Context, claim store.Claim) (store.Lease, []byte, error) {
	if err := p.request("claim"); err != nil {
		return store.Lease{}, nil, err
	}
	return p.db.Claim(ctx, claim)
}

func (p *process) Save(ctx context.Context, writes []store.Write) ([]error, error) {
	if err := p.request("character"); err != nil {
		return nil, err
	}
	return p.db.Save(ctx, writes)
}

func (p *process) Release(ctx context.Context, lease store.Lease) error {
	return cmp.Or(p.request("release"), p.db.Release(ctx, lease))
}

func (p *process) SaveCheckpoint(ctx context.Context, lease store.WorldLease, tick uint64, index []byte, chunks ...string) error {
	if err := p.request("checkpoint"); err != nil {
		return err
	}
	return p.db.SaveCheckpoint(ctx, lease, tick, index, chunks...)
}

// AppendStream and SealStream keep the journal in memory, which spares each tick a sync.
func (p *process) AppendStream(_ context.Context, name string, _ uint64, entry []byte) error {
	if p.failing == "journal" {
		return errors.New("the store is down")
	}
	if p.sealed[name] {
		return store.ErrStale
	}
	p.streams[name] = append(p.streams[name], entry)
	return nil
}

func (p *process) SealStream(_ context.Context, name string) ([][]byte, error) {
	p.sealed[name] = true
	return p.streams[name], nil
}

// RenewLease and ReadMembership put the lease on the fake clock.
func (p *process) RenewLease(ctx context.Context, lease store.WorldLease, ttl time.Duration) error {
	err := p.db.RenewLease(ctx, lease, ttl)
	if err == nil {
		p.liveUntil = p.now.Add(ttl)
	}
	return err
}

func (p *process) ReadMembership(ctx context.Context) (store.Membership, bool, error) {
	m, _, err := p.db.ReadMembership(ctx)
	return m, p.now.Before(p.liveUntil), err
}

type noMetrics struct{}

func (noMetrics) Store(string, time.Duration, error)   {}
func (noMetrics) Refused(string)                       {}
func (noMetrics) Dropped(string)                       {}
func (noMetrics) Service(string, time.Duration, error) {}
func (noMetrics) Outbox(outbox.Levels)                 {}
func (noMetrics) Recovered()                           {}

// runtime steps a world whose regions the first node has.
type runtime struct {
	process  *process
	world    *node.World
	engine   *engine.Engine
	endpoint *rpc.Endpoint
	stopped  bool
}

func (p *process) NewRuntime(w *node.World, options engine.Options) node.Runtime {
	options.CommandQueue = 64
	r := &runtime{process: p, world: w, engine: engine.New(w.Program(), options)}
	p.first = r.engine.Tick() + 1
	r.endpoint = rpc.NewEndpoint(rpc.Options{Engine: r.engine, Name: w.NodeName, Send: r.engine.SendRPC})
	return r
}

func (r *runtime) Engine() *engine.Engine                                  { return r.engine }
func (r *runtime) RPC() *rpc.Endpoint                                      { return r.endpoint }
func (r *runtime) Stuck() error                                            { return nil }
func (r *runtime) Explain(err error) error                                 { return err }
func (r *runtime) Supervise(_ string, _ world.ID, call func() error) error { return call() }
func (r *runtime) Layout() checkpoint.Layout                               { return checkpoint.Layout{} }
func (r *runtime) Finish(context.Context)                                  {}
func (r *runtime) Stop(context.Context) error                              { r.stopped = true; return nil }

func (r *runtime) Run(*checkpoint.Checkpoint) {
	if r.stopped || r.engine.Abandoned() {
		return
	}
	r.engine.Rearrange()
	if r.engine.Layout().Has(r.engine.Node()) {
		for _, s := range r.engine.Runners() {
			if s.Ready() && !s.Begun() {
				s.Begin()
			}
		}
		for _, s := range r.engine.Runners() {
			if s.Ready() && s.Begun() {
				if s.Finish(); s.Place() == 0 {
					r.world.Ticked(engine.Load{SnapshotShare: 1})
				}
			}
		}
	}
	r.process.After(10*time.Millisecond, func() { r.Run(nil) })
}

// Reassign waits by running the rig's other events, as a goroutine of its own would let them.
func (r *runtime) Reassign(_ context.Context, edit func([]grid.NodeID) []grid.NodeID) error {
	old := r.engine.Layout()
	next := grid.Layout{Version: old.Version + 1, Blocks: slices.Clone(old.Blocks), Nodes: edit(slices.Clone(old.Nodes))}
	if slices.Equal(next.Nodes, old.Nodes) {
		return nil
	}
	for i := range next.Blocks {
		if block := &next.Blocks[i]; block.Node != next.Nodes[0] {
			block.Node, block.ID = next.Nodes[0], block.ID+grid.RegionID(len(next.Blocks))
		}
	}
	var outcome *error
	r.process.must(r.engine.Propose(next, func(_ world.Tick, err error) { outcome = &err }))
	r.process.until(func() bool { return outcome != nil })
	return *outcome
}

// client is one connection.
type client struct {
	login.Binding
	process *process
	resume  string
	// pending is set while a login or logout is under way.
	pending bool
}

// dial starts a login.
func (p *process) dial(hello protocol.Hello) *client {
	c := &client{process: p, pending: true}
	c.Peer = c
	p.node.Admit(&c.Binding, hello, 10*time.Second, c.Restart, c.answered("login"))
	return c
}

func (p *process) guest(name string) *client { return p.dial(protocol.Hello{Guest: name}).wait() }

func (c *client) logout() *client {
	c.pending = true
	c.process.node.Logout(&c.Binding, c.answered("logout"))
	return c
}

func (c *client) wait() *client {
	c.process.until(func() bool { return !c.pending })
	return c
}

func (c *client) answered(request string) func(error) {
	return func(err error) {
		if why, refused := errors.AsType[*protocol.Refusal](err); refused {
			c.process.note("client: %s refused, %v", request, why.Code)
		} else {
			c.process.must(err)
			c.process.note("client: %s done", request)
		}
		c.pending = false
	}
}

func (c *client) Restart(_ context.Context, welcome *protocol.Welcome) error {
	c.resume = welcome.ResumeToken
	c.process.note("client: welcome")
	return nil
}

func (c *client) Close(why *protocol.Refusal) { c.process.note("client: closed, %v", why.Code) }
func (c *client) StopInputs(context.Context)  { c.process.note("client: inputs stopped") }
func (c *client) SendSnapshot([]byte)         {}
func (c *client) SendMessage([]byte)          {}
