package membership

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

// mayDiffer has the reason for everything that nodes need not have in common. A new option or
// setting must either change the identity or be added here.
var mayDiffer = map[string]string{
	"KindOptions.Priority":       "it only orders one node's snapshots",
	"Kind.Priority":              "it only orders one node's snapshots",
	"Settings.SnapshotEvery":     "it only paces one node's snapshots",
	"Settings.MaxBytesPerSecond": "it only bounds one node's snapshots",
	"Rules.Start":                "it is game code, which a rolling restart may change",
	"Rules.OnLogin":              "it is game code, which a rolling restart may change",
	"Rules.Mail":                 "it follows from the events' roles",
	"Rules.Life":                 "it is the same for every node of a map",
	"SpaceID.Name":               "it is the main space's",
	"SpaceID.Instance":           "it is the main space's",
	"Rules.Shared":               "it is game content, which a rolling restart may change",
	"Rules.Terrain":              "it is game content, which a rolling restart may change",
	"Rules.LargestTile":          "it follows from the kinds' options",
	"Rules.FirstSpawnEvent":      "it follows from the events' roles",
	"Rules.Overhang":             "it follows from the kinds' options",
	"Rules.Services":             "each has an event for its replies, and is called on one node",
	"Rules.Commands":             "each has events for its requests and receipts",
	"Rules.LoginEvent":           "it follows from the events' roles",
	"Rules.ClockEvent":           "it follows from the events' roles",
	"Settings.SaveEvery":         "it only paces the saves of one node's regions",
	"Settings.Extend":            "no server sets it",
	"Rules.DroppedKinds":         "a running world has none of them",
	"Rules.DroppedEvents":        "a running world has none of them",
	"Rules.Steps":                "only the leader runs them, and the world knows which it has had",
	"Settings.CheckViews":        "no server sets it",
	"Kind.State":                 "its fields are the first of Whole",
	"Kind.Components":            "they follow from State and Declared",
	"Kind.Large":                 "it follows from State",
	"Kind.GoType":                "State describes it",
	"Kind.Replicated":            "it follows from State",
	"Kind.Saved":                 "it follows from State",
	"Kind.Public":                "it follows from State",
	"Kind.ForTeam":               "it follows from State",
	"Kind.HasTeamFields":         "it follows from Whole",
	"KindOptions.LineOfSight":    "it is refused without a Sight, and Vision.LineOfSight is tried below",
	"Kind.RowSize":               "it follows from State and KindOptions.Rewind",
	"Kind.DraftSize":             "it follows from State",
	"Grid.Cells":                 "it follows from the size and the cells'",
	"Box.Max":                    "it follows from Min, but for the height, which is tried below",
	"Box.Min":                    "it is the width and depth, which are tried below",
}

func identityRules(t *testing.T, cfg config.Config, options region.KindOptions) *world.Rules {
	type state struct {
		Class uint8 `mesh:"all,saved,list=classes"`
	}
	program, err := tickio.Compile("test", cfg.Settings(), func(g *region.Game) error {
		region.NewKind[state](g, "player", options).Avatar(region.AvatarHooks[state]{})
		region.NewEvent[state](g, "event")
		g.List("classes", "knight")
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return program.Rules()
}

// vary gives v another value.
func vary(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Duration]():
		v.SetInt(v.Int() + int64(time.Second))
	case v.Type() == reflect.TypeFor[*world.Kind]():
		v.Set(reflect.ValueOf(world.NewKind(9, "other", &schema.Type{Base: schema.Struct}, 0)))
	case v.Type() == reflect.TypeFor[*schema.Type]():
		v.Set(reflect.ValueOf(&schema.Type{Base: schema.Struct}))
	case v.Type() == reflect.TypeFor[*world.Message]():
		v.Set(reflect.ValueOf(&world.Message{Name: "other", Type: &schema.Type{Base: schema.Struct}}))
	case v.Type() == reflect.TypeFor[*world.Global]():
		v.Set(reflect.ValueOf(world.NewGlobal(0, "other", schema.NewStruct(nil), 0)))
	case v.CanInt():
		v.SetInt(v.Int() + 1)
	case v.CanUint():
		v.SetUint(v.Uint() + 1)
	case v.CanFloat():
		v.SetFloat(v.Float() + 1)
	case kind == reflect.Bool:
		v.SetBool(!v.Bool())
	case kind == reflect.String:
		v.SetString(v.String() + "x")
	case kind == reflect.Array:
		vary(v.Index(0))
	case kind == reflect.Slice:
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		vary(v.Index(v.Len() - 1))
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		vary(key)
		vary(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case kind == reflect.Func:
		v.Set(reflect.MakeFunc(v.Type(), nil))
	}
}

// eachField calls try for every exported field within a struct that nodes must have in common.
func eachField(t reflect.Type, within []int, try func(name string, index []int)) {
	for field := range t.Fields() {
		name, index := t.Name()+"."+field.Name, slices.Concat(within, field.Index)
		switch {
		case !field.IsExported() || mayDiffer[name] != "":
		case field.Type.Kind() == reflect.Struct:
			eachField(field.Type, index, try)
		default:
			try(name, index)
		}
	}
}

func TestEveryOptionAndSettingIsComparedOrKnownToBeHarmless(t *testing.T) {
	usual := func() *world.Rules { return identityRules(t, config.Default(), region.KindOptions{}) }
	wantRefused := func(name string, rules *world.Rules) {
		if Identify("world", rules).differences(Identify("world", usual())) == "" {
			t.Errorf("a node that differs in %s may join: add it to Identify, or to mayDiffer if it changes no row or batch", name)
		}
	}
	if differences := Identify("world", usual()).differences(Identify("world", usual())); differences != "" {
		t.Fatalf("equal nodes differ: %s", differences)
	}
	eachField(reflect.TypeFor[region.KindOptions](), nil, func(name string, index []int) {
		var options region.KindOptions
		vary(reflect.ValueOf(&options).Elem().FieldByIndex(index))
		wantRefused(name, identityRules(t, config.Default(), options))
	})
	for _, part := range []func(*world.Rules) any{
		func(r *world.Rules) any { return r },
		func(r *world.Rules) any { return r.Avatar },
		func(r *world.Rules) any { return &r.Avatar.State.Fields[0] },
		func(r *world.Rules) any { return r.Events[0] },
		func(r *world.Rules) any { return r.Lists["classes"] },
	} {
		eachField(reflect.TypeOf(part(usual())).Elem(), nil, func(name string, index []int) {
			rules := usual()
			vary(reflect.ValueOf(part(rules)).Elem().FieldByIndex(index))
			wantRefused(name, rules)
		})
	}
	for _, side := range []string{"Width", "Depth", "Height"} {
		cfg := config.Default()
		size := reflect.ValueOf(&cfg.World).Elem().FieldByName(side)
		size.SetFloat(size.Float() + 0.0001)
		wantRefused(side, identityRules(t, cfg, region.KindOptions{}))
	}
}
