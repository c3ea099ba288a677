// Package socket is the UDP under the server's QUIC.
//
// A connection's state is cold whenever it is woken, so the cost of a client is mostly its
// packets and wake-ups. On Linux the socket therefore reads a tick's inputs in one burst, writes
// many connections' packets in one system call, and can be split among several readers.
// Elsewhere it is a plain socket.
package socket

import (
	"crypto/rand"
	"net"
	"slices"
	"time"

	"github.com/quic-go/quic-go"
	"golang.org/x/net/ipv4"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

const (
	maxPacket = 1500
	// maxControl is more than a source address and an ECN mark take.
	maxControl = 128
)

// Options configure the sockets of one address.
type Options struct {
	Address string
	// Count is how many sockets share the address, where the system allows more than one.
	Count int
	// Portable asks for the plain socket on any system.
	Portable bool
	Traffic  *protocol.Traffic
	// NextTick, if not nil, returns when the first tick after a moment is due.
	NextTick func(after time.Time) time.Time
}

// counting is the portable socket.
//
// quic-go learns which address a packet was sent to, and replies from it, only through ReadBatch
// and WriteMsgUDP. On Windows it uses ReadFrom and WriteTo.
type counting struct {
	*net.UDPConn
	traffic *protocol.Traffic
}

func listenPortable(options Options) ([]net.PacketConn, error) {
	socket, err := bind(options.Address)
	if err != nil {
		return nil, err
	}
	return []net.PacketConn{&counting{socket, options.Traffic}}, nil
}

func bind(address string) (*net.UDPConn, error) {
	resolved, err := net.ResolveUDPAddr("udp", address)
	if err != nil {
		return nil, err
	}
	return net.ListenUDP("udp", resolved)
}

func (c *counting) ReadFrom(buffer []byte) (int, net.Addr, error) {
	n, from, err := c.UDPConn.ReadFrom(buffer)
	if err == nil {
		c.received(n)
	}
	return n, from, err
}

// ReadBatch reads one packet.
func (c *counting) ReadBatch(packets []ipv4.Message, _ int) (_ int, err error) {
	p := &packets[0]
	if p.N, p.NN, p.Flags, p.Addr, err = c.ReadMsgUDP(p.Buffers[0], p.OOB); err != nil {
		return 0, err
	}
	c.received(p.N)
	return 1, nil
}

func (c *counting) WriteTo(packet []byte, to net.Addr) (int, error) {
	c.sent(len(packet))
	return c.UDPConn.WriteTo(packet, to)
}

// WriteMsgUDP sends packets one by one.
func (c *counting) WriteMsgUDP(packets, control []byte, to *net.UDPAddr) (n, controlN int, err error) {
	var room [maxControl]byte
	kept, segment := withoutSegmentation(room[:0], control)
	for packet := range slices.Chunk(packets, segment) {
		c.sent(len(packet))
		if _, _, err := c.UDPConn.WriteMsgUDP(packet, kept, to); err != nil {
			return 0, 0, err
		}
	}
	return len(packets), len(control), nil
}

func (c *counting) received(bytes int) {
	c.traffic.PacketsIn.Add(1)
	c.traffic.WireBytesIn.Add(uint64(bytes))
}

func (c *counting) sent(bytes int) {
	c.traffic.PacketsOut.Add(1)
	c.traffic.WireBytesOut.Add(uint64(bytes))
}

// IDs makes the connection ids of socket Index of Count. The kernel picks a packet's socket by the
// first byte of its id, not by its sender, so a client whose address changes stays where it is.
type IDs struct{ Index, Count int }

// GenerateConnectionID implements quic.ConnectionIDGenerator.
func (g IDs) GenerateConnectionID() (quic.ConnectionID, error) {
	id := make([]byte, g.ConnectionIDLen())
	_, _ = rand.Read(id) // documented never to fail
	id[0] = byte(int(id[0])%(256/g.Count)*g.Count + g.Index)
	return quic.ConnectionIDFromBytes(id), nil
}

// ConnectionIDLen implements quic.ConnectionIDGenerator.
func (IDs) ConnectionIDLen() int { return 6 }
