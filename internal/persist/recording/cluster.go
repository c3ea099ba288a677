package recording

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
)

// In a cluster each node records its own regions. A tick or a checkpoint is whole once every node's part of it is there.

// partHead starts the body of a partBlock.
type partHead struct {
	nodes uint16
	// first marks the state before a node's first tick. For one that joins, other nodes' parts of the
	// same tick still have its entities.
	first bool
}

const partHeadBytes = 3

func (h partHead) append(b []byte) []byte {
	return codec.AppendBool(codec.AppendU16(b, h.nodes), h.first)
}

var errNodesMissing = errors.New("give the recording of every node that ran the world then, and each once")

// Combine returns the recording of a cluster, given those of its nodes.
func Combine(files []*File) (*File, error) {
	empty := files[0]
	if files = slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return f.Last == 0 }); len(files) == 0 {
		return empty, nil
	}
	whole := &File{Header: files[0].Header, nodes: files}
	for _, f := range files {
		if !reflect.DeepEqual(f.Header, whole.Header) {
			return nil, errors.New("they are of different worlds, builds or settings: give the recordings of one cluster")
		}
		whole.Last = max(whole.Last, f.Last)
	}
	for _, f := range files {
		if (f.CutShort || f.Damage != nil) && f.Last <= whole.Last { // the world went on, and no later tick is whole
			whole.Last, whole.CutShort, whole.Damage = f.Last, f.CutShort, f.Damage
		}
	}
	starts := slices.Sorted(maps.Keys(whole.checkpoints()))
	if len(starts) == 0 || starts[0] >= whole.Last {
		return nil, fmt.Errorf("it has no checkpoint of the whole world: %w", errNodesMissing)
	}
	whole.First = starts[0] + 1
	return whole, nil
}

func (f *File) files() []*File {
	if f.nodes != nil {
		return f.nodes
	}
	return []*File{f}
}

// part is a block with the whole of a checkpoint, or a part of one.
type part struct {
	file *File
	block
}

// checkpoints returns the whole ones by tick.
func (f *File) checkpoints() map[world.Tick][]part {
	type key struct {
		tick world.Tick
		partHead
	}
	found, whole := map[key][]part{}, map[world.Tick][]part{}
	for _, file := range f.files() {
		for _, b := range file.blocks {
			k := key{b.tick, partHead{nodes: 1}}
			if b.kind == partBlock {
				data, _ := file.read(b.offset+headBytes, min(partHeadBytes, int64(b.length))) // reading the block reports damage
				r := codec.NewReader(data)
				k.partHead = partHead{r.U16(), r.Bool()}
			} else if b.kind != checkpointBlock {
				continue
			}
			if found[k] = append(found[k], part{file, b}); len(found[k]) == int(k.nodes) {
				whole[b.tick] = found[k]
			}
		}
	}
	return whole
}
