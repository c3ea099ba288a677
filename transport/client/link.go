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

	// The client's lock guards the rest.
	nodes protocol.Nodes
	// transfer is the last that the server has asked for, or nil.
	transfer *transfer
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
	l.startDatagrams()
	l.startMessages()
}

func (l *link) startDatagrams() {
	l.tasks.Go(l.write)
	l.tasks.Go(func() {
		l.read(func() ([]byte, error) { return l.conn.ReceiveDatagram(context.Background()) }, l.pace(l.receiveDatagram))
	})
}

func (l *link) startMessages() {
	l.patience = 0
	_ = l.conn.SetReadDeadline(time.Time{}) // it cannot fail
	l.tasks.Go(func() {
		l.read(func() ([]byte, error) { return protocol.ReadFrame(l.messages, protocol.MaxServerMessage) }, l.pace(l.receiveMessage))
	})
}

// read sends its own answers, which spares waking the writer on every tick.
func (l *link) read(next func() ([]byte, error), receive func([]byte) error) {
	for {
		data, err := next()
		if err == nil {
			if waiting := l.client.apply(func(*Replica) { err = receive(data) }); waiting != nil && !waiting.trySend() {
				waiting.wakeWriter()
			}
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
	if l.successor() != nil {
		return nil
	}
	switch message[0] {
	case protocol.TransferMessage:
		return l.beginTransfer(message[1:])
	case protocol.SwitchMessage:
		return l.switchOver(message[1:])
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
