package clients_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// Each library takes the recorded ticks decodingRounds times, and the fastest counts, so that a JIT has done its work.
const recordedTicks, decodingRounds = 1000, 50

// BenchmarkDecoding gives every client library the same recorded snapshots, and reports its time for one tick of them.
// Run it with -benchtime 1x.
func BenchmarkDecoding(b *testing.B) {
	decoders := buildDecoders(b)
	for _, inView := range []int{50, 500} {
		b.Run(fmt.Sprint(inView, "-in-view"), func(b *testing.B) {
			recorded, file := recordSnapshots(b, inView), filepath.Join(b.TempDir(), "snapshots")
			must(b, os.WriteFile(file, recorded.encode(), 0o600))
			for b.Loop() {
				want := recorded.decode(b)
				b.ReportMetric(want.milliseconds*1000/recordedTicks, "go-µs")
				for name, command := range decoders {
					got := runDecoder(b, append(command, file, fmt.Sprint(decodingRounds)))
					if got.view != want.view {
						b.Fatalf("%s ends with %+v, and Go with %+v", name, got.view, want.view)
					}
					b.ReportMetric(got.milliseconds*1000/recordedTicks, name+"-µs")
				}
			}
			b.ReportMetric(float64(len(recorded.encode()))/recordedTicks, "bytes")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// decoded is what a decoder prints: the time of its fastest round, and what the last has left.
type decoded struct {
	milliseconds float64
	view         struct{ snapshots, others, errors int }
}

// buildDecoders returns the command of each program, which takes a recording's file and the number of rounds.
func buildDecoders(b *testing.B) map[string][]string {
	script, program := filepath.Join(b.TempDir(), "decoding.mjs"), filepath.Join(b.TempDir(), "decoding")
	sources, err := filepath.Glob("c/src/*.c")
	must(b, err)
	for _, build := range [][]string{
		{toolchain(b, "../transport/web/node_modules/.bin/esbuild"), "../transport/web/test/decoding.ts", "--bundle", "--platform=node", "--format=esm", "--outfile=" + script},
		append(append([]string{toolchain(b, "cc"), "-std=c99", "-O2", "-Ic/include", "-o", program, "c/test/decoding.c"}, sources...), "-lm"),
	} {
		if output, err := exec.CommandContext(b.Context(), build[0], build[1:]...).CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, output)
		}
	}
	buildCSharp(b)
	return map[string][]string{
		"typescript": {toolchain(b, "node"), script},
		"c":          {program},
		"dotnet":     {csharpTasks, "run", "dotnet", "Tests", "--decode"},
		"mono":       {csharpTasks, "run", "mono", "Tests", "--decode"},
	}
}

func runDecoder(b *testing.B, command []string) (d decoded) {
	output, err := exec.CommandContext(b.Context(), command[0], command[1:]...).CombinedOutput()
	if err == nil {
		_, err = fmt.Sscan(string(output), &d.milliseconds, &d.view.snapshots, &d.view.others, &d.view.errors)
	}
	if err != nil {
		b.Fatalf("%q: %v: %s", command, err, output)
	}
	return d
}

// recording is all that one player was sent, from the welcome on. As a Feed it records, for one goroutine.
type recording struct {
	protocol.Feed
	packets []packet
}

type packet struct {
	datagram bool
	// millisecond is when it arrived.
	millisecond int64
	data        []byte
}

func (r *recording) ReceiveDatagram(datagram []byte, now time.Time) error {
	r.packets = append(r.packets, packet{true, now.UnixMilli(), bytes.Clone(datagram)})
	return r.Feed.ReceiveDatagram(datagram, now)
}

func (r *recording) ReceiveMessage(message []byte) error {
	r.packets = append(r.packets, packet{false, r.packets[len(r.packets)-1].millisecond, bytes.Clone(message)})
	return r.Feed.ReceiveMessage(message)
}

// encode gives each packet a byte that is 1 for a datagram, its time and its size as four bytes each, least first,
// and its data. A message has its frame, as on the stream.
func (r *recording) encode() (file []byte) {
	for _, p := range r.packets {
		if !p.datagram {
			p.data = codec.AppendBytes(nil, p.data)
		}
		file = binary.LittleEndian.AppendUint32(codec.AppendBool(file, p.datagram), uint32(p.millisecond))
		file = append(binary.LittleEndian.AppendUint32(file, uint32(len(p.data))), p.data...)
	}
	return file
}

func (r *recording) decode(b *testing.B) decoded {
	d, discard := decoded{milliseconds: math.Inf(1)}, func([]byte) {}
	for range decodingRounds {
		c, err := local.NewClient(r.packets[0].data, client.Handlers{})
		must(b, err)
		began := time.Now()
		for _, p := range r.packets[1:] {
			now := time.UnixMilli(p.millisecond)
			if p.datagram {
				err = c.ReceiveDatagram(p.data, now)
			} else {
				err = c.ReceiveMessage(p.data)
			}
			if c.Flush(now, discard, discard); err != nil {
				b.Fatal(err)
			}
		}
		d.milliseconds = min(d.milliseconds, time.Since(began).Seconds()*1000)
		d.view.snapshots, d.view.others, d.view.errors = c.Stats().Snapshots, 0, c.Stats().ViewErrors
		for range c.Others() {
			d.view.others++
		}
	}
	if d.view.snapshots != recordedTicks || d.view.errors != 0 {
		b.Fatalf("the recording ends with %+v", d.view)
	}
	return d
}

// recordSnapshots has a player stand among others who walk as in the standard workload, and lose health now and then.
func recordSnapshots(b *testing.B, inView int) *recording {
	type walker struct {
		Name   string `mesh:"all,max=32"`
		Health int    `mesh:"all"`
	}
	const side, speed = 9000, 600
	cfg := config.Default()
	cfg.World.Width, cfg.World.Depth, cfg.Interest.MaxVisible = side, side, 2*inView
	seen := math.Pi * cfg.Interest.ViewDistance * cfg.Interest.ViewDistance * cfg.Interest.LeaveFactor / (side * side)
	settings := cfg.Settings()
	program, err := tickio.Compile("field", settings, func(g *region.Game) error {
		region.NewKind[struct{}](g, "watcher", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		walkers := region.NewKind[walker](g, "walker", region.KindOptions{})
		g.OnStart(func(c *region.Ctx) {
			for i := range int(float64(inView) / seen) {
				at := region.Vec3{X: (c.Rand().Float64() - 0.5) * side, Y: (c.Rand().Float64() - 0.5) * side}
				walkers.Spawn(c, region.Body{Pos: at}, walker{Name: fmt.Sprint("walker", i)})
			}
		})
		walkers.Each(g.Phase("walk"), func(c *region.Ctx, self *walker) {
			next := c.Pos.Add(c.Vel.Scale(g.World().Period.Seconds()))
			if c.Rand().IntN(38) == 0 || !c.Bounds().Covers(next) {
				c.Yaw = c.Rand().Float64() * 2 * math.Pi
				c.Vel = region.Vec3{X: speed * math.Cos(c.Yaw), Y: speed * math.Sin(c.Yaw)}
			} else {
				c.Pos = next
			}
			if c.Rand().IntN(100) == 0 {
				self.Health = c.Rand().IntN(100)
			}
		})
		return nil
	})
	must(b, err)
	layout, err := grid.Even(settings.Grid.Cells, 1, 1)
	must(b, err)
	world := engine.New(program, engine.Options{Layout: layout, CommandQueue: 64})
	row := program.Rules().NewAvatar("ada")
	row.Head().Pos = region.Vec3{}
	p, err := local.Join(world, tickio.Join{Row: row, Name: "ada", New: true}, client.Handlers{})
	must(b, err)
	welcome := protocol.Welcome{
		Version: protocol.Version, Player: "ada", Avatar: p.Session.Avatar(), ResumeToken: "none", Tick: world.Tick(), World: protocol.Describe(world.Rules()),
	}
	head, description, tail := welcome.Parts("")
	r := &recording{p.Feed, []packet{{data: slices.Concat(head, []byte(description), tail)}}}
	for p.Feed = r; p.Replica.Stats().Snapshots < recordedTicks; p.Transmit(world.Tick()) {
		world.Step()
		must(b, p.Receive(world.Tick()))
	}
	return r
}
