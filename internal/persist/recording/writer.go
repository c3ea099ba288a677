package recording

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// The writer polls, so that no region spends anything on waking it.
	pollEvery, flushEvery = 50 * time.Millisecond, time.Second
	// flushBytes ends a block of ticks early.
	flushBytes = 8 << 20
)

// writer puts the regions' parts together, tick by tick, on a goroutine of its own.
type writer struct {
	to       io.Writer
	recorder *Recorder
	rules    *world.Rules
	packer   *zstd.Encoder
	// err is the first failure. Nothing is written after it.
	err error

	// waiting holds the parts of ticks that some region has yet to finish.
	waiting map[world.Tick][]*part
	// last is the newest whole tick, regions are those that made it, and saved is the tick of the
	// newest checkpoint.
	last, saved world.Tick
	regions     []tickio.Region

	// ticks is the block that is being filled. The others are scratch space.
	ticks, entries, packed, block []byte
}

// write runs until the recorder closes or stops.
func write(to io.Writer, r *Recorder) error {
	packer, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false))
	if err != nil {
		return err
	}
	w := &writer{to: to, recorder: r, rules: r.Rules(), packer: packer, waiting: map[world.Tick][]*part{}}
	w.begin()
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for flushed := time.Now(); w.err == nil && !r.stopped.Load(); {
		select {
		case <-r.closing:
			w.drain()
			w.end()
			return w.err
		case now := <-poll.C:
			if w.drain(); now.Sub(flushed) >= flushEvery {
				w.flush()
				flushed = now
			}
		}
	}
	w.drain()
	w.flush()
	return w.err
}

func (w *writer) begin() {
	var header []byte
	header, w.err = json.Marshal(Header{w.rules.Game, w.rules.Settings, w.recorder.options.Config, declarations(w.rules)})
	w.block = []byte(magic)
	w.putPacked(headerBlock, header)
}

func (w *writer) drain() {
	for w.err == nil {
		p, ok := w.recorder.parts.Pop()
		if !ok {
			return
		}
		// Each region sends its ticks in order, so they become whole in order.
		w.waiting[p.tick] = append(w.waiting[p.tick], p)
		if parts := w.waiting[p.tick]; len(parts) == p.regions {
			delete(w.waiting, p.tick)
			w.add(parts)
		}
	}
}

func (w *writer) add(parts []*part) {
	var hash uint64
	var before, after []tickio.State
	w.last, w.entries, w.regions = parts[0].tick, w.entries[:0], w.regions[:0]
	for _, p := range parts {
		hash, w.entries, w.regions = hash+p.hash, append(w.entries, p.entries...), append(w.regions, p.source)
		if p.before != nil {
			before = append(before, *p.before)
		}
		if p.after != nil {
			after = append(after, *p.after)
		}
		w.recorder.queuedBytes.Add(-p.bytes)
		*p = part{entries: p.entries}
		spareParts.Put(p)
	}
	w.putCheckpoint(before)
	if w.ticks = appendTick(w.ticks, w.last, hash, w.entries); after != nil || len(w.ticks) >= flushBytes {
		w.flush()
	}
	w.putCheckpoint(after)
}

func (w *writer) flush() {
	if len(w.ticks) > 0 {
		w.putPacked(ticksBlock, w.ticks)
		w.ticks = w.ticks[:0]
	}
}

// end adds a checkpoint, so that there is one after any tick that a replay finds to differ.
func (w *writer) end() {
	if w.flush(); w.recorder.stopped.Load() {
		return
	}
	if w.saved != w.last && len(w.waiting) == 0 {
		var states []tickio.State
		for _, region := range w.regions {
			states = append(states, tickio.Capture(region))
		}
		w.putCheckpoint(states)
	}
	w.put(endBlock, w.last, nil)
	if file, ok := w.to.(interface{ Sync() error }); ok && w.err == nil {
		w.err = file.Sync()
	}
}

func (w *writer) putCheckpoint(parts []tickio.State) {
	if parts == nil || w.err != nil {
		return
	}
	var body []byte
	w.saved = parts[0].Tick
	body, w.err = checkpoint.Encode(w.rules, &checkpoint.Checkpoint{State: tickio.Merge(parts)})
	w.put(checkpointBlock, w.saved, body)
}

func (w *writer) putPacked(kind uint8, content []byte) {
	w.packed = w.packer.EncodeAll(content, w.packed[:0])
	w.put(kind, w.last, w.packed)
}

func (w *writer) put(kind uint8, tick world.Tick, body []byte) {
	switch {
	case w.err != nil:
	case len(body) > maxBlockBytes:
		w.err = fmt.Errorf("a block of %d bytes is too large for it", len(body))
	default:
		w.block = appendBlock(w.block, kind, tick, body)
		_, w.err = w.to.Write(w.block)
		w.block = w.block[:0]
	}
}
