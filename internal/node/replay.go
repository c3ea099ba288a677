package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// ErrReplay stops a node that cannot bring the world back to its durable tick. Only the operator can
// decide to go on without what has been confirmed since the checkpoint.
var ErrReplay = errors.New("the play since the world's checkpoint cannot be replayed, and its journal is left as it is")

// history is what the journal has after a checkpoint. It belongs to the goroutine that starts the world.
type history struct {
	// from is the checkpoint's tick, and ticks has the shares of each whole tick after it, without a gap.
	from  world.Tick
	ticks [][]*journal.Share
	// generations has, for each of those, the one that ran it.
	generations []uint64
	// others are the shares that are no part of that.
	others []*journal.Share
	// restore and detached are those of the newest segment, if no checkpoint has been stored since it began.
	restore  map[string][]byte
	detached bool
	// obstacle is why the ticks are not all, or cannot be replayed.
	obstacle error
}

func (h *history) end() world.Tick { return h.from + world.Tick(len(h.ticks)) }

func (h *history) damaged(cause error) {
	h.obstacle = cmp.Or(h.obstacle, fmt.Errorf("%w; restore the whole store from one backup", cause))
}

// catchUp brings a checkpoint, which must have a State, to the durable tick. whole returns it with all its
// entities, if it lacks them.
func (s *space) catchUp(
	ctx context.Context, r *recovered, found checkpoint.Found, blocks []grid.Block, cold bool, whole func() (*checkpoint.Checkpoint, error),
) error {
	record, err := s.store.ReadJournalIndex(ctx, r.lease)
	if err != nil {
		return err
	}
	h := &history{from: r.State.Tick}
	index, err := journal.DecodeIndex(record)
	if err != nil {
		h.damaged(err)
	}
	if err := s.seal(ctx, r.lease, index, h, !r.Running); err != nil {
		return err
	}
	if found.Damaged != nil && (h.obstacle != nil || h.end() < found.Damaged.Tick) {
		h.obstacle = found.Refusal()
	} else if found.Damaged != nil {
		s.log.Warn("the newest checkpoint is damaged, so the one before it and the journal take its place", "error", found.Damage)
	}
	if h.obstacle == nil && len(h.ticks) > 0 {
		last, err := whole()
		if err == nil {
			last, err = s.replay(ctx, last, h, blocks)
		}
		if err != nil {
			return err
		} else if last != nil {
			r.Checkpoint = last
		}
	}
	if flags := s.options.Config.Store; h.obstacle != nil && cold && (flags.AcceptLoss || flags.Fresh && found.Damaged != nil) {
		s.giveUp(r.Checkpoint, h)
	} else if h.obstacle != nil {
		// To a node that has been overtaken, the streams that the next generation has deleted look lost.
		if _, err := s.store.ReadJournalIndex(ctx, r.lease); err != nil {
			return err
		}
		return fmt.Errorf("%w: %w; --accept-loss goes back to the checkpoint instead", ErrReplay, h.obstacle)
	}
	restoreCharacters(r.Checkpoint, h.restore)
	r.stored, r.durable, r.restore = h.from, h.end(), h.restore
	r.crashedAgain = len(h.ticks) > 0 && index.Segments[len(index.Segments)-1].Base > h.from
	// A build that has just been put in writes no journal before its first checkpoint, so that the last can be put back.
	r.detached = h.restore != nil || len(h.ticks) == 0 && (h.detached || index.Build != s.node.build())
	return nil
}

// seal fences every stream that may go on from a checkpoint, and reads it. Until then a node that only
// seems dead could confirm a tick which this generation is going to lack.
func (s *space) seal(ctx context.Context, lease store.WorldLease, index *journal.Index, h *history, stopped bool) error {
	for _, segment := range index.Segments {
		if h.from <= segment.Base {
			h.restore, h.detached = segment.Restore, segment.Detached
		}
		if segment.Lease == lease || segment.Closed && segment.End <= h.from || stopped && segment.Base < h.from {
			continue
		}
		byTick, foreign := map[world.Tick][]*journal.Share{}, map[world.Tick]bool{}
		for _, stream := range segment.Streams {
			if stream.EndedBy(h.from) {
				continue
			}
			batches, err := s.store.SealStream(ctx, stream.Name)
			if err != nil && !errors.Is(err, store.ErrUnreadable) {
				return err
			}
			shares, damage := journal.After(batches, h.from)
			if damage = cmp.Or(err, damage); damage != nil {
				h.damaged(damage)
			}
			for _, share := range shares {
				byTick[share.Tick], foreign[share.Tick] = append(byTick[share.Tick], share), foreign[share.Tick] || stream.Build != s.node.build()
			}
		}
		if segment.Base > h.end() && !segment.Detached {
			h.damaged(fmt.Errorf("it has nothing from tick %d to %d", h.end()+1, segment.Base))
		}
		for next := h.end() + 1; next > segment.Base && (!segment.Closed || next <= segment.End) && journal.Whole(byTick[next]); next++ {
			h.generations = append(h.generations, segment.Lease.Generation)
			if h.ticks = append(h.ticks, byTick[next]); foreign[next] && h.obstacle == nil {
				h.obstacle = errors.New("the server did not stop cleanly, and was another executable or had other settings for the world, " +
					"the game or the login secret; start that one once and stop it with Ctrl-C or SIGTERM")
			}
			delete(byTick, next)
		}
		if segment.Closed && segment.End > h.end() {
			h.damaged(fmt.Errorf("it has nothing from tick %d to %d", h.end()+1, segment.End))
		}
		for _, tick := range slices.Sorted(maps.Keys(byTick)) {
			h.others = append(h.others, byTick[tick]...)
		}
	}
	return nil
}

// replay returns the checkpoint that the world would have had at the end of the history, or nil and sets the
// obstacle. It leaves last as it is.
func (s *space) replay(ctx context.Context, last *checkpoint.Checkpoint, h *history, blocks []grid.Block) (*checkpoint.Checkpoint, error) {
	now, started := *last, s.loop.Now()
	now.Names, now.Departed, now.Running = maps.Clone(last.Names), maps.Clone(last.Departed), true
	stage := engine.NewReplay(s.program, blocks, last.State, s.node.cores())
	for i, shares := range h.ticks {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		tick, err := journal.Read(s.rules, shares)
		var played engine.Played
		if err == nil {
			played, err = stage.Play(tick)
		}
		if err != nil {
			h.damaged(fmt.Errorf("tick %d makes no sense: %w", shares[0].Tick, err))
			return nil, nil
		} else if !played.Matches {
			h.obstacle = fmt.Errorf("tick %d comes out differently than it did, so the game reads a clock, a file, a global variable, "+
				"map order or randomness of its own; if a file has changed, put it back", tick.Number)
			return nil, nil
		}
		s.followPlayers(&now, h.generations[i], tick, &played)
	}
	now.State = stage.State()
	present := map[world.ID]bool{}
	for _, row := range now.State.Entities(s.rules) {
		present[row.Head().ID] = true
	}
	maps.DeleteFunc(now.Names, func(id world.ID, _ string) bool { return !present[id] }) // their Join hook has failed
	s.log.Info("the journal is replayed", "ticks", len(h.ticks), "took", s.loop.Now().Sub(started))
	return &now, nil
}

// followPlayers keeps a checkpoint's players in step with a tick. A login makes the logout before it void,
// so that a replayed logout never overwrites later play: the login came after that record was stored.
func (s *space) followPlayers(c *checkpoint.Checkpoint, generation uint64, tick *journal.Tick, played *engine.Played) {
	for _, join := range tick.Joins {
		if head := join.Row.Head(); head.IsAvatar() {
			c.Names[head.ID] = join.Name
			delete(c.Departed, join.Name)
		}
	}
	for _, row := range played.Left {
		name := c.Names[row.Head().ID]
		record, err := character.EncodeDeparture(s.rules, row, generation, tick.Number, played.Moves[row.Head().ID])
		if err == nil { // or its last save stands, as it did then
			c.Departed[name] = record
		}
		delete(c.Names, row.Head().ID)
	}
}

// giveUp drops the history. The store may have characters from any moment of it, so those who came in since
// the checkpoint go back to what they came in with. The checkpoint has the others.
func (s *space) giveUp(last *checkpoint.Checkpoint, h *history) {
	shares := slices.Concat(append(h.ticks, h.others)...)
	slices.SortStableFunc(shares, func(a, b *journal.Share) int { return cmp.Compare(a.Tick, b.Tick) })
	restore, logouts := map[string][]byte{}, 0
	maps.Copy(restore, h.restore)
	for _, share := range shares {
		for _, login := range share.Logins {
			if restore[login.Name] == nil {
				restore[login.Name] = login.Record
			}
		}
		for _, logout := range share.Logouts {
			s.log.Warn("a logout is undone", "avatar", logout.Avatar, "player", last.Names[logout.Avatar], "tick", share.Tick)
			logouts++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(restore)) {
		s.log.Warn("a character goes back to before a login", "player", name)
	}
	s.log.Warn("going on from the checkpoint without its journal, as the flags ask", "tick", h.from, "lost_ticks", len(h.ticks), "undone_logouts", logouts, "error", h.obstacle)
	h.ticks, h.restore = nil, restore
}

// restoreCharacters has the records of an accepted loss stored, as those of logouts are.
func restoreCharacters(c *checkpoint.Checkpoint, restore map[string][]byte) {
	playing := map[string]bool{}
	for _, name := range c.Names {
		playing[name] = true
	}
	for name, record := range restore {
		// A departure loses its stamp, so that it replaces whatever the lost ticks have stored.
		if stamp, body := character.Split(c.Departed[name]); !playing[name] && body == nil {
			c.Departed[name] = record
		} else if body != nil && !stamp.Arriving() {
			c.Departed[name] = body
		}
	}
}

// commit ends the old history and begins this generation's segment after the tick base, in one compare-and-set.
// Every bootstrapper has read the same sealed streams, so whichever comes first does it for all.
func (s *space) commit(ctx context.Context, r *recovered, base world.Tick) error {
	return s.editIndex(ctx, r.lease, func(index *journal.Index) (bool, error) {
		own := index.Of(r.lease)
		if own == nil {
			r.started = s.loop.Now().UnixNano()
			index.Continue(r.durable, &journal.Segment{Lease: r.lease, Base: base, Started: r.started, Detached: r.detached, Restore: r.restore})
			return true, nil
		} else if own.Base != base {
			return false, fmt.Errorf("another node has recovered the world on tick %d, and this one on tick %d", own.Base, base)
		}
		r.detached, r.started = own.Detached, own.Started
		return false, nil
	})
}
