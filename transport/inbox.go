package transport

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
)

const (
	// requestRetry is how often a reliable input is offered again while there is no room for it.
	// Meanwhile the stream is not read, so flow control holds the client back and nothing is lost.
	requestRetry = 10 * time.Millisecond
	// maxHeld bounds the messages that are set aside to get at the answer to a restart.
	maxHeld = protocol.MaxUntaken
)

// errLogout ends the reading of a client that has logged out.
var errLogout = errors.New("logging out")

// inbox is the reader of a client's stream.
type inbox struct {
	*connection
	stream *bufio.Reader
	meter  meter
	// held are the messages that have yet to be delivered, oldest first.
	held      [][]byte
	heldBytes int
}

// read returns why the stream has ended.
func (in *inbox) read() error {
	for {
		message, err := in.next(protocol.MaxClientMessage)
		switch {
		case err != nil:
		case message[0] == protocol.ReadyMessage:
			err = in.answer()
		case message[0] != protocol.InputMessage && message[0] != protocol.LogoutMessage:
			err = errors.New("a message is of an unknown type")
		case in.heldBytes > maxHeld:
			err = in.overLimit("flood", "more than %d bytes of reliable inputs are waiting for a restart", maxHeld)
		default:
			in.held, in.heldBytes = append(in.held, message), in.heldBytes+len(message)
		}
		if err == nil {
			err = in.deliverHeld()
		}
		if err != nil {
			return err
		}
	}
}

// next returns the next message. It skips padding itself, so that a flood of that counts too.
func (in *inbox) next(limit int) ([]byte, error) {
	for {
		if _, err := in.stream.Peek(1); err != nil {
			return nil, err
		}
		if !in.meter.allow() {
			return nil, in.overLimit("flood", "the client sent more than %d messages in a second", in.meter.perSecond)
		}
		buffered, _ := in.stream.Peek(in.stream.Buffered())
		if buffered[0] != 0 {
			return protocol.ReadFrame(in.stream, limit)
		}
		_, _ = in.stream.Discard(len(buffered) - len(bytes.TrimLeft(buffered, "\x00"))) // it is there
	}
}

// deliverHeld waits until all is delivered, or a restart needs the stream to be read on.
func (in *inbox) deliverHeld() error {
	for waited := false; len(in.held) > 0; {
		inputQueue, message := in.binding.InputQueue(), in.held[0]
		if in.restarting() {
			return nil
		}
		done, err := in.deliver(inputQueue, message)
		if err != nil {
			return err
		}
		if done {
			in.held[0], waited = nil, false
			in.held, in.heldBytes = in.held[1:], in.heldBytes-len(message)
			continue
		}
		if !waited && inputQueue != nil && message[0] == protocol.InputMessage && inputQueue.HasRequests() {
			waited = true
			in.server.options.Refused("request_queue_full")
		}
		if !wait.Sleep(in.carrier.Context(), requestRetry) {
			return context.Cause(in.carrier.Context())
		}
	}
	return nil
}

func (in *inbox) deliver(inputQueue *session.InputQueue, message []byte) (done bool, err error) {
	if inputQueue == nil {
		return false, nil
	}
	if message[0] == protocol.LogoutMessage {
		// An avatar that is leaving takes no more inputs, and these were sent before the logout.
		if inputQueue.HasRequests() {
			return false, nil
		}
		return true, errLogout
	}
	seen, item, err := protocol.ReadInputMessage(message[1:])
	if err != nil {
		return false, err
	}
	if err = in.inputs.pass(inputQueue, seen, item); errors.Is(err, session.ErrQueueFull) || errors.Is(err, errStopped) {
		return false, nil
	}
	in.server.options.Traffic.RequestBytes.Add(uint64(len(message)))
	in.count(err, "")
	return true, nil
}
