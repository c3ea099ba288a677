package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// TestMain lets the test's binary stand in for the game's.
func TestMain(m *testing.M) {
	if os.Getenv("WORLDMESH_TEST_MAIN") == "" {
		os.Exit(m.Run())
	}
	main()
}

func simulate(t *testing.T, flags string) (hash string) {
	t.Helper()
	self, err := os.Executable()
	want(t, "finding the binary", err, nil)
	sim := exec.CommandContext(t.Context(), self, strings.Fields("sim --json --players 8 --monsters 8 --ticks 170 "+flags)...)
	sim.Env, sim.Stderr = append(os.Environ(), "WORLDMESH_TEST_MAIN=1"), t.Output()
	out, err := sim.Output()
	want(t, "sim "+flags, err, nil)
	var result struct{ Hash string }
	want(t, "reading its output", json.Unmarshal(out, &result), nil)
	return result.Hash
}

func TestEveryLayoutGivesOneHash(t *testing.T) {
	hash := simulate(t, "--regions 1x1")
	for _, flags := range []string{"--regions 3x5", "--regions 8x8", "--regions 3x5 --nodes 3 --rebalance"} {
		want(t, "the hash with "+flags, simulate(t, flags), hash)
	}
	simulate(t, "--faults --nodes 3")
}

func TestBotsBuildAndFight(t *testing.T) {
	w := regiontest.New(t, func(g *region.Game) error { return define(g, defaults) }, regiontest.Options{})
	for i := range 6 {
		for _, faction := range []region.Team{red, blue} {
			w.JoinAt(nameOf(faction, i), at(float64(faction)*200, float64(i)*200)).Play(new(brain), bot.Crowd)
		}
	}
	w.Until(1000, func() bool {
		scores := regiontest.Global[Scores](w, "scores")
		return scores.Conquests.Len() > 0
	})
}
