package session

import (
	"unsafe"

	"github.com/worldmesh/worldmesh/internal/base/prefetch"
	"github.com/worldmesh/worldmesh/internal/replication"
)

const (
	clientStateHeadBytes = int(unsafe.Offsetof(ClientState{}.view))
	inputQueueHotBytes   = int(unsafe.Offsetof(InputQueue{}.serial))
	sinkHotBytes         = 128
)

// PrefetchInputs readies the client states that Collect will be given next, in order. A client state
// leads to its queue and that to its inputs, so each is fetched in three stages, as its turn comes
// closer.
func PrefetchInputs(next []*ClientState) {
	const stage = 6
	if s := ahead(next, 3*stage); s != nil {
		prefetch.Value(s, clientStateHeadBytes)
	}
	if s := ahead(next, 2*stage); s != nil {
		prefetch.Value(s.inputQueue, inputQueueHotBytes)
	}
	if s := ahead(next, stage); s != nil && s.inputQueue != nil {
		prefetch.Slice(s.inputQueue.inputs.from(s.inputQueue.inputs.read.Load())[:1])
	}
}

// PrefetchViews is PrefetchInputs for Replicate.
func PrefetchViews(next []*ClientState) {
	if s := ahead(next, 2); s != nil {
		prefetch.Value(s.inputQueue, inputQueueHotBytes)
	}
	if s := ahead(next, 1); s != nil && s.inputQueue != nil {
		s.view.Prefetch()
		prefetch.Value(s.inputQueue.sinkMemory, sinkHotBytes)
		prefetch.Slice(s.inputQueue.inputs.from(s.inputQueue.inputs.written.Load())[:1])
	}
	// The longest goes last, or the others would wait for room among the processor's outstanding loads.
	if s := ahead(next, 3); s != nil {
		prefetch.Value(s, clientStateHeadBytes+replication.HotBytes)
	}
}

func ahead(clientStates []*ClientState, n int) *ClientState {
	if n < len(clientStates) {
		return clientStates[n]
	}
	return nil
}
