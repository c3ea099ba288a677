package checkpoint

import (
	"context"
	"errors"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Compact merges parts once that is worth it, so that a load reads about three times the world at most.
// It works from the store, so it costs the regions nothing, and checkpoints go on meanwhile.
func (w *Writer) Compact(ctx context.Context) error {
	w.mu.Lock()
	first := firstToMerge(w.parts, w.entities)
	old := slices.Clone(w.parts[first:])
	if len(old) == 0 {
		w.mu.Unlock()
		return nil
	}
	w.serial++
	name := partName(w.last, w.node, w.serial)
	w.compacting = name
	w.mu.Unlock()

	merged, err := writePart(ctx, w.store, name, nil, func(part *partWriter) error {
		var record []byte
		return mergeParts(openAll(old, chunksIn(ctx, w.store)), func(id world.ID, fields [][]byte) error {
			if w.stopping.Load() {
				return context.Canceled
			} else if len(fields) == 0 && first == 0 { // no older part has the entity
				return nil
			}
			record = codec.AppendU64(record[:0], id)
			for _, field := range fields {
				if field == nil {
					record = append(record, 0)
				} else {
					record = appendField(record, field)
				}
			}
			return part.add(record)
		})
	})

	w.mu.Lock()
	defer w.mu.Unlock()
	switch w.compacting = ""; {
	case len(w.parts) <= first || w.parts[first] != old[0]: // all has been written anew meanwhile
		return nil
	case err == nil:
		w.parts = slices.Replace(w.parts, first, first+len(old), merged)
	case errors.Is(err, store.ErrUnreadable):
		w.spoilt = true
	}
	return err
}

// StopCompacting makes Compact give up, now and later.
func (w *Writer) StopCompacting() { w.stopping.Store(true) }

// firstToMerge returns the oldest part that is to be merged with all after it, or else len(parts). A part
// is written again only after twice its size has been written since, so the cost follows what changes.
func firstToMerge(parts []Part, entities int) int {
	if len(parts) > 1 && parts[0].Records > 2*entities { // most of them are gone
		return 0
	}
	first, after := len(parts), int64(0)
	for i, part := range slices.Backward(parts) {
		if after > 0 && after >= 2*part.Bytes {
			first = i
		}
		after += part.Bytes
	}
	return first
}
