package checkpoint

import (
	"context"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

type (
	parcel struct{ Items [2]struct{ Gold, Gems int32 } }
	// lighter has lost a field, and renamed has renamed it.
	lighter struct{ Items [2]struct{ Gold int32 } }
	renamed struct {
		Items [2]struct {
			Gold   int32
			Jewels int32 `mesh:"was=Gems"`
		}
	}
)

// shop declares a kind K, an event E and a service that replies with R, under names, and lets a
// test add to that.
func shop[K, E, R any](kind, event, service string, more func(*region.Game, *region.Kind[K], *region.Event[E], *region.Service[chest, R])) func(*region.Game) error {
	return func(g *region.Game) error {
		region.NewKind[chest](g, "hero", region.KindOptions{}).Avatar(region.AvatarHooks[chest]{})
		k, e := region.NewKind[K](g, kind, region.KindOptions{}), region.NewEvent[E](g, event)
		s := region.NewService(g, service, func(context.Context, chest) (reply R, err error) {
			reply, _ = any(stocked).(R)
			return reply, nil
		})
		if more != nil {
			more(g, k, e, s)
		}
		return nil
	}
}

var stocked = parcel{Items: [2]struct{ Gold, Gems int32 }{1: {5, 7}}}

// shopCheckpoint has one of each, with the kind in a teleport.
func shopCheckpoint(t *testing.T) []byte {
	w := newWorld(t, compile(t, shop[parcel, parcel, parcel]("crate", "mail", "bank", nil)), 1).step(1)
	c, rules := w.capture(), w.Rules()
	crate := rules.Kinds[1].NewRow(9, 0, region.Body{})
	must(t, world.SetState(rules.Kinds[1], &crate, &stocked, new([]byte)))
	reply, err := rules.Services[0].Serve(t.Context(), make([]byte, 4))
	must(t, err)
	c.State.Published = append(c.State.Published, &border.Far{
		Stamp: border.Stamp{Tick: c.State.Tick}, Travellers: []border.Transfer{{Row: crate}},
		Events: []world.Event{{Type: 0, Payload: schema.Pack(rules.Events[0].Type, nil, &stocked)}, {Type: rules.Services[0].Reply, Payload: reply}},
	})
	return w.encode(c)
}

func TestUndeclaredLossOfAKindEventOrReplyIsRefused(t *testing.T) {
	data := shopCheckpoint(t)
	for want, define := range map[string]func(*region.Game) error{
		`g.DropKind("crate")`:                        shop[parcel, parcel, parcel]("box", "mail", "bank", nil),
		`g.DropEvent("mail")`:                        shop[parcel, parcel, parcel]("crate", "post", "bank", nil),
		`g.DropService("bank")`:                      shop[parcel, parcel, parcel]("crate", "mail", "vault", nil),
		`DropFields("Items.Gems") on the kind`:       shop[lighter, parcel, parcel]("crate", "mail", "bank", nil),
		`DropFields("Items.Gems") on the event`:      shop[parcel, lighter, parcel]("crate", "mail", "bank", nil),
		`DropFields("Items.Gems") on the service`:    shop[parcel, parcel, lighter]("crate", "mail", "bank", nil),
		`"mail": field Items: 2 items do not fit in`: shop[parcel, struct{ Items [1]struct{ Gold, Gems int32 } }, parcel]("crate", "mail", "bank", nil),
	} {
		wantRefusal(t, compile(t, define), data, want)
	}
}

func TestDeclaredChangesLoad(t *testing.T) {
	var rules *world.Rules
	load := func(data []byte, define func(*region.Game) error) *border.Far {
		t.Helper()
		rules = compile(t, define).Rules()
		c, _, err := Decode(rules, data)
		must(t, err)
		if len(c.State.Published) == 0 {
			return nil
		}
		return c.State.Published[len(c.State.Published)-1]
	}
	data := shopCheckpoint(t)
	far := load(data, shop("box", "post", "vault", func(_ *region.Game, k *region.Kind[renamed], e *region.Event[renamed], s *region.Service[chest, renamed]) {
		k.Was("crate")
		e.Was("mail")
		s.Was("bank")
	}))
	for _, mem := range [][]byte{rules.Kinds[1].Pack(nil, far.Travellers[0].Row), far.Events[0].Payload, far.Events[1].Payload} {
		if got := schema.Unpack[parcel](rules.Kinds[1].State, mem); got != stocked {
			t.Errorf("after the renames there is %+v", got)
		}
	}

	far = load(data, shop("crate", "mail", "bank", func(_ *region.Game, k *region.Kind[lighter], e *region.Event[lighter], s *region.Service[chest, lighter]) {
		k.DropFields("Items.Gems")
		e.DropFields("Items.Gems")
		s.DropFields("Items.Gems")
	}))
	for _, mem := range [][]byte{rules.Kinds[1].Pack(nil, far.Travellers[0].Row), far.Events[0].Payload, far.Events[1].Payload} {
		if got := schema.Unpack[lighter](rules.Kinds[1].State, mem); got.Items[1].Gold != 5 {
			t.Errorf("after the drops there is %+v", got)
		}
	}

	far = load(data, shop("a", "b", "c", func(g *region.Game, _ *region.Kind[chest], _ *region.Event[chest], _ *region.Service[chest, chest]) {
		g.DropKind("crate")
		g.DropEvent("mail")
		g.DropService("bank")
	}))
	if len(far.Travellers)+len(far.Events) > 0 {
		t.Errorf("%+v is left", far)
	}

	// What nothing is stored of needs no declaration.
	empty := newWorld(t, compile(t, shop[parcel, parcel, parcel]("crate", "mail", "bank", nil)), 1).step(1)
	load(empty.encode(empty.capture()), shop[chest, chest, chest]("a", "b", "c", nil))
}
