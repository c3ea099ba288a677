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
		// Snapshots and their acknowledgements keep a live connection busy.
		MaxIdleTimeout:        30 * time.Second,
		MaxIncomingStreams:    -1,
		MaxIncomingUniStreams: -1,
	}
}
