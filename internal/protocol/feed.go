package protocol

import "time"

// Feed is a client's end of the protocol, without a connection. It belongs to whoever may use its
// replica, and keeps none of the bytes. An error means that the server does not speak the protocol.
type Feed interface {
	// ReceiveDatagram applies a datagram that arrived at now.
	ReceiveDatagram(datagram []byte, now time.Time) error
	// ReceiveMessage applies a message from the stream, after the first welcome.
	ReceiveMessage(message []byte) error
	// Flush hands over all that is waiting to be sent. The functions must not keep their argument.
	Flush(now time.Time, datagram, message func([]byte))
}

// offline is package client's. It is kept here so that client exports nothing with internal types.
var offline any

// SetOffline is called once, by package client's init.
func SetOffline[Replica, Handlers any](newReplica func(*Welcome, Handlers) (*Replica, Feed)) {
	offline = newReplica
}

// Offline returns a client.Replica that has no connection, and the feed that drives it, for the
// simulator and regiontest. Handlers is client.Handlers. The code is in transport/client/feed.go.
func Offline[Replica, Handlers any](welcome *Welcome, handlers Handlers) (*Replica, Feed) {
	newReplica, _ := offline.(func(*Welcome, Handlers) (*Replica, Feed))
	return newReplica(welcome, handlers)
}
