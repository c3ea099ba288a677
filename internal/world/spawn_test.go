package world_test

import (
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

func TestADamagedSpawnFromAnotherNodeIsRefused(t *testing.T) {
	type sign struct{ Text string }
	program, err := tickio.Compile("test", config.Default().Settings(), func(g *region.Game) error {
		region.NewKind[sign](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[sign]{})
		region.NewKind[sign](g, "sign", region.KindOptions{})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	rules := program.Rules()
	kind := rules.Kinds[1]
	row := kind.NewRow(7, 8, region.Body{Yaw: 1})
	if err := world.SetState(kind, &row, &sign{"keep out"}, new([]byte)); err != nil {
		t.Fatal(err)
	}
	whole := rules.SpawnEvent(world.EventKey{}, row, nil)
	if err := rules.CheckPayload(&whole); err != nil || kind.Hash(rules.SpawnedRow(&whole), new([]byte)) != kind.Hash(row, new([]byte)) {
		t.Fatalf("a sound spawn does not come back as it was: %v", err)
	}
	damaged := []world.Event{{Type: whole.Type - 1, Payload: whole.Payload}, {Type: whole.Type, Payload: append(slices.Clone(whole.Payload), 0)}}
	for size := range whole.Payload {
		damaged = append(damaged, world.Event{Type: whole.Type, Payload: whole.Payload[:size]})
	}
	for _, e := range damaged {
		if rules.CheckPayload(&e) == nil {
			t.Errorf("an event of type %d with %d bytes has passed", e.Type, len(e.Payload))
		}
	}
}
