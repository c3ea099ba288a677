package client

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/transport/internal/socket"
)

// Options say where to connect, and as whom. It is a plain value.
type Options struct {
	// Address is the HOST:PORT of the server, or of any node of a cluster. A ws:// or wss:// URL selects WebSocket.
	Address string
	// Transport is QUIC by default. WebSocket uses TLS, except to loopback without CertificateSHA256 or TLS.
	Transport Transport
	// Token comes from the game's login service, and Guest is a name for a server that admits
	// guests. Resume is the ResumeToken of an earlier client: it is tried first, and Token or Guest
	// whenever the session has ended.
	Token, Guest, Resume string
	// NewToken, if not nil, is asked for a token in place of Token for every login but the first,
	// since that one may have expired by then.
	NewToken func(ctx context.Context) (string, error)
	// CertificateSHA256, in hexadecimal, pins the server's certificate, and then the hashes that the
	// server names for other nodes are trusted too. Without it certificates are verified as TLS
	// says, or against the system's authorities if that is nil.
	CertificateSHA256 string
	TLS               *tls.Config
	Handlers          Handlers
	// Queued, if not nil, makes the client wait when the server is full, where it would otherwise be
	// refused. It is told the place every second or two: 1 is next. It must not block.
	Queued func(place, length int)
	// ReconnectFor is how long the client tries to get a lost connection back. Zero means two
	// minutes. With NoReconnect it ends with its first connection.
	ReconnectFor time.Duration
	NoReconnect  bool
}

type dialFunc func(ctx context.Context, address string, config *tls.Config) (*quic.Conn, error)

// Dial connects from a socket of its own and logs in. If the server refuses, the error wraps a
// *CloseError. ctx bounds only the call.
func Dial(ctx context.Context, options Options) (*Client, error) {
	return connect(ctx, options, func(ctx context.Context, address string, config *tls.Config) (*quic.Conn, error) {
		return quic.DialAddr(ctx, address, config, socket.Config())
	})
}

// Dialer connects any number of clients through one socket. Any goroutine may use it.
type Dialer struct{ transport quic.Transport }

// NewDialer returns a dialer that takes conn over. Do not use or close conn afterwards.
func NewDialer(conn net.PacketConn) *Dialer { return &Dialer{quic.Transport{Conn: socket.Adopt(conn)}} }

// Dial is like the function of that name. A WebSocket does not use the dialer's socket, and outlasts its Close.
func (d *Dialer) Dial(ctx context.Context, options Options) (*Client, error) {
	return connect(ctx, options, func(ctx context.Context, address string, config *tls.Config) (*quic.Conn, error) {
		resolved, err := net.ResolveUDPAddr("udp", address)
		if err != nil {
			return nil, err
		}
		return d.transport.Dial(ctx, resolved, config, socket.Config())
	})
}

// Close ends the dialer's clients without telling the server, and closes its socket.
func (d *Dialer) Close() error { return errors.Join(d.transport.Close(), d.transport.Conn.Close()) }

func connect(ctx context.Context, options Options, dial dialFunc) (*Client, error) {
	if err := cmp.Or(checkPin(options.CertificateSHA256), options.checkAddress()); err != nil {
		return nil, err
	}
	c := &Client{options: options, dial: dial}
	hello := protocol.Hello{Resume: options.Resume}
	if hello.Resume == "" {
		hello = options.credentials()
	}
	l, err := c.firstLogin(ctx, hello)
	if hasCode(err, CodeSessionEnded) && hello.Resume != "" && options.hasCredentials() {
		if hello, err = options.freshCredentials(ctx); err == nil {
			l, err = c.firstLogin(ctx, hello)
		}
	}
	if err != nil {
		return nil, err
	}
	c.life, c.end = context.WithCancelCause(context.Background())
	c.link, c.replica = l, newReplica(l.welcome, options.Handlers, nil)
	l.start()
	c.keeper.Go(func() { c.keep(l) })
	return c, nil
}

// busyAttempts is how often a first handshake is tried with a server that refuses it before reading it,
// as QUIC does when very many come at the same moment.
const busyAttempts = 8

func (c *Client) firstLogin(ctx context.Context, hello protocol.Hello) (*link, error) {
	for attempt := 1; ; attempt++ {
		l, err := c.shakeHands(ctx, c.options.Address, []string{c.options.CertificateSHA256})
		if err == nil {
			return l, l.login(ctx, hello)
		}
		if !errors.Is(err, errBusy) || c.options.NoReconnect || attempt == busyAttempts || !backOff(ctx, attempt) {
			return nil, err
		}
	}
}

// shakeHands returns a link that has yet to log in.
func (c *Client) shakeHands(ctx context.Context, address string, pins []string) (*link, error) {
	conn, err := c.open(ctx, address, pins)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", address, explain(err))
	}
	return &link{client: c, address: address, conn: conn, outgoing: outgoing{wake: make(chan struct{}, 1)}}, nil
}

func (c *Client) open(ctx context.Context, address string, pins []string) (connection, error) {
	if c.options.usesWebSocket() {
		return c.options.dialWebSocket(ctx, address, pins)
	}
	conn, err := c.dial(ctx, address, c.options.tlsConfig(address, pins))
	return &quicConnection{Conn: conn}, err
}

// login closes the link if it fails.
func (l *link) login(ctx context.Context, hello protocol.Hello) error {
	keep := context.AfterFunc(ctx, l.hangUp)
	err := l.greet(hello)
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		l.hangUp()
		return fmt.Errorf("logging in at %s: %w", l.address, explain(err))
	}
	return nil
}

func (l *link) hangUp() { l.conn.close(0, "") }

func (l *link) greet(hello protocol.Hello) (err error) {
	if err = l.conn.openStream(); err != nil {
		return err
	}
	l.messages, hello.Version = bufio.NewReaderSize(l, 256), protocol.Version
	if l.welcome != nil {
		hello.WorldSHA256 = l.welcome.WorldSHA256
	}
	if hello.Capabilities = []string{protocol.SpacesCapability, protocol.TransferCapability, protocol.RestCapability}; l.client.options.Queued != nil {
		hello.Capabilities = append(hello.Capabilities, protocol.QueueCapability)
	}
	if _, err = l.conn.Write(protocol.AppendFrame(nil, hello.Message())); err != nil {
		return err
	}
	message, err := l.awaitTurn()
	if err != nil {
		return err
	}
	if l.welcome, err = protocol.ReadWelcomeAfter(message, l.welcome); err != nil {
		return err
	}
	if message, err = protocol.ReadFrame(l.messages, protocol.MaxServerMessage); err != nil {
		return err
	}
	if message[0] != protocol.NodesMessage {
		return errors.New("the server's welcome is not followed by its nodes")
	}
	l.nodes, err = protocol.ReadNodes(message[1:])
	return err
}

// awaitTurn returns the first message that is not about the queue.
func (l *link) awaitTurn() ([]byte, error) {
	for tell := l.client.options.Queued; ; {
		message, err := protocol.ReadFrame(l.messages, protocol.MaxServerMessage)
		if err == nil && message[0] == protocol.CloseMessage {
			why, err := protocol.ReadRefusal(message[1:])
			if err != nil {
				return nil, err
			}
			return nil, &CloseError{Code: Code(why.Code), Reason: why.Reason}
		}
		if err != nil || message[0] != protocol.QueueMessage || tell == nil {
			return message, err
		}
		queued, err := protocol.ReadQueued(message[1:])
		if err != nil {
			return nil, err
		}
		tell(queued.Place, queued.Length)
	}
}

func (o *Options) hasCredentials() bool { return o.Token != "" || o.Guest != "" || o.NewToken != nil }

func (o *Options) credentials() protocol.Hello { return protocol.Hello{Token: o.Token, Guest: o.Guest} }

func (o *Options) freshCredentials(ctx context.Context) (hello protocol.Hello, err error) {
	if o.NewToken == nil {
		return o.credentials(), nil
	}
	if hello.Token, err = o.NewToken(ctx); err != nil {
		err = fmt.Errorf("getting a new login token: %w", err)
	}
	return hello, err
}
