package engine

import (
	"iter"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/session"
)

var messageNames = map[byte]string{
	batchMessage: "batch", farMessage: "far", scheduleMessage: "schedule", migrationMessage: "migration", roundMessage: "round", markMessage: "mark",
	progressMessage: "durable", durableMessage: "durable", joinMessage: "join", replyMessage: "reply", sessionMessage: "play",
	barrierMessage: "rpc", rpcMessage: "rpc", bulkRPCMessage: "rpc",
}

// Messages yields the type and size of each message in a frame, for counting traffic.
func Messages(frame []byte) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		r := codec.NewReader(frame)
		for r.Uvarint(); r.Len() > 0 && r.Err() == nil; {
			before, kind, body := r.Len(), r.U8(), r.Bytes()
			name := messageNames[kind]
			if kind == sessionMessage && session.IsDirectoryMessage(body) {
				name = "session"
			}
			if !yield(name, before-r.Len()) {
				return
			}
		}
	}
}
