package transport

import (
	"io"
	"sync"

	"github.com/quic-go/quic-go"
)

// outlet writes to a client's stream without ever blocking. What the stream cannot take at once
// waits for a goroutine that lasts only until it is written. Any goroutine may use it.
type outlet struct {
	// mu is held only across calls that do not block.
	mu sync.Mutex
	// direct is nil for a browser, whose stream has only a write that blocks.
	direct   *quic.Stream
	stream   io.Writer
	draining bool
	backlog  []byte
}

// padding is an empty frame.
var padding = []byte{0}

// post queues whole frames, which it keeps, unless more than limit bytes are waiting.
func (o *outlet) post(frames []byte, limit int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case len(o.backlog) > limit:
		return false
	case o.draining:
		o.backlog = append(o.backlog, frames...)
	case o.direct == nil || o.direct.TryWriteAll(frames) != nil:
		o.draining = true
		go o.drain(frames)
	}
	return true
}

// pad writes padding, if that takes no goroutine.
func (o *outlet) pad() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.direct != nil && !o.draining {
		_ = o.direct.TryWriteAll(padding) // nothing depends on it
	}
}

func (o *outlet) drain(frames []byte) {
	for len(frames) > 0 {
		_, _ = o.stream.Write(frames) // the readers notice a closed connection
		o.mu.Lock()
		frames, o.backlog = o.backlog, nil
		o.draining = len(frames) > 0
		o.mu.Unlock()
	}
}
