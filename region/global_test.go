package region_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

type board struct {
	Scores []int32 `mesh:"all,max=4"`
	Rounds int32   `mesh:"all"`
	Hidden int32
}

// league has a board that takes scores by event and by command, and panics at a negative one.
type league struct {
	*stage
	board *region.Global[board]
	score *region.Event[int32]
}

func (l *league) declare(s *stage, g *region.Game) {
	l.board, l.score = region.NewGlobal[board](g, "board").Initial(board{Rounds: 1}), region.NewEvent[int32](g, "score")
	thanks := region.NewEvent[int32](g, "thanks")
	region.OnGlobalEvent(l.board, l.score, func(c *region.Ctx, b *board, sender region.ID, n int32) {
		b.Scores, b.Hidden = append(b.Scores, n), b.Hidden+1
		if thanks.Send(c, sender, 1); n < 0 {
			panic("a negative score")
		}
	})
	region.OnGlobalCommand(l.board, region.NewCommand[int32, int32](g, "rounds"), func(_ *region.Ctx, b *board, n int32) (int32, error) {
		if n == 0 {
			return 0, errors.New("none")
		}
		b.Rounds += 100 / (n + 1)
		return b.Rounds, nil
	})
	region.OnEvent(s.props, thanks, func(_ *region.Ctx, p *thing, _ region.ID, n int32) { p.N += n })
	region.OnReturn(s.props, l.score, func(_ *region.Ctx, p *thing, _ region.ID, _ int32) { p.Secret++ })
}

func newLeague(t *testing.T, options regiontest.Options) *league {
	l := &league{}
	l.stage = newStage(t, options, l.declare)
	return l
}

func (l *league) submit(from region.ID, scores ...int32) {
	l.do(from, func(c *region.Ctx, _ *thing) {
		for _, n := range scores {
			l.score.SendToGlobal(c, l.board, n)
		}
	})
}

func (l *league) value() board { return regiontest.Global[board](l.World, "board") }

func boardOf(t *testing.T, p *regiontest.Player) (b board) {
	t.Helper()
	if err := p.View.Global("board").Decode(&b); err != nil {
		t.Fatal(err)
	}
	return b
}

func TestEveryEntityAndClientReadsAGlobalsChangeOnTheSameTick(t *testing.T) {
	hashes := map[uint64]bool{}
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		l := &league{}
		l.stage = newStage(t, options, func(s *stage, g *region.Game) {
			l.declare(s, g)
			s.props.Each(s.phase, func(c *region.Ctx, p *thing) { p.Secret = l.board.Get(c).Hidden })
		})
		west, east, ann := l.prop(vec{X: -11000, Y: -11000}), l.prop(vec{X: 11000, Y: 11000}), l.JoinAt("ann", vec{X: -300, Y: 9000})
		l.Step(1)
		equal(t, "the initial value", boardOf(t, ann).Rounds, 1)
		l.as(ann.ID, func(_ *region.Ctx, p *thing) { p.Drift.X = 30 }) // over a border
		l.submit(west, 5, 6)
		l.submit(east, 7) // while the first version is under way
		for _, want := range []struct{ after, scores int }{{2*farTicks - 2, 0}, {1, 2}, {1, 3}} {
			l.Step(want.after)
			sameList(t, "what all read", []int{int(l.get(west).State.Secret), int(l.get(east).State.Secret), len(boardOf(t, ann).Scores)},
				want.scores, want.scores, want.scores)
		}
		late := l.Join("bo")
		l.Step(1)
		sameList(t, "a newcomer's scores", boardOf(t, late).Scores, 5, 6, 7)
		equal(t, "the field that stays on the server", late.View.Global("board").Has("Hidden"), false)
		equal(t, "the handler's answers", l.get(west).State.N, 2)
		hashes[l.Hash()] = true
	})
	equal(t, "hashes", len(hashes), 1)
}

func TestAFaultOfAGlobalCostsOnlyItsEvent(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		var causes []string
		options.OnFault = func(_ region.ID, _ region.Tick, cause string) { causes = append(causes, cause) }
		l := newLeague(t, options)
		id := l.prop(vec{X: 9000})
		l.Step(1)
		l.submit(id, 1, -1, 2)
		l.submit(id, 3, 4, 5) // one over the limit
		l.Step(4 * farTicks)
		sameList(t, "scores", l.value().Scores, 1, 2, 3, 4)
		equal(t, "answered and returned", l.get(id).State, thing{N: 4, Secret: 2})
		if len(causes) != 2 || !strings.Contains(causes[0], "negative") || !strings.Contains(causes[1], "global board") {
			t.Errorf("the faults are %q", causes)
		}
	})
}

func TestACommandToAGlobalRunsOnceAndIsReadWhenAnswered(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		options.OnFault = func(region.ID, region.Tick, string) {}
		l := newLeague(t, options)
		for range 2 {
			var reply int32
			equal(t, "the error", l.Command(regiontest.Command{Name: "rounds", Key: "k", Request: 9}, &reply), nil)
			sameList(t, "the reply and the value", []int32{reply, l.value().Rounds}, 11, 11)
		}
		for request, want := range map[int32]string{0: "none", -1: "game code failed"} {
			if err := l.Command(regiontest.Command{Name: "rounds", Request: request}, nil); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%d is answered with %v", request, err)
			}
		}
	})
}

func TestAGlobalTakesBroadcastsAndRunsPeriodically(t *testing.T) {
	l := &league{}
	l.stage = newStage(t, regiontest.Options{}, func(s *stage, g *region.Game) {
		l.declare(s, g)
		l.board.Every(10*g.World().Period, func(_ *region.Ctx, b *board) { b.Rounds++ })
	})
	id := l.prop(vec{})
	l.Step(1)
	l.do(id, func(c *region.Ctx, _ *thing) { l.score.Broadcast(c, 8) })
	l.Step(28 + farTicks)
	sameList(t, "scores", l.value().Scores, 8)
	equal(t, "rounds", l.value().Rounds, 4)
}

func TestWritingThroughAGlobalsGetIsAFault(t *testing.T) {
	var cause string
	l := newLeague(t, regiontest.Options{OnFault: func(_ region.ID, _ region.Tick, c string) { cause = c }})
	id := l.prop(vec{})
	l.Step(1)
	l.do(id, func(c *region.Ctx, _ *thing) { l.board.Get(c).Rounds++ })
	equal(t, cause, strings.Contains(cause, `the global "board"`), true)
}

func TestAPatchConvertsAGlobalWithAllThatIsUnderWay(t *testing.T) {
	type ladder struct {
		Points []int64 `mesh:"all,was=Scores"`
		Rounds string
	}
	l := newLeague(t, regiontest.Options{})
	id := l.prop(vec{})
	l.Step(1)
	for n := range int32(3) { // which leaves one read, one in a version under way and one in an event
		l.submit(id, n)
		l.Step((farTicks + 1) * int(min(2-n, 1)))
	}
	sameList(t, "before", l.value().Scores, 0)
	next := l.RestartAfter(time.Hour, func(g *region.Game) error {
		new(stage).declare(g)
		g.DropEvent("thanks")
		renamed := region.NewGlobal[ladder](g, "ladder")
		renamed.Was("board")
		renamed.DropFields("Hidden")
		region.Migrate(renamed, func(old struct{ Rounds int32 }) (struct{ Rounds string }, error) {
			return struct{ Rounds string }{strings.Repeat("I", int(old.Rounds))}, nil
		})
		region.OnGlobalEvent(renamed, region.NewEvent[int32](g, "score"), func(_ *region.Ctx, b *ladder, _ region.ID, n int32) {
			b.Points = append(b.Points, int64(n))
		})
		return nil
	})
	ann := next.Join("ann")
	next.Step(1)
	equal(t, "what a client is sent at once", ann.View.Global("ladder").Len("Points"), 1)
	next.Step(2 * farTicks)
	after := regiontest.Global[ladder](next, "ladder")
	sameList(t, "after", after.Points, 0, 1, 2)
	equal(t, "the migrated field", after.Rounds, "I")
}
