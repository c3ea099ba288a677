package account

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/store"
)

// retired holds an id that nobody has any more. No name can be spelled so.
const retired = "\n"

// Retire frees a name for anyone, and gives it a new id. The old id stays taken, so whatever in the
// world still names it, such as an entity's owner or a list of friends, never means the newcomer.
// Nobody may log in with the name meanwhile.
func (r *Registry) Retire(ctx context.Context, old Account) error {
	next := Account{Name: old.Name, Proof: None}
	for free := false; !free; {
		next.ID = ident.ID(1 + rand.Uint64N(math.MaxUint64))
		holders, err := r.Store.AddEntries(ctx, next.idEntry())
		if err != nil {
			return err
		}
		free = string(holders[0]) == next.Name && next.ID != old.ID
	}
	if err := r.Store.ReplaceEntry(ctx, store.Entry{Key: old.idEntry().Key, Value: []byte(retired)}); err != nil {
		return err
	}
	return r.Update(ctx, next) // last, so that a failure leaves the old account for another try
}
