package transport

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/testutils/simnet"
)

// quicQueue is the length that safeUnproven assumes of quic-go's private queue of datagrams.
const quicQueue = safeUnproven + 2

// largeDatagram needs a packet to itself.
const largeDatagram = 1000

// countingSocket counts the packets that can hold a large datagram.
type countingSocket struct {
	net.PacketConn
	large atomic.Int32
}

func (s *countingSocket) WriteTo(packet []byte, to net.Addr) (int, error) {
	if len(packet) >= largeDatagram {
		s.large.Add(1)
	}
	return s.PacketConn.WriteTo(packet, to)
}

// If quic-go's queue were shorter than quicQueue, a slow client would block its region's tick.
func TestQUICQueuesAsManyDatagramsAsTheWindowAssumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		network, link := &simnet.Simnet{Router: &simnet.PerfectRouter{}}, simnet.NodeBiDiLinkSettings{Latency: 10 * time.Millisecond}
		far := network.NewEndpoint(&net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}, link)
		near := &countingSocket{PacketConn: network.NewEndpoint(&net.UDPAddr{IP: net.IPv4(127, 0, 0, 2), Port: 2}, link)}
		defer func() { _ = network.Close() }()
		server, dialer := &quic.Transport{Conn: far}, &quic.Transport{Conn: near}
		defer func() { _, _ = dialer.Close(), server.Close() }()

		public, private, err := ed25519.GenerateKey(nil)
		must(err)
		certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
		must(err)
		secure := &tls.Config{
			Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
			NextProtos:   []string{"test"}, InsecureSkipVerify: true,
		}
		settings := &quic.Config{EnableDatagrams: true, DisablePathMTUDiscovery: true}
		_, err = server.Listen(secure, settings)
		must(err)
		conn, err := dialer.Dial(t.Context(), far.LocalAddr(), secure, settings)
		must(err)
		time.Sleep(time.Second) // the last packets of the handshake
		near.large.Store(0)

		// Time stands still, so nothing is acknowledged, and what was accepted but not sent is queued.
		var accepted atomic.Int32
		go func() {
			for accepted.Load() < 100*quicQueue && conn.SendDatagram(make([]byte, largeDatagram)) == nil {
				accepted.Add(1)
			}
		}()
		synctest.Wait()
		if queued := accepted.Load() - near.large.Load(); queued != quicQueue {
			t.Errorf("quic-go queues %d datagrams, not %d: change safeUnproven", queued, quicQueue)
		}
	})
}
