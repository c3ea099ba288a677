package node_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// crash kills a process, and waits until its lease has run out.
func (p *process) crash() {
	p.pass(time.Second / 4)
	p.dead, p.now = true, p.now.Add(2*failureTimeout)
	p.events, p.transcript = nil, nil
}

func (r *rig) record(name string) []byte {
	records, err := r.db.ReadCharacters(r.Context(), []string{name})
	r.must(err)
	return records[0]
}

func TestARestartAfterACrashGoesOnFromTheLastTick(t *testing.T) {
	a, ann := playingAlone(t)
	a.guest("bob").logout().wait()
	a.guest("bob") // so that his logout is void
	a.guest("cy").logout().wait()
	a.crash()
	reached := a.node.World().Engine().Tick()

	b := a.start("a", false)
	b.pass(time.Second / 2)
	if _, waiting := b.node.World().Logins.Count(); waiting != 2 || b.first+3 <= reached {
		t.Errorf("%d avatars are back on tick %d, after a crash on tick %d", waiting, b.first, reached)
	}
	if writes := strings.Count(strings.Join(b.transcript, "\n"), "store: character"); writes != 1 {
		t.Errorf("%d logouts were stored again, want only that of cy", writes)
	}
	b.dial(protocol.Hello{Resume: ann.resume}).wait()
}

func TestAnotherBuildOpensACleanStopButNoJournal(t *testing.T) {
	a, _ := playingAlone(t)
	a.crash()
	a.build = "new"
	b := a.launch("a", false)
	a.until(func() bool { return b.dead })
	if last := a.transcript[len(a.transcript)-1]; !strings.Contains(last, "start that one once and stop it") {
		t.Fatalf("the transcript ends with %q", last)
	}
	a.build = ""
	a.start("a", false).stop()
	a.build = "new"
	if _, waiting := a.start("a", false).node.World().Logins.Count(); waiting != 1 {
		t.Errorf("%d avatars are back", waiting)
	}
}

func TestABuildThatDiesOnItsFirstTickLeavesAWorldThatAnotherOpens(t *testing.T) {
	a, _ := playingAlone(t)
	a.guest("bob")
	a.crash()
	for range 2 {
		b := a.launch("a", false)
		a.until(func() bool { return b.node.World() != nil })
		b.dead, b.now, b.events = true, b.now.Add(2*failureTimeout), nil
	}
	a.build = "mended"
	mended := a.launch("a", false)
	if a.until(func() bool { return mended.dead || mended.node.World() != nil }); mended.dead {
		t.Fatalf("the transcript ends with %q", a.transcript[len(a.transcript)-1])
	}
	if _, waiting := mended.node.World().Logins.Count(); waiting != 2 {
		t.Errorf("%d avatars are back", waiting)
	}
}

func TestCharactersGoBackWithTheWorldWhenALossIsAccepted(t *testing.T) {
	a, _ := playingAlone(t)
	a.guest("bob").logout().wait()
	if a.crash(); string(a.record("bob")) == character.None {
		t.Fatal("the character was not stored")
	}
	// The first start dies before it has stored anything, and the second must not need the flag.
	a.build, a.config.Store.AcceptLoss, a.failing = "new", true, "character"
	b := a.launch("a", false)
	a.until(func() bool { return b.node.World() != nil })
	b.crash()
	a.config.Store.AcceptLoss, a.failing = false, ""
	c := a.start("a", false)
	if c.forget(); a.record("bob") == nil || !character.IsNone(a.record("bob")) {
		t.Errorf("the store has %s for a player whom the world has never had", a.record("bob"))
	}
	c.guest("bob")
}

func TestAFreshWorldAfterACrashKeepsTheCharactersOfTheJournal(t *testing.T) {
	a, _ := playingAlone(t)
	a.crash()
	a.config.Store.Fresh = true
	b := a.start("a", false)
	if b.forget(); a.record("ann") == nil {
		t.Error("the character is lost")
	}
}

func TestThousandsOfCharactersBetweenTwoRoundsOfTheSaverAreAllSaved(t *testing.T) {
	a, ann := playingAlone(t)
	w, rules := a.node.World(), a.program.Rules()
	// Avatars on other nodes come one at a time. Only the last of these is this node's to save.
	for i := range 3000 {
		var rows world.Rows
		row := rules.NewAvatar(fmt.Sprint("other ", i))
		if i == 2999 {
			row = rules.NewAvatar(ann.Name)
			row.Head().Pos.X = 1234
		}
		rows.Add(rules.Avatar, row)
		w.Logins.QueueSaves(&rows, w.Engine().Tick())
	}
	a.until(func() bool { return slices.Contains(a.transcript, "a store: character") })
	if record := a.record("ann"); !bytes.Contains(record, []byte("1234")) {
		t.Errorf("the store has %s", record)
	}
}

func TestALogoutAfterAnAcceptedLossReplacesARecordOfTheLostTicks(t *testing.T) {
	a, _ := playingAlone(t)
	a.stop()
	kick := func(p *process) {
		p.node.Intervene("ann", login.Order{Kick: protocol.Refuse(protocol.CodeKicked, "out")}, time.Minute, func(login.Outcome, error) {})
		p.pass(time.Second)
	}
	b := a.start("a", false)
	b.guest("ann")
	b.pass(10 * time.Second)
	kick(b)
	lost := a.annsStamp().From
	b.crash()

	// She leaves again on an earlier tick, and a recovery has to store that.
	a.build, a.config.Store.AcceptLoss, a.failing = "new", true, "character"
	c := a.start("a", false)
	kick(c)
	c.crash()
	a.config.Store.AcceptLoss, a.failing = false, ""
	if a.start("a", false).forget(); a.annsStamp().From.Tick >= lost.Tick {
		t.Errorf("the store has the record of %+v, and %+v was undone", a.annsStamp().From, lost)
	}
}
