package shard_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/shard"
)

// This program serves a game on free ports, and stops as soon as it is ready. A real one would take
// its context from signal.NotifyContext.
func ExampleRun() {
	data, err := os.MkdirTemp("", "stroll-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(data) }()

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	err = shard.Run(ctx, shard.Options{
		Name: "stroll",
		Define: func(g *region.Game) error {
			region.NewKind[struct{}](g, "walker", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
			return nil
		},
		Settings: map[string]string{"server.listen": "127.0.0.1:0", "admin.listen": "127.0.0.1:0", "store.data": data},
		Ready: func(at shard.Addresses) {
			slog.Info("ready", "players", at.Players, "admin", at.Admin)
			stop()
		},
	})
	fmt.Println("saved and stopped, with error", err)
	// Output: saved and stopped, with error <nil>
}
