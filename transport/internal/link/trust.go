package link

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/cluster/stream"
)

// QUIC carries a TLS alert as an error code from 0x100 on.
const (
	alertBadCertificate = 0x100 + 42
	alertNoProtocol     = 0x100 + 120
)

var (
	errSecret   = errors.New("it has another cluster secret: set cluster.secret to the same value on every node")
	errProtocol = errors.New("it speaks another link protocol: run the same release on every node")
	errSilence  = errors.New("no answer: check that the node runs, and that UDP passes both ways between the nodes' peer addresses")
)

// trust is how nodes know each other. All derive the same key pair from the secret, and each end
// of a connection demands that the other signs the handshake with it. It is immutable.
type trust struct{ config *tls.Config }

func newTrust(secret []byte, version int) (*trust, error) {
	if len(secret) == 0 {
		return nil, errors.New("links between nodes need a secret: set cluster.secret")
	}
	seed, err := hkdf.Key(sha256.New, secret, nil, "worldmesh link", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	public := key.Public().(ed25519.PublicKey)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, key)
	if err != nil {
		return nil, err
	}
	return &trust{&tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		NextProtos:   []string{fmt.Sprint("worldmesh-link/", version)}, ServerName: "worldmesh",
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true,
		// Names, dates and authorities mean nothing here. Only the key does.
		InsecureSkipVerify: true, ClientAuth: tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errSecret
			}
			return nil
		},
	}}, nil
}

// streamWindow takes memory only while it is full. The connection's window has room for every
// stream's, so that a class which is not being read cannot block the others.
const streamWindow = 4 << 20

func listenConfig() *quic.Config {
	return &quic.Config{
		HandshakeIdleTimeout: dialTimeout, MaxIdleTimeout: idleTimeout,
		MaxIncomingStreams: -1, MaxIncomingUniStreams: int64(stream.Classes),
		InitialStreamReceiveWindow: streamWindow, MaxStreamReceiveWindow: streamWindow,
		InitialConnectionReceiveWindow: 2 * uint64(stream.Classes) * streamWindow,
		MaxConnectionReceiveWindow:     2 * uint64(stream.Classes) * streamWindow,
	}
}

func dialConfig() *quic.Config {
	return &quic.Config{MaxIdleTimeout: idleTimeout, KeepAlivePeriod: keepAlive, MaxIncomingStreams: -1, MaxIncomingUniStreams: -1}
}

// refusal returns the reason if either end turned the other away, and otherwise nil.
func refusal(err error) error {
	if failed, ok := errors.AsType[*quic.TransportError](err); ok {
		switch failed.ErrorCode {
		case alertBadCertificate:
			return errSecret
		case alertNoProtocol:
			return errProtocol
		}
	}
	return nil
}

// watchHandshake logs a connection that is refused, which the listener never shows.
func (l *Links) watchHandshake(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
	context.AfterFunc(ctx, func() {
		if why := refusal(context.Cause(ctx)); why != nil {
			l.complain("refused a link from another node", client.RemoteAddr.String(), why)
		}
	})
	return ctx, nil
}

// complain logs at most once a minute, since others decide how often there is cause.
func (l *Links) complain(what, from string, why error) {
	l.complaints.Do(func() { l.options.Log.Warn(what, "address", from, "error", why) })
}
