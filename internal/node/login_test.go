package node_test

import (
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// playingAlone returns a lone node with one player, and an empty transcript.
func playingAlone(t *testing.T) (*process, *client) {
	a := newRig(t).start("a", false)
	ann := a.guest("ann")
	a.forget()
	return a, ann
}

func TestFirstLoginMakesAnAccountAndAnAvatar(t *testing.T) {
	a := newRig(t).start("a", false)
	a.forget()
	a.guest("ann")
	a.want(`
		a login: identify
		a login: queue
		a login: search
		a login: register
		a login: reserve
		a login: authorise
		a login: claim
		a store: claim
		a login: load
		a login: welcome
		a client: welcome
		a player: playing
		a login: ended
		a client: login done`)
}

func TestResumeWithinTheGraceKeepsTheAvatar(t *testing.T) {
	a, ann := playingAlone(t)
	a.node.Drop(&ann.Binding)
	a.pass(grace / 2)
	a.dial(protocol.Hello{Resume: ann.resume}).wait()
	a.pass(2 * grace)
	a.want(`
		a player: waiting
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

func TestUsedResumeTokenIsRefusedAndHarmsNobody(t *testing.T) {
	a, ann := playingAlone(t)
	a.dial(protocol.Hello{Resume: ann.resume}).wait()
	a.forget()
	a.dial(protocol.Hello{Resume: ann.resume}).wait()
	a.want(`
		a login: identify
		a login: reserve
		a login: authorise
		a login: claim
		a store: claim
		a login: ended
		a client: login refused, session_ended`)
}

func TestAvatarIsSavedAndLeavesAfterTheGrace(t *testing.T) {
	a, ann := playingAlone(t)
	a.node.Drop(&ann.Binding)
	a.pass(2 * grace)
	a.want(`
		a player: waiting
		a player: leaving
		a player: saving
		a store: character
		a player: saved
		a store: release
		a player: gone`)
}

func TestLoginThatTheStoreFailsLeavesNothingBehind(t *testing.T) {
	a := newRig(t).start("a", false)
	a.forget()
	a.failing = "claim"
	a.guest("ann")
	a.want(`
		a login: identify
		a login: queue
		a login: search
		a login: register
		a login: reserve
		a login: authorise
		a login: claim
		a store: claim fails
		a login: ended
		a client: login refused, unavailable
		a player: gone`)
}

func TestLoginWaitsForTheLogoutBeforeIt(t *testing.T) {
	a, ann := playingAlone(t)
	ann.logout()
	a.guest("ann")
	a.want(`
		a player: leaving
		a login: identify
		a player: saving
		a login: reserve
		a store: character
		a player: saved
		a store: release
		a client: logout done
		a player: gone
		a login: authorise
		a login: claim
		a store: claim
		a login: load
		a login: welcome
		a client: welcome
		a player: playing
		a login: ended
		a client: login done`)
}

func TestLogoutIsNotStoredAheadOfTheJournal(t *testing.T) {
	a, ann := playingAlone(t)
	a.failing = "journal"
	ann.logout()
	a.pass(time.Second / 4)
	a.want(`
		a player: leaving
		a player: saving`)
	a.failing = ""
	ann.wait()
	a.want(`
		a store: character
		a player: saved
		a store: release
		a client: logout done
		a player: gone`)
}

func TestCheckpointsConfirmLogoutsWhileTheJournalFails(t *testing.T) {
	a, ann := playingAlone(t)
	a.failing = "journal"
	ann.logout().wait()
	a.want(`
		a player: leaving
		a player: saving
		a checkpoint: capturing
		a checkpoint: storing
		a store: checkpoint
		a checkpoint: announcing
		a checkpoint: idle
		a store: character
		a player: saved
		a store: release
		a client: logout done
		a player: gone`)
}

func TestLoginOnAnotherNodeTakesThePlayerOver(t *testing.T) {
	a, b := playingOnTwo(t)
	a.guest("ann")
	b.want(`
		a login: identify
		a login: reserve
		a login: authorise
		a login: claim
		a store: claim
		a login: take over
		b client: closed, replaced
		b player: gone
		a player: waiting
		a login: welcome
		a client: welcome
		a player: playing
		a login: ended
		a client: login done`)
}
