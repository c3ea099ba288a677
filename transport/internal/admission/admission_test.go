package admission

import (
	"fmt"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/network"
)

var limits = network.Limits{Connections: 1000, ConnectionsPerAddress: 8, HandshakesPerSecond: 100, LoginsPerSecond: 50}

func from(ip string) net.Addr { return &net.UDPAddr{IP: net.ParseIP(ip), Port: 1} }

// enter returns the limit that refuses an address, or "".
func enter(g *Gate, ip string, stay bool) string {
	leave, refusal := g.Enter(from(ip))
	if refusal != nil {
		return refusal.Limit
	}
	if !stay {
		leave()
	}
	return ""
}

func count(allowed func() bool) (n int) {
	for range 1000 {
		if allowed() {
			n++
		}
	}
	return n
}

func TestConnectionsCountByIPv4AddressAndIPv6Prefix(t *testing.T) {
	g := New(limits)
	for i := range limits.ConnectionsPerAddress {
		for _, ip := range []string{"192.0.2.1", fmt.Sprintf("2001:db8:0:1:%d::1", i), "127.0.0.1", "::1"} {
			if limit := enter(g, ip, true); limit != "" {
				t.Fatalf("%s was refused for %s", ip, limit)
			}
		}
	}
	for ip, want := range map[string]string{
		"192.0.2.1": "address_connections", "::ffff:192.0.2.1": "address_connections", "2001:db8:0:1:ffff::9": "address_connections",
		"192.0.2.2": "", "2001:db8:0:2::1": "", "127.0.0.1": "", "::1": "",
	} {
		if got := enter(g, ip, true); got != want {
			t.Errorf("%s was refused for %q, want %q", ip, got, want)
		}
	}
}

func TestAFloodFromOneAddressLeavesOthersTheirShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(limits)
		logins := count(func() bool { return enter(g, "192.0.2.1", false) == "" })
		handshakes := count(func() bool { return g.Handshake(from("192.0.2.1"), true) })
		unproven := count(func() bool { return !g.MustProve() && g.Handshake(from("192.0.2.2"), false) })
		if logins != 16 || handshakes != 32 || unproven != 50 || enter(g, "192.0.2.1", false) != "address_logins" {
			t.Errorf("a flood got %d logins, %d handshakes and %d without proof", logins, handshakes, unproven)
		}
		// Its address may have been forged above.
		if !g.Handshake(from("192.0.2.2"), true) || enter(g, "192.0.2.2", false) != "" {
			t.Error("another address was refused")
		}
		time.Sleep(time.Second)
		if n := count(func() bool { return enter(g, "192.0.2.1", false) == "" }); n != 1 {
			t.Errorf("a second later the flood got %d logins", n)
		}
	})
}

func TestAnAddressIsForgottenOnceNothingIsHeldAgainstIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(limits)
		enter(g, "192.0.2.1", true)
		enter(g, "192.0.2.2", false)
		for _, want := range []int{2, 1} {
			if g.Sweep(); len(g.sources) != want {
				t.Errorf("%d addresses are remembered, want %d", len(g.sources), want)
			}
			time.Sleep(time.Minute)
		}
	})
}
