package account

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/store/backend"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCharactersThatAreOlderThanAccountsAreAllFound(t *testing.T) {
	file, err := backend.Open(t.Context(), backend.Options{Folder: t.TempDir()})
	must(t, err)
	shared, err := backend.Open(t.Context(), backend.Options{
		Redis: redistest.Start(t).URL, Prefix: "a[b]*:", AllowUnsafeRedis: true, Log: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	const twin, composed, combined = "m0063057dDWMv6nK", "Zo\u00eb", "Zoe\u0308"
	for _, db := range []backend.Store{file, shared} {
		t.Run(fmt.Sprintf("%T", db), func(t *testing.T) {
			defer func() { must(t, db.Close()) }()
			for _, name := range []string{"alice", twin, composed, combined, "Rene\u0301"} {
				_, _, err := db.Claim(t.Context(), store.Claim{Name: name, TTL: time.Minute})
				must(t, err)
			}
			r := &Registry{Store: db}
			must(t, r.Index(t.Context(), map[string]ident.ID{"alice": ident.OfPlayer("alice"), "unsaved": 0}))
			for typed, stored := range map[string]string{
				"alice": "alice", "unsaved": "unsaved", composed: composed, combined: combined, "Ren\u00e9": "Rene\u0301", "Rene\u0301": "Rene\u0301",
			} {
				if a, _, err := r.Find(t.Context(), typed); a != (Account{stored, ident.OfPlayer(stored), Unknown}) {
					t.Errorf("%+q finds %+v, %v; want %+q", typed, a, err, stored)
				}
			}
			if a, found, err := r.Find(t.Context(), twin); !found || a.ID == ident.OfPlayer("alice") {
				t.Errorf("the name that hashes like alice finds %+v, %v", a, err)
			}
			if names, err := r.Names(t.Context(), []ident.ID{7, ident.OfPlayer("alice")}); len(names) != 1 || names[ident.OfPlayer("alice")] != "alice" {
				t.Errorf("an unknown id and alice's have the names %q, %v", names, err)
			}
			if a, found, err := r.Find(t.Context(), "nobody"); found || err != nil {
				t.Errorf("an unknown name finds %+v, %v", a, err)
			}
		})
	}
}
