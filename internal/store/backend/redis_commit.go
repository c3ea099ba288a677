package backend

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// commitQueue has the writes that wait for a slot's next transaction. One is under way at a time, since its stamp
// could otherwise vouch for a write that was confirmed, and lost, after it had been sent.
type commitQueue struct {
	mu      sync.Mutex
	waiting []*pendingCommit
	running bool
}

// pendingCommit owns its commands' arguments, since it may outlast its caller.
type pendingCommit struct {
	ctx      context.Context //nolint:containedctx // it is the waiting caller's
	commands []command
	// conditional is set for a script that is sent only once, and sets the history's dirty field if it needs a stamp.
	conditional bool

	done    chan struct{}
	replies replies
	err     error
}

// confirm runs commands and a stamp in one transaction, and waits for the replicas. Losing them afterwards
// gives ErrLost. If only the stamp or the wait fails, it returns the replies too.
func (p *redisSlot) confirm(ctx context.Context, commands ...command) (replies, error) {
	return p.await(&pendingCommit{ctx: ctx, commands: commands})
}

func (p *redisSlot) await(own *pendingCommit) (replies, error) {
	own.done = make(chan struct{})
	q := &p.commits
	q.mu.Lock()
	if q.waiting = append(q.waiting, own); !q.running {
		q.running = true
		go func() {
			for batch := q.next(); batch != nil; batch = q.next() {
				p.commit(batch)
			}
		}()
	}
	q.mu.Unlock()
	select {
	case <-own.done:
		return own.replies, own.err
	case <-own.ctx.Done():
		return nil, own.ctx.Err()
	}
}

// next takes the writes that are to share a sync. After it has returned nil, the queue is not running.
func (q *commitQueue) next() (batch []*pendingCommit) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for commands := 0; len(q.waiting) > 0 && commands < pipelineLength; q.waiting[0], q.waiting = nil, q.waiting[1:] {
		if c := q.waiting[0]; c.ctx.Err() == nil {
			batch, commands = append(batch, c), commands+len(c.commands)
		}
	}
	q.running = batch != nil
	return batch
}

func (p *redisSlot) commit(batch []*pendingCommit) {
	r, always, last := request{atomic: true, replicated: true}, false, time.Time{}
	for _, c := range batch {
		r.commands, r.once, always = append(r.commands, c.commands...), r.once || c.conditional, always || !c.conditional
		deadline, bounded := c.ctx.Deadline()
		if !bounded {
			deadline = time.Now().Add(searchTimeout)
		}
		if deadline.After(last) {
			last = deadline
		}
	}
	ctx, cancel := context.WithDeadline(context.Background(), last)
	defer cancel()
	stamps := &p.store.stamps
	r.commands = append(r.commands, stampScript.with(nil, stamps.writerField(p.index), stamps.seen(p.index, true), always))
	all, err := p.send(ctx, r)
	if all != nil {
		err = p.noteStamp(all[len(all)-1], err)
	}
	for _, c := range batch {
		if all != nil {
			c.replies, all = slices.Clip(all[:len(c.commands)]), all[len(c.commands):]
		}
		c.err = cmp.Or(c.replies.err(), err)
		close(c.done)
	}
}

// noteStamp takes what went wrong with the wait for replicas, and returns the transaction's outcome.
func (p *redisSlot) noteStamp(reply *redis.Cmd, unreplicated error) error {
	micros, err := reply.Uint64()
	switch {
	case reply.Err() != nil:
		return reply.Err()
	case err != nil:
		return fmt.Errorf("unexpected reply: %w", err)
	case micros == 0: // nothing was written
		return nil
	case unreplicated == nil:
		p.store.stamps.wrote(p.index, micros)
	}
	return unreplicated
}
