package client

import (
	"errors"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// reliableQueue keeps each reliable input until the server says that the world has taken it. It
// outlasts connections and restarts.
type reliableQueue struct {
	// inputs are oldest first. The first sent of them have gone out on this connection, after
	// confirmed others.
	inputs    []queuedInput
	sent      int
	confirmed uint64
	// closed is set from when the server reads no more on a connection until the next one.
	closed bool
	bytes  int
	// ended is why the client has, if so.
	ended error
	// reporting is set while Handlers.Undelivered runs.
	reporting bool
}

// queuedInput leaves out the decoded fields, which can be far larger than the item.
type queuedInput struct {
	game *description
	item []byte
	seen uint16
}

// size is at least that of the input's frame.
func (q queuedInput) size() int { return len(q.item) + 8 }

func (r *Replica) queueReliable(in Input) error {
	q, next := &r.reliable, queuedInput{in.game, in.item, r.seen()}
	if q.ended != nil {
		return q.ended
	}
	if q.bytes+next.size() > maxUnsent {
		return fmt.Errorf("input %q: %w", in.Name, ErrBacklog)
	}
	q.inputs, q.bytes = append(q.inputs, next), q.bytes+next.size()
	return nil
}

func (q *reliableQueue) take(n int) []queuedInput {
	taken := q.inputs[:n]
	q.inputs, q.sent = q.inputs[n:], max(q.sent-n, 0)
	for _, in := range taken {
		q.bytes -= in.size()
	}
	return taken
}

func (r *Replica) flushReliable(message func([]byte)) {
	q := &r.reliable
	for ; q.sent < len(q.inputs) && !q.closed; q.sent++ {
		in := &q.inputs[q.sent]
		r.outbox.buffer = protocol.AppendInputMessage(r.outbox.buffer[:0], in.seen, in.item)
		message(r.outbox.buffer)
	}
}

// confirmReliable applies a taken message, after its first byte.
func (r *Replica) confirmReliable(body []byte) error {
	q := &r.reliable
	taken, err := protocol.ReadTaken(body)
	sent := q.confirmed + uint64(q.sent)
	switch {
	case err != nil:
		return fmt.Errorf("reading a count of inputs: %w", err)
	case taken.Count > sent || taken.Final && (taken.Read > sent || taken.Read < taken.Count):
		return errors.New("the server counts inputs that were never sent")
	case taken.Count > q.confirmed:
		q.take(int(taken.Count - q.confirmed))
		q.confirmed = taken.Count
	}
	if taken.Final {
		q.sent, q.closed = int(max(taken.Read, q.confirmed)-q.confirmed), true
	}
	return nil
}

// endReliable follows the end of a connection. The inputs that may have run are given up, since
// none may run twice, and the rest wait for the next connection.
func (r *Replica) endReliable() {
	q := &r.reliable
	inDoubt := q.take(q.sent)
	q.confirmed, q.closed = 0, true
	r.giveUp(inDoubt, ErrInDoubt)
}

// abandonReliable follows the end of the client.
func (r *Replica) abandonReliable(why error) {
	q := &r.reliable
	q.ended = fmt.Errorf("the input was not sent: %w", why)
	r.giveUp(q.take(len(q.inputs)), q.ended)
}

func (r *Replica) giveUp(inputs []queuedInput, why error) {
	for _, in := range inputs {
		r.undelivered(in.game.decodeInput(in.item), why)
	}
}

// adaptReliable encodes the inputs that have yet to go out for the game of a new welcome.
func (r *Replica) adaptReliable() {
	q := &r.reliable
	waiting := slices.Clone(q.inputs[q.sent:])
	q.inputs = q.inputs[:q.sent]
	var refusals []func()
	for _, old := range waiting {
		q.bytes -= old.size()
		before := old.game.decodeInput(old.item)
		in, err := r.adapt(before)
		if err == nil {
			err = r.queueReliable(in)
		}
		if err != nil {
			refusals = append(refusals, func() { r.undelivered(before, err) })
		}
	}
	// What a handler sends goes after all that was waiting.
	for _, report := range refusals {
		report()
	}
}

func (r *Replica) undelivered(in Input, why error) {
	r.stats.Undelivered++
	// A handler that sends a refused input again would otherwise be called without end.
	if r.handlers.Undelivered != nil && !r.reliable.reporting {
		r.reliable.reporting = true
		defer func() { r.reliable.reporting = false }()
		r.handlers.Undelivered(in, why)
	} else if errors.Is(why, ErrInputChanged) || errors.Is(why, ErrBacklog) {
		r.game.report(why) // no other handler tells of these
	}
}
