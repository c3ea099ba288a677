package session_test

import (
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
)

func TestStateMessagesThatOvertakeEachOtherReachTheClientInOrder(t *testing.T) {
	var client listener
	queue := session.NewSession(compile(t).Rules(), ann, nil).Connect(&client)
	for _, n := range []uint16{1, 0, 2, 6, 4, 5, 3, 8} { // across the wrap
		queue.SendState([]byte{byte(n)}, protocol.FirstSeq+n)
	}
	if got := slices.Concat(client.heard...); !slices.Equal(got, []byte{0, 1, 2, 3, 4, 5, 6}) {
		t.Errorf("the client got %v", got)
	}
}
