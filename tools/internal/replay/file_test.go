package replay_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/worldmesh/worldmesh/internal/persist/recording"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/tools/internal/replay"
)

// block, split and join follow docs/replay.md, and share no code with the recorder.
type block struct {
	version, kind byte
	tick          world.Tick
	body          []byte
	start, end    int
}

var (
	le          = binary.LittleEndian
	packer, _   = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	unpacker, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
)

func split(data []byte) (blocks []block) {
	for start := 8; start < len(data); {
		end := start + 26 + int(le.Uint32(data[start+10:]))
		blocks = append(blocks, block{data[start], data[start+1], world.Tick(le.Uint64(data[start+2:])), data[start+26 : end], start, end})
		start = end
	}
	return blocks
}

func join(blocks []block) []byte {
	data := []byte("WMRECORD")
	for _, b := range blocks {
		head := le.AppendUint64(le.AppendUint32(le.AppendUint64([]byte{b.version, b.kind}, uint64(b.tick)), uint32(len(b.body))), xxhash.Sum64(b.body))
		data = slices.Concat(data, le.AppendUint32(head, uint32(xxhash.Sum64(head))), b.body)
	}
	return data
}

func (b block) content(t testing.TB) []byte {
	content, err := unpacker.DecodeAll(b.body[max(bytes.Index(b.body, []byte{0x28, 0xb5, 0x2f, 0xfd}), 0):], nil)
	must(t, err)
	return content
}

func TestTheFileHoldsNamesButNoVoice(t *testing.T) {
	data, l := record(t, 90)
	var all []byte
	for _, b := range split(data) {
		all = append(all, b.content(t)...)
	}
	if l.relays == 0 || bytes.Contains(all, []byte(voice)) || !bytes.Contains(all, []byte("\x03flo")) || !bytes.Equal(join(split(data)), data) {
		t.Errorf("after %d relayed messages, the file is not as documented", l.relays)
	}
}

func TestAFileCutAtAnyByteReplaysItsWholeBlocks(t *testing.T) {
	data, l := record(t, 45)
	var last world.Tick
	check := func(data []byte, play bool) {
		t.Helper()
		file, err := recording.Open(bytes.NewReader(data), int64(len(data)))
		if err != nil || !file.CutShort || file.Last != last {
			t.Fatalf("%d bytes: %+v, %v; want the last tick %d", len(data), file, err, last)
		}
		if play {
			if r := matches(t, data, replay.Options{Columns: 1, Rows: 1}); !r.CutShort || r.LastTick != last || r.WorldHash != l.hashOf(last) {
				t.Fatalf("%d bytes: %+v, want the last tick %d", len(data), r, last)
			}
		}
	}
	for size := 1; size < 8; size++ {
		check(data[:size], true)
	}
	for _, b := range split(data) {
		for size := b.start; size < b.end; size++ {
			check(data[:size], size == b.start || size == b.end-1)
		}
		// A machine that crashes can leave zeros where the end was to be.
		for _, size := range []int{b.start, b.start + 5, (b.start + b.end) / 2} {
			check(append(data[:size:size], make([]byte, b.end-size+100)...), false)
		}
		if b.kind == 'T' {
			last = b.tick
		}
	}
}

func TestDamageIsNeverTakenForTheEnd(t *testing.T) {
	data, _ := record(t, 45)
	blocks, remedy := split(data), "use another copy"
	for i, b := range blocks {
		for _, offset := range []int{b.start, b.start + 1, b.start + 2, b.start + 12, b.start + 14, (b.start + b.end) / 2} {
			damaged := slices.Clone(data)
			damaged[offset] ^= 0x10
			refused(t, damaged, fair{}, replay.Options{Columns: 1, Rows: 1}, fmt.Sprintf("byte %d is damaged (its checksum is wrong): %s", b.start, remedy))
			if i > 2 {
				matches(t, damaged, replay.Options{Columns: 1, Rows: 1, Until: &blocks[i-1].tick})
			}
		}
		if b.kind == 'T' {
			remedy = fmt.Sprint("use another copy, or replay what comes before with --until ", b.tick)
			refused(t, join(slices.Delete(slices.Clone(blocks), i, i+1)), fair{}, replay.Options{}, "missing")
		}
	}
	refused(t, slices.Concat(data, data), fair{}, replay.Options{}, "follows the end mark")
	blocks[0].version++
	refused(t, join(blocks), fair{}, replay.Options{}, "its format is version 3")
}

// disk takes room bytes. After that it fails, or hangs until released is closed.
type disk struct {
	buffer
	room     int
	released chan struct{}
}

func (d *disk) Write(data []byte) (int, error) {
	if left := d.room - d.Len(); len(data) > left && d.released != nil {
		<-d.released
	} else if len(data) > left {
		n, _ := d.buffer.Write(data[:left])
		return n, syscall.ENOSPC
	}
	return d.buffer.Write(data)
}

func TestAFailingDiskStopsTheRecordingAndNotTheWorld(t *testing.T) {
	for cause, hangs := range map[string]bool{syscall.ENOSPC.Error(): false, "queue is full": true} {
		synctest.Test(t, func(t *testing.T) {
			file, stops := &disk{room: 12_000}, make(chan error, 2)
			if hangs {
				file.released = make(chan struct{})
			}
			l := newLive(t, file, nil, recording.Options{QueueTicks: 16, Stopped: func(err error) { stops <- err }})
			for range 400 {
				l.run(1)
				time.Sleep(l.engine.Rules().Period)
			}
			if len(stops) != 1 {
				t.Fatalf("the recording stopped %d times", len(stops))
			}
			if hangs {
				close(file.released)
			}
			l.close()
			if err := <-stops; !strings.Contains(err.Error(), cause) || len(stops) > 0 {
				t.Errorf("it stopped with %v, and %d more times", err, len(stops))
			}
			if r := matches(t, file.Bytes(), replay.Options{}); !r.CutShort || r.Ticks == 0 || r.Ticks >= 400 {
				t.Errorf("%s: %+v", cause, r)
			}
		})
	}
}

func TestAHungDiskDoesNotHoldUpAShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cause error
		file := &disk{released: make(chan struct{})}
		l := newLive(t, file, nil, recording.Options{Stopped: func(err error) { cause = err }})
		l.run(5)
		l.close()
		if close(file.released); !errors.Is(cause, context.DeadlineExceeded) {
			t.Errorf("it stopped with %v", cause)
		}
	})
}

func TestTicksReachTheFileWithinAboutASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var file buffer
		l := newLive(t, &file, nil, recording.Options{})
		defer l.close()
		l.run(7)
		time.Sleep(1100 * time.Millisecond)
		synctest.Wait()
		if r := matches(t, file.Bytes(), replay.Options{}); r.Ticks != 7 || !r.CutShort {
			t.Errorf("%+v", r)
		}
	})
}

func FuzzFile(f *testing.F) {
	data, _ := record(f, 12)
	f.Add(data)
	f.Fuzz(func(_ *testing.T, data []byte) { _, _ = run(data, fair{}, replay.Options{Columns: 2, Rows: 1}) })
}

// FuzzTicks gets past the checksums and the compression, into the decoder and the world.
func FuzzTicks(f *testing.F) {
	data, _ := record(f, 12)
	blocks := split(data)[:3]
	f.Add(blocks[2].content(f))
	f.Fuzz(func(t *testing.T, content []byte) {
		blocks[2].body = packer.EncodeAll(content, nil)
		r, err := run(join(blocks), fair{}, replay.Options{Columns: 2, Rows: 1, Entity: "ann"})
		if err == nil && r.Matches && r.LastTick != blocks[2].tick {
			t.Errorf("it matched without reaching tick %d: %+v", blocks[2].tick, r)
		}
	})
}
