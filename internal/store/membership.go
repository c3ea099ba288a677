package store

import (
	"context"
	"time"
)

// WorldLease is the right to run one generation of the world. The store refuses the writes of any
// but the newest. It is a plain value.
type WorldLease struct {
	// Generation is higher for each later one, though not by one.
	Generation uint64 `json:"generation"`
	// Token is random. It tells two apart if a failover of the store has granted a generation twice.
	Token string `json:"token"`
}

// Membership is the world's lease together with the list of its nodes, so that replacing the list
// is what fences the generation before. It is zero in a store that has none.
type Membership struct {
	WorldLease
	Data []byte
}

// Memberships is where nodes agree on who runs the world. Any goroutine may use it.
type Memberships interface {
	// ReadMembership also reports whether the lease is live.
	ReadMembership(ctx context.Context) (m Membership, live bool, err error)
	// SwapMembership replaces the stored one if that is still old, and otherwise returns ErrStale.
	SwapMembership(ctx context.Context, old, next Membership) error
	// RenewLease keeps the lease live for that long, which may be zero, or returns ErrStale.
	RenewLease(ctx context.Context, lease WorldLease, ttl time.Duration) error
}

// Stamp names a write that the store has confirmed. It is a plain value.
type Stamp struct {
	// Writer stands for a process in a part of the store, or for a stream, and Micros rises with each of its writes.
	Writer, Micros uint64
}

// Stamps lets a node notice that the store has lost another node's write, before it acts on what
// is left: a login there could otherwise load a character from before its logout here. Any
// goroutine may use it, and nothing blocks.
type Stamps interface {
	// StampsSince returns this node's that are newer than a version, which starts at zero, and the version now.
	StampsSince(version uint64) ([]Stamp, uint64)
	// Expect takes another node's.
	Expect(stamp Stamp)
}
