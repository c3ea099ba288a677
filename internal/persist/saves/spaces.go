package saves

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

// Space is one that a store has besides the main one. One goroutine at a time uses it.
type Space struct {
	ID world.SpaceID
	// Rules are nil if the build does not declare it.
	Rules *world.Rules
	store.CheckpointReader
}

// checkSpace adds a space's checkpoint. Instances that fare alike share a cause.
func (r *Report) checkSpace(ctx context.Context, s Space, options Options) error {
	found, err := checkpoint.Read(ctx, s)
	if err != nil && !errors.Is(err, store.ErrUnreadable) || err == nil && found.Data == nil {
		return err
	}
	r.Checked, r.Spaces = r.Checked+1, r.Spaces+1
	add := func(causes []Cause, text string) []Cause {
		before := len(causes)
		if causes = count(causes, "", text, "space "+s.ID.Name+": "+particulars.ReplaceAllString(text, "#")); len(causes) > before {
			causes[before].Space = s.ID.String()
		}
		return causes
	}
	if s.Rules == nil {
		r.Dropped, r.Drops = r.Dropped+1, add(r.Drops, fmt.Sprintf("all of the space %q, which this build does not declare", s.ID.Name))
		return nil
	}
	var last *checkpoint.Checkpoint
	if err = cmp.Or(err, found.Refusal()); err == nil {
		last, err = loadSpace(s.Rules, found.Data, options)
	}
	switch {
	case errors.As(err, new(patch.Refusal)):
		r.Refused, r.Refusals = r.Refused+1, add(r.Refusals, err.Error())
	case err != nil && !options.Fresh:
		r.Refused, r.Refusals = r.Refused+1, add(r.Refusals, err.Error()+": restore a backup, or start a new world with --fresh")
	case err == nil:
		for _, what := range last.Before.Dropped {
			r.Drops = add(r.Drops, what)
		}
		if r.Dropped += min(len(last.Before.Dropped), 1); last.Before.Converted || len(last.Before.Dropped) > 0 {
			r.Converted++
		}
	}
	return nil
}

// loadSpace does what a start does with a checkpoint, and what a login does with the characters that have just left it.
func loadSpace(rules *world.Rules, data []byte, options Options) (last *checkpoint.Checkpoint, err error) {
	if options.Fresh {
		last, err = checkpoint.Characters(rules, data)
	} else {
		last, _, err = checkpoint.Decode(rules, data)
	}
	if err != nil {
		return nil, err
	}
	if err := NewTrial(rules, last).Misfit(); err != nil && !options.Resize {
		return nil, patch.Refusef("%w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(last.Departed)) {
		if record := last.Departed[name]; !character.IsNone(record) {
			if _, err := character.Load(rules, name, record); errors.As(err, new(patch.Refusal)) {
				return nil, fmt.Errorf("the character of %q: %w", name, err)
			}
		}
	}
	return last, nil
}
