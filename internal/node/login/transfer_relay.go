package login

import (
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
)

// An instance's node has the player already. All that it has sent through the pipe comes before the pipe's end, and all
// the inputs that the old connection has read come before the news that it is suspended.

// suspension is that news. It is zero if the connection goes on as it was.
type suspension struct {
	Done        bool
	Peer        session.PeerState
	Reception   []byte
	ResumeToken string
}

func (in *inbound) invite() {
	send(in.pipe, invitationKind, in.router.invite(func(b *Binding, ticket string, _ time.Duration, done func(error)) {
		if in.closed || in.arrival != nil {
			done(errNoTransfer)
			return
		}
		in.arrival, in.arrived = b, done
		send(in.pipe, suspendKind, ticket)
	}))
}

func (o *outbound) invited(invitation protocol.Transfer) { o.binding.offer(o.node, invitation) }

func (o *outbound) suspend(ticket string) {
	var s suspension
	if s.Peer, s.Done = o.binding.suspend(ticket); s.Done {
		o.suspended, s.Reception, s.ResumeToken = true, o.queue.AppendReception(nil), o.binding.resumeToken
	}
	send(o.pipe, suspendedKind, s)
}

// resume follows a transfer that has come to nothing, or a relay that has ended before it.
func (o *outbound) resume() {
	if o.suspended {
		o.suspended = false
		o.binding.transfer.peer.Resume()
	}
}

// switchOver ends a relay whose client has a connection to the other end.
func (o *outbound) switchOver() {
	b := o.binding
	b.transfer.peer.Switch()
	b.closed, o.suspended = true, false
	o.close()
	b.detach(errSessionEnded)
}

func (in *inbound) suspended(s suspension) {
	b, standIn := in.arrival, &in.binding
	m, p, queue := standIn.manager, standIn.player, standIn.Queue()
	if !s.Done || b == nil || b.closed || standIn.closed || queue == nil || p.state != playing || m.closed {
		in.pipe.Send(resumeKind)
		in.answerArrival(errNoTransfer)
		return
	}
	queue.TakeReception(s.Reception)
	b.transfer.peer.Continue(s.Peer, queue)
	in.reporting.Lock()
	in.direct = b.Peer
	in.reporting.Unlock()
	b.continueWith(m, p, queue, s.ResumeToken)
	standIn.detach(nil)
	done := in.arrived
	in.arrival, in.arrived = nil, nil
	in.pipe.Send(switchKind)
	in.close()
	done(nil)
}

func (in *inbound) answerArrival(err error) {
	if done := in.arrived; done != nil {
		in.arrival, in.arrived = nil, nil
		done(err)
	}
}
