// Package socket is the UDP socket under the server's QUIC.
package socket

import (
	"net"

	"golang.org/x/net/ipv4"

	"github.com/worldmesh/worldmesh/internal/wire"
)

// Listen opens a socket that counts its packets in traffic.
func Listen(address string, traffic *wire.Traffic) (net.PacketConn, error) {
	resolved, err := net.ResolveUDPAddr("udp", address)
	if err != nil {
		return nil, err
	}
	conn, err := net.ListenUDP("udp", resolved)
	if err != nil {
		return nil, err
	}
	return &counting{UDPConn: conn, batches: ipv4.NewPacketConn(conn), traffic: traffic}, nil
}

type counting struct {
	*net.UDPConn
	batches *ipv4.PacketConn
	traffic *wire.Traffic
}

func (c *counting) ReadBatch(messages []ipv4.Message, flags int) (int, error) {
	n, err := c.batches.ReadBatch(messages, flags)
	for i := range n {
		c.traffic.PacketsIn.Add(1)
		c.traffic.WireBytesIn.Add(uint64(messages[i].N))
	}
	return n, err
}

func (c *counting) WriteMsgUDP(packet, oob []byte, to *net.UDPAddr) (int, int, error) {
	c.traffic.PacketsOut.Add(1)
	c.traffic.WireBytesOut.Add(uint64(len(packet)))
	return c.UDPConn.WriteMsgUDP(packet, oob, to)
}
