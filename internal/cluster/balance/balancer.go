package balance

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/cluster/layoutlog"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// historySize is how many changes are remembered.
const historySize = 128

// Options configure a Balancer. They are a plain value.
type Options struct {
	// Automatic lets Run change the layout. Without it only operators do.
	Automatic bool
	// Cores is how many a process has that runs the world alone. In a cluster, Nodes describes each.
	Cores int
	Nodes func([]grid.NodeID) []Node
	// Endpoint reaches the other nodes. Without one, the balancer makes its own.
	Endpoint *rpc.Endpoint
	// MinCells is the shortest side that a split or a move leaves a region.
	MinCells int
}

// Balancer makes every change to the layout of one engine, whose Tick and Rearranged hooks must
// call its methods of those names. In a cluster every node has one, which measures its regions,
// and the leader's makes the changes. Any goroutine may use the rest.
type Balancer struct {
	engine  *engine.Engine
	options Options
	// every is the ticks from one plan to the next.
	every world.Tick
	due   chan struct{}
	// meters is replaced only while no region runs.
	meters map[grid.RegionID]*meter

	// turn is held from reading the layout and the pins until what was made of them is in force.
	turn *semaphore.Weighted
	// unused is above every id that a region has had.
	unused atomic.Uint32

	loads       *rpc.Barrier[rpc.None, measurement]
	inheritance *rpc.Question[records, rpc.None]

	// mu guards the rest. Only the holder of turn writes it.
	mu      sync.Mutex
	origin  string
	pins    []grid.RegionID
	history []layoutlog.Change
}

// New returns the balancer of an engine that is not running yet.
func New(m *engine.Engine, options Options) *Balancer {
	rules := m.Rules()
	b := &Balancer{
		engine: m, options: options, due: make(chan struct{}, 1), turn: semaphore.NewWeighted(1),
		every: world.Tick(max(rules.Ticks(time.Second), int(rules.FarTicks)+leastTicks)),
	}
	if b.options.Endpoint == nil {
		b.options.Endpoint = rpc.NewEndpoint(rpc.Options{Engine: m, Name: func(grid.NodeID) string { return "" }})
	}
	if b.options.Nodes == nil {
		b.options.Nodes = func([]grid.NodeID) []Node { return []Node{{Cores: options.Cores}} }
	}
	b.loads = rpc.DefineBarrier(b.options.Endpoint, "loads", b.read, b.sum)
	b.inheritance = rpc.Define(b.options.Endpoint, "inheritance", b.inherit)
	b.Rearranged(m.Layout())
	return b
}

// Automatic reports whether the layout follows the load.
func (b *Balancer) Automatic() bool { return b.options.Automatic }

// Tick notes one tick of one region. It takes no lock.
func (b *Balancer) Tick(report *engine.Report) {
	m := b.meters[report.Region]
	m.work[m.ticks%meteredTicks] = report.Work
	if m.ticks++; report.Index == 0 && report.Tick%b.every == 0 {
		wait.Signal(b.due)
	}
}

// Rearranged starts measuring afresh.
func (b *Balancer) Rearranged(layout grid.Layout) {
	b.meters = make(map[grid.RegionID]*meter, len(layout.Blocks))
	for _, block := range layout.WithVacancies().Blocks {
		if b.meters[block.ID] = (&meter{}); !block.Vacant() {
			b.reserve(block.ID)
		}
	}
}

// Run reconsiders an automatic layout about once a second of game time, until ctx ends.
func (b *Balancer) Run(ctx context.Context) {
	for b.options.Automatic {
		select {
		case <-ctx.Done():
			return
		case <-b.due:
			// It fails only if the world is stopping or swamped with requests, and is tried again anyway.
			if b.engine.Layout().Leader() == b.engine.Node() {
				_ = b.rebalance(ctx)
			}
		}
	}
}

func (b *Balancer) rebalance(ctx context.Context) error {
	measured, err := b.measure(ctx)
	if err != nil || measured.Ticks < leastTicks {
		return err
	}
	_, err = b.change(ctx, false, func(old grid.Layout) (grid.Layout, []layoutlog.Step, error) {
		problem := b.problem(old, old.Members(), measured.Loads)
		problem.Pinned = slices.Concat(problem.Pinned, notWorthRebuilding(measured.Regions, b.options.Nodes(old.Members()), b.engine.Rules().Period))
		layout, steps := Plan(problem)
		if len(steps) == 0 && len(old.Nodes) > 1 {
			layout, steps = Place(problem, b.options.Nodes(old.Nodes), true)
		}
		return layout, steps, nil
	})
	return err
}

// problem is for the holder of the turn.
func (b *Balancer) problem(layout grid.Layout, nodes []grid.NodeID, loads []Load) Problem {
	rules := b.engine.Rules()
	problem := Problem{
		Layout: layout, Loads: loads, Pinned: b.pins, NextID: b.nextID(), MinCells: b.options.MinCells, Halo: rules.Halo() / rules.Grid.CellSize,
	}
	for _, node := range b.options.Nodes(nodes) {
		problem.Cores += node.Cores
	}
	return problem
}

// change puts in force what edit makes of the layout, if that has any steps. Once it has been
// proposed it takes effect and is recorded, even if ctx ends first.
func (b *Balancer) change(ctx context.Context, manual bool, edit func(grid.Layout) (grid.Layout, []layoutlog.Step, error)) (layoutlog.Change, error) {
	if err := b.turn.Acquire(ctx, 1); err != nil {
		return layoutlog.Change{}, err
	}
	layout, steps, err := edit(b.engine.Layout())
	change, done := layoutlog.Change{Version: layout.Version, Regions: len(layout.Blocks), Manual: manual, Steps: steps}, make(chan error, 1)
	if err == nil && len(steps) > 0 {
		err = b.engine.Propose(layout, func(first world.Tick, err error) {
			if err == nil {
				change.Tick, change.Time = first, time.Now()
				b.record(change, layout)
			}
			b.turn.Release(1)
			done <- err
		})
	}
	if err != nil || len(steps) == 0 {
		b.turn.Release(1)
		return layoutlog.Change{}, err
	}
	outcome, err := wait.For(ctx, done)
	if err != nil {
		return layoutlog.Change{}, err
	}
	return change, outcome
}

func (b *Balancer) nextID() grid.RegionID { return grid.RegionID(b.unused.Load()) }

// reserve is called only while no region runs.
func (b *Balancer) reserve(id grid.RegionID) { b.unused.Store(max(b.unused.Load(), uint32(id)+1)) }

func (b *Balancer) record(change layoutlog.Change, layout grid.Layout) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.history = append(b.history[max(len(b.history)+1-historySize, 0):], change)
	for _, step := range change.Steps {
		for _, id := range step.Regions {
			b.reserve(id) // also of one that the same plan merged away
		}
		if change.Manual {
			b.pins = append(b.pins, step.Regions...)
		}
	}
	b.pins = slices.DeleteFunc(b.pins, func(id grid.RegionID) bool { return indexOf(layout.Blocks, id) < 0 })
}

// Restore gives the leader of a world that has yet to run its pins, and what its layout began as.
func (b *Balancer) Restore(origin string, pins []grid.RegionID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	blocks := b.engine.Layout().Blocks
	b.origin, b.pins = origin, slices.DeleteFunc(slices.Clone(pins), func(id grid.RegionID) bool { return indexOf(blocks, id) < 0 })
}

// Origin returns what Restore was given here or on an earlier leader.
func (b *Balancer) Origin() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.origin
}

// Changes returns the recent changes, oldest first.
func (b *Balancer) Changes() []layoutlog.Change {
	b.mu.Lock()
	defer b.mu.Unlock()
	return append([]layoutlog.Change{}, b.history...)
}

// Pins returns the regions that the policy leaves alone, in order.
func (b *Balancer) Pins() []grid.RegionID {
	b.mu.Lock()
	defer b.mu.Unlock()
	pins := append([]grid.RegionID{}, b.pins...)
	slices.Sort(pins)
	return slices.Compact(pins)
}
