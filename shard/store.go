package shard

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/store/backend"
)

// openStore sets the store and the login secret, unless either is not this world's.
func (s *server) openStore(ctx context.Context) (err error) {
	cfg := s.config.Store
	if err := backend.Protect(cfg.Data, s.log, filepath.Base(token.SecretPath(cfg.Data)), "certificate.pem"); err != nil {
		return err
	}
	if s.rules.Scenario != nil {
		// A workload is another world, which must neither load nor replace the real one.
		name := fmt.Sprintf("%s%.0f", backend.WorkloadPrefix, s.rules.Grid.Bounds.Size().X)
		cfg.Prefix, cfg.Data = cfg.Prefix+":"+name, filepath.Join(cfg.Data, name)
	}
	if s.store, err = backend.Open(ctx, backend.Options{
		Folder: cfg.Data, Redis: cfg.Redis, Prefix: cfg.Prefix + ":", Log: s.log,
		AllowUnsafeRedis: cfg.AllowUnsafeRedis, AcceptLoss: cfg.AcceptLoss, Fresh: cfg.Fresh,
	}); err != nil {
		return err
	}
	s.onClose(s.store.Close)
	last, err := s.store.Label(ctx)
	if err != nil {
		return err
	}
	if name := s.config.World.Name; last.World != "" && last.World != name && !cfg.Rename {
		return fmt.Errorf("%s holds the world %q, and world.name is %q: correct world.name, or give this world a --data or store.prefix of its own; "+
			"to rename it, stop all its servers and serve once with --rename", s.store.Place(), last.World, name)
	}
	return s.loadSecret(ctx, last.Secret)
}

// labelStore records what the world is served with. It comes last, so that a start which is
// refused renames nothing.
func (s *server) labelStore(ctx context.Context) error {
	if err := s.publishSecret(ctx); err != nil {
		return err
	}
	return s.store.SetLabel(ctx, backend.Label{World: s.config.World.Name, Secret: token.Fingerprint(s.secret)})
}
