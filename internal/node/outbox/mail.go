package outbox

import (
	"context"
	"errors"
	"slices"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/persist/inbox"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// PostOffice is the node's way to the mail in the store, as mail.Office has it. Only the loop calls it.
type PostOffice interface {
	Post(postings []inbox.Posting, done func())
	Forget(space world.Address, read []world.MailNote, done func(error))
}

var (
	errEnding      = errors.New("the instance is being removed")
	errNotTakenYet = errors.New("the space has not taken the mail for good yet")
)

type mail struct {
	// unposted is a copy of the outgoing mail that the home held at some time. A posting must lack no earlier letter,
	// and the hooks cannot promise that across a change of layout.
	unposted []world.Event
	posted   world.MailSerial
	// stale is set if the home may have more, and collecting and posting while that is under way.
	stale, collecting, posting bool

	deliver loop.Method[delivery, rpc.None]
	readers []*reader
	// read has, by partition, how far the home has read and since when.
	read map[uint8]progress
	// submitted is the tick before the last delivery, and ending is set while none is taken.
	submitted world.Tick
	ending    bool
	// cannotLoad is set from a letter that this build cannot load until the next that it can.
	cannotLoad bool
}

type progress struct {
	number uint64
	tick   world.Tick
}

// delivery is an input with the letters of a partition up to a number.
type delivery struct {
	Input     world.Event
	Partition uint8
	Last      uint64
}

// reader waits on the home's node until a delivery is durable. reply is nil once it has been called.
type reader struct {
	delivery
	reply func(rpc.None, error)
}

func (o *Outbox) defineMail() {
	o.deliver = loop.NewMethod(o.Loop, o.RPC, "outbox.deliver", o.takeDelivery)
}

// mailHome returns nil if that is on another node.
func (o *Outbox) mailHome() *engine.Runner {
	for _, runner := range o.Engine.Runners() {
		if runner.Block().Contains(o.rules.MailCell()) {
			return runner
		}
	}
	return nil
}

// collect posts the outgoing mail, if its home is on this node.
func (o *Outbox) collect() {
	if o.stale = true; o.collecting || o.posting || len(o.unposted) > 0 {
		return
	}
	home := o.mailHome()
	if o.stale = false; home == nil || o.Office == nil {
		return
	}
	o.collecting = true
	if home.Enqueue(func(s *engine.Runner) {
		outgoing := slices.Clone(s.Region().Backlog().Outgoing)
		o.Loop.Post(func() {
			o.collecting, o.unposted = false, outgoing
			o.postDurable()
		})
	}) != nil {
		o.Loop.After(o.rules.Period, func() { o.collecting = false; o.collect() })
	}
}

func (o *Outbox) postDurable() {
	if o.posting || o.collecting {
		return
	}
	o.unposted = slices.DeleteFunc(o.unposted, func(e world.Event) bool { return !e.MailSerial().After(o.posted) })
	if len(o.unposted) == 0 {
		if o.stale {
			o.collect()
		}
		return
	}
	if o.salts == nil {
		o.needSalts()
		return
	}
	durable := slices.DeleteFunc(slices.Clone(o.unposted), func(e world.Event) bool { return e.Sent > o.durable })
	if len(durable) == 0 {
		return
	}
	var postings []inbox.Posting
	var last world.MailSerial
	o.posting = true
	salts := o.salts
	o.Loop.Do(0, func(context.Context) error {
		postings, last = inbox.PostingsOf(o.rules, durable, salts.at)
		return nil
	}, func(error) {
		o.Office.Post(postings, func() { o.Loop.Post(func() { o.confirm(last) }) })
	})
}

// confirm lets the home drop what the store has.
func (o *Outbox) confirm(last world.MailSerial) {
	if errors.Is(o.Engine.Submit(o.rules.NoteEvent(world.MailNote{Kind: world.NotePosted, Posted: last})), engine.ErrQueueFull) {
		o.Loop.After(o.rules.Period, func() { o.confirm(last) })
		return
	}
	o.posting, o.posted = false, last
	o.postDurable()
}

// Deliver gives the space a batch of its mail, and done the number up to which it has taken that for good. After an
// error the batch can be delivered again. If the world ends first, done is not called.
func (o *Outbox) Deliver(batch inbox.Batch, done func(last uint64, err error)) {
	d := delivery{Partition: uint8(batch.Partition)}
	o.Loop.Do(0, func(context.Context) (err error) {
		d.Input, d.Last, err = batch.Input(o.rules)
		return err
	}, func(err error) {
		if err != nil {
			if !o.cannotLoad {
				o.Log.Error("mail for this space waits for a build that can load it", "error", err)
			}
			o.cannotLoad = true
			done(0, err)
			return
		}
		o.cannotLoad = false
		o.deliver.Call([]grid.NodeID{o.Engine.Home(&d.Input)}, d, o.longestTry(), func(answers []rpc.Answer[rpc.None], err error) {
			if err == nil {
				err = answers[0].Err
			}
			done(d.Last, err)
		})
	})
}

func (o *Outbox) takeDelivery(d delivery, reply func(rpc.None, error)) {
	var err error
	switch {
	case o.read[d.Partition].number >= d.Last:
	case o.ending:
		err = errEnding
	case !o.isHomeOf(&d.Input):
		err = errHomeMoved
	default:
		o.submitted, err = o.Engine.Tick(), o.Engine.Submit(d.Input)
	}
	if err != nil {
		reply(false, err)
		return
	}
	r := &reader{delivery{Partition: d.Partition, Last: d.Last}, reply}
	o.readers = append(o.readers, r)
	o.releaseReaders()
	o.Loop.After(o.Timeout/4, func() { o.dismiss(r, errNotTakenYet) })
}

func (o *Outbox) noteRead(e *world.Event) {
	if o.read == nil {
		o.read = map[uint8]progress{}
	}
	if note := world.ReadMailNote(e.Payload); note.Number > o.read[note.Partition].number {
		o.read[note.Partition] = progress{note.Number, e.Sent}
	}
	o.releaseReaders()
}

func (o *Outbox) releaseReaders() {
	o.readers = slices.DeleteFunc(o.readers, func(r *reader) bool {
		if read := o.read[r.Partition]; r.reply != nil && read.number >= r.Last && read.tick <= o.durable {
			r.reply(false, nil)
			r.reply = nil
		}
		return r.reply == nil
	})
}

func (o *Outbox) dismiss(r *reader, err error) {
	if r.reply != nil {
		r.reply(false, err)
		r.reply = nil
		o.releaseReaders()
	}
}

// followMailHome comes after a change of layout. It posts again what may have been posted, since the word of that may be lost.
func (o *Outbox) followMailHome() {
	if o.mailHome() == nil {
		for _, r := range slices.Clone(o.readers) {
			o.dismiss(r, errHomeMoved)
		}
	}
	o.posted = world.MailSerial{}
	o.collect()
}

// Finish reports whether an instance can be removed without the loss or the repeat of a durable message. If so, it takes
// no more mail until Reopen. Otherwise it can be asked again.
func (o *Outbox) Finish(done func(settled bool)) {
	if !o.rules.HasDurable() {
		done(true)
		return
	}
	finish := func(settled bool) {
		o.ending = settled
		done(settled)
	}
	// A delivery enters on the tick that is running or on the next.
	if o.ending = true; len(o.open) > 0 || o.submitted != 0 && o.Engine.Tick() < o.submitted+2 || o.mailHome() == nil {
		finish(false)
	} else if o.mailHome().Enqueue(func(s *engine.Runner) {
		backlog, tick := s.Region().Backlog(), s.Tick()
		settled, read := backlog.Settled(o.rules), backlog.MailRead(o.rules)
		o.Loop.Post(func() {
			if !settled {
				finish(false)
				return
			}
			o.Loop.When(o.rules.Period, func() bool { return o.durable >= tick }, func() {
				if len(read) == 0 {
					finish(true)
					return
				}
				// What is left in its queues once it is gone goes back to the senders.
				o.Office.Forget(o.rules.Address(), read, func(err error) { o.Loop.Post(func() { finish(err == nil) }) })
			})
		})
	}) != nil {
		finish(false)
	}
}

// Reopen undoes Finish, for an instance that stays after all.
func (o *Outbox) Reopen() { o.ending = false }
