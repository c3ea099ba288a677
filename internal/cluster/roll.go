package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

// ErrOutdated is the store's refusal of a record or a lease that a newer one has overtaken.
var ErrOutdated = errors.New("the cluster has changed meanwhile")

// Lease names an era of the world. The store refuses the writes of any but the newest.
type Lease struct {
	// Generation is higher for each later era, though not by one.
	Generation uint64 `json:"generation"`
	// Token is random. It tells two eras apart if a failover of the store has granted a generation twice.
	Token string `json:"token"`
}

// Record is the roll as the store keeps it. It is zero in a store that has none.
type Record struct {
	Lease
	Data []byte
}

// Store is where nodes agree. Any goroutine may use it.
type Store interface {
	// ReadRoll also reports whether the lease is live.
	ReadRoll(ctx context.Context) (record Record, live bool, err error)
	// SwapRoll replaces the record if it is still old, and otherwise returns ErrOutdated.
	SwapRoll(ctx context.Context, old, next Record) error
	// RenewLease keeps the lease live for that long, which may be zero.
	RenewLease(ctx context.Context, lease Lease, ttl time.Duration) error
}

// Stamp names a write that the store has confirmed. It is a plain value.
type Stamp struct {
	// Writer is random for each process, and Micros is the store's clock.
	Writer, Micros uint64
}

// Stamps lets a node notice that the store has lost another node's write, before it acts on what
// is left: a login there could otherwise load a character from before its logout here. Any
// goroutine may use it, and nothing blocks.
type Stamps interface {
	// Stamp returns that of this node's last write.
	Stamp() Stamp
	// Expect takes another node's.
	Expect(stamp Stamp)
}

// Member is one process on the roll. It is a plain value.
type Member struct {
	ID    space.NodeID `json:"id"`
	Name  string       `json:"name"`
	Peer  string       `json:"peer"`
	Cores int          `json:"cores"`
}

// RollFormat is the version of a roll's encoding. Raise Protocol with it, since that is what keeps
// an earlier release out of the cluster.
const RollFormat = 1

// roll is who belongs to the cluster. It is not written once it has been made.
type roll struct {
	Format int `json:"format"`
	Lease
	// Version counts the changes within an era: nodes that come, and nodes that go without loss.
	Version uint64   `json:"version"`
	World   Identity `json:"world"`
	Members []Member `json:"members"`

	// Founders load the checkpoint and start the era, on a layout of that shape. Others are invited later.
	Founders []space.NodeID `json:"founders"`
	Columns  int            `json:"columns"`
	Rows     int            `json:"rows"`
	// First is the first tick if there is no checkpoint.
	First world.Tick `json:"first"`
	// Cold is set if no node was running the world before the era, and Ended once the last has saved it.
	Cold  bool `json:"cold"`
	Ended bool `json:"ended"`
}

// rollOf returns a roll without members for a lease that has none of its own: that of a process
// which runs the world alone, or one that the store has lost.
func rollOf(record Record) *roll {
	var r roll
	if json.Unmarshal(record.Data, &r) != nil || r.Lease != record.Lease {
		return &roll{Lease: record.Lease}
	}
	return &r
}

// WorldName returns that of the cluster which last held the lease, or nothing.
func (r Record) WorldName() string { return rollOf(r).World["world.name"] }

func (r *roll) record() Record {
	data, _ := json.Marshal(r) // it holds only numbers and text
	return Record{r.Lease, data}
}

// before reports that the roll is an earlier one than other.
func (r *roll) before(other *roll) bool {
	return r.Generation < other.Generation || r.Lease == other.Lease && r.Version < other.Version
}

func (r *roll) member(id space.NodeID) (Member, bool) {
	i := slices.IndexFunc(r.Members, func(m Member) bool { return m.ID == id })
	if i < 0 {
		return Member{}, false
	}
	return r.Members[i], true
}

func (r *roll) has(id space.NodeID) bool {
	_, found := r.member(id)
	return found
}

// with returns the next roll of the same era.
func (r *roll) with(members []Member) *roll {
	next := *r
	next.Version, next.Members = r.Version+1, members
	return &next
}

func (r *roll) without(ids ...space.NodeID) []Member {
	return slices.DeleteFunc(slices.Clone(r.Members), func(m Member) bool { return slices.Contains(ids, m.ID) })
}
