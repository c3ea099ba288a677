package transport

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
)

// transferState is a connection's part in a client's change of nodes.
type transferState struct {
	// receiving is held while a datagram goes into the input queue, and guards suspended.
	receiving sync.Mutex
	suspended bool
	// continues is set if the connection has taken another's place, and switching once another has taken its own.
	continues, switching atomic.Bool
}

var _ session.Transferable = (*connection)(nil)

// Suspend implements session.Transferable, as do the next three.
func (c *connection) Suspend() (state session.PeerState, ok bool) {
	if c.closing.Load() || c.carrier.Context().Err() != nil {
		return state, false
	}
	state.Read, state.Invalid = c.suspend(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	state.Era, state.MayRest, state.Descriptions = c.era.Load(), c.mayRest, maps.Clone(c.descriptions)
	return state, true
}

func (c *connection) Resume() { c.suspend(false) }

func (c *connection) Switch() {
	c.switching.Store(true)
	c.Close(protocol.Refuse(protocol.CodeMoved, "the connection goes on at another node"))
}

func (c *connection) Continue(from session.PeerState, inputQueue *session.InputQueue) {
	c.mu.Lock()
	c.era.Store(from.Era)
	c.answers, c.mayRest, c.descriptions = from.Era, from.MayRest, from.Descriptions
	c.mu.Unlock()
	c.inputs.mu.Lock()
	c.inputs.counts.Read, c.inputs.invalid, c.inputs.inputQueue = from.Read, from.Invalid, inputQueue
	c.inputs.mu.Unlock()
	c.continues.Store(true)
	c.welcomed.Store(true)
	c.server.options.Traffic.Transfers.Add(1)
}

func (c *connection) suspend(suspended bool) (read, invalid uint64) {
	c.receiving.Lock()
	c.suspended = suspended
	c.receiving.Unlock()
	c.inputs.mu.Lock()
	defer c.inputs.mu.Unlock()
	c.inputs.suspended = suspended
	return c.inputs.counts.Read, c.inputs.invalid
}

// excuse reports whether an acknowledgement that this connection cannot prove may be of a snapshot that the client
// has had from its last one. It then counts for nothing.
func (c *connection) excuse(ack *protocol.Ack) bool {
	*ack = protocol.Ack{}
	return c.continues.Load() && c.sent.Load() < maxUnproven
}
