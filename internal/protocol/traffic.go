package protocol

import "sync/atomic"

// Traffic counts what a server's transport has carried, apart from the bytes of snapshots, which
// regions count. Any goroutine may use it.
type Traffic struct {
	// Payload bytes from clients, by message.
	InputBytes, RequestBytes, RelayBytes atomic.Uint64
	// MessageBytes is the payload sent on streams: welcomes and reliable notices.
	MessageBytes atomic.Uint64
	// UDP packets, and their bytes with QUIC's share. A WebSocket message counts as one.
	PacketsIn, PacketsOut, WireBytesIn, WireBytesOut atomic.Uint64
	// DroppedSnapshots counts datagrams that a connection had no room for.
	DroppedSnapshots atomic.Uint64
	// RelayedSnapshots counts the datagrams that have come from another node.
	RelayedSnapshots atomic.Uint64
	// Invitations counts the clients that were asked to connect to another node, and Transfers those that have come to this one.
	Invitations, Transfers atomic.Uint64
	// DroppedNotices counts unreliable notices that a client was too far behind for.
	DroppedNotices atomic.Uint64
}
