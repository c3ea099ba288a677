package session

// Transferable is a Peer whose client can continue on another node's connection. Any goroutine may use it.
type Transferable interface {
	Peer
	// Suspend returns once nothing more goes into the input queue. It reports false if the connection is closing.
	// Resume undoes it, and Switch makes it final: that sends the client to its new connection, and ends this one.
	Suspend() (PeerState, bool)
	Resume()
	Switch()
	// Continue makes a connection that has had no welcome go on from where a suspended one was. It must come before
	// anything is sent.
	Continue(from PeerState, inputQueue *InputQueue)
}

// PeerState is what a connection has agreed with its client. It is a plain value, and may cross nodes.
type PeerState struct {
	Era     uint32
	MayRest bool
	// Descriptions has the hash of each space's that the client has.
	Descriptions map[string]string
	// Read counts the reliable inputs, and Invalid those of them that were refused while earlier ones waited.
	Read, Invalid uint64
}
