package sim

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

const (
	// timeoutTicks is the failure timeout. It is short, so that a run of few ticks has many failures.
	timeoutTicks = 16
	// checkpointTicks is how often the world is saved.
	checkpointTicks = 20
	// saveTicks is how often each character is saved.
	saveTicks = 30
	// bufferTicks is how many may wait for the store, which some outages outlast.
	bufferTicks = 32
	// drainTicks is about how often a node drains while the layout keeps changing.
	drainTicks = 30
)

// Cluster is what happened between the nodes of a run. It belongs to the caller of Run.
type Cluster struct {
	Nodes int `json:"nodes"`
	// Handoffs counts the times that an entity went to another node, and Takeovers that a player did.
	Handoffs  int `json:"handoffs"`
	Takeovers int `json:"takeovers"`
	// Transfers counts the connections that followed their avatars.
	Transfers   int        `json:"transfers"`
	Moderation  Moderation `json:"moderation,omitzero"`
	Frames      int        `json:"frames"`
	Bytes       int        `json:"bytes"`
	Checkpoints int        `json:"checkpoints"`
	Joins       int        `json:"joins"`
	Drains      int        `json:"drains"`

	// Traffic has what those frames carried, by type.
	Traffic map[string]Traffic `json:"traffic"`

	// Faults counts them by kind, and Aimed by the step that they were aimed at.
	Faults map[string]int `json:"faults"`
	Aimed  map[string]int `json:"aimed"`
	// Recoveries counts the generations after the first that ticked, and RolledBack the ticks that they undid.
	Recoveries int `json:"recoveries"`
	RolledBack int `json:"ticks_rolled_back"`
	// Replayed counts the ticks that they took from journals.
	Replayed int `json:"ticks_replayed"`
	// Refusals counts the nodes that stopped since they could not replay one, and AcceptedLosses the times that the operator went on without.
	Refusals       int `json:"refused_replays"`
	AcceptedLosses int `json:"accepted_losses"`
	// DroppedBuffers counts the times that a node gave up ticks that waited for the store, and SealedAppends those that came too late.
	DroppedBuffers int `json:"dropped_buffers"`
	SealedAppends  int `json:"sealed_appends"`
	// AppendedAgain counts the entries that a stream had lost, and got back from its node.
	AppendedAgain int `json:"appended_again"`
	// Orphaned counts the ticks of generations whose nodes had yet to learn of the next from the store.
	Orphaned     int `json:"ticks_orphaned"`
	FencedWrites int `json:"fenced_writes"`
	FencedFrames int `json:"fenced_frames"`
	LostAnswers  int `json:"lost_answers"`

	Ledger Ledger `json:"ledger"`
}

// simulator is one run: its nodes, what connects them, and its checkers.
type simulator struct {
	game    Game
	options Options
	// space is the main one. spaces has all that there have been, and maps those that are no instances.
	*space
	spaces, maps []*space
	itinerary    itinerary
	spaceCounts  *Spaces
	timeline
	ctx             context.Context //nolint:containedctx // it is that of the call of advance
	result          *Result
	counts          *Cluster
	log             *slog.Logger
	config          config.Config
	identity        membership.Identity
	period, timeout time.Duration

	machines []*machine
	store    database
	injector faultInjector
	operator operator
	trigger  faultTrigger
	checker  clusterChecker
	ledger   *ledger
	// streams has the generation that writes each stream of the journal, but for those that instances share.
	streams map[string]*generation
	// passages counts the logins and logouts in all spaces.
	passages uint64
	// sockets are the connections that have not ended.
	sockets []*socket
	clients []*remoteClient

	// judged are the states that advance has yet to return, and latest the tick of the newest.
	judged []*tickState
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

// newSimulator starts a run that adds its counts and problems to result.
func newSimulator(game Game, options Options, result *Result) (*simulator, error) {
	settings := stage(game.Settings, &options)
	if _, err := grid.Even(settings.Grid.Cells, options.Regions.Columns, options.Regions.Rows); err != nil {
		return nil, err
	}
	book := newLedger()
	book.hasDungeon = options.AddSpaces && settings.Seed%2 == 1
	book.hasBank = options.AddSpaces && settings.Seed%4 != 0 && options.Players > 0
	settings.Extend = func(game, kind any) {
		g, _ := game.(*region.Game)
		avatars, _ := kind.(*region.Kind[struct{}])
		if options.nodesFail() {
			book.declareShop(g, avatars)
		}
		if book.hasDungeon {
			declareSpaces(g, avatars, options.Players)
		}
		if book.hasBank {
			declareBank(g, avatars, options.Players)
		}
	}
	settings.SaveEvery = saveTicks * settings.Period
	program, err := game.Compile(settings)
	if err != nil {
		return nil, err
	}
	rules := program.Rules()
	sim := &simulator{
		game: game, options: options, space: &space{program: program, rules: rules}, result: result, identity: membership.Identify("sim", rules), latest: firstTick - 1,
		counts: &Cluster{Nodes: options.Nodes, Traffic: map[string]Traffic{}, Faults: map[string]int{}, Aimed: map[string]int{}},
		period: rules.Period, timeout: timeoutTicks * rules.Period,
	}
	sim.streams, sim.spaceCounts = map[string]*generation{}, &Spaces{}
	if sim.hasSpaces() {
		result.Spaces = cmp.Or(result.Spaces, sim.spaceCounts)
		sim.spaceCounts = result.Spaces
	}
	if err := sim.addMaps(); err != nil {
		return nil, err
	}
	if !options.plain() {
		result.Cluster = cmp.Or(result.Cluster, sim.counts)
		sim.counts = result.Cluster
	}
	sim.random, sim.log = newRandom(rules.Seed, clusterStream, 0), sim.newLog()
	sim.tasks, sim.store.players, sim.store.accounts = map[*task]bool{}, map[string]*storedPlayer{}, map[string][]byte{}
	sim.store.journal.streams, sim.operator.simulator = map[string]*storedStream{}, sim
	sim.config.World.Regions, sim.config.Store.CheckpointEvery = options.Regions.String(), checkpointTicks*sim.period
	sim.config.Server.MaxQueue = options.Players
	sim.injector.simulator, sim.trigger.simulator, sim.checker = sim, sim, newClusterChecker(sim)
	sim.ledger, book.simulator = book, sim
	sim.rules.OnLogin = nil // it may do I/O, and simulated players have no tokens
	for i := range options.Nodes {
		sim.machines = append(sim.machines, &machine{index: i, name: fmt.Sprint("n", i+1), skew: sim.upTo(4 * sim.timeout)})
	}
	var nodes []*membership.Node
	for _, m := range sim.machines {
		for _, to := range sim.machines {
			m.nodeLinks = append(m.nodeLinks, &nodeLink{sim: sim, from: m, to: to})
		}
		nodes = append(nodes, sim.start(m, sim.period).node.Membership())
	}
	sim.spawn(context.Background(), sim.machines[0].process, 0, func(ctx context.Context) { sim.fail(membership.Bootstrap(ctx, nodes)) })
	sim.schedule(0, nil, sim.supervise)
	if options.nodesFail() {
		sim.addClients()
		if options.GameMaster && options.Players > 0 {
			sim.schedule(joinTicks*sim.period, nil, sim.moderate)
		}
		sim.schedule(joinTicks*sim.period, nil, book.sell)
	}
	if options.rig != nil {
		options.rig(sim)
	}
	return sim, nil
}

func (sim *simulator) newLog() *slog.Logger {
	if sim.options.Trace == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(sim.options.Trace, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			a.Value = slog.StringValue(fmt.Sprintf("%.3fs", sim.now.Seconds()))
		}
		return a
	}}))
}

// advance runs until one more tick has been judged, in any generation. It returns nil once the run is over.
func (sim *simulator) advance(ctx context.Context) (*tickState, error) {
	for sim.ctx = ctx; len(sim.judged) == 0; {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("stopped after %d ticks: %w", sim.ticks, context.Cause(ctx))
		} else if sim.over || sim.err != nil || !sim.options.nodesFail() && sim.latest == sim.lastTick() {
			return nil, sim.err
		}
		sim.next()
	}
	m := sim.judged[0]
	sim.judged = sim.judged[1:]
	return m, sim.err
}

// fail ends the run without a result, if there is an error.
func (sim *simulator) fail(err error) {
	if sim.err == nil {
		sim.err = err
	}
}

// abort ends the run with a violation.
func (sim *simulator) abort(tick world.Tick, check, format string, args ...any) {
	if !sim.over {
		sim.result.violate(tick, check, format, args...)
	}
	sim.over = true
}

// supervise does, once a tick, what comes from outside the nodes.
func (sim *simulator) supervise() {
	sim.schedule(sim.now+sim.period, nil, sim.supervise)
	if sim.options.nodesFail() {
		sim.injector.proceed()
		return
	}
	sim.checker.expectProgress()
	if m := pick(&sim.timeline, sim.machines); sim.options.Rebalance && !sim.takesPlayers(m) && sim.oneIn(drainTicks/2) && m.process.node.World() != nil &&
		sim.mapsHaveAllNodes() && !sim.isGateway(m) {
		m.process.node.Stop()
	}
}

// takesPlayers reports whether clients connect to a machine. A drain makes them reconnect, which
// would change the hash, so without faults half of the machines have players and the rest drain.
func (sim *simulator) takesPlayers(m *machine) bool {
	return !sim.options.Rebalance || 2*m.index+1 >= len(sim.machines)
}

func (sim *simulator) lastTick() world.Tick { return firstTick + world.Tick(sim.options.Ticks) - 1 }

// commandQueue holds one tick's joins and replies, which may all be one region's.
func (sim *simulator) commandQueue() int {
	const slack, repliesEach = 256, 4
	return slack + sim.options.Players/joinTicks + repliesEach*(sim.options.Players+sim.options.Monsters)
}

// callTimeout is short while nodes fail, so that a run has time for a call whose node has left.
func (sim *simulator) callTimeout() time.Duration {
	if sim.options.nodesFail() {
		return 2 * sim.timeout
	}
	return time.Hour // the simulator makes the calls itself
}
