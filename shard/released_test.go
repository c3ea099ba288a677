package shard_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/persist/recording"
	"github.com/worldmesh/worldmesh/internal/store/backend"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

const (
	// releases has a folder of what each release stored. Every later one must read them all.
	releases = "testdata/released"
	// dumpLine is a key, a field unless the key is a string, the TTL in milliseconds or 0, and the value.
	dumpLine = "%q %q %d %+q\n"

	leaver, leaverCount = "Zoë: the {bold}", 3
	stayer, stayerCount = "bob", 5
)

type release struct {
	t   *testing.T
	dir string
}

func onEachRelease(t *testing.T, test func(t *testing.T, r release)) {
	t.Parallel()
	dirs, err := filepath.Glob(releases + "/v*")
	if must(t, err); len(dirs) == 0 {
		t.Fatal(releases + " is empty")
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) { test(t, release{t, dir}) })
	}
}

func TestReleasedDataFolderCarriesOn(t *testing.T) {
	onEachRelease(t, func(t *testing.T, r release) {
		r.wantContents("data.contents", describeCheckpoint(t, r.restoreFolder()))
		r.wantPlayers("data.tokens", r.restoreFolder())
	})
}

// The dump is of a running cluster, so its checkpoint has a part for each node.
func TestReleasedRedisCarriesOn(t *testing.T) {
	onEachRelease(t, func(t *testing.T, r release) {
		cfg := r.restoreRedis()
		r.wantContents("redis.contents", describeCheckpoint(t, cfg))
		cfg.Login.Secret = string(sharedSecret(t, cfg))
		r.wantPlayers("redis.tokens", cfg)
	})
}

func TestReleasedCharacterKeepsEveryField(t *testing.T) {
	onEachRelease(t, func(t *testing.T, r release) {
		rules := museumRules(t, settings(t).Settings())
		row, err := character.Decode(rules, leaver, []byte(r.read("character.json")))
		must(t, err)
		got := world.StateOf[patron](rules.Avatar, row)
		want := patron{Count: leaverCount, Name: region.NewText(leaver), Member: true, Purse: 1<<60 + 1, Mood: -1.5, Ticket: got.Ticket}
		want.Bag[1].Item, want.Bag[1].From = -7, region.PlayerID(leaver)
		if head := row.Head(); got != want || !got.Ticket.Started() || head.Pos != (vec{X: -500, Y: 500}) || head.Yaw != 0.25 {
			t.Errorf("got %+v with %+v", head, got)
		}
	})
}

func TestReleasedRecordingReads(t *testing.T) {
	onEachRelease(t, func(t *testing.T, r release) { r.wantContents("run.contents", describeRecording(t, r.read("run.rec"))) })
}

func (r release) read(name string) string {
	data, err := os.ReadFile(filepath.Join(r.dir, name))
	must(r.t, err)
	return string(data)
}

func (r release) wantContents(name, got string) {
	if got != r.read(name) {
		r.t.Errorf("%s is now read as\n%s", name, got)
	}
}

func (r release) wantPlayers(tokensFile string, cfg config.Config) {
	s, tokens := startMuseum(r.t, cfg, launch.Extras{}), strings.Fields(r.read(tokensFile))
	s.wantAvatars(1)
	// The signature is checked first, so a refusal of the token's long life shows that the secret is the same.
	s.refuses(client.Options{Token: tokens[0]}, client.CodeDenied, "more than a year")
	fresh, err := s.admin.Token(bounded(r.t), leaver)
	must(r.t, err)
	s.login(client.Options{Token: fresh}).wantCharacter(vec{X: -500, Y: 500}, leaverCount)
	s.login(client.Options{Resume: tokens[1]}).wantCharacter(vec{X: -500, Y: 500}, stayerCount)
	s.wantAvatars(2)
}

func (r release) restoreFolder() config.Config {
	cfg := settings(r.t)
	must(r.t, os.CopyFS(cfg.Store.Data, os.DirFS(filepath.Join(r.dir, "data"))))
	return cfg
}

func (r release) restoreRedis() config.Config {
	cfg, ctx := settings(r.t), r.t.Context()
	cfg.Store.Redis = redistest.Start(r.t).URL
	pipe := connect(r.t, cfg.Store.Redis).Pipeline()
	for line := range strings.Lines(r.read("redis.txt")) {
		var key, field, value string
		var ttl time.Duration
		_, err := fmt.Sscanf(line, strings.ReplaceAll(dumpLine, "+", ""), &key, &field, &ttl, &value)
		if must(r.t, err); field == "" {
			pipe.Set(ctx, key, value, ttl*time.Millisecond)
		} else {
			pipe.HSet(ctx, key, field, value)
		}
	}
	pipe.Del(ctx, "worldmesh:world:node") // the cluster's lease has run out
	_, err := pipe.Exec(ctx)
	must(r.t, err)
	return cfg
}

func startMuseum(t *testing.T, cfg config.Config, extras launch.Extras) *server {
	s, err := tryStartWith(t, cfg, museum, extras)
	must(t, err)
	return s
}

func museumRules(t *testing.T, settings world.Settings) *world.Rules {
	program, err := tickio.Compile("yard", settings, museum)
	must(t, err)
	return program.Rules()
}

func sharedSecret(t *testing.T, cfg config.Config) []byte {
	db := openStore(t, cfg)
	defer func() { must(t, db.Close()) }()
	secret, err := db.(backend.Shared).Secret(bounded(t), "login")
	must(t, err)
	return secret
}

func describeCheckpoint(t *testing.T, cfg config.Config) string {
	db := openStore(t, cfg)
	defer func() { must(t, db.Close()) }()
	_, data := takeWorld(t, db)
	rules := museumRules(t, cfg.Settings())
	c, notes, err := checkpoint.Decode(rules, data)
	must(t, err)
	return fmt.Sprintf("players %v, departed %q, notes %q\n", c.Names, c.Departed, notes) + describeState(rules, c.State)
}

func describeState(rules *world.Rules, state *tickio.State) string {
	var lines []string
	for _, row := range state.Entities(rules) {
		lines = append(lines, describeRow(rules, row, state.Tick))
	}
	note := func(when string, events []world.Event) {
		for _, e := range events {
			event := rules.Events[e.Type]
			lines = append(lines, fmt.Sprintln(when, event.Name, "from", e.Sender, "to", e.Target, event.Type.Value(e.Payload, state.Tick)))
		}
	}
	note("next:", state.Events)
	for _, far := range state.Published {
		note(fmt.Sprintf("posted on %d:", far.Tick), far.Events)
	}
	slices.Sort(lines)
	return fmt.Sprintln("tick", state.Tick) + strings.Join(lines, "")
}

func describeRow(rules *world.Rules, row world.Row, tick world.Tick) string {
	head, kind := row.Head(), rules.KindOf(row)
	return fmt.Sprintln(kind.Name, head.ID, "at", head.Pos.X, head.Pos.Y, head.Yaw, kind.Fields(row, tick))
}

func describeRecording(t *testing.T, data string) string {
	file, err := recording.Open(strings.NewReader(data), int64(len(data)))
	must(t, err)
	rules := museumRules(t, file.Header.Settings)
	must(t, errors.Join(file.Header.CheckGame(rules.Game), file.Header.CheckSchema(rules)))
	cursor := file.Seek(rules, file.First)
	state, err := cursor.Checkpoint()
	must(t, err)
	text := fmt.Sprintln("period", rules.Period, "cut short", file.CutShort) + describeState(rules, state)
	for {
		tick, err := cursor.Next()
		if errors.Is(err, io.EOF) {
			return text
		}
		must(t, err)
		text += fmt.Sprintf("tick %d hash %016x genesis %v leaves %v\n", tick.Number, tick.Hash, tick.Genesis, tick.Leaves)
		for _, join := range tick.Joins {
			text += fmt.Sprintf("  %q joins as %s", join.Name, describeRow(rules, join.Row, 0))
		}
		for _, in := range tick.Inputs {
			text += fmt.Sprintln("  input of", in.Avatar, rules.Inputs[in.Type].Type.Value(in.Payload, 0))
		}
	}
}
