package transport

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/worldmesh/worldmesh/transport/internal/socket"
)

// maxPortAttempts is how many free TCP ports are tried for one that is free for UDP too. Were half of
// all UDP ports taken, that many would still never all fail by chance.
const maxPortAttempts = 100

// bind opens the UDP sockets of an address with open, and if wanted the TCP port with the same number.
func bind(open func(socket.Options) ([]net.PacketConn, error), options socket.Options, withTCP bool) (udp []net.PacketConn, tcp net.Listener, err error) {
	listenUDP := func() {
		if udp, err = open(options); err != nil {
			err = fmt.Errorf("%w: stop what uses that address, or choose another with --listen", err)
		}
	}
	host, port, _ := net.SplitHostPort(options.Address)
	if number, _ := strconv.Atoi(port); number != 0 || !withTCP {
		if listenUDP(); err != nil || !withTCP {
			return udp, nil, err
		}
		if tcp, err = listenTCP(options.Address); err != nil {
			return nil, nil, errors.Join(err, closeAll(udp))
		}
		return udp, tcp, nil
	}
	// TCP picks, since outgoing connections take many of its numbers. Those that UDP refuses stay
	// open meanwhile, so that none is offered twice.
	var refused []net.Listener
	defer func() { _ = closeAll(refused) }()
	for range maxPortAttempts {
		if tcp, err = listenTCP(net.JoinHostPort(host, "0")); err != nil {
			break
		}
		_, port, _ = net.SplitHostPort(tcp.Addr().String())
		options.Address = net.JoinHostPort(host, port)
		if listenUDP(); err == nil {
			return udp, tcp, nil
		}
		refused = append(refused, tcp)
	}
	return nil, nil, err
}

func listenTCP(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: stop what uses that address, choose another with --listen, or set server.websocket to false", err)
	}
	return listener, nil
}

// tcpListener applies the limits on handshakes.
type tcpListener struct {
	net.Listener
	server *server
	tls    *tls.Config
}

// sendBuffer keeps the kernel from queueing megabytes for a slow client, where no snapshot could overtake them.
const sendBuffer = 64 << 10

func (l tcpListener) Accept() (net.Conn, error) {
	for s := l.server; ; {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		// A proxy's connection counts once it has said whom it is for, or one client could use up everybody's share.
		if s.isProxy(ipOf(conn.RemoteAddr())) || s.allowsHandshake(conn.RemoteAddr()) {
			if tcp, ok := conn.(*net.TCPConn); ok {
				_ = tcp.SetWriteBuffer(sendBuffer) // it fails only on a connection that is gone
			}
			return &tcpConn{Conn: conn, tls: l.tls}, nil
		}
		_ = conn.Close()
	}
}

func (s *server) allowsHandshake(client net.Addr) bool {
	allowed := s.gate.Handshake(client, !s.isProxy(ipOf(client)))
	if !allowed {
		s.options.Refused("handshakes")
	}
	return allowed
}

// tcpConn speaks TLS if the client starts to. Its Close sends nothing, so it never blocks.
type tcpConn struct {
	net.Conn
	tls *tls.Config
	// content and secure are set by the first Read, which in an HTTP server precedes all else.
	content net.Conn
	secure  bool
}

// tlsHandshake is the first byte of TLS, and of no HTTP request.
const tlsHandshake = 22

func (c *tcpConn) Read(p []byte) (int, error) {
	if c.content == nil {
		first := make([]byte, 1)
		if _, err := io.ReadFull(c.Conn, first); err != nil {
			return 0, err
		}
		c.content = peekedConn{c.Conn, io.MultiReader(bytes.NewReader(first), c.Conn)}
		if c.secure = first[0] == tlsHandshake; c.secure {
			c.content = tls.Server(c.content, c.tls)
		}
	}
	return c.content.Read(p)
}

func (c *tcpConn) Write(p []byte) (int, error) {
	if c.content == nil {
		return 0, net.ErrClosed
	}
	return c.content.Write(p)
}

type peekedConn struct {
	net.Conn
	all io.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.all.Read(p) }

func ipOf(address net.Addr) netip.Addr {
	parsed, _ := netip.ParseAddrPort(address.String())
	return parsed.Addr().Unmap().WithZone("")
}

// isProxy reports whether an address may speak plain WebSocket, and for others.
func (s *server) isProxy(address netip.Addr) bool {
	return address.IsLoopback() || slices.ContainsFunc(s.options.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(address) })
}

// mayBeProxied reports whether the settings or a request show a proxy.
func (s *server) mayBeProxied(r *http.Request) bool {
	return s.options.WebSocketURL != "" || !isLoopbackHost((&url.URL{Host: strings.ToLower(r.Host)}).Hostname()) ||
		slices.ContainsFunc([]string{"X-Forwarded-For", "X-Real-IP", "Forwarded", "Via"}, func(name string) bool { return r.Header.Get(name) != "" })
}

// clientOf returns whom a request is from. Each proxy appends its own peer to X-Forwarded-For, so
// all that is left of the last address that is no proxy's may be made up.
func (s *server) clientOf(peer net.Addr, header http.Header) net.Addr {
	hops := strings.Split(strings.Join(header.Values("X-Forwarded-For"), ","), ",")
	for _, text := range slices.Backward(hops) {
		text = strings.TrimSpace(text)
		hop, err := netip.ParseAddrPort(text)
		if address, bare := netip.ParseAddr(text); bare == nil {
			hop, err = netip.AddrPortFrom(address, 0), nil
		}
		if err != nil || !s.isProxy(ipOf(peer)) {
			break
		}
		peer = net.TCPAddrFromAddrPort(hop)
	}
	return peer
}
