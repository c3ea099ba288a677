package session_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
)

func TestAHeldInputDoesNotOutlastOneThatIsRefused(t *testing.T) {
	rules := compile(t).Rules()
	near, far := newEndpoint(rules), newEndpoint(rules)
	relay := session.NewRelayQueue(rules, func(message []byte) {
		if err := far.TakeRelayed(message); err != nil {
			t.Error(err)
		}
	})
	for queue, d := range map[*session.InputQueue]*endpoint{near.InputQueue: near, relay: far} {
		var perTick []int
		tick := func() { perTick = append(perTick, len(d.collect().Inputs)) }
		held := counts(0)
		held.Held, held.MayRest = true, true
		if err := queue.ReceiveInputs(held); err != nil {
			t.Fatal(err)
		}
		tick()
		tick()
		notANumber := &protocol.Inputs{Newest: held.Newest + 1, Count: 1, MayRest: true}
		notANumber.Items[0] = []byte("\x01\x00\x00\xc0\x7f\x00\x00")
		if err := queue.ReceiveInputs(notANumber); !errors.Is(err, session.ErrInvalid) {
			t.Fatalf("the bad input gave %v", err)
		}
		tick()
		if tick(); !slices.Equal(perTick, []int{1, 1, 0, 0}) {
			t.Errorf("relayed %t: the game has had %v inputs on its ticks", d == far, perTick)
		}
	}
}
