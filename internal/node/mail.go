package node

import (
	"cmp"
	"errors"

	"github.com/worldmesh/worldmesh/internal/node/mail"
	"github.com/worldmesh/worldmesh/internal/node/outbox"
	"github.com/worldmesh/worldmesh/internal/persist/inbox"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Mail returns the node's share of the work on mail and records. Only the loop may use it.
func (n *Node) Mail() *mail.Office { return n.mail }

func (n *Node) newMail() *mail.Office {
	o := n.options
	return mail.New(mail.Options{
		Loop: n.loop, Peers: n.peers, Program: o.Program, Store: o.Store, Spaces: mailSpaces{n}, Count: o.CountMail, Log: n.log,
		Timeout: cmp.Or(o.CallTimeout, outbox.DefaultTimeout), Patience: o.RecordPatience,
	})
}

func (n *Node) postOffice() outbox.PostOffice {
	if n.options.HostCarriesMail {
		return nil
	}
	return n.mail
}

// mailSpaces implements mail.Spaces.
type mailSpaces struct{ *Node }

var errNotHere = errors.New("the space does not tick on this node")

func (n mailSpaces) Ticking() []grid.NodeID {
	if w := n.World(); w != nil {
		return w.Engine().Layout().Nodes
	}
	return nil
}

func (n mailSpaces) Find(space world.Address, done func(grid.NodeID, error)) {
	id := world.ParseSpaceID(space.Space)
	n.Locate(id, false, func(at Location, err error) {
		if errors.Is(err, ErrNoSpace) || err == nil && id.Instance != "" && at.Life != space.Life {
			err = mail.ErrGone
		}
		done(at.Node, err)
	})
}

func (n mailSpaces) Deliver(batch inbox.Batch, done func(uint64, error)) {
	if w := n.WorldOf(world.ParseSpaceID(batch.Space.Space)); w != nil && w.Program().Rules().Address() == batch.Space {
		w.Outbox.Deliver(batch, done)
	} else {
		done(0, errNotHere)
	}
}

func (n mailSpaces) Tell(tell tickio.RecordTell) {
	var message []byte
	for _, w := range n.Worlds() {
		message = protocol.AppendNotice(message[:0], w.Engine().Tick(), &tell.Notice)
		// An instance has few players, and a node many instances.
		w.Engine().Directory().TellHere(tell.To, message, tell.ID, w.Space().Instance != "")
	}
}
