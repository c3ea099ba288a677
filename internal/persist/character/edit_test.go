package character_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

func editable(t *testing.T) (*world.Rules, []byte) {
	t.Helper()
	type item struct{ Count uint8 }
	type bag struct {
		Items []item `mesh:"saved"`
	}
	type hero struct {
		Gold   int64     `mesh:"saved"`
		Title  string    `mesh:"saved,max=8"`
		Friend region.ID `mesh:"saved"`
	}
	program, err := tickio.Compile("test", config.Default().Settings(), func(g *region.Game) error {
		heroes := region.NewKind[hero](g, "hero", region.KindOptions{})
		heroes.Avatar(region.AvatarHooks[hero]{})
		region.NewComponent[bag](heroes, "bag")
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	record, err := character.Encode(program.Rules(), program.Rules().NewAvatar("ann"), 0)
	if err != nil {
		t.Fatal(err)
	}
	return program.Rules(), record
}

func TestAnEditSetsExactlyWhatWasTyped(t *testing.T) {
	rules, record := editable(t)
	edited, replaced, err := character.Edit{Pos: &[3]float64{1, 2, 0}, Fields: map[string]string{
		"Gold": "9223372036854775807", "Title": "007", "Friend": "1234567812345678", "bag.Items": `[{"Count":1},{"Count":2}]`, "bag.Items.1.Count": "9",
	}}.Apply(rules, "ann", record)
	if err != nil {
		t.Fatal(err)
	}
	view := character.Inspect(rules, "ann", edited)
	const want = `{"Friend":"1234567812345678","Gold":9223372036854775807,"Title":"007","bag":{"Items":[{"Count":1},{"Count":9}]}}`
	if got, _ := json.Marshal(view.Fields); string(got) != want || view.Pos != [3]float64{1, 2, 0} || len(replaced) != 6 {
		t.Errorf("got %s at %v, by %v", got, view.Pos, replaced)
	}
}

func TestAnEditThatWouldLoseOrInventDataIsRefused(t *testing.T) {
	rules, record := editable(t)
	for _, assignment := range []string{
		"Gold=1.5", "Gold=", "Gold=null", "Gold=1e30", "Gold=1 2", "Gold.x=1", "Title=far too long", "Friend=bob", "gold=1", "bag=1",
		`bag.Items=[{"Count":256}]`, `bag.Items=[{"Cuont":0}]`, "bag.Items.0.Count=1", "bag.Items.x=1", "bag..Items=[]",
	} {
		field, value, _ := strings.Cut(assignment, "=")
		if edited, _, err := (character.Edit{Fields: map[string]string{field: value}}).Apply(rules, "ann", record); err == nil {
			t.Errorf("%s gave %s", assignment, edited)
		}
	}
}

func TestACharacterThatCannotBeLoadedCanBeRepaired(t *testing.T) {
	rules, record := editable(t)
	broken := []byte(strings.Replace(string(record), `"Gold":0`, `"Gold":"lots","Coins":5`, 1))
	if view := character.Inspect(rules, "ann", broken); view.Problem == nil || view.Fields["Gold"] != "lots" {
		t.Fatalf("a broken record shows as %+v", view)
	}
	if _, _, err := (character.Edit{Fields: map[string]string{"Gold": "5"}}).Apply(rules, "ann", broken); err == nil {
		t.Error("half a repair has dropped a field")
	}
	repaired, _, err := character.Edit{Fields: map[string]string{"Gold": "5", "Coins": "null"}}.Apply(rules, "ann", broken)
	if view := character.Inspect(rules, "ann", repaired); err != nil || view.Problem != nil || view.Fields["Gold"] != json.Number("5") {
		t.Errorf("got %+v, %v", view, err)
	}
}
