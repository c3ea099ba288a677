package socket

import (
	"crypto/tls"
	"os"
	"sync"

	"github.com/quic-go/quic-go"
)

// noGSO is quic-go's only switch for segmentation offload. It reads it once, as a transport starts.
const noGSO = "QUIC_GO_DISABLE_GSO"

var environment sync.Mutex

// ListenQUIC is transport.Listen for a new transport on one of this package's sockets.
//
// They send packets one by one, and with segmentation offload quic-go would hold a buffer of 20 kB for each small
// packet that waits. The links between nodes do gain from it, so it is off only for the time of this call.
func ListenQUIC(transport *quic.Transport, security *tls.Config, settings *quic.Config) (*quic.Listener, error) {
	environment.Lock()
	defer environment.Unlock()
	if os.Getenv(noGSO) == "" {
		_ = os.Setenv(noGSO, "true") // the name is valid
		defer func() { _ = os.Unsetenv(noGSO) }()
	}
	return transport.Listen(security, settings)
}
