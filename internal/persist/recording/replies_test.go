package recording

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

// Format 1 has a service's replies as an event of this type, in recordings and checkpoints alike.
type shortReply struct {
	Value  int32
	Failed bool
	Error  region.Text
}

func TestAReplyWithAnErrorOfFixedSizeOpensWhole(t *testing.T) {
	compile := func(declare func(*region.Game)) *world.Rules {
		program, err := tickio.Compile("test", config.Default().Settings(), func(g *region.Game) error {
			region.NewKind[struct{}](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
			declare(g)
			return nil
		})
		testkit.Must(t, err)
		return program.Rules()
	}
	old := compile(func(g *region.Game) { region.NewEvent[shortReply](g, "shop reply") })
	now := compile(func(g *region.Game) {
		region.NewService(g, "shop", func(context.Context, bool) (int32, error) { return 7, nil })
	})
	testkit.Must(t, (&Header{Schema: declarations(old)}).CheckSchema(now))
	seven, err := now.Services[0].Serve(t.Context(), []byte{1})
	testkit.Must(t, err)

	for stored, want := range map[shortReply][]byte{{Value: 7}: seven, {Failed: true, Error: region.NewText("sold out")}: now.Services[0].Refuse(errors.New("sold out"))} {
		payload := schema.Pack(old.Events[0].Type, nil, &stored)
		const keyTypeAndOrigin = 3*8 + 4 + 1 + 2 + 3*8
		entry := append(append([]byte{'R'}, make([]byte, keyTypeAndOrigin)...), payload...)
		shares, err := decodeFormat1(codec.AppendBytes(make([]byte, 16), entry))
		testkit.Must(t, err)
		tick, err := journal.Read(now, shares)
		testkit.Must(t, err)

		saved, err := checkpoint.Encode(old, &checkpoint.Checkpoint{State: &tickio.State{DeadLetters: []world.Event{{Payload: payload}}}})
		testkit.Must(t, err)
		loaded, _, err := checkpoint.Decode(now, saved)
		testkit.Must(t, err)
		if recorded, saved := tick.Replies[0].Payload, loaded.State.DeadLetters[0].Payload; !bytes.Equal(recorded, want) || !bytes.Equal(saved, want) {
			t.Errorf("the recording gives %q and the checkpoint %q, want %q", recorded, saved, want)
		}
	}
}
