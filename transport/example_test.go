package transport_test

import (
	"fmt"
	"log/slog"

	"github.com/worldmesh/worldmesh/internal/cluster/stream"
	"github.com/worldmesh/worldmesh/internal/node/network"
)

// Two nodes that share a secret link up, as package shard has them do.
func Example() {
	frames := make(chan []byte, 1)
	options := network.LinkOptions{
		Address: "127.0.0.1:0", Secret: []byte("the secret of the whole cluster"), Log: slog.New(slog.DiscardHandler),
		Receive: func(frame []byte) { frames <- frame },
	}
	var nodes [2]network.Links
	for i := range nodes {
		node, err := network.Link(options)
		if err != nil {
			panic(err)
		}
		defer func() { _ = node.Close() }()
		nodes[i] = node
	}

	nodes[0].Open(1, nodes[1].Addr().String())
	nodes[0].Send(1, stream.Ticks, []byte("a batch"))
	fmt.Printf("received %s\n", <-frames)
	// Output: received a batch
}
