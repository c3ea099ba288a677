// Package recording writes and reads the file of "serve --record": a node's journal, with the checkpoints
// to replay it on. docs/replay.md has the format.
package recording

import (
	"errors"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	magic = "WMRECORD"
	// Format is the version of the layout. In format 1 each tick has all its inputs in full.
	Format = 2

	headBytes = 26
	// maxBlockBytes bounds a block's body, stored or unpacked.
	maxBlockBytes = 1 << 30
)

// The kinds of block.
const (
	headerBlock     = 'H'
	checkpointBlock = 'C'
	// partBlock is one node's part of a checkpoint.
	partBlock  = 'P'
	ticksBlock = 'T'
	endBlock   = 'E'
)

var errChecksum = errors.New("its checksum is wrong")

// head comes before each block's body. It has a checksum of its own, so that a damaged length is
// not taken for a file that was cut short. No version may change its layout.
type head struct {
	version, kind uint8
	// tick is the last that the block covers.
	tick   world.Tick
	length uint32
	sum    uint64
}

func (h head) hasState() bool { return h.kind == checkpointBlock || h.kind == partBlock }

func (h head) append(b []byte) []byte {
	start := len(b)
	b = codec.AppendU64(codec.AppendU32(codec.AppendU64(append(b, h.version, h.kind), h.tick), h.length), h.sum)
	return codec.AppendU32(b, uint32(xxhash.Sum64(b[start:])))
}

func readHead(data []byte) (head, error) {
	r := codec.NewReader(data)
	h := head{version: r.U8(), kind: r.U8(), tick: world.Tick(r.U64()), length: r.U32(), sum: r.U64()}
	if r.U32() != uint32(xxhash.Sum64(data[:headBytes-4])) {
		return h, errChecksum
	}
	return h, nil
}

func appendBlock(b []byte, kind uint8, tick world.Tick, body []byte) []byte {
	return append(head{Format, kind, tick, uint32(len(body)), xxhash.Sum64(body)}.append(b), body...)
}
