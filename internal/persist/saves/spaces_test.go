package saves_test

import (
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/persist/saves"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
	"github.com/worldmesh/worldmesh/region"
)

var cave = world.SpaceID{Name: "cave", Instance: "1"}

type (
	loyal struct{ Loyalty int32 }
	plain struct{}
)

// withCave returns the main space's rules and a cave's, for a game whose pets are a T.
func withCave[T any](t *testing.T, size float64, dropped ...string) (main, in *world.Rules) {
	t.Helper()
	program, err := tickio.Compile("test", config.Default().Settings(), func(g *region.Game) error {
		region.NewKind[hero](g, "hero", region.KindOptions{}).Avatar(region.AvatarHooks[hero]{})
		pets := region.NewKind[T](g, "pet", region.KindOptions{})
		pets.Travels()
		pets.DropFields(dropped...)
		g.Space(cave.Name, region.SpaceOptions{Size: size, Instanced: true})
		return nil
	})
	must(t, err)
	instance, err := program.In(cave, 1)
	must(t, err)
	return program.Rules(), instance.Rules()
}

func loyalPet(t *testing.T, rules *world.Rules, pos region.Vec3) world.Row {
	t.Helper()
	pet := rules.Kinds[1].NewRow(7, region.PlayerID("ann"), region.Body{Pos: pos})
	must(t, world.SetState(rules.Kinds[1], &pet, &loyal{3}, new([]byte)))
	return pet
}

func TestAPatchCannotLoseWhatAnotherSpaceHoldsUnnoticed(t *testing.T) {
	main, old := withCave[loyal](t, 4000)
	data, err := checkpoint.Encode(old, &checkpoint.Checkpoint{State: &tickio.State{Rows: []world.Row{loyalPet(t, old, region.Vec3{X: 1500})}}})
	must(t, err)
	_, lacking := withCave[plain](t, 4000)
	_, dropping := withCave[plain](t, 4000, "Loyalty")
	_, small := withCave[loyal](t, 2000)
	for _, c := range []struct {
		rules            *world.Rules
		resize           bool
		refusal, dropped string
	}{
		{rules: old}, {rules: small, resize: true},
		{rules: lacking, refusal: "Loyalty"}, {rules: small, refusal: "the size that the game declares"},
		{rules: dropping, dropped: "Loyalty"}, {dropped: "does not declare"},
	} {
		space := saves.Space{ID: cave, Rules: c.rules, CheckpointReader: memory{checkpoint: data}}
		r, err := saves.Check(t.Context(), main, memory{}, saves.Options{Resize: c.resize, Spaces: []saves.Space{space, space}})
		must(t, err)
		has := func(causes []saves.Cause, text string) bool {
			return text == "" && len(causes) == 0 ||
				text != "" && len(causes) == 1 && causes[0].Saves == 2 && causes[0].Space == "cave/1" && strings.Contains(causes[0].Text, text)
		}
		if r.Spaces != 2 || !has(r.Refusals, c.refusal) || !has(r.Drops, c.dropped) {
			t.Errorf("got %+v, want %q and %q", r, c.refusal, c.dropped)
		}
	}
}

func TestAPatchCannotLockOutAPlayerWhoseCharacterHasAPetWithIt(t *testing.T) {
	main, _ := withCave[loyal](t, 4000)
	record, err := character.EncodeDeparture(main, main.NewAvatar("ann"), 1, 1, &world.Move{From: world.Main, To: cave, Owned: []world.Row{loyalPet(t, main, region.Vec3{})}})
	must(t, err)
	stored := memory{records: map[string][]byte{"ann": record}}
	if r, err := saves.Check(t.Context(), main, stored, saves.Options{}); err != nil || r.Refused+r.Converted > 0 {
		t.Errorf("the same build: %+v, %v", r, err)
	}
	next, _ := withCave[plain](t, 4000)
	if r, err := saves.Check(t.Context(), next, stored, saves.Options{}); err != nil || r.Refused != 1 || !strings.Contains(r.Refusals[0].Text, "Loyalty") {
		t.Errorf("a build without the field: %+v, %v", r, err)
	}
	if patch.Fingerprint(next) == patch.Fingerprint(main) {
		t.Error("a start of that build would not try the characters")
	}
}

func TestACharacterInALargerSpaceDoesNotCountAsOutsideTheMainOne(t *testing.T) {
	main, in := withCave[loyal](t, 100_000)
	row := in.NewAvatar("ann")
	row.Head().Pos.X = 40_000
	record, err := character.EncodeDeparture(in, row, 1, 1, nil)
	must(t, err)
	if r, err := saves.Check(t.Context(), main, memory{records: map[string][]byte{"ann": record}}, saves.Options{}); err != nil || r.Refused > 0 {
		t.Errorf("got %+v, %v", r, err)
	}
}
