package checkpoint

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/store"
)

// Commit makes the shares of all nodes, which are of one tick, the store's newest checkpoint. With
// sweep it then deletes the chunks that nothing needs any more, whoever has left them. Errors are those
// of SaveCheckpoint.
func Commit(ctx context.Context, to store.Checkpoints, lease store.WorldLease, shares []Share, sweep bool) (x Index, err error) {
	x.Newest.Mark = Mark{lease, shares[0].Tick}
	for _, share := range shares {
		x.Newest.Nodes = append(x.Newest.Nodes, share.Parts)
	}
	if x.Before, err = lastSound(ctx, to, lease); err != nil {
		return x, err
	}
	// The list comes first: the commit then shows that no later generation has written any of these.
	stored, err := to.ListChunks(ctx)
	if err != nil {
		return x, err
	}
	chunks := x.Newest.Chunks()
	if err := to.SaveCheckpoint(ctx, lease, uint64(x.Newest.Tick), x.Encode(), chunks...); err != nil || !sweep {
		return x, err
	}
	kept := map[string]bool{}
	for _, name := range slices.Concat(chunks, x.Before.Chunks()) {
		kept[name] = true
	}
	if stored = slices.DeleteFunc(stored, func(name string) bool {
		return kept[name] || writtenSince(name, x.Newest.Mark) ||
			slices.ContainsFunc(shares, func(s Share) bool { return strings.HasPrefix(name, s.Compacting+"-") })
	}); len(stored) > 0 {
		_ = to.DeleteChunks(ctx, stored) // the next sweep finds them again
	}
	return x, nil
}

// lastSound returns the checkpoint that is to be kept beside the next one, which may be none.
func lastSound(ctx context.Context, from store.CheckpointReader, lease store.WorldLease) (Manifest, error) {
	data, err := from.ReadCheckpoint(ctx)
	if err != nil && !errors.Is(err, store.ErrUnreadable) {
		return Manifest{}, err
	}
	x, _, _ := decodeIndex(data)
	if x.Newest.Lease == lease {
		return x.Newest, nil
	}
	// This generation may have begun from the one before.
	if err = x.Newest.EachChunk(ctx, from, func(string, []byte) error { return nil }); errors.Is(err, store.ErrUnreadable) {
		return x.Before, nil
	}
	return x.Newest, err
}
