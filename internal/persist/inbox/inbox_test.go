package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/harness/localmail"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/inbox"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

var must = testkit.Must

type purse struct {
	Gold  int64
	Timer region.Timer
}

// coins is laid out as a letter of the mail "coins" is.
type coins struct {
	Header world.MailHeader
	Value  int64
}

// rig is a store with a game whose purses keep one coin of each letter, and pass the rest on to the next purse.
type rig struct {
	*inbox.Mail
	t     *testing.T
	rows  *localmail.Rows
	rules *world.Rules
	now   time.Time
	tick  world.Tick
	// hang is what a purse that gets no coins waits for.
	hang chan struct{}
}

func compile(t *testing.T, define func(*region.Game)) tickio.Program {
	t.Helper()
	program, err := tickio.Compile("test", config.Default().Settings(), func(g *region.Game) error {
		region.NewKind[struct{}](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		g.Space("crypt", region.SpaceOptions{Instanced: true})
		define(g)
		return nil
	})
	must(t, err)
	return program
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, rows: &localmail.Rows{}, now: time.Unix(1e9, 0), hang: make(chan struct{})}
	r.Mail = &inbox.Mail{Rows: r.rows, Program: compile(t, func(g *region.Game) {
		mail, purses, day := region.NewMail[int64](g, "coins"), region.NewRecord[purse](g, "purse"), g.Ticks(24*time.Hour)
		region.OnMail(purses, mail, func(c *region.Ctx, self *purse, _ region.Address, n int64) {
			if n == 0 {
				<-r.hang
			}
			self.Gold++
			if self.Timer.Start(c, day); n > 1 {
				mail.SendTo(c, purses.Key(c.Address().Key+"+"), n-1)
			}
		})
	})}
	r.rules = r.Program.Rules()
	must(t, inbox.Admit(t.Context(), r.rules, r.rows))
	return r
}

func purseOf(key string) world.Address { return world.Address{Record: "purse", Key: key} }

// sender is an entity of the main space.
var sender = world.Address{ID: 7, Space: world.MainSpace}

// letters returns what a space posts for one more tick of it.
func (r *rig) letters(rules *world.Rules, n int64, to ...world.Address) []inbox.Posting {
	r.tick++
	var events []world.Event
	for i, address := range to {
		events = append(events, world.Event{
			EventKey: world.EventKey{Sent: r.tick, Seq: uint32(i) | world.OutgoingSeq},
			Payload:  schema.Pack(rules.Events[0].Type, nil, &coins{world.MailHeader{To: address, From: sender}, n}),
		})
	}
	postings, _ := inbox.PostingsOf(rules, events, func(world.Tick) string { return "" })
	return postings
}

func (r *rig) post(postings []inbox.Posting) (err error) {
	for _, group := range inbox.ByPartition(postings) {
		err = errors.Join(err, r.Post(r.t.Context(), r.now, group))
	}
	return err
}

// work takes one step in a partition, and posts what follows.
func (r *rig) work(p store.Partition) (inbox.Outcome, error) {
	ctx := r.t.Context()
	out, err := r.Step(ctx, p, r.now, nil)
	if err != nil {
		return out, err
	}
	postings, _, err := r.Outgoing(ctx, p, out.Safe)
	if err == nil {
		err = r.post(postings)
	}
	if err == nil {
		err = r.Posted(ctx, p, r.now, postings)
	}
	return out, err
}

// settle works until only the spaces' letters are left, and returns what the steps have said.
func (r *rig) settle() (all inbox.Outcome) {
	for busy := true; busy; {
		busy = false
		for p := range store.Partition(store.Partitions) {
			found, err := r.Look(r.t.Context(), p, r.now)
			if must(r.t, err); found.More || found.Out {
				out, err := r.work(p)
				must(r.t, err)
				busy, all.Faults, all.Marks = true, append(all.Faults, out.Faults...), append(all.Marks, out.Marks...)
			}
		}
	}
	return all
}

func (r *rig) gold(key string) int64 {
	event, state, err := r.Record(r.t.Context(), purseOf(key))
	must(r.t, err)
	_, value := r.rules.Events[event].Type.Fields[0].Cut(state)
	return r.rules.Events[event].Type.Fields[1].Fields[0].Int(value)
}

func (r *rig) keys(prefix string) (keys []string) {
	for p := range store.Partition(store.Partitions) {
		rows, _ := r.rows.ScanRows(r.t.Context(), p, prefix, "", 1<<30)
		for _, row := range rows {
			keys = append(keys, row.Key)
		}
	}
	return keys
}

// returned counts the letters that are queued for the main space.
func (r *rig) returned() int { return len(r.keys("inbox:work:3")) }

// meddling is a store that calls before ahead of each request, which may fail it, and after once a write is made.
type meddling struct {
	store.Rows
	before, after func() error
}

func (m meddling) ReadRows(ctx context.Context, p store.Partition, keys ...string) ([][]byte, error) {
	if err := m.before(); err != nil {
		return nil, err
	}
	return m.Rows.ReadRows(ctx, p, keys...)
}

func (m meddling) ScanRows(ctx context.Context, p store.Partition, prefix, after string, limit int) ([]store.Row, error) {
	if err := m.before(); err != nil {
		return nil, err
	}
	return m.Rows.ScanRows(ctx, p, prefix, after, limit)
}

func (m meddling) UpdateRows(ctx context.Context, p store.Partition, expect, write []store.Row) (bool, error) {
	if err := m.before(); err != nil {
		return false, err
	}
	updated, err := m.Rows.UpdateRows(ctx, p, expect, write)
	return updated, errors.Join(err, m.after())
}

func TestLostAnswersAndRacingProcessesNeitherLoseNorDoubleALetter(t *testing.T) {
	keys := []string{"a", "a+", "a++"}
	for seed := range uint64(20) {
		r, random := newRig(t), rand.New(rand.NewPCG(seed, 0))
		anyPartition := func() store.Partition { return inbox.PartitionOf(purseOf(keys[random.IntN(len(keys))])) }
		var posted []inbox.Posting
		fail := func() error {
			if random.IntN(12) == 0 {
				return errors.New("no answer")
			}
			return nil
		}
		// Another process does a whole piece of work between any two requests of this one.
		other := &rig{Mail: &inbox.Mail{Rows: r.rows, Program: r.Program}, t: t, now: r.now}
		r.Rows = meddling{r.rows, func() error {
			switch random.IntN(10) {
			case 0:
				_, _ = other.work(anyPartition())
			case 1:
				_ = other.post(posted)
			}
			return fail()
		}, fail}
		const letters = 30
		for range letters {
			posted = append(posted, r.letters(r.rules, 3, purseOf("a"))...)
			_ = r.post(posted)
			_, _ = r.work(anyPartition())
		}
		r.Rows = r.rows
		must(t, r.post(posted))
		r.settle()
		for _, key := range keys {
			if got := r.gold(key); got != letters {
				t.Errorf("seed %d: the purse %s has %d coins of %d", seed, key, got, letters)
			}
		}
	}
}

func TestIdleRecordsCostOneReadForEachPartition(t *testing.T) {
	r, addresses := newRig(t), make([]world.Address, 2000)
	for i := range addresses {
		addresses[i] = purseOf(fmt.Sprint(i))
	}
	must(t, r.post(r.letters(r.rules, 1, addresses...)))
	r.settle()
	requests := 0
	r.Rows = meddling{r.rows, func() error { requests++; return nil }, nil}
	if r.settle(); requests != store.Partitions || len(r.keys("record:")) != len(addresses) {
		t.Errorf("%d records have cost %d requests", len(r.keys("record:")), requests)
	}
}

func TestABackupsHoldStopsEveryWriteAndSaysIfItRanOut(t *testing.T) {
	r := newRig(t)
	first := r.letters(r.rules, 1, purseOf("a"))
	must(t, r.post(first))
	release, err := inbox.Hold(t.Context(), r.rows, r.now, time.Minute)
	must(t, err)
	second, p := r.letters(r.rules, 1, purseOf("a")), first[0].Partition
	_, stepping := r.work(p)
	for what, err := range map[string]error{"post": r.post(second), "step": stepping, "delete": r.Delivered(t.Context(), p, r.now, world.MainAddress, 1)} {
		if !errors.Is(err, inbox.ErrBusy) {
			t.Errorf("%s during a hold: %v", what, err)
		}
	}
	if _, err := inbox.Hold(t.Context(), r.rows, r.now, time.Minute); err == nil {
		t.Error("two backups hold the mail at once")
	}
	must(t, release(t.Context()))

	release, err = inbox.Hold(t.Context(), r.rows, r.now, time.Minute)
	must(t, err)
	r.now = r.now.Add(time.Minute)
	must(t, r.post(second))
	if release(t.Context()) == nil {
		t.Error("the backup has not heard that mail went on")
	}
	if r.settle(); r.gold("a") != 2 {
		t.Errorf("the purse has %d coins", r.gold("a"))
	}
}

func TestMailForADeletedPlayerGoesBack(t *testing.T) {
	r, ann := newRig(t), world.Address{ID: region.PlayerID("ann")}
	must(t, r.post(r.letters(r.rules, 1, slices.Repeat([]world.Address{ann}, 600)...)))
	if r.settle(); r.returned() != 0 {
		t.Fatal("mail for a player who is offline has not waited")
	}
	must(t, r.post([]inbox.Posting{inbox.Erasure(ann.ID)}))
	must(t, r.post(r.letters(r.rules, 1, ann)))
	if r.settle(); r.returned() != 601 || r.keys("inbox:waiting") != nil {
		t.Errorf("%d letters have gone back, and %d wait", r.returned(), len(r.keys("inbox:waiting")))
	}
}

func TestARecordThatHangsHoldsUpNoOtherLetter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		defer close(r.hang)
		r.Patience = time.Second
		began := time.Now()
		must(t, r.post(r.letters(r.rules, 0, purseOf("a"), purseOf("a"), purseOf("a"))))
		out := r.settle()
		if len(out.Faults) != 3 || r.returned() != 3 || time.Since(began) != r.Patience {
			t.Errorf("after %v there are %d faults, and %d letters have gone back", time.Since(began), len(out.Faults), r.returned())
		}
		must(t, r.post(r.letters(r.rules, 1, purseOf("b"))))
		if r.settle(); r.gold("b") != 1 {
			t.Error("another record has not run")
		}
	})
}

func TestTheMarksOfAnInstanceOutlastItAndThenGo(t *testing.T) {
	r := newRig(t)
	crypt, err := r.Program.In(world.SpaceID{Name: "crypt", Instance: "ours"}, 1)
	must(t, err)
	letter := r.letters(crypt.Rules(), 1, purseOf("a"))
	for round := range 4 {
		must(t, r.post(letter)) // as a process that was frozen would
		r.now = r.now.Add(13 * time.Hour)
		if marks := r.settle().Marks; round == 2 {
			must(t, r.Expire(t.Context(), letter[0].Partition, r.now, marks[0]))
		}
	}
	if r.gold("a") != 1 || r.keys("posted:") != nil {
		t.Errorf("the purse has %d coins, and the marks are %q", r.gold("a"), r.keys("posted:"))
	}
}

func TestABuildThatWouldLoseRecordsOrMailNeitherStartsNorTouchesThem(t *testing.T) {
	type emptyPurse struct{ Timer region.Timer }
	for want, define := range map[string]func(*region.Game){
		`call g.DropRecord("purse")`: func(g *region.Game) { region.NewMail[int64](g, "coins") },
		`call g.DropMail("coins")`:   func(g *region.Game) { region.NewRecord[purse](g, "purse") },
		`call DropFields("Gold") on the record`: func(g *region.Game) {
			region.NewMail[int64](g, "coins")
			region.NewRecord[emptyPurse](g, "purse")
		},
		"cannot load 2 of": func(*region.Game) {},
	} {
		r := newRig(t)
		must(t, r.post(r.letters(r.rules, 1, purseOf("a"))))
		r.settle()
		must(t, r.post(r.letters(r.rules, 1, purseOf("a"))))
		next := compile(t, define)
		if err := inbox.Admit(t.Context(), next.Rules(), r.rows); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, without %s", err, want)
		}
		// In a rolling patch, such a build may come upon what another has written since it started.
		_, err := (&inbox.Mail{Rows: r.rows, Program: next}).Step(t.Context(), inbox.PartitionOf(purseOf("a")), r.now, nil)
		must(t, err)
		if r.settle(); r.gold("a")+int64(r.returned()) != 2 {
			t.Errorf("%s: the purse has %d coins, and %d have gone back", want, r.gold("a"), r.returned())
		}
	}
}

func TestADroppedRecordIsDeletedAndItsMailGoesBack(t *testing.T) {
	r := newRig(t)
	must(t, r.post(r.letters(r.rules, 1, purseOf("a"))))
	r.settle()
	r.Mail = &inbox.Mail{Rows: r.rows, Program: compile(t, func(g *region.Game) { region.NewMail[int64](g, "coins"); g.DropRecord("purse") })}
	must(t, inbox.Admit(t.Context(), r.Program.Rules(), r.rows))
	must(t, r.post(r.letters(r.rules, 1, purseOf("a"))))
	r.now = r.now.Add(25 * time.Hour)
	if r.settle(); r.keys("record:") != nil || r.keys("inbox:work:4") != nil || r.returned() != 1 {
		t.Errorf("the rows are %q", r.keys(""))
	}
}
