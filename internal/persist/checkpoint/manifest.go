package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// These begin an index, and a manifest that is followed by its chunks. No zstd frame starts with
// their last byte, which tells them from a checkpoint in one piece.
var (
	indexPrefix  = append([]byte(magic), Format, 'I')
	bundlePrefix = append([]byte(magic), Format, 'B')
)

// Mark names a checkpoint. It is a plain value.
type Mark struct {
	// Lease is that of the generation which took it. It is zero for one that was restored from a
	// backup or stored in one piece.
	Lease store.WorldLease `json:"lease,omitzero"`
	Tick  world.Tick       `json:"tick"`
}

// Manifest lists what a stored checkpoint is made of. It is immutable, and zero for none.
type Manifest struct {
	Mark
	// Nodes has the parts of each node, oldest first.
	Nodes [][]Part `json:"nodes"`
}

func (m Manifest) parts() []Part { return slices.Concat(m.Nodes...) }

// Chunks returns the names of all its chunks.
func (m Manifest) Chunks() (names []string) {
	for _, part := range m.parts() {
		names = append(names, part.chunks()...)
	}
	return names
}

// Index is what commits a checkpoint in the store. It is immutable.
type Index struct {
	Newest Manifest `json:"newest"`
	// Before is kept in case the newest is damaged.
	Before Manifest `json:"before,omitzero"`
}

// Encode returns the index as the store keeps it.
func (x Index) Encode() []byte {
	text, _ := json.Marshal(x) // it holds only numbers and text
	return slices.Concat(indexPrefix, text)
}

// decodeIndex reports false for anything else, such as a checkpoint of format 1, which is stored whole.
func decodeIndex(data []byte) (x Index, is bool, err error) {
	text, is := bytes.CutPrefix(data, indexPrefix)
	if is && (json.Unmarshal(text, &x) != nil || len(x.Newest.Nodes) == 0) {
		return Index{}, true, fmt.Errorf("%w: its index is damaged", store.ErrUnreadable)
	}
	return x, is, nil
}

// NewestOf returns the newest checkpoint of a stored index.
func NewestOf(index []byte) (Manifest, error) {
	x, is, err := decodeIndex(index)
	if !is {
		err = errors.New("it has been recovered twice, and has yet to take a checkpoint")
	}
	return x.Newest, err
}

// Restored returns the index of a checkpoint out of a backup. It belongs to no generation, so no journal continues it.
func (m Manifest) Restored() Index {
	m.Lease = store.WorldLease{}
	return Index{Newest: m}
}

// IsRestored reports whether a checkpoint is out of a backup.
func (m Mark) IsRestored() bool { return m.Tick != 0 && m.Lease == store.WorldLease{} }
