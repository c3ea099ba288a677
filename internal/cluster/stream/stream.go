// Package stream names the classes of traffic between nodes. A link gives each a QUIC stream of its own.
package stream

// Class is a kind of traffic between two nodes. Frames of one class arrive in order, and never wait
// for those of another. When the network is full, the lower class goes first.
type Class uint8

const (
	// Control is the heartbeats.
	Control Class = iota
	// Ticks is all that is not in another class: ghosts, handoffs, inputs, snapshots and requests.
	Ticks
	// Bulk is what grows with the world: migrations, and the answers to barrier queries, such as checkpoints.
	Bulk
	// Classes is how many there are.
	Classes
)
