package replay_test

import (
	"bytes"
	"testing"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/recording"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/internal/replay"
)

func TestNamedStepsRunInAReplayOnlyWhereTheyRanLive(t *testing.T) {
	compile := func(header *recording.Header) (tickio.Program, error) {
		return tickio.Compile("town", header.Settings, func(g *region.Game) error {
			region.NewKind[struct{}](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
			houses := region.NewKind[struct{}](g, "house", region.KindOptions{})
			for _, name := range []string{"done before", "new", "fails at first"} {
				g.Once(name, func(c *region.Ctx) {
					if houses.Spawn(c, region.Body{}, struct{}{}); name == "fails at first" && c.Tick() == firstTick {
						panic("too early")
					}
				})
			}
			return nil
		})
	}
	cfg := config.Default()
	program, err := compile(&recording.Header{Settings: cfg.Settings()})
	must(t, err)
	layout, err := grid.Even(program.Rules().Grid.Cells, 2, 2)
	must(t, err)
	var data buffer
	recorder := recording.Start(&data, program, recording.Options{CheckpointEvery: 10 * cfg.World.Tick})
	var ran []string
	live := engine.New(recorder, engine.Options{
		Layout: layout, CommandQueue: 1, State: &tickio.State{Tick: firstTick - 1, Steps: []string{"done before"}},
		Hooks: engine.Hooks{Step: func(name string) { ran = append(ran, name) }},
	})
	for range 30 {
		live.Step()
	}
	if recorder.Close(t.Context()); len(ran) != 1 || ran[0] != "new" {
		t.Fatalf("the steps %q have run", ran)
	}
	for _, options := range []replay.Options{{Columns: 1, Rows: 1}, {Columns: 3, Rows: 5}, {From: at(15)}} {
		file, err := recording.Open(bytes.NewReader(data.Bytes()), int64(data.Len()))
		must(t, err)
		result, err := replay.Run(t.Context(), file, compile, options)
		if must(t, err); !result.Matches {
			t.Errorf("with %+v: %+v", options, result)
		}
	}
}
