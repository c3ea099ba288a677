package membership

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/arithmetic"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

// Protocol is the version of all that nodes say to each other.
const Protocol = 3

// Identity is what the nodes of a cluster must have in common, by the name that an operator knows
// it by. It is not written once it has been made.
type Identity map[string]string

// Identify returns the identity of a node that runs a world of that name under those rules. It has
// whatever shapes a row, a batch or a checkpoint, and what clients are told to check them by.
func Identify(name string, rules *world.Rules) Identity {
	size, id := rules.Grid.Size(), Identity{}
	for key, value := range map[string]any{
		"the cluster protocol": Protocol, "the client protocol": protocol.Version, "the game": rules.Game,
		"the arithmetic of this build and processor": arithmetic.Fingerprint(),
		"world.name": name, "world.seed": rules.Seed, "world.tick": rules.Period, "world.far_ticks": rules.FarTicks,
		"world.width": size.X, "world.depth": size.Y, "world.height": size.Z,
		"world.cell_size": rules.Grid.CellSize, "world.cell_height": rules.Grid.CellHeight, "world.handoff_margin": rules.Margin,
		"interest.view_distance": rules.ViewDistance, "interest.leave_factor": rules.LeaveFactor,
		"interest.shape = sphere": rules.Sphere, "interest.view_height": rules.ViewHeight, "interest.max_visible": rules.MaxVisible,
		"replication.tolerance": rules.Tolerance, "the game's reach": rules.Reach, "the game's longest step": rules.MaxStep,
		"the game's rewind": rules.MaxRewind, "the game's phases": rules.Phases, "the players' kind": rules.Avatar.Name,
		"whether avatars stay after a logout": rules.Stays,
		"the workload":                        digest(rules.Scenario), "the key of entity ids": digest(rules.SpawnKey),
	} {
		id[key] = fmt.Sprint(value)
	}
	for _, kind := range rules.Kinds {
		var readable []bool
		for _, c := range kind.Declared {
			readable = append(readable, c.Readable)
		}
		id.declare("kind", kind.Name, kind.Whole, kind.Index, readable, kind.Changes, kind.Orders)
		id[fmt.Sprintf("KindOptions of %q", kind.Name)] = fmt.Sprintf("{ViewDistance:%v Radius:%v Refresh:%d Rewind:%d Filter:%t}",
			kind.ViewDistance, kind.Radius, kind.RefreshTicks, kind.RewindTicks(), kind.Filter != nil)
		id[fmt.Sprintf("the sight and budget of %q", kind.Name)] = fmt.Sprintf("%+v", kind.Vision)
		id[fmt.Sprintf("KindOptions.Obstacle of %q", kind.Name)] = fmt.Sprintf("%+v", kind.Obstacle)
		id[fmt.Sprintf("KindOptions.Wakes of %q", kind.Name)] = fmt.Sprint(kind.Wakes)
		id[fmt.Sprintf("KindOptions.Tile of %q", kind.Name)] = fmt.Sprint(kind.Tile)
		id[fmt.Sprintf("KindOptions.OwnerSeesNearOnly of %q", kind.Name)] = fmt.Sprint(kind.OwnerSeesNearOnly)
	}
	for sort, messages := range map[string][]*world.Message{"input": rules.Inputs, "event": rules.Events, "notice": rules.Notices} {
		for i, m := range messages {
			id.declare(sort, m.Name, m.Type, i, m.Reliable, m.Role, m.Of, m.Changes)
		}
	}
	for _, space := range rules.Spaces[1:] {
		id[fmt.Sprintf("the space %q", space.Name)] = fmt.Sprintf("{Instanced:%t Size:%v}", space.Instanced, space.Grid.Size())
	}
	for _, kind := range rules.Travelling {
		id[fmt.Sprintf("Travels of %q", kind.Name)] = "declared"
	}
	for _, g := range rules.Globals {
		id[fmt.Sprintf("the initial value of the global %q", g.Name)] = digest(g.Initial.Data)
	}
	for name, list := range rules.Lists {
		id[fmt.Sprintf("the list %q", name)] = fmt.Sprintf("of %d %s", len(list.Entries), digest(list))
	}
	return id
}

// declare notes the fields of something, and a digest of all else about it.
func (id Identity) declare(sort, name string, t *schema.Type, details ...any) {
	var fields []string
	for _, field := range t.Fields {
		fields = append(fields, field.Name)
	}
	// A type's JSON is what clients get, which leaves these out.
	t.Walk(func(_ string, f *schema.Field) { details = append(details, f.Offset, f.Saved, f.Was) })
	id[fmt.Sprintf("the %s %q", sort, name)] = fmt.Sprintf("{%s} %s", strings.Join(fields, " "), digest(append(details, t, patch.ListsOf(t))))
}

// digest is short enough to show, and gives away nothing of a key.
func digest(value any) string {
	text, _ := json.Marshal(value) // types, names and finite numbers
	sum := sha256.Sum256(text)
	return fmt.Sprintf("#%x", sum[:4])
}

// shownDifferences keeps a refusal readable when the games have nothing in common.
const shownDifferences = 4

// differences describes how this node differs from the cluster, or returns nothing.
func (id Identity) differences(cluster Identity) string {
	all := maps.Clone(id)
	maps.Copy(all, cluster)
	show := func(of Identity, key string) string {
		if value, has := of[key]; has {
			return value
		}
		return "missing"
	}
	var found []string
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if here, there := show(id, key), show(cluster, key); here != there {
			found = append(found, fmt.Sprintf("%s is %s here and %s in the cluster", key, here, there))
		}
	}
	if more := len(found) - shownDifferences; more > 0 {
		found = append(found[:shownDifferences], fmt.Sprint("and ", more, " more"))
	}
	return strings.Join(found, "; ")
}
