package region_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
	"github.com/worldmesh/worldmesh/region/terrain"
)

type traveller struct {
	Gold int32 `mesh:"owner,saved"`
	// The rest would not outlast a logout.
	Mana, Turns, Joins, Leaves, Arrivals int32
	From                                 region.Location
	Buff                                 region.Timer
	// Breaks makes its arrival panic, and Spoils its events leave a NaN.
	Breaks, Spoils bool
	// Unwelcome has it kicked as it arrives.
	Unwelcome bool
	Aim       float64
}

type cargo struct{ Items []int32 }

// realm is a town, a desert and an instanced crypt. Pets travel, and statues do not.
type realm struct {
	*regiontest.World
	town, desert, crypt *region.Space
	heroes, pets        *region.Kind[traveller]
	gift                *region.Event[int32]
	petsTravel          bool
}

var (
	cryptDoor = vec{X: 100, Y: -200}
	cryptExit = vec{X: 1500, Y: 1500}
	inTown    = region.Location{Space: "world"}
)

const lingerTicks = 30

func (r *realm) define(g *region.Game) error {
	r.town, r.desert = g.Main(), g.Space("desert", region.SpaceOptions{Size: 12000, Depth: 4000})
	r.crypt = g.Space("crypt", region.SpaceOptions{Size: 2000, Instanced: true, Linger: lingerTicks * g.World().Period})
	r.crypt.Exit(r.desert, cryptExit)
	r.heroes, r.pets = region.NewKind[traveller](g, "hero", region.KindOptions{}), region.NewKind[traveller](g, "pet", region.KindOptions{})
	statues := region.NewKind[traveller](g, "statue", region.KindOptions{})
	region.NewComponent[cargo](r.pets, "cargo")
	if r.petsTravel {
		r.pets.Travels()
	}
	r.heroes.Avatar(region.AvatarHooks[traveller]{
		Join:  func(_ *region.Ctx, s *traveller, _ region.Login) { s.Joins++ },
		Leave: func(_ *region.Ctx, s *traveller) { s.Leaves++ },
	})
	r.heroes.OnArrive(func(c *region.Ctx, s *traveller, from region.Location) {
		if s.Unwelcome {
			c.Kick("not in this party")
		}
		if s.Arrivals, s.From = s.Arrivals+1, from; s.Breaks {
			panic("no entry")
		}
	})
	r.gift = region.NewEvent[int32](g, "gift")
	phase := g.Phase("count")
	for _, kind := range []*region.Kind[traveller]{r.heroes, r.pets} {
		kind.Each(phase, func(_ *region.Ctx, s *traveller) { s.Turns++ })
		region.OnEvent(kind, r.gift, func(_ *region.Ctx, s *traveller, _ region.ID, n int32) {
			if s.Gold += n; s.Spoils {
				s.Aim = math.NaN()
			}
		})
		region.OnReturn(kind, r.gift, func(_ *region.Ctx, s *traveller, _ region.ID, n int32) { s.Gold += n })
	}
	r.crypt.OnStart(func(c *region.Ctx) { statues.Spawn(c, region.Body{}, traveller{Mana: c.Rand().Int32()}) })
	g.Share("motto", "everywhere")
	g.Share("light", "day")
	r.crypt.Share("light", "torch")
	return nil
}

func newRealm(t *testing.T, options regiontest.Options) *realm {
	t.Helper()
	r := &realm{petsTravel: true}
	r.World = regiontest.New(t, r.define, options)
	return r
}

func (r *realm) get(id region.ID) regiontest.Entity[traveller] {
	return regiontest.Get[traveller](r.World, id)
}

func (r *realm) do(id region.ID, fn func(*region.Ctx, *traveller)) {
	regiontest.As(r.World, id, fn)
	r.Step(1)
}

func (r *realm) place(kind string, owner region.ID, pos vec, state traveller) region.ID {
	return regiontest.Spawn(r.World, kind, regiontest.Entity[traveller]{Owner: owner, Body: region.Body{Pos: pos}, State: state})
}

func (r *realm) join(name string) *regiontest.Player {
	p := r.JoinAt(name, vec{X: -50, Y: 50})
	r.Step(1)
	return p
}

// move returns once the avatar has had its first tick there.
func (r *realm) move(p *regiontest.Player, to region.Location, pos vec) {
	r.do(p.ID, func(c *region.Ctx, _ *traveller) { c.TeleportTo(to, pos) })
	r.Until(2*farTicks, func() bool { return p.Location() == to })
	r.Step(1)
}

// everywhere returns the entities of a kind in all spaces.
func (r *realm) everywhere(kind string) (all []regiontest.Entity[traveller]) {
	for _, location := range r.Spaces() {
		all = append(all, regiontest.All[traveller](r.In(location), kind)...)
	}
	return all
}

func TestAMoveKeepsEveryFieldAndTakesPetsFromAnyRegionOnce(t *testing.T) {
	var hashes []uint64
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		r := newRealm(t, options)
		ann, bob := r.join("ann"), r.join("bob")
		pets := []region.ID{r.place("pet", ann.ID, vec{X: 50, Y: -50}, traveller{}), r.place("pet", ann.ID, vec{X: 9000, Y: -9000}, traveller{})}
		statue, other := r.place("statue", ann.ID, vec{}, traveller{}), r.place("pet", bob.ID, vec{X: -50, Y: 50}, traveller{})
		r.Step(1)
		regiontest.Edit(r.World, pets[1], "cargo", func(_ *region.Ctx, c *cargo) { c.Items = []int32{7, 8} })
		regiontest.As(r.World, pets[1], func(c *region.Ctx, s *traveller) { s.Buff.Start(c, 200) })
		r.do(ann.ID, func(c *region.Ctx, s *traveller) { s.Gold, s.Mana = 5, 6; s.Buff.Start(c, 100) })
		turns := r.get(ann.ID).State.Turns
		r.move(ann, r.crypt.Instance("party"), cryptDoor)

		got := r.get(ann.ID)
		got.State.Buff = region.Timer{}
		equal(t, "the avatar", got.State, traveller{Gold: 5, Mana: 6, Turns: turns + 2, Joins: 1, Arrivals: 1, From: inTown})
		equal(t, "its place", got.Pos, cryptDoor)
		for _, pet := range pets {
			equal(t, "a pet's space", r.LocationOf(pet), r.crypt.Instance("party"))
			equal(t, "a pet's place", r.get(pet).Pos, cryptDoor)
		}
		sameList(t, "the cargo", regiontest.Component[cargo](r.World, pets[1], "cargo").Items, 7, 8)
		equal(t, "pets", len(r.everywhere("pet")), 3)
		equal(t, "the statue's space", r.LocationOf(statue), inTown)
		equal(t, "the space of another's pet", r.LocationOf(other), inTown)
		for id, left := range map[region.ID]int{ann.ID: 100, pets[1]: 200} {
			regiontest.As(r.World, id, func(c *region.Ctx, s *traveller) { equal(t, "ticks left", s.Buff.Remaining(c), left-2*farTicks-2) })
		}
		r.Step(2)
		equal(t, "ann sees her pet", sees(ann, pets[1]), true)
		equal(t, "bob sees ann", sees(bob, ann.ID), false)
		hashes = append(hashes, r.Hash())
	})
	equal(t, "different hashes", len(slices.Compact(hashes)), 1)
}

func TestAGameWithoutTravellingKindsMovesInOneTeleport(t *testing.T) {
	r := &realm{}
	r.World = regiontest.New(t, r.define, regiontest.Options{})
	ann := r.join("ann")
	pet := r.place("pet", ann.ID, vec{}, traveller{})
	r.do(ann.ID, func(c *region.Ctx, _ *traveller) { c.TeleportTo(r.desert, vec{X: 1e6, Y: 1e6}) })
	equal(t, "ticks", r.Until(farTicks, func() bool { return ann.Location().Is(r.desert) }), farTicks)
	r.Step(1)
	equal(t, "its place", r.get(ann.ID).Pos, r.desert.Bounds().Max)
	equal(t, "the pet's space", r.LocationOf(pet), inTown)
}

func TestGoldSentAtAnyTickOfAMoveIsKeptOnce(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		r := newRealm(t, options)
		ann, bob := r.join("ann"), r.join("bob")
		pet, statue := r.place("pet", ann.ID, vec{X: 9000}, traveller{}), r.place("statue", 0, vec{X: 50}, traveller{})
		r.Step(1)
		regiontest.As(r.World, ann.ID, func(c *region.Ctx, s *traveller) {
			s.Gold--
			r.gift.Send(c, statue, 1) // comes back while she is on her way
			c.TeleportTo(r.desert, vec{})
		})
		for range 3 * farTicks {
			r.do(bob.ID, func(c *region.Ctx, s *traveller) {
				s.Gold -= 2
				r.gift.Send(c, ann.ID, 1)
				r.gift.Send(c, pet, 1)
			})
		}
		r.Step(4 * farTicks)
		equal(t, "all gold", r.get(ann.ID).State.Gold+r.get(bob.ID).State.Gold+r.get(pet).State.Gold, 0)
	})
}

func TestALogoutAtAnyTickOfAMoveEndsInTheDestinationWithThePet(t *testing.T) {
	for after := range 2*farTicks + 3 {
		r := newRealm(t, regiontest.Options{})
		ann := r.join("ann")
		pet := r.place("pet", ann.ID, vec{X: 9000}, traveller{})
		r.do(ann.ID, func(c *region.Ctx, s *traveller) { s.Gold = 3; c.TeleportTo(r.crypt.Instance("a"), cryptDoor) })
		r.Step(after)
		ann = r.Join("ann")
		r.Step(2)
		what := fmt.Sprint("after ", after, " ticks")
		equal(t, what, r.LocationOf(ann.ID), r.crypt.Instance("a"))
		equal(t, what, r.get(ann.ID).State.Gold, 3)
		equal(t, what, r.LocationOf(pet), r.crypt.Instance("a"))
		equal(t, what, len(r.everywhere("pet")), 1)
	}
}

func TestAMoveOnTheTickOfALogoutSaysWhereTheNextLoginArrives(t *testing.T) {
	r := newRealm(t, regiontest.Options{})
	ann := r.join("ann")
	ann.Leave()
	r.do(ann.ID, func(c *region.Ctx, _ *traveller) {
		c.TeleportTo(r.crypt.Instance("first"), vec{})
		c.TeleportTo(r.desert, cryptDoor)
	})
	r.Join("ann")
	r.Step(3 * farTicks)
	got := r.get(ann.ID)
	equal(t, "her space", r.LocationOf(ann.ID).Is(r.desert) && got.Pos == cryptDoor, true)
	equal(t, "Join and OnArrive", [2]int32{got.State.Joins, got.State.Arrivals}, [2]int32{1, 0})
}

func TestAPlayerWhoseInstanceIsGoneArrivesAtItsExitWithTheirPets(t *testing.T) {
	r := newRealm(t, regiontest.Options{})
	ann, bob, lair := r.join("ann"), r.join("bob"), r.crypt.Instance("lair")
	pet := r.place("pet", ann.ID, vec{}, traveller{Mana: 9})
	r.move(ann, lair, cryptDoor)
	r.Step(2 * lingerTicks)
	first := regiontest.All[traveller](r.In(lair), "statue")[0]
	ann.Leave()
	equal(t, "ticks until it is gone", r.Until(2*lingerTicks, func() bool { return !slices.Contains(r.Spaces(), lair) }), lingerTicks)

	r.move(bob, lair, cryptDoor) // the same key, and another instance
	r.Step(farTicks)
	second := regiontest.All[traveller](r.In(lair), "statue")[0]
	equal(t, "ids or randomness repeat", first.ID == second.ID || first.State.Mana == second.State.Mana, false)
	r.Join("ann")
	r.Step(2)
	for _, id := range []region.ID{ann.ID, pet} {
		equal(t, "at the exit", r.LocationOf(id).Is(r.desert) && r.get(id).Pos == cryptExit, true)
	}
	equal(t, "the pet's field", r.get(pet).State.Mana, 9)
}

func TestARefusedArrivalLeavesNoCopyOfAPet(t *testing.T) {
	r := newRealm(t, regiontest.Options{OnFault: func(region.ID, region.Tick, string) {}})
	ann := r.join("ann")
	r.place("pet", ann.ID, vec{}, traveller{})
	r.do(ann.ID, func(c *region.Ctx, s *traveller) { s.Breaks = true; c.TeleportTo(r.desert, vec{}) })
	r.Step(3 * farTicks)
	equal(t, "she is out", ann.Gone(), true)
	equal(t, "pets in the world", len(r.everywhere("pet")), 0)
	equal(t, "her character has it", strings.Contains(string(r.Saves()["ann"]), `"kind":"pet"`), true)
}

func TestAFaultOnTheWayNeitherStopsAMoveNorDoublesAPet(t *testing.T) {
	faults := 0
	r := newRealm(t, regiontest.Options{OnFault: func(region.ID, region.Tick, string) { faults++ }})
	ann, bob := r.join("ann"), r.join("bob")
	pet := r.place("pet", ann.ID, vec{X: 9000}, traveller{Spoils: true})
	r.Step(1)
	regiontest.As(r.World, ann.ID, func(c *region.Ctx, s *traveller) { s.Spoils = true; c.TeleportTo(r.desert, vec{}) })
	turns := r.get(ann.ID).State.Turns
	for range 2 {
		r.do(bob.ID, func(c *region.Ctx, _ *traveller) { r.gift.Broadcast(c, 1) })
		r.Step(farTicks - 1)
	}
	r.Step(2)
	equal(t, "faults", faults, 4)
	equal(t, "her turns", r.get(ann.ID).State.Turns, turns+2)
	equal(t, "the pet has arrived", r.LocationOf(pet).Is(r.desert), true)
	equal(t, "pets", len(r.everywhere("pet")), 1)
}

func TestSpacesAndAMoveUnderWayOutlastARestart(t *testing.T) {
	r := newRealm(t, regiontest.Options{})
	ann, bob, lair := r.join("ann"), r.join("bob"), r.crypt.Instance("lair")
	pet := r.place("pet", bob.ID, vec{}, traveller{Mana: 4})
	r.move(ann, lair, cryptDoor)
	r.do(bob.ID, func(c *region.Ctx, s *traveller) { s.Mana = 2; c.TeleportTo(lair, vec{}) })
	r.World = r.Restart(r.define)
	r.Join("ann")
	r.Join("bob")
	r.Step(2 * farTicks)
	for _, id := range []region.ID{ann.ID, bob.ID, pet} {
		equal(t, "the space", r.LocationOf(id), lair)
	}
	equal(t, "mana", r.get(bob.ID).State.Mana+r.get(pet).State.Mana, 6)
	equal(t, "statues", len(r.everywhere("statue")), 1)
}

func TestEachSpaceHasItsOwnBoundsTerrainAndSharedData(t *testing.T) {
	r := &realm{}
	r.World = regiontest.New(t, func(g *region.Game) error {
		_ = r.define(g)
		walls, err := terrain.New(terrain.Obstacle{X: 500, Radius: 50})
		r.crypt.SetTerrain(walls)
		return err
	}, regiontest.Options{})
	ann := r.join("ann")
	check := func(light string, width float64, free bool) {
		t.Helper()
		var got [2]string
		equal(t, "reading", ann.View.Shared("motto", &got[0]), nil)
		equal(t, "reading", ann.View.Shared("light", &got[1]), nil)
		equal(t, "shared", got, [2]string{"everywhere", light})
		equal(t, "the client's bounds", ann.View.Bounds().Min.X, -width/2)
		r.do(ann.ID, func(c *region.Ctx, _ *traveller) {
			equal(t, "bounds", c.Bounds().Min.X, -width/2)
			equal(t, "location", c.Location(), ann.Location())
			equal(t, "free", c.Terrain().Free(vec{X: 500}, 1), free)
		})
	}
	check("day", 24000, true)
	r.move(ann, r.crypt.Instance("a"), vec{})
	check("torch", 2000, false)
	r.move(ann, inTown, vec{})
	check("day", 24000, true)
}

func TestABadMoveIsAFaultOfItsCaller(t *testing.T) {
	var cause string
	r := newRealm(t, regiontest.Options{OnFault: func(_ region.ID, _ region.Tick, c string) { cause = c }})
	for want, to := range map[string]region.Destination{
		"no such space": region.Location{Space: "moon"}, "name an instance": r.crypt, "leave out the key": r.desert.Instance("a"),
		"at most 128 bytes": r.crypt.Instance(strings.Repeat("k", 129)), "control characters": r.crypt.Instance("a\nb"),
	} {
		p := r.join(want[:2] + fmt.Sprint(len(want)))
		r.do(p.ID, func(c *region.Ctx, _ *traveller) { c.TeleportTo(to, vec{}) })
		if !strings.Contains(cause, want) || r.LocationOf(p.ID) != inTown {
			t.Errorf("the fault is %q, want %q", cause, want)
		}
	}
	pet := r.place("pet", 0, vec{}, traveller{})
	r.Step(1)
	r.do(pet, func(c *region.Ctx, _ *traveller) { c.TeleportTo(r.desert, vec{}) })
	equal(t, cause, strings.Contains(cause, "only an avatar"), true)
}

func TestABadSpaceIsRefusedWithItsRemedy(t *testing.T) {
	for want, declare := range map[string]func(*realm, *region.Game){
		"declared twice":   func(_ *realm, g *region.Game) { g.Space("world", region.SpaceOptions{}) },
		"letters, digits":  func(_ *realm, g *region.Game) { g.Space("a/b", region.SpaceOptions{}) },
		"Size must be":     func(_ *realm, g *region.Game) { g.Space("a", region.SpaceOptions{Size: math.NaN()}) },
		"Linger is":        func(_ *realm, g *region.Game) { g.Space("a", region.SpaceOptions{Linger: time.Second}) },
		"not instanced":    func(r *realm, _ *region.Game) { r.crypt.Exit(r.crypt, vec{}) },
		"outside space":    func(r *realm, _ *region.Game) { r.crypt.Exit(r.desert, vec{Y: 3000}) },
		"only an instance": func(r *realm, _ *region.Game) { r.desert.Exit(r.town, vec{}) },
		"what they own":    func(r *realm, _ *region.Game) { r.heroes.Travels() },
	} {
		_, err := tickio.Compile("test", config.Default().Settings(), func(g *region.Game) error {
			r := &realm{}
			_ = r.define(g)
			declare(r, g)
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestASavedCharacterKeepsItsSpaceInAnotherTestWorld(t *testing.T) {
	r := newRealm(t, regiontest.Options{})
	ann, bob := r.join("ann"), r.join("bob")
	r.move(ann, region.Location{Space: "desert"}, cryptDoor)
	r.move(bob, r.crypt.Instance("lair"), cryptDoor)
	ann.Leave()
	bob.Leave()
	r.Step(1)
	r = newRealm(t, regiontest.Options{Saves: r.Saves()})
	for name, pos := range map[string]vec{"ann": cryptDoor, "bob": cryptExit} {
		p := r.Join(name)
		r.Step(1)
		equal(t, name, p.Location().Is(r.desert) && r.get(p.ID).Pos == pos, true)
	}
}

func TestAReliableInputSentOnTheWayIsTakenOnceInTheNextSpace(t *testing.T) {
	r := &realm{petsTravel: true}
	r.World = regiontest.New(t, func(g *region.Game) error {
		err := r.define(g)
		pay := region.NewReliableInput[int32](g, "pay")
		r.heroes.Each(g.Phase("pay"), func(c *region.Ctx, s *traveller) {
			for n := range pay.Received(c) {
				s.Gold += n
			}
		})
		return err
	}, regiontest.Options{})
	ann := r.join("ann")
	r.do(ann.ID, func(c *region.Ctx, _ *traveller) { c.TeleportTo(r.desert, vec{}) })
	for range 3 * farTicks {
		ann.Send("pay", 1)
		r.Step(1)
	}
	r.Step(3 * farTicks)
	equal(t, "gold", r.get(ann.ID).State.Gold, 3*farTicks)
}

func TestAPlayerWhoIsTurnedAwayAsTheyEnterAnInstanceKeepsTheirPet(t *testing.T) {
	r := newRealm(t, regiontest.Options{})
	ann := r.join("ann")
	pet := r.place("pet", ann.ID, vec{}, traveller{Mana: 9})
	r.do(ann.ID, func(c *region.Ctx, s *traveller) { s.Unwelcome = true; c.TeleportTo(r.crypt.Instance("a"), vec{}) })
	r.Step(3*farTicks + lingerTicks)
	equal(t, "she is out, and the instance gone", ann.Gone() && len(r.Spaces()) == 2, true)
	r.Join("ann")
	r.Step(2)
	equal(t, "the pet's field", r.get(pet).State.Mana, 9)
	equal(t, "pets", len(r.everywhere("pet")), 1)
}
