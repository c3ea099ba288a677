package account

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/store"
)

// Registry finds and makes accounts. Any goroutine may use it, and any number of nodes may share its store.
type Registry struct {
	Store store.Accounts
}

// Normal returns the one spelling of all names that look the same.
func Normal(name string) string { return norm.NFC.String(name) }

// indexedKey exists once every character has an account.
const indexedKey = "accounts"

// ErrNotIndexed says that some characters may lack an account, until Index has run.
var ErrNotIndexed = errors.New("the characters have yet to be given their accounts")

// Find returns a name's account. The exact spelling comes first, since two characters that are
// older than their accounts may differ in nothing else.
func (r *Registry) Find(ctx context.Context, name string) (a Account, found bool, err error) {
	values, err := r.Store.ReadEntries(ctx, indexedKey, nameKey(name), nameKey(Normal(name)))
	if err != nil {
		return a, false, err
	}
	if values[0] == nil {
		return a, false, ErrNotIndexed
	}
	for _, value := range values[1:] {
		if value == nil {
			continue
		}
		if a, err = decode(value); err == nil && a.ID == 0 { // an alias, which has only the stored spelling
			return r.Find(ctx, a.Name)
		}
		return a, err == nil, err
	}
	return a, false, nil
}

// Add stores a new account, with another id if its own is zero or taken. If the name has got an
// account meanwhile, it returns that.
func (r *Registry) Add(ctx context.Context, a Account) (Account, error) {
	stored, err := r.add(ctx, []Account{a})
	if err != nil {
		return a, err
	}
	return decode(stored[0])
}

// add takes the ids first, so that a crash half-way leaves no account without its id.
func (r *Registry) add(ctx context.Context, accounts []Account) ([][]byte, error) {
	entries := make([]store.Entry, len(accounts))
	for settled := false; !settled; {
		for i := range accounts {
			if accounts[i].ID == 0 {
				accounts[i].ID = ident.ID(1 + rand.Uint64N(math.MaxUint64))
			}
			entries[i] = accounts[i].idEntry()
		}
		holders, err := r.Store.AddEntries(ctx, entries...)
		if err != nil {
			return nil, err
		}
		settled = true
		for i, holder := range holders {
			if string(holder) != accounts[i].Name {
				accounts[i].ID, settled = 0, false
			}
		}
	}
	for i, a := range accounts {
		entries[i] = a.under(a.Name)
	}
	return r.Store.AddEntries(ctx, entries...)
}

// Update stores an account whose proof has changed.
func (r *Registry) Update(ctx context.Context, a Account) error {
	return r.Store.ReplaceEntry(ctx, a.under(a.Name))
}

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
	if _, err := r.Store.AddEntries(ctx, aliases...); err != nil {
		return err
	}
	_, err := r.Store.AddEntries(ctx, store.Entry{Key: indexedKey, Value: []byte("1")})
	return err
}
