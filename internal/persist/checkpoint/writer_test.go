package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

// memory is a store that counts what is written to it.
type memory struct {
	index   []byte
	chunks  map[string][]byte
	written int
	// put, if set, may change or refuse each chunk.
	put func(data []byte) ([]byte, error)
}

func (m *memory) ReadCheckpoint(context.Context) ([]byte, error) { return m.index, nil }

func (m *memory) LoadCheckpoint(context.Context, store.WorldLease) ([]byte, error) {
	return m.index, nil
}

func (m *memory) ListChunks(context.Context) ([]string, error) {
	return slices.Collect(maps.Keys(m.chunks)), nil
}

func (m *memory) ReadChunk(_ context.Context, name string) ([]byte, error) {
	if m.chunks[name] == nil {
		return nil, store.ErrUnreadable
	}
	return m.chunks[name], nil
}

func (m *memory) PutChunk(_ context.Context, name string, data []byte) (err error) {
	if data = bytes.Clone(data); m.put != nil {
		data, err = m.put(data)
	}
	m.chunks[name], m.written = data, m.written+len(data)
	return err
}

func (m *memory) DeleteChunks(_ context.Context, names []string) error {
	for _, name := range names {
		delete(m.chunks, name)
	}
	return nil
}

func (m *memory) SaveCheckpoint(_ context.Context, _ store.WorldLease, _ uint64, index []byte, chunks ...string) error {
	if slices.ContainsFunc(chunks, func(name string) bool { return m.chunks[name] == nil }) {
		return store.ErrIncomplete
	}
	m.index = index
	return nil
}

// saver stores a world as if its regions were dealt out to several nodes.
type saver struct {
	*testWorld
	db      *memory
	lease   store.WorldLease
	writers []*Writer
	last    Index
}

func newSaver(w *testWorld, db *memory, nodes int) *saver {
	s := &saver{testWorld: w, db: cmp.Or(db, &memory{chunks: map[string][]byte{}}), lease: store.WorldLease{Generation: rand.Uint64()}}
	for i := range nodes {
		s.writers = append(s.writers, NewWriter(w.Rules(), s.db, s.lease, uint64(i)))
	}
	return s
}

func (s *saver) changes() [][]*Changes {
	nodes := make([][]*Changes, len(s.writers))
	for i, runner := range s.Runners() {
		i %= len(nodes)
		nodes[i] = append(nodes[i], s.writers[i].Capture(runner.Region(), func(id world.ID) string { return s.names[id] }))
	}
	return nodes
}

func (s *saver) try() error {
	var shares []Share
	for i, regions := range s.changes() {
		share, err := s.writers[i].Write(s.t.Context(), regions, Rest(regions))
		if err != nil {
			return err
		}
		shares = append(shares, share)
	}
	x, err := Commit(s.t.Context(), s.db, s.lease, shares, true)
	if err == nil {
		s.last = x
	}
	return err
}

func (s *saver) save() {
	s.t.Helper()
	must(s.t, s.try())
	for _, w := range s.writers {
		must(s.t, w.Compact(s.t.Context()))
	}
}

func (s *saver) find() Found {
	s.t.Helper()
	found, err := Read(s.t.Context(), s.db)
	must(s.t, err)
	return found
}

// wantStored compares the stored world with one that has gone through a checkpoint in one piece.
func (s *saver) wantStored(whole *Checkpoint) {
	s.t.Helper()
	var encoded [2][]byte
	for i, data := range [][]byte{s.find().Data, s.encode(whole)} {
		c, notes, err := Decode(s.Rules(), data)
		if must(s.t, err); len(notes) > 0 || !maps.Equal(c.Names, s.names) {
			s.t.Fatalf("got the notes %q and the players %v", notes, c.Names)
		}
		slices.SortFunc(c.State.Rows, func(a, b world.Row) int { return cmp.Compare(a.Head().ID, b.Head().ID) })
		for _, row := range c.State.Rows {
			encoded[i] = encoder{s.Rules(), c.State.Tick}.row(encoded[i], &row)
		}
		encoded[i] = append(encoded[i], byte(len(c.State.Events)), byte(len(c.State.DeadLetters)), byte(len(c.State.Published)))
	}
	if !bytes.Equal(encoded[0], encoded[1]) {
		s.t.Fatalf("the stored world of tick %d differs", whole.State.Tick)
	}
}

type (
	coffer struct {
		Label string
		Steps int32
	}
	hoard struct{ Coins []uint64 }
)

// vault is a game of chests with that many random coins each. play runs for each on every tick.
func vault(chests, coins int, play func(c *region.Ctx, v *coffer, hoards *region.Component[hoard], spawn func(*region.Ctx))) func(*region.Game) error {
	return func(g *region.Game) error {
		region.NewKind[struct{}](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		kind := region.NewKind[coffer](g, "chest", region.KindOptions{Radius: 1, Rewind: true})
		hoards := region.NewComponent[hoard](kind, "hoard")
		spawn := func(c *region.Ctx) {
			h := hoard{make([]uint64, coins)}
			for i := range h.Coins {
				h.Coins[i] = c.Rand().Uint64()
			}
			pos := region.Vec3{X: c.Rand().Float64()*6000 - 3000, Y: c.Rand().Float64()*3000 - 1500}
			hoards.Init(c, kind.Spawn(c, region.Body{Pos: pos}, coffer{Label: "oak"}), h)
		}
		g.OnStart(func(c *region.Ctx) {
			for range chests {
				spawn(c)
			}
		})
		kind.Each(g.Phase("play"), func(c *region.Ctx, v *coffer) { play(c, v, hoards, spawn) })
		return nil
	}
}

// fidget does a little of everything, seldom, so that most chests rest between two checkpoints.
func fidget(c *region.Ctx, v *coffer, hoards *region.Component[hoard], spawn func(*region.Ctx)) {
	switch c.Rand().IntN(150) {
	case 0, 1, 2:
		c.Pos.X += c.Rand().Float64()*180 - 90
	case 3:
		v.Label, v.Steps = "elm", v.Steps+1
	case 4:
		hoards.Edit(c).Coins[0]++
	case 5:
		c.Teleport(region.Vec3{X: -c.Pos.X, Y: c.Pos.Y})
	case 6:
		spawn(c)
		c.Despawn()
	}
}

// settled returns a world whose first entities have all landed.
func settled(t testing.TB, define func(*region.Game) error) *testWorld {
	w := newWorld(t, compile(t, define), 3)
	return w.step(int(w.Rules().FarTicks) + 40)
}

func TestPartsAddUpToTheWorld(t *testing.T) {
	for name, define := range map[string]func(*region.Game) error{"busy": fair, "quiet": vault(200, 4, fidget)} {
		t.Run(name, func(t *testing.T) {
			s, random := newSaver(settled(t, define), nil, 2), rand.New(rand.NewPCG(1, 2))
			for round := range 60 {
				switch s.step([]int{1, 1, 2, 5, 9, 70}[random.IntN(6)]); round % 10 {
				case 3: // as when another node fails to store its part
					s.changes()
				case 5:
					s.db.put = func(data []byte) ([]byte, error) { return data, errors.New("the disk is full") }
					if before := len(s.db.chunks); s.try() == nil || len(s.db.chunks) != before {
						t.Fatal("a failed write went unnoticed, or left a chunk")
					}
					s.db.put = nil
				case 7:
					s.reshape(2+round/10%3, 2)
				default:
					s.save()
					s.wantStored(s.capture())
				}
				if len(s.db.chunks) > 50 {
					t.Fatalf("the store has %d chunks", len(s.db.chunks))
				}
			}
		})
	}
}

// reshape replaces all the regions.
func (s *saver) reshape(columns, rows int) {
	layout, err := grid.Even(s.Rules().Grid.Cells, columns, rows)
	must(s.t, err)
	layout.Version = s.Layout().Version + 1
	for i := range layout.Blocks {
		layout.Blocks[i].ID += grid.RegionID(100 * layout.Version)
	}
	done := false
	must(s.t, s.Propose(layout, func(_ world.Tick, err error) { must(s.t, err); done = true }))
	for !done {
		s.Step()
	}
	s.Step()
}

func TestWhatHasNotChangedIsNeitherCopiedNorWritten(t *testing.T) {
	const chests, coins = 500, 200
	walking := false
	s := newSaver(settled(t, vault(chests, coins, func(c *region.Ctx, v *coffer, _ *region.Component[hoard], _ func(*region.Ctx)) {
		if walking {
			c.Pos.X, v.Steps = c.Pos.X+5, v.Steps+1 // over borders too
		}
	})), nil, 1)
	s.save()
	whole := s.db.written
	for _, c := range s.step(5).Runners() {
		if n := len(s.writers[0].Capture(c.Region(), func(world.ID) string { return "" }).rows); n > 0 {
			t.Errorf("%d entities at rest were copied", n)
		}
	}
	// Rest comes first, or it would be charged for merging the parts that the walk has left.
	for i, most := range []int{whole / 200, whole / 10} {
		const rounds = 30
		walking, s.db.written = i == 1, 0
		for range rounds {
			s.step(1)
			s.save()
		}
		if s.wantStored(s.capture()); s.db.written/rounds > most || whole < chests*coins*8 {
			t.Errorf("the world took %d bytes, and each checkpoint after it %d", whole, s.db.written/rounds)
		}
	}
}

func TestPartOfAnySizeIsCutIntoChunks(t *testing.T) {
	s := newSaver(settled(t, vault(200, 4000, fidget)), nil, 1)
	s.save()
	for name, chunk := range s.db.chunks {
		if len(chunk) > chunkBytes+1000 || len(s.db.chunks) < 3 {
			t.Errorf("%s has %d bytes, and is one of %d", name, len(chunk), len(s.db.chunks))
		}
	}
	s.wantStored(s.capture())
}

func TestPartsShrinkWithTheWorld(t *testing.T) {
	razed := false
	s := newSaver(settled(t, vault(200, 200, func(c *region.Ctx, _ *coffer, _ *region.Component[hoard], _ func(*region.Ctx)) {
		if razed {
			c.Despawn()
		}
	})), nil, 1)
	for range 5 {
		s.step(1)
		s.save()
		razed = true
	}
	if size := len(slices.Concat(slices.Collect(maps.Values(s.db.chunks))...)); size > 10_000 {
		t.Errorf("an empty world takes %d bytes", size)
	}
}

func TestCheckpointThatCannotBeReadBackReplacesNothing(t *testing.T) {
	s := newSaver(settled(t, vault(50, 4, fidget)), nil, 2)
	s.save()
	kept := s.capture()
	s.step(10)
	s.db.put = func(data []byte) ([]byte, error) { return data[:len(data)-1], nil }
	if err := s.try(); !errors.Is(err, store.ErrUnreadable) {
		t.Fatalf("got %v", err)
	}
	s.wantStored(kept)
}

func TestDamagedCheckpointLeavesTheOneBeforeUntilAnotherIsStored(t *testing.T) {
	s := newSaver(settled(t, vault(50, 4, fidget)), nil, 2)
	s.save()
	before := s.capture()
	s.step(10)
	s.save()
	newest := s.last.Newest
	s.db.chunks[newest.Nodes[0][1].chunk(0)] = s.db.chunks[newest.Nodes[1][1].chunk(0)] // sound, but another's
	found := s.find()
	if err := found.Refusal(); found.Mark != s.last.Before.Mark || *found.Damaged != newest.Mark || !strings.Contains(err.Error(), "restore a backup") {
		t.Fatalf("found %+v in place of %+v: %v", found.Mark, found.Damaged, err)
	}
	s.wantStored(before)

	s.db.chunks["7-left-by-a-crash-0"] = []byte("orphan")
	next := newSaver(s.step(1), s.db, 1)
	next.save()
	want := slices.Concat(next.last.Newest.Chunks(), s.last.Before.Chunks())
	if got := slices.Sorted(maps.Keys(s.db.chunks)); next.last.Before.Mark != found.Mark || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the next generation keeps %+v and %q, want %q", next.last.Before.Mark, got, want)
	}
	clear(s.db.chunks)
	if _, err := Read(t.Context(), s.db); !errors.Is(err, store.ErrUnreadable) {
		t.Errorf("with both damaged, got %v", err)
	}
}

func TestDamagedOldPartIsWrittenAnew(t *testing.T) {
	s := newSaver(settled(t, fair), nil, 1)
	s.save()
	s.db.chunks[s.last.Newest.Chunks()[0]][20] ^= 1
	var err error
	for i := 0; i < 10 && err == nil; i++ {
		s.step(1)
		must(t, s.try())
		err = s.writers[0].Compact(t.Context())
	}
	if s.step(1); !errors.Is(err, store.ErrUnreadable) {
		t.Fatalf("got %v", err)
	}
	s.save()
	s.wantStored(s.capture())
}

func TestSweepSparesAMergeThatIsUnderWay(t *testing.T) {
	s := newSaver(settled(t, vault(20, 20_000, func(c *region.Ctx, _ *coffer, hoards *region.Component[hoard], _ func(*region.Ctx)) {
		hoards.Edit(c).Coins[0]++
	})), nil, 1)
	for range 4 {
		s.step(1)
		must(t, s.try())
	}
	chunks := 0
	s.db.put = func(data []byte) ([]byte, error) {
		if chunks++; chunks == 2 {
			s.step(1)
			must(t, s.try())
		}
		return data, nil
	}
	must(t, s.writers[0].Compact(t.Context()))
	s.step(1)
	if must(t, s.try()); len(s.last.Newest.Nodes[0]) != 3 {
		t.Errorf("the parts are %+v, want the merged one and two more", s.last.Newest.Nodes)
	}
	s.wantStored(s.capture())
}
