package recording

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/worldmesh/worldmesh/internal/world"
)

// File is a recording that is open for reading. One goroutine may use it.
type File struct {
	// Header is nil if the file ends before it does.
	Header *Header
	// First and Last are the ticks that whole blocks cover. Both are zero if there are none.
	First, Last world.Tick
	// CutShort is set if the file has no end mark.
	CutShort bool
	// Damage, if not nil, is why nothing after Last can be found.
	Damage error

	data     io.ReaderAt
	size     int64
	blocks   []block
	unpacker *zstd.Decoder
	// nodes, if set, are the files that Combine has made this one of. It then has no blocks itself.
	nodes []*File
}

// block is a head, and where in the file it is.
type block struct {
	head
	offset int64
}

func (b block) end() int64 { return b.offset + headBytes + int64(b.length) }

// Open finds the blocks of a recording of that size. It reads few of their bodies.
func Open(data io.ReaderAt, size int64) (*File, error) {
	unpacker, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockBytes))
	if err != nil {
		return nil, err
	}
	f := &File{data: data, size: size, unpacker: unpacker}
	start, err := f.read(0, min(size, int64(len(magic))))
	if err != nil {
		return nil, err
	}
	if size == 0 || !strings.HasPrefix(magic, string(start)) {
		return nil, errors.New(`it is not a recording: give a file that "serve --record" wrote`)
	}
	if err := f.index(); err != nil {
		return nil, err
	}
	for _, b := range f.blocks {
		if b.kind == ticksBlock {
			f.First, f.Last = f.blocks[1].tick+1, b.tick
		}
	}
	if f.Last == 0 && f.Damage != nil {
		return nil, f.Damage
	}
	if len(f.blocks) > 0 {
		content, err := f.unpack(f.blocks[0])
		if err != nil {
			return nil, err
		}
		if f.Header, err = decodeHeader(content); err != nil {
			return nil, f.damaged(f.blocks[0].offset, err)
		}
	}
	return f, nil
}

func (f *File) index() error {
	offset := int64(len(magic))
	for offset+headBytes <= f.size {
		data, err := f.read(offset, headBytes)
		if err != nil {
			return err
		}
		h, err := readHead(data)
		if err != nil && f.blankFrom(offset+headBytes-1) {
			break
		}
		if err == nil && h.version > Format {
			return fmt.Errorf("its format is version %d, and this program reads up to %d: replay it with the build that recorded it", h.version, Format)
		}
		b := block{h, offset}
		if err == nil {
			err = f.checkPlace(b)
		}
		switch {
		case err != nil:
			f.Damage = f.damaged(offset, err)
			return nil
		case b.kind == endBlock:
			return nil
		case b.end() <= f.size:
			f.blocks = append(f.blocks, b)
		}
		offset = b.end()
	}
	f.CutShort = true
	if n := len(f.blocks); n > 0 && f.blankFrom(f.blocks[n-1].end()-1) {
		if _, err := f.body(f.blocks[n-1]); err != nil {
			f.blocks = f.blocks[:n-1]
		}
	}
	return nil
}

// checkPlace reports why b cannot follow the blocks so far.
func (f *File) checkPlace(b block) error {
	var fits bool
	switch n := len(f.blocks); {
	case b.length > maxBlockBytes || b.tick >= 1<<62:
	case n == 0:
		fits = b.kind == headerBlock
	case b.kind == endBlock && b.end() != f.size:
		return errors.New("something follows the end mark")
	case n == 1:
		fits = b.hasState() || b.kind == endBlock && b.tick == 0
	case b.kind == ticksBlock:
		fits = b.tick > f.blocks[n-1].tick
	case b.hasState() || b.kind == endBlock:
		fits = b.tick == f.blocks[n-1].tick
	}
	if !fits {
		return errors.New("a block is missing or out of place")
	}
	return nil
}

// blankFrom reports whether the file ends in zeros from offset on. A machine that crashes can
// leave those in place of what was written last.
func (f *File) blankFrom(offset int64) bool {
	for step := int64(64 << 10); offset < f.size; offset += step {
		data, err := f.read(offset, min(step, f.size-offset))
		if err != nil || len(bytes.TrimLeft(data, "\x00")) > 0 {
			return false
		}
	}
	return true
}

func (f *File) read(offset, length int64) ([]byte, error) {
	data := make([]byte, length)
	if n, err := f.data.ReadAt(data, offset); n < len(data) {
		return nil, fmt.Errorf("reading at byte %d: %w", offset, err)
	}
	return data, nil
}

func (f *File) body(b block) ([]byte, error) {
	body, err := f.read(b.offset+headBytes, int64(b.length))
	if err == nil && xxhash.Sum64(body) != b.sum {
		return nil, f.damaged(b.offset, errChecksum)
	}
	return body, err
}

func (f *File) unpack(b block) ([]byte, error) {
	body, err := f.body(b)
	if err != nil {
		return nil, err
	}
	content, err := f.unpacker.DecodeAll(body, nil)
	if err != nil {
		return nil, f.damaged(b.offset, err)
	}
	return content, nil
}

// damaged describes the block at offset, and says what can be replayed in spite of it.
func (f *File) damaged(offset int64, cause error) error {
	remedy := "use another copy"
	for _, b := range slices.Backward(f.blocks) {
		if b.offset < offset && b.kind == ticksBlock {
			remedy += fmt.Sprintf(", or replay what comes before with --until %d", b.tick)
			break
		}
	}
	return fmt.Errorf("the block at byte %d is damaged (%w): %s", offset, cause, remedy)
}
