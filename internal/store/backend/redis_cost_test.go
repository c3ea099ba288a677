package backend

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"strconv"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/store"
)

// BenchmarkRedisForOneNode sends what a node with 10,000 players writes in 6 s besides checkpoints, and reports what
// that costs Redis. The sizes are those of the standard workload's bots.
func BenchmarkRedisForOneNode(b *testing.B) {
	const players, seconds, ticks, journalBytes, recordBytes, saved, renewed = 10_000, 6, 180, 26_000, 202, 1000, 1500
	ctx := b.Context()
	s, err := openRedis(ctx, redistest.Start(b, "--appendonly", "yes").URL, "worldmesh:", slog.New(slog.DiscardHandler))
	must(b, err)
	defer func() { must(b, s.Close()) }()
	entry := make([]byte, journalBytes)
	_, _ = rand.Read(entry) // which cannot fail
	var writes []store.Write
	var renewals []store.Renewal
	for i := range renewed {
		lease := store.Lease{Name: fmt.Sprint("player", i), Fence: 1 << 50, Holder: rand.Text()}
		writes, renewals = append(writes, store.Write{Lease: lease, Data: entry[:recordBytes]}), append(renewals, store.Renewal{Lease: lease, ResumeHash: rand.Text()})
	}
	_, err = s.Save(ctx, writes)
	must(b, err)
	must(b, s.CreateStream(ctx, testStream))
	used := func() (cpu, bytes float64) {
		info := s.single.client.InfoMap(ctx, "everything")
		number := func(section, key string) float64 {
			v, err := strconv.ParseFloat(info.Item(section, key), 64)
			must(b, err)
			return v
		}
		return number("CPU", "used_cpu_sys") + number("CPU", "used_cpu_user"), number("Stats", "total_net_input_bytes")
	}
	cpu, bytes := used()
	for number := uint64(1); b.Loop(); {
		must(b, s.TrimStream(ctx, testStream, number))
		for range ticks {
			must(b, s.AppendStream(ctx, testStream, number, entry))
			number++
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
