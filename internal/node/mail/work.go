package mail

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/persist/inbox"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// partition is this node's work on one. Its jobs run side by side, and each of them once at a time: post appends
// letters, step takes them, forward posts those for other partitions, and deliver gives a space its own. After a
// failure, look finds out what is left to do.
type partition struct {
	*Office
	index store.Partition

	unposted                               []batch
	posting, looking, stepping, forwarding job
	delivering                             map[world.Address]*job
	// found is what look has found, for after the next step, and gone has the spaces that are to be told to that.
	found inbox.Outcome
	gone  []world.Address
	safe  uint64
	// due is when a timer on the loop starts a step.
	due time.Time
	// pause grows while failures follow each other.
	pause    time.Duration
	failedAt time.Time
	retrying bool
}

type batch struct {
	postings []inbox.Posting
	done     func()
}

// job is something that runs once at a time, and once more if it is asked for meanwhile.
type job struct{ running, again bool }

func (j *job) begin() bool {
	j.again = j.running
	j.running = true
	return !j.again
}

// end reports whether the job has been asked for again.
func (j *job) end() bool {
	j.running = false
	return j.again
}

// backOff returns the pause before the next try.
func (p *partition) backOff(err error) time.Duration {
	if !errors.Is(err, inbox.ErrBusy) && !errors.As(err, new(undelivered)) {
		p.report("mail waits until the store answers", "error", err)
	}
	if p.Loop.Now().Sub(p.failedAt) > p.Timeout/2 {
		p.pause = 0
	}
	p.pause, p.failedAt = min(max(2*p.pause, p.Timeout/200), p.Timeout/10), p.Loop.Now()
	return p.pause
}

func (p *partition) retry(err error) {
	if !p.retrying {
		p.retrying = true
		p.Loop.After(p.backOff(err), func() {
			p.retrying = false
			p.look()
		})
	}
}

// maxPostings is about how many letters one write takes.
const maxPostings = 1024

func (p *partition) post() {
	if len(p.unposted) == 0 || !p.posting.begin() {
		return
	}
	var postings []inbox.Posting
	n, now := 0, p.Loop.Now()
	for ; n < len(p.unposted) && len(postings) < maxPostings; n++ {
		postings = append(postings, p.unposted[n].postings...)
	}
	p.Loop.Do(p.Timeout, func(ctx context.Context) error { return p.Mail.Post(ctx, now, postings) }, func(err error) {
		if err != nil {
			p.Loop.After(p.backOff(err), func() { p.posting.end(); p.post() })
			return
		}
		p.Peers.Send(p.keeper(p.index), hintTopic, []byte{byte(p.index)})
		for _, b := range p.unposted[:n] {
			p.Loop.Post(b.done)
		}
		p.unposted = slices.Delete(p.unposted, 0, n)
		p.posting.end()
		p.post()
	})
}

func (p *partition) look() {
	if p.keeper(p.index) != p.Peers.Self() || !p.looking.begin() {
		return
	}
	var found inbox.Outcome
	now := p.Loop.Now()
	p.Loop.Do(p.Timeout, func(ctx context.Context) (err error) {
		found, err = p.Look(ctx, p.index, now)
		return err
	}, func(err error) {
		if p.looking.end(); err != nil {
			p.retry(err)
		} else if p.wakeAt(found.Due); found.More || found.Out || found.Spaces != nil {
			p.found = found
			p.step()
		}
	})
}

// wakeAt leaves a timer that is further off to a later look.
func (p *partition) wakeAt(due time.Time) {
	wait := due.Sub(p.Loop.Now())
	if due.IsZero() || wait > p.Timeout || !p.due.IsZero() && !due.Before(p.due) {
		return
	}
	p.due = due
	p.Loop.After(max(wait, 0), func() {
		if p.due.Equal(due) {
			if p.due = (time.Time{}); p.keeper(p.index) == p.Peers.Self() {
				p.step()
			}
		}
	})
}

func (p *partition) step() {
	if !p.started || !p.stepping.begin() {
		return
	}
	var out inbox.Outcome
	now, gone, found := p.Loop.Now(), p.gone, p.found
	p.gone, p.found = nil, inbox.Outcome{}
	p.Loop.Do(p.Timeout+p.Options.Patience, func(ctx context.Context) (err error) {
		out, err = p.Step(ctx, p.index, now, gone)
		return err
	}, func(err error) {
		again := p.stepping.end()
		if err != nil {
			p.retry(err)
			return
		}
		p.safe = out.Safe
		p.announce(&out)
		if p.wakeAt(out.Due); out.Out || found.Out {
			p.forward()
		}
		for _, space := range slices.Concat(out.Spaces, found.Spaces) {
			p.deliverTo(space)
		}
		for _, mark := range out.Marks {
			p.expire(mark)
		}
		if again || out.More {
			p.step()
		}
	})
}

// announce passes on what a step has to say to players and operators.
func (p *partition) announce(out *inbox.Outcome) {
	if p.Count != nil {
		p.Count(out.Letters, out.Runs, len(out.Faults))
	}
	for _, f := range out.Faults {
		p.report("the code of a record "+f.Kind+" has failed; what it did is undone, and its mail goes back",
			"key", f.Record.Key, "cause", f.Cause, "stack", f.Stack.String())
	}
	if out.Stuck != nil {
		p.report("some mail waits for a build that can load it", "error", out.Stuck)
	}
	if len(out.Tells) > 0 {
		p.tellAll(out.Tells)
	}
}

func (o *Office) tellAll(tells []tickio.RecordTell) {
	for i := range tells {
		tells[i].ID = o.Loop.Random()
	}
	for _, node := range o.Peers.Members() {
		o.tell.Call(node, tells, o.Timeout, func(bool, error) {}) // a notice lasts only as long as a connection does
	}
}

func (p *partition) forward() {
	if !p.forwarding.begin() {
		return
	}
	var postings []inbox.Posting
	more, safe := false, p.safe
	finish := func(err error) {
		if again := p.forwarding.end(); err != nil {
			p.retry(err)
		} else if again || more {
			p.forward()
		}
	}
	p.Loop.Do(p.Timeout, func(ctx context.Context) (err error) {
		postings, more, err = p.Outgoing(ctx, p.index, safe)
		return err
	}, func(err error) {
		if err != nil || len(postings) == 0 {
			finish(err)
			return
		}
		p.Post(postings, func() {
			now := p.Loop.Now()
			p.Loop.Do(p.Timeout, func(ctx context.Context) error { return p.Posted(ctx, p.index, now, postings) }, finish)
		})
	})
}

// undelivered is the failure of a space to take its mail, which is usual while it starts, moves or recovers.
type undelivered struct{ error }

func (p *partition) deliverTo(space world.Address) {
	if p.delivering == nil {
		p.delivering = map[world.Address]*job{}
	}
	if p.delivering[space] == nil {
		p.delivering[space] = &job{}
	}
	if !p.delivering[space].begin() {
		return
	}
	var next inbox.Batch
	more, safe := false, p.safe
	finish := func(err error) {
		again := p.delivering[space].end()
		switch delete(p.delivering, space); {
		case errors.Is(err, ErrGone):
			p.gone = append(p.gone, space)
			p.step()
		case err != nil:
			p.retry(err)
		case again || more:
			p.deliverTo(space)
		}
	}
	p.Loop.Do(p.Timeout, func(ctx context.Context) (err error) {
		next, more, err = p.Queued(ctx, p.index, space, safe)
		return err
	}, func(err error) {
		if err != nil || len(next.Rows) == 0 {
			finish(err)
			return
		}
		p.hand(next, func(last uint64, err error) {
			if more = more || last < next.Last(); err != nil {
				finish(err)
			} else {
				p.Forget(space, []world.MailNote{{Partition: uint8(p.index), Number: last}}, finish)
			}
		})
	})
}

// hand gives a batch to its space, and returns how far that has taken it for good.
func (o *Office) hand(b inbox.Batch, done func(last uint64, err error)) {
	o.Spaces.Find(b.Space, func(node grid.NodeID, err error) {
		switch {
		case errors.Is(err, ErrGone):
			done(0, err)
		case err != nil:
			done(0, undelivered{err})
		default:
			o.deliver.Call(node, b, o.Timeout/4, func(last uint64, err error) {
				if err != nil {
					err = undelivered{err}
				}
				done(last, err)
			})
		}
	})
}

// expire is tried again when the mark is next due.
func (p *partition) expire(mark inbox.Mark) {
	p.Spaces.Find(mark.Instance, func(_ grid.NodeID, err error) {
		if now := p.Loop.Now(); errors.Is(err, ErrGone) {
			p.Loop.Do(p.Timeout, func(ctx context.Context) error { return p.Expire(ctx, p.index, now, mark) }, func(error) {})
		}
	})
}
