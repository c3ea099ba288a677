// Package network is what the rest of the server asks of package transport. The types live here so
// that they can change: nothing outside the module can name them.
package network

import (
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
)

// Package transport sets these in its init, so that it exports nothing with internal types.
var (
	// Listen starts to accept clients. The code is in transport/server.go.
	Listen func(ServerOptions) (Server, error)
	// Link starts to accept links from other nodes. The code is in transport/internal/link.
	Link func(LinkOptions) (Links, error)
)

// Server accepts clients. Any goroutine may use it.
type Server interface {
	// Addr returns the address that the server listens on.
	Addr() net.Addr
	// CertificateExpiry returns when the certificate in use, or the first of its chain, expires.
	// The generated one for browsers does not count, since it renews itself.
	CertificateExpiry() time.Time
	// Endpoint describes this node, but for its name. The hashes change when a certificate is
	// renewed, so ask again from time to time.
	Endpoint() protocol.Endpoint
	// Advertise tells every client, present and future, where else it can go. It does not block,
	// and sends nothing if only the order has changed.
	Advertise(others []protocol.Endpoint)
	// Close tells every client that the server is shutting down, and frees the socket.
	Close() error
}

// ServerOptions configure a server. They are a plain value.
type ServerOptions struct {
	// Address is the UDP address to listen on, and with WebSocket the TCP address too.
	Address   string
	WebSocket bool
	// WebSocketURL, if not empty, is that of a proxy, which clients are told to use.
	WebSocketURL string
	// TrustedProxies may speak plain WebSocket and say whom they forward, as loopback may.
	TrustedProxies []netip.Prefix
	// OnlyLocalGuests refuses the guests that a proxy brings from another machine.
	OnlyLocalGuests bool
	// PublicAddress, if not empty, is what clients are told instead. Port 0 stands for the real one.
	PublicAddress string
	// Node is this node's name, and Patience how long its cluster waits for one that is silent.
	Node     string
	Patience time.Duration
	// Origins are the web pages that may connect, beside those of loopback and of AdminAddress.
	Origins      []string
	AdminAddress string
	// Limits must all be above zero, and so must Tick, which is the length of one.
	Limits Limits
	Tick   time.Duration
	// Sockets is how many sockets share the address, each with a reader of its own.
	// Zero means one for every four cores. PlainSocket does without the fast paths of Linux.
	Sockets     int
	PlainSocket bool
	// NextTick, if not nil, returns when the first tick after a moment is due.
	NextTick func(after time.Time) time.Time
	// Without CertFile and KeyFile, a certificate is generated and kept in DataDir.
	CertFile, KeyFile, DataDir string
	// Secret must be the same after a restart, so that clients can be told at once that their old
	// connections are gone. Nodes may share it.
	Secret []byte

	Login   session.Login
	Traffic *protocol.Traffic
	// Refused counts something that was turned away.
	Refused func(reason string)
	Log     *slog.Logger
}

// Limits are the [limits] section of the configuration. They are a plain value.
type Limits struct {
	Connections, ConnectionsPerAddress   int
	HandshakesPerSecond, LoginsPerSecond int
	LoginTimeout                         time.Duration
}
