package link

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"
)

// pack appends a frame as blocks of its own.
func pack(t testing.TB, p *packer, out, frame []byte) []byte {
	for content := range slices.Chunk(append(binary.AppendUvarint(nil, uint64(len(frame))), frame...), maxBlock) {
		var err error
		out, err = p.appendBlock(out, content)
		must(t, err)
	}
	return out
}

func TestABlockRefersToTheLastUntilTheLinkRests(t *testing.T) {
	var p packer
	var run bytes.Buffer
	u, ghosts := newUnpacker(&run), numbered(1, 20_000)
	through := func(frame []byte) int {
		size, _ := run.Write(pack(t, &p, nil, frame))
		if got, err := u.frame(); err != nil || !bytes.Equal(got, frame) {
			t.Fatalf("a frame of %d bytes came as %d: %v", len(frame), len(got), err)
		}
		return size
	}
	for range 2 {
		if first, second := through(ghosts), through(ghosts); first < 10_000 || second > 200 {
			t.Errorf("the same frame took %d bytes, and then %d", first, second)
		}
		for range restAfter {
			through(nil)
		}
		if p.encoder != nil || u.decoder != nil {
			t.Error("a quiet link keeps its compressor")
		}
	}
}

func TestDamagedBlocksAreRefused(t *testing.T) {
	good := pack(t, new(packer), nil, make([]byte, 2000))
	for name, data := range map[string][]byte{
		"unknown kind":  {9, 1, 0},
		"empty":         {blockPlain, 0},
		"huge block":    binary.AppendUvarint([]byte{blockPlain}, maxBlock+1),
		"huge frame":    binary.AppendUvarint([]byte{blockPlain, 5}, maxQueued+1),
		"not zstd":      {blockPacked, 4, 6, 1, 2, 3, 4, 5, 6},
		"huge window":   {blockPacked, 1, 10, 0x28, 0xb5, 0x2f, 0xfd, 0, 0x70, 8, 0, 0, 0},
		"short content": slices.Concat([]byte{blockPacked, good[1] + 1}, good[2:]),
		"surplus":       slices.Concat(good[:3], []byte{good[3] + 1}, good[4:], []byte{0}),
	} {
		if _, err := newUnpacker(bytes.NewReader(data)).frame(); !errors.Is(err, errDamaged) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzBlocks(f *testing.F) {
	var p packer
	var run []byte
	for i, size := range []int{0, 2000, 30, 2000} {
		run = pack(f, &p, run, numbered(i, size))
		f.Add(bytes.Clone(run))
	}
	f.Add(append(run, blockRest, 1, 0))
	f.Fuzz(func(t *testing.T, data []byte) {
		u := newUnpacker(bytes.NewReader(data))
		defer u.close()
		for range 100 {
			if _, err := u.frame(); err != nil {
				break
			}
			if len(u.content) > maxBlock {
				t.Fatalf("a block has %d bytes", len(u.content))
			}
		}
		// As a frame, the same bytes must come through whole.
		u = newUnpacker(bytes.NewReader(pack(t, new(packer), nil, data)))
		defer u.close()
		if frame, err := u.frame(); err != nil || !bytes.Equal(frame, data) {
			t.Fatalf("%d bytes came as %d: %v", len(data), len(frame), err)
		}
		if _, err := u.frame(); !errors.Is(err, io.EOF) {
			t.Fatalf("after the last frame: %v", err)
		}
	})
}
