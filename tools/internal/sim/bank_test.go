package sim

import (
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/store"
)

func TestAGuildBanksTotalIsConstantThroughFaults(t *testing.T) {
	total := newResult()
	for _, seed := range []uint64{1, 2} {
		options := faultsOn(3)
		options.AddSpaces = true
		if _, err := total.run(t.Context(), meadow{}.game(seed), options); err != nil || total.Violations > 0 {
			t.Fatalf("seed %d: %v %q", seed, err, total.Problems)
		}
	}
	if total.Cluster.Ledger.Coins == 0 {
		t.Error("no coin was mailed")
	}
}

func TestTheLedgerCatchesALostOrADoubledCoin(t *testing.T) {
	for want, spoil := range map[string]func(row store.Row) []store.Row{
		"in no wallet": func(row store.Row) []store.Row { return []store.Row{{Key: row.Key}} },
		"in 2 places": func(row store.Row) []store.Row {
			_, coins, _ := strings.Cut(string(row.Value), `"Coins":[`)
			first, _, found := strings.Cut(coins, "}")
			if !found || first[0] != '{' {
				return nil
			}
			return []store.Row{{Key: row.Key, Value: []byte(strings.Replace(string(row.Value), first, first+"},"+first, 1))}}
		},
	} {
		options := script(1, true, func(s *faultInjector) {
			s.schedule(s.lasts(8*s.timeout), nil, func() {
				for p := range store.Partition(store.Partitions) {
					rows, _ := s.store.rows.ScanRows(s.ctx, p, "record:", "", guilds)
					for _, row := range rows {
						_, _ = s.store.rows.UpdateRows(s.ctx, p, nil, spoil(row))
					}
				}
			})
		})
		options.AddSpaces, options.Players = true, 8
		r := run(t, meadow{}.game(2), options)
		if !slices.ContainsFunc(r.Problems, func(p string) bool { return strings.Contains(p, want) }) {
			t.Errorf("no coin is %s: %q", want, r.Problems)
		}
	}
}

func TestMailGivesOneHashOnEveryLayout(t *testing.T) {
	for _, seed := range []uint64{1, 2} {
		var hashes []string
		for i, regions := range []Shape{{1, 1}, {3, 2}} {
			options := onNodes(1 + i)
			options.AddSpaces, options.Regions, options.Ticks = true, regions, 150
			r := run(t, meadow{}.game(seed), options)
			if hashes = append(hashes, r.Hash); r.Violations > 0 {
				t.Fatalf("seed %d on %v: %q", seed, regions, r.Problems)
			}
		}
		if hashes[0] != hashes[1] {
			t.Errorf("seed %d has the hashes %q", seed, hashes)
		}
	}
}
