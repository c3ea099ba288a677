//go:build !linux

package socket

import "net"

// Listen opens one plain socket.
func Listen(options Options) ([]net.PacketConn, error) { return listenPortable(options) }

// Adopt returns conn as it is.
func Adopt(conn net.PacketConn) net.PacketConn { return conn }
