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
	"syscall"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/wire"
)

// Options configure the sockets of one address.
type Options struct {
	Address string
	// Count is how many sockets share the address, where the system allows more than one.
	Count int
	// Portable asks for the plain socket on any system.
	Portable bool
	Traffic  *wire.Traffic
	// NextTick, if not nil, returns when the first tick after a moment is due.
	NextTick func(after time.Time) time.Time
}

// counting is the portable socket.
type counting struct {
	net.PacketConn
	socket  *net.UDPConn
	traffic *wire.Traffic
}

func listenPortable(options Options) ([]net.PacketConn, error) {
	socket, err := bind(options.Address)
	if err != nil {
		return nil, err
	}
	return []net.PacketConn{&counting{socket, socket, options.Traffic}}, nil
}

func bind(address string) (*net.UDPConn, error) {
	resolved, err := net.ResolveUDPAddr("udp", address)
	if err != nil {
		return nil, err
	}
	return net.ListenUDP("udp", resolved)
}

func (c *counting) ReadFrom(buffer []byte) (int, net.Addr, error) {
	n, from, err := c.socket.ReadFrom(buffer)
	if err == nil {
		c.traffic.PacketsIn.Add(1)
		c.traffic.WireBytesIn.Add(uint64(n))
	}
	return n, from, err
}

func (c *counting) WriteTo(packet []byte, to net.Addr) (int, error) {
	c.traffic.PacketsOut.Add(1)
	c.traffic.WireBytesOut.Add(uint64(len(packet)))
	return c.socket.WriteTo(packet, to)
}

func (c *counting) SetReadBuffer(size int) error          { return c.socket.SetReadBuffer(size) }
func (c *counting) SetWriteBuffer(size int) error         { return c.socket.SetWriteBuffer(size) }
func (c *counting) SyscallConn() (syscall.RawConn, error) { return c.socket.SyscallConn() }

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
