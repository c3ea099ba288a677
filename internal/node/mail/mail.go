// Package mail is a node's share of the work on mail and records, whose logic is in persist/inbox.
//
// Each partition of the store is looked after by one node, which work.go does. That is only to spare the store, since
// any number could do it at once. So a node that posts sends the other a hint, and a slow look at every partition makes
// up for hints that are lost. An idle partition costs one read for each look, however many players and records it has.
package mail

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/peers"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/persist/inbox"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// DefaultPatience is the Patience of a server.
const DefaultPatience = 5 * time.Second

// Options are all that an Office has of its node. All but Count and Patience are required.
type Options struct {
	Loop    *loop.Scope
	Peers   *peers.Peers
	Program tickio.Program
	Store   store.Rows
	Spaces  Spaces
	Log     *slog.Logger
	// Timeout bounds one piece of work on the store. The pauses and the time between two looks are parts of it.
	Timeout time.Duration
	// Count is told of letters that have been routed, runs of records' code, and faults among those.
	Count func(letters, runs, faults int)
	// Patience is that of inbox.Mail.
	Patience time.Duration
}

// Spaces is how mail reaches the worlds. Only the loop calls it.
type Spaces interface {
	// Ticking returns the nodes that tick the main space, or nil while this one does not. The others may be
	// far from having started.
	Ticking() []grid.NodeID
	// Find returns a node that runs a space, or ErrGone.
	Find(space world.Address, done func(grid.NodeID, error))
	// Deliver is outbox.Outbox.Deliver for a space on this node.
	Deliver(batch inbox.Batch, done func(last uint64, err error))
	// Tell gives a notice to those of its players whom this node answers for. Every node gets it.
	Tell(tell tickio.RecordTell)
}

// ErrGone says that a space has ended for good.
var ErrGone = errors.New("the space is gone")

// Office is one node's, for as long as that runs. It belongs to the loop.
type Office struct {
	Options
	inbox.Mail
	started bool
	// keepers share the partitions.
	keepers    []grid.NodeID
	partitions [store.Partitions]partition
	deliver    loop.PeerMethod[inbox.Batch, uint64]
	tell       loop.PeerMethod[[]tickio.RecordTell, bool]
	// logged has when each message was last logged.
	logged map[string]time.Time
}

const hintTopic = "mail.hint"

// New must be called before the node starts.
func New(options Options) *Office {
	o := &Office{
		Options: options, logged: map[string]time.Time{},
		Mail: inbox.Mail{Rows: options.Store, Program: options.Program, Patience: options.Patience},
	}
	for p := range store.Partition(store.Partitions) {
		o.partitions[p] = partition{Office: o, index: p}
	}
	o.deliver = loop.NewPeerMethod(o.Loop, o.Peers, "mail.deliver", o.Spaces.Deliver)
	o.tell = loop.NewPeerMethod(o.Loop, o.Peers, "mail.tell", func(tells []tickio.RecordTell, reply func(bool, error)) {
		for _, tell := range tells {
			o.Spaces.Tell(tell)
		}
		reply(true, nil)
	})
	o.Peers.Handle(hintTopic, func(_ grid.NodeID, body []byte) {
		if len(body) == 1 && body[0] < store.Partitions {
			o.Loop.Post(o.partitions[body[0]].step)
		}
	})
	return o
}

// checksPerLook is how often the keepers are checked between two looks at the partitions.
const checksPerLook = 10

// Start begins the work, once the node is in the cluster and inbox.Admit has passed its build. It may be called again.
func (o *Office) Start() {
	if !o.started && o.Options.Program.Rules().Mail != nil {
		o.started = true
		o.check(0)
	}
}

func (o *Office) check(n int) {
	keepers := o.Spaces.Ticking()
	if keepers == nil {
		keepers = o.keepers
	}
	keepers = slices.DeleteFunc(slices.Clone(keepers), func(node grid.NodeID) bool { return !o.Peers.Has(node) })
	if n%checksPerLook == 0 || !slices.Equal(keepers, o.keepers) {
		o.keepers = keepers
		for p := range o.partitions {
			o.partitions[p].look()
		}
	}
	o.Loop.After(o.Timeout/2/checksPerLook, func() { o.check(n + 1) })
}

// keeper returns the node that looks after a partition.
func (o *Office) keeper(p store.Partition) grid.NodeID {
	if len(o.keepers) == 0 {
		return o.Peers.Self()
	}
	return o.keepers[int(p)%len(o.keepers)]
}

// Post stores letters, for however long that takes. Each source must wait for done before it posts more.
func (o *Office) Post(postings []inbox.Posting, done func()) {
	groups := inbox.ByPartition(postings)
	left := len(groups)
	for _, group := range groups {
		p := &o.partitions[group[0].Partition]
		p.unposted = append(p.unposted, batch{group, func() {
			if left--; left == 0 {
				done()
			}
		}})
		p.post()
	}
}

// Erase has all mail for a player go back to its senders, from now on and for good. It calls done once that is stored.
func (o *Office) Erase(player world.ID, done func()) {
	if o.Options.Program.Rules().Mail == nil {
		done()
		return
	}
	o.Post([]inbox.Posting{inbox.Erasure(player)}, done)
}

// Forget deletes the letters that a space has read, as a MailNote of the kind NoteRead says.
func (o *Office) Forget(space world.Address, read []world.MailNote, done func(error)) {
	now := o.Loop.Now()
	o.Loop.Do(o.Timeout, func(ctx context.Context) error {
		for _, note := range read {
			if err := o.Delivered(ctx, store.Partition(note.Partition), now, space, note.Number); err != nil {
				return err
			}
		}
		return nil
	}, done)
}

// report logs each message at most once a Timeout, since all partitions fail alike.
func (o *Office) report(message string, details ...any) {
	if last, was := o.logged[message]; !was || o.Loop.Now().Sub(last) >= o.Timeout {
		o.logged[message] = o.Loop.Now()
		o.Log.Error(message, details...)
	}
}
