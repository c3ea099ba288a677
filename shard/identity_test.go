package shard_test

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// nameFor returns a name of 16 bytes whose XXH64 is id, by running the hash's last round backwards.
func nameFor(t *testing.T, id region.ID) string {
	const p1, p2, p3, p4, p5 uint64 = 11400714785074694791, 14029467366897019727, 1609587929392839161, 9650029242287828579, 2870177450012600261
	over := func(h, odd uint64) uint64 {
		inverse := odd
		for range 5 {
			inverse *= 2 - odd*inverse
		}
		return h * inverse
	}
	h := over(uint64(id)^uint64(id)>>32, p3)
	h = over(h^h>>29^h>>58, p2)
	h = bits.RotateLeft64(over(h^h>>33-p4, p1), -27)
	for random := rand.New(rand.NewPCG(1, 1)); ; {
		first := random.Uint64()&0x0f0f0f0f0f0f0f0f + 0x6161616161616161
		half := bits.RotateLeft64((p5+16)^bits.RotateLeft64(first*p2, 31)*p1, 27)*p1 + p4
		second := over(bits.RotateLeft64(over(h^half, p1), -31), p2)
		name := string(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, first), second))
		if second&0x8080808080808080 == 0 && token.CheckName(name) == nil {
			if region.PlayerID(name) != id {
				t.Fatalf("%q does not have the id %s", name, id)
			}
			return name
		}
	}
}

func TestNameThatHashesLikeAnotherTakesNeitherItsIDNorItsPlace(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		s := start(t, cfg)
		alice := s.guest("alice")
		alice.count(1, 3)
		alice.logout()
		late, early := s.guest(nameFor(t, alice.id)), s.guest(nameFor(t, region.PlayerID("bob")))
		bob := s.guest("bob")
		bob.count(1, 2)
		if late.id == alice.id || bob.id == early.id {
			t.Fatalf("two names share an id: %s and %s, %s and %s", late.id, alice.id, bob.id, early.id)
		}
		s.Stop()

		s = start(t, cfg)
		for name, was := range map[string]*player{"alice": alice, "bob": bob} {
			again := s.guest(name)
			if again.wantCharacter(home, map[string]int64{"alice": 3, "bob": 2}[name]); again.id != was.id {
				t.Errorf("%s had the id %s, and now has %s", name, was.id, again.id)
			}
		}
		s.wantAvatars(4)
	})
}

func TestNameCannotTakeTheIDOfAnEntity(t *testing.T) {
	t.Parallel()
	cfg, spawned := settings(t), make(chan region.ID, 2)
	define := func(g *region.Game) error {
		ogres := region.NewKind[struct{ Restless bool }](g, "ogre", region.KindOptions{})
		g.OnStart(func(c *region.Ctx) {
			for _, restless := range []bool{false, true} {
				id := ogres.Spawn(c, region.Body{}, struct{ Restless bool }{restless})
				if n := uint32(len(spawned) + 1); id == ident.OfSpawn(cfg.World.Seed, c.ID(), c.Tick(), n) {
					t.Error("the id of a spawn can be worked out beforehand")
				}
				spawned <- id
			}
		})
		ogres.Each(g.Phase("blink"), func(c *region.Ctx, ogre *struct{ Restless bool }) {
			if ogre.Restless { // so that it is in no region at the end of any tick
				c.Teleport(vec{X: 5000 - c.Pos.X})
			}
		})
		return (&yard{}).define(g)
	}
	s, err := tryStart(t, cfg, define)
	must(t, err)
	for range 2 {
		ogre := <-spawned
		if p := s.guest(nameFor(t, ogre)); p.id == ogre {
			t.Errorf("a player has the id of the ogre %s", ogre)
		}
	}
	s.Stop()
	s, err = tryStart(t, cfg, define)
	must(t, err)
	s.wantAvatars(2)
}

func TestGuestsAndBotsNeverGetATokenHoldersCharacter(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		cfg.Login.Secret, cfg.Login.Guests = secret, "always"
		s := start(t, cfg)
		bot := func(name string) client.Options {
			minted, err := s.admin.BotToken(bounded(t), name)
			must(t, err)
			return client.Options{Token: minted}
		}
		guest := s.guest("Zoë")
		s.refuses(bot("Zoë"), client.CodeDenied, "a real player's")
		holder := s.login(client.Options{Token: mint(t, secret, "world", "Zoë", time.Hour)})
		guest.endsWith(client.CodeReplaced, "")
		for range 2 {
			s.refuses(client.Options{Guest: "Zoë"}, client.CodeDenied, "logs in with a token")
			s.refuses(client.Options{Guest: "Zoe\u0308"}, client.CodeDenied, "logs in with a token")
			s.refuses(client.Options{Resume: guest.ResumeToken()}, client.CodeSessionEnded, "")
			s.refuses(bot("Zoë"), client.CodeDenied, "a real player's")
			s.login(bot("bot1")).logout()
			if holder.Err() == nil {
				holder.count(1, 1) // the refusals have done nothing to the session
				holder.logout()
				s.Stop()
				s = start(t, cfg)
			}
		}
	})
}

func TestNameIsOneCharacterHoweverItsAccentsAreTyped(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		s := start(t, cfg)
		first := s.guest("Zoe\u0308")
		first.count(1, 2)
		second := s.guest("Zo\u00eb")
		second.wantCharacter(home, 2)
		first.endsWith(client.CodeReplaced, "")
		s.resume(second)
		s.wantAvatars(1)
	})
}

func TestReleasedCharactersKeepTheirIDsAndAreNoBotsNorAStrangers(t *testing.T) {
	onEachRelease(t, func(t *testing.T, r release) {
		for _, cfg := range []config.Config{r.restoreFolder(), r.restoreRedis()} {
			s := startMuseum(t, cfg, launch.Extras{})
			if p := s.guest(nameFor(t, region.PlayerID(leaver))); p.id == region.PlayerID(leaver) {
				t.Error("a newcomer has the id of a stored character")
			}
			minted, err := s.admin.BotToken(bounded(t), stayer)
			must(t, err)
			s.refuses(client.Options{Token: minted}, client.CodeDenied, "a real player's")
			p := s.guest(strings.Replace(leaver, "ë", "e\u0308", 1))
			if p.wantCharacter(home, leaverCount); p.id != region.PlayerID(leaver) {
				t.Errorf("the stored character has got the id %s", p.id)
			}
		}
		// With a login service, nobody knows that a guest's it was.
		cfg := r.restoreFolder()
		cfg.Login.Guests, cfg.Login.Secret = "always", strings.TrimSpace(r.read("data/login.secret"))
		startMuseum(t, cfg, launch.Extras{}).refuses(client.Options{Guest: leaver}, client.CodeDenied, "logs in with a token")
	})
}
