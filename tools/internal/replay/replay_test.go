package replay_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/persist/recording"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/internal/replay"
)

func at(tick int) *world.Tick { return new(world.Tick(firstTick + tick)) }

func TestARunReplaysOnAnyLayout(t *testing.T) {
	data, l := record(t, 250)
	hashes := map[string]bool{}
	for _, layout := range [][2]int{{}, {1, 1}, {2, 2}, {3, 5}, {8, 8}} {
		r := matches(t, data, replay.Options{Columns: layout[0], Rows: layout[1]})
		if r.Ticks != 250 || r.FirstTick != firstTick || r.LastTick != l.engine.Tick() || r.CutShort || r.WorldHash != l.hashOf(r.LastTick) {
			t.Errorf("on %v: %+v, want the world hash %s", layout, r, l.hashOf(l.engine.Tick()))
		}
		if r.Joins < 10 || r.Leaves < 5 || r.Inputs < 500 || r.Replies < 20 || l.jumps < 5 || l.rearranged < 10 {
			t.Fatalf("too little happened: %+v, %d teleports, %d layouts", r, l.jumps, l.rearranged)
		}
		hashes[r.Hash] = true
	}
	if len(hashes) != 1 {
		t.Errorf("the layouts gave the hashes %v", hashes)
	}
}

func TestAReplayStartsAtAnyCheckpoint(t *testing.T) {
	data, l := record(t, 200)
	for _, from := range []int{0, 39, 40, 41, 80, 125, 199} {
		r := matches(t, data, replay.Options{Columns: 3, Rows: 2, From: at(from)})
		if want := *at(from / checkpointTicks * checkpointTicks); r.FirstTick != want || r.WorldHash != l.hashOf(*at(199)) {
			t.Errorf("from %d: %+v, want it to start on %d", from, r, want)
		}
	}
}

func TestAWorldThatWasRestoredReplays(t *testing.T) {
	_, before := record(t, 70)
	var parts []tickio.State
	for _, runner := range before.engine.Runners() {
		parts = append(parts, tickio.Capture(runner.Region()))
	}
	state := tickio.Merge(parts)
	for _, far := range state.Published {
		for i := range far.Travellers {
			far.Travellers[i].ClientState = nil
		}
	}
	var file buffer
	l, avatars := newLive(t, &file, state, recording.Options{}), 0
	for _, row := range state.Entities(l.engine.Rules()) {
		if row.Head().IsAvatar() {
			session := session.NewSession(l.engine.Rules(), row.Head().ID, func(session.Departure) {})
			l.engine.Adopt(session)
			session.Leave()
			avatars++
		}
	}
	l.engine.RunTicks(50) // on goroutines, as in a server
	l.close()
	if r := matches(t, file.Bytes(), replay.Options{Columns: 4, Rows: 1}); r.FirstTick != *at(70) || r.Ticks != 50 || r.Leaves != avatars || avatars == 0 {
		t.Errorf("%+v, want %d leaves", r, avatars)
	}
}

func TestAnEntityIsShownAtATick(t *testing.T) {
	data, l := record(t, 100)
	for _, name := range []string{"ann", region.PlayerID("ann").String()} {
		r := matches(t, data, replay.Options{From: at(80), Until: at(80), Entity: name})
		if r.Ticks != 1 || r.WorldHash != l.hashOf(*at(80)) || r.Entity == nil || r.Entity.Kind != "player" || r.Entity.State["Clock"] != uint64(*at(80)) {
			t.Errorf("%+v with %+v", r, r.Entity)
		}
	}
	if r := matches(t, data, replay.Options{Entity: "nobody"}); r.Entity != nil || r.LeftOn != 0 {
		t.Errorf("found %+v", r.Entity)
	}
}

func TestAGameThatIsNotDeterministicIsCaughtOnItsTick(t *testing.T) {
	data, _ := record(t, 100)
	// The checkpoint after the last is the one of a clean stop.
	for slip, checkpoint := range map[int]int{0: 39, 57: 79, 79: 79, 80: 99, 99: 99} {
		r, err := run(data, fair{slip: *at(slip)}, replay.Options{Columns: 2, Rows: 3})
		must(t, err)
		d := r.Difference
		if r.Matches || *r.FirstDifferingTick != *at(slip) || r.Ticks != slip+1 || d == nil {
			t.Fatalf("with a slip on %d: %+v", *at(slip), r)
		}
		gold, _ := strconv.Atoi(d.Recorded)
		want := replay.Difference{
			Tick: *at(checkpoint), Entities: 1, Entity: region.PlayerID("ann"), Kind: "player",
			Field: "Gold", Recorded: d.Recorded, Replayed: fmt.Sprint(gold + 1),
		}
		if *d != want {
			t.Errorf("got %+v, want %+v", *d, want)
		}
	}
}

func refused(t *testing.T, data []byte, game fair, options replay.Options, text string) {
	t.Helper()
	if r, err := run(data, game, options); err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %+v and the error %v, want %q", r, err, text)
	}
}

func TestWhatCannotBeReplayedIsRefused(t *testing.T) {
	data, _ := record(t, 20)
	refused(t, data, fair{extra: true}, replay.Options{}, `"event wave" is new`)
	refused(t, data, fair{}, replay.Options{Until: at(20)}, "give one from 1000 to 1019")
	refused(t, data, fair{}, replay.Options{From: at(-1)}, "does not hold tick 999")
	refused(t, data, fair{}, replay.Options{From: at(5), Until: at(4)}, "is after --until")
	refused(t, data, fair{}, replay.Options{Columns: 9, Rows: 1}, "does not fit")
	for _, text := range []string{"", "[world]\nseed = 1\n", strings.Repeat("\x00", 100)} {
		refused(t, []byte(text), fair{}, replay.Options{}, "not a recording")
	}
}
