package client_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"sync"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/shard"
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
	ctx, cancel := context.WithCancel(context.Background())
	ready := make(chan shard.Addresses)
	var running sync.WaitGroup
	running.Go(func() {
		check(shard.Run(ctx, shard.Options{
			Name: "mine", Define: defineMine, Log: slog.New(slog.DiscardHandler), Ready: func(at shard.Addresses) { ready <- at },
			Settings: map[string]string{"server.listen": "127.0.0.1:0", "admin.listen": "127.0.0.1:0", "store.data": data},
		}))
	})
	at := <-ready
	return at.Players, at.CertificateSHA256, func() {
		cancel()
		running.Wait()
		check(os.RemoveAll(data))
	}
}
