package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// Node is a process of the world that takes players. It is a plain value.
type Node struct {
	// Name is empty for a server that has none.
	Name string
	// Address and CertificateSHA256 are as in Options.
	Address, CertificateSHA256 string
	// WebSocketURL, if not empty, takes the place of both for WebSocket, since the node is behind a proxy.
	WebSocketURL string
}

// Nodes returns the node of the newest connection, and then the others that it has named.
func (c *Client) Nodes() []Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.link
	nodes := []Node{{l.nodes.Self.Node, l.address, l.nodes.Self.CertificateSHA256, l.nodes.Self.WebSocketURL}}
	for _, other := range l.nodes.Others {
		nodes = append(nodes, Node{other.Node, other.Address, other.CertificateSHA256, other.WebSocketURL})
	}
	return nodes
}

// route is where a client can look for its world, and the certificates that it may find there.
type route struct{ addresses, pins []string }

// route lists the other nodes, in an order that spreads the clients of a lost one. If same is set,
// the address that was first dialled follows, and the current one.
func (c *Client) route(same bool) route {
	r, nodes := route{pins: []string{c.options.CertificateSHA256}}, c.Nodes()
	for i, node := range nodes {
		if r.pins = append(r.pins, node.CertificateSHA256); i > 0 {
			r.addresses = append(r.addresses, c.options.addressOf(node.Address, node.WebSocketURL))
		}
	}
	rand.Shuffle(len(r.addresses), func(i, j int) { r.addresses[i], r.addresses[j] = r.addresses[j], r.addresses[i] })
	for _, address := range []string{c.options.Address, nodes[0].Address} {
		if same && !slices.Contains(r.addresses, address) {
			r.addresses = append(r.addresses, address)
		}
	}
	return r
}

// addressOf returns the one of a node's addresses that is for the client's transport.
func (o *Options) addressOf(address, webSocketURL string) string {
	if o.usesWebSocket() {
		return cmp.Or(webSocketURL, address)
	}
	return address
}

// demote has an address tried last.
func (r route) demote(address string) {
	if i := slices.Index(r.addresses, address); i >= 0 {
		copy(r.addresses[i:], r.addresses[i+1:])
		r.addresses[len(r.addresses)-1] = address
	}
}

const (
	// headStart is how long a node has to answer before the next is tried beside it.
	headStart = 250 * time.Millisecond
	// reachTimeout ends a handshake before its repeats are so far apart that a new one is quicker.
	reachTimeout = 5 * time.Second
)

// reach returns a link to the first node of a route that answers, so that a dead one costs a
// moment and not a timeout. The route must not be empty.
func (c *Client) reach(ctx context.Context, r route) (found *link, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		link *link
		err  error
	}
	results := make(chan result)
	for untried, pending := r.addresses, 0; pending > 0 || found == nil && len(untried) > 0; {
		var next <-chan time.Time
		if found == nil && len(untried) > 0 {
			go func(address string) {
				ctx, cancel := context.WithTimeout(ctx, reachTimeout)
				defer cancel()
				l, err := c.shakeHands(ctx, address, r.pins)
				results <- result{l, err}
			}(untried[0])
			untried, pending, next = untried[1:], pending+1, time.After(headStart)
		}
		select {
		case <-next:
		case got := <-results:
			switch pending--; {
			case got.err != nil:
				err = got.err
			case found == nil:
				found = got.link
				cancel()
			default:
				got.link.hangUp()
			}
		}
	}
	if found != nil {
		return found, nil
	}
	return nil, err
}

func bareHash(pin string) string { return strings.ToLower(strings.ReplaceAll(pin, ":", "")) }

func checkPin(pin string) error {
	if hash, err := hex.DecodeString(bareHash(pin)); pin != "" && (err != nil || len(hash) != sha256.Size) {
		return errors.New("the certificate hash must be 64 hexadecimal digits, as the server prints at its start")
	}
	return nil
}

func (o *Options) tlsConfig(address string, pins []string) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS13}
	if o.TLS != nil {
		config = o.TLS.Clone()
	}
	config.NextProtos = []string{protocol.ALPN}
	if host, _, err := net.SplitHostPort(address); err == nil && config.ServerName == "" {
		config.ServerName = host
	}
	if o.CertificateSHA256 == "" {
		return config
	}
	config.InsecureSkipVerify = true // the pin takes the place of an authority
	config.VerifyConnection = func(state tls.ConnectionState) error {
		hash := fmt.Sprintf("%x", sha256.Sum256(state.PeerCertificates[0].Raw))
		if !slices.ContainsFunc(pins, func(pin string) bool { return bareHash(pin) == hash }) {
			return fmt.Errorf("the server's certificate has the hash %s, not the pinned one", hash)
		}
		return nil
	}
	return config
}
