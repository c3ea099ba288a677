// Package transport is the server's end of QUIC, WebTransport and WebSocket. It accepts connections, has them
// logged in, queues their inputs and sends their snapshots. It also links the nodes of a cluster.
//
//   - To write a client, see package client.
//   - To run a server, see package shard.
//   - To check a certificate before a server starts with it, call [CheckCertificate].
package transport

import (
	"github.com/worldmesh/worldmesh/internal/node/network"
	"github.com/worldmesh/worldmesh/transport/internal/link"
)

func init() {
	network.Listen = listen
	network.Link = func(options network.LinkOptions) (network.Links, error) { return link.Listen(options) }
}
