package socket

import (
	"encoding/binary"
	"hash/maphash"
	"net"
	"strconv"

	"golang.org/x/sys/unix"
)

// addressCache gives the packets of one sender the same *net.UDPAddr, which nobody may change. One for each
// packet would be an eighth of the server's garbage. Senders that share a slot only replace each other's.
// One goroutine may use it.
type addressCache [1 << 12]*cachedAddress

type cachedAddress struct {
	sender  sender
	address net.UDPAddr
}

// sender has no padding, so it is hashed in one piece.
type sender struct {
	ip           [16]byte
	scope        uint32
	family, port uint16
}

var senderSeed = maphash.MakeSeed()

func (c *addressCache) of(raw *unix.RawSockaddrInet6) *net.UDPAddr {
	from, size := sender{family: raw.Family, port: binary.BigEndian.Uint16(portOf(raw))}, net.IPv6len
	if raw.Family == unix.AF_INET {
		size = copy(from.ip[:], asIPv4(raw).Addr[:])
	} else {
		from.ip, from.scope = raw.Addr, raw.Scope_id
	}
	slot := &c[maphash.Comparable(senderSeed, from)%uint64(len(c))]
	if *slot == nil || (*slot).sender != from {
		fresh := &cachedAddress{sender: from}
		fresh.address = net.UDPAddr{IP: fresh.sender.ip[:size:size], Port: int(from.port)}
		if from.scope != 0 {
			fresh.address.Zone = strconv.Itoa(int(from.scope))
		}
		*slot = fresh
	}
	return &(*slot).address
}
