package world

// Limits on what a game declares and sends. They apply to a value both packed and on the wire.
const (
	// MaxStateBytes bounds the memory of a kind's own state, and MaxComponents how many it has beside that.
	MaxStateBytes = 64 << 10
	MaxComponents = 64
	// MaxComponentBytes bounds the value of one component.
	MaxComponentBytes = 4 << 20
	// MaxRecordBytes bounds the fields of an entity that are sent inside snapshots, so that a datagram
	// holds them all. One that can take more than MaxSmallFieldBytes is sent as differences instead.
	MaxRecordBytes     = 960
	MaxSmallFieldBytes = 288
	// MaxInputBytes bounds an input that is sent on every tick, and MaxRequestBytes a reliable one.
	MaxInputBytes   = 120
	MaxRequestBytes = 64 << 10
	// MaxMessageBytes bounds an event, a notice, and a service's request and reply.
	MaxMessageBytes = 1 << 20
)

// Emptied returns a list for use on the next tick. It lets go of the memory that a burst has left, such as the
// first tick of a world of a million.
func Emptied[T any](list []T) []T {
	if cap(list) > 8*len(list)+4096 {
		return nil
	}
	return list[:0]
}
