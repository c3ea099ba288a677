package account

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/ident"
	"github.com/worldmesh/worldmesh/shard/internal/store"
)

// index gives an account to every character that lacks one, as all of store format 1 do. It may
// take longer than a login waits, so it goes on when ctx ends.
func (r *Registry) index(ctx context.Context) error {
	select {
	case result := <-r.indexing.DoChan("", func() (any, error) { return nil, r.indexAll(context.WithoutCancel(ctx)) }):
		return result.Err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (r *Registry) indexAll(ctx context.Context) error {
	var aliases []store.Entry
	playing := r.Playing()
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
	if err := visit(slices.Collect(maps.Keys(playing))); err != nil {
		return err
	}
	if err := r.Store.EachName(ctx, visit); err != nil {
		return err
	}
	// An alias comes last, so that it never stands in the way of a character of that very spelling.
	_, err := r.Store.AddEntries(ctx, append(aliases, store.Entry{Key: indexedKey, Value: []byte("1")})...)
	return err
}
