package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// journalBytes bounds the memory of the ticks that wait for the store, and that of those which are kept in case
	// it loses them. batchBytes bounds one append.
	journalBytes, batchBytes = 256 << 20, 4 << 20
	// keyframeTicks is the most that a recovery decodes in vain, and that trimming leaves behind.
	keyframeTicks = 128
	// journalTimeout bounds one request, and journalRetry is the pause after one has failed.
	journalTimeout, journalRetry = 5 * time.Second, 50 * time.Millisecond
)

// journalWriter appends the ticks that this node has finished to its stream. One append is under way at a
// time, and the next takes all ticks that have come meanwhile. It belongs to the loop.
type journalWriter struct {
	*World
	stream journal.Stream
	// shared, for an instance, takes the batches in place of a stream of its own, under the number writer.
	shared *sharedJournal
	writer uint64
	// skip is the first tick of a detached segment, or zero. newest is the last tick that was not left out.
	skip, newest world.Tick

	// queue has each waiting tick's shares, and queued their size.
	queue  [][]*journal.Share
	queued int
	// busy is set during a request and the pause after one that failed. sealed is for good.
	busy, failing, sealed bool
	// keyframes are the batches that a recovery can start to read from, oldest first.
	keyframes []batch

	// What follows belongs to the request that is under way, if there is one.
	indexed bool
	encoder journal.Encoder
	// batch is sent until it is stored, since the store may have it although the answer was lost.
	batch batch
	// kept are the entries before it, for a stream that goes back, and keptSize their bytes.
	kept     [][]byte
	keptSize int
}

// batch is one entry of a stream.
type batch struct {
	number      uint64
	first, last world.Tick
	keyframe    bool
	work        time.Duration
	// ticks is set until it has been encoded as data, and data until that has been stored.
	ticks [][]*journal.Share
	data  []byte
}

func (b *batch) pending() bool { return b.ticks != nil || b.data != nil }

// add takes a tick that every region of this node has finished.
func (j *journalWriter) add(shares []*journal.Share) {
	n, tick := j.space, shares[0].Tick
	j.durability.finished(tick, shares[0].Nodes)
	// Either build of a mixed cluster may have to recover the world, and could not replay the other's ticks.
	if tick == j.skip || j.sealed || n.node.mixedBuilds() {
		journal.Release(shares)
		return
	}
	if j.queued > journalBytes || time.Duration(len(j.queue))*n.rules.Period >= n.options.JournalBuffer {
		n.log.Warn("the journal's buffer is full and is dropped, so logouts and calls wait for the next checkpoint", "ticks", len(j.queue))
		n.options.Metrics.Dropped("journal")
		j.queue, j.queued = nil, 0
	}
	j.queue, j.queued, j.newest = append(j.queue, shares), j.queued+journal.Size(shares), tick
	j.flush()
}

// idle reports that the store has all that it is going to get.
func (j *journalWriter) idle() bool { return j.sealed || !j.busy && len(j.queue) == 0 }

func (j *journalWriter) fails() bool { return j.failing || j.shared != nil && j.shared.failing }

func (j *journalWriter) flush() {
	if j.busy || j.sealed {
		return
	}
	if j.shared != nil && j.indexed {
		if j.busy = len(j.queue) > 0; j.busy {
			j.shared.add(j)
		}
		return
	}
	if j.shared == nil && !j.batch.pending() && len(j.queue) > 0 {
		j.beginBatch()
	}
	if j.indexed && !j.batch.pending() {
		return
	}
	j.busy = true
	started := j.loop.Now()
	j.loop.Do(journalTimeout, j.write, func(err error) {
		j.space.options.Metrics.Store("journal", j.loop.Now().Sub(started), err)
		j.written(err)
	})
}

func (j *journalWriter) beginBatch() {
	first := j.queue[0][0].Tick
	b := batch{number: j.batch.number + 1, first: first, last: first - 1}
	b.keyframe = first != j.batch.last+1 || len(j.keyframes) == 0 || first >= j.keyframes[len(j.keyframes)-1].first+keyframeTicks
	if b.keyframe {
		j.keyframes = append(j.keyframes, b)
	}
	for size := 0; len(j.queue) > 0 && j.queue[0][0].Tick == b.last+1 && size < batchBytes; b.last++ {
		shares := j.queue[0]
		j.queue[0], j.queue, b.ticks = nil, j.queue[1:], append(b.ticks, shares)
		size, j.queued, b.work = size+journal.Size(shares), j.queued-journal.Size(shares), b.work+j.replayTime(shares)
	}
	j.batch = b
}

// replayTime returns about how long this node would take to replay its own regions' shares of a tick.
func (j *journalWriter) replayTime(shares []*journal.Share) time.Duration {
	var all, longest time.Duration
	for _, s := range shares {
		all, longest = all+s.Work, max(longest, s.Work)
	}
	return max(all/time.Duration(j.space.node.cores()), longest)
}

// write runs off the loop.
func (j *journalWriter) write(ctx context.Context) error {
	if !j.indexed {
		if err := j.createStream(ctx); err != nil {
			return err
		}
		j.indexed = true
	}
	if !j.batch.pending() {
		return nil
	}
	return store.AppendKept(ctx, j.space.store, j.stream.Name, j.batch.number-uint64(len(j.kept)), append(j.kept, j.encode()))
}

// encode returns the batch that is under way. It runs off the loop.
func (j *journalWriter) encode() []byte {
	b := &j.batch
	if b.ticks != nil {
		b.data = j.encoder.Begin(nil, b.first, b.keyframe)
		for _, shares := range b.ticks {
			for _, s := range shares {
				s.AddLogins(j.space.rules)
			}
			b.data = j.encoder.Add(b.data, shares)
			journal.Release(shares)
		}
		b.ticks = nil
	}
	return b.data
}

// createStream writes the index even if that has the stream. A stream counts only if the lease was still
// the world's after it was created, since the next generation may have sealed and deleted an earlier one.
func (j *journalWriter) createStream(ctx context.Context) error {
	db := j.space.store
	err := db.CreateStream(ctx, j.stream.Name)
	if err == nil {
		err = j.space.editIndex(ctx, j.Lease, func(index *journal.Index) (bool, error) {
			own := index.Of(j.Lease)
			if own == nil {
				return false, errors.New("the journal's index has lost this generation")
			}
			if index.Build = j.stream.Build; !slices.Contains(own.Streams, j.stream) {
				own.Streams = append(own.Streams, j.stream)
			}
			return true, nil
		})
	}
	if errors.Is(err, store.ErrStale) { // but the store may only have lost the lease, which the membership puts back
		return errors.New("this node's generation is not the store's")
	}
	return err
}

func (j *journalWriter) written(err error) {
	n := j.space
	switch {
	case errors.Is(err, store.ErrStale):
		n.log.Warn("this node's journal has been sealed or deleted, so it confirms nothing more before a checkpoint")
		j.sealed, j.queue = true, nil
		return
	case errors.Is(err, store.ErrLost):
		j.sealed, j.queue = true, nil
		_ = n.node.unlessLost(err)
		return
	case err != nil:
		if !j.failing {
			n.log.Error("writing the journal fails; play goes on, and it will be tried again", "error", j.Explain(err))
		}
		j.failing = true
		j.loop.After(journalRetry, func() { j.busy = false; j.flush() })
		return
	case j.failing:
		n.log.Info("writing the journal works again")
	}
	if b := &j.batch; b.data != nil {
		j.keep(b.data)
		b.data = nil
		j.durability.stored(b.first, b.last, b.work)
	}
	j.busy, j.failing = false, false
	j.flush()
}

// keep notes the entry of the batch that has been stored, and forgets those that no replay can need.
func (j *journalWriter) keep(entry []byte) {
	if j.shared != nil { // which keeps its own
		return
	}
	j.kept, j.keptSize = append(j.kept, entry), j.keptSize+len(entry)
	for j.keptSize > journalBytes || len(j.kept) > 0 && j.batch.number+1-uint64(len(j.kept)) < j.keyframes[0].number {
		j.keptSize -= len(j.kept[0])
		j.kept[0], j.kept = nil, j.kept[1:]
	}
}

// trim deletes what no replay can need, given the oldest checkpoint that the store keeps. What fails is
// left for the next one.
func (j *journalWriter) trim(kept world.Tick) {
	for len(j.keyframes) > 1 && j.keyframes[1].first <= kept+1 && j.keyframes[1].number < j.batch.number {
		j.keyframes = j.keyframes[1:]
	}
	if db := j.space.store; len(j.keyframes) > 0 {
		before := j.keyframes[0].number
		j.loop.Do(journalTimeout, func(ctx context.Context) error { return db.TrimStream(ctx, j.stream.Name, before) }, func(error) {})
	}
	if j.leads() {
		j.loop.Do(journalTimeout, func(ctx context.Context) error { return j.prune(ctx, kept) }, func(error) {})
	}
}

// prune deletes the streams of earlier generations and of nodes that have left. It runs off the loop.
func (j *journalWriter) prune(ctx context.Context, kept world.Tick) error {
	return j.space.editIndex(ctx, j.Lease, func(index *journal.Index) (changed bool, err error) {
		own, segments := index.Of(j.Lease), len(index.Segments)
		if own == nil {
			return false, nil
		}
		changed = own.Restore != nil
		for _, name := range index.Prune(kept) {
			if err := j.space.store.DeleteStream(ctx, name); err != nil {
				return false, err
			}
			changed = true
		}
		// This comes last: a stream may go only once the stored index says that it has ended, since this one may never be stored.
		for i, stream := range own.Streams {
			if stream.Left == 0 && !slices.Contains(j.Engine().Needs(), stream.Node) && stream.Node != j.self() && !j.link.Enrolled(stream.Node) {
				own.Streams[i].Left, changed = j.Engine().Tick(), true
			}
		}
		return changed || len(index.Segments) < segments, nil
	})
}

// editIndex stores the journal's index as edit leaves it, if that says so. edit may be called again, and
// gets an empty index in place of a damaged one.
func (s *space) editIndex(ctx context.Context, lease store.WorldLease, edit func(*journal.Index) (bool, error)) error {
	for {
		record, err := s.store.ReadJournalIndex(ctx, lease)
		if err != nil {
			return err
		}
		index, _ := journal.DecodeIndex(record)
		if write, err := edit(index); err != nil || !write {
			return err
		}
		if swapped, err := s.store.SwapJournalIndex(ctx, lease, record, index.Encode()); err != nil || swapped {
			return err
		}
	}
}
