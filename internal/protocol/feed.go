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
