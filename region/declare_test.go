package region_test

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
	"github.com/worldmesh/worldmesh/region/terrain"
)

func kindOf[T any](_ *stage, g *region.Game) { region.NewKind[T](g, "bad", region.KindOptions{}) }

func componentOf[T any](s *stage, _ *region.Game) { region.NewComponent[T](s.props, "bad") }

type link struct{ Next *link }

func TestWrongDeclarationsAreRefusedWithTheirRemedy(t *testing.T) {
	withOptions := func(options region.KindOptions) func(*stage, *region.Game) {
		return func(_ *stage, g *region.Game) { region.NewKind[thing](g, "bad", options) }
	}
	for _, c := range []struct {
		want    string
		declare func(*stage, *region.Game)
	}{
		{"field Bag: []int cannot be in a kind's own state: put it in a component", kindOf[struct{ Bag []int }]},
		{"field In.P: *int cannot be in a kind's own state", kindOf[struct{ In struct{ P *int } }]},
		{"field Quests: field Done: map[string]bool has no order, so that a replay would differ: use region.Map",
			componentOf[struct {
				Quests []struct{ Done map[string]bool }
			}]},
		{"field Next: region_test.link contains itself", componentOf[link]},
		{"field At: a time.Time points at a time zone: use an int64", componentOf[struct{ At time.Time }]},
		{"field Any: interface {} could hold anything", componentOf[struct{ Any any }]},
		{"field Do: func() is not data", componentOf[struct{ Do func() }]},
		{"field P: **int is optional twice over", componentOf[struct{ P **int }]},
		{"field None: the items of []struct {} hold nothing", componentOf[struct{ None []struct{} }]},
		{"[]int is not a struct", componentOf[[]int]},
		{"field N: the tag has a max too many", componentOf[struct {
			N []int `mesh:"max=5,max=6"`
		}]},
		{`the tag "max=0" is no ceiling`, componentOf[struct {
			Name string `mesh:"max=0"`
		}]},
		{"field Items.Secret has a tag that cannot apply", componentOf[struct {
			Items []thing `mesh:"all,saved"`
		}]},
		{`"Drift" is already the name of one of its fields or components`, func(s *stage, _ *region.Game) { region.NewComponent[word](s.props, "Drift") }},
		{`input "native": map[int]int: map[int]int has no order`, func(_ *stage, g *region.Game) { region.NewReliableInput[map[int]int](g, "native") }},
		{"int is not a struct: wrap it in one", kindOf[int]},
		{"the most is 65536", kindOf[struct{ Big [70000]byte }]},
		{`unknown tag "everyone"`, kindOf[struct {
			N int `mesh:"everyone"`
		}]},
		{`unknown tag "step=0"`, kindOf[struct {
			N float32 `mesh:"step=0"`
		}]},
		{"both all and owner", kindOf[struct {
			N int `mesh:"owner,all"`
		}]},
		{"field In.Secret", kindOf[struct {
			In thing `mesh:"all,saved"`
		}]},
		{"field In.N", kindOf[struct{ In [2]thing }]},
		{"option", withOptions(region.KindOptions{Radius: -1})},
		{"option", withOptions(region.KindOptions{Priority: math.NaN()})},
		{"option", withOptions(region.KindOptions{ViewDistance: math.Inf(1)})},
		{`the kind "prop" is declared twice`, func(_ *stage, g *region.Game) { region.NewKind[thing](g, "prop", region.KindOptions{}) }},
		{`the phase "events" is declared twice`, func(_ *stage, g *region.Game) { g.Phase("events") }},
		{"has no name", func(_ *stage, g *region.Game) { region.NewEvent[word](g, "") }},
		{"both avatars", func(s *stage, _ *region.Game) { s.props.Avatar(region.AvatarHooks[thing]{}) }},
		{"the most is 120", func(_ *stage, g *region.Game) { region.NewInput[struct{ A [16]float64 }](g, "big") }},
		{"keep it within 4000 of the entity", withOptions(region.KindOptions{Obstacle: terrain.Box(5000, 0, 10, 10)})},
		{"give it no negative size", withOptions(region.KindOptions{Obstacle: terrain.Circle(0, 0, -1)})},
		{"its Tile is NaN", withOptions(region.KindOptions{Tile: math.NaN()})},
		{"its Tile of 100 does not divide the game's largest, 250", func(_ *stage, g *region.Game) {
			region.NewKind[thing](g, "wall", region.KindOptions{Tile: 100})
			region.NewKind[thing](g, "keep", region.KindOptions{Tile: 250})
		}},
		{"give it KindOptions.Tile", func(s *stage, _ *region.Game) { s.props.OnDeadLetter(func(*region.Ctx, region.Refusal[thing]) {}) }},
		{"are handled twice", func(s *stage, g *region.Game) {
			walls := region.NewKind[thing](g, "wall", region.KindOptions{Tile: 100})
			for range 2 {
				region.OnRefused(s.players, walls, func(*region.Ctx, *thing, region.Refusal[thing]) {})
			}
		}},
		{"SetTerrain was given nil", func(_ *stage, g *region.Game) { g.SetTerrain(nil) }},
		{"Reach is 0", func(_ *stage, g *region.Game) { g.Reach = 0 }},
		{"at most 4000", func(_ *stage, g *region.Game) { g.MaxStep = 5000 }},
		{`sharing "f"`, func(_ *stage, g *region.Game) { g.Share("f", math.NaN()) }},
		{`handles "e" twice`, func(s *stage, g *region.Game) {
			e := region.NewEvent[word](g, "e")
			for range 2 {
				region.OnEvent(s.props, e, func(*region.Ctx, *thing, region.ID, word) {})
			}
		}},
	} {
		_, err := tickio.Compile("test", config.Default().Settings(), func(g *region.Game) error {
			s := &stage{}
			s.declare(g)
			c.declare(s, g)
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got the error %v, want one with %q", err, c.want)
		}
	}
}

func TestAGameWithoutPlayersReportsThatBesideItsOwnError(t *testing.T) {
	own := errors.New("no map")
	_, err := tickio.Compile("test", config.Default().Settings(), func(*region.Game) error { return own })
	if !errors.Is(err, own) || !strings.Contains(err.Error(), "call Avatar") {
		t.Errorf("got %v", err)
	}
}

func TestFieldsReachTheirAudienceAtTheirPrecision(t *testing.T) {
	type chest struct {
		Label  region.Text `mesh:"all"`
		Charge float64     `mesh:"all,step=0.25"`
		Exact  float64     `mesh:"all"`
		Gold   [3]int16    `mesh:"owner"`
		Trap   bool
	}
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newStage(t, options, func(_ *stage, g *region.Game) {
			region.NewKind[chest](g, "chest", region.KindOptions{})
			g.Share("motto", "no borders")
		})
		owner, stranger := s.JoinAt("owner", vec{X: -500}), s.JoinAt("stranger", vec{X: 500})
		state := chest{Label: region.NewText("Trésor"), Charge: 1.3, Exact: math.Pi, Gold: [3]int16{5, -6}, Trap: true}
		id := regiontest.Spawn(s.World, "chest", regiontest.Entity[chest]{Owner: owner.ID, State: state})
		check := func(want chest) {
			t.Helper()
			for _, p := range []*regiontest.Player{owner, stranger} {
				var got chest
				equal(t, "decoding", p.View.Entity(id).Decode(&got), nil)
				equal(t, p.View.Player()+"'s chest", got, want)
				want.Gold = [3]int16{}
			}
		}
		s.Step(5)
		check(chest{Label: state.Label, Charge: 1.25, Exact: math.Pi, Gold: state.Gold})

		cost := func(change func(*chest)) (toOwner, toStranger int) {
			toOwner, toStranger = owner.View.Stats().Bytes, stranger.View.Stats().Bytes
			regiontest.As(s.World, id, func(_ *region.Ctx, c *chest) { change(c) })
			s.Step(1)
			return owner.View.Stats().Bytes - toOwner, stranger.View.Stats().Bytes - toStranger
		}
		idle, _ := cost(func(*chest) {})
		got, _ := cost(func(c *chest) { c.Charge, c.Trap = 1.2, false })
		equal(t, "bytes for changes that nobody can see", got, idle)
		_, got = cost(func(c *chest) { c.Gold = [3]int16{7} })
		equal(t, "a stranger's bytes for the owner's field", got, idle)
		cost(func(c *chest) { c.Charge, c.Label = -2.4, region.Text{} })
		check(chest{Charge: -2.5, Exact: math.Pi, Gold: [3]int16{7}})

		var motto string
		equal(t, "reading what is shared", stranger.View.Shared("motto", &motto), nil)
		equal(t, "the motto", motto, "no borders")
	})
}

func TestRoundingNeverTakesAValuePastTheLimit(t *testing.T) {
	type gauge struct {
		Up, Down float64 `mesh:"all,step=6e11"`
	}
	s := newStage(t, regiontest.Options{}, func(_ *stage, g *region.Game) { region.NewKind[gauge](g, "gauge", region.KindOptions{}) })
	p := s.JoinAt("watcher", vec{})
	id := regiontest.Spawn(s.World, "gauge", regiontest.Entity[gauge]{State: gauge{1e12, -1e12}})
	s.Step(1)
	sameList(t, "the gauge", []float64{p.View.Entity(id).Float("Up"), p.View.Entity(id).Float("Down")}, 6e11, -6e11)
}

func TestTextKeepsWholeCharacters(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "",
		"a\x00b\xff":                   "ab\ufffd",
		strings.Repeat("x", 64):        strings.Repeat("x", 64),
		strings.Repeat("x", 62) + "€y": strings.Repeat("x", 62),
	} {
		equal(t, "the text", region.NewText(text).String(), want)
	}
}

func TestAGameLearnsItsWorld(t *testing.T) {
	scenario := &region.Scenario{Monsters: 7}
	newStage(t, regiontest.Options{Settings: settings{"world.tick": "50ms", "world.seed": "9"}, Scenario: scenario}, func(_ *stage, g *region.Game) {
		w := g.World()
		equal(t, "the world", w, region.World{Bounds: w.Bounds, Period: 50 * time.Millisecond, Seed: 9, ViewDistance: 3000, Scenario: scenario})
		equal(t, "its corner", w.Bounds.Min, vec{X: -12000, Y: -12000})
		equal(t, "ticks in 130 ms", g.Ticks(130*time.Millisecond), 3)
	})
}
