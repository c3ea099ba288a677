package membership

import (
	"iter"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/engine"
)

// headerSize is what write puts before a frame's body.
const headerSize = 5*8 + 1

// Messages yields the type and size of each message in a sound frame, for counting traffic.
func Messages(frame []byte) iter.Seq2[string, int] {
	if r := codec.NewReader(frame); r.U64() == 0 { // package peers has made it
		return func(yield func(string, int) bool) { yield("instances", len(frame)) }
	}
	name, body := "join", frame[headerSize:]
	switch frame[headerSize-1] {
	case engineFrame:
		return engine.Messages(body)
	case bulkFrame:
		return engine.Messages(body[8:])
	case beatFrame, ticksCountFrame, bulkCountFrame:
		name = "heartbeat"
	case stampFrame:
		name = "stamp"
	}
	return func(yield func(string, int) bool) { yield(name, len(body)) }
}
