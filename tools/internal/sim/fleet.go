package sim

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const (
	// timeoutTicks is the failure timeout. It is short, so that a run of few ticks has many failures.
	timeoutTicks = 16
	// checkpointTicks is how often the world is saved.
	checkpointTicks = 20
	// drainTicks is about how often a node drains while the layout keeps changing.
	drainTicks = 30
)

// Cluster is what happened between the nodes of a run. It belongs to the caller of Run.
type Cluster struct {
	Nodes int `json:"nodes"`
	// Handoffs counts the times that an entity went to another node, and Takeovers that a player did.
	Handoffs    int `json:"handoffs"`
	Takeovers   int `json:"takeovers"`
	Frames      int `json:"frames"`
	Checkpoints int `json:"checkpoints"`
	Joins       int `json:"joins"`
	Drains      int `json:"drains"`

	// Faults counts them by kind, and Aimed by the step that they were aimed at.
	Faults map[string]int `json:"faults"`
	Aimed  map[string]int `json:"aimed"`
	// Recoveries counts the generations after the first that ticked, and RolledBack the ticks that they undid.
	Recoveries int `json:"recoveries"`
	RolledBack int `json:"ticks_rolled_back"`
	// Orphaned counts the ticks of generations whose nodes had yet to learn of the next from the store.
	Orphaned     int `json:"ticks_orphaned"`
	FencedWrites int `json:"fenced_writes"`
	FencedFrames int `json:"fenced_frames"`
	LostAnswers  int `json:"lost_answers"`
}

// fleet is one run: its nodes, what connects them, and its checkers.
type fleet struct {
	game    Game
	options Options
	program tickio.Program
	rules   *world.Rules
	timeline
	ctx             context.Context //nolint:containedctx // it is that of the call of advance
	result          *Result
	counts          *Cluster
	log             *slog.Logger
	config          config.Config
	identity        membership.Identity
	period, timeout time.Duration

	machines    []*machine
	store       database
	generations []*generation
	storm       storm
	trap        trap
	witness     witness
	// sockets are the connections that have not ended.
	sockets []*socket

	// judged are the moments that advance has yet to return, and latest the tick of the newest.
	judged []*moment
	latest world.Tick
	// ticks counts the ticks that have been judged in all generations, and hash covers them.
	ticks int
	hash  uint64
	over  bool
	err   error

	// tap sees each frame just before a process does, and forge each checkpoint before the store does. Tests set them.
	tap   func(to *process, frame []byte)
	forge func(checkpoint []byte) []byte
}

// newFleet starts a run that adds its counts and problems to result.
func newFleet(game Game, options Options, result *Result) (*fleet, error) {
	settings := stage(game.Settings, &options)
	if _, err := grid.Even(settings.Grid.Cells, options.Regions.Columns, options.Regions.Rows); err != nil {
		return nil, err
	}
	program, err := game.Compile(settings)
	if err != nil {
		return nil, err
	}
	rules := program.Rules()
	f := &fleet{
		game: game, options: options, program: program, rules: rules, result: result, identity: membership.Identify("sim", rules), latest: firstTick - 1,
		counts: &Cluster{Nodes: options.Nodes, Faults: map[string]int{}, Aimed: map[string]int{}},
		period: rules.Period, timeout: timeoutTicks * rules.Period,
	}
	if !options.plain() {
		result.Cluster = cmp.Or(result.Cluster, f.counts)
		f.counts = result.Cluster
	}
	f.random, f.log = newRandom(rules.Seed, clusterStream, 0), f.newLog()
	f.tasks, f.store.players, f.store.accounts = map[*task]bool{}, map[string]*storedPlayer{}, map[string][]byte{}
	f.config.World.Regions, f.config.Store.CheckpointEvery = options.Regions.String(), checkpointTicks*f.period
	f.storm.fleet, f.trap.fleet, f.witness = f, f, newWitness(f)
	for i := range options.Nodes {
		f.machines = append(f.machines, &machine{index: i, name: fmt.Sprint("n", i+1), skew: f.upTo(4 * f.timeout)})
	}
	var nodes []*membership.Node
	for _, m := range f.machines {
		for _, to := range f.machines {
			m.cables = append(m.cables, &cable{fleet: f, from: m, to: to})
		}
		nodes = append(nodes, f.start(m, f.period).node.Membership())
	}
	f.spawn(context.Background(), f.machines[0].process, 0, func(ctx context.Context) { f.fail(membership.Bootstrap(ctx, nodes)) })
	f.schedule(0, nil, f.supervise)
	if options.stormy() {
		f.addClients()
	}
	if options.rig != nil {
		options.rig(f)
	}
	return f, nil
}

func (f *fleet) newLog() *slog.Logger {
	if f.options.Trace == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(f.options.Trace, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			a.Value = slog.StringValue(fmt.Sprintf("%.3fs", f.now.Seconds()))
		}
		return a
	}}))
}

// advance runs until one more tick has been judged, in any generation. It returns nil once the run is over.
func (f *fleet) advance(ctx context.Context) (*moment, error) {
	for f.ctx = ctx; len(f.judged) == 0; {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("stopped after %d ticks: %w", f.ticks, context.Cause(ctx))
		} else if f.over || f.err != nil || !f.options.stormy() && f.latest == f.lastTick() {
			return nil, f.err
		}
		f.next()
	}
	m := f.judged[0]
	f.judged = f.judged[1:]
	return m, f.err
}

// fail ends the run without a result, if there is an error.
func (f *fleet) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

// abort ends the run with a violation.
func (f *fleet) abort(tick world.Tick, check, format string, args ...any) {
	if !f.over {
		f.result.violate(tick, check, format, args...)
	}
	f.over = true
}

// supervise does, once a tick, what comes from outside the nodes.
func (f *fleet) supervise() {
	f.schedule(f.now+f.period, nil, f.supervise)
	if f.options.stormy() {
		f.storm.proceed()
		return
	}
	f.witness.expectProgress()
	if m := pick(&f.timeline, f.machines); f.options.Rebalance && !f.takesPlayers(m) && f.oneIn(drainTicks/2) && m.process.node.World() != nil {
		m.process.node.Stop()
	}
}

// takesPlayers reports whether clients connect to a machine. A drain makes them reconnect, which
// would change the hash, so without faults half of the machines have players and the rest drain.
func (f *fleet) takesPlayers(m *machine) bool {
	return !f.options.Rebalance || 2*m.index+1 >= len(f.machines)
}

func (f *fleet) lastTick() world.Tick { return firstTick + world.Tick(f.options.Ticks) - 1 }

// commandQueue holds one tick's joins, which may all be one region's, and its share of replies.
func (f *fleet) commandQueue() int {
	const slack, repliesEach = 256, 4
	fewestRegions := 1
	if f.options.plain() && !f.options.Rebalance {
		fewestRegions = f.options.Regions.Columns * f.options.Regions.Rows
	}
	return slack + f.options.Players/joinTicks + repliesEach*(f.options.Players+f.options.Monsters)/fewestRegions
}
