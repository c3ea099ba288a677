package socket

import (
	"crypto/tls"
	"os"
	"testing"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/ops/certificate"
	"github.com/worldmesh/worldmesh/internal/protocol"
)

func TestPlayersConnectionsHoldNoSegmentationBuffers(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv(noGSO, "")
	pem, err := certificate.Generate()
	must(err)
	pair, err := tls.X509KeyPair(pem, pem)
	must(err)
	sockets, err := Listen(Options{Address: "127.0.0.1:0", Count: 1, Traffic: new(protocol.Traffic)})
	must(err)
	transport := &quic.Transport{Conn: sockets[0]}
	defer func() { _, _ = transport.Close(), sockets[0].Close() }()
	security := &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"test"}, InsecureSkipVerify: true}
	listener, err := ListenQUIC(transport, security, Config())
	must(err)
	if left := os.Getenv(noGSO); left != "" {
		t.Errorf("%s is left at %q, which would slow the links between nodes", noGSO, left)
	}

	client, err := quic.DialAddr(t.Context(), listener.Addr().String(), security, Config())
	must(err)
	defer func() { _ = client.CloseWithError(0, "") }()
	accepted, err := listener.Accept(t.Context())
	must(err)
	if accepted.ConnectionState().GSO {
		t.Error("the connection uses segmentation offload")
	}
}
