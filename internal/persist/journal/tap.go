package journal

import (
	"sync"
	"time"
	"unsafe"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// TapOptions configure a Tap. Its functions are called on the regions' goroutines, and must not block.
type TapOptions struct {
	// Finished gets the shares of all this node's regions, once for each tick and in order. It is required.
	Finished func(shares []*Share)
	// Capture, if set, says after which ticks a share has its After. The first then has its Before.
	Capture func(tick world.Tick) bool
	// Visited, if set, is called when a test runs code inside the world, which no journal can hold.
	Visited func()
}

// Tap is a game whose regions note what enters them, whatever their layout is or becomes. One engine
// may run it.
type Tap struct {
	tickio.Program
	options TapOptions
	// first is the engine's first tick. Making the first region sets it.
	first world.Tick

	// mu is held only to add to waiting, which has the ticks that some region has yet to finish.
	mu      sync.Mutex
	waiting map[world.Tick][]*Share
}

// NewTap returns program with a tap on it.
func NewTap(program tickio.Program, options TapOptions) *Tap {
	return &Tap{Program: program, options: options, waiting: map[world.Tick][]*Share{}}
}

// NewRegion implements tickio.Program.
func (t *Tap) NewRegion(layout grid.Layout, index int, first world.Tick, now func() int64) tickio.Region {
	if t.first == 0 {
		t.first = first
	}
	r := &region{Region: t.Program.NewRegion(layout, index, first, now), tap: t, now: now}
	r.place(layout, index)
	return r
}

// Level reports whether all regions have finished the same tick.
func (t *Tap) Level() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.waiting) == 0
}

// add relies on each region adding its ticks in order, so that they become whole in order.
func (t *Tap) add(s *Share, regions int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting[s.Tick] = append(t.waiting[s.Tick], s)
	if shares := t.waiting[s.Tick]; len(shares) == regions {
		delete(t.waiting, s.Tick)
		t.options.Finished(shares)
	}
}

// region notes what enters a tickio.Region and what comes of it.
type region struct {
	tickio.Region
	tap *Tap
	now func() int64
	// nodes are the layout's, and regions is how many this node has.
	nodes   []grid.NodeID
	regions int
	// share is set from Simulate to Publish.
	share *Share
}

func (r *region) place(layout grid.Layout, index int) {
	r.nodes, r.regions = layout.Members(), 0
	for _, block := range layout.Blocks {
		if block.Node == layout.Blocks[index].Node {
			r.regions++
		}
	}
}

func (r *region) Rewire(layout grid.Layout, index int) {
	r.place(layout, index)
	r.Region.Rewire(layout, index)
}

var spareShares = sync.Pool{New: func() any { return new(Share) }}

func (r *region) Simulate(in *tickio.Input) *tickio.Output {
	f, options, started := r.Frame(), &r.tap.options, r.now()
	s, _ := spareShares.Get().(*Share)
	s.Tick, s.Nodes, s.Region, r.share = f.Tick+1, r.nodes, r.Region, s
	if len(in.Visits) > 0 && options.Visited != nil {
		options.Visited()
	}
	if s.Tick == r.tap.first && options.Capture != nil {
		s.Before = new(tickio.Capture(r.Region))
	}
	s.Entries, s.joins = appendEntries(s.Entries, in, f.Rules()), append(s.joins, in.Joins...)
	for i := range in.Inputs {
		input, start := &in.Inputs[i], len(s.payloads)
		avatar := input.Landing
		if input.Avatar != 0 {
			avatar = f.Row(input.Avatar).Head().ID
		}
		s.payloads = append(s.payloads, input.Payload...)
		s.Inputs = append(s.Inputs, Input{avatar, input.Type, input.Lag, s.payloads[start:]})
	}
	output := r.Region.Simulate(in)
	for _, row := range output.Left {
		s.Logouts = append(s.Logouts, LogoutOf(f.Rules(), row))
	}
	s.Work = time.Duration(r.now() - started)
	return output
}

func (r *region) Publish(batches []*border.Batch) {
	s, started := r.share, r.now()
	r.Region.Publish(batches)
	r.share, s.Hash = nil, audit.Hash(r.Region)
	s.Work += time.Duration(r.now() - started)
	if capture := r.tap.options.Capture; capture != nil && capture(s.Tick) {
		s.After = new(tickio.Capture(r.Region))
	}
	r.tap.add(s, r.regions)
}

// AddLogins fills Logins in a share from a Tap. It is apart, so that it is done off the tick.
func (s *Share) AddLogins(rules *world.Rules) {
	for _, join := range s.joins {
		if !join.Row.Head().IsAvatar() {
			continue
		}
		if join.New {
			s.Logins = append(s.Logins, Login{join.Name, []byte(character.None)})
		} else if record, err := character.EncodeMove(rules, join.Row, 0, join.Move); err == nil { // it has just been decoded from one
			s.Logins = append(s.Logins, Login{join.Name, record})
		}
	}
}

// Size returns about how much memory shares from a Tap hold.
func Size(shares []*Share) (size int) {
	for _, s := range shares {
		size += int(unsafe.Sizeof(*s)) + 2*len(s.Entries) + len(s.payloads) + len(s.Inputs)*int(unsafe.Sizeof(Input{}))
		for _, state := range []*tickio.State{s.Before, s.After} {
			for i := 0; state != nil && i < len(state.Rows); i++ {
				size += len(state.Rows[i].Bytes())
			}
		}
	}
	return size
}

// Release lets taps use the memory of their shares again.
func Release(shares []*Share) {
	for _, s := range shares {
		*s = Share{Inputs: s.Inputs[:0], Entries: s.Entries[:0], payloads: s.payloads[:0]}
		spareShares.Put(s)
	}
}
