package world

import (
	"bytes"
	"errors"

	"github.com/worldmesh/worldmesh/internal/base/codec"
)

// A row goes to another node as it lies in memory, written by codec.AppendBytes, so both ends must
// run the same game. Every such row is read and checked here. What is stored must outlive the build,
// so packages checkpoint and character write an entity's fields and not its memory.

// CutRow splits the first row off rows that lie back to back.
func (r *Rules) CutRow(rows []byte) (first Row, rest []byte) {
	size := r.KindOf(rows).RowSize
	return rows[:size:size], rows[size:]
}

// CountRows returns how many rows lie back to back in data that came from outside the process.
func (r *Rules) CountRows(rows []byte) (int, error) {
	n := 0
	for ; len(rows) > 0; n++ {
		if len(rows) < rowStateAt || int(Row(rows).Head().Kind) >= len(r.Kinds) || len(rows) < r.KindOf(rows).RowSize {
			return 0, errors.New("an entity is cut short or of an unknown kind")
		}
		_, rows = r.CutRow(rows)
	}
	return n, nil
}

// ReadRows reads rows that lie back to back. It copies them, which puts them on an 8-byte boundary.
func (r *Rules) ReadRows(from *codec.Reader) []byte {
	rows := bytes.Clone(from.Bytes())
	if _, err := r.CountRows(rows); err != nil {
		from.Fail(err)
		return nil
	}
	return rows
}

// ReadOptionalRow reads one row, or returns nil if none was written.
func (r *Rules) ReadOptionalRow(from *codec.Reader) Row {
	rows := r.ReadRows(from)
	if len(rows) == 0 {
		return nil
	}
	if len(rows) != r.KindOf(rows).RowSize {
		from.Fail(errors.New("there are several entities in the place of one"))
		return nil
	}
	return rows
}

// ReadRow reads exactly one row. It returns nil only if the reader has failed.
func (r *Rules) ReadRow(from *codec.Reader) Row {
	row := r.ReadOptionalRow(from)
	if row == nil {
		from.Fail(errors.New("an entity is missing"))
	}
	return row
}
