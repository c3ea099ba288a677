package client_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/region"
	_ "github.com/worldmesh/worldmesh/shard" // sets launch.Start
	"github.com/worldmesh/worldmesh/transport/client"
)

// A player logs in, sends an input, loses the connection and gets the avatar back.
func Example() {
	address, certificateHash, stop := serveMine() // as "serve" prints them
	defer stop()
	ctx := context.Background()

	gold := make(chan int64, 16)
	options := client.Options{
		Address: address, CertificateSHA256: certificateHash, Guest: "alice",
		// Handlers must not block, or the replica falls behind.
		Handlers: client.Handlers{
			Enter:  func(e *client.Entity) { gold <- e.Int("Gold") },
			Change: func(e *client.Entity) { gold <- e.Int("Gold") },
		},
	}
	alice, err := client.Dial(ctx, options)
	if err != nil {
		panic(err)
	}
	fmt.Println("gold at login:", <-gold)

	if err := alice.Send("dig", map[string]any{"Depth": 3}); err != nil {
		panic(err)
	}
	fmt.Println("after digging:", <-gold)
	alice.Close()

	options.Guest, options.Resume = "", alice.ResumeToken()
	if alice, err = client.Dial(ctx, options); err != nil {
		panic(err)
	}
	fmt.Println("after resuming:", <-gold)
	alice.Do(func(r *client.Replica) {
		fmt.Printf("%s is a %s at %v\n", r.Player(), r.Self().Kind, r.Self().Pos())
	})
	if err := alice.Logout(ctx); err != nil {
		panic(err)
	}

	// Output:
	// gold at login: 0
	// after digging: 30
	// after resuming: 30
	// alice is a miner at {100 200 0}
}

func defineMine(g *region.Game) error {
	type miner struct {
		Gold int32 `mesh:"owner,saved"`
	}
	miners := region.NewKind[miner](g, "miner", region.KindOptions{})
	miners.Avatar(region.AvatarHooks[miner]{Start: func(string, *rand.Rand) region.Vec3 { return region.Vec3{X: 100, Y: 200} }})
	digs := region.NewReliableInput[struct{ Depth int32 }](g, "dig")
	miners.Each(g.Phase("dig"), func(c *region.Ctx, m *miner) {
		for dig := range digs.Received(c) {
			m.Gold += 10 * dig.Depth
		}
	})
	return nil
}

// serveMine runs the example's game on a free port.
func serveMine() (address, certificateHash string, stop func()) {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	data, err := os.MkdirTemp("", "worldmesh-example-")
	check(err)
	cfg := config.Default()
	cfg.Server.Listen, cfg.Admin.Listen, cfg.Store.Data = "127.0.0.1:0", "127.0.0.1:0", data
	program, err := tickio.Compile("mine", cfg.Settings(), defineMine)
	check(err)
	world, err := launch.Start(context.Background(), cfg, program, slog.New(slog.DiscardHandler), launch.Extras{})
	check(err)
	return world.Status().Address, world.Status().CertificateSHA256, func() {
		check(world.Close())
		check(os.RemoveAll(data))
	}
}
