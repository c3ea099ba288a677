package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/transport/client"
)

func TestAGameMastersWorkSurvivesACrashAndABackup(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	s := sh.serveGlade()
	wants := func(text string, args ...string) {
		t.Helper()
		if out := sh.succeeds(append(args, "--admin", s.Admin)...); !strings.Contains(out, text) {
			t.Errorf("%q printed %q, without %q", args, out, text)
		}
	}
	for _, name := range []string{"ann", "bob", "cat"} {
		_, err := s.dial(client.Options{Guest: name})
		must(t, err)
	}
	wants(`{"name":"ann","online":true,`, "character", "list", "--json")
	wants(`[{"space":"world","instance":"","nodes":["`, "spaces", "--json")
	wants("is out of the world", "kick", "ann", "--reason", "idle")
	wants("Health", "character", "set", "ann", "Health=7", "--pos", "100,-200")
	wants("bob is banned until", "ban", "bob", "--reason", "speed hack", "--for", "24h")
	wants("cat is deleted", "character", "delete", "cat")
	sh.fails("is not FIELD=VALUE", "character", "set", "ann", "Health", "--admin", s.Admin)
	sh.fails("is outside", "character", "set", "ann", "--pos", "1e8,0", "--admin", s.Admin)
	sh.fails("--for must be above 0", "ban", "ann", "--for", "0s", "--admin", s.Admin)
	sh.fails(`no character named "anne"`, "kick", "anne", "--admin", s.Admin)

	s.kill()
	s = sh.serveGlade()
	sh.succeeds("backup", "world.backup", "--admin", s.Admin)
	s.interrupt()
	sh.succeeds("restore", "world.backup", "--data", "restored")
	s = sh.serveGlade("--data", "restored")

	wants(`[{"name":"ann","online":false,"space":"world"},{"name":"bob","online":false,"space":"world"}]`, "character", "list", "--json")
	var ann struct {
		Pos    [3]float64
		Fields struct{ Health int }
	}
	must(t, json.Unmarshal([]byte(sh.succeeds("character", "get", "ann", "--json", "--admin", s.Admin)), &ann))
	if ann.Fields.Health != 7 || ann.Pos != [3]float64{100, -200, 0} {
		t.Errorf("the character is %+v", ann)
	}
	if _, err := s.dial(client.Options{Guest: "bob"}); err == nil || !strings.Contains(err.Error(), "speed hack") {
		t.Errorf("a banned player got %v", err)
	}
	wants("speed hack", "bans")
	wants("may log in again", "unban", "bob")
	_, err := s.dial(client.Options{Guest: "bob"})
	must(t, err)
}

func pageWaitsInTheQueueAndSaysWhyItIsBanned(t *testing.T, p playPage) {
	sh := newShell(t, "WORLDMESH_SERVER_MAX_PLAYERS=1")
	s := sh.serveGlade()
	first, err := s.dial(client.Options{Guest: "first"})
	must(t, err)
	p.Open(s.playURL())
	p.UntilText("#gate", "number 1 of 1 in the queue")
	must(t, first.Logout(bounded(t)))

	const reason = "<b>Speed</b> hack"
	sh.succeeds("ban", p.entered(), "--reason", reason, "--admin", s.Admin)
	p.UntilText("#gate-title", "You are banned")
	p.UntilText("#gate-text", reason)
}
