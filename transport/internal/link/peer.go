package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"go.uber.org/atomic"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/cluster/stream"
)

const (
	dialTimeout = 2 * time.Second
	// redialPause follows an attempt to connect that failed before its timeout.
	redialPause = time.Second
	// keepAlive is how often an idle connection asks for a sign of life.
	keepAlive = 100 * time.Millisecond
	// silence is how long a connection may give none. Up to here, QUIC's own probes are prompt.
	silence = 250 * time.Millisecond
	// watchPeriod is how often that is checked, and how often a silent connection sends again.
	watchPeriod = 50 * time.Millisecond
	// idleTimeout is the longest pause that loses nothing.
	idleTimeout = time.Minute
)

// peer is the sending end of a link. Any goroutine may use all but run.
type peer struct {
	links    *Links
	address  string
	queues   [stream.Classes]*queue
	failure  atomic.Error
	lifeline *lifeline
	ctx      context.Context //nolint:containedctx // it is the link's own lifetime
	cancel   context.CancelFunc
	done     chan struct{}
}

func newPeer(l *Links, address string) *peer {
	p := &peer{links: l, address: address, lifeline: newLifeline(address, l.trust), done: make(chan struct{})}
	for class := range p.queues {
		p.queues[class] = newQueue(maxQueued)
	}
	p.ctx, p.cancel = context.WithCancel(l.ctx)
	return p
}

// close has run return once what is queued has been delivered.
func (p *peer) close() {
	for _, q := range p.queues {
		q.close()
	}
}

// run sends until the queues are closed and empty, or until it is cancelled.
func (p *peer) run() {
	defer close(p.done)
	defer p.cancel()
	var logged error
	for p.ctx.Err() == nil && slices.ContainsFunc(p.queues[:], func(q *queue) bool { return !q.spent() }) {
		conn, path, err := p.dial()
		if err == nil {
			logged = nil
			p.send(conn, path)
			continue
		}
		if why := refusal(err); why != nil {
			if err = why; !errors.Is(logged, why) {
				logged = why
				p.links.options.Log.Warn("cannot link to another node", "address", p.address, "error", why)
			}
		} else if errors.Is(err, context.DeadlineExceeded) {
			p.fail(errSilence)
			continue
		}
		p.fail(err)
		wait.Sleep(p.ctx, redialPause)
	}
}

func (p *peer) fail(err error) { p.failure.Store(fmt.Errorf("no link to %s: %w", p.address, err)) }

// dial returns a connection that has moved to the node's peer address, and that path, which watch
// needs: QUIC gives a handle only on a path other than the first. The path's probe is answered only
// once the peer has accepted this node's key, so no frame is spent on a connection that is refused.
func (p *peer) dial() (*quic.Conn, *quic.Path, error) {
	address, err := net.ResolveUDPAddr("udp", p.address)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: check that node's cluster.peer", err)
	}
	ctx, cancel := context.WithTimeout(p.ctx, dialTimeout)
	defer cancel()
	conn, err := p.links.dialler.Dial(ctx, address, p.links.trust.config, dialConfig())
	if err != nil {
		return nil, nil, err
	}
	defer context.AfterFunc(conn.Context(), cancel)()
	path, err := conn.AddPath(p.links.transport)
	if err == nil {
		err = path.Probe(ctx)
	}
	if err == nil {
		err = p.switchTo(conn, path)
	}
	if err != nil {
		if closed := context.Cause(conn.Context()); closed != nil {
			err = closed
		}
		hangUp(conn)
		return nil, nil, err
	}
	return conn, path, nil
}

func (p *peer) switchTo(conn *quic.Conn, path *quic.Path) error {
	if err := path.Switch(); err != nil {
		return err
	}
	// A switch waits until the connection next wakes. Closing a path wakes it.
	unused, err := conn.AddPath(p.links.transport)
	if err != nil {
		return err
	}
	return unused.Close()
}

// send gives each class a stream, and returns when the connection has ended.
func (p *peer) send(conn *quic.Conn, path *quic.Path) {
	p.failure.Store(nil)
	var writers sync.WaitGroup
	for class, q := range p.queues {
		stream, err := conn.OpenUniStream()
		if err != nil {
			hangUp(conn)
			break
		}
		stream.SetPriority(int8(class), true)
		writers.Go(func() { p.write(stream, q) })
	}
	p.watch(conn, path)
	writers.Wait()
}

// write sends a queue's frames until it is closed or the stream breaks. It takes only whole frames,
// so the next stream starts at one.
func (p *peer) write(stream *quic.SendStream, q *queue) {
	var (
		packer packer
		chunks [][]byte
		block  []byte
		last   bool
		err    error
	)
	for {
		chunks, last = q.take(chunks[:0])
		for _, chunk := range chunks {
			for content := range slices.Chunk(chunk, maxBlock) {
				if err != nil {
					break
				}
				if block, err = packer.appendBlock(block[:0], content); err != nil {
					panic(fmt.Sprint("link: compressing into memory: ", err))
				}
				p.links.sent.Add(uint64(len(block)))
				_, err = stream.Write(block)
			}
		}
		if q.done(chunks); last || err != nil {
			_ = stream.Close() // a failure shows as the end of the connection
			return
		}
		select {
		case <-q.wake:
		case <-stream.Context().Done():
			return
		}
	}
}

// watch makes a pause end promptly, and returns when the connection has ended.
//
// QUIC doubles its wait after every lost probe, so it would stay silent for about as long again as
// the pause lasted. Switching paths, even to the same one, has it forget that and send again all
// that is unacknowledged. It also forgets the round-trip time, which is wrong after this process has
// been frozen and would slow the connection for long after.
func (p *peer) watch(conn *quic.Conn, path *quic.Path) {
	defer hangUp(conn)
	ticker := time.NewTicker(watchPeriod)
	defer ticker.Stop()
	var packets uint64
	silent := false
	for heard, checked := time.Now(), time.Now(); ; {
		select {
		case <-p.ctx.Done():
			return
		case <-conn.Context().Done():
			return
		case <-ticker.C:
		}
		stats, now := conn.ConnectionStats(), time.Now()
		if stats.PacketsReceived != packets {
			packets, heard = stats.PacketsReceived, now
			p.failure.Store(nil)
		}
		// Once more when a silence has ended, since what was sent just before that is lost too.
		stale := silent || now.Sub(checked) > silence
		silent = now.Sub(heard) >= silence
		if silent {
			p.fail(errSilence)
		}
		if checked = now; (silent || stale) && p.switchTo(conn, path) != nil {
			return
		}
	}
}
