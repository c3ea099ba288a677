package account

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/store"
)

// Index gives an account to every character that lacks one, as all of store format 1 do. playing
// has, by name, the ids of characters that the store may not have yet.
func (r *Registry) Index(ctx context.Context, playing map[string]ident.ID) error {
	if marks, err := r.Store.ReadEntries(ctx, indexedKey); err != nil || marks[0] != nil {
		return err
	}
	var aliases []store.Entry
	visit := func(names []string) error {
		accounts := make([]Account, len(names))
		for i, name := range names {
			accounts[i] = Account{Name: name, ID: cmp.Or(playing[name], ident.OfPlayer(name)), Proof: Unknown}
			if normal := Normal(name); normal != name {
				aliases = append(aliases, Account{Name: name}.under(normal))
			}
		}
		_, err := r.add(ctx, accounts)
		return err
	}
	// Of two names with one id, the one that is in the world keeps it.
	if err := visit(slices.Sorted(maps.Keys(playing))); err != nil {
		return err
	}
	if err := r.Store.EachName(ctx, visit); err != nil {
		return err
	}
	// An alias comes last, so that it never stands in the way of a character of that very spelling.
	_, err := r.Store.AddEntries(ctx, append(aliases, store.Entry{Key: indexedKey, Value: []byte("1")})...)
	return err
}
