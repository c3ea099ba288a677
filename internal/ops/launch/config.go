package launch

import (
	"cmp"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/region/geom"
)

// LoadConfig is config.Load for a game that is made for a world of that size, or of any if it is zero.
func LoadConfig(sources config.Sources, size geom.Vec3, game any) (config.Config, error) {
	sources.Defaults = new(config.Default())
	w := &sources.Defaults.World
	w.Width, w.Depth, w.Height = cmp.Or(size.X, w.Width), cmp.Or(size.Y, w.Depth), size.Z
	cfg, err := config.Load(sources, game)
	if err != nil {
		return cfg, err
	}
	return cfg, checkRedisURL(cfg.Store.Redis)
}

// checkRedisURL asks the parser that the store uses. Package config does not, since clients link it.
// The parser's error is left out, as it may quote the password.
func checkRedisURL(url string) error {
	if sentinel, _ := config.ParseSentinelURL(url); url == "" || sentinel != nil {
		return nil
	}
	if _, err := redis.ParseURL(url); err != nil {
		return errors.New("store.redis: the URL has an option or a database number that the Redis client does not take; " +
			"write redis://[USER:PASSWORD@]HOST:PORT[/DB] or unix://[USER:PASSWORD@]/PATH, with the password before the @")
	}
	return nil
}
