// Package transport is the server's end of QUIC and WebTransport: it accepts connections, has them
// admitted, feeds their inputs to their lines and carries their snapshots. It also links the nodes
// of a cluster.
//
// To write a client, see package client. The functions here are for the rest of the server, and
// take types that only this module can name:
//
//   - [Listen] takes players.
//   - [Link] connects a node to the others.
//   - [CheckCertificate] is for "config check".
//   - [ServeEcho] and [PlayEcho] are the yardstick of "bench net".
package transport

import (
	"context"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/network"
	"github.com/worldmesh/worldmesh/transport/internal/echo"
	"github.com/worldmesh/worldmesh/transport/internal/link"
)

// Link starts to accept links from other nodes.
func Link(options network.LinkOptions) (network.Links, error) {
	links, err := link.Listen(options)
	if err != nil {
		return nil, err
	}
	return links, nil
}

// ServeEcho runs untuned quic-go on loopback, reports its port, waits for the players, and returns
// the CPU time that one tick of serving them takes, over that many ticks.
func ServeEcho(ctx context.Context, load network.Echo, ticks int, listening func(port int)) (time.Duration, error) {
	return echo.Serve(ctx, load.Players, ticks, load.Period, listening)
}

// PlayEcho connects the players to ServeEcho's port, and sends their inputs until ctx ends.
func PlayEcho(ctx context.Context, load network.Echo, port int) error {
	return echo.Play(ctx, load.Players, port, load.Period)
}
