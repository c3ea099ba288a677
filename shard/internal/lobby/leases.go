package lobby

import (
	"context"
	"errors"
	"time"

	"github.com/worldmesh/worldmesh/shard/internal/store"
)

const (
	// maxClaims is how many leases the saver asks for between two rounds of saves.
	maxClaims = 64
	// unreadableRetry is how often a damaged record is looked at again.
	unreadableRetry = 5 * time.Second
)

// loseLease notes that the store has refused a lease, as it does after a login whose answer was
// lost. The lock must be held.
func (p *player) loseLease(refused store.Lease) {
	if p.lease == refused {
		p.lease = store.Lease{}
	}
}

// claimMissing gets leases for the records that lack one. It leaves alone a player who may yet
// resume, since a claim would void their token, and the checkpoint has their avatar meanwhile.
func (l *Lobby) claimMissing(ctx context.Context) error {
	var players []*player
	l.mu.Lock()
	for p := range l.unsaved {
		wanted := p.lease.Holder == "" && p.asOf <= l.checkpointed && (p.leaving || p.stay != nil) && !p.bequeathed
		if wanted && len(players) < maxClaims && time.Now().After(p.claimAfter) {
			players = append(players, p)
		}
	}
	l.mu.Unlock()
	for _, p := range players {
		if err := l.reclaim(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lobby) reclaim(ctx context.Context, p *player) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	default:
		return nil // a login is under way, and brings a lease of its own
	}
	l.mu.Lock()
	missing := p.lease.Holder == "" && l.players[p.name] == p && !p.bequeathed
	l.mu.Unlock()
	if !missing {
		return nil
	}
	_, _, err := l.claim(ctx, p, "")
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.unreadable = errors.Is(err, errUnreadable); p.unreadable {
		p.claimAfter = time.Now().Add(unreadableRetry)
		return nil
	}
	return err
}

func (l *Lobby) renew(ctx context.Context) error {
	l.mu.Lock()
	var players []*player
	var renewals []store.Renewal
	for _, p := range l.players {
		if p.session != nil && !p.leaving && p.lease.Holder != "" {
			players, renewals = append(players, p), append(renewals, store.Renewal{Lease: p.lease, ResumeHash: p.resumeHash})
		}
	}
	l.mu.Unlock()

	request := func(ctx context.Context, batch []store.Renewal) ([]error, error) {
		return l.Store.Renew(ctx, batch, l.TTL)
	}
	return inBatches(ctx, l, "renew", renewals, request, func(i int, refused error) {
		if refused != nil {
			players[i].loseLease(renewals[i].Lease)
		}
	})
}

// inBatches sends items to the store, and calls done with each one's result and the lock held.
func inBatches[T any](
	ctx context.Context, l *Lobby, operation string, items []T,
	request func(context.Context, []T) ([]error, error), done func(i int, refused error),
) error {
	for start := 0; start < len(items); start += maxBatch {
		bounded, cancel := context.WithTimeout(ctx, storeTimeout)
		started := time.Now()
		results, err := request(bounded, items[start:min(start+maxBatch, len(items))])
		cancel()
		if l.Metrics.Store(operation, time.Since(started), err); err != nil {
			return l.Explain(err)
		}
		l.mu.Lock()
		for i, refused := range results {
			done(start+i, refused)
		}
		l.mu.Unlock()
	}
	return nil
}
