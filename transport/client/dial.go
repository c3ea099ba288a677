package client

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/wire"
	"github.com/worldmesh/worldmesh/transport/internal/socket"
)

// Options say where to connect, and as whom.
type Options struct {
	// Address is the server's HOST:PORT.
	Address string
	// Set one of these. Token comes from the game's login service, Guest is a name for a server
	// that admits guests, and Resume is the ResumeToken of a connection that was lost.
	Token, Guest, Resume string
	// CertificateSHA256, in hexadecimal, pins the server's certificate. Without it the certificate
	// is verified as TLS says, or against the system's authorities if that is nil.
	CertificateSHA256 string
	TLS               *tls.Config
	Handlers          Handlers
}

// Dial connects from a socket of its own and logs in. If the server refuses, the error is a *Closed.
func Dial(ctx context.Context, options Options) (*Client, error) {
	return connect(ctx, options, func(tlsConfig *tls.Config) (*quic.Conn, error) {
		return quic.DialAddr(ctx, options.Address, tlsConfig, socket.Config())
	})
}

// Dialer connects any number of clients through one socket. Any goroutine may use it.
type Dialer struct{ transport quic.Transport }

// NewDialer returns a dialer that takes conn over. Do not use or close conn afterwards.
func NewDialer(conn net.PacketConn) *Dialer { return &Dialer{quic.Transport{Conn: socket.Adopt(conn)}} }

// Dial is like the function of that name.
func (d *Dialer) Dial(ctx context.Context, options Options) (*Client, error) {
	return connect(ctx, options, func(tlsConfig *tls.Config) (*quic.Conn, error) {
		address, err := net.ResolveUDPAddr("udp", options.Address)
		if err != nil {
			return nil, err
		}
		return d.transport.Dial(ctx, address, tlsConfig, socket.Config())
	})
}

// Close drops the dialer's clients without a word to the server, and closes its socket.
func (d *Dialer) Close() error { return errors.Join(d.transport.Close(), d.transport.Conn.Close()) }

func connect(ctx context.Context, options Options, dial func(*tls.Config) (*quic.Conn, error)) (*Client, error) {
	tlsConfig, err := options.tlsConfig()
	if err != nil {
		return nil, err
	}
	conn, err := dial(tlsConfig)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", options.Address, explain(err))
	}
	c := &Client{conn: conn}
	messages, err := c.login(ctx, options)
	if err != nil {
		_ = conn.CloseWithError(0, "") // it cannot fail
		return nil, fmt.Errorf("logging in at %s: %w", options.Address, explain(err))
	}
	c.start(messages)
	return c, nil
}

func (c *Client) login(ctx context.Context, options Options) (*bufio.Reader, error) {
	var err error
	if c.stream, err = c.conn.OpenStreamSync(ctx); err != nil {
		return nil, err
	}
	interrupt := context.AfterFunc(ctx, func() { _ = c.stream.SetDeadline(time.Now()) })
	hello := wire.Hello{Version: wire.Version, Token: options.Token, Guest: options.Guest, Resume: options.Resume}
	messages := bufio.NewReaderSize(c.stream, 256)
	var welcome []byte
	if _, err = c.stream.Write(wire.AppendFrame(nil, hello.Message())); err == nil {
		welcome, err = wire.ReadFrame(messages, wire.MaxServerMessage)
	}
	if !interrupt() {
		return nil, context.Cause(ctx)
	}
	if err == nil {
		c.replica, err = NewReplica(welcome, options.Handlers)
	}
	return messages, err
}

func (o *Options) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS13}
	if o.TLS != nil {
		config = o.TLS.Clone()
	}
	config.NextProtos = []string{wire.ALPN}
	if host, _, err := net.SplitHostPort(o.Address); err == nil && config.ServerName == "" {
		config.ServerName = host
	}
	if o.CertificateSHA256 == "" {
		return config, nil
	}
	pin, err := hex.DecodeString(strings.ReplaceAll(o.CertificateSHA256, ":", ""))
	if err != nil || len(pin) != sha256.Size {
		return nil, errors.New("the certificate hash must be 64 hexadecimal digits, as the server prints at its start")
	}
	config.InsecureSkipVerify = true // the pin takes the place of an authority
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if hash := sha256.Sum256(state.PeerCertificates[0].Raw); !bytes.Equal(hash[:], pin) {
			return fmt.Errorf("the server's certificate has the hash %x, not the pinned one", hash)
		}
		return nil
	}
	return config, nil
}
