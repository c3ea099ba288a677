package transport

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/protocol"
)

// roster is the clients that are logged in, and what they are told of the nodes.
type roster struct {
	// nodes is the current message. It changes only under mu.
	nodes atomic.Pointer[[]byte]

	mu      sync.Mutex
	clients map[*connection]struct{}
	others  []protocol.Endpoint

	failures failureLog
}

func (r *roster) add(c *connection) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clients[c] = struct{}{}
	r.tell(c)
}

func (r *roster) remove(c *connection) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.clients, c)
}

func (r *roster) tell(c *connection) {
	if nodes := r.nodes.Load(); c.told != nodes {
		c.told = nodes
		c.announce(*nodes)
	}
}

// beat sends a heartbeat to the clients that have had no snapshot since the last beat, confirms their inputs,
// and drops those that do not read.
func (r *roster) beat() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.clients {
		if why := c.out.beat(c.needsHeartbeat()); why == nil {
			c.confirmInputs()
		} else if !c.closing.Load() {
			c.Close(why)
			r.failures.note(c.server, "dropped a client that is too far behind", c.carrier.RemoteAddr(), why)
		}
	}
}

// needsHeartbeat is called once a beat. The snapshots of a view at rest come on every second beat, and make padding
// needless, but not over WebTransport: a browser would take the loss of two for a silent server.
func (c *connection) needsHeartbeat() bool {
	sent, wasQuiet := c.sent.Load(), c.wasQuiet
	c.sentAtBeat, c.wasQuiet = sent, sent == c.sentAtBeat
	_, web := c.carrier.(*browser)
	return c.wasQuiet && (wasQuiet || web || !c.mayRest)
}

// Endpoint describes this node, but for its name. The hashes change when a certificate is
// renewed, so ask again from time to time.
func (s *server) Endpoint() protocol.Endpoint {
	set := s.certificates.Current()
	return protocol.Endpoint{
		Address: s.address, CertificateSHA256: set.RawSHA256, BrowserSHA256: slices.Clone(set.BrowserSHA256),
		WebSocketURL: s.options.WebSocketURL,
	}
}

// Advertise tells every client, present and future, where else it can go. It does not block, and
// sends nothing if only the order has changed.
func (s *server) Advertise(others []protocol.Endpoint) {
	s.roster.mu.Lock()
	defer s.roster.mu.Unlock()
	s.roster.others = slices.SortedFunc(slices.Values(others), func(a, b protocol.Endpoint) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Address, b.Address))
	})
	s.publish()
}

// publish sends the list of nodes if it has changed. The roster's lock must be held.
func (s *server) publish() {
	r := &s.roster
	nodes := protocol.Nodes{
		Self: s.Endpoint(), Others: append([]protocol.Endpoint{}, r.others...),
		PatienceMillis: max(s.options.Patience, protocol.Silence).Milliseconds(),
	}
	nodes.Self.Node = s.options.Node
	if old, message := r.nodes.Load(), nodes.Message(); old == nil || !bytes.Equal(*old, message) {
		r.nodes.Store(&message)
		for c := range r.clients {
			r.tell(c)
		}
	}
}

// every calls do at an interval until the server closes.
func (s *server) every(interval time.Duration, do func()) {
	s.tasks.Go(func() {
		for wait.Sleep(s.ctx, interval) {
			do()
		}
	})
}

func (s *server) refreshCertificates() {
	changed, err := s.certificates.Refresh(time.Now())
	if err != nil {
		s.options.Log.Warn("the old certificate stays in use", "error", err)
	}
	if changed {
		s.options.Log.Info("renewed a certificate", "sha256", s.Endpoint().CertificateSHA256, "browser_sha256", s.Endpoint().BrowserSHA256)
		s.roster.mu.Lock()
		defer s.roster.mu.Unlock()
		s.publish()
	}
}
