package testkit

import (
	"net"
	"testing"
)

// ListenBoth opens one port of 127.0.0.1 for TCP and UDP, until the test ends.
func ListenBoth(t testing.TB) (tcp net.Listener, udp net.PacketConn) {
	t.Helper()
	Eventually(t, "a port is free for both TCP and UDP", func() bool {
		var err error
		tcp, err = net.Listen("tcp", "127.0.0.1:0")
		Must(t, err)
		if udp, err = net.ListenPacket("udp", tcp.Addr().String()); err != nil {
			Must(t, tcp.Close())
		}
		return err == nil
	})
	t.Cleanup(func() { _, _ = tcp.Close(), udp.Close() })
	return tcp, udp
}
