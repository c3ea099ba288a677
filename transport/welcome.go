package transport

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// greet sends the first welcome and the nodes.
func (c *connection) greet(welcome *protocol.Welcome, hello *protocol.Hello) error {
	if welcome.Space != "" && !hello.Can(protocol.SpacesCapability) {
		return protocol.Refuse(protocol.CodeVersion, "the game has several spaces, and the client lacks the capability %q: update the client", protocol.SpacesCapability)
	}
	c.sendWelcome(welcome, hello.WorldSHA256)
	_, hash := welcome.World.Encoded()
	c.mu.Lock()
	c.descriptions = map[string]string{welcome.Space: hash}
	c.mu.Unlock()
	c.told = c.server.roster.nodes.Load()
	c.announce(*c.told)
	c.welcomed.Store(true)
	return context.Cause(c.carrier.Context())
}

// sendWelcome does not wait, so a large welcome takes as long as the client's link needs.
func (c *connection) sendWelcome(welcome *protocol.Welcome, known string) {
	head, description, tail := welcome.Parts(known)
	c.server.options.Traffic.MessageBytes.Add(uint64(len(head) + len(description) + len(tail)))
	c.awaitedEnd.Store(c.out.postParts(head, description, tail))
}

// isDownloading reports whether a part of the last welcome or state message has yet to be written.
func (c *connection) isDownloading() bool {
	written, _ := c.out.progress()
	return written < c.awaitedEnd.Load()
}

// loginFailed logs a connection that has ended before its client was in the world.
func (s *server) loginFailed(client net.Addr, err error) {
	s.roster.failures.note(s, "a login failed", client, err)
}

// failureLog writes at most a line a second for each message and code, since anyone can cause one.
type failureLog struct {
	mu   sync.Mutex
	last map[failureKind]lastFailure
}

type failureKind struct{ message, code string }

type lastFailure struct {
	at time.Time
	// skipped counts the failures since then.
	skipped int
}

func (f *failureLog) note(s *server, message string, client net.Addr, err error) {
	kind := failureKind{message, "lost"}
	if refusal := s.refusalFor(err); refusal != nil {
		kind.code, err = refusal.Code.String(), refusal
	}
	if skipped, due := f.count(kind, time.Now()); due {
		s.options.Log.Warn(message, "client", client, "code", kind.code, "reason", err.Error(), "others_not_logged", skipped)
	}
}

func (f *failureLog) count(kind failureKind, now time.Time) (skipped int, due bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.last == nil {
		f.last = map[failureKind]lastFailure{}
	}
	last := f.last[kind]
	if now.Sub(last.at) < time.Second {
		f.last[kind] = lastFailure{last.at, last.skipped + 1}
		return 0, false
	}
	f.last[kind] = lastFailure{at: now}
	return last.skipped, true
}
