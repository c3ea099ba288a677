package sim

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/store"
)

// storedPlayer is a name's lease, session and character in the database.
type storedPlayer struct {
	fence, seq uint64
	resumeHash string
	// expires is when the session does, and released is set once it has been ended.
	expires  time.Duration
	released bool
	record   []byte
}

func (c *storeClient) Claim(ctx context.Context, claim store.Claim) (lease store.Lease, record []byte, err error) {
	err = c.fenced(ctx, c.lease, func(d *database) error {
		if d.players[claim.Name] == nil {
			d.players[claim.Name] = &storedPlayer{}
		}
		p := d.players[claim.Name]
		if claim.Presented != "" && (claim.Presented != p.resumeHash || c.sim.now >= p.expires) {
			return store.ErrNoSession
		}
		if p.fence, p.seq, p.released = p.fence+1, 0, false; !claim.KeepSession {
			p.resumeHash, p.expires = claim.ResumeHash, c.sim.now+claim.TTL
		}
		lease, record = store.Lease{Name: claim.Name, Fence: p.fence, Holder: claim.Node}, p.record
		return nil
	})
	if err != nil {
		return store.Lease{}, nil, err
	}
	return lease, record, nil
}

// held changes the players of count leases, and refuses those whose lease is stale or whom change refuses.
func (c *storeClient) held(ctx context.Context, count int, lease func(int) store.Lease, change func(int, *storedPlayer) bool) ([]error, error) {
	results := make([]error, count)
	return results, c.fenced(ctx, c.lease, func(d *database) error {
		for i := range results {
			if p := d.players[lease(i).Name]; p.fence != lease(i).Fence || !change(i, p) {
				results[i] = store.ErrStale
			}
		}
		return nil
	})
}

func (c *storeClient) Save(ctx context.Context, writes []store.Write) ([]error, error) {
	return c.held(ctx, len(writes), func(i int) store.Lease { return writes[i].Lease }, func(i int, p *storedPlayer) bool {
		if writes[i].Seq < p.seq {
			return false
		}
		p.seq, p.record, c.sim.store.past = writes[i].Seq, writes[i].Data, nil
		c.sim.checker.storedCharacter(c.sim.generationOf(c.lease), writes[i].Lease.Name, p.record)
		return true
	})
}

func (c *storeClient) Renew(ctx context.Context, renewals []store.Renewal, ttl time.Duration) ([]error, error) {
	return c.held(ctx, len(renewals), func(i int) store.Lease { return renewals[i].Lease }, func(i int, p *storedPlayer) bool {
		if !p.released {
			p.resumeHash, p.expires = renewals[i].ResumeHash, c.sim.now+ttl
		}
		return !p.released
	})
}

func (c *storeClient) Release(ctx context.Context, lease store.Lease) error {
	_, err := c.held(ctx, 1, func(int) store.Lease { return lease }, func(_ int, p *storedPlayer) bool {
		p.released, p.expires = true, 0
		return true
	})
	return err
}

func (c *storeClient) ReadCharacters(ctx context.Context, names []string) (records [][]byte, err error) {
	err = c.call(ctx, func(d *database) error {
		for _, name := range names {
			records = append(records, cmp.Or(d.players[name], &storedPlayer{}).record)
		}
		return nil
	})
	return records, err
}

func (c *storeClient) EachName(ctx context.Context, visit func(names []string) error) error {
	var names []string
	if err := c.call(ctx, func(d *database) error { names = slices.Sorted(maps.Keys(d.players)); return nil }); err != nil {
		return err
	}
	return visit(names)
}

func (c *storeClient) ReadEntries(ctx context.Context, keys ...string) (values [][]byte, err error) {
	err = c.call(ctx, func(d *database) error {
		for _, key := range keys {
			values = append(values, d.accounts[key])
		}
		return nil
	})
	return values, err
}

func (c *storeClient) AddEntries(ctx context.Context, entries ...store.Entry) (values [][]byte, err error) {
	err = c.write(ctx, func(d *database) error {
		for _, entry := range entries {
			if !store.IsEntry(entry.Key) {
				c.sim.abort(d.saved, "save", "no backup would have the entry %q", entry.Key)
			} else if d.accounts[entry.Key] == nil {
				d.accounts[entry.Key] = entry.Value
			}
			values = append(values, d.accounts[entry.Key])
		}
		return nil
	})
	return values, err
}

func (c *storeClient) ReplaceEntry(ctx context.Context, entry store.Entry) error {
	return c.write(ctx, func(d *database) error { d.accounts[entry.Key] = entry.Value; return nil })
}
