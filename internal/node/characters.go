package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"

	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
	"github.com/worldmesh/worldmesh/region/geom"
)

// reportEvery is how many characters take a second or two.
const reportEvery = 50_000

// trial is the loading of every character that is not in the world, before a changed build runs.
// It belongs to the goroutine that starts the world.
type trial struct {
	rules  *world.Rules
	before checkpoint.Before

	// refused and outside have names, since the store may give one twice.
	refused, outside map[string]bool
	// refusal is that of the first player by name.
	first   string
	refusal error
	renewed map[string][]byte
}

// checkSaves refuses a build that would lock a character out, and a size that would move anything.
// It reads the store only if one of the two has changed, so other starts do not wait for it.
func (n *Node) checkSaves(ctx context.Context, last *checkpoint.Checkpoint, resize bool) error {
	before, size := last.Before, n.rules.Grid.Size()
	t := &trial{rules: n.rules, before: before, refused: map[string]bool{}, outside: map[string]bool{}, renewed: map[string][]byte{}}
	if before.Characters != patch.Fingerprint(n.rules) || t.shrunk() {
		if err := n.tryCharacters(ctx, t, last); err != nil {
			return err
		}
	}
	if t.refusal != nil {
		return fmt.Errorf("%w: this build cannot load %d of the characters, such as %q: %w", errUnloadable, len(t.refused), t.first, t.refusal)
	}
	if before.Outside+len(t.outside) > 0 && !resize {
		saved := "has the size " + formatSize(before.Size)
		if before.Size == (geom.Vec3{}) {
			saved = "needs a size of at least " + formatSize(t.before.Extent)
		}
		return fmt.Errorf("%w: it %s, and at %s, %d of its entities and %d offline characters would move to the edge for good: "+
			"correct world.width, world.depth and world.height, or give --resize", errUnloadable, saved, formatSize(size), before.Outside, len(t.outside))
	}
	if before.Outside+len(t.outside) > 0 || before.Size != size && before.Size != (geom.Vec3{}) {
		n.log.Warn("the world has a new size", "size", formatSize(size), "moved_entities", before.Outside, "moved_characters", len(t.outside))
	}
	if len(t.renewed) > 0 {
		// They are stored as those of a logout are: only once a checkpoint of this build has them.
		maps.Copy(last.Departed, t.renewed)
	}
	return nil
}

func (n *Node) tryCharacters(ctx context.Context, t *trial, last *checkpoint.Checkpoint) error {
	// What the checkpoint has replaces the store's record, but one of format 1 does not say which
	// fields were saved.
	newer := map[string]bool{}
	for _, name := range last.Names {
		newer[name] = t.before.Characters != ""
	}
	for name, record := range last.Departed {
		newer[name] = t.before.Characters != ""
		t.try(name, record, true)
	}
	n.log.Debug("trying this build on every stored character")
	tried := 0
	return n.options.Store.EachName(ctx, func(names []string) error {
		if tried += len(names); tried%reportEvery < len(names) {
			n.log.Info("the start waits while this build is tried on the stored characters", "so_far", tried)
		}
		records, err := n.options.Store.ReadCharacters(ctx, names)
		for i := 0; err == nil && i < len(names); i++ {
			if replaced, inCheckpoint := newer[names[i]]; records[i] != nil && !replaced {
				t.try(names[i], records[i], !inCheckpoint)
			}
		}
		return err
	})
}

// try passes over a damaged record, which no build could load and which a login reports.
func (t *trial) try(name string, record []byte, offline bool) {
	row, renewed, err := character.Try(t.rules, name, record, t.before.Source)
	if errors.As(err, new(patch.Refusal)) {
		if t.refused[name] = true; t.refusal == nil || name < t.first {
			t.first, t.refusal = name, err
		}
	}
	if err != nil || !offline {
		return
	}
	if renewed != nil {
		t.renewed[name] = renewed
	}
	if pos := row.Head().Pos; t.shrunk() && t.rules.Grid.Bounds.Clamp(pos) != pos {
		t.outside[name] = true
		t.before.Include(pos)
	}
}

// shrunk is also true if the earlier size is unknown.
func (t *trial) shrunk() bool {
	was, is := cmp.Or(t.before.Size, geom.Vec3{X: math.Inf(1)}), t.rules.Grid.Size()
	return is.X < was.X || is.Y < was.Y || is.Z < was.Z
}

func formatSize(size geom.Vec3) string {
	format := func(v float64) string { return strconv.FormatFloat(v, 'f', -1, 32) }
	if size.Z == 0 {
		return format(size.X) + " x " + format(size.Y)
	}
	return format(size.X) + " x " + format(size.Y) + " x " + format(size.Z)
}
