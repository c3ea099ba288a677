package session_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/world"
)

// listener keeps the messages of a connection.
type listener struct{ heard [][]byte }

func (*listener) SendSnapshot([]byte)          {}
func (l *listener) SendMessage(message []byte) { l.heard = append(l.heard, bytes.Clone(message)) }

func TestANoticeToACrowdOnAnotherNodeCrossesTheLinkOnce(t *testing.T) {
	w := newTown(t, compile(t).Rules(), a, b)
	crowd := make([]listener, 40)
	for i := range crowd {
		session := session.NewSession(w.rules, world.ID(i+1), nil)
		w.nodes[b].Host(session, fmt.Sprint("player", i))
		session.Connect(&crowd[i])
		w.nodes[a].Session(world.ID(i + 1))
	}
	w.deliverAll()
	w.sent = nil

	var notices [][]byte
	for tick := world.Tick(1); tick <= 3; tick++ {
		for n := range 10 {
			notices = append(notices, bytes.Repeat([]byte{byte(tick), byte(n)}, 4096))
		}
		for i := range crowd {
			for _, notice := range notices[len(notices)-10:] {
				w.nodes[a].Tell(world.ID(i+1), notice, tick, 1)
			}
		}
		w.nodes[a].Finished(tick)
		w.deliver(a, b)
		w.nodes[b].Finished(tick)
	}
	for i := range crowd {
		if !slices.EqualFunc(crowd[i].heard, notices, bytes.Equal) {
			t.Fatalf("player %d did not hear the %d notices in order, but %d", i, len(notices), len(crowd[i].heard))
		}
	}
	if sent, once := len(slices.Concat(w.sent...)), len(slices.Concat(notices...)); sent > 2*once {
		t.Errorf("%d bytes of notices took %d on the link", once, sent)
	}
}
