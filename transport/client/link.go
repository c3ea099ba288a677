package client

import (
	"bufio"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// link is one of a client's connections.
type link struct {
	client  *Client
	address string
	conn    connection
	// patience, if not zero, is how long the login waits for its next byte.
	patience time.Duration
	// messages reads the stream, and welcome is what it began with. Until then it is the client's last.
	messages *bufio.Reader
	welcome  *protocol.Welcome
	tasks    sync.WaitGroup
	// dismissal is the reason in the server's close message, if it has sent one.
	dismissal atomic.Pointer[CloseError]

	// The client's lock guards nodes.
	nodes protocol.Nodes
	outgoing
}

// Read reads the stream.
func (l *link) Read(p []byte) (int, error) {
	if l.patience > 0 {
		_ = l.conn.SetReadDeadline(time.Now().Add(l.patience)) // it cannot fail
	}
	return l.conn.Read(p)
}

// start feeds the client's replica from the link, until that ends.
func (l *link) start() {
	l.patience = 0
	_ = l.conn.SetReadDeadline(time.Time{}) // it cannot fail
	l.tasks.Go(l.write)
	l.tasks.Go(func() {
		l.read(func() ([]byte, error) { return l.conn.ReceiveDatagram(context.Background()) }, l.pace(l.receiveDatagram))
	})
	l.tasks.Go(func() {
		l.read(func() ([]byte, error) { return protocol.ReadFrame(l.messages, protocol.MaxServerMessage) }, l.pace(l.receiveMessage))
	})
}

// read sends its own answers, which spares waking the writer on every tick.
func (l *link) read(next func() ([]byte, error), receive func([]byte) error) {
	for {
		data, err := next()
		if err == nil && l.client.apply(func(*Replica) { err = receive(data) }) != nil && !l.trySend() {
			l.wakeWriter()
		}
		if err != nil {
			l.fail(err)
			return
		}
	}
}

// pace wraps a receiver, so that each snapshot that it applies sets the pacer.
func (l *link) pace(receive func([]byte) error) func([]byte) error {
	return func(data []byte) error {
		r := l.client.replica
		before := r.ack
		err := receive(data)
		if err == nil && r.ack != before && r.Self() != nil {
			l.client.pace(time.Now())
		}
		return err
	}
}

func (l *link) receiveDatagram(datagram []byte) error {
	return l.client.replica.receiveDatagram(datagram, time.Now())
}

func (l *link) receiveMessage(message []byte) error {
	switch message[0] {
	case protocol.NodesMessage:
		nodes, err := protocol.ReadNodes(message[1:])
		if err == nil {
			l.nodes = nodes
		}
		return err
	case protocol.CloseMessage:
		why, err := protocol.ReadRefusal(message[1:])
		if err == nil {
			l.dismissal.Store(&CloseError{Code: Code(why.Code), Reason: why.Reason})
			l.tasks.Go(l.hangUp)
		}
		return err
	case protocol.WelcomeMessage:
		l.client.pacer.stop()
	}
	return l.client.replica.receiveMessage(message)
}

func (l *link) fail(err error) { l.conn.close(protocol.CodeProtocol, err.Error()) }

// err returns why the link has ended, or nil.
func (l *link) err() error {
	if why := l.dismissal.Load(); why != nil {
		return why
	}
	return explain(context.Cause(l.conn.Context()))
}
