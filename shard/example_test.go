package shard_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/region"
)

// This is what "serve" does.
func Example() {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	data, err := os.MkdirTemp("", "worldmesh-example-")
	check(err)
	defer func() { check(os.RemoveAll(data)) }()

	cfg := config.Default()
	cfg.Server.Listen, cfg.Admin.Listen, cfg.Store.Data = "127.0.0.1:0", "127.0.0.1:0", data
	program, err := tickio.Compile("stroll", cfg.Settings(), func(g *region.Game) error {
		region.NewKind[struct{}](g, "walker", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		return nil
	})
	check(err)
	server, err := launch.Start(context.Background(), cfg, program, slog.New(slog.DiscardHandler), launch.Extras{})
	check(err)
	fmt.Println(server.Status().Game, "is running")
	check(server.Close())
	// Output: stroll is running
}
