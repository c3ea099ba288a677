package admin

import (
	"container/list"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// requestTime is how long a client may take to send a request.
	requestTime = 10 * time.Second
	// responseTime is how long it may take to get the answer. A stream or a profile sets its own.
	responseTime = 5 * time.Minute
	// idleTime is longer than adminapi.Client keeps a connection, so that it never uses one as it closes.
	idleTime = 45 * time.Second
	// mostConnections holds however many file descriptors the process may have.
	mostConnections = 512
)

// NewServer returns the server of an admin address. Its connections take at most a quarter of the
// process's file descriptors, so that the rest are there for saving.
func NewServer(handler http.Handler, log *slog.Logger) *http.Server {
	open := &connections{limit: int(min(descriptorLimit()/4, mostConnections)), places: map[net.Conn]*list.Element{}}
	return &http.Server{
		Handler: handler, ConnState: open.track, MaxHeaderBytes: 64 << 10,
		ReadTimeout: requestTime, WriteTimeout: responseTime, IdleTimeout: idleTime,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}

// connections keeps to a limit by closing an old connection for each new one. Refusing the new one
// would let whoever came first lock out the probes.
type connections struct {
	limit int

	mu sync.Mutex
	// waiting have no whole request yet, and busy are being answered. Both hold net.Conn, oldest first.
	waiting, busy list.List
	places        map[net.Conn]*list.Element
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	if surplus := c.move(conn, state); surplus != nil {
		_ = surplus.Close()
	}
}

// move notes a connection's new state, and returns the one that must make room for it, if any.
func (c *connections) move(conn net.Conn, state http.ConnState) (surplus net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.forget(conn) && state != http.StateNew {
		return nil // it was closed to make room
	}
	if len(c.places) >= max(c.limit, 2) {
		// Streams and slow readers keep only half, so that a new connection has time to send its request.
		from := &c.waiting
		if c.busy.Len() > c.waiting.Len() {
			from = &c.busy
		}
		surplus, _ = from.Front().Value.(net.Conn)
		c.forget(surplus)
	}
	switch state {
	case http.StateNew, http.StateIdle:
		c.places[conn] = c.waiting.PushBack(conn)
	case http.StateActive:
		c.places[conn] = c.busy.PushBack(conn)
	}
	return surplus
}

func (c *connections) forget(conn net.Conn) bool {
	place, known := c.places[conn]
	if known {
		c.waiting.Remove(place) // a list ignores an element of another
		c.busy.Remove(place)
		delete(c.places, conn)
	}
	return known
}
