package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/cluster/stream"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/botdriver"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/node/network"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/bot"
	"github.com/worldmesh/worldmesh/transport/client"
)

// BenchmarkLinkCompression holds what links between nodes use, a zstd stream, against the other
// ways to compress the batches that cross one border of the reference game.
func BenchmarkLinkCompression(b *testing.B) {
	for _, pattern := range []bot.Pattern{bot.Roam, bot.Border} {
		batches, ghosts := playBatches(b, pattern)
		for _, c := range []struct {
			name string
			make func(testing.TB) compression
		}{{"none", uncompressed}, {"s2", s2Blocks}, {"s2 with a dictionary", s2AfterTheLast}, {"zstd stream", zstdStream}} {
			b.Run(fmt.Sprint(pattern, "/", c.name), func(b *testing.B) {
				var size int
				var packing, unpacking time.Duration
				for b.Loop() {
					way := c.make(b)
					for _, batch := range batches {
						start := time.Now()
						packed := way.pack(batch)
						middle := time.Now()
						size += len(packed)
						unpacked, err := way.unpack(packed, len(batch))
						packing, unpacking = packing+middle.Sub(start), unpacking+time.Since(middle)
						if err != nil || !bytes.Equal(unpacked, batch) {
							b.Fatal("a batch did not come through: ", err)
						}
					}
				}
				all := float64(b.N * ghosts)
				b.ReportMetric(float64(ghosts)/float64(len(batches)), "ghosts/tick")
				b.ReportMetric(float64(size)/all, "B/ghost")
				b.ReportMetric(float64(packing)/all, "pack-ns/ghost")
				b.ReportMetric(float64(unpacking)/all, "unpack-ns/ghost")
			})
		}
		b.Run(fmt.Sprint(pattern, "/a real link"), func(b *testing.B) { sendBatches(b, batches, ghosts) })
	}
}

// sendBatches sends each batch once the last has arrived.
func sendBatches(b *testing.B, batches [][]byte, ghosts int) {
	arrived := make(chan []byte)
	links, err := network.Link(network.LinkOptions{Address: "127.0.0.1:0", Secret: []byte("secret"), Receive: func(frame []byte) { arrived <- frame }})
	feelMust(b, err)
	defer func() { feelMust(b, links.Close()) }()
	for id := uint64(0); b.Loop(); id++ {
		links.Open(id, links.Addr().String())
		for _, batch := range batches {
			links.Send(id, stream.Ticks, batch)
			<-arrived
		}
		links.Drop(id)
	}
	b.ReportMetric(float64(links.Stats().CompressedOut)/float64(b.N*ghosts), "B/ghost")
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*len(batches)), "µs/batch")
}

// playBatches returns five seconds of what one of two regions sends the other, and how many ghosts
// that holds, while 400 bots play near their border.
func playBatches(t testing.TB, pattern bot.Pattern) (batches [][]byte, ghosts int) {
	const players, warmUp, ticks = 400, 60, 150
	cfg := config.Default()
	cfg.World.Width, cfg.World.Depth = 24000, 24000
	settings := cfg.Settings()
	program, err := tickio.Compile("worldmesh", settings, func(g *region.Game) error { return game.Define(g, game.Defaults()) })
	feelMust(t, err)
	layout, err := grid.Even(settings.Grid.Cells, 2, 1)
	feelMust(t, err)
	world := engine.New(program, engine.Options{Layout: layout, CommandQueue: players, Tamper: func(batch *border.Batch) {
		if batch.From == 0 && batch.Tick > warmUp {
			data, err := batch.Append(nil, program.Rules())
			feelMust(t, err)
			batches, ghosts = append(batches, data), ghosts+batch.Ghosts.Len()
		}
	}})
	random, drivers := rand.New(rand.NewPCG(1, 1)), map[*local.Player]*botdriver.Driver{}
	for i := range players {
		name := fmt.Sprint("player", i)
		row := program.Rules().NewAvatar(name)
		row.Head().Pos.X, row.Head().Pos.Y = 12000*(random.Float64()-0.5), 20000*(random.Float64()-0.5)
		p, err := local.Join(world, tickio.Join{Row: row, Name: name, New: true}, client.Handlers{})
		feelMust(t, err)
		drivers[p] = botdriver.New(game.NewBot(game.Defaults()), pattern, uint64(i), p.Replica)
	}
	for range warmUp + ticks {
		world.Step()
		for p, driver := range drivers {
			feelMust(t, p.Receive(world.Tick()))
			feelMust(t, driver.Step())
			p.Transmit(world.Tick())
		}
	}
	return batches, ghosts
}

// compression is both ends of one link. What either returns is valid until it is called again.
type compression struct {
	pack   func(batch []byte) []byte
	unpack func(packed []byte, size int) ([]byte, error)
}

func uncompressed(testing.TB) compression {
	return compression{func(batch []byte) []byte { return batch }, func(packed []byte, _ int) ([]byte, error) { return packed, nil }}
}

func s2Blocks(testing.TB) compression {
	out, in := make([]byte, 1<<20), make([]byte, 1<<20)
	return compression{
		func(batch []byte) []byte { return s2.Encode(out, batch) },
		func(packed []byte, _ int) ([]byte, error) { return s2.Decode(in, packed) },
	}
}

// s2AfterTheLast has the last batch as its dictionary, of which s2 takes at most 64 KiB.
func s2AfterTheLast(testing.TB) compression {
	out, in := make([]byte, 1<<20), make([]byte, 1<<20)
	sent, received := s2.MakeDict(make([]byte, s2.MinDictSize), nil), s2.MakeDict(make([]byte, s2.MinDictSize), nil)
	dictionary := func(batch []byte) *s2.Dict {
		return s2.MakeDict(bytes.Clone(batch[:min(len(batch), s2.MaxDictSize)]), nil)
	}
	return compression{
		func(batch []byte) []byte {
			defer func() { sent = dictionary(batch) }()
			return sent.Encode(out, batch)
		},
		func(packed []byte, _ int) ([]byte, error) {
			batch, err := received.Decode(in, packed)
			received = dictionary(batch)
			return batch, err
		},
	}
}

func zstdStream(t testing.TB) compression {
	var between bytes.Buffer
	encoder, err := zstd.NewWriter(&between, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20),
		zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
	feelMust(t, err)
	decoder, err := zstd.NewReader(struct{ io.Reader }{&between}, zstd.WithDecoderConcurrency(1))
	feelMust(t, err)
	in := make([]byte, 1<<20)
	return compression{
		func(batch []byte) []byte {
			_, err := encoder.Write(batch)
			feelMust(t, errors.Join(err, encoder.Flush()))
			return between.Bytes()
		},
		func(_ []byte, size int) ([]byte, error) {
			_, err := io.ReadFull(decoder, in[:size])
			return in[:size], err
		},
	}
}
