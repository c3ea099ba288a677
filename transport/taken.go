package transport

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
)

// inputCounter counts a connection's reliable inputs. The client keeps each until it hears that the
// world has taken it, and on its next connection sends again those that were never read.
type inputCounter struct {
	mu sync.Mutex
	// stopped is set once no more may go into an input queue, and suspended while none may.
	stopped, suspended bool
	counts             protocol.Taken
	// inputQueue is the newest. invalid counts the inputs that it has refused since it was last empty.
	inputQueue *session.InputQueue
	invalid    uint64
}

var errStopped = errors.New("the connection takes no more inputs")

// pass gives an input to the queue.
func (n *inputCounter) pass(inputQueue *session.InputQueue, seen uint16, item []byte) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.stopped || n.suspended {
		return errStopped
	}
	err := inputQueue.ReceiveRequest(seen, item)
	if n.inputQueue = inputQueue; !errors.Is(err, session.ErrQueueFull) {
		n.counts.Read++
	}
	if errors.Is(err, session.ErrInvalid) {
		n.invalid++
	}
	return err
}

// update returns the counts. current is nil between two eras. What the input queue of an earlier era still held
// has either moved to the current one, or gone back with its world, like all that was taken on the last ticks.
func (n *inputCounter) update(current *session.InputQueue) protocol.Taken {
	n.mu.Lock()
	defer n.mu.Unlock()
	taken := n.counts.Read
	if n.inputQueue = cmp.Or(current, n.inputQueue); n.inputQueue != nil && n.inputQueue.HasRequests() {
		taken -= min(taken, uint64(n.inputQueue.WaitingRequests())+n.invalid)
	} else {
		n.invalid = 0
	}
	n.counts.Count = max(n.counts.Count, taken)
	return n.counts
}

func (n *inputCounter) stop() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stopped = true
}

// confirmInputs lets the client forget the inputs that have been taken since the last call.
func (c *connection) confirmInputs() {
	if counts := c.inputs.update(c.binding.InputQueue()); counts.Count > c.confirmed {
		c.confirmed = counts.Count
		c.announce(counts.Message())
	}
}

// StopInputs implements session.Peer.
func (c *connection) StopInputs(ctx context.Context) {
	c.inputs.stop()
	for counts := c.inputs.update(nil); counts.Count < counts.Read; counts = c.inputs.update(nil) {
		select {
		case <-time.After(requestRetry):
		case <-ctx.Done():
			return
		case <-c.carrier.Context().Done():
			return
		}
	}
}

// closeInputs tells the client which inputs it is to send again.
func (c *connection) closeInputs() {
	c.inputs.stop()
	if counts := c.inputs.update(nil); c.switching.Load() {
		c.announce(counts.SwitchMessage())
	} else if c.welcomed.Load() {
		counts.Final = true
		c.announce(counts.Message())
	}
}
