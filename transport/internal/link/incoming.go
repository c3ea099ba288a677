package link

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/cluster/stream"
)

func (l *Links) accept() {
	for {
		conn, err := l.listener.Accept(l.ctx)
		if err != nil {
			return
		}
		l.tasks.Go(func() { l.serve(conn) })
	}
}

// serve reads each stream on a goroutine of its own, so that a slow Receive holds up only its class.
func (l *Links) serve(conn *quic.Conn) {
	defer context.AfterFunc(l.ctx, func() { hangUp(conn) })()
	var readers sync.WaitGroup
	for range stream.Classes {
		if stream, err := conn.AcceptUniStream(l.ctx); err == nil {
			readers.Go(func() { l.read(conn, stream) })
		}
	}
	readers.Wait()
	hangUp(conn) // which tells a sender that has ended its streams that all has been delivered
}

func (l *Links) read(conn *quic.Conn, stream io.Reader) {
	blocks := newUnpacker(countingReader{stream, &l.received})
	defer blocks.close()
	frame, err := blocks.frame()
	for ; err == nil; frame, err = blocks.frame() {
		l.options.Receive(frame)
	}
	if errors.Is(err, errDamaged) && conn.Context().Err() == nil {
		l.complain("dropped a link from another node; check that both run the same release", conn.RemoteAddr().String(), err)
	}
	if !errors.Is(err, io.EOF) {
		hangUp(conn)
	}
}

type countingReader struct {
	source io.Reader
	count  *atomic.Uint64
}

func (r countingReader) Read(buffer []byte) (int, error) {
	n, err := r.source.Read(buffer)
	r.count.Add(uint64(n))
	return n, err
}

func hangUp(conn *quic.Conn) { _ = conn.CloseWithError(0, "") }
