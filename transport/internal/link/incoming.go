package link

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
)

const (
	// confirmEvery is about how many bytes a sender keeps beyond those that are under way.
	confirmEvery = 32 << 10
	// patience is how long a session waits for its next connection.
	patience = time.Minute
)

// incoming is the receiving end of a session. One goroutine reads it, and any may attach.
type incoming struct {
	links    *Links
	attached chan struct{}
	// ended is set once no more will be read, which is no fault of the data.
	ended bool

	mu     sync.Mutex
	conn   *quic.Conn
	stream *quic.Stream
	// offset counts the bytes that have been read, and confirmed those that the sender knows of.
	offset, confirmed uint64
	// over is set once nobody would read a new connection.
	over bool
}

func (l *Links) accept() {
	for {
		conn, err := l.listener.Accept(l.ctx)
		if err != nil {
			return
		}
		l.tasks.Go(func() {
			defer context.AfterFunc(l.ctx, func() { _ = conn.CloseWithError(codeGone, "") })()
			l.greet(conn)
			<-conn.Context().Done()
		})
	}
}

// greet gives a connection to the session that it asks for.
func (l *Links) greet(conn *quic.Conn) {
	var h hello
	stream, err := conn.AcceptStream(l.ctx)
	if err != nil || binary.Read(stream, binary.LittleEndian, &h) != nil {
		_ = conn.CloseWithError(codeGone, "")
		return
	}
	l.mu.Lock()
	in := l.sessions[h.Session]
	fresh := in == nil && !h.Known
	if fresh {
		in = &incoming{links: l, attached: make(chan struct{}, 1)}
		l.sessions[h.Session] = in
	}
	l.mu.Unlock()
	if in == nil {
		confirm(stream, unknownSession)
		return
	}
	if in.attach(conn, stream); fresh {
		l.tasks.Go(func() { in.deliver(h.Session) })
	}
}

// confirm cannot block: a sender that reads no offsets runs out of window long before they do.
func confirm(stream *quic.Stream, offset uint64) {
	_ = binary.Write(stream, binary.LittleEndian, offset) // a failure shows when the stream is read
}

// attach has the session carry on with a new connection.
func (in *incoming) attach(conn *quic.Conn, stream *quic.Stream) {
	in.mu.Lock()
	unwanted := conn
	if !in.over {
		unwanted, in.conn, in.stream, in.confirmed = in.conn, conn, stream, in.offset
		confirm(stream, in.offset)
	}
	in.mu.Unlock()
	signal(in.attached)
	if unwanted != nil {
		_ = unwanted.CloseWithError(codeGone, "")
	}
}

// deliver hands on the session's frames until it ends.
func (in *incoming) deliver(id uint64) {
	l, blocks := in.links, newUnpacker(in)
	defer blocks.close()
	frame, err := blocks.frame()
	for ; err == nil; frame, err = blocks.frame() {
		l.in.frames.Add(1)
		l.in.bytes.Add(uint64(len(frame)))
		l.options.Receive(frame)
	}
	l.mu.Lock()
	delete(l.sessions, id)
	l.mu.Unlock()
	in.mu.Lock()
	conn, code := in.conn, codeGone
	in.over = true
	in.mu.Unlock()
	if !in.ended {
		l.complain("dropped a link from another node; check that both run the same release", conn.RemoteAddr().String(), err)
	} else if errors.Is(err, io.EOF) {
		code = codeDelivered
	}
	_ = conn.CloseWithError(code, "")
}

// Read implements io.Reader. When a connection breaks it waits for the next.
func (in *incoming) Read(buffer []byte) (int, error) {
	for {
		in.mu.Lock()
		stream := in.stream
		in.mu.Unlock()
		n, err := stream.Read(buffer)
		switch {
		case !in.advance(stream, n):
		case n > 0 || err == nil:
			in.links.in.compressed.Add(uint64(n))
			return n, nil
		case errors.Is(err, io.EOF):
			in.ended = true
			return 0, io.EOF
		case !in.await():
			in.ended = true
			return 0, net.ErrClosed
		}
	}
}

// advance counts bytes as read, unless their stream has been replaced: the new one repeats them.
func (in *incoming) advance(stream *quic.Stream, n int) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if stream != in.stream {
		return false
	}
	if in.offset += uint64(n); in.offset-in.confirmed >= confirmEvery {
		in.confirmed = in.offset
		confirm(stream, in.offset)
	}
	return true
}

func (in *incoming) await() bool {
	select {
	case <-in.attached:
		return true
	case <-in.links.ctx.Done():
	case <-time.After(patience):
	}
	return false
}
