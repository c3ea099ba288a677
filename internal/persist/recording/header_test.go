package recording

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	api "github.com/worldmesh/worldmesh/region"
)

func TestABlockThatUnpacksPastTheLimitIsRefused(t *testing.T) {
	// A zstd frame that states its size, and has one byte to repeat.
	frame := append(binary.LittleEndian.AppendUint32([]byte("\x28\xb5\x2f\xfd\x80\x00"), maxBlockBytes+1), "\x0b\x00\x00x"...)
	data := appendBlock([]byte(magic), headerBlock, 0, frame)
	if _, err := Open(bytes.NewReader(data), int64(len(data))); !errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		t.Errorf("got %v", err)
	}
}

// FuzzHeader gets past the checksum and the compression. Settings that are accepted must make a world.
func FuzzHeader(f *testing.F) {
	cfg := config.Default()
	seed, err := json.Marshal(Header{Game: "walk", Settings: cfg.Settings(), Schema: []Declaration{{"kind walker", "00"}}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := decodeHeader(data)
		if err != nil {
			return
		}
		program, err := tickio.Compile("walk", h.Settings, func(g *api.Game) error {
			type walker struct{ Steps int32 }
			api.NewKind[walker](g, "walker", api.KindOptions{}).Avatar(api.AvatarHooks[walker]{})
			dogs := api.NewKind[walker](g, "dog", api.KindOptions{})
			g.OnStart(func(c *api.Ctx) { dogs.SpawnFor(c, 0, api.Body{}, walker{}) })
			return nil
		})
		if err != nil {
			return
		}
		_ = h.CheckSchema(program.Rules())
		layout, err := grid.Even(h.Settings.Grid.Cells, 1, 1)
		if err != nil {
			return
		}
		world := engine.New(program, engine.Options{Layout: layout, First: 1, CommandQueue: 1, Hooks: engine.Hooks{
			Fault: func(fault tickio.Fault) { t.Errorf("a fault: %s", fault.Cause) },
		}})
		for range h.Settings.FarTicks + 2 {
			world.Step()
		}
	})
}
