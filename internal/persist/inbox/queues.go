package inbox

import (
	"context"
	"fmt"
	"time"

	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// head returns the first rows of a queue, up to the number safe, and whether more may follow.
func (m *Mail) head(ctx context.Context, p store.Partition, prefix string, safe uint64) (rows []store.Row, more bool, err error) {
	rows, err = m.Rows.ScanRows(ctx, p, prefix, "", page)
	size := 0
	for i, row := range rows {
		if numberOf(row.Key) > safe || size >= pageBytes {
			return rows[:i], size >= pageBytes, err
		}
		size += len(row.Value)
	}
	return rows, len(rows) == page, err
}

// Outgoing returns the first letters that a partition has for players and records, given an Outcome.Safe. Once all
// are posted, call Posted.
func (m *Mail) Outgoing(ctx context.Context, p store.Partition, safe uint64) (postings []Posting, more bool, err error) {
	rows, more, err := m.head(ctx, p, outPrefix, safe)
	for _, row := range rows {
		var l letter
		_ = decode(row.Key, row.Value, &l) // the step that takes it sets it aside
		serial := world.MailSerial{Tick: world.Tick(numberOf(row.Key))}
		postings = append(postings, Posting{Partition: PartitionOf(l.To), source: fmt.Sprint("partition ", p), serial: serial, letter: row.Value})
	}
	return postings, more, err
}

// Posted deletes the letters that Outgoing has returned.
func (m *Mail) Posted(ctx context.Context, p store.Partition, now time.Time, postings []Posting) error {
	keys := make([]string, len(postings))
	for i, posting := range postings {
		keys[i] = numbered(outPrefix, uint64(posting.serial.Tick))
	}
	return m.delete(ctx, p, now, keys)
}

func (m *Mail) delete(ctx context.Context, p store.Partition, now time.Time, keys []string) error {
	u, _, err := begin(ctx, m.Rows, p, now)
	if err != nil {
		return err
	}
	for _, key := range keys {
		u.put(key, nil)
	}
	return u.commit(ctx)
}

// Batch is the first letters that a partition has for a space, as they are stored, so that a node of another build
// can load them. Nobody writes it.
type Batch struct {
	Partition store.Partition
	Space     world.Address
	Rows      []store.Row
}

// Queued returns the next batch for a space, given an Outcome.Safe.
func (m *Mail) Queued(ctx context.Context, p store.Partition, space world.Address, safe uint64) (b Batch, more bool, err error) {
	rows, more, err := m.head(ctx, p, queueOf(space), safe)
	return Batch{p, space, rows}, more, err
}

// Input returns the batch as its space takes it, and the number of its last letter. It stops before a letter that
// this build cannot load, and fails if that is the first.
func (b *Batch) Input(rules *world.Rules) (input world.Event, last uint64, err error) {
	note, size := world.MailNote{Kind: world.NoteDelivery, Partition: uint8(b.Partition)}, 0
	for _, row := range b.Rows {
		var l letter
		var e *world.Event
		if err = decode(row.Key, row.Value, &l); err == nil {
			e, err = l.load(rules)
		}
		if err != nil && last == 0 {
			return input, 0, err
		} else if err != nil || size >= pageBytes {
			break
		}
		if last = numberOf(row.Key); e != nil {
			note.Letters = append(note.Letters, world.Delivery{Number: last, Type: e.Type, To: l.To.ID, Player: l.To.IsPlayer(), Payload: e.Payload})
			size += len(e.Payload)
		}
	}
	note.Number = last
	return rules.NoteEvent(note), last, nil
}

// Delivered deletes the letters for a space up to a number, once no crash can undo that it has taken them.
func (m *Mail) Delivered(ctx context.Context, p store.Partition, now time.Time, space world.Address, last uint64) error {
	for {
		rows, more, err := m.head(ctx, p, queueOf(space), last)
		if err != nil {
			return err
		}
		keys := make([]string, len(rows))
		for i, row := range rows {
			keys[i] = row.Key
		}
		if err := m.delete(ctx, p, now, keys); err != nil || !more {
			return err
		}
	}
}

// Last returns the number of the batch's last letter.
func (b *Batch) Last() uint64 { return numberOf(b.Rows[len(b.Rows)-1].Key) }
