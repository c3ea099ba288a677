package node_test

import (
	"slices"
	"testing"
	"time"
)

// Ended and Exists leave these nodes to the timeout, as a firewall that blocks TCP does.
func (*process) Ended(uint64) (time.Duration, bool) { return 0, false }
func (*process) Exists(uint64) bool                 { return false }

// starve gives a process so little CPU that frames take longer than the timeout to be read, although
// it never stands still for long.
func (p *process) starve() { p.starved = failureTimeout / 4 }

func TestStarvedNodeDoesNotTakeOthersForDead(t *testing.T) {
	a, b := playingOnTwo(t)
	before := b.node.World()
	a.starve()
	a.pass(10 * failureTimeout)
	if b.node.World() != before {
		t.Errorf("the world has gone back: %q", a.transcript)
	}
}

func TestStarvedNodeStillRemovesADeadOne(t *testing.T) {
	a, b := playingOnTwo(t)
	a.starve()
	b.dead = true
	a.pass(10 * failureTimeout)
	if !slices.Contains(a.transcript, "a node: recovering") {
		t.Errorf("the world still waits: %q", a.transcript)
	}
}
