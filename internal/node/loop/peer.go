package loop

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/peers"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// PeerMethod is a call between two processes that is both made and answered on their loops. It outlasts
// every recovery, and may be lost. Q and A go in gob, so they export their fields. Only the loop may use it.
type PeerMethod[Q, A any] struct {
	scope  *Scope
	peers  *peers.Peers
	topic  string
	handle func(Q, func(A, error))
	open   map[uint64]func(A, error)
}

type peerMessage[T any] struct {
	Serial  uint64
	Value   T
	Failure string
}

const answerSuffix = " answer"

// NewPeerMethod defines one, before the node starts. handle must call reply once, now or in a later event.
// Another process gets only the text of its error.
func NewPeerMethod[Q, A any](s *Scope, p *peers.Peers, topic string, handle func(request Q, reply func(A, error))) PeerMethod[Q, A] {
	m := PeerMethod[Q, A]{s, p, topic, handle, map[uint64]func(A, error){}}
	receivePeer(s, p, topic, func(from grid.NodeID, request peerMessage[Q]) {
		handle(request.Value, func(value A, err error) {
			answer := peerMessage[A]{Serial: request.Serial, Value: value}
			if err != nil {
				answer.Failure = err.Error()
			}
			if err = sendPeer(p, from, topic+answerSuffix, answer); err != nil {
				_ = sendPeer(p, from, topic+answerSuffix, peerMessage[A]{Serial: request.Serial, Failure: err.Error()}) // or the call times out
			}
		})
	})
	receivePeer(s, p, topic+answerSuffix, func(_ grid.NodeID, answer peerMessage[A]) {
		var err error
		if answer.Failure != "" {
			err = errors.New(answer.Failure)
		}
		m.settle(answer.Serial, answer.Value, err)
	})
	return m
}

// Call calls done once, in a later event.
func (m PeerMethod[Q, A]) Call(to grid.NodeID, request Q, timeout time.Duration, done func(A, error)) {
	var none A
	serial := m.scope.Random()
	m.open[serial] = done
	m.scope.After(timeout, func() {
		m.settle(serial, none, fmt.Errorf("node %q does not answer: %w", m.peers.Name(to), context.DeadlineExceeded))
	})
	if to == m.peers.Self() {
		m.handle(request, func(value A, err error) { m.scope.Post(func() { m.settle(serial, value, err) }) })
	} else if err := sendPeer(m.peers, to, m.topic, peerMessage[Q]{Serial: serial, Value: request}); err != nil {
		m.scope.Post(func() { m.settle(serial, none, err) })
	}
}

func (m PeerMethod[Q, A]) settle(serial uint64, value A, err error) {
	if done := m.open[serial]; done != nil {
		delete(m.open, serial)
		done(value, err)
	}
}

func sendPeer[T any](p *peers.Peers, to grid.NodeID, topic string, message peerMessage[T]) error {
	body, err := rpc.Encode(message)
	if err == nil {
		p.Send(to, topic, body)
	}
	return err
}

func receivePeer[T any](s *Scope, p *peers.Peers, topic string, event func(grid.NodeID, peerMessage[T])) {
	p.Handle(topic, func(from grid.NodeID, body []byte) {
		var message peerMessage[T]
		if rpc.Decode(body, &message) == nil {
			s.Post(func() { event(from, message) })
		}
	})
}
