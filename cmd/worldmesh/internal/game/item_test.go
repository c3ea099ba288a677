package game_test

import (
	"slices"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

const sword game.Serial = 0xfedcba9876543210

var fullBag = []game.Serial{1, 2, 3, 4, 5, 6}

func (w *world) addItem(serial game.Serial, pos region.Vec3) region.ID {
	id := regiontest.Spawn(w.World, game.KindItem, regiontest.Entity[game.Item]{Body: region.Body{Pos: pos}, State: game.Item{Serial: serial}})
	w.Step(1)
	return id
}

// wantSword lets everything on its way arrive, logs the named players in again so that their
// saves count, and checks that the sword is in just one place: a player's name, or "ground".
func (w *world) wantSword(place string, names ...string) {
	w.t.Helper()
	w.Step(5 * farTicks)
	var places []string
	for _, name := range names {
		p := w.Join(name)
		w.Step(1)
		for _, serial := range w.carried(p.ID) {
			if serial == sword {
				places = append(places, name)
			}
		}
	}
	for _, item := range w.items() {
		if item.State.Serial == sword {
			places = append(places, "ground")
		}
	}
	if !slices.Equal(places, []string{place}) {
		w.t.Fatalf("the sword is at %q, want %q", places, place)
	}
}

func TestAnItemKeepsItsSerialFromHandToHand(t *testing.T) {
	w := newWorld(t, bare())
	ann, bob := w.join("ann", at(-100, 10)), w.join("bob", at(100, 10))
	w.refused(ann, game.InputPickUp, game.PickUp{Item: w.addItem(sword, at(50, -50))})
	w.wantSword("ann", "ann", "bob")

	ann = w.Join("ann")
	w.Step(2)
	w.refused(ann, game.InputGive, game.Give{Serial: sword, To: bob.ID})
	w.wantSword("bob", "ann", "bob")

	bob = w.Join("bob")
	w.Step(2)
	w.refused(bob, game.InputDrop, game.Drop{Serial: sword})
	want(t, "the serial seen", bob.View.Entity(w.items()[0].ID).Ref("Serial"), sword)
	want(t, "where it lies", w.items()[0].Pos, at(100, 10))
	w.wantSword("ground", "ann", "bob")
}

func TestItemRefusals(t *testing.T) {
	w := newWorld(t, bare())
	ann, bob, far := w.join("ann", at(-100, 10)), w.join("bob", at(100, 10)), w.join("far", at(210, 10))
	near := w.addItem(sword, at(50, 10))
	w.refused(ann, game.InputPickUp, game.PickUp{Item: w.addItem(9, at(210, 10))}, game.ErrOutOfRange)
	w.refused(ann, game.InputPickUp, game.PickUp{Item: bob.ID}, game.ErrItemGone)
	w.refused(ann, game.InputPickUp, game.PickUp{}, game.ErrItemGone)
	w.refused(ann, game.InputDrop, game.Drop{}, game.ErrNotCarried)
	w.refused(ann, game.InputGive, game.Give{Serial: sword, To: bob.ID}, game.ErrNotCarried)

	w.fill(ann, fullBag...)
	w.fill(bob, fullBag...)
	w.Step(1)
	w.refused(ann, game.InputPickUp, game.PickUp{Item: near}, game.ErrBagFull)
	w.refused(ann, game.InputGive, game.Give{Serial: 1, To: bob.ID}, game.ErrBagFull)
	w.refused(ann, game.InputGive, game.Give{Serial: 1, To: far.ID}, game.ErrOutOfRange)
	for _, nobody := range []region.ID{0, ann.ID, near} {
		w.refused(ann, game.InputGive, game.Give{Serial: 1, To: nobody}, game.ErrNoTarget)
	}
	wantAll(t, "the bag", w.carried(ann.ID), fullBag...)
}

func TestABagKeepsMoreThanItsSizeAllows(t *testing.T) {
	cfg := bare()
	cfg.Items.BagSize = 500
	w := newWorld(t, cfg)
	ann := w.join("ann", at(0, 0))
	var serials []game.Serial
	for i := range game.Serial(499) {
		serials = append(serials, i+1)
	}
	w.fill(ann, serials...)
	w.refused(ann, game.InputPickUp, game.PickUp{Item: w.addItem(sword, at(50, 10))})
	w.refused(ann, game.InputPickUp, game.PickUp{Item: w.addItem(777, at(50, 10))}, game.ErrBagFull)
	ann.Leave()
	w.Step(2)

	w = newWorldWith(t, bare(), regiontest.Options{Saves: w.Saves()})
	ann = w.join("ann", at(0, 0))
	w.refused(ann, game.InputDrop, game.Drop{Serial: 1})
	w.refused(ann, game.InputPickUp, game.PickUp{Item: w.items()[0].ID}, game.ErrBagFull)
	wantAll(t, "the bag", w.carried(ann.ID), append(serials[1:], sword)...)
	seen := decode[game.Bag](t, ann.View.Self().Component(game.ComponentBag))
	wantAll(t, "the bag that she sees", seen.Items, regiontest.Component[game.Bag](w.World, ann.ID, game.ComponentBag).Items...)
}

func TestEmptySlotsOfAnOldCharacterAreNoItems(t *testing.T) {
	save := `{"format":1,"game":"test","version":0,"pos":[1,2,0],"yaw":0,"fields":{"Health":70,"TeleportCooldown":0,` +
		`"Inventory":["0000000000000000","fedcba9876543210","0000000000000000","0000000000000007"]}}`
	w := newWorldWith(t, bare(), regiontest.Options{Saves: map[string][]byte{"ann": []byte(save)}})
	ann := w.join("ann", at(0, 0))
	wantAll(t, "the bag", w.carried(ann.ID), sword, 7)
	want(t, "health", w.player(ann).State.Health, 70)
}

func TestItemsOnTheGroundExpire(t *testing.T) {
	for lifetime, left := range map[time.Duration]int{time.Second: 0, 0: 1} {
		cfg := bare()
		cfg.Items.Lifetime = lifetime
		w := newWorld(t, cfg)
		ann := w.join("ann", at(0, 0))
		w.fill(ann, sword)
		w.Step(1)
		ann.Send(game.InputDrop, game.Drop{Serial: sword})
		w.Step(ticks(time.Second))
		want(t, "items just before", len(w.items()), 1)
		w.Step(1)
		want(t, "items after", len(w.items()), left)
	}
}

// rivals returns two players either side of a border. The first wins a tie.
func rivals(w *world) (winner, loser *regiontest.Player, names []string) {
	names = []string{"ann", "bob"}
	if region.PlayerID("bob") < region.PlayerID("ann") {
		slices.Reverse(names)
	}
	return w.join(names[0], at(-100, 10)), w.join(names[1], at(100, 10)), names
}

func TestHazardTwoPlayersTakeOneItem(t *testing.T) {
	w := newWorld(t, bare())
	winner, loser, names := rivals(w)
	request := game.PickUp{Item: w.addItem(sword, at(10, -10))}
	winner.Send(game.InputPickUp, request)
	w.refused(loser, game.InputPickUp, request, game.ErrItemGone)
	w.wantRefusals(winner, game.InputPickUp)
	w.wantSword(names[0], names...)
}

func TestHazardTheWinnerOfAnItemLogsOut(t *testing.T) {
	// The requests are made on tick 0, the item decides on tick 1, and it arrives on tick 2.
	for leavesOn, place := range []string{"loser", "ground", "winner", "winner"} {
		w := newWorld(t, bare())
		winner, loser, names := rivals(w)
		request := game.PickUp{Item: w.addItem(sword, at(10, -10))}
		winner.Send(game.InputPickUp, request)
		loser.Send(game.InputPickUp, request)
		w.Step(leavesOn)
		winner.Leave()
		w.wantSword(map[string]string{"winner": names[0], "loser": names[1], "ground": "ground"}[place], names...)
	}
}

func TestAGiftIsNeverLost(t *testing.T) {
	teleport := func(p *regiontest.Player) { p.Send(game.InputTeleport, game.Teleport{To: at(9000, -9000)}) }
	for name, test := range map[string]struct {
		meanwhile func(w *world, giver, receiver *regiontest.Player)
		place     string
	}{
		"the receiver logs out":  {func(_ *world, _, r *regiontest.Player) { r.Leave() }, "ann"},
		"the receiver teleports": {func(_ *world, _, r *regiontest.Player) { teleport(r) }, "ann"},
		"the giver drops it too": {func(_ *world, g, _ *regiontest.Player) { g.Send(game.InputDrop, game.Drop{Serial: sword}) }, "ground"},
		"the receiver logs out and the giver teleports": {func(w *world, g, r *regiontest.Player) {
			r.Leave()
			regiontest.As(w.World, g.ID, func(c *region.Ctx, _ *game.Player) { c.Teleport(c.Pos) })
		}, "ann"},
		"the bag fills": {func(w *world, _, r *regiontest.Player) { w.fill(r, fullBag...) }, "ground"},
		"the receiver dies": {func(w *world, _, r *regiontest.Player) {
			regiontest.As(w.World, r.ID, func(_ *region.Ctx, p *game.Player) { p.Health, p.Stance = 0, game.Dead })
		}, "bob"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, bare())
			ann, bob := w.join("ann", at(-100, 10)), w.join("bob", at(100, 10))
			w.fill(ann, 7, sword, 8)
			w.Step(1)
			ann.Send(game.InputGive, game.Give{Serial: sword, To: bob.ID})
			test.meanwhile(w, ann, bob)
			w.wantSword(test.place, "ann", "bob")
		})
	}
}
