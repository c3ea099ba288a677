//go:build !linux

package socket

import "net"

// Listen opens one plain socket.
func Listen(options Options) ([]net.PacketConn, error) { return listenPortable(options) }

// Adopt returns conn as it is.
func Adopt(conn net.PacketConn) net.PacketConn { return conn }

// withoutSegmentation has nothing to take out, since quic-go asks for it on Linux alone.
func withoutSegmentation(_, control []byte) (_ []byte, segment int) { return control, maxPacket }
