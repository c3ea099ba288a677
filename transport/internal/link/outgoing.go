package link

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
)

// A connection has one stream. The sender writes a hello, and the receiver answers with the offset
// that it has reached in that session. Then blocks go one way from there, and now and then a newer
// offset comes back. Numbers are little-endian.
type hello struct {
	Session uint64
	// Known says that the receiver must already have the session.
	Known bool
}

// unknownSession is answered in place of an offset.
const unknownSession = math.MaxUint64

// Why a connection is closed.
const (
	// codeDelivered says that the stream has ended and Receive has had all of it.
	codeDelivered quic.ApplicationErrorCode = iota + 1
	codeGone
)

const (
	dialTimeout = 2 * time.Second
	// pulse is how often an idle connection asks for a sign of life, and how often that is checked.
	pulse = 100 * time.Millisecond
	// silence is how long a connection may give none. Up to here, QUIC's own probes are prompt.
	silence = 250 * time.Millisecond
)

// outgoing is a connection that a peer has dialled. Only that peer's goroutine may use it.
type outgoing struct {
	conn   *quic.Conn
	stream *quic.Stream
	// confirmed is the newest offset that the receiver has reported.
	confirmed atomic.Uint64
	tasks     sync.WaitGroup
}

// dial returns a connection that lasts until ctx ends at most, and the receiver's answer.
func dial(ctx context.Context, l *Links, address net.Addr, h hello) (*outgoing, uint64, error) {
	handshake, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := l.transport.Dial(handshake, address, l.trust.config, dialConfig())
	if err != nil {
		return nil, 0, err
	}
	o := &outgoing{conn: conn}
	o.tasks.Go(func() { o.watch(ctx) })
	var offset uint64
	if o.stream, err = conn.OpenStream(); err == nil {
		err = binary.Write(o.stream, binary.LittleEndian, h)
	}
	if err == nil {
		err = binary.Read(o.stream, binary.LittleEndian, &offset)
	}
	if err != nil {
		o.close()
		if _, hungUp := errors.AsType[*quic.ApplicationError](err); hungUp {
			err = errSilence
		}
		return nil, 0, err
	}
	o.tasks.Go(func() {
		for offset := uint64(0); binary.Read(o.stream, binary.LittleEndian, &offset) == nil; {
			o.confirmed.Store(offset)
		}
	})
	return o, offset, nil
}

// watch closes the connection when it falls silent. So it does after this process has been frozen,
// since QUIC would take that time for a round trip and send slowly for long after.
func (o *outgoing) watch(ctx context.Context) {
	ticker := time.NewTicker(pulse)
	defer ticker.Stop()
	defer o.conn.CloseWithError(codeGone, "") //nolint:errcheck // it returns no error
	var packets uint64
	for heard := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-o.conn.Context().Done():
			return
		case <-ticker.C:
		}
		stats, now := o.conn.ConnectionStats(), time.Now()
		allowed := silence + 4*stats.MinRTT
		if stats.PacketsReceived != packets && now.Sub(heard) < allowed+2*pulse {
			packets, heard = stats.PacketsReceived, now
		} else if now.Sub(heard) > allowed {
			return
		}
	}
}

// finish ends the stream, and reports whether all of it was delivered.
func (o *outgoing) finish() bool {
	_ = o.stream.Close() // a failure shows as the end of the connection
	<-o.conn.Context().Done()
	closed, ok := errors.AsType[*quic.ApplicationError](context.Cause(o.conn.Context()))
	return ok && closed.ErrorCode == codeDelivered
}

func (o *outgoing) close() {
	_ = o.conn.CloseWithError(codeGone, "")
	o.tasks.Wait()
}
