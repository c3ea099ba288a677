package node_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

var cell = world.SpaceID{Name: "cell", Instance: "1"}

// movesRig has avatars that note each word that they are sent, and go to the space that it names, if it does.
func movesRig(t *testing.T) *rig {
	r := newRig(t)
	var err error
	r.program, err = tickio.Compile("still", r.config.Settings(), func(g *region.Game) error {
		type avatar struct {
			Heard string `mesh:"saved"`
		}
		avatars, words := region.NewKind[avatar](g, "avatar", region.KindOptions{}), region.NewReliableInput[string](g, "say")
		avatars.Avatar(region.AvatarHooks[avatar]{})
		avatars.Each(g.Phase("hear"), func(c *region.Ctx, self *avatar) {
			for word := range words.Received(c) {
				if self.Heard += word + " "; len(word) > 1 {
					to := world.ParseSpaceID(word)
					c.TeleportTo(region.Location{Space: to.Name, Instance: to.Instance}, region.Vec3{})
				}
			}
		})
		g.Space("crypt", region.SpaceOptions{Size: 100, Instanced: true, Linger: time.Hour})
		g.Space("cell", region.SpaceOptions{Size: 100, Instanced: true, Linger: time.Second}).Exit(g.Space("desert", region.SpaceOptions{Size: 100}), region.Vec3{X: 7})
		return nil
	})
	r.must(err)
	return r
}

// traveller is a client that notes where it has been welcomed, and why it was closed.
type traveller struct {
	*client
	spaces []string
	closed *protocol.Refusal
}

func (p *process) traveller(hello protocol.Hello) *traveller {
	c := &traveller{client: &client{process: p, pending: true}}
	c.Peer = c
	p.node.Admit(&c.Binding, hello, 10*time.Second, c.Restart, func(err error) { p.must(err); c.pending = false })
	c.wait()
	return c
}

func (p *process) ann() *traveller { return p.traveller(protocol.Hello{Guest: "ann"}) }

func (c *traveller) Restart(_ context.Context, w *protocol.Welcome) error {
	c.resume, c.spaces = w.ResumeToken, append(c.spaces, world.SpaceID{Name: w.Space, Instance: w.Instance}.String())
	return nil
}

func (c *traveller) Close(why *protocol.Refusal) { c.closed = why }

func (c *traveller) say(words ...string) {
	for _, word := range words {
		c.process.must(c.Queue().ReceiveRequest(0, codec.AppendBytes([]byte{0}, word)))
	}
}

// arrives waits for the next welcome.
func (c *traveller) arrives(in world.SpaceID) {
	c.process.Helper()
	welcomes := len(c.spaces)
	c.process.until(func() bool { return len(c.spaces) > welcomes && c.Queue() != nil || c.closed != nil })
	if c.closed != nil || c.spaces[len(c.spaces)-1] != in.String() {
		c.process.Fatalf("the client has been in %q and is closed with %v, want it in %q", c.spaces, c.closed, in)
	}
}

func (c *traveller) goes(to world.SpaceID) {
	c.process.Helper()
	c.say(to.String())
	c.arrives(to)
}

// wantHeard logs out, and holds the stored character against a text.
func (c *traveller) wantHeard(want string) {
	p := c.process
	p.Helper()
	p.until(func() bool { return !c.Queue().HasRequests() })
	if c.logout().wait(); !strings.Contains(string(p.record("ann")), fmt.Sprintf(`"Heard":"%s "`, want)) {
		p.Errorf("the store has %s, want that it has heard %q", p.record("ann"), want)
	}
}

func (r *rig) annsStamp() character.Stamp {
	stamp, _ := character.Split(r.record("ann"))
	return stamp
}

// wantAvatarsIn waits for all that is under way, and counts them in the whole cluster.
func (r *rig) wantAvatarsIn(want ...string) {
	r.Helper()
	r.pass(time.Second / 2)
	var found []string
	for _, p := range r.processes {
		for _, w := range p.node.Worlds() {
			for range entitiesIn(w) {
				if !p.dead {
					found = append(found, w.Space().String())
				}
			}
		}
	}
	if !slices.Equal(found, want) {
		r.Errorf("there are avatars in %q, want %q", found, want)
	}
}

// relayed returns a player who is connected to a, and whose avatar is in an instance on b.
func relayed(t *testing.T) (a, b *process, ann *traveller) {
	r := movesRig(t)
	a, b = r.start("a", true), r.start("b", true)
	b.open(crypt(1))
	ann = a.ann()
	ann.goes(crypt(1))
	return a, b, ann
}

func TestAMoveKeepsTheConnectionAndStoresTheNewOwner(t *testing.T) {
	a := movesRig(t).start("a", false)
	ann := a.ann()
	for i, to := range []world.SpaceID{crypt(1), desert, crypt(1), world.Main} {
		ann.goes(to)
		a.wantAvatarsIn(to.String())
		w := a.node.WorldOf(to)
		if stamp := a.annsStamp(); !stamp.OwnedBy(w.Program().Rules()) || stamp.Arriving() || stamp.Epoch != uint64(2*i+2) || stamp.From.Generation != w.Lease.Generation {
			t.Errorf("in %v the stamp is %+v", to, stamp)
		}
	}
	ann.wantHeard("crypt/1 desert crypt/1 world")
}

func TestReliableInputsAreNeitherLostNorRepeatedByAMove(t *testing.T) {
	a, b, ann := relayed(t)
	for _, to := range []world.SpaceID{desert, crypt(1)} {
		// More than a tick takes, and then one while the avatar is on its way.
		ann.say(to.String(), "1", "2", "3", "4", "5")
		a.pass(30 * time.Millisecond)
		ann.say("6")
		ann.arrives(to)
		a.until(func() bool { return !ann.Queue().HasRequests() })
	}
	if connected, _ := b.node.WorldOf(crypt(1)).Logins.Count(); connected != 1 || a.node.WorldOf(crypt(1)) != nil {
		t.Error("the connection is not relayed")
	}
	ann.wantHeard("crypt/1 desert 1 2 3 4 5 6 crypt/1 1 2 3 4 5 6")
}

func TestACrashAtAnyMomentOfAMoveLeavesThePlayerInOneSpace(t *testing.T) {
	moments := []string{"a player: leaving", "a store: character", "a player: saved", "a login: accept", "a login: welcome", "a player: playing"}
	for _, moment := range moments {
		a := movesRig(t).start("a", false)
		ann := a.ann()
		ann.goes(desert) // so that a recovery also replays a departure from where the player is going
		a.forget()
		ann.say("world")
		a.until(func() bool { return slices.Contains(a.transcript, moment) })
		a.dead, a.now, a.events = true, a.now.Add(2*failureTimeout), nil

		b := a.start("a", false)
		b.await(desert)
		ann = b.ann()
		if b.pass(time.Second); ann.spaces[len(ann.spaces)-1] != "world" {
			t.Errorf("after a crash at %q, the player is in %q", moment, ann.spaces)
		}
		b.wantAvatarsIn("world")
		ann.wantHeard("desert world")
	}
}

func TestAReplayedMoveDoesNotOverwriteLaterPlayNorEndItsSession(t *testing.T) {
	a := movesRig(t).start("a", false)
	ann := a.ann()
	ann.goes(crypt(1))
	ann.say("1")
	ann.goes(desert)
	ann.say("2")
	a.crash()
	b := a.start("a", false)
	b.await(crypt(1))
	b.pass(time.Second)
	ann = b.traveller(protocol.Hello{Resume: ann.resume})
	b.wantAvatarsIn("desert")
	ann.wantHeard("crypt/1 1 desert 2")
}

func TestARelayedPlayerKeepsTheConnectionWhenTheInstancesNodeGoes(t *testing.T) {
	for _, end := range []func(*process){(*process).stop, func(p *process) { p.dead = true }} {
		a, b, ann := relayed(t)
		ann.say("1")
		a.pass(time.Second / 2)
		welcomes := len(ann.spaces)
		end(b)
		a.until(func() bool { return len(ann.spaces) > welcomes && ann.Queue() != nil || ann.closed != nil })
		a.wantAvatarsIn("crypt/1")
		ann.say("2")
		ann.wantHeard("crypt/1 1 2")
	}
}

func TestARelayedPlayerResumesElsewhereWhenTheConnectionsNodeDrains(t *testing.T) {
	a, b, ann := relayed(t)
	if a.stop(); !errors.Is(ann.closed, login.ErrMoved) {
		t.Fatalf("the client is told %v", ann.closed)
	}
	b.traveller(protocol.Hello{Resume: ann.resume}).wantHeard("crypt/1")
}

func TestARelayedAvatarLeavesAfterTheGraceWhenTheConnectionsNodeDies(t *testing.T) {
	a, b, _ := relayed(t)
	a.dead = true
	b.until(b.node.WorldOf(crypt(1)).Logins.Empty)
}

func TestASecondLoginReplacesARelayedConnection(t *testing.T) {
	_, b, ann := relayed(t)
	second := b.ann()
	if b.wantAvatarsIn("crypt/1"); ann.closed == nil || ann.closed.Code != protocol.CodeReplaced {
		t.Errorf("the first connection is told %v", ann.closed)
	}
	second.wantHeard("crypt/1")
}

func TestAPlayerWhoseInstanceIsGoneArrivesAtItsExit(t *testing.T) {
	a := movesRig(t).start("a", false)
	ann := a.ann()
	ann.goes(cell)
	ann.wantHeard("cell/1")
	if again := a.ann(); again.spaces[0] != "cell/1" {
		t.Errorf("while the instance lingers, the player arrives in %q", again.spaces)
	} else {
		again.logout().wait()
	}
	a.until(func() bool { return a.node.WorldOf(cell) == nil })
	a.open(cell) // another party's, with the same key
	a.ann().wantHeard("cell/1")
	if record := string(a.record("ann")); a.annsStamp().Owner() != desert || !strings.Contains(record, `"pos":[7,0,0]`) {
		t.Errorf("the store has %s", record)
	}
}

func TestAKickReachesAPlayerAtAnyMomentOfAMove(t *testing.T) {
	a, b, ann := relayed(t)
	why := protocol.Refuse(protocol.CodeKicked, "for cheating")
	for i, moment := range []string{"player: leaving", "player: saved", "login: claim", "player: playing"} {
		a.forget()
		ann.say([]string{"world", "crypt/1"}[i%2])
		a.until(func() bool {
			return slices.Contains(a.transcript, "a "+moment) || slices.Contains(a.transcript, "b "+moment)
		})
		done := false
		b.node.Intervene("ann", login.Order{Kick: why}, time.Minute, func(_ login.Outcome, err error) { a.must(err); done = true })
		a.until(func() bool { return done })
		if a.wantAvatarsIn(); ann.closed == nil || *ann.closed != *why {
			t.Fatalf("after a kick at %q, the client is told %v", moment, ann.closed)
		}
		if a.dial(protocol.Hello{Resume: ann.resume}).wait(); a.transcript[len(a.transcript)-1] == "a client: login done" {
			t.Fatalf("after a kick at %q, the client has resumed", moment)
		}
		ann = a.ann()
	}
}

func TestAFrozenNodeCannotOverwriteWhatIsPlayedInItsInstanceSince(t *testing.T) {
	a, b, ann := relayed(t)
	frozen := b.node.WorldOf(crypt(1)).Logins.Store
	b.dead = true
	ann.arrives(crypt(1))
	if _, _, err := frozen.Claim(t.Context(), store.Claim{Name: "ann", ResumeHash: "new", TTL: time.Hour}); err == nil {
		t.Error("the old generation has got a lease")
	}
	a.traveller(protocol.Hello{Resume: ann.resume}).wantHeard("crypt/1")
}

func TestAConnectionThatBreaksDuringAMoveResumesWithItsToken(t *testing.T) {
	a := movesRig(t).start("a", false)
	ann := a.ann()
	for i, moment := range []string{"a player: leaving", "a player: saved", "a login: load", "a login: welcome"} {
		a.forget()
		to, token := []string{"desert", "world"}[i%2], ann.resume
		ann.say(to)
		a.until(func() bool { return slices.Contains(a.transcript, moment) })
		a.node.Drop(&ann.Binding)
		a.pass(time.Second / 2)
		if ann = a.traveller(protocol.Hello{Resume: token}); ann.spaces[0] != to {
			t.Errorf("after a break at %q, the player is in %q", moment, ann.spaces)
		}
	}
	ann.wantHeard("desert world desert world")
}

// swallowing is a game whose regions never see a join, while that is set.
type swallowing struct {
	tickio.Program
	set *bool
}

type swallowingRegion struct {
	tickio.Region
	set *bool
}

func (s swallowing) NewRegion(layout grid.Layout, index int, first world.Tick, now func() int64) tickio.Region {
	return swallowingRegion{s.Program.NewRegion(layout, index, first, now), s.set}
}

func (s swallowingRegion) Simulate(in *tickio.Input) *tickio.Output {
	if *s.set && len(in.Joins) > 0 {
		in.Joins, *s.set = nil, false
	}
	return s.Region.Simulate(in)
}

func TestAJoinThatIsLostWithALeavingNodeDoesNotLockItsPlayerOut(t *testing.T) {
	r, lose := movesRig(t), false
	r.program = swallowing{r.program, &lose}
	a, b := r.start("a", true), r.start("b", true)
	bob := b.traveller(protocol.Hello{Guest: "bob"})
	b.pass(30 * time.Millisecond)
	lose = true
	ann := b.ann()
	b.until(func() bool { return !lose })
	a.stop()
	b.until(func() bool { return ann.closed != nil })
	b.ann()
	if b.wantAvatarsIn("world", "world"); !ann.closed.Code.Retry() || bob.closed != nil {
		t.Errorf("the player is told %v, and another %v", ann.closed, bob.closed)
	}
}

func TestALoginAsksOneNodeWhereThePlayerIs(t *testing.T) {
	r := newRig(t)
	nodes := []*process{r.start("a", true), r.start("b", true), r.start("c", true)}
	nodes[0].guest("ann").logout().wait()
	r.pass(time.Second)
	asked := map[string]bool{}
	r.watch = func(to *process, frame []byte) {
		if bytes.Contains(frame, []byte("login.")) && bytes.Contains(frame, []byte("ann")) {
			asked[to.name] = true
		}
	}
	for _, p := range nodes {
		p.guest("ann").logout().wait()
		r.pass(time.Second)
	}
	if len(asked) != 1 {
		t.Errorf("logins on all nodes have asked %v", asked)
	}
}

func TestAResumeThatMeetsAMoveIsNotRefused(t *testing.T) {
	r := movesRig(t)
	nodes := []*process{r.start("a", true), r.start("b", true)}
	nodes[1].await(desert)
	ann, transit := nodes[0].ann(), time.Duration(r.program.Rules().FarTicks)*10*time.Millisecond
	met := false
	for i := range 12 {
		r.transcript = nil
		to := []string{"desert", "world"}[i%2]
		ann.say(to)
		r.until(func() bool { return !ann.Queue().HasRequests() })
		ann.process.node.Drop(&ann.Binding)
		due := false
		ann.process.After(transit-time.Duration(i)*time.Millisecond, func() { due = true })
		r.until(func() bool { return due })
		// A client whose avatar has left just after the welcome tries again with the token of that.
		for token := ann.resume; ; token = ann.resume {
			var outcome *error
			ann = &traveller{client: &client{process: nodes[(i+1)%2]}}
			ann.Peer = ann
			ann.process.node.Admit(&ann.Binding, protocol.Hello{Resume: token}, time.Minute, ann.Restart, func(err error) { outcome = &err })
			if r.until(func() bool { return outcome != nil }); *outcome == nil {
				break
			} else if ann.resume == "" {
				t.Fatalf("%d ms before the avatar left: %v", i, *outcome)
			}
		}
		// The avatar has left between the claim, which spends the token, and the takeover.
		if at := slices.Index(r.transcript, ann.process.name+" login: take over"); at >= 0 && slices.Contains(r.transcript[at:], ann.process.name+" login: claim") {
			met = true
		}
		r.wantAvatarsIn(to)
	}
	if !met {
		t.Error("no resume has met a move")
	}
}

func TestAMoveThatAnotherNodeStoresLeavesTheResumeTokenGood(t *testing.T) {
	a := movesRig(t).start("a", false)
	ann := a.ann()
	a.failing = "character"
	ann.say("desert")
	a.until(func() bool { return slices.Contains(a.transcript, "a store: character fails") })
	a.crash()
	a.failing = ""
	b := a.start("a", false)
	b.await(desert)
	b.traveller(protocol.Hello{Resume: ann.resume}).wantHeard("desert")
}

func TestAnAvatarThatAnAcceptedLossBringsBackDoesNotReplaceLaterPlay(t *testing.T) {
	r := movesRig(t)
	r.build = "first"
	a := r.start("a", false)
	a.ann()
	a.stop() // so that the checkpoint has the avatar
	b := r.start("a", false)
	ann := b.ann()
	ann.goes(desert)
	b.failing = "claim" // so that the player is on the way back, and has yet to arrive
	ann.say("world")
	b.until(func() bool { return r.annsStamp().Owner() == world.Main })
	b.crash()

	r.build, r.failing, r.config.Store.AcceptLoss = "second", "", true
	c := r.start("a", false)
	if _, waiting := c.node.World().Logins.Count(); waiting != 1 {
		t.Fatal("the main space has not gone back")
	}
	ann = c.ann()
	ann.wantHeard("desert world")
}

// retiring is a store that tells when an account is replaced.
type retiring struct {
	store.Store
	tell func()
}

func (s retiring) ReplaceEntry(ctx context.Context, entry store.Entry) error {
	s.tell()
	return s.Store.ReplaceEntry(ctx, entry)
}

func TestADeletedNameIsNotFreeInTheMainSpaceBeforeItsAccountIsRetired(t *testing.T) {
	r := movesRig(t)
	var owners []world.SpaceID
	r.db = retiring{r.db, func() { owners = append(owners, r.annsStamp().Owner()) }}
	a, done := r.start("a", false), false
	a.ann().goes(crypt(1))
	order := login.Order{Kick: protocol.Refuse(protocol.CodeKicked, "deleted"), Change: []byte(`{"delete":true}`)}
	a.node.Intervene("ann", order, time.Minute, func(_ login.Outcome, err error) { r.must(err); done = true })
	if r.until(func() bool { return done }); !slices.Equal(slices.Compact(owners), []world.SpaceID{crypt(1)}) {
		t.Errorf("the account was retired while the character was with %v", owners)
	}
	if newcomer := a.ann(); newcomer.spaces[0] != "world" {
		t.Errorf("a newcomer starts in %q", newcomer.spaces)
	}
}
