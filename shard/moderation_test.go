package shard_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/transport/client"
)

func (s *server) act(path string, request adminapi.PlayerRequest) adminapi.Action {
	s.t.Helper()
	done, err := s.admin.Act(bounded(s.t), path, request)
	must(s.t, err)
	return done
}

func (s *server) set(name string, fields map[string]string) error {
	_, err := s.admin.ChangeCharacter(bounded(s.t), adminapi.PathSetCharacter, adminapi.PlayerRequest{Name: name, Fields: fields})
	return err
}

func (s *server) wantGold(name string, gold json.Number, online bool, space string) {
	s.t.Helper()
	found, err := s.admin.Character(bounded(s.t), name)
	if err != nil || found.Fields["Gold"] != gold || found.Online != online || found.Space != space {
		s.t.Fatalf("got %+v and %v, want %s gold in %s, and online %v", found, err, gold, space, online)
	}
}

func (s *server) wantCharacters(want string) {
	s.t.Helper()
	if all, err := s.admin.Characters(bounded(s.t)); err != nil || fmt.Sprint(all) != want {
		s.t.Fatalf("the characters are %v, %v; want %s", all, err, want)
	}
}

func wantRefusal(t *testing.T, err error, status int, words string) {
	t.Helper()
	if refusal, is := errors.AsType[*adminapi.Refusal](err); !is || refusal.Status != status || !strings.Contains(refusal.Message, words) {
		t.Errorf("got %#v, want status %d and %q", err, status, words)
	}
}

func TestABanEndsEveryWayInAndOutlastsARestart(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		game := &realm{flat: true}
		s := game.start(t, cfg)
		ann, bob := s.guest("Zo\u00eb"), s.guest("bob")
		ann.does("earn")
		ann.fights()
		bob.Close()
		s.awaitPlayers(2, 1)

		if !s.act(adminapi.PathKick, adminapi.PlayerRequest{Name: "bob"}).WasOnline {
			t.Error("an avatar in its grace period counts as offline")
		}
		s.refuses(client.Options{Resume: bob.ResumeToken()}, client.CodeSessionEnded, "")
		s.act(adminapi.PathBan, adminapi.PlayerRequest{Name: "Zoe\u0308", Reason: "speed hack", For: "24h"})
		s.wantAvatars(0)
		if ann.endsWith(client.CodeBanned, "speed hack") {
			t.Error("the client is told to retry")
		}
		s.refuses(client.Options{Resume: ann.ResumeToken()}, client.CodeSessionEnded, "")
		_, err := s.admin.Act(bounded(t), adminapi.PathBan, adminapi.PlayerRequest{Name: "Zoe"})
		wantRefusal(t, err, 404, "--force")

		s.Stop()
		s = game.start(t, cfg)
		s.refuses(client.Options{Guest: "Zo\u00eb"}, client.CodeBanned, "banned until")
		if bans, err := s.admin.Bans(bounded(t)); err != nil || len(bans) != 1 || bans[0].Reason != "speed hack" {
			t.Errorf("the bans are %v, %v", bans, err)
		}
		s.act(adminapi.PathUnban, adminapi.PlayerRequest{Name: "Zo\u00eb"})
		if log := s.Log.String(); !strings.Contains(log, "lifted a ban") || !strings.Contains(log, ": speed hack") {
			t.Error("the log lacks the ban that was lifted")
		}
		s.refuses(client.Options{Resume: ann.ResumeToken()}, client.CodeSessionEnded, "")
		s.guest("Zo\u00eb").has("Gold", 10)

		s.act(adminapi.PathBan, adminapi.PlayerRequest{Name: "bob", For: "1ns"})
		s.guest("bob")
	})
}

func TestALoginAtTheMomentOfABanDoesNotSlipThrough(t *testing.T) {
	f, game := newFleet(t), &realm{flat: true}
	a, b := game.start(t, f.settings("a")), game.start(t, f.settings("b"))
	var all sync.WaitGroup
	for i := range 8 {
		name := fmt.Sprint("cheat ", i)
		all.Go(func() { _, _ = a.dial(client.Options{Guest: name}) })
		all.Go(func() {
			if _, err := b.admin.Act(bounded(t), adminapi.PathBan, adminapi.PlayerRequest{Name: name, Force: true}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	b.wantAvatars(0)
}

func TestAGameMasterReachesAPlayerInAnInstanceFromAnyNode(t *testing.T) {
	f, game := newFleet(t), &realm{}
	a, b := game.start(t, f.settings("a")), game.start(t, f.settings("b"))
	ann := a.guest("ann")
	a.guest("bob").logout()
	ann.enters("crypt", "7")
	ann.fights()
	ann.does("earn")
	ann.has("Gold", 10)
	b.wantGold("ann", "10", true, "crypt/7")
	b.wantCharacters("[{ann true crypt/7} {bob false world}]")

	for field, words := range map[string]string{"Gold=many": "Gold", "Gold=3000000000": "Gold", "Title=Much too long": "Title", "Glod=1": `"Gold"`, "Fighting=true": "no saved field"} {
		name, value, _ := strings.Cut(field, "=")
		wantRefusal(t, b.set("ann", map[string]string{"Logins": "99", name: value}), 400, words)
	}
	wantRefusal(t, b.set("nobody", map[string]string{"Gold": "1"}), 404, "no character")
	must(t, b.set("ann", map[string]string{"Gold": "500"}))
	ann.has("Gold", 500)
	ann.has("Logins", 2)
	if log := a.Log.String() + b.Log.String(); !strings.Contains(log, "Gold was 10 and is 500") {
		t.Error("no log has the value that was replaced")
	}
	must(t, b.set("bob", map[string]string{"Gold": "7", "Title": "123"}))
	a.wantGold("bob", "7", false, "world")

	b.act(adminapi.PathKick, adminapi.PlayerRequest{Name: "ann", Reason: "away from keyboard"})
	ann.endsWith(client.CodeKicked, "away from keyboard")
	a.wantGold("ann", "500", false, "crypt/7")
	b.guest("bob").has("Gold", 7)
}

func TestANewcomerInheritsNothingOfADeletedCharacter(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		game := &realm{flat: true}
		s := game.start(t, cfg)
		token, err := s.admin.Token(bounded(t), "ann")
		must(t, err)
		old := s.login(client.Options{Token: token})
		old.does("build")
		old.does("earn")
		old.has("Gold", 10)

		erase := func() error {
			_, err := s.admin.ChangeCharacter(bounded(t), adminapi.PathDeleteCharacter, adminapi.PlayerRequest{Name: "ann"})
			return err
		}
		must(t, erase())
		old.endsWith(client.CodeKicked, "deleted")
		if !strings.Contains(s.Log.String(), `\"Gold\":10`) {
			t.Error("the log lacks what was deleted")
		}
		s.Stop()
		s = game.start(t, cfg)
		s.wantCharacters("[]")
		wantRefusal(t, erase(), 404, "no character")
		s.refuses(client.Options{Resume: old.ResumeToken()}, client.CodeSessionEnded, "")

		newcomer := s.guest("ann")
		newcomer.has("Logins", 1)
		newcomer.has("Gold", 0)
		huts, err := s.admin.Entities(bounded(t), adminapi.EntityFilter{Kind: "hut"})
		if err != nil || len(huts) != 1 || huts[0].Owner != old.id.String() || newcomer.id == old.id {
			t.Errorf("the old avatar was %s and the new one is %s, and the huts are %v, %v", old.id, newcomer.id, huts, err)
		}
		s.wantCharacters("[{ann true world}]")
		bot, err := s.admin.BotToken(bounded(t), "ann")
		must(t, err)
		s.refuses(client.Options{Token: bot}, client.CodeDenied, "real player")
	})
}
