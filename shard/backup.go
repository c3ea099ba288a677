package shard

import (
	"context"
	"io"
	"time"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/persist/backup"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/store/backend"
)

// backupSource implements backup.Source. An account never changes hands, so those made since the
// snapshot do no harm.
type backupSource struct {
	*node.Snapshot
	accounts backend.Store
}

func (b backupSource) EachEntry(ctx context.Context, visit func([]store.Entry) error) error {
	return b.accounts.EachEntry(ctx, visit)
}

// writeBackup writes nothing unless it has a snapshot.
func (s *server) writeBackup(ctx context.Context, to io.Writer) (err error) {
	w := s.node.World()
	if w == nil {
		return engine.ErrStopped
	}
	snapshot, err := w.Snapshot(ctx)
	if err != nil {
		return err
	}
	header := backup.Header{Game: s.rules.Game, World: s.config.World.Name, Taken: time.Now().UTC(), Fingerprint: token.Fingerprint(s.secret)}
	if s.config.Login.Secret == "" {
		header.Secret = s.secret
	}
	summary, err := backup.Write(ctx, to, header, backupSource{snapshot, s.store})
	if snapshot.Close(err); err != nil {
		s.log.Warn("a backup has failed", "error", err)
		return err
	}
	s.log.Info("a backup is taken", "tick", summary.Tick, "characters", summary.Characters, "took", time.Since(header.Taken).Round(time.Millisecond))
	return nil
}
