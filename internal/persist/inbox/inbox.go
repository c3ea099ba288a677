// Package inbox keeps mail and records in the store, routes the one and runs the other.
//
// Each player and record belongs to one partition, and all of its mail passes through that:
//
//	post.go     a space, or another partition, appends letters, with a mark that finds repeats
//	step.go     a step takes them in order, and commits all that follows from them at once
//	players.go  a letter for a player joins the queue of the space that has them, or waits
//	records.go  a letter for a record runs its handler
//	queues.go   what a step has queued goes to a space or another partition, and is then deleted
//
// Every write is a compare-and-set, so any number of processes may do any of this at any time, and may crash at any
// point. The functions block on the store. Package node/mail calls them off the loop, and harness/localmail between ticks.
package inbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Prefixes are those of all the rows that this package writes.
var Prefixes = []string{"inbox:", markPrefix, recordPrefix}

// The rows of a partition.
const (
	// postedKey has the last number of a posted letter, and stepKey the last that a step has given out.
	postedKey = "inbox:posted"
	stepKey   = "inbox:step"
	holdKey   = "inbox:hold"
	// Whatever needs work has one prefix, so that one look finds an idle partition. The timers come last.
	workPrefix  = "inbox:work:"
	newPrefix   = workPrefix + "1 new:"
	outPrefix   = workPrefix + "2 out:"
	queuePrefix = workPrefix + "3 space:"
	duePrefix   = workPrefix + "4 due:"

	playerPrefix  = "inbox:player:"
	waitingPrefix = "inbox:waiting:"
	damagedPrefix = "inbox:damaged:"
	markPrefix    = "posted:"
	recordPrefix  = "record:"
)

// page bounds the rows of one read, and pageBytes what one step or delivery takes on.
const page, pageBytes = 256, 1 << 20

// Mail is the mail and the records of one store. Any goroutine may use it.
type Mail struct {
	Rows store.Rows
	// Program is that of the main space.
	Program tickio.Program
	// Patience is how long a record's code may run before it is abandoned, by the real clock. Zero is for ever.
	Patience time.Duration

	runners sync.Pool
	hung    hungCode
}

// PartitionOf returns the partition that an address gets its mail in. That of a record does not depend on its name,
// which a patch may change.
func PartitionOf(a world.Address) store.Partition {
	switch {
	case a.Record != "":
		return store.PartitionOf(a.Key)
	case a.ID != 0:
		return store.PartitionOf(a.ID.String())
	}
	return store.PartitionOf(a.Space)
}

// numberLength is that of a number in a key, where it sorts as text.
const numberLength = 16

func numbered(prefix string, n uint64) string { return fmt.Sprintf("%s%016x", prefix, n) }

// numberOf returns the number that a key ends in.
func numberOf(key string) uint64 {
	n, _ := strconv.ParseUint(key[max(len(key)-numberLength, 0):], 16, 64) // this package has written it
	return n
}

func queueOf(space world.Address) string {
	return fmt.Sprintf("%s%016x%s\n", queuePrefix, space.Life, space.Space)
}

// A value is JSON, compressed if it is large.
const compressFrom, compressedMark = 4 << 10, 'z'

var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20)) // the options are valid
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(1<<30))
		return d
	})
)

func encode(value any) []byte {
	text, _ := json.Marshal(value) // strings, integers, and fields that have passed Check
	if len(text) < compressFrom {
		return text
	}
	return compressor().EncodeAll(text, []byte{compressedMark})
}

// decode leaves value as it is if the row is missing.
func decode(key string, data []byte, value any) (err error) {
	if data == nil {
		return nil
	}
	if data[0] == compressedMark {
		data, err = decompressor().DecodeAll(data[1:], nil)
	}
	if err == nil {
		err = json.Unmarshal(data, value)
	}
	if err != nil {
		return fmt.Errorf("the row %q: %w: %w: restore a backup", key, store.ErrUnreadable, err)
	}
	return nil
}

// ErrBusy says that another process has changed the partition meanwhile, or that a backup holds it. Nothing is wrong,
// and the call can be made again.
var ErrBusy = errors.New("the partition's mail is busy")

// update is one change of a partition, which is made only if what it has pinned is unchanged.
type update struct {
	rows          store.Rows
	partition     store.Partition
	expect, write []store.Row
}

// begin reads and pins some rows, and returns their values. It fails while a backup holds the partition.
func begin(ctx context.Context, rows store.Rows, p store.Partition, now time.Time, keys ...string) (*update, [][]byte, error) {
	keys = append([]string{holdKey}, keys...)
	values, err := rows.ReadRows(ctx, p, keys...)
	if err != nil {
		return nil, nil, err
	}
	u := &update{rows: rows, partition: p}
	for i, key := range keys {
		u.expect = append(u.expect, store.Row{Key: key, Value: values[i]})
	}
	var until time.Time
	if err := decode(holdKey, values[0], &until); err == nil && now.Before(until) {
		return nil, nil, ErrBusy
	} else if values[0] != nil { // which tells the backup that its hold has run out
		u.put(holdKey, nil)
	}
	return u, values[1:], nil
}

func (u *update) put(key string, value []byte) {
	u.write = append(u.write, store.Row{Key: key, Value: value})
}

// commit also makes what it has pinned safe from a crash, so it is needed even if there is nothing to write.
func (u *update) commit(ctx context.Context) error {
	updated, err := u.rows.UpdateRows(ctx, u.partition, u.expect, u.write)
	if err == nil && !updated {
		return ErrBusy
	}
	return err
}

// each visits the rows with a prefix in order, until visit reports false.
func each(ctx context.Context, rows store.RowReader, p store.Partition, prefix string, visit func(store.Row) (more bool, err error)) error {
	for found, err := range store.Pages(ctx, rows, p, prefix, page) {
		if err != nil {
			return err
		}
		for _, row := range found {
			if more, err := visit(row); !more || err != nil {
				return err
			}
		}
	}
	return nil
}
