package local_test

import (
	"testing"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

// resting is a player who has stood still beside a monster for some seconds, and keeps sending the same input.
type resting struct {
	*arena
	*player
	monster  region.ID
	down, up int
}

func newResting(t *testing.T) *resting {
	t.Helper()
	r := &resting{arena: newArena(t, nil)}
	r.player, r.monster = r.join("ann", vec{X: 500, Y: 500}), r.spawn(vec{X: 600, Y: 500}, being{Health: 9})
	r.MayRest, r.held = true, &walk{Aim: 1}
	r.connect()
	if r.step(100); !r.Replica.AtRest() {
		t.Fatal("the view is not at rest")
	}
	// The next heartbeat is then as far off as it can be.
	for r.down = 0; r.down == 0; {
		r.step(1)
	}
	r.down, r.up = 0, 0
	return r
}

func (r *resting) connect() {
	count := func(n *int) network {
		return func(_ []byte, tick world.Tick) []world.Tick { *n++; return []world.Tick{tick} }
	}
	r.Down, r.Up = count(&r.down), count(&r.up)
}

// getsInput reports whether the game is given the player's input.
func (r *resting) getsInput() bool {
	r.as(r.id, func(_ *region.Ctx, b *being) { b.Aim = 0 })
	r.step(2)
	_, state := r.get(r.id)
	return state.Aim == 1
}

func TestNextToNothingIsSentToOrFromAPlayerAtRest(t *testing.T) {
	r := newResting(t)
	if r.step(360); r.down != 30 || r.up != 10 {
		t.Errorf("%d datagrams down and %d up in 360 ticks", r.down, r.up)
	}
	if behind := float64(r.tick()) - r.Replica.ScreenTick(r.Time(r.tick())); behind < 0.9 || behind > 1.1 {
		t.Errorf("the screen is %.1f ticks behind", behind)
	}
}

func TestTheGameGetsAHeldInputForAsLongAsThePlayerSendsIt(t *testing.T) {
	r := newResting(t)
	if !r.getsInput() || r.up > 0 {
		t.Errorf("the input is not held: %d datagrams were sent", r.up)
	}
	r.held, r.Up = nil, dead // the first word of it is lost
	r.step(3)
	r.connect()
	if r.step(3); r.getsInput() {
		t.Error("the input is still held")
	}
}

func TestAHeldInputFollowsItsAvatarAndEndsWithItsLink(t *testing.T) {
	r := newResting(t)
	r.Down = dead
	r.as(r.id, func(_ *region.Ctx, b *being) { b.Drift = vec{X: -50} })
	if r.step(15); r.handoffs[r.id] == 0 || !r.getsInput() {
		t.Errorf("the input is not held after %d handoffs", r.handoffs[r.id])
	}
	if r.step(15); r.getsInput() {
		t.Error("the input is held for a client that has stopped answering")
	}
}

func TestAnInputOnEverySecondTickIsNotHeld(t *testing.T) {
	r := newResting(t)
	for range 30 {
		r.held = nil
		r.step(1)
		r.held = &walk{Aim: 1}
		r.step(1)
	}
	if r.up < 28 {
		t.Errorf("only %d datagrams were sent for 30 inputs", r.up)
	}
}

func TestAChangeEndsARestAtOnceEvenIfItsSnapshotsAreLost(t *testing.T) {
	for _, lost := range []int{0, 20} {
		r := newResting(t)
		r.as(r.monster, func(_ *region.Ctx, b *being) { b.Health-- })
		if lost > 0 {
			r.Down = dead
			r.step(lost)
			r.connect()
			r.step(3) // until it acknowledges
		}
		r.step(1)
		r.wantCurrent(r.player, r.monster)
	}
}

func TestTheFirstInputAfterARestRunsAtOnceOrIsRepeated(t *testing.T) {
	for _, lost := range []bool{false, true} {
		r := newResting(t)
		if r.held = &(walk{X: 10}); lost {
			r.Up = dead
			r.step(1)
			r.connect()
			r.held = nil
			r.step(1)
		}
		if r.step(1); r.Replica.Body().Pos.X != 510 {
			t.Errorf("with loss %t, the avatar is at %v", lost, r.Replica.Body().Pos)
		}
	}
}

func TestANoticeDoesNotWaitForTheHeartbeatOfARest(t *testing.T) {
	r := newResting(t)
	r.as(r.monster, func(c *region.Ctx, _ *being) { r.decree.Multicast(c, word{1}) })
	if r.step(2); len(r.notices) != 1 {
		t.Errorf("%d notices have come", len(r.notices))
	}
}

func TestAViewWithSomethingThatGlidesDoesNotRest(t *testing.T) {
	r := newResting(t)
	r.as(r.monster, func(_ *region.Ctx, b *being) { b.Drift = vec{X: 5} })
	r.step(5)
	r.down = 0
	if r.step(100); r.down != 100 || r.Replica.AtRest() {
		t.Errorf("%d snapshots in 100 ticks", r.down)
	}
}

func TestALongRestIsNotTakenForCongestion(t *testing.T) {
	r := newResting(t)
	r.step(300)
	for n := range 200 {
		r.spawn(vec{X: 700, Y: float64(500 + n)}, being{Restless: true})
	}
	r.step(5)
	r.views.Postponed = 0
	if r.step(15); r.views.Postponed > 0 {
		t.Errorf("%d records were put off", r.views.Postponed)
	}
}
