// Package sim runs a game's real regions and real client replicas on one goroutine, in an order
// that a seed decides, with checkers outside them.
//
// Regions drift apart, so nothing here waits for a tick of the whole world. A player acts between
// two ticks of the region that owns their avatar (player.go), joins and replies are handed to a
// region just before the tick that they are for (simulation.go), and what each region held is
// copied into a moment (moment.go), which is judged once the slowest region has got there.
//
// solo.go steps one engine. fleet.go runs processes, each with the server's own node.Node, on a
// simulated clock (timeline.go), network and store, and each generation of their world has a
// simulation of its own. storm.go makes faults, trap.go aims them, and witness.go and saves.go
// judge the outcome.
package sim

import (
	"context"
	"errors"
	"fmt"
	"io"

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
	// Nodes is how many processes share the world. Zero means one.
	Nodes int
	// Compare, unless it is zero, is a second layout, on one node, that is held against the first on every tick.
	Compare                  Shape
	Players, Monsters, Ticks int
	Pattern                  bot.Pattern
	// Faults stalls regions and disturbs clients' datagrams. It also has nodes, their links and the store fail.
	Faults bool
	// Rebalance keeps changing the layout, which starts as Regions. That of Compare stays fixed.
	Rebalance bool
	// Serialise sends every batch and view through its encoding.
	Serialise bool
	// Progress, if set, is called after each tick with how many are done.
	Progress func(ticks int)
	// Trace, if set, gets a line for each fault of a cluster and for all that its nodes log.
	Trace io.Writer

	// lone runs one node as a cluster of one, whose process and store fail.
	lone bool
	// tamper, connected and rig let tests plant faults in batches, in clients' links and in a cluster.
	tamper    func(batch *border.Batch)
	connected func(p *local.Player)
	// faulted, if set, gets the faults of game code, which are then no violations.
	faulted func(tickio.Fault)
	rig     func(f *fleet)
}

// stormy reports whether nodes fail.
func (o *Options) stormy() bool { return o.Faults && (o.Nodes > 1 || o.lone) }

// These only keep a slip of the finger from exhausting the machine's memory.
const maxPlayers, maxMonsters, maxNodes = 100_000, 1_000_000, 256

func (o *Options) check(settings *world.Settings) error {
	switch least := 2 * healTicks(settings); {
	case o.Players < 0 || o.Players > maxPlayers:
		return fmt.Errorf("--players is %d: use from 0 to %d", o.Players, maxPlayers)
	case o.Monsters < 0 || o.Monsters > maxMonsters:
		return fmt.Errorf("--monsters is %d: use from 0 to %d", o.Monsters, maxMonsters)
	case o.Nodes < 0 || o.Nodes > maxNodes:
		return fmt.Errorf("--nodes is %d: use from 1 to %d", o.Nodes, maxNodes)
	case o.stormy() && o.Compare != Shape{}:
		return errors.New("--compare cannot follow a world that goes back to its checkpoints: leave out --faults or --nodes")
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
	// Cluster is nil for one node.
	Cluster *Cluster `json:"cluster,omitempty"`

	// chain is Hash as a number.
	chain uint64
}

func newResult() *Result { return &Result{Problems: []string{}, Notices: map[string]int{}} }

func (r *Result) extendHash(hash uint64) {
	r.chain = ident.Mix(r.chain, hash, 0, 0)
	r.Hash = fmt.Sprintf("%016x", r.chain)
}

const maxProblems = 10

func (r *Result) add(violations int, problems ...string) {
	r.Violations += violations
	r.Problems = append(r.Problems, problems[:min(len(problems), maxProblems-len(r.Problems))]...)
}

// Run simulates a game. A violation is in the result; an error means that there is no result.
func Run(ctx context.Context, game Game, options Options) (*Result, error) {
	if err := options.check(&game.Settings); err != nil {
		return nil, err
	}
	s, err := newSetup(game, options)
	if err != nil {
		return nil, err
	}
	result := newResult()
	var rival *solo
	if options.Compare != (Shape{}) {
		fixed := options
		fixed.Regions, fixed.Rebalance, fixed.Nodes = options.Compare, false, 1
		other, err := newSetup(game, fixed)
		if err != nil {
			return nil, err
		}
		rival, result.Comparison = newSolo(other, newResult()), &Comparison{Regions: options.Compare.String()}
	}
	var advance func(context.Context) (*moment, error)
	if options.Nodes > 1 || options.lone {
		f := newFleet(s, result)
		defer f.close()
		advance = f.advance
	} else {
		advance = newSolo(s, result).advance
	}
	for {
		m, err := advance(ctx)
		if err == nil && m != nil && rival != nil {
			err = s.compare(ctx, m, result, rival)
		}
		if err != nil {
			return nil, err
		} else if m == nil {
			break
		}
		if options.Progress != nil {
			options.Progress(result.Ticks)
		}
	}
	if rival != nil {
		s.concludeComparison(result, rival)
	}
	if options.Faults && !options.stormy() {
		return result, runLoneNode(ctx, game, options, result)
	}
	return result, nil
}

// runLoneNode adds to a result what a second run finds, in which the one node crashes and restarts.
// The first cannot have that, since its hash must not depend on how long a login takes.
func runLoneNode(ctx context.Context, game Game, options Options, result *Result) error {
	options.lone, options.Nodes, options.Compare, options.Progress = true, 1, Shape{}, nil
	lone, err := Run(ctx, game, options)
	if err == nil {
		result.Cluster = lone.Cluster
		result.add(lone.Violations)
		for _, problem := range lone.Problems {
			result.add(0, "with crashes, "+problem)
		}
	}
	return err
}

func interrupted(ctx context.Context, result *Result) error {
	return fmt.Errorf("stopped after %d ticks: %w", result.Ticks, context.Cause(ctx))
}
