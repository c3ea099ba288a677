package recording

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// The writer polls, so that no region spends anything on waking it.
	pollEvery, flushEvery = 50 * time.Millisecond, time.Second
	// flushBytes ends a block of ticks early.
	flushBytes = 8 << 20
)

// writer encodes and writes the ticks on a goroutine of its own.
type writer struct {
	to       io.Writer
	recorder *Recorder
	rules    *world.Rules
	packer   *zstd.Encoder
	// err is the first failure. Nothing is written after it.
	err error

	encoder journal.Encoder
	// last is the newest tick, nodes and regions are those that made it, and saved is the tick of the
	// newest checkpoint.
	nodes       int
	last, saved world.Tick
	regions     []tickio.Region

	// ticks is the block that is being filled. The others are scratch space.
	ticks, packed, block []byte
}

// write runs until the recorder closes or stops.
func write(to io.Writer, r *Recorder) error {
	packer, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false))
	if err != nil {
		return err
	}
	w := &writer{to: to, recorder: r, rules: r.Rules(), packer: packer}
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
		shares, ok := w.recorder.ticks.Pop()
		if !ok {
			return
		}
		w.add(shares)
		w.recorder.queuedBytes.Add(-int64(journal.Size(shares)))
		journal.Release(shares)
	}
}

func (w *writer) add(shares []*journal.Share) {
	var before, after []tickio.State
	w.last, w.nodes, w.regions = shares[0].Tick, len(shares[0].Nodes), w.regions[:0]
	for _, s := range shares {
		if w.regions = append(w.regions, s.Region); s.Before != nil {
			before = append(before, *s.Before)
		}
		if s.After != nil {
			after = append(after, *s.After)
		}
	}
	if w.putCheckpoint(before, true); len(w.ticks) == 0 {
		w.ticks = w.encoder.Begin(w.ticks, w.last, true)
	}
	if w.ticks = w.encoder.Add(w.ticks, shares); after != nil || len(w.ticks) >= flushBytes {
		w.flush()
	}
	w.putCheckpoint(after, false)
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
	if w.saved != w.last && w.nodes == 1 && w.recorder.Level() {
		var states []tickio.State
		for _, region := range w.regions {
			states = append(states, tickio.Capture(region))
		}
		w.putCheckpoint(states, false)
	}
	w.put(endBlock, w.last, nil)
	if file, ok := w.to.(interface{ Sync() error }); ok && w.err == nil {
		w.err = file.Sync()
	}
}

// putCheckpoint writes this node's part. first says that it is the state before the node's first tick.
func (w *writer) putCheckpoint(parts []tickio.State, first bool) {
	if parts == nil || w.err != nil {
		return
	}
	var body []byte
	w.saved = parts[0].Tick
	body, w.err = checkpoint.Encode(w.rules, &checkpoint.Checkpoint{State: tickio.Merge(parts)})
	if w.nodes == 1 {
		w.put(checkpointBlock, w.saved, body)
	} else {
		w.put(partBlock, w.saved, append(partHead{uint16(w.nodes), first}.append(nil), body...))
	}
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
