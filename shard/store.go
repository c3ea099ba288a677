package shard

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/worldmesh/worldmesh/internal/token"
	"github.com/worldmesh/worldmesh/shard/internal/store"
)

func (s *Shard) openStore(ctx context.Context) (err error) {
	cfg := s.config.Store
	if s.rules.Scenario != nil {
		// A workload is another world, which must neither load nor replace the real one.
		name := fmt.Sprintf("workload-%.0f", s.rules.Grid.Bounds.Size().X)
		cfg.Prefix, cfg.Data = cfg.Prefix+":"+name, filepath.Join(cfg.Data, name)
	}
	if cfg.Redis != "" {
		s.store, err = store.OpenRedis(ctx, cfg.Redis, cfg.Prefix+":", s.log)
	} else {
		s.store, err = store.OpenFile(cfg.Data)
	}
	if err != nil {
		return err
	}
	s.onClose(s.store.Close)
	if shared, ok := s.store.(store.Shared); ok && s.config.Cluster.Peer != "" && s.config.Login.Secret == "" {
		s.secret, err = shared.Secret(ctx, "login") // a token must work on every node
	} else {
		s.secret, err = token.LoadSecret(s.config.Login.Secret, s.config.Store.Data)
	}
	return err
}
