package store

import (
	"context"
	"fmt"
	"iter"

	"github.com/cespare/xxhash/v2"
)

// Partitions is how many a store has. It is part of the stored format.
const Partitions = 64

// Partition is a part of the store that can be changed atomically. In a Redis Cluster, each lies on one master.
type Partition uint8

// PartitionOf spreads names evenly over the partitions.
func PartitionOf(name string) Partition { return Partition(xxhash.Sum64String(name) % Partitions) }

// Row is a key of up to 1,024 bytes and its value of up to 8 MiB. A missing row has a nil Value, and no row an empty one.
type Row struct {
	Key   string
	Value []byte
}

// Rows is an ordered table in each partition, with compare-and-set. Spaces, records, mail and bans are built
// on it, so that their logic is the same for every store. Any goroutine may use it. The store reads
// values only during a call, and the caller owns those that it gets.
type Rows interface {
	RowReader
	// UpdateRows makes all the writes if every expected row is as given, and otherwise none. A nil Value deletes.
	// Once it has returned true, the writes survive a crash. After an error they may or may not have been made,
	// and a read may show them before they are safe: only an update that returns true, even of no rows, makes what it expected safe.
	UpdateRows(ctx context.Context, p Partition, expect, write []Row) (updated bool, err error)
}

// RowReader is the part of Rows that only reads. Any goroutine may use it.
type RowReader interface {
	// ReadRows returns the value under each key, or nil, as of one moment.
	ReadRows(ctx context.Context, p Partition, keys ...string) ([][]byte, error)
	// ScanRows returns, in the order of their keys, up to limit rows that start with prefix and come after a key.
	ScanRows(ctx context.Context, p Partition, prefix, after string, limit int) ([]Row, error)
}

// The limits of a [Row], in bytes.
const (
	MaxRowKey   = 1024
	MaxRowValue = 8 << 20
)

// CheckRows refuses what no store takes.
func CheckRows(p Partition, rows ...Row) error {
	if p >= Partitions {
		return fmt.Errorf("the store has no partition %d", p)
	}
	for _, row := range rows {
		if len(row.Key) == 0 || len(row.Key) > MaxRowKey {
			return fmt.Errorf("a row's key must have 1 to %d bytes, and %.40q has %d", MaxRowKey, row.Key, len(row.Key))
		} else if row.Value != nil && len(row.Value) == 0 || len(row.Value) > MaxRowValue {
			return fmt.Errorf("a row's value must have 1 to %d bytes, and that of %q has %d", MaxRowValue, row.Key, len(row.Value))
		}
	}
	return nil
}

// EachRow calls visit with all rows, some of one partition at a time. They are not of one moment.
func EachRow(ctx context.Context, from Rows, visit func(p Partition, rows []Row) error) error {
	const atOnce = 64 // since each may be large
	for p := range Partition(Partitions) {
		for rows, err := range Pages(ctx, from, p, "", atOnce) {
			if err == nil {
				err = visit(p, rows)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Pages yields the rows of a partition that start with prefix, in order and up to size at a time. An error is the last
// that it yields. The caller owns each page.
func Pages(ctx context.Context, from RowReader, p Partition, prefix string, size int) iter.Seq2[[]Row, error] {
	return func(yield func([]Row, error) bool) {
		for after := ""; ; {
			rows, err := from.ScanRows(ctx, p, prefix, after, size)
			if err != nil {
				yield(nil, err)
				return
			} else if len(rows) == 0 {
				return
			}
			if after = rows[len(rows)-1].Key; !yield(rows, nil) || len(rows) < size {
				return
			}
		}
	}
}
