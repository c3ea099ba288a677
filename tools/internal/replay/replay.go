// Package replay runs a recording again, on any layout, and holds each tick against its hash.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/persist/recording"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Options say what to replay, and how. The zero value replays all, on a region for each core.
type Options struct {
	Columns, Rows int
	// From and Until, if not nil, are ticks that the replay must include and end on.
	From, Until *world.Tick
	// Entity is an id or a player's name.
	Entity string
	// Progress is told of each tick that has been replayed.
	Progress func(done, total int)
}

// Result is what a replay found. It belongs to the caller of Run.
type Result struct {
	// Hash covers the world on every tick that was replayed, and WorldHash only on the last.
	Hash      string `json:"hash"`
	WorldHash string `json:"world_hash"`
	Ticks     int    `json:"ticks"`
	Matches   bool   `json:"matches"`
	// FirstDifferingTick is nil if the replay matches. Otherwise it is LastTick too.
	FirstDifferingTick *world.Tick `json:"first_differing_tick"`
	// Difference is nil unless a checkpoint shows what came of a differing tick.
	Difference *Difference `json:"difference"`
	FirstTick  world.Tick  `json:"first_tick"`
	LastTick   world.Tick  `json:"last_tick"`
	CutShort   bool        `json:"cut_short"`
	Regions    string      `json:"regions"`

	Joins   int `json:"joins"`
	Leaves  int `json:"leaves"`
	Inputs  int `json:"inputs"`
	Replies int `json:"replies"`

	// Entity is nil if it is not in the world on LastTick. If it is a player who has left, LeftOn
	// is the tick of that.
	Entity *Entity    `json:"entity,omitempty"`
	LeftOn world.Tick `json:"-"`
}

// Compile returns the game that a header describes.
type Compile func(header *recording.Header) (tickio.Program, error)

// Run replays a file. A tick that differs is no error.
func Run(ctx context.Context, file *recording.File, compile Compile, options Options) (*Result, error) {
	from, until, err := options.span(file)
	if err != nil {
		return nil, err
	}
	r := &run{ctx: ctx, options: options, subject: newSubject(options.Entity), result: Result{Matches: true, CutShort: file.CutShort}}
	if file.Last != 0 {
		if err = r.start(file, compile, from); err == nil {
			err = r.verify(until)
		}
	}
	if err != nil {
		return nil, err
	}
	r.result.Hash, r.result.WorldHash = fmt.Sprintf("%016x", r.chained), fmt.Sprintf("%016x", r.hash)
	return &r.result, nil
}

func (o *Options) span(file *recording.File) (from, until world.Tick, err error) {
	for _, tick := range []*world.Tick{o.From, o.Until} {
		switch {
		case tick == nil:
		case file.Last == 0:
			return 0, 0, errors.New("it holds no tick: leave out --from and --until")
		case *tick > file.Last && file.Damage != nil:
			return 0, 0, file.Damage
		case *tick < file.First || *tick > file.Last:
			return 0, 0, fmt.Errorf("it does not hold tick %d: give one from %d to %d", *tick, file.First, file.Last)
		}
	}
	if from, until = *cmp.Or(o.From, &file.First), *cmp.Or(o.Until, &file.Last); from > until {
		return 0, 0, fmt.Errorf("--from %d is after --until %d: swap them", from, until)
	}
	return from, until, nil
}

// run is one replay.
type run struct {
	ctx     context.Context
	options Options
	cursor  *recording.Cursor
	rules   *world.Rules
	stage   *engine.Replay
	subject *subject
	// hash is that of the world, and chained that of all hashes so far.
	hash, chained uint64
	result        Result
}

func (r *run) start(file *recording.File, compile Compile, from world.Tick) error {
	program, err := compile(file.Header)
	if err != nil {
		return err
	}
	rules := program.Rules()
	if err := file.Header.CheckSchema(rules); err != nil {
		return err
	}
	columns, rows := r.options.Columns, r.options.Rows
	if columns == 0 {
		columns, rows = grid.Shape(rules.Grid.Cells, runtime.GOMAXPROCS(0))
	}
	layout, err := grid.Even(rules.Grid.Cells, columns, rows)
	if err != nil {
		return err
	}
	r.cursor = file.Seek(rules, from)
	state, err := r.cursor.Checkpoint()
	if err != nil {
		return err
	} else if state == nil {
		return errors.New("it is of one node of a cluster: give the recordings of all")
	}
	r.rules, r.stage = rules, engine.NewReplay(program, layout.Blocks, state, runtime.GOMAXPROCS(0))
	r.subject.learnBefore(file, rules, state.Tick+1)
	r.result.FirstTick, r.result.Regions = state.Tick+1, fmt.Sprintf("%dx%d", columns, rows)
	return nil
}

func (r *run) verify(until world.Tick) error {
	result := &r.result
	for result.Matches && result.LastTick < until {
		tick, played, err := r.step()
		if err != nil {
			return err
		}
		r.hash, r.chained, result.Matches = played.Hash, ident.Mix(r.chained, played.Hash, 0, 0), played.Matches
		r.subject.learn(tick)
		result.count(tick, r.subject.ids())
		if r.options.Progress != nil {
			r.options.Progress(result.Ticks, int(until+1-result.FirstTick))
		}
	}
	if r.options.Entity != "" {
		result.Entity = find(r.rules, r.stage.State(), r.subject)
	}
	if !result.Matches {
		result.FirstDifferingTick, result.Difference = new(result.LastTick), r.explain()
	} else if r.options.Until == nil {
		if _, err := r.cursor.Next(); !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}

func (r *run) step() (tick *journal.Tick, played engine.Played, err error) {
	if err := r.ctx.Err(); err != nil {
		return nil, played, fmt.Errorf("the replay was interrupted after tick %d: %w", r.result.LastTick, err)
	}
	if tick, err = r.cursor.Next(); err != nil {
		return nil, played, err
	}
	if played, err = r.stage.Play(tick); err != nil {
		return nil, played, fmt.Errorf("tick %d cannot be replayed (%w): stop before it with --until", tick.Number, err)
	}
	return tick, played, nil
}

func (r *Result) count(tick *journal.Tick, wanted []world.ID) {
	r.Ticks, r.LastTick = r.Ticks+1, tick.Number
	r.Joins, r.Leaves = r.Joins+len(tick.Joins), r.Leaves+len(tick.Leaves)
	r.Inputs, r.Replies = r.Inputs+len(tick.Inputs), r.Replies+len(tick.Replies)
	for _, avatar := range tick.Leaves {
		if slices.Contains(wanted, avatar) {
			r.LeftOn = tick.Number
		}
	}
}

// explain plays on to the next checkpoint and compares the entities there. If there is none to be
// had, the differing tick is still the answer, so errors are dropped.
func (r *run) explain() *Difference {
	for {
		recorded, err := r.cursor.Checkpoint()
		if recorded != nil {
			return compare(r.rules, recorded, r.stage.State())
		}
		if err == nil {
			_, _, err = r.step()
		}
		if err != nil {
			return nil
		}
	}
}
