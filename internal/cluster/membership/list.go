package membership

import (
	"encoding/json"
	"slices"

	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Member is one process in the member list. It is a plain value.
type Member struct {
	ID    grid.NodeID `json:"id"`
	Name  string      `json:"name"`
	Peer  string      `json:"peer"`
	Cores int         `json:"cores"`
	// Build names the executable and the game's settings.
	Build string `json:"build,omitempty"`
}

// Format is the version of a member list's encoding. Raise Protocol with it, since that is what keeps
// an earlier release out of the cluster.
const Format = 1

// list is who belongs to the cluster. It is not written once it has been made.
type list struct {
	Format int `json:"format"`
	store.WorldLease
	// Version counts the changes within a generation: nodes that come, and nodes that go without loss.
	Version uint64   `json:"version"`
	World   Identity `json:"world"`
	Members []Member `json:"members"`

	// Bootstrappers load the checkpoint and start the generation, on a layout of that shape. Others are invited later.
	Bootstrappers []grid.NodeID `json:"founders"`
	Columns       int           `json:"columns"`
	Rows          int           `json:"rows"`
	// First is the first tick if there is no checkpoint.
	First world.Tick `json:"first"`
	// Cold is set if no node was running the world before the generation, and Ended once the last has saved it.
	Cold  bool `json:"cold"`
	Ended bool `json:"ended"`
}

// listOf returns a member list without members for a lease that has none of its own: that of a process
// which runs the world alone, or one that the store has lost.
func listOf(record store.Membership) *list {
	var r list
	if json.Unmarshal(record.Data, &r) != nil || r.WorldLease != record.WorldLease {
		return &list{WorldLease: record.WorldLease}
	}
	return &r
}

func (r *list) record() store.Membership {
	data, _ := json.Marshal(r) // it holds only numbers and text
	return store.Membership{WorldLease: r.WorldLease, Data: data}
}

// before reports that the member list is an earlier one than other.
func (r *list) before(other *list) bool {
	return r.Generation < other.Generation || r.WorldLease == other.WorldLease && r.Version < other.Version
}

func (r *list) member(id grid.NodeID) (Member, bool) {
	i := slices.IndexFunc(r.Members, func(m Member) bool { return m.ID == id })
	if i < 0 {
		return Member{}, false
	}
	return r.Members[i], true
}

func (r *list) has(id grid.NodeID) bool {
	_, found := r.member(id)
	return found
}

// with returns the next member list of the same generation.
func (r *list) with(members []Member) *list {
	next := *r
	next.Version, next.Members = r.Version+1, members
	return &next
}

func (r *list) without(ids ...grid.NodeID) []Member {
	return slices.DeleteFunc(slices.Clone(r.Members), func(m Member) bool { return slices.Contains(ids, m.ID) })
}
