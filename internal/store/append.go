package store

import (
	"context"
	"errors"
)

// AppendKept appends the last of a stream's entries, which have the numbers from first on. If the stream has gone back,
// it first appends again those that it has lost. The error is ErrLost if they are not all among the entries.
func AppendKept(ctx context.Context, j Journals, name string, first uint64, entries [][]byte) error {
	end := first + uint64(len(entries))
	for number := end - 1; number < end; {
		err := j.AppendStream(ctx, name, number, entries[number-first])
		if gap, ok := errors.AsType[StreamGapError](err); ok && gap.Next >= first && gap.Next < number {
			number = gap.Next
		} else if number++; err != nil {
			return err
		}
	}
	return nil
}
