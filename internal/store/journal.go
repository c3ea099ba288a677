package store

import (
	"context"
	"fmt"
)

// StreamGapError refuses an append to a stream that has lost its last entries, and nothing else. It counts as
// [ErrLost], unless the writer appends them again. It is a plain value.
type StreamGapError struct {
	// Next is the number of the first that is missing.
	Next uint64
}

func (e StreamGapError) Error() string {
	return fmt.Sprintf("has lost its entries from %d on; bring back the store's newest data, or serve once with --accept-loss", e.Next)
}

func (StreamGapError) Unwrap() error { return ErrLost }

// Journals keeps the world's journal: a stream of numbered entries for each node in each generation,
// and an index of the streams. Each stream is its own fence. Any goroutine may use it, and one at a
// time may append to a stream.
type Journals interface {
	// ReadJournalIndex returns the index, or nil. It returns ErrStale if the lease is not the world's,
	// so that a node that has been overtaken never learns of newer streams, and cannot seal them.
	ReadJournalIndex(ctx context.Context, lease WorldLease) ([]byte, error)
	// SwapJournalIndex replaces the index if that is still old. It returns ErrStale if the lease is not the world's.
	SwapJournalIndex(ctx context.Context, lease WorldLease, old, next []byte) (swapped bool, err error)

	// CreateStream makes an empty stream, unless there is one of that name. Nothing fences that, so the
	// caller must then put it in the index before it appends.
	CreateStream(ctx context.Context, name string) error
	// AppendStream returns once an entry would survive a crash. Numbers start at 1 and have no gaps, and only a
	// retry may repeat one. It returns ErrStale if the stream is sealed or missing, and a [StreamGapError] if it has gone back.
	AppendStream(ctx context.Context, name string, number uint64, entry []byte) error
	// SealStream refuses all further appends, and then returns the entries, which are the same for every caller.
	// If the stream is damaged or missing, it returns those that it can with ErrUnreadable.
	SealStream(ctx context.Context, name string) ([][]byte, error)
	// TrimStream may drop the entries before a number.
	TrimStream(ctx context.Context, name string, before uint64) error
	// DeleteStream does nothing for one that is missing.
	DeleteStream(ctx context.Context, name string) error
}
