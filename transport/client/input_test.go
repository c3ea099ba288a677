package client_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/transport/client"
)

var must = testkit.Must

type purse struct{ Gold, Tax int32 }

// build returns the welcome of a game with those declarations.
func build(t *testing.T, declare func(g *region.Game)) []byte {
	t.Helper()
	program, err := tickio.Compile("shop", config.Default().Settings(), func(g *region.Game) error {
		region.NewKind[struct{}](g, "avatar", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		declare(g)
		return nil
	})
	must(t, err)
	head, description, tail := (&protocol.Welcome{Version: protocol.Version, World: protocol.Describe(program.Rules())}).Parts("")
	return slices.Concat(head, []byte(description), tail)
}

// flushed returns the inputs that a replica sends, as the game of a welcome reads them.
func flushed(t *testing.T, c local.Client, welcome []byte) (inputs []string) {
	game, err := protocol.ReadWelcome(welcome)
	must(t, err)
	read := func(item []byte) {
		input, in := game.World.Inputs[item[0]], codec.NewReader(item[1:])
		mem := input.Type.ReadWire(&in, nil, world.MaxRequestBytes)
		inputs = append(inputs, fmt.Sprint(input.Name, " ", input.Type.Value(mem, 0)))
	}
	c.Flush(time.Time{}, func(datagram []byte) {
		var in protocol.Inputs
		must(t, in.Read(datagram[1:]))
		for _, item := range in.Items[:in.Count] {
			read(item)
		}
	}, func(message []byte) {
		if message[0] == protocol.InputMessage {
			read(message[3:])
		}
	})
	return inputs
}

func TestAnInputOfAnotherBuildRunsAsItselfOrIsRefused(t *testing.T) {
	type (
		swapped struct{ Tax, Gold int64 }
		grown   struct{ Tip, Gold, Tax int32 }
		renamed struct{ Coins, Tax int32 }
		retyped struct {
			Gold region.ID
			Tax  int32
		}
		narrowed struct{ Gold, Tax int8 }
	)
	const itself = "earn map[Gold:300 Tax:1]"
	for name, c := range map[string]struct {
		declare func(g *region.Game)
		want    string
	}{
		"another is declared first": {func(g *region.Game) {
			region.NewReliableInput[purse](g, "spend")
			region.NewReliableInput[purse](g, "earn")
		}, itself},
		"the fields swap":       {func(g *region.Game) { region.NewReliableInput[swapped](g, "earn") }, itself},
		"a field is added":      {func(g *region.Game) { region.NewReliableInput[grown](g, "earn") }, "earn map[Gold:300 Tax:1 Tip:0]"},
		"it is renamed":         {func(g *region.Game) { region.NewReliableInput[purse](g, "spend") }, ""},
		"a field is renamed":    {func(g *region.Game) { region.NewReliableInput[renamed](g, "earn") }, ""},
		"a field is retyped":    {func(g *region.Game) { region.NewReliableInput[retyped](g, "earn") }, ""},
		"a value does not fit":  {func(g *region.Game) { region.NewReliableInput[narrowed](g, "earn") }, ""},
		"it is sent every tick": {func(g *region.Game) { region.NewInput[purse](g, "earn") }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			refused := 0
			var replica local.Client
			replica, err := local.NewClient(build(t, func(g *region.Game) { region.NewReliableInput[purse](g, "earn") }), client.Handlers{
				Undelivered: func(in client.Input, why error) {
					if refused++; !errors.Is(why, client.ErrInputChanged) || in.Name != "earn" || in.Int("Gold") != 300 {
						t.Errorf("%s of %d was refused with %v", in.Name, in.Int("Gold"), why)
					}
					replica.SendInput(in) // it is refused again, and must not loop
				},
				Mistake: func(error) {},
			})
			must(t, err)
			kept, err := replica.Encode("earn", purse{300, 1})
			must(t, err)
			// One waits in the queue during the deploy, and the other is kept by the program.
			replica.SendInput(kept)
			next := build(t, c.declare)
			must(t, replica.ReceiveMessage(next))
			replica.SendInput(kept)
			got := flushed(t, replica, next)
			if c.want == "" && (len(got) > 0 || refused != 2) || c.want != "" && (!slices.Equal(got, []string{c.want, c.want}) || refused > 0) {
				t.Errorf("sent %q and refused %d", got, refused)
			}
		})
	}
}

func TestAHeldControlIsPredictedAsTheNewBuildReadsIt(t *testing.T) {
	var mistakes []string
	replica, err := local.NewClient(build(t, func(g *region.Game) { region.NewInput[struct{ X, Y int8 }](g, "walk") }),
		client.Handlers{Mistake: func(err error) { mistakes = append(mistakes, err.Error()) }})
	must(t, err)
	replica.Predict(func(body geom.Body, in client.Input) geom.Body {
		body.Pos.X += float64(in.Int("X"))
		return body
	})
	held, err := replica.Encode("walk", map[string]int{"X": 3})
	must(t, err)
	replica.SendInput(held)
	next := build(t, func(g *region.Game) {
		region.NewInput[struct{ X, Y int8 }](g, "fall")
		region.NewInput[struct{ Y, X int8 }](g, "walk")
	})
	must(t, replica.ReceiveMessage(next))
	replica.SendInput(held)
	if got := flushed(t, replica, next); !slices.Equal(got, []string{"walk map[X:3 Y:0]"}) || replica.Predicted().Pos.X != 3 {
		t.Errorf("sent %q, and predicted %v", got, replica.Predicted().Pos)
	}

	next = build(t, func(g *region.Game) { region.NewInput[struct{ X, Y int8 }](g, "fall") })
	must(t, replica.ReceiveMessage(next))
	replica.SendInput(held)
	replica.SendInput(held)
	if got := flushed(t, replica, next); len(got) > 0 || replica.Predicted().Pos.X != 0 || len(mistakes) != 1 || !strings.Contains(mistakes[0], `"walk"`) {
		t.Errorf("sent %q, predicted %v and reported %q", got, replica.Predicted().Pos, mistakes)
	}
}

func TestSendRefusesAnInputWhileTooManyAreUnconfirmed(t *testing.T) {
	welcome := build(t, func(g *region.Game) { region.NewReliableInput[struct{ Text region.Text }](g, "say") })
	replica, err := local.NewClient(welcome, client.Handlers{})
	must(t, err)
	say := func() error { return replica.Send("say", map[string]string{"Text": strings.Repeat("x", 54)}) }
	for range 1 << 20 / 64 {
		must(t, say())
	}
	if flushed(t, replica, welcome); !errors.Is(say(), client.ErrBacklog) {
		t.Error("an input beyond 1 MiB was accepted")
	}
	must(t, replica.ReceiveMessage(protocol.Taken{Count: 1}.Message()))
	must(t, say())
	if replica.ReceiveMessage(protocol.Taken{Count: 1 << 20}.Message()) == nil {
		t.Error("a count of more inputs than were sent was believed")
	}
}
