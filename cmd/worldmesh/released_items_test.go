package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/transport/client"
)

// Three bots of the first release logged out, and three were playing when it stopped. What is wanted
// here is what that release showed of them.
func TestReleasedPlayersKeepTheirItemsUnitsAndOrders(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "WORLDMESH_LOG_LEVEL=warn", "WORLDMESH_LOGIN_GRACE=10m", "WORLDMESH_LOGIN_SESSION_TTL=10m")
	must(t, os.CopyFS(sh.dir, os.DirFS("testdata/released/v1-items")))
	bags := map[string]string{
		"Christopher Montgomery 1":      "d059e6d2eadbcb11 558004c26828fe1f e9323ba93e5e74d2 360bae176e49bc18 9a3dbb609fabcd9e edda880a223243c4",
		"Christopher Montgomery 2":      "67e4347e519b67af 65fffc881c2acba5 a276e0eae0e35c9a 86c971871ecb1b8f 7cfa29ddd49d6a50 b3013a3feb6c8982",
		"Christopher Montgomery 3":      "ee0dd176c885ff1c 022b579e643d4ea2 da702fa81a9793d7 2e030aabd66c2b62 998dfea423b7b7ad 214a3c5ed6dc5c31",
		"Logged out with a long name 1": "7c2c3621ecdd5e96 471a9e78f6d9787a 9d3c8cfcaff6fb02 3988504c40dd17a7 b7773527b41836e9 5f93c4af2437ec93",
		"Logged out with a long name 2": "adffd82968950bfe c83afebc43f25b8d b654ee37e4192551 4892419e47650bc8 cbf27d876cfd3bd0 231d4ccd69ad9bca",
		"Logged out with a long name 3": "998a39095be725cb 1911872d44a87c58 0fd5069e5dfb9ff0 c8062cc97215918f",
	}
	// Each unit has its id, the numbers and types of its orders, and the abilities that it has used.
	squads := map[string][]string{
		"Christopher Montgomery 1": {"2dbb714dfade59b8 [] [0]", "317a00b46601fa6e [] [0]", "89acc5510a347bb9 [] [0 1]"},
		"Christopher Montgomery 2": {"0fa94708ddc14c43 [{10 2}] []", "1fee16cfcd4e19a5 [] [0]", "c7da69cf06e624b4 [{10 2}] [0 1]"},
		"Christopher Montgomery 3": {"6fe544efbe100f04 [{15 4}] []", "1abd684a47972122 [] [0]", "722bd1cf2af60bcb [{15 4}] [0]"},
	}
	// The second start loads what the first has written, and must not migrate it again.
	for range 2 {
		s := sh.serve("--config", "world.toml")
		for name, want := range squads {
			if got := s.unitsOf(sh, name); !slices.Equal(got, want) {
				t.Errorf("%s has the units %q, want %q", name, got, want)
			}
		}
		for name, want := range bags {
			c, err := s.dial(client.Options{Guest: name})
			must(t, err)
			var bag []game.Serial
			until(t, c, "the avatar is in view", func(r *client.Replica) bool { bag = carried(r); return r.Self() != nil })
			if got := strings.Trim(fmt.Sprint(bag), "[]"); got != want {
				t.Errorf("%s carries %s, want %s", name, got, want)
			}
			if squads[name] == nil {
				must(t, c.Logout(bounded(t)))
			}
		}
		s.interrupt()
	}
}

func (s *server) unitsOf(sh *shell, player string) (units []string) {
	s.t.Helper()
	var entity struct {
		State struct {
			Squad   struct{ Units []string }
			Actions struct {
				Queue     []struct{ Number, Type int }
				Cooldowns map[int]any
			}
		}
	}
	look := func(id string) {
		entity.State.Actions.Queue, entity.State.Actions.Cooldowns = nil, nil
		must(s.t, json.Unmarshal([]byte(sh.succeeds("entity", id, "--json", "--admin", s.Admin)), &entity))
	}
	look(player)
	for _, id := range entity.State.Squad.Units {
		look(id)
		actions := entity.State.Actions
		units = append(units, fmt.Sprint(id, " ", actions.Queue, slices.Sorted(maps.Keys(actions.Cooldowns))))
	}
	return units
}
