package transport_test

import (
	"bytes"
	"net"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/network"
)

// resetToken returns what a node answers to a packet of one connection that it does not know.
// Whoever has that token can end the connection.
func resetToken(t *testing.T, n *node) []byte {
	t.Helper()
	socket, err := net.Dial("udp", n.Addr().String())
	must(t, err)
	defer func() { must(t, socket.Close()) }()
	must(t, socket.SetDeadline(time.Now().Add(patience)))
	const shortHeader, tokenBytes = 0x40, 16
	_, err = socket.Write(bytes.Repeat([]byte{shortHeader}, 100))
	must(t, err)
	answer := make([]byte, 1500)
	size, err := socket.Read(answer)
	must(t, err)
	return answer[size-tokenBytes : size]
}

func TestOneNodeCannotResetAnothersConnections(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	// Servers that run alone have no name.
	for _, names := range [][2]string{{"a", "b"}, {"", ""}} {
		first := s.node(names[0])
		second := s.node(names[1], func(o *network.ServerOptions) { o.DataDir = first.options.DataDir })
		token := resetToken(t, first)
		if bytes.Equal(token, resetToken(t, second)) {
			t.Errorf("the nodes %q, with one secret and one data folder, give the same token", names)
		}

		first.stop()
		restarted := s.node(names[0], func(o *network.ServerOptions) { o.Address, o.Sockets = first.Addr().String(), 3 })
		if !bytes.Equal(token, resetToken(t, restarted)) {
			t.Errorf("after a restart the node %q cannot reset its own old connections", names[0])
		}
	}
}
