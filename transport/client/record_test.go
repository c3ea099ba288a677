package client_test

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
	"github.com/worldmesh/worldmesh/transport/client"
)

type (
	knight struct {
		Health int32       `mesh:"all"`
		Home   region.Vec3 `mesh:"all"`
		Gold   int32       `mesh:"owner"`
		Secret int32
	}
	barrel struct {
		Health float32 `mesh:"all"`
		Wealth int32   `mesh:"all"`
	}
)

// failures is a test that only notes its errors.
type failures struct {
	testing.TB
	errors []string
}

func (f *failures) Errorf(format string, args ...any) {
	f.errors = append(f.errors, fmt.Sprintf(format, args...))
}

func TestAMisspeltFieldFailsATestByItsName(t *testing.T) {
	test := &failures{TB: t}
	w := regiontest.New(test, func(g *region.Game) error {
		hail := region.NewReliableNotice[purse](g, "hail")
		region.NewNotice[barrel](g, "burst")
		region.NewKind[barrel](g, "barrel", region.KindOptions{})
		region.NewKind[knight](g, "knight", region.KindOptions{}).Avatar(region.AvatarHooks[knight]{
			Join: func(c *region.Ctx, _ *knight, _ region.Login) { hail.Tell(c, c.ID(), purse{}) },
		})
		return nil
	}, regiontest.Options{})
	ann, bob := w.JoinAt("ann", region.Vec3{}), w.JoinAt("bob", region.Vec3{})
	w.Until(30, func() bool { return ann.View.Entity(bob.ID) != nil && len(ann.Notices) > 0 })
	e, hail := ann.View.Entity(bob.ID), ann.Notices[0]

	for _, c := range []struct {
		name, want string
		read       func()
	}{
		{"another player's own field", "", func() { e.Int("Gold") }},
		{"a field that stays on the server", "", func() { e.Int("Secret") }},
		{"a field of another kind", "", func() { e.Int("Wealth") }},
		{"a field as another kind has it", "", func() { e.Float("Health") }},
		{"a field of another notice", "", func() { hail.Int("Wealth") }},
		{"a struct with fields of its own", "", func() { must(t, e.Decode(&struct{ Wealth, Secret, Sprite int }{})) }},
		{"a misspelt field", `Int("Helth") on the kind "knight": no kind has`, func() { e.Int("Helth") }},
		{"the wrong getter", `Text("Gold") on the kind "knight": read that field with Int`, func() { e.Text("Gold") }},
		{"a getter for a struct", `read that field with Decode`, func() { e.Float("Home") }},
		{"a misspelt bool", `Bool("gold")`, func() { e.Bool("gold") }},
		{"a misspelt id", `Ref("Targte")`, func() { e.Ref("Targte") }},
		{"a kind's field on a notice", `Int("Secret") on the notice "hail"`, func() { hail.Int("Secret") }},
		{"a misspelt struct", `no field "Haelth", but there is "Health"`, func() { must(t, e.Decode(&struct{ Haelth int }{})) }},
	} {
		test.errors = nil
		c.read()
		c.read()
		if got := test.errors; len(got) != min(len(c.want), 1) || !strings.Contains(strings.Join(got, ""), c.want) {
			t.Errorf("%s was reported as %q, want %q once", c.name, got, c.want)
		}
	}
	if !e.Has("Gold") || e.Has("Wealth") {
		t.Error("Has does not go by the entity's kind")
	}
}

func TestAMisspeltFieldIsLoggedByDefault(t *testing.T) {
	var logged bytes.Buffer
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	replica, err := local.NewClient(build(t, func(g *region.Game) { region.NewInput[purse](g, "earn") }), client.Handlers{})
	must(t, err)
	in, err := replica.Encode("earn", purse{})
	must(t, err)
	name := fmt.Sprint("Glod", time.Now().UnixNano()) // a process logs each mistake once
	if in.Int(name) != 0 || !strings.Contains(logged.String(), name) {
		t.Errorf("the log has %q", logged.String())
	}
}
