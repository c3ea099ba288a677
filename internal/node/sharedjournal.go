package node

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/node/spacestore"
	"github.com/worldmesh/worldmesh/internal/store"
)

// sharedJournal appends the ticks of all instances on this node together. It belongs to the loop.
type sharedJournal struct {
	*spacestore.Shared
	node *Node
	// loop ends once the stream has been sealed, or the node removed.
	loop *loop.Scope
	// created is set once the store has the stream, and creating are those who wait for that.
	created  bool
	creating []func(error)

	// ready have ticks for the next entry. busy is set during an append and the pause after it.
	ready         []*journalWriter
	busy, failing bool
	// buffer belongs to the append that is under way.
	buffer []byte
}

func (n *Node) newSharedJournal() *sharedJournal {
	s := &sharedJournal{Shared: spacestore.NewShared(n.options.Store, n.peers.Self(), n.loop.Random()), node: n, loop: loop.NewScope(n.options.Loop)}
	s.loop.Every(n.options.Membership.Timeout, n.log, "trimming the instances' journal", func(done func(error)) { s.loop.Do(journalTimeout, s.Trim, done) })
	return s
}

// create calls done once the stream exists, or could not be made. Until then no instance may name it.
func (s *sharedJournal) create(done func(error)) {
	if s.created {
		done(nil)
	} else if s.creating = append(s.creating, done); len(s.creating) == 1 {
		s.node.loop.Do(journalTimeout, s.Create, func(err error) {
			waiting := s.creating
			s.created, s.creating = err == nil, nil
			for _, done := range waiting {
				done(err)
			}
		})
	}
}

// add takes a writer's waiting ticks with the next entry, and calls its written once that is stored.
func (s *sharedJournal) add(j *journalWriter) {
	s.ready = append(s.ready, j)
	s.flush()
}

func (s *sharedJournal) flush() {
	if s.busy || len(s.ready) == 0 {
		return
	}
	writers, number := s.ready, s.Next()
	s.ready, s.busy = nil, true
	for _, j := range writers {
		j.batch.number = number - 1
		j.beginBatch()
	}
	s.append(writers, nil)
}

// encode runs off the loop. The entry is kept for a minute or so, and therefore has no room to spare.
func (s *sharedJournal) encode(writers []*journalWriter) []byte {
	s.buffer = s.buffer[:0]
	for _, j := range writers {
		s.buffer = spacestore.AppendBatch(s.buffer, j.writer, j.encode())
	}
	return bytes.Clone(s.buffer)
}

// append sends the same entry until it is stored, since the store may have it although the answer was lost.
func (s *sharedJournal) append(writers []*journalWriter, entry []byte) {
	n, started := s.node, s.loop.Now()
	s.loop.Do(journalTimeout, func(ctx context.Context) error {
		if entry == nil {
			entry = s.encode(writers)
		}
		return s.Append(ctx, entry)
	}, func(err error) {
		took := s.loop.Now().Sub(started)
		switch n.options.Metrics.Store("journal", took, err); {
		case errors.Is(err, store.ErrStale):
			n.log.Warn("the journal of this node's instances has been sealed, so they are recovered")
			n.instances.dropAll()
			return
		case errors.Is(err, store.ErrLost):
			s.failing = true
			_ = n.unlessLost(err)
			return
		case err != nil:
			if !s.failing {
				n.log.Error("writing the instances' journal fails; play goes on, and it will be tried again", "error", err)
			}
			s.failing = true
			s.loop.After(journalRetry, func() { s.append(writers, entry) })
			return
		case s.failing:
			s.failing = false
			n.log.Info("writing the instances' journal works again")
		}
		for _, j := range writers {
			if !j.loop.Closed() {
				j.written(nil)
			}
		}
		// Instances tick at their own times, so without a pause the store would get an append for each.
		s.loop.After(max(n.rules.Period/2-took, time.Duration(0)), func() { s.busy = false; s.flush() })
	})
}
