package node

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/persist/inbox"
	"github.com/worldmesh/worldmesh/internal/persist/saves"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
	"github.com/worldmesh/worldmesh/region/geom"
)

// reportEvery is how many characters take a second or two.
const reportEvery = 50_000

// checkSaves refuses a build that would lock a character out or lose a record, and a size that would move anything.
// It reads the store only if one of the two has changed, so other starts do not wait for it.
func (s *space) checkSaves(ctx context.Context, last *checkpoint.Checkpoint, resize bool) error {
	trial, renewed, tried := saves.NewTrial(s.rules, last), map[string][]byte{}, 0
	if s.id == world.Main && trial.Needed() {
		s.log.Debug("trying this build on every stored character")
		if err := trial.Run(ctx, s.store, func(o saves.Outcome) {
			if tried++; tried%reportEvery == 0 {
				s.log.Info("the start waits while this build is tried on the stored characters", "so_far", tried)
			}
			if o.Renewed != nil {
				renewed[o.Name] = o.Renewed
			}
		}); err != nil {
			return err
		}
	}
	if err := trial.Refusal(); err != nil {
		return fmt.Errorf("%w: %w", errUnloadable, err)
	}
	if err := trial.Misfit(); err != nil && !resize {
		return fmt.Errorf("%w: %w", errUnloadable, err)
	}
	if s.id == world.Main {
		if err := inbox.Admit(ctx, s.rules, s.store); errors.As(err, new(patch.Refusal)) {
			return fmt.Errorf("%w: %w", errUnloadable, err)
		} else if err != nil {
			return err
		}
	}
	entities, characters := trial.Moved()
	if was, size := last.Before.Size, s.rules.Grid.Size(); entities+characters > 0 || was != size && was != (geom.Vec3{}) {
		s.log.Warn("the world has a new size", "size", saves.FormatSize(size), "moved_entities", entities, "moved_characters", characters)
	}
	if len(renewed) > 0 {
		// They are stored as those of a logout are: only once a checkpoint of this build has them.
		maps.Copy(last.Departed, renewed)
	}
	return nil
}
