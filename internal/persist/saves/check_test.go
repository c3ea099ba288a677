package saves_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/persist/saves"
	"github.com/worldmesh/worldmesh/region"
)

func TestCheckCountsEachSaveOnceAndGroupsTheCauses(t *testing.T) {
	type (
		old struct {
			Gold, Luck int64  `mesh:"saved"`
			Title      string `mesh:"saved"`
		}
		next struct {
			Gold int16 `mesh:"saved"`
		}
	)
	first := newBuild[old](t)
	store := memory{checkpoint: first.save(old{Gold: 1}).checkpoint, records: map[string][]byte{
		"ann":    first.save(old{Gold: 99_999}).record, // the checkpoint has her as she now is
		"poor":   first.save(old{}).record,
		"lucky":  first.save(old{Luck: 7}).record,
		"knight": first.save(old{Title: "Sir"}).record,
		"broken": []byte("{"),
		"unborn": nil,
	}}
	for i := range 300 {
		store.records[fmt.Sprint("rich", i)] = first.save(old{Gold: int64(70_000 + i)}).record
	}
	check := func(b build[next], options saves.Options) *saves.Report {
		report, err := saves.Check(t.Context(), b.rules, store, options)
		must(t, err)
		return report
	}
	shown := 0
	r := check(newBuild[next](t, dropping("bag.Luck"), func(g *region.Game, _ *heroes) { g.Once("fair", func(*region.Ctx) {}) }),
		saves.Options{Progress: func(done, _ int) { shown = done }})
	if got := []int{r.Checked, r.Characters, shown, r.Converted, r.Refused, r.Dropped}; !slices.Equal(got, []int{306, 305, 305, 3, 302, 1}) {
		t.Errorf("the counts are %v in %+v", got, r)
	}
	if len(r.Refusals) != 3 || r.Refusals[0].Saves != 300 || r.Refusals[0].Player != "rich0" || !strings.Contains(r.Refusals[0].Text, "70000 does not fit") {
		t.Errorf("the refusals are %+v", r.Refusals)
	}
	if len(r.Drops) != 1 || r.Drops[0].Text != "the field bag.Luck" || !slices.Equal(r.Steps, []string{"fair"}) {
		t.Errorf("the drops are %+v, and the steps %q", r.Drops, r.Steps)
	}

	// A checkpoint that is refused hides none of the characters' refusals.
	store.checkpoint = first.save(old{Title: "Dame"}).checkpoint
	r = check(newBuild[next](t), saves.Options{})
	if r.Refused != 305 || !slices.ContainsFunc(r.Refusals, func(c saves.Cause) bool { return c.Player == "" && strings.Contains(c.Text, "bag.Title") }) {
		t.Errorf("the report is %+v", r)
	}
}

func TestUnchangedBuildConvertsNothing(t *testing.T) {
	b := newBuild[of[[]string]](t)
	s := b.save(of[[]string]{[]string{"a"}})
	r, err := saves.Check(t.Context(), b.rules, memory{map[string][]byte{"bob": s.record}, s.checkpoint}, saves.Options{})
	if must(t, err); r.Checked != 3 || r.Converted+r.Refused+r.Dropped != 0 {
		t.Errorf("the report is %+v", r)
	}
}
