// Package saves tries a build of a game on all that a store holds, without writing anything. A server
// does that before it starts a changed build, and "saves check" at any time.
package saves

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Characters is the part of a store.Store that a trial reads. One goroutine at a time uses it.
type Characters interface {
	EachName(ctx context.Context, visit func(names []string) error) error
	ReadCharacters(ctx context.Context, names []string) ([][]byte, error)
}

// recordsAtOnce bounds the memory of a trial, since one record can take megabytes.
const recordsAtOnce = 200

// Trial is the loading of every character. It belongs to one goroutine.
type Trial struct {
	rules  *world.Rules
	last   *checkpoint.Checkpoint
	before checkpoint.Before
	// compares has each character encoded again, to find out whether this build converts it.
	compares bool

	// refused and outside have hashes of names, since the store may give one twice.
	refused, outside map[uint64]bool
	// refusal is that of the first player by name.
	first   string
	refusal error
}

// Outcome is what became of one character. It belongs to whoever gets it.
type Outcome struct {
	Name string
	// Record has no stamp. It is nil for one who is in the world, and so has been loaded with the checkpoint.
	Record []byte
	// Err is a patch.Refusal, or else says that the record is damaged. Without one, Row is the avatar.
	Err error
	Row world.Row
	// Dropped has the paths of the fields whose data goes as the game declares.
	Dropped []string
	// Renewed, if not nil, must replace the record before this build runs: see character.Try.
	Renewed []byte

	// converted is set if this build would store another record, and outside if the world has shrunk past the character.
	converted, outside bool
}

// NewTrial returns one for a build that has loaded the checkpoint last, which may be empty.
func NewTrial(rules *world.Rules, last *checkpoint.Checkpoint) *Trial {
	return &Trial{rules: rules, last: last, before: last.Before, refused: map[uint64]bool{}, outside: map[uint64]bool{}}
}

// Needed is false if the characters are known to load under these declarations and this size.
func (t *Trial) Needed() bool { return t.before.Characters != patch.Fingerprint(t.rules) || t.shrunk() }

// Run calls each with the outcome of every character. It fails only if the store does.
func (t *Trial) Run(ctx context.Context, store Characters, each func(Outcome)) error {
	// What the checkpoint has replaces the store's record, but one of format 1 does not say which
	// fields were saved.
	newer, replaces := map[string]bool{}, t.before.Characters != ""
	for _, name := range t.last.Names {
		if newer[name] = true; replaces {
			each(Outcome{Name: name})
		}
	}
	// Some saves are tried while the next are read.
	finish := func() {}
	defer func() { finish() }()
	try := func(saves []save) {
		last := finish
		finish = t.begin(saves, each)
		last()
	}
	var departed []save
	for name, record := range t.last.Departed {
		if newer[name] = true; !character.IsNone(record) {
			departed = append(departed, save{name, record, true})
		}
	}
	for saves := range slices.Chunk(departed, recordsAtOnce) {
		try(saves)
	}
	return store.EachName(ctx, func(all []string) error {
		for names := range slices.Chunk(all, recordsAtOnce) {
			records, err := store.ReadCharacters(ctx, names)
			if err != nil {
				return err
			}
			var saves []save
			for i, name := range names {
				if !character.IsNone(records[i]) && (!newer[name] || !replaces) {
					saves = append(saves, save{name, records[i], !newer[name]})
				}
			}
			try(saves)
		}
		return nil
	})
}

// save is a character's record. It is offline unless the checkpoint has the avatar.
type save struct {
	name    string
	record  []byte
	offline bool
}

// begin tries saves on all cores. finish waits for that, and gives their outcomes in order.
func (t *Trial) begin(saves []save, each func(Outcome)) (finish func()) {
	outcomes := make([]Outcome, len(saves))
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(saves)) {
		workers.Go(func() {
			for i := taken.Add(1) - 1; i < int64(len(saves)); i = taken.Add(1) - 1 {
				outcomes[i] = t.try(saves[i])
			}
		})
	}
	return func() {
		workers.Wait()
		for _, o := range outcomes {
			t.note(o)
			each(o)
		}
	}
}

// try reads nothing that note changes.
func (t *Trial) try(s save) Outcome {
	stamp, body := character.Split(s.record)
	o, source := Outcome{Name: s.name, Record: body}, t.before.Source
	source.Dropped = func(path string) { o.Dropped = append(o.Dropped, path) }
	join, renewed, err := character.Try(t.rules, s.name, body, source)
	if o.Row, o.Err = join.Row, err; err != nil {
		return o
	}
	if t.compares {
		again, _ := character.EncodeMove(t.rules, join.Row, 0, join.Move) // what has loaded can be encoded
		o.converted = !bytes.Equal(again, body)
	}
	if !s.offline {
		return o
	}
	if o.Renewed = renewed; renewed != nil && stamp != (character.Stamp{}) {
		stamp.Renewal = stamp.Renewal || t.last.Departed[s.name] == nil
		o.Renewed = stamp.On(renewed)
	}
	pos := join.Row.Head().Pos
	o.outside = stamp.Owner() == t.rules.Space && t.shrunk() && t.rules.Grid.Bounds.Clamp(pos) != pos
	return o
}

func (t *Trial) note(o Outcome) {
	if errors.As(o.Err, new(patch.Refusal)) {
		if t.refused[xxhash.Sum64String(o.Name)] = true; t.refusal == nil || o.Name < t.first {
			t.first, t.refusal = o.Name, o.Err
		}
	}
	if o.outside {
		t.outside[xxhash.Sum64String(o.Name)] = true
		t.before.Include(o.Row.Head().Pos)
	}
}

// Refusal returns why the build would lock characters out, or nil. A damaged record is no reason,
// since no build could load it.
func (t *Trial) Refusal() error {
	if t.refusal == nil {
		return nil
	}
	return fmt.Errorf("this build cannot load %d of the characters, such as %q: %w", len(t.refused), t.first, t.refusal)
}

// Moved counts the entities and offline characters that lie outside the world as it now is.
func (t *Trial) Moved() (entities, characters int) { return t.before.Outside, len(t.outside) }

// Misfit returns an error about the checkpoint if anything lies outside.
func (t *Trial) Misfit() error {
	entities, characters := t.Moved()
	if entities+characters == 0 {
		return nil
	}
	saved := "has the size " + FormatSize(t.before.Size)
	if t.before.Size == (geom.Vec3{}) {
		saved = "needs a size of at least " + FormatSize(t.before.Extent)
	}
	setting := "world.width, world.depth and world.height"
	if t.rules.Space != world.Main {
		setting = "the size that the game declares for the space"
	}
	return fmt.Errorf("it %s, and at %s, %d of its entities and %d offline characters would move to the edge for good: correct %s, or give --resize",
		saved, FormatSize(t.rules.Grid.Size()), entities, characters, setting)
}

// shrunk is also true if the earlier size is unknown.
func (t *Trial) shrunk() bool {
	was, is := cmp.Or(t.before.Size, geom.Vec3{X: math.Inf(1)}), t.rules.Grid.Size()
	return is.X < was.X || is.Y < was.Y || is.Z < was.Z
}

// FormatSize returns a world's size as an operator writes it.
func FormatSize(size geom.Vec3) string {
	format := func(v float64) string { return strconv.FormatFloat(v, 'f', -1, 32) }
	if size.Z == 0 {
		return format(size.X) + " x " + format(size.Y)
	}
	return format(size.X) + " x " + format(size.Y) + " x " + format(size.Z)
}
