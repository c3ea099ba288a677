package login

import (
	"bytes"
	"encoding/gob"
	"errors"
	"slices"

	"github.com/worldmesh/worldmesh/internal/node/relay"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// A connection whose space does not run on its node is relayed, through a pipe that lasts for one stay in that space.
// relay_out.go is the end at the connection, and relay_in.go that at the avatar.
const (
	// From the connection. It closes the pipe if it is gone.
	openKind  = relay.FirstKind + iota // an opening
	readyKind                          // a failure: how the client has taken the welcome
	inputsKind
	logoutKind
	// To it.
	welcomeKind  // a greeting
	admittedKind // the avatar is connected
	snapshotKind // a session.Progress, and a datagram or nothing
	messageKind
	endKind // an ending
	// A transfer, in order.
	inviteKind     // from the connection
	invitationKind // a protocol.Transfer
	suspendKind    // the ticket
	suspendedKind  // from the connection: a suspension
	switchKind     // the pipe's last message, or else
	resumeKind
)

var errUnknownKind = errors.New("a relayed message is of an unknown kind")

type opening struct {
	Space   world.SpaceID
	Request request
}

// ending is a pipe's last message. Without Closed or Onward, it answers the request or a logout.
type ending struct {
	Closed  *protocol.Refusal
	Onward  *onward
	Outcome Outcome
	Failure failure
	// Resumed says that the request's resume token was good, and is spent.
	Resumed bool
}

// failure is an error on its way to another node.
type failure struct {
	Refusal *protocol.Refusal
	Text    string
}

func failureFor(err error) failure {
	if why, refused := errors.AsType[*protocol.Refusal](err); refused {
		return failure{Refusal: why}
	} else if err != nil {
		return failure{Text: err.Error()}
	}
	return failure{}
}

func (f failure) err() error {
	if f.Refusal != nil {
		return recognise(f.Refusal)
	} else if f.Text != "" {
		return errors.New(f.Text)
	}
	return nil
}

// recognise returns this process's own value of a refusal that a router acts on.
func recognise(why *protocol.Refusal) *protocol.Refusal {
	own := []*protocol.Refusal{ErrMoved, errNoWorld, errElsewhere, errShuttingDown, errNoStore, errSessionEnded, why}
	return own[slices.IndexFunc(own, func(r *protocol.Refusal) bool { return *r == *why })]
}

func send(p *relay.Pipe, kind byte, value any) {
	var b bytes.Buffer
	if err := gob.NewEncoder(&b).Encode(value); err != nil {
		panic(err) // these types hold nothing that gob refuses
	}
	p.Send(kind, b.Bytes())
}

// receive decodes a message, and has the loop act on it.
func receive[T any](post func(func()), body []byte, act func(T)) error {
	var value T
	err := gob.NewDecoder(bytes.NewReader(body)).Decode(&value)
	if err == nil {
		post(func() { act(value) })
	}
	return err
}
