package protocol_test

import (
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/region"
)

func playRest(t *testing.T) namedSession {
	s := &script{t: t, mayRest: true}
	s.open(s.define)
	s.line = s.join("ada", region.Vec3{X: 100}, s)
	s.tick("the avatar's spawn")
	s.send("an input that stands still", "walk", walk{})
	s.tick("its confirmation")
	s.send("the same seven times more", "walk", slices.Repeat([]any{walk{}}, 7)...)

	before, next := s.withhold(), s.withhold()
	for range 15 {
		if !protocol.MayBeAtRest(next[0].data) {
			before, next = next, s.withhold()
		}
	}
	s.deliver("after some that are lost, the last snapshot before the rest", before[0])
	s.want(s.client.AtRest(), "false")
	s.deliver("the first snapshot with a rest block", next[0])
	s.want(s.client.AtRest(), "true")

	s.send("the same input again, which is now held", "walk", walk{})
	s.want(s.steps[len(s.steps)-1].Hex[:2], "04")
	for range 3 {
		s.tick("its confirmation, until that is acknowledged")
	}
	s.flush("the acknowledgement", nil)
	recorded := len(s.steps)
	for range protocol.RestTicks(s.engine.Rules().Period) {
		s.tick("the only snapshot in 400 ms")
	}
	s.want(len(s.steps)-recorded, "1")

	s.send("another input, which ends the hold", "walk", walk{1, 0})
	s.tick("the avatar moves, which ends the rest")
	s.want([]any{s.client.AtRest(), s.client.Body().Pos.X}, "[false 120]")
	return s.session("rest")
}
