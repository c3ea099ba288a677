// Package store is what a node asks of Redis or of a folder: to keep players' sessions, saved
// characters, the world's checkpoint and journal, and the cluster's membership.
//
// A login claims a name and gets a [Lease]. Each claim raises the name's fence
// and each write carries its lease and a sequence number, so a write that
// arrives late can never replace a newer one. A session expires unless it is
// renewed; the character and the fence stay for good. A [WorldLease] guards the
// checkpoint in the same way.
//
// Characters and the checkpoint are only right together. A store that has lost one of
// them is not opened, and one that loses a confirmed write
// takes no more: see [ErrLost].
package store

import (
	"context"
	"errors"
	"time"
)

var (
	// ErrStale refuses a write or renewal that something newer has overtaken.
	ErrStale = errors.New("a newer login or save has taken over")
	// ErrNoSession refuses a resume that matches no live session.
	ErrNoSession = errors.New("the session has ended or its resume token was already used; log in again")
	// ErrUnreadable marks a record that is damaged or in a newer format.
	ErrUnreadable = errors.New("the saved data cannot be read")
	// ErrLost marks a store that no longer has a write which it had confirmed. The running world
	// is then ahead of its characters, so it must stop: saving on would double and lose items.
	ErrLost = errors.New("the store has lost confirmed saves")
)

// Lease is the right to save one player's character. It is a plain value that
// any goroutine may copy.
type Lease struct {
	Name string
	// Fence is higher for each later claim of Name, though not by one.
	Fence uint64
	// Holder is random per claim. It tells two claims apart when a failover
	// has handed out one fence twice.
	Holder string
}

// Claim asks for a session. It is a plain value that any goroutine may copy.
type Claim struct {
	Name, Node string
	// ResumeHash is what the next resume must present. It must differ from
	// Presented; if it is empty, the session cannot be resumed.
	ResumeHash string
	// Presented is the hash of the client's resume token, or empty for a login.
	Presented string
	// KeepSession asks only for the lease. The session stays as it is, and ResumeHash is ignored.
	KeepSession bool
	TTL         time.Duration
}

// Write is one save of a character. The store reads Data only during Save, on
// the caller's goroutine.
type Write struct {
	Lease Lease
	// Seq orders the writes of one lease. Only a retry may repeat it.
	Seq  uint64
	Data []byte
}

// Renewal keeps a session alive. It is a plain value that any goroutine may copy.
type Renewal struct {
	Lease Lease
	// ResumeHash is repeated so that a lost session can be recreated.
	ResumeHash string
}

// Store is safe for use by many goroutines. Every method waits on a disk or a
// network, so a tick must call none of them.
type Store interface {
	Accounts
	Checkpoints
	Memberships
	Journals
	Rows

	// ReadCharacters returns the record of each name, nil if it has none, and an empty one if it is
	// damaged. It needs no session, and serves to try a build on them before it runs.
	ReadCharacters(ctx context.Context, names []string) ([][]byte, error)

	// Claim starts a session, replacing any other for that name, raises the
	// fence and returns the saved character (nil if none), which the caller owns.
	//
	// A resume succeeds only if a live session has the presented hash, and
	// otherwise changes nothing and returns ErrNoSession.
	//
	// A claim that meets an unreadable character returns ErrUnreadable. It ends
	// the earlier lease and grants none, so nobody can overwrite the record.
	Claim(ctx context.Context, claim Claim) (Lease, []byte, error)

	// Save writes a batch in order; results[i] is nil or ErrStale. A write is
	// stale if its fence is below the stored one, if the fence is equal and the
	// holder differs, or if its lease has stored a higher Seq. err is for the
	// store as a whole: part of the batch may be written, and all may be resent.
	Save(ctx context.Context, writes []Write) (results []error, err error)

	// Renew makes sessions last ttl from now, recreating those that expired or
	// were wiped. results[i] is ErrStale if a newer claim holds the name or the
	// lease was released, and otherwise nil.
	Renew(ctx context.Context, renewals []Renewal, ttl time.Duration) (results []error, err error)

	// Release ends the session if the lease still holds it. The character
	// stays, and the lease may finish saving it until the next claim.
	Release(ctx context.Context, lease Lease) error

	// Under returns the store as a generation of the world uses it: once a later lease of the world has
	// been granted, Claim, Save, Renew and Release fail.
	Under(lease WorldLease) Store

	// Verify returns ErrLost if the store has lost a confirmed write, and another error if it
	// cannot tell or has become unsafe. A running server calls it about twice a second.
	Verify(ctx context.Context) error
	// Place says where the store is, without any password.
	Place() string
}
