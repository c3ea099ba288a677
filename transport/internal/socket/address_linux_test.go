package socket

import (
	"encoding/binary"
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"
)

func rawAddress(address netip.AddrPort, scope uint32) *unix.RawSockaddrInet6 {
	raw := &unix.RawSockaddrInet6{Family: unix.AF_INET6, Addr: address.Addr().As16(), Scope_id: scope}
	if binary.BigEndian.PutUint16(portOf(raw), address.Port()); address.Addr().Is4() {
		raw.Family, asIPv4(raw).Addr = unix.AF_INET, address.Addr().As4()
	}
	return raw
}

func TestSendersThatShareASlotKeepTheirOwnAddresses(t *testing.T) {
	var cache addressCache
	first := cache.of(rawAddress(netip.MustParseAddrPort("192.0.2.9:9"), 0))
	for port := range uint16(2 * len(cache)) {
		for text, scope := range map[string]uint32{"192.0.2.1": 0, "c000:201::": 0, "fe80::1%2": 2, "fe80::1%3": 3} {
			want := netip.AddrPortFrom(netip.MustParseAddr(text), port)
			if got := cache.of(rawAddress(want, scope)).AddrPort(); got != want {
				t.Fatalf("a packet from %s is taken for one from %s", want, got)
			}
		}
	}
	if first.String() != "192.0.2.9:9" {
		t.Errorf("an address that was handed out has become %s", first)
	}
}

func TestAKnownSenderMakesNoGarbage(t *testing.T) {
	var cache addressCache
	raw := rawAddress(netip.MustParseAddrPort("192.0.2.1:7"), 0)
	if n := testing.AllocsPerRun(10, func() { cache.of(raw) }); n != 0 {
		t.Errorf("%v allocations for each packet", n)
	}
}
