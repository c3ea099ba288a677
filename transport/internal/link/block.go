package link

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// A block is a kind, the size of its content as a varint, and then the content as it is, or else
// the size of its compressed form and that. The contents, joined, are frames after their lengths.
const (
	blockPlain = iota
	// blockPacked carries on one zstd stream, so that a tick's ghosts refer to the last tick's.
	blockPacked
	// blockRest is plain, and ends the zstd stream: both ends free its memory.
	blockRest
)

const (
	maxBlock = 256 << 10
	// minPacked is about one packet. Compressing less would save none, so the many peers that
	// share no border with a node never cost it a compressor.
	minPacked = 1200
	// window is how far back a block can refer. It pays as long as it holds a tick's frames.
	window = 1 << 20
	// restAfter is how many plain blocks in a row end the zstd stream.
	restAfter = 256
)

var errDamaged = errors.New("a link's data is damaged")

// packer makes blocks. One goroutine may use it.
type packer struct {
	encoder *zstd.Encoder
	packed  bytes.Buffer
	plain   int
}

// appendBlock appends a block whose content is at most maxBlock long.
func (p *packer) appendBlock(out, content []byte) ([]byte, error) {
	size := uint64(len(content))
	if size < minPacked {
		kind := byte(blockPlain)
		if p.plain++; p.plain >= restAfter && p.encoder != nil {
			kind, *p = blockRest, packer{}
		}
		return append(binary.AppendUvarint(append(out, kind), size), content...), nil
	}
	var err error
	if p.encoder == nil {
		p.encoder, err = zstd.NewWriter(&p.packed, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(window),
			zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
		if err != nil {
			return out, err
		}
	}
	p.plain = 0
	p.packed.Reset()
	if _, err = p.encoder.Write(content); err == nil {
		err = p.encoder.Flush()
	}
	out = binary.AppendUvarint(binary.AppendUvarint(append(out, blockPacked), size), uint64(p.packed.Len()))
	return append(out, p.packed.Bytes()...), err
}

// unpacker reads the frames in a run of blocks. One goroutine may use it.
type unpacker struct {
	source  *bufio.Reader
	decoder *zstd.Decoder
	// packed is what the decoder may still read of the block.
	packed io.LimitedReader
	// content is the last block's, and unread the rest of it.
	content, unread []byte
}

func newUnpacker(source io.Reader) *unpacker { return &unpacker{source: bufio.NewReader(source)} }

// frame returns the next frame, which is the caller's.
func (u *unpacker) frame() ([]byte, error) {
	size, err := readSize(u, maxQueued)
	if err != nil {
		return nil, err
	}
	// Memory follows the bytes that have come, not the size that was announced.
	frame := make([]byte, 0, min(size, maxBlock))
	for len(frame) < size {
		if err := u.fill(); err != nil {
			return nil, err
		}
		n := min(size-len(frame), len(u.unread))
		if len(frame)+n > cap(frame) {
			frame = slices.Grow(frame, min(size-len(frame), max(n, 7*len(frame))))
		}
		frame, u.unread = append(frame, u.unread[:n]...), u.unread[n:]
	}
	return frame, nil
}

// ReadByte implements io.ByteReader.
func (u *unpacker) ReadByte() (byte, error) {
	if err := u.fill(); err != nil {
		return 0, err
	}
	b := u.unread[0]
	u.unread = u.unread[1:]
	return b, nil
}

// fill reads a block, unless some of the last is unread.
func (u *unpacker) fill() error {
	if len(u.unread) > 0 {
		return nil
	}
	kind, err := u.source.ReadByte()
	if err != nil {
		return err
	}
	size, err := readSize(u.source, maxBlock)
	if err != nil {
		return err
	}
	if kind > blockRest || size == 0 {
		return fmt.Errorf("%w: a block is of kind %d and size %d", errDamaged, kind, size)
	}
	if kind == blockRest {
		u.close()
	}
	u.content = slices.Grow(u.content[:0], size)[:size]
	if kind == blockPacked {
		err = u.decompress()
	} else {
		_, err = io.ReadFull(u.source, u.content)
	}
	if err == nil {
		u.unread = u.content
	}
	return err
}

func (u *unpacker) decompress() error {
	size, err := readSize(u.source, 2*maxBlock)
	if err != nil {
		return err
	}
	u.packed = io.LimitedReader{R: u.source, N: int64(size)}
	if u.decoder == nil {
		u.decoder, err = zstd.NewReader(&u.packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
		if err != nil {
			return err
		}
	}
	if _, err := io.ReadFull(u.decoder, u.content); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	if u.packed.N > 0 {
		return fmt.Errorf("%w: a block has %d bytes too many", errDamaged, u.packed.N)
	}
	return nil
}

func (u *unpacker) close() {
	if u.decoder != nil {
		u.decoder.Close()
	}
	u.decoder, u.content = nil, nil
}

func readSize(r io.ByteReader, limit uint64) (int, error) {
	size, err := binary.ReadUvarint(r)
	if err == nil && size > limit {
		return 0, fmt.Errorf("%w: a size of %d is over the limit of %d", errDamaged, size, limit)
	}
	return int(size), err
}
