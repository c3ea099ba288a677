package sim

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

// expectCaught runs a world with a planted fault until a problem holds all of the texts.
// plant may change the world before its first tick.
func expectCaught(t *testing.T, game Game, options Options, plant func(*generation), texts ...string) {
	t.Helper()
	s, err := newSimulator(game, options, newResult())
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	for s.ctx = t.Context(); len(s.generations) == 0; {
		s.next()
	}
	if plant != nil {
		plant(s.generations[0])
	}
	var last []string
	for range options.Ticks {
		if _, err := s.advance(t.Context()); err != nil {
			t.Fatal(err)
		}
		for _, problem := range s.result.Problems {
			if s.result.Violations > 0 && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(problem, text) }) {
				return
			}
			last = s.result.Problems
		}
		s.result.Problems = nil
	}
	t.Errorf("no problem has %q; the last were %q", texts, last)
}

const mothKind, walkerKind = 2, 0

// onTransfer tampers with the first batch that hands over an entity of a kind.
func onTransfer(kind uint8, tamper func(b *border.Batch, i int)) func(*border.Batch) {
	done := false
	return func(b *border.Batch) {
		if i := slices.IndexFunc(b.Transfers, func(t border.Transfer) bool { return t.Row.Head().Kind == kind }); i >= 0 && !done {
			tamper(b, i)
			done = true
		}
	}
}

func TestFaultsInBatchesAreCaught(t *testing.T) {
	lose := func(b *border.Batch, i int) { b.Transfers = slices.Delete(b.Transfers, i, i+1) }
	for _, c := range []struct {
		name   string
		tamper func(*border.Batch)
		want   string
	}{
		{"a lost monster", onTransfer(mothKind, lose), "audit: the ledger has"},
		{"a lost avatar", onTransfer(walkerKind, lose), "is missing, and its player is logged in"},
		{"a repeated transfer", onTransfer(mothKind, func(b *border.Batch, i int) {
			b.Transfers = append(b.Transfers, b.Transfers[i])
		}), "conflict: region"},
		{"a skipped epoch", onTransfer(mothKind, func(b *border.Batch, i int) {
			b.Transfers[i].Row.Meta().Epoch++
		}), "has epoch 2, and its handoffs add up to 1"},
		{"a handoff from the wrong region", onTransfer(mothKind, func(b *border.Batch, _ int) { b.From += 100 }), "without a handoff"},
		{"a ghost that becomes an owner", func(b *border.Batch) {
			if ghost := world.RowAt(b.Ghosts.Bytes(), nil); stepOf(b.Tick) == 9 && b.Ghosts.Len() > 0 && ghost.Head().Kind == mothKind {
				b.Transfers, b.Ghosts = append(b.Transfers, border.Transfer{Row: ghost}), world.Rows{}
			}
		}, "has a second owner"},
		{"a changed ghost", func(b *border.Batch) {
			if b.Ghosts.Len() > 0 {
				world.RowAt(b.Ghosts.Bytes(), nil).Head().Vel.X++
			}
		}, "differs from its owner"},
		{"a missing ghost", func(b *border.Batch) { b.Ghosts.Reset() }, "has no ghost of"},
	} {
		t.Run(c.name, func(t *testing.T) {
			options := smallRun(Shape{2, 2})
			if options.tamper = c.tamper; strings.Contains(c.name, "becomes an owner") {
				options.Players = 0
			}
			expectCaught(t, meadow{}.game(1), options, nil, c.want)
		})
	}
}

func TestAnAvatarThatStaysAfterLogoutIsCaught(t *testing.T) {
	expectCaught(t, meadow{}.game(1), smallRun(Shape{2, 2}), func(s *generation) {
		s.stateAt(firstTick + 3).left = []world.ID{region.PlayerID("sim-0")}
	}, "its player is not logged in")
}

func TestFaultsInGameCodeAreViolations(t *testing.T) {
	panicky := meadow{mischief: func(*region.Ctx, *moth, *meadow) { panic("no wings") }}
	expectCaught(t, panicky.game(1), smallRun(Shape{2, 2}), nil, "game fault: moth", "no wings")
	expectCaught(t, meadow{}.game(1), smallRun(Shape{2, 2}), func(s *generation) {
		s.rules.Avatar.Filter = func(_, _ world.Row) bool { panic("blind") }
	}, "a filter panicked")
}

// The server runs by changed rules, while the checkers keep the true ones.
func TestAServerThatBreaksTheRulesOfViewsIsCaught(t *testing.T) {
	for _, c := range []struct {
		name       string
		maxVisible int
		change     func(server *world.Rules)
		want       []string
	}{
		{"short sight", 256, func(r *world.Rules) { r.Kinds[mothKind].ViewDistance -= 400 }, []string{"does not see moth"}},
		{"long sight", 256, func(r *world.Rules) { r.Kinds[mothKind].ViewDistance += 100 }, []string{"beyond the view distance"}},
		{"late refresh", 256, func(r *world.Rules) { r.Kinds[mothKind].RefreshTicks++ }, []string{"does not see moth"}},
		{"no hysteresis", 256, func(r *world.Rules) { r.LeaveFactor = 1 }, []string{"within the leave radius"}},
		{"wide hysteresis", 256, func(r *world.Rules) { r.LeaveFactor = 1.12 }, []string{"beyond the leave radius"}},
		{"no filter", 256, func(r *world.Rules) { r.Avatar.Filter = nil }, []string{"which the filter hides"}},
		{"a loose cap", 6, func(r *world.Rules) { r.MaxVisible++ }, []string{"over the cap of 6"}},
		{"a tight cap", 6, func(r *world.Rules) { r.MaxVisible-- }, []string{"does not see"}},
		{"a loose tolerance", 256, func(r *world.Rules) { r.Tolerance *= 30 }, []string{"has the position of"}},
		{"a leak", 256, func(r *world.Rules) { r.Kinds[1].Public = ^uint64(0) }, []string{"leak:", "field Secret of pet"}},
		{"a withheld field", 256, func(r *world.Rules) { r.Kinds[mothKind].Public = 0 }, []string{"has the field Bites[0] of moth", "as 0 in place of"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			game := meadow{}.game(1)
			game.Settings.MaxVisible = c.maxVisible
			expectCaught(t, game, smallRun(Shape{1, 1}), func(s *generation) {
				honest, _ := game.Compile(s.rules.Settings)
				s.checkers = newCheckers(honest.Rules(), s.result)
				c.change(s.rules)
			}, c.want...)
		})
	}
}

// silence cuts the records off snapshots from a step on. The client still acknowledges them.
func silence(from int) func([]byte, int) []byte {
	return func(snapshot []byte, step int) []byte {
		if step < from {
			return snapshot
		}
		return headerOf(snapshot).Append(nil)
	}
}

func headerOf(snapshot []byte) *protocol.Header {
	var header protocol.Header
	reader := codec.NewReader(snapshot[1:])
	header.Read(&reader)
	return &header
}

func TestFaultsInSnapshotsAreCaught(t *testing.T) {
	for _, c := range []struct {
		name   string
		faults bool
		garble func(snapshot []byte, step int) []byte
		want   string
	}{
		{"a missed despawn", false, silence(40), "which is not in the world"},
		{"a distant owned entity that goes stale", false, silence(100), "sees their own pet"},
		{"an owned entity that is never shown", false, silence(0), "does not see their own pet"},
		{"a view that does not heal", true, silence(170), "view: "},
		{"a view that is never complete", true, func(snapshot []byte, step int) []byte {
			if step < 90 {
				return snapshot
			}
			header := headerOf(snapshot)
			header.Incomplete = true
			return header.Append(nil)
		}, "convergence: "},
		{"an update for nothing", false, func(snapshot []byte, _ int) []byte {
			return protocol.AppendRecordStart(bytes.Clone(snapshot), 999, protocol.OpUpdate)
		}, "view error: "},
		{"a wrong yaw", false, func(snapshot []byte, _ int) []byte {
			header := headerOf(snapshot)
			records := snapshot[len(header.Append(nil)):]
			header.Yaw += 1000
			return append(header.Append(nil), records...)
		}, "has the yaw of walker"},
	} {
		t.Run(c.name, func(t *testing.T) {
			options := smallRun(Shape{1, 1})
			options.Players, options.Monsters, options.Faults = 4, 4, c.faults
			options.connected = func(p *local.Player) {
				carry := p.Down
				p.Down = func(snapshot []byte, tick world.Tick) []world.Tick {
					snapshot = c.garble(snapshot, stepOf(tick))
					arrivals := carry(snapshot, tick)
					if !slices.Contains(arrivals, tick) {
						return arrivals
					}
					// Down cannot replace a datagram, so this one is handed over here.
					if err := p.Feed.ReceiveDatagram(snapshot, p.Time(tick)); err != nil {
						t.Error(err)
					}
					return nil
				}
			}
			expectCaught(t, meadow{}.game(1), options, nil, c.want)
		})
	}
}

// A full view that holds far entities while near ones wait has the right size, and is wrong.
func TestAFullViewOfTheWrongEntitiesIsCaught(t *testing.T) {
	game := meadow{}.game(1)
	game.Settings.MaxVisible = 2
	expectCaught(t, game, smallRun(Shape{1, 1}), func(s *generation) {
		honest, _ := game.Compile(s.rules.Settings)
		s.checkers = newCheckers(honest.Rules(), s.result)
		for _, kind := range s.rules.Kinds {
			if kind.Filter == nil {
				kind.Filter = func(viewer, target world.Row) bool { return viewer.Head().Pos.Dist(target.Head().Pos) > 300 }
			}
		}
	}, "does not see", "though their full view has something")
}
