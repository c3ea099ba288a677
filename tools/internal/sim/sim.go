// Package sim runs a game's real regions and real client replicas on one goroutine, in an order
// that a seed decides, with checkers outside them.
//
// Regions drift apart, so nothing here waits for a tick of the whole world. A player acts between
// two ticks of the region that owns their avatar (player.go), joins and replies are handed to a
// region just before the tick that they are for (tick.go), and what each region held is
// copied into a tickState (state.go), which is judged once the slowest region has got there.
//
// simulator.go runs one process or several, each with the server's own node.Node, on a simulated clock
// (timeline.go), network and store. Each generation of each space has players and checkers of its
// own (generation.go). faults.go makes faults, trigger.go aims them, and check_cluster.go, check_journal.go,
// check_saves.go, check_spaces.go and ledger.go judge the outcome.
package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// Game is what is simulated. Its functions are called on the goroutine of Run.
type Game struct {
	// Settings are the operator's. The simulator replaces the world's extent and the scenario.
	Settings world.Settings
	Compile  func(world.Settings) (tickio.Program, error)
	NewBrain func() bot.Brain
}

// Shape is a layout of equal blocks. It is a plain value.
type Shape struct{ Columns, Rows int }

// String returns the shape as it is written in a flag.
func (s Shape) String() string { return fmt.Sprintf("%dx%d", s.Columns, s.Rows) }

// Options describe a run. They are a plain value.
type Options struct {
	Regions Shape
	// Nodes is how many processes share the world, and Seeds how many runs there are, from the game's
	// own seed upwards, until one has a violation.
	Nodes, Seeds int
	// Compare, unless it is zero, is a second layout, on one node, that is held against the first on every tick.
	Compare                  Shape
	Players, Monsters, Ticks int
	Pattern                  bot.Pattern
	// Faults disturbs clients' datagrams. It also has nodes, their links and the store fail.
	Faults bool
	// AddSpaces gives the game a second map and a dungeon on each odd seed, and keeps moving its avatars: see dungeon.go.
	AddSpaces bool
	// GameMaster has players kicked, banned and edited while nodes fail, and some wait in a queue: see gamemaster.go.
	GameMaster bool
	// Rebalance keeps changing the layout, which starts as Regions. That of Compare stays fixed.
	Rebalance bool
	// Serialise sends every batch and view through its encoding.
	Serialise bool
	// Progress, if set, is called after each tick, or each seed if there are several. A cluster that heals runs past Ticks.
	Progress func(done, total int)
	// Trace, if set, gets a line for each fault of a cluster and for all that its nodes log.
	Trace io.Writer

	// lone has the process and the store fail although there is only one node.
	lone bool
	// tamper, connected and rig let tests plant faults in batches, in clients' links and in a cluster.
	tamper    func(batch *border.Batch)
	connected func(p *local.Player)
	// faulted, if set, gets the faults of game code, which are then no violations.
	faulted func(tickio.Fault)
	rig     func(f *simulator)
}

// nodesFail reports whether nodes fail.
func (o *Options) nodesFail() bool { return o.Faults && (o.Nodes > 1 || o.lone) }

// plain reports whether there is one node, which never fails.
func (o *Options) plain() bool { return o.Nodes == 1 && !o.lone }

// These only keep a slip of the finger from exhausting the machine's memory.
const maxPlayers, maxMonsters, maxNodes = 100_000, 1_000_000, 256

func (o *Options) check(settings *world.Settings) error {
	switch least := 2 * healTicks(settings); {
	case o.Players < 0 || o.Players > maxPlayers:
		return fmt.Errorf("--players is %d: use from 0 to %d", o.Players, maxPlayers)
	case o.Monsters < 0 || o.Monsters > maxMonsters:
		return fmt.Errorf("--monsters is %d: use from 0 to %d", o.Monsters, maxMonsters)
	case o.Nodes < 1 || o.Nodes > maxNodes:
		return fmt.Errorf("--nodes is %d: use from 1 to %d", o.Nodes, maxNodes)
	case o.Seeds < 1:
		return fmt.Errorf("--seeds is %d: use at least 1", o.Seeds)
	case o.nodesFail() && o.Compare != Shape{}:
		return errors.New("--compare cannot follow a world that loses ticks in crashes: leave out --faults or --nodes")
	case o.Ticks < 1:
		return fmt.Errorf("--ticks is %d: use at least 1", o.Ticks)
	case o.Faults && o.Ticks < least:
		return fmt.Errorf("--ticks is %d, which leaves no time for faults and then healing: use at least %d", o.Ticks, least)
	}
	return nil
}

// Result is what a run found. It belongs to the caller of Run.
type Result struct {
	// Hash covers the world on every tick of the run.
	Hash  string `json:"hash"`
	Ticks int    `json:"ticks"`
	// Entities is how many there are at the end.
	Entities      int `json:"entities"`
	Handoffs      int `json:"handoffs"`
	LayoutChanges int `json:"layout_changes"`
	Violations    int `json:"violations"`
	// Problems describes the first few violations.
	Problems []string `json:"problems"`
	// Notices counts by name what clients heard.
	Notices map[string]int `json:"notices"`

	// Rebalanced counts the handoffs that changes of layout caused.
	Rebalanced int `json:"rebalanced"`
	Teleports  int `json:"teleports"`
	Logins     int `json:"logins"`
	Logouts    int `json:"logouts"`
	Reconnects int `json:"reconnects"`
	Replies    int `json:"service_replies"`
	// TicksSlept adds up the ticks that entities have slept through, and Wakings those on which one was woken.
	TicksSlept int `json:"ticks_slept"`
	Wakings    int `json:"wakings"`
	// MaxDrift is the most ticks that one region was ahead of another.
	MaxDrift      int `json:"max_drift"`
	Stalls        int `json:"stalls"`
	LostDatagrams int `json:"lost_datagrams"`
	// ViewsChecked counts the snapshots that were held against brute force, and ViewsSkipped those
	// that could not be, because they were cut short or the link had lately been disturbed.
	ViewsChecked int `json:"views_checked"`
	ViewsSkipped int `json:"views_skipped"`
	// StarvedViews counts the times that a view stayed behind for want of bandwidth.
	StarvedViews int `json:"starved_views"`

	Comparison *Comparison `json:"compare,omitempty"`
	// Cluster is nil for one node without faults.
	Cluster *Cluster `json:"cluster,omitempty"`
	// Spaces is nil if the game had only the main one.
	Spaces *Spaces `json:"spaces,omitempty"`
	// Sweep is nil for one seed. With more, counts are sums, Hash covers all, and Entities and Comparison are the last's.
	*Sweep
}

// Sweep is how many seeds have run. It belongs to the caller of Run.
type Sweep struct {
	Seeds int `json:"seeds"`
	// Failed is the seed that had a violation, and so was the last, or nil.
	Failed *uint64 `json:"failed_seed"`
}

func newResult() *Result { return &Result{Problems: []string{}, Notices: map[string]int{}} }

const maxProblems = 10

func (r *Result) add(violations int, problems ...string) {
	r.Violations += violations
	r.Problems = append(r.Problems, problems[:min(len(problems), maxProblems-len(r.Problems))]...)
}

// include adds the violations of a second run, which a prefix names.
func (r *Result) include(prefix string, other *Result) {
	r.add(other.Violations)
	for _, problem := range other.Problems {
		r.add(0, prefix+", "+problem)
	}
}

func hashText(hash uint64) string { return fmt.Sprintf("%016x", hash) }

// Run simulates a game. A violation is in the result; an error means that there is no result.
func Run(ctx context.Context, game Game, options Options) (*Result, error) {
	if err := options.check(&game.Settings); err != nil {
		return nil, err
	}
	r, progress := newResult(), options.Progress
	if options.Seeds == 1 {
		hash, err := r.run(ctx, game, options)
		r.Hash = hashText(hash)
		return r, err
	}
	r.Sweep, options.Progress = &Sweep{}, nil
	for chain := uint64(0); r.Seeds < options.Seeds && r.Failed == nil; game.Settings.Seed++ {
		hash, err := r.run(ctx, game, options)
		if err != nil {
			return nil, fmt.Errorf("seed %d: %w", game.Settings.Seed, err)
		}
		chain = ident.Mix(chain, hash, 0, 0)
		if r.Hash = hashText(chain); r.Violations > 0 {
			r.Failed = new(game.Settings.Seed)
		}
		if r.Seeds++; progress != nil {
			progress(r.Seeds, options.Seeds)
		}
	}
	return r, nil
}

// run adds the counts and problems of one seed to r, and returns its hash.
func (r *Result) run(ctx context.Context, game Game, options Options) (_ uint64, err error) {
	defer func() { // so that a bug in the server does not end a sweep without naming its seed
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	sim, err := newSimulator(game, options, r)
	if err != nil {
		return 0, err
	}
	defer sim.close()
	var rival *simulator
	if options.Compare != (Shape{}) {
		fixed := options
		fixed.Regions, fixed.Rebalance, fixed.Nodes, fixed.Trace = options.Compare, false, 1, nil
		if rival, err = newSimulator(game, fixed, newResult()); err != nil {
			return 0, err
		}
		defer rival.close()
		r.Comparison = &Comparison{Regions: options.Compare.String()}
	}
	for {
		m, err := sim.advance(ctx)
		if err == nil && m != nil && rival != nil {
			err = sim.compare(ctx, m, rival)
		}
		if err != nil {
			return 0, err
		} else if m == nil {
			break
		}
		if options.Progress != nil {
			options.Progress(sim.ticks, options.Ticks)
		}
	}
	if rival != nil {
		r.Comparison.Hash = hashText(rival.hash)
		r.include("on "+r.Comparison.Regions, rival.result)
	}
	for _, s := range sim.spaces {
		if e := s.newest(); !options.nodesFail() && e != nil && r.Violations == 0 && (rival == nil || r.Comparison.Difference == nil) {
			if err := e.ran.Verify(ctx, min(e.judged, sim.latest)); err != nil {
				r.add(1, inSpace(s.rules)+"replay: "+err.Error())
			}
		}
	}
	if options.Faults && options.plain() {
		// The node crashes only in a second run, since the hash must not depend on how long a login takes.
		lone := newResult()
		options.lone, options.Compare, options.Progress, lone.Cluster, lone.Spaces = true, Shape{}, nil, r.Cluster, r.Spaces
		_, err = lone.run(ctx, game, options)
		r.Cluster, r.Spaces = lone.Cluster, lone.Spaces
		r.include("with crashes", lone)
	}
	return sim.hash, err
}
