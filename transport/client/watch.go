package client

import (
	"context"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

const (
	// listenEvery is how often a link is checked for packets. Silence is counted in these checks,
	// so a client that was stalled itself does not blame the server.
	listenEvery = 250 * time.Millisecond
	// sameNodeAfter is how long a silent node is not tried anew. Until then the fault is likely the
	// client's own link, and the old connection will come back with nothing lost.
	sameNodeAfter = 5 * time.Second
	// nudgeBytes makes a packet large enough to be answered with a stateless reset.
	nudgeBytes = 48
)

// watch returns why a link is over: it has ended, the client has, or it has fallen silent and
// next has taken its place. A silent link is given up only for one that works.
func (c *Client) watch(l *link) (next *link, why error) {
	var heard uint64
	var silent time.Duration
	var spare search
	defer spare.abandon()
	for checks := time.Tick(listenEvery); ; {
		select {
		case <-c.life.Done():
			return nil, c.Err()
		case <-l.conn.Context().Done():
			return nil, l.err()
		case <-checks:
		}
		if packets := l.conn.Received(); packets != heard {
			heard, silent = packets, 0
			spare.abandon()
			continue
		}
		if silent += listenEvery; silent < protocol.Silence {
			continue
		}
		patience, mayLeave := c.nudge()
		if !mayLeave {
			continue
		}
		// A spare is used a check after it has answered, so the old link has had its chance too.
		if spare.link != nil && silent >= patience {
			if next = spare.take(); !l.abandonTransfer() {
				next.hangUp()
			} else if c.resume(c.life, next) == nil {
				return next, ErrSilent
			}
		} else if silent+protocol.Silence >= patience {
			spare.advance(c, silent >= sameNodeAfter)
		}
	}
}

// nudge prods a silent server. It returns how long that is to be waited for, and whether the
// client may go elsewhere.
func (c *Client) nudge() (patience time.Duration, mayLeave bool) {
	c.Do(func(*Replica) {
		for range nudgeBytes {
			c.link.queueMessage(nil)
		}
		patience, mayLeave = time.Duration(c.link.nodes.PatienceMillis)*time.Millisecond, !c.leaving && !c.options.NoReconnect
	})
	return patience, mayLeave
}

// search looks for another node in the background.
type search struct {
	// link is one that has answered. Until then, result is not nil while a search is under way.
	link   *link
	result chan *link
	cancel context.CancelFunc
}

// advance collects the result of a search that has one, or starts a search if there is no link.
func (s *search) advance(c *Client, same bool) {
	select {
	case s.link = <-s.result:
		s.cancel()
		s.result = nil
	default:
	}
	if s.link != nil || s.result != nil {
		return
	}
	if route := c.route(same); len(route.addresses) > 0 {
		ctx, cancel := context.WithCancel(c.life)
		result := make(chan *link, 1)
		s.result, s.cancel = result, cancel
		go func() {
			found, _ := c.reach(ctx, route) // the next check tries again
			result <- found
		}()
	}
}

func (s *search) take() (found *link) {
	found, s.link = s.link, nil
	return found
}

func (s *search) abandon() {
	if s.result != nil {
		s.cancel()
		s.link, s.result = <-s.result, nil
	}
	if s.link != nil {
		s.take().hangUp()
	}
}
