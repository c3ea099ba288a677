package shard

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/worldmesh/worldmesh/internal/character"
	"github.com/worldmesh/worldmesh/internal/checkpoint"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/world"
)

var errUnloadable = errors.New("the world's checkpoint cannot be loaded, and is left as it is")

// resume returns what to carry on from, given the stored checkpoint or why that is unreadable, and
// makes options begin there. cold is set if an operator has started the world, and unset in a
// recovery, which all nodes must begin alike whatever their flags.
func (s *Shard) resume(_ context.Context, data []byte, err error, cold bool, options *mesh.Options) (*checkpoint.Checkpoint, error) {
	last, err := s.load(data, err, cold && s.config.Store.Fresh)
	if err != nil {
		return nil, err
	}
	options.State = last.State
	s.resumeLayout(&last.Layout, cold, options)
	return last, nil
}

// load returns what to carry on from, given the stored checkpoint or why that is unreadable.
// Without a State, it is a new world. fresh keeps only the characters.
func (s *Shard) load(data []byte, err error, fresh bool) (*checkpoint.Checkpoint, error) {
	last := &checkpoint.Checkpoint{}
	if err == nil && data != nil {
		last, err = s.decode(data)
	}
	switch {
	case err != nil && !fresh:
		return nil, fmt.Errorf("%w: %w; --fresh starts a new world instead", errUnloadable, err)
	case err != nil:
		s.log.Warn("the old world's checkpoint cannot be loaded, so characters go back to their own last saves", "error", err)
		return &checkpoint.Checkpoint{}, nil
	case fresh && last.State != nil:
		return s.charactersOf(last)
	}
	return last, nil
}

func (s *Shard) decode(data []byte) (*checkpoint.Checkpoint, error) {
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
		s.log.Warn("loading the checkpoint: " + note)
	}
	return last, nil
}

// charactersOf keeps nothing of a world but its characters, as if all had logged out.
func (s *Shard) charactersOf(old *checkpoint.Checkpoint) (*checkpoint.Checkpoint, error) {
	kept := &checkpoint.Checkpoint{Departed: map[string][]byte{}}
	maps.Copy(kept.Departed, old.Departed)
	for _, row := range old.State.Entities(s.rules) {
		if name := old.Names[row.Head().ID]; name != "" {
			record, err := character.Encode(s.rules, row, old.State.Tick)
			if err != nil {
				return nil, fmt.Errorf("keeping the character of %q: %w", name, err)
			}
			kept.Departed[name] = record
		}
	}
	return kept, nil
}
