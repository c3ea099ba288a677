package node_test

import (
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// playingOnTwo returns a leader with the region, another node with one player, and an empty transcript.
func playingOnTwo(t *testing.T) (a, b *process) {
	r := newRig(t)
	a, b = r.start("a", true), r.start("b", true)
	b.guest("ann")
	r.forget()
	return a, b
}

func TestLoneNodeSavesTheWorldAndThenItsCharacters(t *testing.T) {
	a, ann := playingAlone(t)
	a.stop()
	a.want(`
		a drain: deciding
		a drain: settling inputs
		a client: inputs stopped
		a drain: deciding
		a drain: saving
		a checkpoint: final
		a store: checkpoint
		a store: character
		a drain: resigning
		a node: stopped
		a exits: <nil>`)
	a.start("a", false).dial(protocol.Hello{Resume: ann.resume}).wait()
	a.want(`
		a player: waiting
		a node: running
		a login: identify
		a login: reserve
		a login: authorise
		a login: claim
		a store: claim
		a login: welcome
		a client: welcome
		a player: playing
		a login: ended
		a client: login done`)
}

func TestStopThatCannotSaveSaysSo(t *testing.T) {
	a, _ := playingAlone(t)
	a.failing = "checkpoint"
	a.stop()
	a.want(`
		a drain: deciding
		a drain: settling inputs
		a client: inputs stopped
		a drain: deciding
		a drain: saving
		a checkpoint: final
		a store: checkpoint fails
		a drain: resigning
		a node: stopped
		a exits: the final checkpoint is not stored, so the next start is as after a crash: the store is down`)
}

func TestDrainHandsPlayersOverBeforeRegions(t *testing.T) {
	a, b := playingOnTwo(t)
	b.stop()
	b.want(`
		b drain: deciding
		b drain: settling inputs
		b client: inputs stopped
		b drain: deciding
		b drain: handing players over
		a login: reserve
		a login: take over
		b client: closed, moved
		b player: gone
		a player: waiting
		a login: ended
		b drain: giving up regions
		b drain: deciding
		b drain: finishing
		b drain: resigning
		b node: stopped
		b exits: <nil>`)
	a.stop()
	a.want(`
		a drain: deciding
		a drain: settling inputs
		a drain: deciding
		a drain: confirming that it is the last
		a drain: saving
		a checkpoint: final
		a store: checkpoint
		a drain: resigning
		a node: stopped
		a exits: <nil>`)
}

func TestSurvivorLogsItsClientsInToTheRecoveredWorld(t *testing.T) {
	a, b := playingOnTwo(t)
	a.guest("bob").logout().wait()
	a.forget()
	a.dead = true
	b.pass(3 * failureTimeout)
	b.want(`
		b node: recovering
		b player: waiting
		b player: saving
		b node: running
		b login: reserve
		b login: authorise
		b login: claim
		b store: claim
		b login: welcome
		b client: welcome
		b player: playing
		b login: ended
		b store: claim
		b store: character
		b player: saved
		b store: release
		b player: gone
		b checkpoint: capturing
		b checkpoint: storing
		b store: checkpoint
		b checkpoint: announcing
		b checkpoint: idle`)
}

func TestNodeThatIsRemovedWhileItDrainsExitsWithAnError(t *testing.T) {
	_, b := playingOnTwo(t)
	clear(b.addresses) // it still hears the leader, which no longer hears it
	b.stop()
	if last := b.transcript[len(b.transcript)-1]; !strings.HasPrefix(last, "b exits: the other nodes took this one for dead") {
		t.Errorf("the transcript ends with %q", last)
	}
}
