package tools

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// simulate runs the command on a game whose avatars do nothing but step.
func simulate(t *testing.T, step func(*region.Ctx, *struct{}), args string) (string, error) {
	t.Helper()
	c := simCommand(&cli.App{
		Name:     "still",
		Defaults: func() any { return &struct{}{} },
		Bot:      func(any) bot.Brain { return bot.Func(func(*bot.Turn) {}) },
		Define: func(g *region.Game, _ any) error {
			avatars := region.NewKind[struct{}](g, "avatar", region.KindOptions{})
			avatars.Avatar(region.AvatarHooks[struct{}]{})
			avatars.Each(g.Phase("step"), step)
			return nil
		},
	})
	c.Flags().Bool("json", false, "")
	c.SilenceUsage = true
	var out bytes.Buffer
	c.SetOut(&out)
	c.SetErr(io.Discard)
	c.SetArgs(strings.Fields("--players 3 --ticks 5 " + args))
	err := c.ExecuteContext(t.Context())
	return out.String(), err
}

func standStill(*region.Ctx, *struct{}) {}

func TestSimPrintsItsJSONKeys(t *testing.T) {
	out, err := simulate(t, standStill, "--json --seed 2 --regions 16x16")
	var got map[string]any
	if err != nil || json.Unmarshal([]byte(out), &got) != nil {
		t.Fatal(out, err)
	}
	for key, want := range map[string]float64{"ticks": 5, "entities": 3, "handoffs": 0, "layout_changes": 0, "violations": 0} {
		if got[key] != want {
			t.Errorf("%s is %v, want %v", key, got[key], want)
		}
	}
	hash, _ := got["hash"].(string)
	same, _ := simulate(t, standStill, "--seed 2")
	other, _ := simulate(t, standStill, "--seed 3")
	if len(hash) != 16 || !strings.Contains(same, hash) || strings.Contains(other, hash) {
		t.Errorf("the hash %q should be in the first and not in the second:\n%s\n%s", hash, same, other)
	}
}

func TestSimFailsOnAViolation(t *testing.T) {
	out, err := simulate(t, func(*region.Ctx, *struct{}) { panic("tripped") }, "")
	if err == nil || !strings.Contains(err.Error(), "tripped") || !strings.Contains(out, "tripped") {
		t.Errorf("got %v and\n%s", err, out)
	}
}

func TestSimRunsSeedsOnNodes(t *testing.T) {
	type sweep struct {
		Hash    string
		Seeds   int
		Failed  *int `json:"failed_seed"`
		Cluster struct{ Nodes, Frames int }
	}
	var got [2]sweep
	for i, args := range []string{"--nodes 1", "--nodes 3"} {
		if out, err := simulate(t, standStill, "--json --seeds 2 "+args); err != nil || json.Unmarshal([]byte(out), &got[i]) != nil {
			t.Fatal(out, err)
		}
	}
	if one, three := got[0], got[1]; three.Hash != one.Hash || three.Seeds != 2 || three.Failed != nil || three.Cluster.Nodes != 3 || three.Cluster.Frames == 0 {
		t.Errorf("got %+v", got)
	}
	if out, err := simulate(t, standStill, "--nodes 3 --faults --ticks 170"); err != nil || !strings.Contains(out, "recoveries") {
		t.Errorf("got %v and\n%s", err, out)
	}
	_, err := simulate(t, func(*region.Ctx, *struct{}) { panic("tripped") }, "--seed 4 --seeds 9")
	if err == nil || !strings.Contains(err.Error(), "--seed 4 without --seeds") {
		t.Errorf("got %v", err)
	}
}

func TestSimRefusesBadFlags(t *testing.T) {
	for _, args := range []string{"--regions 0x2", "--compare big", "--pattern dance", "--seed -1", "--nodes 0", "--seeds 0"} {
		if _, err := simulate(t, standStill, args); err == nil || !strings.Contains(err.Error(), strings.Fields(args)[0]) {
			t.Errorf("%s: got %v", args, err)
		}
	}
}
