package transport_test

import (
	"net"
	"testing"

	"github.com/worldmesh/worldmesh/internal/node/network"
	"github.com/worldmesh/worldmesh/transport/client"
)

// Linux has every address of 127/8, and by itself answers a client at 127.0.0.1 from 127.0.0.1.
func TestAWildcardRepliesFromTheAddressThatWasDialled(t *testing.T) {
	t.Parallel()
	for name, sockets := range map[string]int{"one": 1, "five": 5, "plain": 0} {
		t.Run(name, func(t *testing.T) {
			n := newStage(t).node("a", func(o *network.ServerOptions) {
				o.Address, o.Sockets, o.PlainSocket = ":0", sockets, sockets == 0
			})
			_, port, err := net.SplitHostPort(n.Addr().String())
			must(t, err)
			for _, host := range []string{"127.0.0.2", "127.0.0.3"} {
				// Like a browser, a NAT takes replies only from where it has sent to.
				through := newNAT(t, net.JoinHostPort(host, port))
				c, err := client.Dial(bounded(t), client.Options{
					Address: through.inside.LocalAddr().String(), Guest: "ann", CertificateSHA256: n.Endpoint().CertificateSHA256,
				})
				must(t, err)
				c.Close()
			}
			for _, counts := range [][2]uint64{
				{n.traffic.PacketsIn.Load(), n.traffic.WireBytesIn.Load()}, {n.traffic.PacketsOut.Load(), n.traffic.WireBytesOut.Load()},
			} {
				if packets, bytes := counts[0], counts[1]; packets < 4 || bytes < 2400 {
					t.Errorf("two logins were counted as %d packets and %d bytes", packets, bytes)
				}
			}
		})
	}
}
