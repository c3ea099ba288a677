package shard_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/browsertest"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

func TestAnyNodeAnswersForAnySpace(t *testing.T) {
	f, game := newFleet(t), &realm{}
	a, b := game.start(t, f.settings("a")), game.start(t, f.settings("b"))
	ann, bob, cat := a.guest("ann"), b.guest("bob"), a.guest("cat")
	ann.enters("crypt", "a/1")
	bob.enters("crypt", "b 2")
	cat.enters("isle", "")
	ann.does("build")

	for _, s := range []*server{a, b} {
		eventually(t, "the node lists every space", func() bool {
			spaces, err := s.admin.Spaces(bounded(t))
			var lines []string
			for _, space := range spaces {
				lines = append(lines, fmt.Sprint(space.ID(), " ", space.Players, space.Entities, len(space.Nodes) > 0 && space.Tick > 0))
			}
			return err == nil && slices.Equal(lines, []string{"world 0 0 true", "crypt/a/1 1 2 true", "crypt/b 2 1 1 true", "isle 1 1 true"})
		})
		if result, err := s.admin.Audit(bounded(t)); err != nil || result.Spaces != 4 || result.Players != 3 || result.Entities != 4 || result.Violations() > 0 {
			t.Errorf("the audit found %+v, %v", result, err)
		}
		huts, err := s.admin.Entities(bounded(t), adminapi.EntityFilter{Owner: "ann", Kind: "hut"})
		if err != nil || len(huts) != 1 || huts[0].Space != "crypt/a/1" {
			t.Fatalf("the huts are %v, %v", huts, err)
		}
		for name, space := range map[string]string{"bob": "crypt/b 2", "cat": "isle", huts[0].ID.String(): "crypt/a/1"} {
			if found, err := s.admin.Entity(bounded(t), name); err != nil || found.Space != space {
				t.Errorf("%s is in %q, %v", name, found.Space, err)
			}
		}
		in := func(space string) *adminapi.Client {
			c := adminapi.NewClient(s.AdminAddr().String(), "").InSpace(space)
			t.Cleanup(c.Close)
			return c
		}
		overview, err := in("crypt/a/1").Overview(bounded(t))
		if must(t, err); len(overview.Regions) != 1 || overview.Regions[0].Entities != 2 || len(overview.Spaces) != 3 || overview.Spaces[1].Instances != 2 {
			t.Errorf("the overview of an instance is %+v", overview)
		}
		if status, body := s.Get("/v1/scene?space=crypt/b+2"); status != 200 || !strings.Contains(body, `"bob"`) {
			t.Errorf("the scene of an instance is %d %s", status, body)
		}
		for _, space := range []string{"isle", "crypt/a/1"} {
			_, err = in(space).Handoffs(bounded(t), adminapi.Query{})
			must(t, err)
		}
		_, err = in("crypt/gone").Regions(bounded(t))
		wantRefusal(t, err, 404, "does not exist")
		_, err = in("crypt").Regions(bounded(t))
		wantRefusal(t, err, 404, "NAME/KEY")
		_, err = in("crypt/a/1").Order(bounded(t), adminapi.PathSplit, adminapi.Order{})
		wantRefusal(t, err, 400, "one region")
		if _, page := s.Get("/metrics"); strings.Contains(page, "a/1") || strings.Contains(page, "b 2") {
			t.Error("an instance has a series of its own")
		}
	}
	for series, want := range map[string]float64{`spaces{space="crypt"}`: 2, `space_players{space="crypt"}`: 2, `space_entities{space="crypt"}`: 3, "players": 3} {
		if got := a.Metric(series) + b.Metric(series); got != want {
			t.Errorf("%s adds up to %v, want %v", series, got, want)
		}
	}
}

func TestTheLiveMapShowsAnInstance(t *testing.T) {
	browsertest.Run(t, browsertest.Tests{"ByItsAddress": func(t *testing.T, page *browsertest.Page) {
		s := (&realm{}).start(t, settings(t))
		s.guest("ann").enters("crypt", "<b>7")
		page.Open("http://" + s.AdminAddr().String() + "/?space=crypt/%3Cb%3E7")
		page.UntilText("#space", "crypt/<b>7 (1)")
		page.Until(`document.querySelector("#space").value === "crypt/<b>7" && document.querySelector("#map").dataset.shows === "1"`)
		page.Screenshot("instance")
	}})
}
