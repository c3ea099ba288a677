package backend

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/store"
)

// BenchmarkRedisForOneNode sends what a node with 10,000 players writes in 6 s, with a checkpoint each second, which is
// the most that it takes. It reports what that costs Redis. The sizes are those of the standard workload's bots.
func BenchmarkRedisForOneNode(b *testing.B) {
	b.Run("everysec", func(b *testing.B) { s := redistest.Start(b); benchmarkOneNode(b, s.URL, s) })
	b.Run("always", func(b *testing.B) { s := redistest.Start(b, "--appendfsync", "always"); benchmarkOneNode(b, s.URL, s) })
	b.Run("cluster", func(b *testing.B) { c := redistest.StartCluster(b, 1, false); benchmarkOneNode(b, c.URL, c.Masters[0]) })
}

func benchmarkOneNode(b *testing.B, url string, server *redistest.Server) {
	const checkpointBytes = 115
	const players, seconds, ticks, journalBytes, recordBytes, saved, renewed = 10_000, 6, 180, 26_000, 202, 1000, 1500
	ctx := b.Context()
	s, err := openRedis(ctx, url, "worldmesh:", slog.New(slog.DiscardHandler))
	must(b, err)
	defer func() { must(b, s.Close()) }()
	chunk := make([]byte, players*checkpointBytes)
	_, _ = rand.Read(chunk) // which cannot fail
	entry, lease := chunk[:journalBytes], store.WorldLease{Generation: 1, Token: "a"}
	must(b, s.SwapMembership(ctx, store.Membership{}, store.Membership{WorldLease: lease}))
	var writes []store.Write
	var renewals []store.Renewal
	for i := range renewed {
		player := store.Lease{Name: fmt.Sprint("player", i), Fence: 1 << 50, Holder: rand.Text()}
		writes, renewals = append(writes, store.Write{Lease: player, Data: entry[:recordBytes]}), append(renewals, store.Renewal{Lease: player, ResumeHash: rand.Text()})
	}
	_, err = s.Save(ctx, writes)
	must(b, err)
	must(b, s.CreateStream(ctx, testStream))
	used := func() (cpu, bytes float64) {
		info := server.Client().InfoMap(ctx, "everything")
		number := func(section, key string) float64 {
			v, err := strconv.ParseFloat(info.Item(section, key), 64)
			must(b, err)
			return v
		}
		// The children rewrite the append-only file.
		for _, key := range []string{"sys", "user", "sys_children", "user_children"} {
			cpu += number("CPU", "used_cpu_"+key)
		}
		return cpu, number("Stats", "total_net_input_bytes")
	}
	cpu, bytes := used()
	for number := uint64(1); b.Loop(); {
		must(b, s.TrimStream(ctx, testStream, number))
		for range ticks {
			must(b, s.AppendStream(ctx, testStream, number, entry))
			if number++; number%(ticks/seconds) == 0 {
				name, old := fmt.Sprint(number), fmt.Sprint(number-2*ticks/seconds)
				must(b, errors.Join(s.PutChunk(ctx, name, chunk), s.SaveCheckpoint(ctx, lease, number, entry[:2000], name),
					s.DeleteChunks(ctx, []string{old}), s.Verify(ctx), s.Verify(ctx)))
			}
		}
		_, err = s.Save(ctx, writes[:saved])
		must(b, err)
		_, err = s.Renew(ctx, renewals, testTTL)
		must(b, err)
	}
	cpuAfter, bytesAfter := used()
	b.ReportMetric((cpuAfter-cpu)*1e6/float64(b.N)/players/seconds, "redis-µs/player/s")
	b.ReportMetric((bytesAfter-bytes)/float64(b.N)/players/seconds, "B/player/s")
}
