package socket

import (
	"time"

	"github.com/quic-go/quic-go"
)

// Config returns the QUIC settings that the server and the client share.
func Config() *quic.Config {
	return &quic.Config{
		EnableDatagrams: true,
		// Nothing is sent that needs more than QUIC's minimum, which every path carries.
		InitialPacketSize:       1200,
		DisablePathMTUDiscovery: true,
		// When thousands connect at once, packets are lost and their repeats come ever later.
		HandshakeIdleTimeout: 10 * time.Second,
		// Snapshots and their acknowledgements, or else heartbeats, keep a live connection busy.
		MaxIdleTimeout:        30 * time.Second,
		MaxIncomingStreams:    -1,
		MaxIncomingUniStreams: -1,
	}
}
