package cluster

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/schema"
	"github.com/worldmesh/worldmesh/internal/wire"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Protocol is the version of all that nodes say to each other.
const Protocol = 1

// Identity is what the nodes of a cluster must have in common, by the name that an operator knows
// it by. It is not written once it has been made.
type Identity map[string]string

// Identify returns the identity of a node that runs a world of that name under those rules.
func Identify(name string, rules *world.Rules) Identity {
	size := rules.Grid.Bounds.Size()
	id := Identity{}
	for key, value := range map[string]any{
		"the cluster protocol": Protocol, "the client protocol": wire.Version, "the game": rules.Game,
		"world.name": name, "world.seed": rules.Seed, "world.tick": rules.Period, "world.far_ticks": rules.FarTicks,
		"world.width": float32(size.X), "world.depth": float32(size.Y), "world.height": float32(size.Z),
		"world.cell_size": rules.Grid.CellSize, "world.cell_height": rules.Grid.CellHeight, "world.handoff_margin": rules.Margin,
		"interest.view_distance": rules.ViewDistance, "interest.leave_factor": rules.LeaveFactor,
		"interest.shape = sphere": rules.Sphere, "interest.view_height": rules.ViewHeight, "interest.max_visible": rules.MaxVisible,
		"replication.tolerance": rules.Tolerance, "the game's reach": rules.Reach, "the game's longest step": rules.MaxStep,
		"the game's rewind": rules.MaxRewind, "the game's phases": rules.Phases,
	} {
		id[key] = fmt.Sprint(value)
	}
	for _, kind := range rules.Kinds {
		id.declare("kind", kind.Name, kind.State, kind.Index, kind.Saved.Fields, kind.ViewDistance, kind.Radius, len(kind.Migrations))
	}
	for sort, messages := range map[string][]*world.Message{"input": rules.Inputs, "event": rules.Events, "notice": rules.Notices} {
		for i, m := range messages {
			id.declare(sort, m.Name, m.Type, i, m.Reliable)
		}
	}
	return id
}

// declare notes the fields of something, and a hash of all else about it.
func (id Identity) declare(sort, name string, t *schema.Type, details ...any) {
	var fields []string
	for _, field := range t.Fields {
		fields = append(fields, field.Name)
	}
	exact, _ := json.Marshal(append(details, t)) // a schema and finite numbers
	id[fmt.Sprintf("the %s %q", sort, name)] = fmt.Sprintf("{%s} #%08x", strings.Join(fields, " "), uint32(xxhash.Sum64(exact)))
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
