package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node/outbox"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

var errUnloadable = errors.New("the world's checkpoint cannot be loaded, and is left as it is")

// recovered is what a generation begins with. It belongs to the goroutine that starts the world.
type recovered struct {
	// Checkpoint is the world as of the durable tick. Without a State, it is a new world.
	*checkpoint.Checkpoint
	lease store.WorldLease
	// stored is the tick of the store's checkpoint, and durable the last of the history since. Both are zero without one.
	stored, durable world.Tick
	// detached and restore are as in the journal.Segment that begins.
	detached bool
	restore  map[string][]byte
	// crashedAgain is set if the world had been recovered from the same checkpoint before.
	crashedAgain bool
	// started is as in the journal.Segment.
	started int64
}

// recover reads the space from the store, and makes options begin there. origin is a hash of its checkpoint.
func (s *space) recover(ctx context.Context, lease store.WorldLease, cold bool, options *engine.Options) (last *recovered, origin uint64, err error) {
	found, err := s.findCheckpoint(ctx, lease)
	if err != nil && !errors.Is(err, store.ErrUnreadable) {
		return nil, 0, err
	}
	last, err = s.load(ctx, lease, found, err, cold, options)
	return last, xxhash.Sum64(found.Data), err
}

// findCheckpoint reads the newest that is sound, for a generation that begins.
func (s *space) findCheckpoint(ctx context.Context, lease store.WorldLease) (checkpoint.Found, error) {
	index, err := s.store.LoadCheckpoint(ctx, lease)
	if err != nil {
		return checkpoint.Found{}, err
	}
	return checkpoint.Find(ctx, s.store, index)
}

// load returns what to carry on from, given the stored checkpoint or why that is unreadable, and
// makes options begin there. cold is set if an operator has started the world, and unset in a recovery,
// which all nodes must begin alike whatever their flags.
func (s *space) load(ctx context.Context, lease store.WorldLease, found checkpoint.Found, err error, cold bool, options *engine.Options) (*recovered, error) {
	r, fresh := &recovered{Checkpoint: &checkpoint.Checkpoint{}, lease: lease}, cold && s.options.Config.Store.Fresh
	data, whole := found.Data, func() (*checkpoint.Checkpoint, error) { return r.Checkpoint, nil }
	switch {
	case err != nil || data == nil:
	case fresh:
		r.Checkpoint, err = checkpoint.Characters(s.rules, data)
		whole = func() (*checkpoint.Checkpoint, error) { return s.decode(data) }
	default:
		r.Checkpoint, err = s.decode(data)
	}
	switch {
	case errors.As(err, new(patch.Refusal)):
		return nil, fmt.Errorf("%w: %w", errUnloadable, err)
	case err != nil && !fresh:
		return nil, fmt.Errorf("%w: %w; --fresh starts a new world instead", errUnloadable, err)
	case err != nil:
		s.log.Warn("the old world's checkpoint cannot be loaded, so characters go back to their own last saves", "error", err)
		r.Checkpoint = &checkpoint.Checkpoint{}
	}
	s.resumeLayout(&r.Layout, cold, options)
	if layout := r.Layout; r.State != nil {
		if err := s.catchUp(ctx, r, found, options.Layout.Blocks, cold, whole); err != nil {
			return nil, err
		}
		r.Layout = layout
	}
	if fresh && r.State != nil {
		// With longer ticks the calendar's count is behind the old world's, and no tick may come twice.
		options.First = max(options.First, r.State.Tick+1)
		options.Held = r.State.Carry(s.rules, options.First-1)
		if err := r.DepartAll(s.rules); err != nil {
			return nil, fmt.Errorf("%w: %w", errUnloadable, err)
		}
		r.Checkpoint, r.stored = &checkpoint.Checkpoint{Departed: r.Departed, Before: r.Before, Layout: r.Layout}, 0
	}
	if err := s.checkSaves(ctx, r.Checkpoint, s.options.Config.Store.Resize || !cold); err != nil {
		return nil, err
	}
	base := max(options.First, 1) - 1
	if options.State = r.State; r.State != nil {
		base = r.State.Tick
	}
	r.detached = r.detached || r.State == nil
	// Calls that the lost ticks made have left with the keys that the same ticks would get again. Nothing is
	// durable before the next checkpoint, so a start that does not get that far leaves this for the next.
	if err = s.commit(ctx, r, base); err == nil && (cold || s.isInstance()) && (r.restore != nil || found.IsRestored()) {
		err = outbox.Resalt(ctx, s.store, max(r.durable, found.Tick))
	}
	if options.Started = r.started; err == nil && cold && r.crashedAgain && r.State != nil {
		s.storeReplayed(ctx, r)
	}
	return r, err
}

// storeReplayed stores the world before its first tick. A build whose next tick always kills the process
// would otherwise never leave a checkpoint, and the build that mends it could not open the world.
func (s *space) storeReplayed(ctx context.Context, r *recovered) {
	data, err := checkpoint.Encode(s.rules, r.Checkpoint)
	if err == nil {
		err = s.store.SaveCheckpoint(ctx, r.lease, uint64(r.durable), data)
	}
	if err != nil {
		s.log.Warn("the recovered world cannot be stored before its first tick, so it still depends on the journal", "error", err)
	}
}

func (s *space) decode(data []byte) (*checkpoint.Checkpoint, error) {
	last, notes, err := checkpoint.Decode(s.rules, data)
	if err != nil {
		return nil, err
	}
	names, taken := map[world.ID]string{}, map[string]bool{}
	for _, row := range last.State.Entities(s.rules) {
		if head := row.Head(); head.IsAvatar() {
			name := last.Names[head.ID]
			if name == "" || taken[name] {
				return nil, fmt.Errorf("it does not give the avatar %s a player of its own", head.ID)
			}
			names[head.ID], taken[name] = name, true
		}
	}
	last.Names = names
	for _, note := range notes {
		s.log.Info("loading the checkpoint: " + note)
	}
	return last, nil
}

const automaticLayout = "automatic"

// resumeLayout puts the saved layout in place of the even one in options. If it no longer applies,
// saved is left with nothing but the even one's origin.
func (s *space) resumeLayout(saved *checkpoint.Layout, cold bool, options *engine.Options) {
	origin := automaticLayout
	if columns, rows, err := config.ParseRegions(s.options.Config.World.Regions); err == nil && s.id == world.Main {
		origin = fmt.Sprintf("%dx%d", columns, rows)
	}
	layout := grid.Layout{Version: options.Layout.Version, Blocks: saved.Blocks}
	fits := saved.CellSize == s.rules.Grid.CellSize && layout.Check(s.rules.Grid.Cells) == nil
	// Leaving out --regions asks for no layout in particular, so it undoes nobody's pins.
	wanted := !cold || origin == saved.Origin || origin == automaticLayout && len(saved.Pins) > 0
	if !fits || !wanted {
		if len(saved.Pins) > 0 {
			s.log.Info("the saved layout and its pins are replaced, since world.regions or the grid has changed", "pins", len(saved.Pins))
		}
		*saved = checkpoint.Layout{Origin: origin}
		return
	}
	if cold {
		saved.Origin = origin
	}
	options.Layout = balance.Spread(layout, s.describe(options.Layout.Nodes))
}
