package mesh

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/codec"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Ticket lets a node into a running world, at a change of layout that has been agreed.
type Ticket struct {
	old, next space.Layout
	after     world.Tick
}

// ReadTicket decodes what Link.Invite was given.
func ReadTicket(data []byte, rules *world.Rules) (*Ticket, error) {
	r := codec.NewReader(data)
	t := &Ticket{readLayout(&r, rules), readLayout(&r, rules), world.Tick(r.U64())}
	if err := r.Finish(); err != nil {
		return nil, fmt.Errorf("reading an invitation: %w", err)
	}
	return t, nil
}

func (t *Ticket) append(b []byte) []byte {
	return codec.AppendU64(appendLayout(appendLayout(b, t.old), t.next), t.after)
}

func appendLayout(b []byte, layout space.Layout) []byte {
	b = codec.AppendList(codec.AppendU64(b, layout.Version), layout.Blocks, func(b []byte, block *space.Block) []byte {
		b = codec.AppendU64(codec.AppendU32(b, uint32(block.ID)), block.Node)
		for _, edge := range []int32{block.MinX, block.MinY, block.MaxX, block.MaxY} {
			b = codec.AppendU32(b, uint32(edge))
		}
		return b
	})
	return codec.AppendList(b, layout.Nodes, func(b []byte, node *space.NodeID) []byte { return codec.AppendU64(b, *node) })
}

func readLayout(r *codec.Reader, rules *world.Rules) space.Layout {
	layout := space.Layout{
		Version: r.U64(),
		Blocks: codec.ReadList(r, func(r *codec.Reader) space.Block {
			return space.Block{
				ID: space.RegionID(r.U32()), Node: space.NodeID(r.U64()),
				Rect: space.Rect{MinX: int32(r.U32()), MinY: int32(r.U32()), MaxX: int32(r.U32()), MaxY: int32(r.U32())},
			}
		}),
		Nodes: codec.ReadList(r, func(r *codec.Reader) space.NodeID { return space.NodeID(r.U64()) }),
	}
	if err := layout.Check(rules.Grid.Cells); err != nil {
		r.Fail(err)
	}
	return layout
}

func appendSurvey(b []byte, s *survey) []byte {
	return codec.AppendBytes(codec.AppendBytes(b, s.topic), s.question)
}

func readSurvey(r *codec.Reader) survey { return survey{string(r.Bytes()), bytes.Clone(r.Bytes())} }

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
