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

// A world has one login secret, whose fingerprint is in its store. Unless login.secret is set, the
// secret is generated. A lone server keeps that in its data folder, where "token" finds it, and a
// cluster in Redis. Each takes the other's if it has none, so tokens outlast a change between the two.

// loadSecret refuses a secret that lacks the fingerprint, if there is one.
func (s *server) loadSecret(ctx context.Context, fingerprint string) error {
	secret, source, err := s.findSecret(ctx)
	if err != nil {
		return err
	}
	if fingerprint != "" && !s.config.Store.NewSecret && (secret == nil || token.Fingerprint(secret) != fingerprint) {
		problem := fmt.Sprintf("the login secret in %s differs from the one that this world was last served with", source)
		if secret == nil {
			problem = fmt.Sprintf("the login secret that this world was last served with is neither in login.secret nor in %s", source)
		}
		return fmt.Errorf("%s, so good tokens would be refused: put that one back; to change it on purpose, "+
			"stop all the world's servers and serve once with --new-secret", problem)
	}
	if secret == nil {
		secret = token.NewSecret()
	}
	switch shared, _ := s.store.(backend.Shared); {
	case s.config.Login.Secret != "":
		s.secret, err = token.LoadSecret(s.config.Login.Secret, "")
	case s.config.Cluster.Peer != "":
		s.secret, err = shared.OfferSecret(ctx, backend.LoginSecret, secret)
	default:
		s.secret, err = token.KeepSecret(s.config.Store.Data, secret)
	}
	return err
}

// findSecret returns the secret and where it is, or nil and where it should be. It makes none.
func (s *server) findSecret(ctx context.Context) (secret []byte, source string, err error) {
	if configured := s.config.Login.Secret; configured != "" {
		return []byte(configured), "the setting login.secret", nil
	}
	var inRedis []byte
	if shared, ok := s.store.(backend.Shared); ok {
		if inRedis, err = shared.Secret(ctx, backend.LoginSecret); err != nil {
			return nil, "", err
		}
	}
	if inRedis == nil || s.config.Cluster.Peer == "" {
		if secret, err = token.ReadSecret(s.config.Store.Data); secret != nil || err != nil || inRedis == nil {
			return secret, "the file " + token.SecretPath(s.config.Store.Data), err
		}
	}
	return inRedis, s.store.Place(), nil
}

// publishSecret leaves a lone server's generated secret in Redis, for whichever node starts first.
func (s *server) publishSecret(ctx context.Context) error {
	if shared, ok := s.store.(backend.Shared); ok && s.config.Login.Secret == "" && s.config.Cluster.Peer == "" {
		return shared.SetSecret(ctx, backend.LoginSecret, s.secret)
	}
	return nil
}
