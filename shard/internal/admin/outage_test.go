package admin_test

import (
	"bufio"
	"os"
	"testing"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/region"
)

func TestFollowingShowsTheHandoffsOfAnOutageOnce(t *testing.T) {
	w, next := startWorld(t, "sesame"), startWorld(t, "sesame")
	c, _ := w.command(t, "handoffs", "--follow", "--json", "--entity", pacer)
	out, err := c.StdoutPipe()
	must(t, err)
	must(t, c.Start())
	lines, epoch := bufio.NewScanner(out), uint64(0)
	readUntil := func(last uint64) {
		t.Helper()
		for epoch < last && lines.Scan() {
			h := decode[adminapi.Handoff](t, lines.Text())
			if epoch != 0 && h.Epoch != epoch+1 {
				t.Fatalf("the epoch %d follows %d", h.Epoch, epoch)
			}
			epoch = h.Epoch
		}
		if epoch < last {
			t.Fatalf("it ended at the epoch %d: %v", epoch, c.Wait())
		}
	}
	latest := func(w *testWorld) uint64 { return w.awaitHandoffs(t, pacer, 1)[0].Epoch }
	readUntil(1)

	// The connection is lost, and the world goes on.
	generation := w.generation.Swap(nil)
	w.dropConnections()
	until(t, "a refusal", func() bool { return w.served[503].Load() > 0 })
	away := w.engine.Tick()
	until(t, "some handoffs", func() bool { return w.engine.Tick() > away+100 })
	w.generation.Store(generation)
	readUntil(latest(w) + 1)

	// The world ends, and another has been running for a while when it is found.
	last := latest(w)
	w.generation.Store(nil)
	w.stopWorld()
	readUntil(last)
	w.generation.Store(next.generation.Load())
	for lines.Scan() && decode[adminapi.Handoff](t, lines.Text()).Epoch == epoch+1 {
		epoch++ // the very last of the old world
	}
	first := next.awaitHandoffs(t, pacer, 1)
	all, err := next.client.Handoffs(t.Context(), adminapi.Query{Entity: pacer, Limit: int(first[0].Epoch) + 1000})
	must(t, err)
	if epoch = decode[adminapi.Handoff](t, lines.Text()).Epoch; epoch != all[0].Epoch {
		t.Fatalf("the new world is shown from the epoch %d, and began with %d", epoch, all[0].Epoch)
	}
	readUntil(latest(next) + 1)
	must(t, c.Process.Signal(os.Interrupt))
	must(t, c.Wait())
}

func TestAPlayerNamedLikeAnIDCanBeFound(t *testing.T) {
	w := startWorld(t, "sesame")
	taken := region.PlayerID(idler).String()
	for _, name := range []string{"0123456789abcdef", "0000000000000000", taken} {
		w.join(t, name, region.Vec3{X: 9000, Y: 9000})
		until(t, name+" is found", func() bool {
			e, err := w.client.Entity(t.Context(), name)
			if err == nil && name == taken {
				e, err = w.client.Entity(t.Context(), e.Namesake.String())
			}
			return err == nil && e.Player == name
		})
	}
	out, _ := w.run(t, 0, "entity", taken)
	wantLines(t, out, `^carol: hero`, `That player is entity `+region.PlayerID(taken).String())
}
