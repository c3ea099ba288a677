package engine

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// JoinGrant lets a node into a running world, at a change of layout that has been agreed.
type JoinGrant struct {
	old, next grid.Layout
	after     world.Tick
}

// ReadJoinGrant decodes what Link.Invite was given.
func ReadJoinGrant(data []byte, rules *world.Rules) (*JoinGrant, error) {
	r := codec.NewReader(data)
	t := &JoinGrant{readLayout(&r, rules), readLayout(&r, rules), world.Tick(r.U64())}
	if err := r.Finish(); err != nil {
		return nil, fmt.Errorf("reading an invitation: %w", err)
	}
	return t, nil
}

func (t *JoinGrant) append(b []byte) []byte {
	return codec.AppendU64(appendLayout(appendLayout(b, t.old), t.next), t.after)
}

func appendLayout(b []byte, layout grid.Layout) []byte {
	b = codec.AppendList(codec.AppendU64(b, layout.Version), layout.Blocks, func(b []byte, block *grid.Block) []byte {
		b = codec.AppendU64(codec.AppendU32(b, uint32(block.ID)), block.Node)
		for _, edge := range []int32{block.MinX, block.MinY, block.MaxX, block.MaxY} {
			b = codec.AppendU32(b, uint32(edge))
		}
		return b
	})
	return codec.AppendList(b, layout.Nodes, func(b []byte, node *grid.NodeID) []byte { return codec.AppendU64(b, *node) })
}

func readLayout(r *codec.Reader, rules *world.Rules) grid.Layout {
	layout := grid.Layout{
		Version: r.U64(),
		Blocks: codec.ReadList(r, func(r *codec.Reader) grid.Block {
			return grid.Block{
				ID: grid.RegionID(r.U32()), Node: grid.NodeID(r.U64()),
				Rect: grid.Rect{MinX: int32(r.U32()), MinY: int32(r.U32()), MaxX: int32(r.U32()), MaxY: int32(r.U32())},
			}
		}),
		Nodes: codec.ReadList(r, func(r *codec.Reader) grid.NodeID { return grid.NodeID(r.U64()) }),
	}
	if err := layout.Check(rules.Grid.Cells); err != nil {
		r.Fail(err)
	}
	return layout
}

func appendBarrier(b []byte, s *barrier) []byte {
	return codec.AppendBytes(codec.AppendBytes(b, s.topic), s.question)
}

func readBarrier(r *codec.Reader) barrier { return barrier{string(r.Bytes()), bytes.Clone(r.Bytes())} }

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
