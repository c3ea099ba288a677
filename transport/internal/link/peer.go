package link

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// retryRefused is the pause before a peer that turned a link away is asked again.
const retryRefused = time.Second

// peer is the sending end of a link. Other goroutines use only its queue, echo, failure, cancel and done.
type peer struct {
	links   *Links
	id      uint64
	address string
	queue   *queue
	echo    chan struct{}
	failure atomic.Pointer[error]
	ctx     context.Context //nolint:containedctx // it is the link's own lifetime
	cancel  context.CancelFunc
	done    chan struct{}

	session session
	packer  packer
	// connection is nil while there is none.
	connection *outgoing
	dialled    bool
	// refused is what was last logged.
	refused error
}

// session is one run of blocks, which may take many connections.
type session struct {
	id uint64
	// known is whether the receiver has been seen to have it.
	known bool
	// backlog is what the receiver has not confirmed. It starts at that offset of the run.
	backlog []byte
	offset  uint64
}

// confirm forgets the bytes before an offset, and reports whether that is one within the backlog.
func (s *session) confirm(offset uint64) bool {
	if offset < s.offset || offset-s.offset > uint64(len(s.backlog)) {
		return false
	}
	if offset > s.offset {
		s.backlog, s.offset = s.backlog[:copy(s.backlog, s.backlog[offset-s.offset:])], offset
	}
	return true
}

func newPeer(l *Links, id uint64, address string) *peer {
	p := &peer{
		links: l, id: id, address: address, queue: newQueue(maxQueued), session: session{id: rand.Uint64()},
		echo: make(chan struct{}, 1), done: make(chan struct{}),
	}
	p.ctx, p.cancel = context.WithCancel(l.ctx)
	return p
}

// run sends until the queue is closed and all of it has arrived, or until it is cancelled.
func (p *peer) run() {
	defer close(p.done)
	defer p.cancel()
	defer p.hangUp()
	var chunks [][]byte
	for p.connect() {
		var last bool
		chunks, last = p.queue.take(chunks[:0])
		p.send(chunks)
		p.queue.done(chunks)
		switch {
		case p.connection == nil:
		case last && p.connection.finish():
			return
		case last:
			p.hangUp()
		default:
			select {
			case <-p.queue.wake:
			case <-p.connection.conn.Context().Done():
				p.hangUp()
			}
		}
	}
}

// send gives up the rest of the chunks if the session ends, since they may start inside a frame.
func (p *peer) send(chunks [][]byte) {
	s, id := &p.session, p.session.id
	for _, chunk := range chunks {
		for len(chunk) > 0 {
			s.confirm(p.connection.confirmed.Load())
			size, start := min(len(chunk), maxBlock), len(s.backlog)
			var err error
			if s.backlog, err = p.packer.appendBlock(s.backlog, chunk[:size]); err != nil {
				panic(fmt.Sprint("link: compressing into memory: ", err))
			}
			chunk = chunk[size:]
			p.links.out.compressed.Add(uint64(len(s.backlog) - start))
			if _, err := p.connection.stream.Write(s.backlog[start:]); err != nil {
				if p.hangUp(); !p.connect() || s.id != id {
					return
				}
			}
		}
	}
}

// connect reports whether there is a connection that has been given the whole backlog. It fails
// only if the link is cancelled or has nothing left to do.
func (p *peer) connect() bool {
	for p.connection == nil {
		if p.ctx.Err() != nil || p.queue.spent() && len(p.session.backlog) == 0 {
			return false
		}
		err := p.resume()
		if err == nil {
			p.failure.Store(nil)
			p.refused = nil
		} else if p.ctx.Err() == nil {
			p.fail(err)
		}
	}
	return true
}

func (p *peer) resume() error {
	address, err := p.knock()
	if err != nil {
		return err
	}
	s := &p.session
	connection, offset, err := dial(p.ctx, p.links, address, hello{Session: s.id, Known: s.known})
	if err != nil {
		return err
	}
	if p.connection = connection; !s.confirm(offset) {
		// The peer has started anew or given up waiting, so there is no telling what it has had.
		p.session, p.packer = session{id: rand.Uint64()}, packer{}
		p.hangUp()
		return nil
	}
	if p.dialled {
		p.links.redials.Add(1)
	}
	s.known, p.dialled = true, true
	p.failure.Store(nil)
	if _, err := connection.stream.Write(s.backlog); err != nil {
		p.hangUp()
	}
	return nil
}

// fail notes why an attempt failed, and waits until the next is worth making.
func (p *peer) fail(err error) {
	pause := knockPeriod
	if why := refusal(err); why != nil {
		if err, pause = why, retryRefused; !errors.Is(p.refused, why) {
			p.refused = why
			p.links.options.Log.Warn("cannot link to another node", "address", p.address, "error", why)
		}
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = errSilence
	}
	p.failure.Store(new(fmt.Errorf("no link to %s: %w", p.address, err)))
	if !errors.Is(err, errSilence) {
		select {
		case <-p.ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (p *peer) hangUp() {
	if p.connection != nil {
		p.connection.close()
		p.connection = nil
	}
}
