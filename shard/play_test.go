package shard_test

import (
	"net"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/transport/client"
)

func TestPlayersSeeEachOtherComeMoveAndGo(t *testing.T) {
	t.Parallel()
	s := start(t, settings(t))
	ann, bob := s.guest("ann"), s.guest("bob")
	ann.sees(bob)
	bob.sees(ann)

	east := vec{X: 600, Y: 700}
	bob.walk(east)
	ann.seesAt(bob, east)
	eventually(t, "the crossing is traced", func() bool {
		handoffs, err := s.admin.Handoffs(bounded(t), adminapi.Query{})
		must(t, err)
		return len(handoffs) == 1 && handoffs[0].Player == "bob"
	})
	ann.wantHistory(bob, 1)
	bob.wantHistory(ann, 1)

	bob.order("walk", vec{X: 3000, Y: 700}, 0)
	ann.loses(bob)
	bob.loses(ann)
	bob.walk(east)
	ann.seesAt(bob, east)
	bob.seesAt(ann, home)
	bob.wantHistory(ann, 2, client.ReasonOutOfRange)

	bob.logout()
	ann.loses(bob)
	ann.wantHistory(bob, 2, client.ReasonOutOfRange, client.ReasonLoggedOut)
	bob = s.guest("bob")
	ann.seesAt(bob, east)
	bob.seesAt(ann, home)
	s.wantAvatars(2)
}

func TestReliableInputsArriveOnceAndInOrder(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.World.HandoffMargin = 10
	s := start(t, cfg)
	ann := s.guest("ann")
	ann.order("pace", vec{X: -40, Y: 500}, 0)
	// That is more than the player's queue and the stream's window hold together.
	const inputs = 600
	ann.count(1, inputs)
	ann.walk(home)
	ann.wantCharacter(home, inputs)
	if handoffs := s.Metric(`handoffs_total{reason="walked"}`); handoffs < 50 {
		t.Errorf("the avatar crossed a border %v times, too few for a test", handoffs)
	}
}

func TestReliableInputsBeforeALogoutCount(t *testing.T) {
	t.Parallel()
	s := start(t, settings(t))
	ann := s.guest("ann")
	ann.sendCounts(1, 40)
	ann.logout()
	s.guest("ann").wantCharacter(home, 40)
}

func TestNoticesAndRelaysReachViewersOnly(t *testing.T) {
	t.Parallel()
	s := start(t, settings(t))
	ann, near, far := s.guest("ann"), s.guest("near"), s.guest("far")
	near.order("walk", vec{X: 600, Y: 500}, 0)
	far.walk(vec{X: -4500, Y: 500})
	far.loses(ann)
	near.seesAt(near, vec{X: 600, Y: 500})

	const decrees = 30
	for n := range decrees {
		ann.order("decree", vec{}, n)
	}
	// Shouts and relays may be lost, so they are repeated.
	near.until("a shout and a relay have come", func(*client.Replica) bool {
		ann.order("shout", vec{}, 7)
		ann.Do(func(r *client.Replica) { must(t, r.Relay([]byte("wave"))) })
		return len(near.notices["shout"]) > 0 && len(near.relays[ann.id]) > 0
	})
	for _, p := range []*player{ann, near} {
		for n, decree := range p.hears("decree", decrees) {
			if decree.Source != ann.id || decree.Int("N") != int64(n) {
				t.Errorf("decree %d is number %d from %s", n, decree.Int("N"), decree.Source)
			}
		}
	}
	near.Do(func(*client.Replica) {
		if shout, relay := near.notices["shout"][0], near.relays[ann.id][0]; shout.Source != ann.id || shout.Int("N") != 7 || relay != "wave" {
			t.Errorf("heard %d from %s, and the relay %q", shout.Int("N"), shout.Source, relay)
		}
	})
	far.count(1, 1)
	far.Do(func(*client.Replica) {
		if n := len(far.notices["shout"]) + len(far.notices["decree"]) + len(far.relays); n > 0 {
			t.Errorf("a player out of view heard %d things", n)
		}
	})
}

func TestNoticeFromTheJoinHookOutlastsASlowWelcome(t *testing.T) {
	t.Parallel()
	s := startGame(t, settings(t), &yard{atlas: strings.Repeat("x", 300_000)})
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	dialer := client.NewDialer(farSocket{socket})
	t.Cleanup(func() { must(t, dialer.Close()) })
	ann, err := s.dialWith(dialer.Dial, client.Options{Guest: "ann"})
	must(t, err)

	// The answer follows any greeting on the stream.
	ann.order("halve", vec{}, 2)
	ann.hears("answer", 1)
	if greetings := ann.hears("greeting", 0); len(greetings) != 1 || greetings[0].Text("Text") != "ann" {
		t.Errorf("got %d greetings, want one for ann", len(greetings))
	}
}

func TestServiceCallComesBack(t *testing.T) {
	t.Parallel()
	s := start(t, settings(t))
	ann := s.guest("ann")
	ann.order("halve", vec{}, 42)
	if answer := ann.hears("answer", 1)[0]; answer.Int("N") != 21 || answer.Text("Text") != "" {
		t.Errorf("half of 42 is %d, %q", answer.Int("N"), answer.Text("Text"))
	}
	ann.order("halve", vec{}, 7)
	if answer := ann.hears("answer", 2)[1]; answer.Text("Text") != "it is odd" {
		t.Errorf("half of 7 is %d, %q", answer.Int("N"), answer.Text("Text"))
	}
	calls, failures := s.Metric(`service_seconds_count{service="halve"}`), s.Metric(`service_errors_total{service="halve"}`)
	if calls != 2 || failures != 1 {
		t.Errorf("counted %v calls and %v failures, want 2 and 1", calls, failures)
	}
}

func TestGamePanicIsLoggedAndPlayGoesOn(t *testing.T) {
	t.Parallel()
	s := start(t, settings(t))
	ann := s.guest("ann")
	before := s.Status().Tick
	ann.order("fly", vec{}, 0)
	eventually(t, "the panic is logged", func() bool { return len(s.Log.With("nobody can fly")) == 1 })
	ann.walk(vec{X: -400, Y: 500})
	s.passTicks(1)

	line := s.Log.With("nobody can fly")[0]
	match := regexp.MustCompile(`level=ERROR .* entity=` + ann.id.String() + ` kind=hero player=ann phase=act tick=(\d+) `).FindStringSubmatch(line)
	if match == nil {
		t.Fatalf("the line lacks the entity, kind, player, phase or tick: %s", line)
	}
	s.awaitLine("obey entity=" + ann.id.String())
	if tick, _ := strconv.ParseUint(match[1], 10, 64); client.Tick(tick) <= before || client.Tick(tick) > s.Status().Tick {
		t.Errorf("the panic is logged at tick %d, and was between %d and %d", tick, before, s.Status().Tick)
	}
	if faults := s.Metric(`faults_total{kind="hero"}`); faults != 1 {
		t.Errorf("counted %v faults, want 1", faults)
	}
}
