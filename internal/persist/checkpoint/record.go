package checkpoint

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// A record is an entity's id and its fields: the remembered moves, the head with the state, and then one
// for each component. Each has its length plus one before it. A zero in place of that says that the field
// is as in the parts before. A record without fields says that the entity has left the node.
const movesField, rowField = 0, 1

func appendField(b, field []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))+1), field...)
}

// record leaves out the components that stored, which may be nil, has too.
func (e encoder) record(b []byte, row world.Row, stored *world.Extra, scratch *[]byte) []byte {
	kind := e.rules.KindOf(row)
	b, *scratch = codec.AppendU64(b, row.Head().ID), (*scratch)[:0]
	if kind.RewindTicks() > 0 { // the record may be read at any later tick
		*scratch = kind.AppendHistory(binary.AppendUvarint(*scratch, uint64(e.tick)), row, e.tick)
	}
	b = appendField(b, *scratch)
	*scratch = kind.PackState(e.head((*scratch)[:0], row), row)
	b = appendField(b, *scratch)
	for _, c := range kind.Declared {
		if now := row.Blob(c); stored != nil && sameValue(stored.Blobs[c.Index], now) {
			b = append(b, 0)
		} else {
			b = appendField(b, now.Data)
		}
	}
	return b
}

func sameValue(a, b *world.Blob) bool {
	return a == b || a.Hash == b.Hash && bytes.Equal(a.Data, b.Data)
}

// readFields appends a record's fields to a list. One that is left out is nil.
func readFields(fields [][]byte, record []byte) ([][]byte, error) {
	r := codec.NewReader(record)
	for r.U64(); r.Len() > 0; {
		var field []byte
		if size := r.Uvarint(); size > 0 {
			field = r.Take(int(size - 1))
		}
		fields = append(fields, field)
	}
	return fields, r.Err()
}

// mergeParts calls visit with each entity as those parts, oldest first, leave it. The fields are valid
// during the call.
func mergeParts(parts []*partReader, visit func(id world.ID, fields [][]byte) error) error {
	for _, part := range parts {
		part.next()
	}
	var fields, newer [][]byte
	for {
		var id world.ID
		for _, part := range parts {
			if part.err != nil {
				return part.err
			} else if part.record != nil && (id == 0 || part.id < id) {
				id = part.id
			}
		}
		if id == 0 {
			return nil
		}
		fields = fields[:0]
		for _, part := range parts {
			if part.record == nil || part.id != id {
				continue
			}
			var err error
			if newer, err = readFields(newer[:0], part.record); err != nil {
				return part.damaged(err)
			}
			for i := range min(len(newer), len(fields)) {
				if newer[i] == nil {
					newer[i] = fields[i]
				}
			}
			fields, newer = newer, fields
		}
		if err := visit(id, fields); err != nil {
			return err
		}
		for _, part := range parts {
			if part.record != nil && part.id == id {
				part.next()
			}
		}
	}
}

func openAll(parts []Part, source chunkSource) []*partReader {
	readers := make([]*partReader, len(parts))
	for i, part := range parts {
		readers[i] = part.open(source)
	}
	return readers
}

// storedRows returns the entities of one node, whose header has begun.
func (d *decoder) storedRows(parts []*partReader) (rows []world.Row, err error) {
	var whole []byte
	err = mergeParts(parts, func(id world.ID, fields [][]byte) error {
		if len(fields) <= rowField {
			return nil
		}
		whole = whole[:0]
		for _, field := range fields[rowField:] {
			if whole = append(whole, field...); field == nil {
				return fmt.Errorf("%w: a component of the entity %s is in no part", store.ErrUnreadable, id)
			}
		}
		whole = append(whole, 0) // no moves
		r, moves := codec.NewReader(whole), codec.NewReader(fields[movesField])
		row := d.row(&r)
		if err := r.Finish(); err != nil || row.IsZero() {
			return err
		}
		if rows = append(rows, row); moves.Len() > 0 {
			tick := world.Tick(moves.Uvarint())
			d.rules.KindOf(row).ReadHistory(&moves, row, tick)
		}
		return moves.Finish()
	})
	return rows, err
}
