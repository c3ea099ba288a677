package transport_test

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/transport/client"
)

// nat forwards one client's packets to a server, from a port that can change.
type nat struct {
	inside  net.PacketConn
	outside atomic.Pointer[net.UDPConn]
	client  atomic.Pointer[net.Addr]
	server  *net.UDPAddr
	tasks   sync.WaitGroup
}

func newNAT(t *testing.T, server string) *nat {
	n := &nat{}
	var err error
	n.server, err = net.ResolveUDPAddr("udp", server)
	must(t, err)
	n.inside, err = net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	n.rebind(t)
	n.tasks.Go(func() {
		for packet := make([]byte, 1500); ; {
			size, from, err := n.inside.ReadFrom(packet)
			if err != nil {
				return
			}
			n.client.Store(&from)
			_, _ = n.outside.Load().Write(packet[:size])
		}
	})
	t.Cleanup(func() {
		_, _ = n.inside.Close(), n.outside.Load().Close()
		n.tasks.Wait()
	})
	return n
}

func (n *nat) rebind(t *testing.T) {
	outside, err := net.DialUDP("udp", nil, n.server)
	must(t, err)
	if old := n.outside.Swap(outside); old != nil {
		must(t, old.Close())
	}
	n.tasks.Go(func() {
		for packet := make([]byte, 1500); ; {
			size, err := outside.Read(packet)
			if err != nil {
				return
			}
			_, _ = n.inside.WriteTo(packet[:size], *n.client.Load())
		}
	})
}

func TestAClientWhoseAddressChangesPlaysOnWithAnySocket(t *testing.T) {
	for name, sockets := range map[string]int{"one": 1, "five": 5, "plain": 0} {
		t.Run(name, func(t *testing.T) {
			cfg := settings(t)
			cfg.Server.Sockets, cfg.Server.PlainSocket = sockets, sockets == 0
			s, err := tryStart(t, cfg)
			must(t, err)
			status := s.Status()
			// With five sockets, a kernel that chose by address would misplace four in five.
			for i := range 6 {
				through := newNAT(t, status.Address)
				c, err := client.Dial(bounded(t), client.Options{
					Address: through.inside.LocalAddr().String(), Guest: fmt.Sprint("p", i), CertificateSHA256: status.CertificateSHA256,
				})
				must(t, err)
				addUpTo(t, c, 5)
				through.rebind(t)
				addUpTo(t, c, 40)
				c.Close()
			}

			cfg.Server.Listen, cfg.Store.Data = status.Address, t.TempDir()
			if _, err := tryStart(t, cfg); err == nil || !strings.Contains(err.Error(), "choose another with --listen") {
				t.Fatalf("a second server on the address got %v", err)
			}
		})
	}
}

// addUpTo sends inputs until the client has seen the server add them up to total.
func addUpTo(t *testing.T, c *client.Client, total float64) {
	t.Helper()
	for deadline, seen := time.Now().Add(patience), 0.0; seen < total; time.Sleep(5 * time.Millisecond) {
		must(t, c.Send("add", addend{1}))
		c.Do(func(r *client.Replica) {
			if r.Self() != nil {
				seen = r.Self().Float("Total")
			}
		})
		if time.Now().After(deadline) {
			t.Fatalf("the total is %v, not %v", seen, total)
		}
	}
}
