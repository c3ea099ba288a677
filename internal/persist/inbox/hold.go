package inbox

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/worldmesh/worldmesh/internal/store"
)

// Hold keeps all mail and records as they are, for a backup: checkpoints that are begun after it has returned and
// the rows that are read before release are one moment. Play goes on, and its mail waits in the spaces. The hold ends
// by itself after limit, in case the caller dies, and release fails if anything may have changed.
func Hold(ctx context.Context, rows store.Rows, now time.Time, limit time.Duration) (release func(context.Context) error, err error) {
	hold, held := encode(now.Add(limit)), store.Partition(0)
	release = func(ctx context.Context) (failed error) {
		for p := range held {
			switch updated, err := rows.UpdateRows(ctx, p, []store.Row{{Key: holdKey, Value: hold}}, []store.Row{{Key: holdKey}}); {
			case err != nil:
				failed = err
			case !updated && failed == nil:
				failed = errors.New("the backup took longer than mail could wait, so it is not of one moment: try it again")
			}
		}
		return failed
	}
	for p := range store.Partition(store.Partitions) {
		u, _, err := begin(ctx, rows, p, now)
		if err == nil {
			held, u.write = p+1, []store.Row{{Key: holdKey, Value: bytes.Clone(hold)}}
			err = u.commit(ctx)
		}
		if err != nil {
			if _ = release(ctx); errors.Is(err, ErrBusy) {
				err = errors.New("another backup is under way: wait for it")
			}
			return nil, err
		}
	}
	return release, nil
}

// InBackup reports whether a row belongs in a backup, as all but the hold do.
func InBackup(key string) bool { return key != holdKey }
