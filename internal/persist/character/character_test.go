package character_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

type hero struct {
	Level int8         `mesh:"saved"`
	Luck  float32      `mesh:"saved"`
	Name  region.Text  `mesh:"saved"`
	Rest  region.Timer `mesh:"saved"`
	Bag   [2]struct {
		Item region.ID
		Worn bool
	} `mesh:"saved"`
}

const good = `{"format":2,"game":"test","version":1,"pos":[1,2,0],"yaw":3,` +
	`"fields":{"Bag":[{"Item":"00000000000000ff","Worn":true}],"Level":4,"Luck":0.5,"Name":"Ada","Rest":6},"tick_ns":33000000}`

func compile(t testing.TB) *world.Rules {
	t.Helper()
	program, err := tickio.Compile("test", config.Default().Settings(), func(g *region.Game) error {
		kind := region.NewKind[hero](g, "hero", region.KindOptions{})
		kind.Avatar(region.AvatarHooks[hero]{Start: func(name string, _ *rand.Rand) region.Vec3 {
			if name == "panic" {
				panic("boom")
			}
			return region.Vec3{X: math.NaN()}
		}})
		kind.Migrate(func(fields map[string]any) error {
			if fields["Name"] == "Ada" {
				panic("boom")
			}
			return errors.New("no name")
		})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return program.Rules()
}

func TestARecordSurvivesLoadingAndSaving(t *testing.T) {
	rules := compile(t)
	row, err := character.Decode(rules, "ada", []byte(good))
	if err != nil {
		t.Fatal(err)
	}
	if saved, err := character.Encode(rules, row, 0); err != nil || string(saved) != good {
		t.Errorf("got %s, %v", saved, err)
	}
}

func TestADamagedRecordIsRefusedWithItsCause(t *testing.T) {
	rules := compile(t)
	for _, c := range [][3]string{
		{`"format":2`, `"format":3`, "format 3"},
		{`"test"`, `"chess"`, `the game "chess"`},
		{`"version":1`, `"version":2`, "2 migrations"},
		{`"version":1`, `"version":0`, "migration 1 panicked: boom"},
		{`"version":1,"pos":[1,2,0],"yaw":3,"fields"`, `"other"`, "migration 1: no name"},
		{`"Level":4`, `"Level":400`, "field Level: 400 does not fit"},
		{`"Level":4`, `"Level":"four"`, "add a migration"},
		{`"Bag":[`, `"Bag":[{},{},`, "3 items do not fit"},
		{`000}`, ``, "not a character record"},
	} {
		if _, err := character.Decode(rules, "ada", []byte(strings.Replace(good, c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s the error is %v, want %q", c[1], err, c[2])
		}
	}
}

func TestHazardBadNumbersAreNeitherLoadedNorSaved(t *testing.T) {
	rules := compile(t)
	for _, bad := range []string{"NaN", `"NaN"`, "1e999", "-1e999", "1e38"} {
		for _, place := range [][2]string{{"[1,", "[_,"}, {",0]", ",_]"}, {`"yaw":3`, `"yaw":_`}, {"0.5", "_"}} {
			record := strings.Replace(good, place[0], strings.Replace(place[1], "_", bad, 1), 1)
			if _, err := character.Decode(rules, "ada", []byte(record)); err == nil {
				t.Errorf("%s was loaded", record)
			}
		}
	}
	for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e38} {
		misplaced, unlucky := rules.Avatar.NewRow(1, 1, region.Body{Pos: region.Vec3{Y: bad}}), rules.Avatar.NewRow(1, 1, region.Body{})
		rules.Avatar.Unpack(&unlucky, schema.Pack(rules.Avatar.State, nil, &hero{Luck: float32(bad)}))
		for _, row := range []world.Row{misplaced, unlucky} {
			if saved, err := character.Encode(rules, row, 0); err == nil {
				t.Errorf("%s was saved", saved)
			}
		}
	}
	for _, name := range []string{"nan", "panic"} {
		if _, err := character.New(rules, name); err == nil {
			t.Errorf("a start hook's %s made a character", name)
		}
	}
}

func FuzzDecode(f *testing.F) {
	rules := compile(f)
	f.Add([]byte(good))
	f.Add([]byte(`{"format":1,"game":"test","version":1,"fields":{"Level":1e1,"Bag":[null],"Gone":{}}}`))
	f.Add([]byte(strings.Replace(good, "0.5", "-0.0", 1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var saves [2][]byte
		for i := range saves {
			row, err := character.Decode(rules, "ada", data)
			if err != nil && i == 0 {
				return
			}
			if err == nil {
				data, err = character.Encode(rules, row, 0)
			}
			if saves[i] = data; err != nil {
				t.Fatalf("what was loaded does not survive a save: %v", err)
			}
		}
		if !bytes.Equal(saves[0], saves[1]) {
			t.Fatalf("%s became %s", saves[0], saves[1])
		}
	})
}
