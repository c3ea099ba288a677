// Package localmail stands in for a server's mail between the ticks of engines that a test steps. It runs the
// real package inbox, on rows in memory and in an order that no layout changes. Every tick counts as durable.
package localmail

import (
	"context"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/persist/inbox"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Space is one as an Office sees it.
type Space interface {
	Rules() *world.Rules
	// Outgoing returns at least the mail that it has come to hold since the last call, and gives up the slice.
	Outgoing() []world.Event
	// Submit has an input enter without fail.
	Submit(input world.Event) error
	Tell(tell tickio.RecordTell)
}

// Stepped is the Space of an engine that has all its regions, between its ticks. It belongs to the goroutine that steps that.
type Stepped struct{ *engine.Engine }

// Outgoing implements Space.
func (s Stepped) Outgoing() (outgoing []world.Event) {
	for _, runner := range s.Runners() {
		outgoing = append(outgoing, runner.Region().Backlog().Outgoing...)
	}
	return outgoing
}

// Tell implements Space.
func (s Stepped) Tell(tell tickio.RecordTell) {
	s.Directory().TellHere(tell.To, protocol.AppendNotice(nil, s.Tick(), &tell.Notice), 0, s.Rules().Space.Instance != "")
}

// Office carries the mail of all spaces. It belongs to the goroutine that steps them.
type Office struct {
	inbox.Mail
	onFault    func(inbox.RecordFault)
	partitions [store.Partitions]work
	// submitted are the deliveries that enter on the coming tick.
	submitted []delivery
}

// work is what a partition needs.
type work struct {
	inbox.Outcome
	gone []world.Address
}

type delivery struct {
	inbox.Batch
	last uint64
}

// New takes up the mail in rows, unless the build would lose some of it. program is that of the main space.
func New(program tickio.Program, rows *Rows, onFault func(inbox.RecordFault)) (*Office, error) {
	o := &Office{Mail: inbox.Mail{Rows: rows, Program: program}, onFault: onFault}
	err := inbox.Admit(context.Background(), program.Rules(), rows)
	for p := 0; p < store.Partitions && err == nil; p++ {
		w := &o.partitions[p]
		w.Outcome, err = o.Look(context.Background(), store.Partition(p), time.Time{})
		w.More = w.More || w.Out || w.Spaces != nil
	}
	return o, err
}

// Settled reports that an instance may be removed, as far as its durable messages go.
func (o *Office) Settled(instance *engine.Engine) bool {
	backlog := instance.Runners()[0].Region().Backlog()
	return backlog.Settled(instance.Rules()) && !slices.ContainsFunc(o.submitted, func(d delivery) bool { return d.Space == instance.Rules().Address() })
}

// Exchange comes after each tick of all the spaces that there are. It posts their mail, runs the records, and
// submits what is for the next tick.
func (o *Office) Exchange(now time.Time, spaces []Space) error {
	if o.Program.Rules().Mail == nil {
		return nil
	}
	ctx := context.Background()
	for _, d := range o.submitted {
		if err := o.Delivered(ctx, d.Partition, now, d.Space, d.last); err != nil {
			return err
		}
	}
	o.submitted = nil
	for _, space := range spaces {
		if err := o.collect(ctx, now, space); err != nil {
			return err
		}
	}
	for busy := true; busy; {
		busy = false
		for p := range store.Partition(store.Partitions) {
			if w := &o.partitions[p]; w.More || !w.Due.IsZero() && !w.Due.After(now) {
				if err := o.step(ctx, p, now, spaces); err != nil {
					return err
				}
				busy = busy || w.More
			}
		}
	}
	for p := range store.Partition(store.Partitions) {
		if err := o.forward(ctx, p, now); err != nil {
			return err
		}
		if err := o.deliver(ctx, p, spaces); err != nil {
			return err
		}
	}
	return nil
}

func (o *Office) collect(ctx context.Context, now time.Time, space Space) error {
	for outgoing := space.Outgoing(); len(outgoing) > 0; {
		postings, last := inbox.PostingsOf(space.Rules(), outgoing, func(world.Tick) string { return "" })
		if err := o.post(ctx, now, postings); err != nil {
			return err
		}
		if outgoing = outgoing[len(postings):]; len(outgoing) == 0 {
			return space.Submit(space.Rules().NoteEvent(world.MailNote{Kind: world.NotePosted, Posted: last}))
		}
	}
	return nil
}

func (o *Office) post(ctx context.Context, now time.Time, postings []inbox.Posting) error {
	for _, group := range inbox.ByPartition(postings) {
		if err := o.Post(ctx, now, group); err != nil {
			return err
		}
		o.partitions[group[0].Partition].More = true
	}
	return nil
}

func (o *Office) step(ctx context.Context, p store.Partition, now time.Time, spaces []Space) error {
	w := &o.partitions[p]
	next, err := o.Step(ctx, p, now, w.gone)
	if err != nil {
		return err
	}
	for _, space := range w.Spaces {
		if !slices.Contains(next.Spaces, space) {
			next.Spaces = append(next.Spaces, space)
		}
	}
	next.Out = next.Out || w.Out
	*w = work{Outcome: next}
	for _, fault := range next.Faults {
		o.onFault(fault)
	}
	for _, tell := range next.Tells {
		for _, space := range spaces {
			space.Tell(tell)
		}
	}
	return next.Stuck
}

// forward passes letters on for the next exchange, so that two records which answer each other for ever hang no test.
func (o *Office) forward(ctx context.Context, p store.Partition, now time.Time) error {
	for w := &o.partitions[p]; w.Out; {
		postings, more, err := o.Outgoing(ctx, p, w.Safe)
		if w.Out = more; err == nil {
			err = o.post(ctx, now, postings)
		}
		if err == nil {
			err = o.Posted(ctx, p, now, postings)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *Office) deliver(ctx context.Context, p store.Partition, spaces []Space) error {
	w := &o.partitions[p]
	queued := w.Spaces
	w.Spaces = nil
	for _, address := range queued {
		batch, _, err := o.Queued(ctx, p, address, w.Safe)
		i := slices.IndexFunc(spaces, func(space Space) bool { return space.Rules().Address() == address })
		switch {
		case err != nil:
			return err
		case len(batch.Rows) == 0:
			continue
		case i < 0:
			w.gone, w.More = append(w.gone, address), true
			continue
		}
		input, last, err := batch.Input(spaces[i].Rules())
		if err == nil {
			err = spaces[i].Submit(input)
		}
		if err != nil {
			return err
		}
		o.submitted, w.Spaces = append(o.submitted, delivery{batch, last}), append(w.Spaces, address)
	}
	return nil
}
