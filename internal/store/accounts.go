package store

import (
	"context"
	"slices"
	"strings"
)

// Accounts is the table in which package account records who has each name and each id. Its
// entries never expire, and need no lease.
type Accounts interface {
	// ReadEntries returns the value under each key, or nil.
	ReadEntries(ctx context.Context, keys ...string) ([][]byte, error)

	// AddEntries stores those whose keys are free, and returns what each key holds then.
	AddEntries(ctx context.Context, entries ...Entry) ([][]byte, error)

	// ReplaceEntry stores an entry, whatever its key held.
	ReplaceEntry(ctx context.Context, entry Entry) error

	// EachName calls visit with the names that have ever been claimed, some at a time. A name may
	// come twice. visit may use the store.
	EachName(ctx context.Context, visit func(names []string) error) error
}

// EntryKeys has the key of every sort of entry, or its start if that ends in a colon. A backup copies
// no others. It goes in this order, since an entry is written only after those that come later here.
var EntryKeys = []string{"accounts", "account:", "id:", "call-salts", "quarantine:"}

// IsEntry reports whether a key is among EntryKeys.
func IsEntry(key string) bool {
	return slices.ContainsFunc(EntryKeys, func(start string) bool {
		return key == start || strings.HasSuffix(start, ":") && strings.HasPrefix(key, start)
	})
}

// Entry is a row of Accounts. The store reads Value only during the call.
type Entry struct {
	Key   string
	Value []byte
}
