// Package store keeps players' sessions, saved characters and the world's
// checkpoint, in Redis or in a folder.
//
// A login claims a name and gets a [Lease]. Each claim raises the name's fence
// and each write carries its lease and a sequence number, so a write that
// arrives late can never replace a newer one. A session expires unless it is
// renewed; the character and the fence stay for good. A [WorldLease] guards the
// checkpoint in the same way.
//
// Characters and the checkpoint are only right together. [Open] refuses a store
// that has lost one of them, and an open store that loses a confirmed write
// takes no more: see [ErrLost].
package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var (
	// ErrStale refuses a write or renewal that something newer has overtaken.
	ErrStale = errors.New("a newer login or save has taken over")
	// ErrNoSession refuses a resume that matches no live session.
	ErrNoSession = errors.New("the session has ended or its resume token was already used; log in again")
	// ErrUnreadable marks a record that is damaged or in a newer format.
	ErrUnreadable = errors.New("the saved data cannot be read")
	// ErrWorldBusy refuses a claim of the world while another lease is live.
	ErrWorldBusy = errors.New("another process is running this world")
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

// WorldLease is the right to run the world and save its checkpoint. It is a
// plain value that any goroutine may copy.
type WorldLease struct {
	// Generation is higher for each later claim, though not by one.
	Generation uint64
	// Holder is random per claim, as in a [Lease].
	Holder string
}

// Claim asks for a session. It is a plain value that any goroutine may copy.
type Claim struct {
	Name, Node string
	// ResumeHash is what the next resume must present. It must be new for each
	// claim; if it is empty, the session cannot be resumed.
	ResumeHash string
	// Presented is the hash of the client's resume token, or empty for a login.
	Presented string
	TTL       time.Duration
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

// Label is what a world was last served with. A field that is not known is empty. It is a plain
// value that any goroutine may copy.
type Label struct {
	World string `json:"world"`
	// Secret is the fingerprint of the login secret.
	Secret string `json:"secret"`
}

// Store is safe for use by many goroutines. Every method waits on a disk or a
// network, so a tick must call none of them.
type Store interface {
	Accounts
	Characters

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

	// ClaimWorld raises the generation and returns the last complete checkpoint
	// (nil if none), which the caller owns. While another lease is live it
	// returns ErrWorldBusy, except on the embedded store, whose file lock has
	// already kept other processes out.
	//
	// An unreadable checkpoint gives a valid lease together with ErrUnreadable,
	// so that the caller can choose to replace it.
	ClaimWorld(ctx context.Context, node string, ttl time.Duration) (WorldLease, []byte, error)

	// RenewWorld makes the lease last ttl from now, even if it expired or was
	// wiped. It returns ErrStale after a later claim or a release.
	RenewWorld(ctx context.Context, lease WorldLease, ttl time.Duration) error

	// SaveCheckpoint replaces the checkpoint, wholly or not at all, and reads
	// data only during the call. It returns ErrStale after a later claim, or if
	// the lease has stored a higher tick. After any other error the checkpoint
	// may or may not be stored, and may be sent again.
	SaveCheckpoint(ctx context.Context, lease WorldLease, tick uint64, data []byte) error

	// ReleaseWorld lets the next claim in at once, if the lease still holds the world.
	ReleaseWorld(ctx context.Context, lease WorldLease) error

	// Under returns the store as an era of the world uses it: once a later lease of the world has
	// been granted, Claim, Save, Renew and Release fail. Closing either closes both.
	Under(lease WorldLease) Store

	// Label returns what SetLabel has stored.
	Label(ctx context.Context) (Label, error)
	// SetLabel is called once, by a process that has begun to serve the world.
	SetLabel(ctx context.Context, label Label) error

	// Verify returns ErrLost if the store has lost a confirmed write, and another error if it
	// cannot tell or has become unsafe. A running server calls it about twice a second.
	Verify(ctx context.Context) error
	// Ping reports whether the store can take writes.
	Ping(ctx context.Context) error
	// Place says where the store is, without any password.
	Place() string
	Close() error
}

func (c Claim) check() error {
	if c.Name == "" {
		return errors.New("a session needs a player name")
	}
	return checkTTL(c.TTL)
}

// checkTTL refuses what Redis cannot express, so that both stores agree.
func checkTTL(ttl time.Duration) error {
	if ttl < time.Millisecond {
		return fmt.Errorf("a TTL of %v is too short; use at least 1ms", ttl)
	}
	return nil
}

func unreadable(name string, cause error) error {
	return fmt.Errorf("player %q: %w and is left as it is: %w", name, ErrUnreadable, cause)
}

func unreadableCheckpoint(cause error) error {
	return fmt.Errorf("%w: %w", ErrUnreadable, cause)
}
